/* Shards and a target that exist only as definitions. */
#pragma once
#include "lib/base/error.h"
#include "shard/union/union.h"
#include "tests/unit/unit.h"

enum {
    MODEL_MAX_SHARDS = 4,
};

typedef struct {
    unsigned count;
    TableDef *shards[MODEL_MAX_SHARDS];
    const char *labels[MODEL_MAX_SHARDS]; /* "shard-0" and so on */
    TableDef *target;
    GPtrArray *notes;
} Model;

/* table is what follows CREATE TABLE t, and clauses what follows ALTER TABLE t. */
TableDef *model_table(const char *table);
/* Replaces *def. Fails the test if the clauses do not fit it. */
void model_alter(TableDef **def, const char *clauses);
bool model_needs_all(const TableDef *before, const char *clauses);

Model model_of(unsigned count, const char *table);
void model_clear(Model *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Model, model_clear)
/* One shard makes a change that does not need all. Returns the clauses that the target ran, without
 * backquotes; NULL, with nothing changed, after a conflict. */
char *model_step(Model *model, unsigned shard, const char *clauses, GError **error);
