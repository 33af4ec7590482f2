/* An expression filter's condition, rewritten so that any server gives it the value that it has in
 * a WHERE clause on the source's table. A server reads a literal by the type of the column that it
 * is compared with, but only there. For example, MySQL 8 honours the offset in `at = '2030-05-06
 * 09:00:00+02:00'` in a WHERE clause, and ignores it in a select list, as MariaDB does everywhere.
 * Pure; callable from any thread. */
#pragma once
#include "lib/sql/definition/table_def.h"

typedef struct {
    const TableName *name; /* the source's table */
    const TableDef *def;
    bool mariadb; /* the source */
    unsigned server_version;
    const char *zone; /* the session's that will evaluate it; NULL for UTC */
} ConditionContext;

typedef struct {
    char *sql;  /* may end in a comment */
    bool *uses; /* for each column of the definition */
    /* The index of a column for which a literal of its value would not do, as in `an_enum + 0` or
     * CONCAT(a_zerofill); -1 if there is none. */
    int needs_type;
} Condition;

/* ERROR_RULE for a time's offset, or a year in a list, if the source's reading is in doubt. */
Condition *condition_new(const char *text, const ConditionContext *context, GError **error);
void condition_free(Condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

/* Whether a server refused a condition for a column that the table lacks. As in DM, such a
 * condition matches no row. */
bool condition_lacks_column(const GError *error);
