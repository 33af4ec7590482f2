/* checker/recheck/judge.h: who has the last word on suspect keys. A scan of tables that are being
 * written only raises suspects; nothing is counted as a difference until a judge says so. */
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
    /* Called from several threads at once. After a passing error it is called again, with fresh
     * readers, for the keys that have no verdict yet. A key that it leaves out is undecided. */
    bool (*recheck)(void *data, const RecheckBatch *batch, GError **error);
    /* The next three may be NULL. */
    /* Writes can hide a difference in a keyless table from a scan. This is called before such a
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
    /* Suspects wait up to this long, while there is scanning to do, before they are heard. */
    int64_t timeout_ms;
    /* Whether a difference that stands unchanged for calm_ms needs no hearing. */
    bool trusts_calm;
    int64_t calm_ms;
} Judge;

/* The judge that knows nothing of replication. It reads the keys again after growing delays. A key
 * is equal once both sides agree; it differs once neither has changed for the settle time; and it
 * is undecided if neither happens. config outlives it. Another judge may pass a hearing on to it.
 */
Judge settle_judge(const RecheckConfig *config);
