#include "stream/schema/schema_tracker.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "stream/schema/definition_fit.h"

/* Only the text is kept for long: it is a tenth of a TableDef, and most tables are idle. */
typedef struct {
    char *text;
    bool unconfirmed;
} TrackedTable;

struct SchemaTracker {
    SchemaBootstrap *bootstrap;
    GHashTable *entries; /* TableName to TrackedTable */
    GHashTable *changed; /* a set of TableName */
    TableDef *lent;      /* schema_tracker_get's last result */
};

static void entry_free(TrackedTable *entry)
{
    g_free(entry->text);
    g_free(entry);
}

SchemaTracker *schema_tracker_new(SchemaBootstrap *bootstrap)
{
    SchemaTracker *tracker = g_new0(SchemaTracker, 1);
    tracker->bootstrap = bootstrap;
    tracker->entries = table_name_map_new((GDestroyNotify)entry_free);
    tracker->changed = table_name_map_new(NULL);
    return tracker;
}

void schema_tracker_free(SchemaTracker *tracker)
{
    if (!tracker)
        return;
    g_hash_table_unref(tracker->entries);
    g_hash_table_unref(tracker->changed);
    g_clear_pointer(&tracker->lent, table_def_free);
    g_free(tracker);
}

void schema_tracker_restore(SchemaTracker *tracker, const TrackedRecord *record)
{
    if (!record->text) {
        g_hash_table_remove(tracker->entries, &record->name);
        return;
    }
    TrackedTable *entry = g_new0(TrackedTable, 1);
    *entry = (TrackedTable){g_strdup(record->text), record->unconfirmed};
    g_hash_table_insert(tracker->entries, table_name_copy(&record->name), entry);
}

static void put_text(SchemaTracker *tracker, const TableName *name, const char *text,
                     bool unconfirmed)
{
    if (text)
        schema_tracker_restore(tracker, &(TrackedRecord){*name, (char *)text, unconfirmed});
    else if (!g_hash_table_remove(tracker->entries, name))
        return;
    g_hash_table_add(tracker->changed, table_name_copy(name));
}

static void put_def(SchemaTracker *tracker, const TableName *name, const TableDef *def,
                    bool unconfirmed)
{
    g_autofree char *text = def ? table_def_format_tracked(def, name->table) : NULL;
    put_text(tracker, name, text, unconfirmed);
}

static void record_free(TrackedRecord *record)
{
    table_name_clear(&record->name);
    g_free(record->text);
    g_free(record);
}

GPtrArray *schema_tracker_take_changes(SchemaTracker *tracker)
{
    GPtrArray *records = POINTERS_FREED_BY(record_free);
    FOR_EACH_KEY (void, key, tracker->changed) {
        TrackedRecord now = schema_tracker_record(tracker, key);
        TrackedRecord *record = g_new(TrackedRecord, 1);
        *record = (TrackedRecord){.text = g_strdup(now.text), .unconfirmed = now.unconfirmed};
        table_name_set(&record->name, now.name.schema, now.name.table);
        g_ptr_array_add(records, record);
    }
    g_hash_table_remove_all(tracker->changed);
    return records;
}

bool schema_tracker_has_changes(const SchemaTracker *tracker)
{
    return g_hash_table_size(tracker->changed) > 0;
}

TrackedRecord schema_tracker_record(const SchemaTracker *tracker, const TableName *name)
{
    const TrackedTable *entry = g_hash_table_lookup(tracker->entries, name);
    return (TrackedRecord){*name, entry ? entry->text : NULL, entry && entry->unconfirmed};
}

bool schema_tracker_get(SchemaTracker *tracker, const TableName *name, const TableDef **def,
                        GError **error)
{
    const TrackedTable *entry = g_hash_table_lookup(tracker->entries, name);
    g_clear_pointer(&tracker->lent, table_def_free);
    if (entry)
        tracker->lent = table_def_parse(entry->text, false, error);
    *def = tracker->lent;
    return !entry || *def;
}

TableDef *schema_tracker_for_rows(SchemaTracker *tracker, const TableName *name,
                                  const TableMap *map, GError **error)
{
    const TableDef *tracked = NULL;
    if (!schema_tracker_get(tracker, name, &tracked, error))
        return NULL;
    bool unconfirmed = schema_tracker_record(tracker, name).unconfirmed;
    g_autoptr(GError) misfit = NULL;
    bool fits = tracked && definition_fits(tracked, map, &misfit);
    if (fits && !unconfirmed)
        return g_steal_pointer(&tracker->lent);

    TableDef *def = tracked && !unconfirmed
                        ? definition_from_map(map)
                        : bootstrap_find_for_rows(tracker->bootstrap, name, map, tracked, error);
    if (def)
        put_def(tracker, name, def, false);
    else if (tracked && !unconfirmed)
        g_propagate_prefixed_error(error, g_steal_pointer(&misfit),
                                   "the tracked definition does not fit: ");
    return def;
}

bool schema_tracker_adopt(SchemaTracker *tracker, const TableName *name, GError **error)
{
    if (!name->table || g_hash_table_contains(tracker->entries, name))
        return true;
    g_autoptr(GError) cause = NULL;
    g_autoptr(TableDef) def = bootstrap_guess(tracker->bootstrap, name, &cause);
    if (def)
        put_def(tracker, name, def, true);
    return def || error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
}

void schema_tracker_suppose(SchemaTracker *tracker, const TableName *name, const TableDef *def)
{
    put_def(tracker, name, def, true);
}

