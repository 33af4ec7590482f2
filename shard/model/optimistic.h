/* Has shard/union/union.h judge a shard's change against the definitions that the other shards'
 * rows have at this moment. No I/O. */
#pragma once
#include "lib/sql/definition/table_def.h"
#include "shard/model/group.h"

/* Sets *needs_all: whether it must be a round. before is the shard's definition. */
bool optimistic_classify(const Pb__ShardChange *change, const char *before, bool *needs_all,
                         GError **error);

/* The change by which a new shard with that definition has the target widened for it; NULL if the
 * target, as it is, needs none. Its steps are left to the verdict. */
Pb__ShardChange *optimistic_admission(const Group *group, const char *definition,
                                      const TableDef *target);

/* For a round that is about to begin, in either mode: a type that the target has for the sake of
 * any shard is not its own, and follows the statement. */
void optimistic_unite_round(const Group *group, Pb__ShardChange *change);

/* Borrowed. */
typedef struct {
    uint64_t lineage;
    const char *label;
    const char *before;
    const TableDef *target;
} OwnChange;

typedef struct {
    GPtrArray *steps; /* Pb__ShardStep, in the group's arena: what the target must run */
    GPtrArray *notes; /* the group's, once it has */
} OwnVerdict;

/* Fills *verdict, which is zeroed, and changes nothing. */
bool optimistic_judge(const Group *group, const Pb__ShardChange *change, const OwnChange *own,
                      OwnVerdict *verdict, GError **error);
/* Leaves change with just those steps. */
void optimistic_accept(Group *group, Pb__ShardChange *change, const OwnVerdict *verdict);
void optimistic_verdict_clear(OwnVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OwnVerdict, optimistic_verdict_clear)
