/* The keys that have changed on the sources since a full check, until each is found equal.
 *
 * Add a key only once the target has its change. If both sides then have the same rows under it,
 * the key is verified: a later change adds it again. If not, the source may just have moved on. So
 * the key differs only if it stays the same on both sides, and unequal, for several rounds in
 * which replication has caught up. One thread uses it. */
#pragma once
#include "checker/changes/doubts.h"
#include "checker/plan/plan.h"
#include "checker/scan/pace.h"

typedef struct ChangedKeys ChangedKeys;
/* A table whose keys cannot be looked up goes into doubts. Both arguments outlive it. */
ChangedKeys *changed_keys_new(Doubts *doubts, Cancel *cancel);
void changed_keys_free(ChangedKeys *keys);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ChangedKeys, changed_keys_free)

/* Call it before the first key. The plan lives until the next call, or the end. */
void changed_keys_set_plan(ChangedKeys *keys, const CheckPlan *plan);
/* Look-ups are paid for from then on; NULL for no limit. */
void changed_keys_set_pace(ChangedKeys *keys, CheckPace *pace);

/* table is a name in the plan. With many keys held, this looks them up. */
bool changed_keys_add(ChangedKeys *keys, const TableName *table, Slice key, GError **error);
/* Looks up all that are held. ERROR_TARGET_DRIFT, with a finding, if one differs. */
bool changed_keys_end_round(ChangedKeys *keys, GError **error);

typedef struct {
    uint64_t verified; /* look-ups that have found a key equal */
    uint64_t pending;
    uint64_t suspects; /* pending keys that no later change has explained */
} KeyCounts;

KeyCounts changed_keys_count(const ChangedKeys *keys);