void schema_tracker_doubt(SchemaTracker *tracker, const TableName *name)
{
    const TrackedTable *entry = g_hash_table_lookup(tracker->entries, name);
    if (entry && name->table)
        put_text(tracker, name, entry->text, true);
}

static void copy_entry(SchemaTracker *tracker, const TableName *from, const TableName *to)
{
    TrackedRecord record = schema_tracker_record(tracker, from);
    put_text(tracker, to, record.text, record.unconfirmed);
}

static void rename_entry(SchemaTracker *tracker, const StatementPart *part)
{
    if (table_name_equal(&part->table, &part->other))
        return;
    copy_entry(tracker, &part->table, &part->other);
    put_text(tracker, &part->table, NULL, false);
}

static void drop_schema(SchemaTracker *tracker, const char *schema)
{
    GHashTableIter each;
    gpointer key;
    for (g_hash_table_iter_init(&each, tracker->entries);
         g_hash_table_iter_next(&each, &key, NULL);) {
        if (strcmp(((const TableName *)key)->schema, schema) == 0) {
            g_hash_table_add(tracker->changed, table_name_copy(key));
            g_hash_table_iter_remove(&each);
        }
    }
}

static void put_result(SchemaTracker *tracker, const TableName *name, const TableDef *def,
                       bool unconfirmed, const GError *why_not)
{
    if (!def) {
        g_autofree char *label = table_name_format(name);
        log_warn("the definition of %s will be read again at its next rows: %s", label,
                 why_not->message);
    }
    put_def(tracker, name, def, unconfirmed);
}

bool schema_tracker_find_charset(SchemaTracker *tracker, const char *schema, char **charset,
                                 GError **error)
{
    const TrackedTable *entry =
        g_hash_table_lookup(tracker->entries, &(TableName){.schema = (char *)schema});
    *charset = entry ? g_strdup(entry->text) : NULL;
    return *charset || bootstrap_find_charset(tracker->bootstrap, schema, charset, error);
}

static bool follow_create(SchemaTracker *tracker, const Statement *statement, GError **error)
{
    const StatementPart *part = statement_part(statement, 0);
    /* MySQL logs CREATE TABLE IF NOT EXISTS even when the table was there, and maybe different. */
    bool conditional = statement_is_conditional(statement);
    if (conditional && g_hash_table_contains(tracker->entries, &part->table))
        return true;
    if (part->other.table) {
        copy_entry(tracker, &part->other, &part->table);
        if (conditional)
            schema_tracker_doubt(tracker, &part->table);
        return true;
    }
    g_autofree char *charset = NULL;
    if (!schema_tracker_find_charset(tracker, part->table.schema, &charset, error))
        return false;
    g_autoptr(GError) why_not = NULL;
    g_autoptr(TableDef) def = table_def_create(statement, charset, &why_not);
    put_result(tracker, &part->table, def, conditional, why_not);
    return true;
}

static bool follow_alter(SchemaTracker *tracker, const Statement *statement, GError **error)
{
    const TableName *name = &statement_part(statement, 0)->table;
    const TableDef *before = NULL;
    if (!schema_tracker_get(tracker, name, &before, error))
        return false;
    if (before) {
        g_autoptr(GError) why_not = NULL;
        g_autoptr(TableDef) after = table_def_alter(before, statement, &why_not);
        put_result(tracker, name, after, schema_tracker_record(tracker, name).unconfirmed, why_not);
    }
    for (unsigned i = statement_part_count(statement); i > 0; i--) {
        if (statement_part(statement, i - 1)->clause == CLAUSE_RENAME_TABLE) {
            rename_entry(tracker, statement_part(statement, i - 1));
            break;
        }
    }
    return true;
}

static void follow_schema(SchemaTracker *tracker, const Statement *statement,
                          const char *server_charset)
{
    const TableName *name = &statement_part(statement, 0)->table;
    g_autofree char *named = statement_database_charset(statement);
    if (statement_kind(statement) == STATEMENT_ALTER_DATABASE) {
        if (named)
            put_text(tracker, name, named, false);
    } else if (!statement_is_conditional(statement)) {
        put_text(tracker, name, named ? named : server_charset, false);
    }
}

bool schema_tracker_follow(SchemaTracker *tracker, const Statement *statement,
                           const char *server_charset, GError **error)
{
    unsigned parts = statement_part_count(statement);
    switch (statement_kind(statement)) {
    case STATEMENT_CREATE_DATABASE:
    case STATEMENT_ALTER_DATABASE:
        if (statement_replaces(statement))
            drop_schema(tracker, statement_part(statement, 0)->table.schema);
        follow_schema(tracker, statement, server_charset);
        return true;
    case STATEMENT_DROP_DATABASE:
        drop_schema(tracker, statement_part(statement, 0)->table.schema);
        return true;
    case STATEMENT_CREATE_TABLE:
        return follow_create(tracker, statement, error);
    case STATEMENT_ALTER_TABLE:
    case STATEMENT_CREATE_INDEX:
    case STATEMENT_DROP_INDEX:
        return follow_alter(tracker, statement, error);
    case STATEMENT_DROP_TABLE:
        for (unsigned i = 0; i < parts; i++)
            put_text(tracker, &statement_part(statement, i)->table, NULL, false);
        return true;
    case STATEMENT_RENAME_TABLE:
        for (unsigned i = 0; i < parts; i++)
            rename_entry(tracker, statement_part(statement, i));
        return true;
    default:
        return true;
    }
}
