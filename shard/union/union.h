/* In optimistic mode, what the target must do about one shard's statement to stay the union of all
 * shards, so that it holds the rows of each. For example, the target adds a nullable column with
 * the first shard that adds it, and drops a column with the last shard that drops it. No I/O. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* Whether the kept parts (a flag for each) have no form that shards before and after it could
 * share, so that all must make the change together. before is the shard's definition. The answer
 * does not depend on other shards, so all that make one change agree. */
bool union_needs_all(const Statement *statement, const bool *keep, const TableDef *before);

typedef struct {
    const char *label; /* for messages */
    const TableDef *def;
} UnionShard;

/* All borrowed. */
typedef struct {
    const Statement *statement; /* ALTER TABLE, CREATE INDEX or DROP INDEX */
    UnionShard before;          /* the shard that ran it */
    const TableDef *after;
    const UnionShard *others; /* every one, as the rows that it now writes have it */
    size_t other_count;
    const TableDef *target;
} UnionCase;

/* Appends to clauses, in UTF-8, what makes the target hold the rows of a new shard. A column that
 * other shards could not leave out is not added. */
void union_admit(const TableDef *shard, const TableDef *target, GString *clauses);

/* For a statement that does not need all: clears the flags in keep of the parts that the target
 * has already, or must not have yet. notes, an array that owns strings, is the group's memory for
 * what definitions do not show; it may be changed. Where no shard's statement gives the union,
 * first gains clauses of ALTER TABLE, in UTF-8, to run before the kept parts; repeating them does
 * no harm. ERROR_SHARD_CONFLICT names both shards and both definitions, and changes nothing. */
bool union_judge(const UnionCase *change, bool *keep, GPtrArray *notes, GString *first,
                 GError **error);
