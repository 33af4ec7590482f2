/* A table's record is a label of the kept events. Its numbers are those of FilterRowEvent, each
 * with a count as decimal text, and BEGAN_EMPTY. */
#include "syncer/filtered_rows.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/rules/expression.h"
#include "syncer/kept_events.h"

#define COMPLETE_NOTE "filtered rows are recorded"
#define LABEL_PREFIX "rows filtered in "
#define COLUMNS "(task, source_id, label, number, server_version, mariadb, checksums, event)"
/* The limit keeps repeated exchanges of a partition from overflowing it. */
#define ADD_COUNT                                                                         \
    " ON DUPLICATE KEY UPDATE event=LEAST(CAST(event AS UNSIGNED)+CAST(VALUES(event) AS " \
    "UNSIGNED),"                                                                          \
    "1<<60)"

enum {
    BEGAN_EMPTY = FILTER_ROW_EVENT_COUNT
};

static char *label_of(const TableName *name)
{
    g_autofree char *text = table_name_format(name);
    return g_strconcat(LABEL_PREFIX, text, NULL);
}

static char *format_add(const Meta *meta, const TableName *name, unsigned number, uint64_t count)
{
    g_autofree char *label = label_of(name);
    return sql_format("INSERT INTO %s " COLUMNS " VALUES (%s,%x,%u,0,0,0,'%u')" ADD_COUNT,
                      meta->kept_event, meta->key, label, (uint64_t)number, count);
}

FilteredLog *filtered_log_new(const Meta *owner)
{
    FilteredLog *log = g_new(FilteredLog, 1);
    *log = (FilteredLog){owner, g_hash_table_new_full(table_name_hash, table_name_equal,
                                                      (GDestroyNotify)table_name_free, g_free)};
    return log;
}

void filtered_log_free(FilteredLog *log)
{
    g_hash_table_unref(log->pending);
    g_free(log);
}

bool filtered_log_store(FilteredLog *log, Checkpoint *checkpoint, GError **error)
{
    if (g_hash_table_size(log->pending) == 0)
        return true;
    g_autoptr(GPtrArray) statements = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, log->pending);
    const TableName *name = NULL;
    const FilteredCounts *counts = NULL;
    while (g_hash_table_iter_next(&each, (void **)&name, (void **)&counts))
        for (unsigned event = 0; event < FILTER_ROW_EVENT_COUNT; event++)
            if (counts->rows[event] > 0)
                g_ptr_array_add(statements,
                                format_add(log->owner, name, event, counts->rows[event]));
    if (!checkpoint_commit(checkpoint, NULL, NULL, statements, error))
        return false;
    g_hash_table_remove_all(log->pending);
    return true;
}

char *filtered_rows_format_begin(const Meta *meta)
{
    return kept_note_format_write(meta, COMPLETE_NOTE, "");
}

char *filtered_rows_format_doubt(const Meta *meta)
{
    return kept_events_format_delete(meta, COMPLETE_NOTE);
}

static char *format_copy(const Meta *meta, const TableName *from, const TableName *to)
{
    g_autofree char *old_label = label_of(from), *new_label = label_of(to);
    return sql_format(
        "INSERT INTO %s " COLUMNS " SELECT %s,%x,kind,0,0,0,total FROM (SELECT number "
        "AS kind, event AS total FROM %s WHERE %s AND label=%x) AS earlier" ADD_COUNT,
        meta->kept_event, meta->key, new_label, meta->kept_event, meta->scope, old_label);
}

/* A schema's label is what those of its tables begin with. */
static char *format_forget(const Meta *meta, const TableName *name)
{
    g_autofree char *label = label_of(name);
    if (name->table)
        return kept_events_format_delete(meta, label);
    return sql_format("DELETE FROM %s WHERE %s AND label>CONCAT(%x,'.') AND label<CONCAT(%x,'/')",
                      meta->kept_event, meta->scope, label, label);
}

