/* Has the target evaluate expression filters on row images. The images go into a temporary table
 * with columns of the source's types, and the condition is a WHERE clause on it. Where the target
 * refuses that table, each image becomes a derived table of literals, if the condition has the same
 * value there. One thread uses an evaluator. */
#pragma once
#include "lib/rules/condition.h"
#include "syncer/route/scope.h"

typedef struct RowEvaluator RowEvaluator;
/* The arguments outlive it. */
RowEvaluator *row_evaluator_new(const Scope *scope, const TableName *name, const TableMap *map,
                                const TableDef *def, GError **error);
void row_evaluator_free(RowEvaluator *evaluator);

/* Call it for each condition before it is matched. Also fails as condition_lacks_column tells. */
bool row_evaluator_prepare(RowEvaluator *evaluator, const Condition *condition, GError **error);

/* One filter. It matches if both of its conditions are true; one that is NULL is true. */
typedef struct {
    Condition *before;
    Condition *after;
} RowTest;

typedef struct {
    const Cell *before;
    const Cell *after;
} RowImages;

/* Sets matches[i] to whether any of tests, an array of RowTest, matches rows[i]. A condition that
 * needs a column which the image lacks fails, as condition_lacks_column tells. */
bool row_evaluator_match(const RowEvaluator *evaluator, const GArray *tests, const RowImages *rows,
                         guint count, bool *matches, GError **error);
