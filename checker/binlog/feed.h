/* All that a check asks of the replication that feeds its target. A source is given by its number
 * in the task. Callable from any thread, also at once. */
#pragma once
#include "checker/binlog/binlog_slice.h"

/* Where one source's syncer stands, as for one table. */
typedef struct {
    uint64_t ticket;
    BinlogPoint at; /* all events before it are in the target; zeroed if that is not known */
    bool exact;     /* and no event after it is */
    bool paused;    /* it will not move on by itself */
} SyncerPosition;

typedef struct {
    /* Holds the syncer: it applies nothing for up to lease_ms. Fills *position, which is zeroed.
     * ERROR_TIMEOUT if the syncer does not stop within wait_ms. */
    bool (*hold)(void *data, unsigned source, const TableName *target, int64_t wait_ms,
                 int64_t lease_ms, SyncerPosition *position, Cancel *cancel, GError **error);
    /* Gives a hold a new lease, or with 0 ends it. True if it is known never to have lapsed. */
    bool (*renew)(void *data, unsigned source, uint64_t ticket, int64_t lease_ms);
    /* binlog_slice_read on the source's relay. */
    bool (*read)(void *data, unsigned source, const BinlogSliceRequest *request, BinlogSlice *slice,
                 Cancel *cancel, GError **error);
    void *data;
} ReplicationFeed;
