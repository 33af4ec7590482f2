#include "master/task/worker_feed.h"

#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "lib/daemon/point_message.h"
#include "lib/rpc/message.h"
#include "master/schedule/job.h"

struct WorkerFeed {
    ReplicationFeed interface;
    Store *store;
    const TaskConfig *task;
    pthread_mutex_t mutex;
    Cluster *cluster; /* NULL when it is to be read again */
};

/* A list of one. */
static GPtrArray *job_for(WorkerFeed *feed, unsigned source, Cancel *cancel, GError **error)
{
    const InstanceConfig *instance = g_ptr_array_index(feed->task->instances, source);
    LOCK_SCOPE(&feed->mutex);
    if (!feed->cluster && !(feed->cluster = cluster_load(feed->store, error)))
        return NULL;
    const Pb__SourceSpec *spec = cluster_source(feed->cluster, instance->source_id);
    const Pb__SubtaskSpec *subtask =
        cluster_subtask(feed->cluster, instance->source_id, feed->task->name);
    if (!subtask) {
        error_report(error, ERROR_NOT_RUNNING, "task %s is Stopped on source %s", feed->task->name,
                     instance->source_id);
        return NULL;
    }
    GPtrArray *jobs = jobs_new();
    jobs_add(jobs, cluster_worker_of(feed->cluster, spec), spec, subtask)->cancel = cancel;
    return jobs;
}

/* Sets *subject, which is in request. Returns the job that holds the reply, in a list of one. */
static GPtrArray *call(WorkerFeed *feed, unsigned source, const char *method, const void *request,
                       Pb__Subject **subject, int64_t timeout_ms, Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) jobs = job_for(feed, source, cancel, error);
    if (!jobs)
        return NULL;
    Job *job = g_ptr_array_index(jobs, 0);
    *subject = job->subject;
    g_autoptr(GError) cause = NULL;
    if (job_call(job, method, request, timeout_ms, &cause))
        return g_steal_pointer(&jobs);
    /* A broken call is what a worker's death looks like. */
    if (error_is(cause, ERROR_RPC))
        cause->code = ERROR_RPC_UNAVAILABLE;
    g_prefix_error(&cause, "source %s: ", job->subject->source);
    error_move(error, &cause);
    LOCK_SCOPE(&feed->mutex);
    g_clear_pointer(&feed->cluster, cluster_free);
    return NULL;
}

static const void *reply_in(const GPtrArray *jobs)
{
    return ((const Job *)g_ptr_array_index(jobs, 0))->reply;
}

static bool hold(void *data, unsigned source, const TableName *target, int64_t wait_ms,
                 int64_t lease_ms, SyncerPosition *position, Cancel *cancel, GError **error)
{
    Pb__TableId table = PB__TABLE_ID__INIT;
    table.schema = target->schema;
    table.table = target->table;
    Pb__HoldRequest request = PB__HOLD_REQUEST__INIT;
    request.target = &table;
    request.wait_ms = (uint64_t)wait_ms;
    request.lease_ms = (uint64_t)lease_ms;
    g_autoptr(GPtrArray) jobs = call(data, source, "Hold", &request, &request.subject,
                                     wait_ms + JOB_QUICK_MS, cancel, error);
    if (!jobs)
        return false;
    const Pb__HoldResponse *reply = reply_in(jobs);
    *position =
        (SyncerPosition){.ticket = reply->ticket, .exact = reply->exact, .paused = reply->paused};
    return point_from_message(reply->at, &position->at, error);
}

static bool renew(void *data, unsigned source, uint64_t ticket, int64_t lease_ms)
{
    Pb__RenewRequest request = PB__RENEW_REQUEST__INIT;
    request.ticket = ticket;
    request.lease_ms = (uint64_t)lease_ms;
    g_autoptr(GPtrArray) jobs =
        call(data, source, "Renew", &request, &request.subject, JOB_QUICK_MS, NULL, NULL);
    return jobs != NULL;
}

static bool read_binlog_slice(void *data, unsigned source, const BinlogSliceRequest *wanted,
                              BinlogSlice *slice, Cancel *cancel, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Pb__BinlogSliceRequest *request = message_new(arena, &pb__binlog_slice_request__descriptor);
    request->from = point_to_message(arena, wanted->from);
    request->to = point_to_message(arena, wanted->to);
    request->skip = wanted->skip;
    request->fold_names = wanted->fold_names;
    FOR_EACH (const TableName, name, wanted->tables) {
        Pb__TableId *table = message_new(arena, &pb__table_id__descriptor);
        table->schema = name->schema;
        table->table = name->table;
        MESSAGE_APPEND(arena, request, tables, table);
    }
    g_autoptr(GPtrArray) jobs =
        call(data, source, "GetExcerpt", request, &request->subject, JOB_SLOW_MS, cancel, error);
    if (!jobs)
        return false;
    const Pb__BinlogSliceResponse *reply = reply_in(jobs);
    slice->events =
        g_byte_array_append(g_byte_array_new(), reply->events.data, (guint)reply->events.len);
    slice->transactions = reply->transactions;
    slice->doubtful = reply->doubtful;
    slice->drops = reply->drops;
    slice->skip = reply->skip;
    return point_from_message(reply->next, &slice->next, error);
}

WorkerFeed *worker_feed_new(Store *store, const TaskConfig *task)
{
    WorkerFeed *feed = g_new0(WorkerFeed, 1);
    feed->interface = (ReplicationFeed){hold, renew, read_binlog_slice, feed};
    feed->store = store;
    feed->task = task;
    pthread_mutex_init(&feed->mutex, NULL);
    return feed;
}

void worker_feed_free(WorkerFeed *feed)
{
    g_clear_pointer(&feed->cluster, cluster_free);
    pthread_mutex_destroy(&feed->mutex);
    g_free(feed);
}

const ReplicationFeed *worker_feed_interface(const WorkerFeed *feed)
{
    return &feed->interface;
}

bool worker_feed_check_copied(WorkerFeed *feed, unsigned source, Cancel *cancel, GError **error)
{
    Pb__HoldRequest request = PB__HOLD_REQUEST__INIT;
    g_autoptr(GPtrArray) jobs =
        call(feed, source, "Hold", &request, &request.subject, JOB_QUICK_MS, cancel, error);
    return jobs != NULL;
}
