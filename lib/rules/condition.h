/* lib/rules/condition.h: an expression filter's condition, rewritten so that any server gives it
 * the value that it has in a WHERE clause on the source's table. A server reads a literal by the
 * type of the column that it is compared with, but only there. For example, MySQL 8 honours the
 * offset in `at = '2030-05-06 09:00:00+02:00'` in a WHERE clause, and ignores it in a select list,
 * as MariaDB does everywhere. Pure; callable from any thread. */
#pragma once
#include "lib/sql/table_def.h"

typedef struct {
    const TableName *name; /* the source's table */
    const TableDef *def;
    bool mariadb; /* the source */
    unsigned server_version;
    const char *zone; /* the session's that will evaluate it; NULL for UTC */
    /* It will read a derived table, whose ENUM, SET and TIMESTAMP values have lost their types. */
    bool derived;
} ConditionContext;

typedef enum {
    CONDITION_USES_VALUE = 1,
    /* The column that condition_number_name gives: an ENUM's or SET's number, or a Unix time. */
    CONDITION_USES_NUMBER = 2,
} ConditionUse;

typedef struct {
    char *sql;     /* may end in a comment */
    uint8_t *uses; /* ConditionUse bits, for each column of the definition */
} Condition;

Condition *condition_new(const char *text, const ConditionContext *context, GError **error);
void condition_free(Condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

/* In quotes. */
char *condition_number_name(unsigned column);
/* Whether a server refused a condition for a column that the table lacks. As in DM, such a
 * condition matches no row. */
bool condition_lacks_column(const GError *error);
