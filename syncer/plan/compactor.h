/* Folds changes into one net effect per row, and tells a Grouping which keys they touch. Rows are
 * told apart by the bytes of their identity. Values that a collation takes as equal are never in a
 * table together, so they need only share a lane. No I/O; not locked.
 */
#pragma once
#include "syncer/plan/grouping.h"
#include "syncer/plan/key_hash.h"
#include "syncer/plan/plan.h"

/* An update that changes a unique key other than the identity. */
typedef struct {
    guint row; /* an index into the NetRow */
    const Cell *after;
} KeyUpdate;

typedef struct Compactor Compactor;
/* Appends NetRow to rows, and KeyUpdate to key_updates. The arguments outlive it. */
Compactor *compactor_new(GArray *rows, GArray *key_updates, Grouping *grouping, KeyHasher *hasher,
                         size_t changes);
void compactor_free(Compactor *compactor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compactor, compactor_free)

/* Whether the change has full images and an identity, which it keeps, and its row is sure to be as
 * the source had it. Foreign keys are left to the caller. */
bool compactor_takes(const Change *change);
/* For a change that it takes. False if that cannot follow the earlier ones, as when two source rows
 * have one identity on the target. */
bool compactor_add(Compactor *compactor, const Change *change);
