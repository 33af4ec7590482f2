/* Runs the statements that stand for one event, each exactly once.
 *
 * Each runs on a connection that took its connection lock before the fenced write of its intent. So
 * a new owner either fenced that write, or finds the connection, waits for its statement and ends
 * it. A target that has lost the intent does not get the statement: see fence_pin. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "meta/records/intent.h"
#include "meta/schema/writes.h"
#include "syncer/ddl/ddl_plan.h"
#include "syncer/state/sync_status.h"

/* All borrowed. No lane is at work. */
typedef struct {
    const SyncerOptions *options;
    SyncStatus *status;
    Checkpoint *checkpoint;
    Cancel *cancel;
    Cancel *stop;               /* ends a wait for a metadata lock, but no statement */
    const BinlogPoint *applied; /* the start of the event's transaction */
    IntentKey key;
    const Intent *earlier;   /* what an interrupted attempt left */
    const char *operator_id; /* empty if the steps are the event's own */
    const GPtrArray *steps;  /* DdlStep */
    bool overwrite;          /* run a statement whose outcome is unknown */
    MetaWrites *closing;     /* these commit with the record that all is done */
                             /* Called when all steps have run, to add to closing; may be NULL. */
    bool (*before_closing)(void *data, MetaWrites *closing, GError **error);
    void *data;
} DdlJob;

/* Sets *failed to the step that a failure belongs to, if there is one. */
bool ddl_runner_run(const DdlJob *job, const DdlStep **failed, GError **error);
