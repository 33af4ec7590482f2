#include "syncer/ddl/temporary_tables.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"

struct TemporaryTables {
    const Scope *scope;
    SchemaBootstrap *bootstrap;
    GHashTable *known; /* a set of key_of's strings */
    BinlogPos at;
};

TemporaryTables *temporary_tables_new(const Scope *scope, SchemaBootstrap *bootstrap)
{
    TemporaryTables *tables = g_new0(TemporaryTables, 1);
    tables->scope = scope;
    tables->bootstrap = bootstrap;
    tables->known = string_map_new(NULL);
    return tables;
}

void temporary_tables_free(TemporaryTables *tables)
{
    if (!tables)
        return;
    g_hash_table_unref(tables->known);
    g_free(tables);
}

static char *key_of(const Query *query, const TableName *name)
{
    return sql_format("%u %u %t", (uint64_t)query->origin.server_id,
                      (uint64_t)query->event.thread_id, name->schema, name->table);
}

static bool is_known(const TemporaryTables *tables, const Query *query, const TableName *name)
{
    g_autofree char *key = key_of(query, name);
    return g_hash_table_contains(tables->known, key);
}

static void forget(TemporaryTables *tables, const Query *query, const TableName *name)
{
    g_autofree char *key = key_of(query, name);
    g_hash_table_remove(tables->known, key);
}

static void follow_rename(TemporaryTables *tables, const Query *query, const StatementPart *part)
{
    if (!is_known(tables, query, &part->table))
        return;
    forget(tables, query, &part->table);
    g_hash_table_add(tables->known, key_of(query, &part->other));
}

/* A new file may follow a crash, which drops temporary tables unlogged and reuses thread IDs. */
static void move_to(TemporaryTables *tables, const BinlogPos *at)
{
    if (!g_str_equal(tables->at.file, at->file))
        g_hash_table_remove_all(tables->known);
    tables->at = *at;
}

void temporary_tables_follow(TemporaryTables *tables, const BinlogPos *at, const Query *query)
{
    move_to(tables, at);
    const GPtrArray *made =
        statement_maintained_tables(query->statement, MAINTENANCE_CREATE_TEMPORARY);
    const GPtrArray *dropped =
        statement_maintained_tables(query->statement, MAINTENANCE_DROP_TEMPORARY);
    for (guint i = 0; made && i < made->len; i++)
        g_hash_table_add(tables->known, key_of(query, made->pdata[i]));
    for (guint i = 0; dropped && i < dropped->len; i++)
        forget(tables, query, dropped->pdata[i]);
}

static bool brings_name(const Statement *statement, const TableName *name)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        if (statement_kind(statement) == STATEMENT_CREATE_TABLE
                ? table_name_equal(&part->table, name)
                : part->clause == CLAUSE_RENAME_TABLE && table_name_equal(&part->other, name))
            return true;
    }
    return false;
}

/* Sets *shown: whether the source has a table of that name now. One that is out of reach has not.
 */
static bool source_shows(const TemporaryTables *tables, const TableName *name, bool *shown,
                         GError **error)
{
    g_autoptr(GError) cause = NULL;
    Db *source = bootstrap_connect(tables->bootstrap, &cause);
    g_autofree char *text = source ? definition_read_text(source, name, &cause) : NULL;
    *shown = text && g_str_has_prefix(text, "CREATE TABLE");
    return !error_is(cause, ERROR_CANCELLED) || error_move(error, &cause);
}

static bool needs_name(const Statement *statement, const TableName *name)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        bool creates = statement_kind(statement) == STATEMENT_CREATE_TABLE;
        if (table_name_equal(creates ? &part->other : &part->table, name))
            return !statement_is_conditional(statement);
        if (part->clause == CLAUSE_RENAME_TABLE && table_name_equal(&part->other, name))
            return false;
    }
    return false;
}

/* Sets *stayed: whether the real table was still there after the rename. The next DDL on its name
 * shows that, and else the source. A view may have taken the name, so the new one must be absent
 * too. */
static bool has_stayed(const TemporaryTables *tables, const Statement *rename,
                       const StatementPart *part, bool *stayed, GError **error)
{
    const TableName *name = &part->table;
    bool shown = false, arrived = false;
    *stayed = false;
    if (brings_name(rename, name))
        return true;
    if (!source_shows(tables, name, &shown, error) ||
        !source_shows(tables, &part->other, &arrived, error))
        return false;
    if (!shown && arrived)
        return true;
    g_autoptr(GError) cause = NULL;
    const History *ahead = bootstrap_read_to_end(tables->bootstrap, &cause);
    if (!ahead) /* the relay's backlog is applied while the source is down */
        return !(shown || error_is(cause, ERROR_CANCELLED)) || error_move(error, &cause);
    FOR_EACH_ELEMENT (const PlacedDdl, ddl, ahead->ddl) {
        if (binlog_pos_compare(&ddl->pos, &tables->at) <= 0)
            continue;
        bool needed = !arrived && needs_name(ddl->statement, name);
        if (needed || brings_name(ddl->statement, name)) {
            *stayed = needed;
            return true;
        }
    }
    *stayed = shown;
    return true;
}

