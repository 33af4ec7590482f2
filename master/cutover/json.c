/* MySQL 5.7 shows a JSON document only as text, so the check cannot tell a date or a decimal in it
 * from the string or the double that a copy makes of it. But the servers can count the documents
 * that differ from their own text, which most tables have none of. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "master/cutover/inspection.h"

enum {
    LIMIT_MS = 60000,
    SERVER_TIME_IS_UP = 3024,
};

/* Sets *count, to UINT64_MAX if the table is too large to tell. */
static bool count_typed(Db *db, const TableName *table, const char *column, uint64_t *count,
                        GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) row =
        db_query(db, &cause,
                 "SELECT /*+ MAX_EXECUTION_TIME(%u) */ COUNT(*) FROM %t "
                 "WHERE %n <> CAST(CAST(%n AS CHAR) AS JSON)",
                 (uint64_t)LIMIT_MS, table->schema, table->table, column, column);
    *count = row && db_result_next(row) ? db_result_number(row, 0) : UINT64_MAX;
    return row || error_server_code(cause) == SERVER_TIME_IS_UP || error_move(error, &cause);
}

bool inspect_json(const TablePair *pair, GError **error)
{
    const DbServer *source = &pair->from->shape.server;
    if (!server_can(source, KEEPS_JSON_TYPES) || server_can(source, HAS_JSON_TABLE))
        return true;
    for (unsigned i = 0; i < pair->table->compared_count; i++) {
        const ColumnDef *wanted = pair->from->columns[i].def, *actual = pair->to->columns[i].def;
        if (!wanted || !actual || wanted->type != COLUMN_JSON || actual->type != COLUMN_JSON)
            continue;
        uint64_t typed = 0, kept = 0;
        if (!count_typed(pair->source->db, &pair->from->name, wanted->name, &typed, error) ||
            (typed > 0 && typed < UINT64_MAX && !table_pair_is_merged(pair) &&
             !count_typed(pair->inspection->target, &pair->to->name, actual->name, &kept, error)))
            return false;
        g_autofree char *column = sql_format("%n of %s", actual->name, pair->label);
        if (typed != kept)
            inspection_object(
                pair->inspection, OBSTACLE_UNCHECKED,
                "give those documents their typed values on the target, with JSON_SET and CAST",
                "the JSON column %s %s decimals, times or bytes, which a copy from "
                "source %s turns into doubles and strings, unseen by the check",
                column, typed == UINT64_MAX ? "may hold" : "holds",
                pair->source->instance->source_id);
    }
    return true;
}
