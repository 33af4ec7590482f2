#include "master/schedule/job.h"

#include "lib/base/thread.h"
#include "lib/daemon/daemon.h"
#include "lib/rpc/client.h"
#include "master/schedule/scheduler.h"

enum {
    IDENTIFY_MS = 2000,
};

static void job_free(void *data)
{
    Job *job = data;
    g_clear_error(&job->error);
    arena_free(job->arena);
    g_free(job);
}

GPtrArray *jobs_new(void)
{
    return g_ptr_array_new_with_free_func(job_free);
}

Job *jobs_add(GPtrArray *jobs, const Pb__WorkerRecord *worker, const Pb__SourceSpec *source,
              const Pb__SubtaskSpec *subtask)
{
    Job *job = g_new0(Job, 1);
    job->arena = arena_new();
    job->worker = message_copy(job->arena, worker);
    job->subject = message_new(job->arena, &pb__subject__descriptor);
    job->subject->source = message_string(job->arena, source ? source->id : NULL);
    job->subject->task = message_string(job->arena, subtask ? subtask->task : NULL);
    job->run_id = message_string(job->arena, subtask ? subtask->run_id : NULL);
    job->turn = subtask ? subtask->turn : 0;
    g_ptr_array_add(jobs, job);
    return job;
}

static int compare_jobs(const void *left, const void *right)
{
    const Job *a = *(Job *const *)left;
    const Job *b = *(Job *const *)right;
    int order = strcmp(a->worker->address, b->worker->address);
    return order ? order : strcmp(a->subject->source, b->subject->source);
}

void jobs_sort(GPtrArray *jobs)
{
    g_ptr_array_sort(jobs, compare_jobs);
}

static bool job_is(const Job *job, const char *selector)
{
    return g_str_equal(job->subject->source, selector) ||
           scheduler_worker_is(job->worker, selector);
}

static bool is_known(const Cluster *cluster, const char *selector)
{
    for (guint i = 0; i < cluster->workers->len; i++)
        if (scheduler_worker_is(g_ptr_array_index(cluster->workers, i), selector))
            return true;
    return cluster_source(cluster, selector) != NULL;
}

static bool check_selector(const Cluster *cluster, const char *task, const GPtrArray *jobs,
                           const char *selector, GError **error)
{
    for (guint i = 0; i < jobs->len; i++)
        if (job_is(g_ptr_array_index(jobs, i), selector))
            return true;
    if (!is_known(cluster, selector))
        error_report(error, ERROR_NOT_FOUND, "%s relevant worker-client not found", selector);
    else if (task)
        error_report(error, ERROR_NOT_FOUND, "task %s and worker %s not match", task, selector);
    else
        error_report(error, ERROR_NOT_FOUND, "worker %s serves no source", selector);
    return error_set_hint(error, "`operate-source show` lists the sources and their workers");
}

static bool is_selected(const Job *job, char *const *selectors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (job_is(job, selectors[i]))
            return true;
    return count == 0;
}

GPtrArray *jobs_select(const Cluster *cluster, const char *task, char *const *selectors,
                       size_t selector_count, GError **error)
{
    if (task && !*task) {
        error_report(error, ERROR_ARGUMENT, "must specify the task-name");
        return NULL;
    }
    g_autoptr(GPtrArray) jobs = jobs_new();
    FOR_EACH (const Pb__SourceSpec, source, cluster->sources) {
        const Pb__SubtaskSpec *subtask = task ? cluster_subtask(cluster, source->id, task) : NULL;
        if (subtask || !task)
            jobs_add(jobs, cluster_worker_of(cluster, source), source, subtask);
    }
    if (task && jobs->len == 0) {
        error_report(error, ERROR_NOT_FOUND, "task %s has no workers or not exist", task);
        error_set_hint(error, "`query-status` lists the tasks that have been started");
        return NULL;
    }
    for (size_t i = 0; i < selector_count; i++)
        if (!check_selector(cluster, task, jobs, selectors[i], error))
            return NULL;
    for (guint i = jobs->len; i > 0; i--)
        if (!is_selected(g_ptr_array_index(jobs, i - 1), selectors, selector_count))
            g_ptr_array_remove_index(jobs, i - 1);
    jobs_sort(jobs);
    return g_steal_pointer(&jobs);
}

typedef struct {
    Job *job;
    JobBody body;
    const void *data;
    pthread_t thread;
    bool started;
} JobThread;

static void *run_job(void *data)
{
    JobThread *runner = data;
    runner->body(runner->job, runner->data, &runner->job->error);
    return NULL;
}

