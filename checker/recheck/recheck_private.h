/* What the files of a Recheck share. */
#pragma once
#include <stdatomic.h>

#include "checker/recheck/recheck.h"
#include "checker/recheck/snapshot_pair.h"
#include "lib/base/clock.h"

struct Recheck {
    RecheckOptions options;
    const RecheckConfig *config;
    atomic_bool saw_backlog;
    pthread_mutex_t mutex;
    GHashTable *foreign_keys; /* a CheckServer to its ForeignKey, once they have been read */
};

/* Whether its target is the one table that the task writes. */
bool recheck_owns_target(const Recheck *recheck, const CheckTable *table);
/* NULL unless the task replicates into it. */
const ReplicationFeed *recheck_feed_of(const Recheck *recheck, const CheckTable *table);
/* Fails if the table has other shards or definitions by now than it was planned with. */
bool recheck_confirm_plan(const Recheck *recheck, const CheckTable *table, Cancel *cancel,
                          GError **error);
/* snapshot_pair_replay, which is also doubtful where rows can change without being logged. */
bool recheck_replay(Recheck *recheck, SnapshotPair *pair, const SourceSnapshot *source,
                    ChangeVisit *visit, void *data, Replay *replay, GError **error);

/* Notes that a row is right as of the syncers' positions, and has changed since. */
void recheck_note_backlog(Recheck *recheck, const SnapshotPair *pair);

/* Paces the attempts to take a snapshot pair, with growing delays. */
typedef struct {
    Backoff delay;
    int64_t deadline_ms;
    int64_t timeout_ms; /* for the next attempt's snapshot positions */
    bool last;          /* the time is up: the next attempt is the last */
} Attempts;

Attempts attempts_begin(const Recheck *recheck);
/* Waits for the next attempt. *setback, which may be NULL, is why the last one failed: unless a
 * later one may do better, it is moved to error. */
bool attempts_next(Attempts *attempts, GError **setback, Readers *readers, Cancel *cancel,
                   GError **error);

/* recheck_batch.c and row_count.c: the members of a Judge. */
bool recheck_batch(void *recheck, const RecheckBatch *batch, GError **error);
void *recheck_watch(void *recheck, const CheckTable *table, Cancel *cancel, GError **error);
bool recheck_changed_rows(void *recheck, void *watch, RowVisit *visit, void *data, Cancel *cancel,
                          GError **error);
bool recheck_count(void *recheck, const CheckTable *table, Readers *readers, Cancel *cancel,
                   uint64_t rows[SIDE_COUNT], bool *sure, GError **error);

/* repair_apply.c: applies the repairs of the verdicts that want one, unless the pair's holds have
 * lapsed. The pair's snapshots have ended. A verdict whose repair the target refuses gets a cause,
 * in arena. */
bool repair_apply(const Recheck *recheck, SnapshotPair *pair, Verdict *verdicts, unsigned count,
                  Arena *arena, GError **error);
/* Sets `repaired`, while the pair still holds the syncers. There is a verdict for each key. */
bool repair_read_back(const SnapshotPair *pair, const KeyIndex *keys, Verdict *verdicts,
                      Arena *arena, GError **error);

/* diff_cause.c: gives a cause, in arena, to the differences in rows whose events an operator
 * skipped, and an obstacle too to extra rows that the target may hold on purpose. */
bool diff_cause_find(const Recheck *recheck, const SnapshotPair *pair, const KeyIndex *keys,
                     Verdict *verdicts, Arena *arena, GError **error);
