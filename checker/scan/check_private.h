/* The inside of a Check.
 *
 * A table is cut into chunks, one after another, and threads scan them side by side. A scan queues
 * batches of suspects, which any thread takes to the judge. A chunk is finished when its scan and
 * all its batches are; a table's saved position is the end of its leading finished chunks, and its
 * saved counts are theirs.
 *
 * Check.lock guards all that changes in a Check, its runs and their chunks, and is never held
 * across I/O. store_lock is taken before it. */
#pragma once
#include <pthread.h>

#include "checker/scan/check.h"
#include "checker/scan/tally.h"
#include "lib/base/clock.h"
#include "lib/throttle/trickle.h"

/* What the chunks so far say about how to scan the next. */
typedef struct {
    uint64_t rows;   /* that the last was cut for */
    int64_t took_ms; /* its longest statement */
    bool additive;   /* an ordered digest was cut short */
    unsigned futile; /* chunks in a row whose digests differed although their rows did not */
} Experience;

typedef struct {
    const CheckTable *table;
    Counts counts;
    char *error;
    char *obstacle; /* to the repair of the first difference that is neither repaired nor kept */
    char *surplus[VERDICT_KIND_COUNT]; /* why some rows of that kind are not excused after all */
    bool resumed;
    uint64_t resumed_rows;

    char *next;    /* the bound after which the next chunk begins */
    unsigned lead; /* the part that bounds are looked for in first */
    bool thin;     /* its keys proved too far apart to be cut by counting up */
    bool cutting;
    bool all_cut;
    Experience experience;
    /* Of the latest chunks, each weighing twice as much as the one before. */
    double recent_rows;
    double recent_suspects;
    GQueue chunks; /* from the first unfinished one on */

    char *position;
    Counts settled; /* up to there */
    bool done;
    json_t *unsaved; /* findings */
    bool afresh;
    int64_t next_save_ms;
} TableRun;

typedef struct {
    TableRun *run;
    KeyRange range;
    uint64_t planned_rows;
    Counts counts;
    json_t *findings;
    unsigned holds; /* its scan, and its batches */
} CheckChunk;

typedef struct {
    CheckChunk *chunk;
    Arena *arena; /* the keys' bytes */
    KeyIndex *keys;
    GArray *suspects;
    uint64_t row_bytes;
    size_t bytes; /* that it takes while it is queued */
    int64_t seen_ms;
} SuspectBatch;

typedef struct {
    int64_t next_poll_ms;
    unsigned running;
    Trickle trickle; /* zeroed unless the server is busy */
} ServerLoad;

struct Check {
    CheckOptions options;
    Cancel *stop;
    TableRun *runs;
    unsigned run_count;
    pthread_mutex_t store_lock;
    pthread_mutex_t sink_lock;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned first_uncut;
    unsigned working; /* threads that hold a job */
    GQueue batches;
    size_t queued_bytes;
    uint64_t suspects; /* that await a verdict */
    json_t *findings;
    ServerLoad *loads;
    GError *failure;
};

typedef struct {
    Check *check;
    unsigned number;
    pthread_t thread;
    Readers *readers;
} Scanner;

/* check.c */

/* Ends the whole check with *error. Returns false, leaving ERROR_CANCELLED in its place. */
bool check_abort(Check *check, GError **error);
/* Runs step, and again with fresh readers after each transient error, for about half a minute. */
typedef bool Step(Scanner *scanner, void *data, GError **error);
bool scanner_attempt(Scanner *scanner, Step *step, void *data, GError **error);

/* wait.c */

/* Waits for the rates, and accounts for that many of the table's rows. */
bool check_pay(const Check *check, const CheckTable *table, uint64_t rows, GError **error);
/* Before that many are read, with no statement under way: waits for a while if one of the table's
 * servers is busy, and for as long as a replica lags. */
bool scanner_give_way(Scanner *scanner, const CheckTable *table, uint64_t rows, GError **error);

/* chunk.c */

/* Sets the chunk's end, and *lead to the part that it was found in. */
bool scanner_cut(Scanner *scanner, CheckChunk *chunk, unsigned *lead, GError **error);
bool scanner_scan(Scanner *scanner, CheckChunk *chunk, GError **error);

/* count.c */

bool scanner_count(Scanner *scanner, CheckChunk *chunk, GError **error);

/* excuse_limit.c */

/* Once all scanners have ended: counts as differences the excused rows that are too many. */
void check_limit_excuses(Check *check);

/* suspects.c */

/* Queues the tally's suspects, and adds their number to *count. While too many are queued, the
 * calling thread rechecks some. */
bool scanner_raise(Scanner *scanner, CheckChunk *chunk, Tally *tally, uint64_t *count,
                   GError **error);
/* Needs the lock. NULL if none is queued, or with only_ripe, if none has waited for the judge's
 * timeout. */
SuspectBatch *check_take_batch(Check *check, bool only_ripe);
/* Frees the batch. */
void scanner_recheck(Scanner *scanner, SuspectBatch *batch);
void suspect_batch_free(SuspectBatch *batch);
/* Counts the verdict, and passes on its finding and its repair. May be repeated after a transient
 * error. */
bool scanner_take_verdict(Scanner *scanner, CheckChunk *chunk, const Verdict *verdict,
                          GError **error);
/* Gives the repair sink, if there is one, a line of comment. */
bool check_remark(Check *check, const CheckServer *server, const char *text, GError **error);

/* bulk_recheck.c */

/* Suspects of a table that is read in one chunk, for a judge that trusts calm. */
typedef struct BulkRecheck BulkRecheck;
BulkRecheck *bulk_recheck_new(Scanner *scanner, CheckChunk *chunk, uint64_t table_bytes,
                              GError **error);
void bulk_recheck_free(BulkRecheck *bulk);
bool bulk_recheck_add(BulkRecheck *bulk, Slice key, const TallyEntry *entry, GError **error);
/* Once all are added: waits for the judge's calm_ms, and reads the table. */
bool bulk_recheck_read(BulkRecheck *bulk, int64_t seen_ms, GError **error);
/* Then gives each suspect its verdict, or passes it to `moved` if its rows have changed. */
bool bulk_recheck_judge(BulkRecheck *bulk, TallyVisit *moved, void *data, GError **error);

/* progress.c */

/* Takes up the run's saved state, if it has one that fits. */
bool table_run_resume(Check *check, TableRun *run, GError **error);
/* Needs the lock. A next chunk with no end yet, held once. */
CheckChunk *table_run_open_chunk(TableRun *run);
void chunk_free(CheckChunk *chunk);
void chunk_add_counts(Check *check, CheckChunk *chunk, const Counts *counts);
/* Lets go of one hold. An error, which it takes, ends the table. */
void chunk_release(Check *check, CheckChunk *chunk, GError *error);
