#include "loader/steps/jobs.h"

#include "lib/base/clock.h"
#include "lib/base/lock.h"

enum {
    FIRST_CHUNK_ROWS = 5000,
    MOST_CHUNK_ROWS = 100000,
};

struct Jobs {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    GPtrArray *all;
    GQueue open; /* those that may have more to hand out, in order */
    JobLimits limits;
    bool has_begun;
    bool closed;
    unsigned running_whole; /* tables that are one chunk */
};

static void job_free(CopyJob *job)
{
    range_key_free(job->key);
    g_clear_pointer(&job->format, row_format_free);
    g_array_unref(job->gaps);
    g_ptr_array_unref(job->earlier);
    g_free(job);
}

Jobs *copy_jobs_new(JobLimits limits)
{
    Jobs *jobs = g_new0(Jobs, 1);
    pthread_mutex_init(&jobs->mutex, NULL);
    pthread_cond_init(&jobs->changed, NULL);
    jobs->all = POINTERS_FREED_BY(job_free);
    jobs->limits = limits;
    return jobs;
}

void jobs_free(Jobs *jobs)
{
    g_queue_clear(&jobs->open);
    g_ptr_array_unref(jobs->all);
    pthread_cond_destroy(&jobs->changed);
    pthread_mutex_destroy(&jobs->mutex);
    g_free(jobs);
}

static uint64_t rows_for_size(const Jobs *jobs, uint64_t rows, uint64_t bytes)
{
    return CLAMP(jobs->limits.chunk_bytes / MAX(bytes / MAX(rows, 1), 1), 1, MOST_CHUNK_ROWS);
}

CopyJob *copy_jobs_add(Jobs *jobs, const CopyJob *job, GArray *gaps)
{
    CopyJob *added = g_memdup2(job, sizeof *job);
    added->gaps = gaps;
    added->earlier = g_ptr_array_new();
    added->chunk_rows =
        jobs->limits.chunk_rows
            ? jobs->limits.chunk_rows
            : MIN(FIRST_CHUNK_ROWS, rows_for_size(jobs, job->table->rows, job->table->bytes));
    g_ptr_array_add(jobs->all, added);
    g_queue_push_tail(&jobs->open, added);
    return added;
}

void job_wait_for(CopyJob *job, CopyJob *earlier)
{
    g_ptr_array_add(job->earlier, earlier);
}

const GPtrArray *jobs_all(const Jobs *jobs)
{
    return jobs->all;
}

/* The next five need the mutex. */

static bool is_finished(const CopyJob *job)
{
    return job->running == 0 && job->gaps->len == 0;
}

static bool has_its_turn(CopyJob *job)
{
    while (job->earlier->len > 0 && is_finished(job->earlier->pdata[job->earlier->len - 1]))
        g_ptr_array_set_size(job->earlier, (int)job->earlier->len - 1);
    return job->earlier->len == 0;
}

static bool is_overdue(const Jobs *jobs)
{
    return jobs->has_begun && jobs->limits.deadline_ms &&
           clock_now_ms() >= jobs->limits.deadline_ms;
}

static bool is_closed(const Jobs *jobs)
{
    return jobs->closed || (is_overdue(jobs) && jobs->running_whole == 0);
}

/* Threads in one table wait for each other at its index, so they share one only if they must. */
static CopyJob *find_least_busy(Jobs *jobs)
{
    CopyJob *best = NULL;
    bool overdue = is_overdue(jobs);
    for (GList *link = jobs->open.head, *next; link && !(best && best->running == 0); link = next) {
        CopyJob *job = link->data;
        next = link->next;
        if (job->gaps->len == 0 && !job->cutting)
            g_queue_delete_link(&jobs->open, link);
        else if (job->gaps->len > 0 && (job->key || !overdue) && has_its_turn(job) &&
                 (!best || job->running < best->running))
            best = job;
    }
    return best;
}

CopyJob *jobs_take(Jobs *jobs, CopyChunk *chunk, uint64_t *cut_rows)
{
    LOCK_SCOPE(&jobs->mutex);
    CopyJob *job = NULL;
    while (!is_closed(jobs) && !(job = find_least_busy(jobs)) && !g_queue_is_empty(&jobs->open) &&
           !is_closed(jobs))
        pthread_cond_wait(&jobs->changed, &jobs->mutex);
    if (!job)
        return NULL;
    CopyChunk *gap = &g_array_index(job->gaps, CopyChunk, 0);
    *chunk = *gap;
    gap->range = (KeyRange){0};
    g_array_remove_index(job->gaps, 0);
    job->running++;
    jobs->running_whole += !job->key;
    jobs->has_begun = job->has_begun = true;
    bool cuts = job->key && !chunk->range.through;
    job->cutting |= cuts;
    *cut_rows = cuts ? job->chunk_rows : 0;
    return job;
}

void jobs_end_cut(Jobs *jobs, CopyJob *job, const CopyChunk *chunk)
{
    LOCK_SCOPE(&jobs->mutex);
    if (chunk->range.through)
        g_array_append_vals(
            job->gaps, &(CopyChunk){chunk->number + 1, {g_strdup(chunk->range.through), NULL}, 0},
            1);
    job->cutting = false;
    pthread_cond_broadcast(&jobs->changed);
}

bool jobs_end_chunk(Jobs *jobs, CopyJob *job, const CopyChunk *chunk, uint64_t bytes)
{
    LOCK_SCOPE(&jobs->mutex);
    if (!jobs->limits.chunk_rows && chunk->rows > 0)
        job->chunk_rows = MIN(2 * job->chunk_rows, rows_for_size(jobs, chunk->rows, bytes));
    ledger_entry_add_chunk(job->entry, chunk);
    job->running--;
    jobs->running_whole -= !job->key;
    pthread_cond_broadcast(&jobs->changed);
    return is_finished(job);
}

void jobs_close(Jobs *jobs)
{
    LOCK_SCOPE(&jobs->mutex);
    jobs->closed = true;
    pthread_cond_broadcast(&jobs->changed);
}

bool jobs_give_up_waiting(Jobs *jobs)
{
    LOCK_SCOPE(&jobs->mutex);
    return jobs->closed || g_queue_is_empty(&jobs->open) ||
           (jobs->limits.deadline_ms && clock_now_ms() >= jobs->limits.deadline_ms &&
            jobs->running_whole == 0);
}