const GError *jobs_run(GPtrArray *jobs, JobBody body, const void *data, Cancel *cancel)
{
    g_autofree JobThread *runners = g_new0(JobThread, jobs->len);
    for (guint i = 0; i < jobs->len; i++) {
        Job *job = g_ptr_array_index(jobs, i);
        job->cancel = cancel;
        runners[i] = (JobThread){.job = job, .body = body, .data = data};
        runners[i].started =
            !job->error && thread_start(&runners[i].thread, run_job, &runners[i], &job->error);
    }
    const GError *first = NULL;
    for (guint i = 0; i < jobs->len; i++) {
        if (runners[i].started)
            pthread_join(runners[i].thread, NULL);
        if (!first)
            first = runners[i].job->error;
    }
    return first;
}

bool jobs_succeeded(const GPtrArray *jobs, GError **error)
{
    FOR_EACH (const Job, job, jobs) {
        if (job->error) {
            g_propagate_error(error, g_error_copy(job->error));
            return false;
        }
    }
    return true;
}

bool job_call(Job *job, const char *method, const void *request, int64_t timeout_ms, GError **error)
{
    /* A new client has no memory of an outage, so a restarted worker is reached at once. */
    g_autoptr(RpcClient) client =
        rpc_client_new(job->worker->address, &pb__worker__descriptor, error);
    RpcOptions options = {.timeout_ms = timeout_ms, .cancel = job->cancel};
    job->reply =
        client ? rpc_client_call(client, method, request, options, job->arena, error) : NULL;
    return job->reply != NULL;
}

const Pb__WorkerIdentity *job_identify(Job *job, GError **error)
{
    job_call(job, "Identify", &(Pb__Nothing)PB__NOTHING__INIT, IDENTIFY_MS, error);
    return job->reply;
}

bool job_check_alive(Job *job, G_GNUC_UNUSED const void *data, GError **error)
{
    const Pb__WorkerIdentity *identity = job_identify(job, error);
    return identity && (g_str_equal(identity->name, job->worker->name) ||
                        error_set(error, ERROR_RPC_UNAVAILABLE, "another worker is at %s",
                                  job->worker->address));
}

bool job_check_source(Job *job, const void *cluster, GError **error)
{
    if (job_call(job, "CheckSource", cluster_source(cluster, job->subject->source), JOB_SLOW_MS,
                 error))
        return true;
    g_prefix_error(error, "check source %s from worker %s: ", job->subject->source,
                   job->worker->address);
    return false;
}

bool job_push(Job *job, const Cluster *cluster, GError **error)
{
    return job_call(job, "Assign", cluster_assignment(cluster, job->worker, job->arena),
                    JOB_QUICK_MS, error);
}

bool job_converge(Job *job, const void *cluster, GError **error)
{
    Pb__AwaitRequest request = PB__AWAIT_REQUEST__INIT;
    const Pb__Subject *subject = request.subject = job->subject;
    request.gone = *subject->task ? !cluster_subtask(cluster, subject->source, subject->task)
                                  : !cluster_source(cluster, subject->source);
    request.run_id = job->run_id;
    request.turn = job->turn;
    return job_push(job, cluster, error) &&
           (job->is_not_awaited || job_call(job, "Await", &request, JOB_SLOW_MS, error));
}

/* Entries of all replies have these fields, under different numbers. NULL if this one has not. */
static void *field_of(ProtobufCMessage *entry, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(entry->descriptor, name);
    return field ? (char *)entry + field->offset : NULL;
}

static void set_text(ProtobufCMessage *entry, const char *name, char *text)
{
    char **field = field_of(entry, name);
    if (field)
        *field = text;
}

void *job_entry(const Job *job, Arena *arena, const ProtobufCMessageDescriptor *type)
{
    const ProtobufCMessage *reply = job->reply;
    ProtobufCMessage *entry =
        reply && reply->descriptor == type ? message_copy(arena, reply) : message_new(arena, type);
    protobuf_c_boolean *result = field_of(entry, "result");
    if (result)
        *result = !job->error;
    set_text(entry, "worker", message_string(arena, job->worker->address));
    set_text(entry, "source", message_string(arena, job->subject->source));
    set_text(entry, "sourceID", message_string(arena, job->subject->source));
    if (job->error)
        set_text(entry, "msg", daemon_error_text(arena, job->error));
    else if (reply && reply->descriptor == &pb__common_worker_response__descriptor)
        set_text(entry, "msg",
                 message_string(arena, ((const Pb__CommonWorkerResponse *)reply)->msg));
    return entry;
}
