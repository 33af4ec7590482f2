#include "stream/schema/unlogged_settings.h"

#include "lib/base/error.h"

static bool replaces_engine(const Statement *statement, const TableName *name)
{
    StatementKind kind = statement_kind(statement);
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        bool alters = kind == STATEMENT_ALTER_TABLE && part->clause != CLAUSE_RENAME_TABLE;
        if (statement_drops_schema(statement)
                ? g_str_equal(part->table.schema, name->schema)
                : table_name_equal(&part->table, name) && kind != STATEMENT_CREATE_TABLE &&
                      (!alters || statement_part_sets(statement, i, CLAUSE_ENGINE)))
            return true;
    }
    return false;
}

/* A session can have a default of its own, which shows in the table unless later DDL hides it. */
static bool find_engine(SchemaBootstrap *bootstrap, const BinlogPos *at, Query *query,
                        GError **error)
{
    const TableName *name = &statement_part(query->statement, 0)->table;
    Db *source = bootstrap_connect(bootstrap, error);
    g_autoptr(DbResult) row =
        source ? db_query(source, error,
                          "SELECT @@GLOBAL.default_storage_engine, (SELECT MAX(engine) FROM "
                          "information_schema.tables WHERE table_schema=%q AND table_name=%q)",
                          name->schema, name->table)
               : NULL;
    if (!row || !db_result_next(row))
        return false;
    const char *global = db_result_text(row, 0), *own = db_result_text(row, 1);
    if (own && g_ascii_strcasecmp(own, global) != 0) {
        const History *ahead = bootstrap_read_to_end(bootstrap, error);
        if (!ahead)
            return false;
        FOR_EACH_ELEMENT (const PlacedDdl, ddl, ahead->ddl)
            if (binlog_pos_compare(&ddl->pos, at) > 0 && replaces_engine(ddl->statement, name))
                own = NULL;
    }
    query->default_engine = g_strdup(own ? own : global);
    return true;
}

static bool system_zone_is_utc(SchemaBootstrap *bootstrap)
{
    Db *source = bootstrap_connect(bootstrap, NULL);
    g_autoptr(DbResult) row =
        source ? db_query(source, NULL, "SELECT @@system_time_zone='UTC'") : NULL;
    return row && db_result_next(row) && db_result_number(row, 0);
}

bool unlogged_settings_find(SchemaBootstrap *bootstrap, const BinlogPos *at, Query *query,
                            GError **error)
{
    Slice zone = query->event.time_zone;
    query->in_utc = slice_equal(zone, slice_of_string("UTC")) ||
                    (slice_equal(zone, slice_of_string("SYSTEM")) && system_zone_is_utc(bootstrap));
    const Statement *statement = query->statement;
    if (statement_kind(statement) != STATEMENT_CREATE_TABLE)
        return true;
    g_autoptr(TableDef) def = table_def_create(statement, NULL, NULL);
    g_autoptr(GError) cause = NULL;
    if (!def || def->engine || find_engine(bootstrap, at, query, &cause))
        return true;
    /* MyISAM ignores a foreign key, and InnoDB would delete rows for it. */
    bool matters = statement_has_words(statement, "REFERENCES") || error_is(cause, ERROR_CANCELLED);
    return !matters || error_move(error, &cause);
}
