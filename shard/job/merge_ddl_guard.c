#include "shard/job/merge_ddl_guard.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/sql/effect/fill.h"
#include "lib/sql/statement/sparing.h"

typedef struct {
    Db *db;
    const TableName *target;
    const TableDef *def;
    bool begun;
} NumberingSearch;

static bool refuse_numbers(const NumberingSearch *search, Numbers numbers, const char *column,
                           GError **error)
{
    const TableName *target = search->target;
    if (numbers == NUMBERS_SOME) {
        g_autoptr(DbResult) row =
            db_query(search->db, error, "SELECT 1 FROM %t WHERE %n=0 OR %n IS NULL LIMIT 1",
                     target->schema, target->table, column, column);
        if (!row || !db_result_next(row))
            return row != NULL;
    }
    g_autofree char *name = sql_format("%n of %t", column, target->schema, target->table);
    error_report(error, ERROR_UNSUPPORTED,
                 "AUTO_INCREMENT would give the column %s other numbers than the shards gave "
                 "their rows, and later changes would meet the wrong rows",
                 name);
    return error_set_hint(
        error, "%s",
        numbers == NUMBERS_SOME
            ? "give the target's rows that have 0 or NULL there the shards' numbers, and resume"
            : "replace the statement by one that adds a plain column with a default and no key, "
              "then have resync-table fill in the shards' numbers");
}

static bool search_step(NumberingSearch *search, const DdlStep *step, GError **error)
{
    for (unsigned i = 0; i < statement_part_count(step->statement); i++) {
        g_autofree char *column = NULL;
        Numbers numbers = !step->keep || step->keep[i]
                              ? statement_part_numbers(step->statement, i, search->def, &column)
                              : NUMBERS_NONE;
        if (numbers != NUMBERS_NONE && !search->begun &&
            !refuse_numbers(search, numbers, column, error))
            return false;
    }
    return true;
}

/* An online schema change may bring several statements, each of which builds on the last. */
static void follow(TableDef **def, const DdlStep *step)
{
    TableDef *next = table_def_alter(*def, step->statement, NULL);
    if (next) {
        table_def_free(*def);
        *def = next;
    }
}

bool merge_ddl_guard_check(const ChangeScript *script, Db *db, const TableName *target, bool begun,
                           bool *lost_ignore, GError **error)
{
    guint first = script->op ? script->op->statements->len : 0;
    if (first >= script->steps->len)
        return true;
    g_autoptr(TableDef) def = definition_read(db, target, error);
    if (!def)
        return false;
    for (guint i = first; i < script->steps->len; i++) {
        DdlStep *step = script->steps->pdata[i];
        bool spared = false;
        if (!search_step(&(NumberingSearch){db, target, def, begun}, step, error) ||
            (step->query &&
             !statement_spare_rows(step->sql, &step->query->context, &spared, error)))
            return false;
        *lost_ignore |= spared;
        follow(&def, step);
    }
    return true;
}
