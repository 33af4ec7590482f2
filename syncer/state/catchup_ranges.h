/* syncer/state/catchup_ranges.h: what turns a second syncer into a catch-up pass: it applies the
 * rows of some stretches, in source order, and nothing else. Its DDL has been read by the main
 * stream, which it never overtakes. A Pass is a copy, made for one run; one thread uses it at a
 * time. */
#pragma once
#include "stream/schema/schema_tracker.h"
#include "syncer/route/gate.h"

#include "meta/progress/fence.h"

/* The main stream's session, for which work is done on the side. It outlives that work. */
typedef struct {
    Fence fence;
    bool fold_names;
} Principal;

typedef struct Pass Pass;
/* start is where the first stretch begins. */
Pass *pass_new(const Principal *principal, const BinlogPoint *start);
/* Adds a stretch, in source order. closed is zeroed while it has no end. A held one begins before
 * the transaction at opened, and any other after the DDL that ends there. */
void pass_add(Pass *pass, const TrackedRecord *table, const BinlogPoint *opened,
              const BinlogPoint *closed, bool held);
void pass_free(Pass *pass);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pass, pass_free)

const Principal *pass_principal(const Pass *pass);
const BinlogPoint *pass_start(const Pass *pass);
/* Admits the tables whose stretches are open where it stands. */
Gate pass_gate(Pass *pass);

/* Goes to where reading starts, and gives tracker, which may be NULL, the definitions there. */
void pass_place(Pass *pass, const BinlogPoint *point, SchemaTracker *tracker);
/* Likewise on to point, the end of the transaction that is about to be read, which starts at from.
 * False if that changes nothing. It is needed only for DDL, and where pass_has_hold_at says so. */
bool pass_move(Pass *pass, const BinlogPoint *from, const BinlogPoint *point,
               SchemaTracker *tracker);
bool pass_has_hold_at(Pass *pass, const BinlogPoint *point);
/* Whether all stretches that have an end have been left; and whether no others remain. */
bool pass_has_left_closed(const Pass *pass);
bool pass_is_over(const Pass *pass);
