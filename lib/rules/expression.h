/* DM's expression filters: SQL conditions that drop the rows for which they are true. The caller
 * has a server evaluate them. Pure; callable from any thread. */
#pragma once
#include "lib/rules/rules.h"

/* Drops a row if each of its conditions is true. A condition is the user's SQL on the source's
 * column names, and may end in a comment: put a line break after it. The Rules own the strings. */
typedef struct {
    const char *name;
    const char *before; /* on the row before an update or delete; may be NULL */
    const char *after;  /* on the row after an insert or update; may be NULL */
} RowCondition;

/* An array of RowCondition, any one of which drops a row; mostly empty. */
GArray *rules_row_conditions(const Rules *rules, const TableName *table, FilterRowEvent event,
                             GError **error);
/* Whether an event filter or an expression filter can drop any change to the table's rows. */
bool rules_filter_rows(const Rules *rules, const TableName *table);
