/* What the files that judge one statement share. */
#pragma once
#include "lib/sql/effect/effect.h"
#include "shard/union/notes.h"
#include "shard/union/union.h"

typedef struct {
    const UnionCase *change;
    const GArray *effects; /* Effect, for each part */
    GPtrArray *notes;      /* a copy, until every part has been judged */
    GString *first;
} UnionJudge;

/* union.c */

/* Whether every other shard has this value for the subject. */
bool judge_others_agree(const UnionJudge *judge, const char *subject, const char *value);

/* union_column.c */

/* NULL if there is none. */
const ColumnDef *union_find_column(const TableDef *def, const char *name);
/* For an effect that names a column. before and after are the shard's. */
bool union_column_needs_all(const Effect *effect, const TableDef *before, const TableDef *after);
/* Sets *runs to whether the target is to run the part. */
bool judge_column(UnionJudge *judge, const Effect *effect, bool *runs, GError **error);

/* union_key.c: each judge says whether the target is to run the part. */

/* Whether the two differ in a unique key on the column that both have. */
bool union_alters_unique_key(const TableDef *before, const TableDef *after, const char *column);
bool judge_added_key(const UnionJudge *judge, const Effect *effect);
bool judge_dropped_key(const UnionJudge *judge, const Effect *effect, bool *runs, GError **error);
bool judge_check(UnionJudge *judge, const Effect *effect);
