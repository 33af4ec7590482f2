/* A route's extract-table, extract-schema and extract-source, which fill columns that only the
 * target has with a text that is the same for all of a source table's rows. Pure; callable from any
 * thread. */
#pragma once
#include "lib/rules/rules.h"

typedef struct {
    char *column; /* the target's */
    char *value;  /* the capture groups, joined; empty if the expression does not match */
} ExtractedColumn;

/* An array that owns its ExtractedColumn: at most three, in the order table, schema, source. */
GPtrArray *rules_extract(const Rules *rules, const TableName *table, GError **error);
