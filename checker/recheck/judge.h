/* The interface that decides suspect keys. recheck.h has the judge for a cluster's task, and
 * settle_judge is for a check with no cluster. A scan of tables that are being written only raises
 * suspects; nothing is counted as a difference until a judge says so. */
#pragma once
#include "checker/row/verdict.h"
#include "checker/server/reader.h"
#include "lib/config/check.h"

typedef struct {
    RowsMark marks[SIDE_COUNT]; /* what the scan saw */
    int64_t seen_ms;            /* when, by clock_now_ms */
} Suspect;

/* Distinct keys of one table, few enough for all their rows to be held. It lives for one call. */
typedef struct RecheckBatch RecheckBatch;
struct RecheckBatch {
    const CheckTable *table;
    const KeyIndex *keys;
    const Suspect *suspects; /* by the keys' numbers */
    Readers *readers;        /* the calling thread's, with no snapshot open */
    Cancel *cancel;
    /* Takes the verdict on one key, and keeps nothing of it. Once for each key. It may use the
     * readers. */
    bool (*deliver)(const RecheckBatch *batch, unsigned number, const Verdict *verdict,
                    GError **error);
    void *data; /* deliver's */
};

typedef struct {
    /* Called from several threads at once. After a transient error it is called again, with fresh
     * readers, for the keys that have no verdict yet. A key that it leaves out is undecided. */
    bool (*recheck)(void *data, const RecheckBatch *batch, GError **error);
    /* The next three may be NULL. */
    /* In a table with no key, a row that is not yet replicated can hide an extra copy of the same
     * row. So every row that changes during the scan is rechecked. watch is called before such a
     * table's first read. */
    void *(*watch)(void *data, const CheckTable *table, Cancel *cancel, GError **error);
    /* After its last read: visits each row that has changed since, which becomes a suspect, and
     * frees the watch. With a NULL visit it only frees. */
    bool (*changed_rows)(void *data, void *watch, RowVisit *visit, void *visit_data, Cancel *cancel,
                         GError **error);
    /* For METHOD_COUNT, where all parts exist: counts both sides as of one moment, if *sure. */
    bool (*count)(void *data, const CheckTable *table, Readers *readers, Cancel *cancel,
                  uint64_t rows[SIDE_COUNT], bool *sure, GError **error);
    void *data;
    /* Suspects wait up to this long, while there is scanning to do, before they are rechecked. */
    int64_t timeout_ms;
    /* Whether a difference that stands unchanged for calm_ms needs no further recheck. */
    bool trusts_calm;
    int64_t calm_ms;
} Judge;

/* The judge that knows nothing of replication. It reads the keys again after growing delays. A key
 * is equal once both sides agree; it differs once neither has changed for the settle time; and it
 * is undecided if neither happens. config outlives it. */
Judge settle_judge(const RecheckConfig *config);
