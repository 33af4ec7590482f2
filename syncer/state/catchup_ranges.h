/* What a shard catch-up applies: the rows of some deferred ranges (see shard/model/group.h), in
 * source order, and nothing else. The main stream has read their DDL, and the catch-up never
 * overtakes it.
 *
 * A CatchupRanges is a copy, made for one run; one thread uses it at a time. */
#pragma once
#include "stream/schema/schema_tracker.h"
#include "syncer/route/gate.h"

#include "meta/progress/fence.h"

/* The main stream's session, for which work is done on the side. It outlives that work. */
typedef struct {
    Fence fence;
    bool fold_names;
} ParentSession;

typedef struct CatchupRanges CatchupRanges;
/* start is where the first range begins. */
CatchupRanges *catchup_ranges_new(const ParentSession *parent, const BinlogPoint *start);
/* Adds a range, in source order. closed is zeroed while it has no end. A held range (see
 * shard/driver/hold.h) begins before the transaction at opened, and any other after the DDL that
 * ends there. */
void catchup_ranges_add(CatchupRanges *ranges, const TrackedRecord *table,
                        const BinlogPoint *opened, const BinlogPoint *closed, bool held);
void catchup_ranges_free(CatchupRanges *ranges);

const ParentSession *catchup_ranges_parent(const CatchupRanges *ranges);
const BinlogPoint *catchup_ranges_start(const CatchupRanges *ranges);
/* Admits the tables whose ranges are open where it stands. */
Gate catchup_ranges_gate(CatchupRanges *ranges);

/* Goes to where reading starts, and gives tracker, which may be NULL, the definitions there. */
void catchup_ranges_place(CatchupRanges *ranges, const BinlogPoint *point, SchemaTracker *tracker);
/* Likewise on to point, the end of the transaction that is about to be read, which starts at from.
 * False if that changes nothing. It is needed only for DDL, and where catchup_ranges_hold_at says
 * so. */
bool catchup_ranges_move(CatchupRanges *ranges, const BinlogPoint *from, const BinlogPoint *point,
                         SchemaTracker *tracker);
bool catchup_ranges_hold_at(CatchupRanges *ranges, const BinlogPoint *point);
/* Whether all ranges that have an end have been left; and whether no others remain. */
bool catchup_ranges_left_closed(const CatchupRanges *ranges);
bool catchup_ranges_are_over(const CatchupRanges *ranges);