/* CREATE TABLE is run with IF NOT EXISTS, so it may find rows. */
static bool note_creation(const Meta *meta, const Scope *scope, const TableName *name,
                          GPtrArray *statements, GError **error)
{
    g_auto(TableName) routed = {0};
    g_autoptr(GError) cause = NULL;
    if (!rules_route(scope->rules, name, &routed, error))
        return false;
    if (target_catalog_get(scope->catalog, &routed, &cause))
        return true;
    if (error_is(cause, ERROR_NOT_FOUND))
        g_ptr_array_add(statements, format_add(meta, name, BEGAN_EMPTY, 1));
    return !error_is_passing(cause) || error_move(error, &cause);
}

bool filtered_rows_follow(const Meta *meta, const Scope *scope, const Statement *statement,
                          unsigned index, bool runs, GPtrArray *statements, GError **error)
{
    const StatementPart *part = statement_part(statement, index);
    StatementKind kind = statement_kind(statement);
    bool filtered = part->table.table && rules_filter_rows(scope->rules, &part->table);
    if (kind == STATEMENT_CREATE_TABLE)
        return !runs || !filtered || note_creation(meta, scope, &part->table, statements, error);
    bool moves = part->other.table && !table_name_equal(&part->table, &part->other);
    bool exchanges = part->clause == CLAUSE_EXCHANGE_PARTITION;
    bool empties = kind == STATEMENT_TRUNCATE_TABLE || kind == STATEMENT_DROP_TABLE ||
                   kind == STATEMENT_DROP_DATABASE;
    if (moves)
        g_ptr_array_add(statements, format_copy(meta, &part->table, &part->other));
    if (exchanges)
        g_ptr_array_add(statements, format_copy(meta, &part->other, &part->table));
    if (runs && (empties || (moves && !exchanges)))
        g_ptr_array_add(statements, format_forget(meta, &part->table));
    if (runs && filtered && kind == STATEMENT_TRUNCATE_TABLE)
        g_ptr_array_add(statements, format_add(meta, &part->table, BEGAN_EMPTY, 1));
    return true;
}

static void take_row(const DbResult *row, const GPtrArray *names, const GPtrArray *labels,
                     FilteredTable *tables)
{
    uint64_t number = db_result_number(row, 1);
    for (guint i = 0; i < names->len; i++) {
        if (!g_str_equal(labels->pdata[i], db_result_text(row, 0)))
            continue;
        if (number < FILTER_ROW_EVENT_COUNT)
            tables[i].dropped.rows[number] = db_result_number(row, 2);
        else
            tables[i].began_empty = true;
    }
}

/* A full copy has its own record of what it found on the target. */
static bool read_copies(const Meta *meta, Db *db, const GPtrArray *names, FilteredTable *tables,
                        GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        const TableName *name = names->pdata[i];
        sql_append(sql, "%s(%x,%x)", i ? "," : "", name->schema, name->table);
    }
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT source_schema, source_table FROM %s WHERE %s AND origin IN ('created',"
                 "'found empty') AND (source_schema,source_table) IN (%s)",
                 meta->copy, meta->scope, sql->str);
    while (rows && db_result_next(rows)) {
        TableName copied = {(char *)db_result_text(rows, 0), (char *)db_result_text(rows, 1)};
        for (guint i = 0; i < names->len; i++)
            tables[i].began_empty |= table_name_equal(names->pdata[i], &copied);
    }
    return rows != NULL;
}

bool filtered_rows_read(const Meta *meta, Db *db, const GPtrArray *names, FilteredTable *tables,
                        bool *complete, GError **error)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        tables[i] = (FilteredTable){0};
        g_ptr_array_add(labels, label_of(names->pdata[i]));
        sql_append(list, ",%x", labels->pdata[i]);
    }
    g_autoptr(DbResult) rows =
        db_query(db, error, "SELECT label, number, event FROM %s WHERE %s AND label IN (%x%s)",
                 meta->kept_event, meta->scope, COMPLETE_NOTE, list->str);
    *complete = false;
    while (rows && db_result_next(rows)) {
        *complete |= g_str_equal(db_result_text(rows, 0), COMPLETE_NOTE);
        take_row(rows, names, labels, tables);
    }
    return rows && read_copies(meta, db, names, tables, error);
}
