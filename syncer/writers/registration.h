/* Enters a subtask's tables in the target's record of writers: all that the source has when a run
 * starts, and each later one when the binlog shows it. It refuses a replication loop, and two
 * tables that the target would take for one. One thread uses it. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "meta/records/writers.h"
#include "meta/schema/writes.h"
#include "syncer/state/options.h"

/* The pointers but origin are borrowed. */
typedef struct {
    const SyncerOptions *options;
    Checkpoint *checkpoint; /* of the subtask, or of one of its secondary syncers */
    Cancel *cancel;
    char *origin;       /* writers_server_id of the source; empty if it has never answered */
    BinlogPoint listed; /* where the source's binlog ended when its tables were listed */
} Registration;

/* Fills origin and listed, and takes the locks of writer_locks.h. With ask_source, it first lists
 * the source's tables if the records may be incomplete; a source that does not answer leaves them
 * as they are. */
bool registration_open(Registration *registration, bool ask_source, GError **error);
void registration_clear(Registration *registration);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Registration, registration_clear)

/* Whether the listing was made after that point, and so lacks tables that were dropped between. */
bool registration_is_ahead(const Registration *registration, const BinlogPoint *point);

/* Appends the record of one source table to writes. feeders, which may be NULL, are the writers
 * that the source has on record. */
void registration_add(const Registration *registration, const TableName *name,
                      const TableName *routed, const GPtrArray *feeders, MetaWrites *writes);