/* Sets *text to the definition of the target's table for that name, or to NULL. */
static bool read_on_target(const TemporaryTables *tables, const TableName *name, char **text,
                           GError **error)
{
    g_auto(TableName) routed = {0};
    return !rules_route(tables->scope->rules, name, &routed, NULL) ||
           definition_find_text(tables->scope->target, &routed, text, error);
}

/* Sets *temporary for a rename of a table that is not remembered. */
static bool renames_temporary(const TemporaryTables *tables, const Statement *statement,
                              unsigned index, bool begun, bool *temporary, GError **error)
{
    const StatementPart *part = statement_part(statement, index);
    TableRole role = TABLE_EXCLUDED;
    *temporary = false;
    if (!scope_role(tables->scope, &part->table, &role, NULL) || role != TABLE_INCLUDED)
        return true;
    if (!has_stayed(tables, statement, part, temporary, error))
        return false;
    if (*temporary || begun || scope_is_rebuilding(tables->scope, &part->table) ||
        schema_tracker_record(tables->scope->tracker, &part->table).text)
        return true;
    for (unsigned i = 0; i < index; i++)
        if (table_name_equal(&statement_part(statement, i)->other, &part->table))
            return true;
    /* No real table is known under the old name, and none has turned up under the new one. */
    g_autofree char *on_target = NULL;
    bool shown = false;
    if (!read_on_target(tables, &part->table, &on_target, error) ||
        (!on_target && !source_shows(tables, &part->other, &shown, error)))
        return false;
    *temporary = !on_target && !shown;
    return true;
}

static bool sift_renames(TemporaryTables *tables, bool begun, Query *query, bool *real,
                         GError **error)
{
    unsigned count = statement_part_count(query->statement), kept = 0;
    g_autofree bool *keep = g_new0(bool, count);
    for (unsigned i = 0; i < count; i++) {
        const StatementPart *part = statement_part(query->statement, i);
        bool temporary = is_known(tables, query, &part->table);
        if (!temporary && !renames_temporary(tables, query->statement, i, begun, &temporary, error))
            return false;
        follow_rename(tables, query, part);
        keep[i] = !temporary;
        kept += keep[i];
    }
    *real = kept > 0;
    return kept == 0 || kept == count || query_keep_parts(query, keep, error);
}

static const StatementPart *last_rename(const Statement *statement, unsigned *index)
{
    for (*index = statement_part_count(statement); (*index)-- > 0;)
        if (statement_part(statement, *index)->clause == CLAUSE_RENAME_TABLE)
            return statement_part(statement, *index);
    return NULL;
}

/* TRUNCATE, ALTER TABLE, CREATE INDEX or DROP INDEX that has the flag. */
static bool sift_flagged(TemporaryTables *tables, bool begun, Query *query, bool *real,
                         GError **error)
{
    const Statement *statement = query->statement;
    const TableName *name = &statement_part(statement, 0)->table;
    bool temporary = is_known(tables, query, name);
    unsigned index = 0;
    const StatementPart *rename = last_rename(statement, &index);
    if (rename && !table_name_equal(name, &rename->other)) {
        if (!temporary && !renames_temporary(tables, statement, index, begun, &temporary, error))
            return false;
        follow_rename(tables, query, rename);
    } else if (!temporary && !statement_has_words(statement, "CONNECTION_ID")) {
        /* A default of CONNECTION_ID() sets the flag for all DDL on its table. */
        g_autofree char *text = NULL;
        if (!read_on_target(tables, name, &text, error))
            return false;
        query->may_be_temporary = !text || !strstr(text, "connection_id()");
    }
    *real = !temporary;
    return true;
}

bool temporary_tables_sift(TemporaryTables *tables, const BinlogPos *at, bool begun, Query *query,
                           bool *real, GError **error)
{
    move_to(tables, at);
    *real = true;
    bool flagged = query->origin.flags & EVENT_FLAG_THREAD_SPECIFIC;
    switch (statement_kind(query->statement)) {
    case STATEMENT_RENAME_TABLE:
        return !query->context.mariadb || sift_renames(tables, begun, query, real, error);
    case STATEMENT_CREATE_TABLE: /* the new table is real, but its model may not be */
        query->may_be_temporary = flagged && statement_part(query->statement, 0)->other.table;
        return true;
    case STATEMENT_ALTER_TABLE:
    case STATEMENT_TRUNCATE_TABLE:
    case STATEMENT_CREATE_INDEX:
    case STATEMENT_DROP_INDEX:
        return !flagged || sift_flagged(tables, begun, query, real, error);
    default: /* the server logs the temporary tables of a DROP TABLE apart */
        return true;
    }
}
