#include "target/ddl/cutover_ddl.h"

#include "lib/base/error.h"

bool target_set_auto_increment(Db *db, const TableName *table, uint64_t next, GError **error)
{
    return db_exec(db, error, "ALTER TABLE %t AUTO_INCREMENT = %u", table->schema, table->table,
                   next);
}

bool target_set_auto_random_base(Db *db, const TableName *table, uint64_t next, GError **error)
{
    return db_exec(db, error, "ALTER TABLE %t AUTO_RANDOM_BASE = %u", table->schema, table->table,
                   next);
}

bool target_print_view(Db *db, const TableName *scratch, const char *schema, const char *body,
                       char **text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) results = db_query_all(
        db, &cause,
        "USE %n; CREATE OR REPLACE SQL SECURITY INVOKER VIEW %t %s; SHOW CREATE VIEW %t", schema,
        scratch->schema, scratch->table, body, scratch->schema, scratch->table);
    if (!results && !error_is(cause, ERROR_DB_REFUSED))
        return error_move(error, &cause);
    if (results && db_result_next(results->pdata[0]))
        *text = g_strdup(db_result_text(results->pdata[0], 1));
    return db_exec(db, error, "DROP VIEW IF EXISTS %t", scratch->schema, scratch->table);
}
