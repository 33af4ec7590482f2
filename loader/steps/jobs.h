/* The tables of a copy, handed out to its threads a chunk at a time.
 * A table's open end is the range of keys after its last chunk. One thread at a time cuts the next
 * chunk off it while the others copy, so all threads can share a big table. Callable from any
 * thread once all jobs are added. */
#pragma once
#include "loader/source/inventory.h"
#include "meta/records/copy_ledger.h"
#include "target/load/row_format.h"

typedef struct CopyJob {
    const SourceObject *table;
    LedgerEntry *entry; /* gets its chunks as they end */
    RangeKey *key;      /* NULL if it is one chunk */
    RowFormat *format;
    bool transactional; /* on the target */
    bool piecemeal;     /* its one chunk commits in parts, so an interrupted copy must empty it */
    unsigned gauge;
    BinlogPos read_by; /* the binlog's end after its last row was read; set by whoever ends it */
    bool has_begun;
    /* Private. */
    GArray *gaps;
    GPtrArray *earlier; /* CopyJob: those that it may still have to wait for */
    uint64_t chunk_rows;
    bool cutting;
    unsigned running;
} CopyJob;

typedef struct {
    uint64_t chunk_rows; /* 0 to aim at chunk_bytes */
    uint64_t chunk_bytes;
    /* From then on, no more is handed out once a chunk has been, unless a table that is one chunk
     * keeps the snapshot open anyway. 0 for never. */
    int64_t deadline_ms;
} JobLimits;

typedef struct Jobs Jobs;
Jobs *copy_jobs_new(JobLimits limits);
void jobs_free(Jobs *jobs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Jobs, jobs_free)

/* Takes job's key and format, and gaps, which is not empty. Jobs start in this order. */
CopyJob *copy_jobs_add(Jobs *jobs, const CopyJob *job, GArray *gaps);
/* Has job wait until earlier is finished. They must not wait for each other. */
void job_wait_for(CopyJob *job, CopyJob *earlier);
/* CopyJob, borrowed. */
const GPtrArray *jobs_all(const Jobs *jobs);

/* NULL if no more is handed out. Fills *chunk, whose range the caller clears. If it sets *cut_rows
 * above 0, the chunk is the table's open end: cut so many rows off it, and call jobs_end_cut. */
CopyJob *jobs_take(Jobs *jobs, CopyChunk *chunk, uint64_t *cut_rows);
void jobs_end_cut(Jobs *jobs, CopyJob *job, const CopyChunk *chunk);
/* The chunk is committed. Returns whether it was its table's last. */
bool jobs_end_chunk(Jobs *jobs, CopyJob *job, const CopyChunk *chunk, uint64_t bytes);
/* Hands out no more, as after a failure. */
void jobs_close(Jobs *jobs);
/* For a thread that is held back: whether nothing is left for it, or the deadline has passed. */
bool jobs_give_up_waiting(Jobs *jobs);
