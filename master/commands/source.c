/* operate-source. */
#include "lib/config/source.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "master/api/api.h"
#include "master/heartbeat/deploy.h"
#include "master/schedule/scheduler.h"
#include "master/task/change.h"

enum {
    /* Workers that were started with the master may still be joining. */
    FREE_WORKER_WAIT_MS = 1500,
    ANY_WORKER_WAIT_MS = 10000,
    POLL_MS = 100,
};

typedef struct {
    const Pb__OperateSourceRequest *request;
    const GPtrArray *deployments;
    GPtrArray *ids;        /* strings: one for each of the request's files */
    GPtrArray *texts;      /* strings: those files, as they are stored */
    GPtrArray *candidates; /* strings: the IDs of the workers that may be given a source */
} Creation;

static const char *origin_of(const Pb__OperateSourceRequest *request, size_t index)
{
    return index < request->n_filenames ? request->filenames[index] : "source file";
}

static bool read_ids(RpcCall *call, const Pb__OperateSourceRequest *request, GPtrArray *ids,
                     char **warnings, GError **error)
{
    for (size_t i = 0; i < request->n_config; i++) {
        const char *origin = origin_of(request, i);
        g_autoptr(SourceConfig) config =
            source_config_parse(slice_of_string(request->config[i]), origin, error);
        if (!config)
            return false;
        g_ptr_array_add(ids, message_string(call->arena, config->source_id));
        if (config->relay_dir)
            g_ptr_array_add(
                config->warnings,
                g_strdup_printf("%s: relay-dir: has no effect: the worker's --relay-dir is used",
                                origin));
        if (warnings)
            api_add_warnings(call, config->warnings, warnings);
    }
    return true;
}

static bool check_is_new(const Cluster *cluster, const char *id, GError **error)
{
    if (!cluster_source(cluster, id))
        return true;
    error_report(error, ERROR_EXISTS, "source config with ID %s already exists", id);
    return error_set_hint(error, "operate-source update changes it");
}

/* Fills creation->candidates with the workers that answer now, and counts the free ones. */
static guint find_candidates(RpcCall *call, const Cluster *cluster, Creation *creation)
{
    const char *wanted = creation->request->workername;
    g_autoptr(GPtrArray) jobs = jobs_new();
    FOR_EACH (const Pb__WorkerRecord, worker, cluster->workers)
        if (!*wanted || scheduler_worker_is(worker, wanted))
            jobs_add(jobs, worker, NULL, NULL);
    jobs_run(jobs, job_check_alive, NULL, call->cancel);
    guint free_count = 0;
    g_ptr_array_set_size(creation->candidates, 0);
    FOR_EACH (const Job, job, jobs) {
        if (!job->error) {
            g_ptr_array_add(creation->candidates, g_strdup(job->worker->id));
            free_count += scheduler_load(cluster, job->worker) == 0;
        }
    }
    return free_count;
}

static bool wait_for_workers(RpcCall *call, Creation *creation, GError **error)
{
    const char *wanted = creation->request->workername;
    int64_t start_ms = clock_now_ms();
    do {
        g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
        if (!cluster)
            return false;
        for (guint i = 0; i < creation->ids->len; i++)
            if (!check_is_new(cluster, g_ptr_array_index(creation->ids, i), error))
                return false;
        guint free_count = find_candidates(call, cluster, creation);
        int64_t waited_ms = clock_now_ms() - start_ms;
        if (creation->candidates->len > 0 &&
            (*wanted || free_count >= creation->ids->len || waited_ms >= FREE_WORKER_WAIT_MS))
            return true;
        if (waited_ms >= ANY_WORKER_WAIT_MS) {
            error_report(error, ERROR_NOT_FOUND, "no worker%s%s is running", *wanted ? " " : "",
                         wanted);
            return error_set_hint(error, "start a dm-worker with --join and this master's address");
        }
    } while (cancel_sleep(call->cancel, POLL_MS, error));
    return false;
}

static const Pb__WorkerRecord *choose_worker(const Cluster *cluster, const Creation *creation,
                                             const char *id, GError **error)
{
    const char *deployed = deploy_worker_of(creation->deployments, id);
    const Pb__WorkerRecord *worker = deployed ? scheduler_worker_at(cluster, deployed)
                                              : scheduler_pick(cluster, creation->candidates);
    if (worker &&
        g_ptr_array_find_with_equal_func(creation->candidates, worker->id, g_str_equal, NULL))
        return worker;
    if (deployed) {
        error_report(error, ERROR_NOT_FOUND, "[[deploy]] binds source %s to the worker at %s", id,
                     deployed);
        error_set_hint(error, "start a worker that advertises that address, and name no other");
    } else {
        error_report(error, ERROR_NOT_FOUND, "no worker is left for source %s", id);
    }
    return NULL;
}

static void restore_relay(Pb__SourceSpec *source, const Pb__OperateSourceRequest *request)
{
    for (size_t i = 0; i < request->n_relays; i++) {
        const Pb__RelayState *state = request->relays[i];
        if (!g_str_equal(state->source, source->id))
            continue;
        source->relay_paused = state->paused;
        if (state->started)
            source->relay_wish = PB__RELAY_WISH__RelayStarted;
        if (state->stopped)
            source->relay_wish = PB__RELAY_WISH__RelayStopped;
    }
}

static bool add_sources(Cluster *cluster, const void *data, GPtrArray *jobs, GError **error)
{
    const Creation *creation = data;
    for (guint i = 0; i < creation->ids->len; i++) {
        Pb__SourceSpec *source = message_new(cluster->arena, &pb__source_spec__descriptor);
        source->id = g_ptr_array_index(creation->ids, i);
        source->config = g_ptr_array_index(creation->texts, i);
        if (!check_is_new(cluster, source->id, error))
            return false;
        const Pb__WorkerRecord *worker = choose_worker(cluster, creation, source->id, error);
        if (!worker)
            return false;
        scheduler_bind(cluster, source, worker, scheduler_now());
        source->pinned = deploy_worker_of(creation->deployments, source->id) != NULL;
        restore_relay(source, creation->request);
        g_ptr_array_add(cluster->sources, source);
        jobs_add(jobs, worker, source, NULL);
    }
    return true;
}

static bool check_sources(RpcCall *call, GPtrArray *jobs, const Cluster *cluster, GError **error)
{
    jobs_run(jobs, job_check_source, cluster, call->cancel);
    return jobs_succeeded(jobs, error);
}

/* Tries each source from the worker that it would get, and saves nothing. */
static bool rehearse(RpcCall *call, const Creation *creation, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) jobs = jobs_new();
    return cluster && add_sources(cluster, creation, jobs, error) &&
           check_sources(call, jobs, cluster, error);
}

/* Fills ids and texts as for a Creation. */
static bool read_files(RpcCall *call, const Pb__OperateSourceRequest *request, GPtrArray *ids,
                       GPtrArray *texts, char **warnings, GError **error)
{
    if (request->n_config == 0)
        return error_set(error, ERROR_ARGUMENT, "must specify at least one source file");
    if (!read_ids(call, request, ids, warnings, error))
        return false;
    for (size_t i = 0; i < request->n_config; i++) {
        char *text = api_storable_text(call, request->config[i], origin_of(request, i), error);
        if (!text)
            return false;
        g_ptr_array_add(texts, text);
    }
    return true;
}

static bool create(RpcCall *call, const Pb__OperateSourceRequest *request, GPtrArray *jobs,
                   char **warnings, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_autoptr(GPtrArray) candidates = strings_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    if (!read_files(call, request, ids, texts, warnings, error))
        return false;
    Creation creation = {request, api_master(call)->deployments, ids, texts, candidates};
    return wait_for_workers(call, &creation, error) && rehearse(call, &creation, error) &&
           change_add(api_store(call), add_sources, &creation, jobs, call->cancel, error);
}

/* A job for each source that the request names by file or ID; for all, if it names none. */
static GPtrArray *select_named(RpcCall *call, const Pb__OperateSourceRequest *request,
                               GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster || !read_ids(call, request, ids, NULL, error))
        return NULL;
    for (size_t i = 0; i < request->n_sourceid; i++)
        g_ptr_array_add(ids, request->sourceid[i]);
    g_autoptr(GPtrArray) jobs = jobs_new();
    for (guint i = 0; i < ids->len; i++) {
        const Pb__SourceSpec *source = cluster_source(cluster, g_ptr_array_index(ids, i));
        if (!source) {
            error_report(error, ERROR_NOT_FOUND, "source config with ID %s not exists",
                         (char *)g_ptr_array_index(ids, i));
            return NULL;
        }
        jobs_add(jobs, cluster_worker_of(cluster, source), source, NULL);
    }
    jobs_sort(jobs);
    return ids->len ? g_steal_pointer(&jobs) : jobs_select(cluster, NULL, NULL, 0, error);
}

typedef struct {
    GPtrArray *ids; /* as in a Creation */
    GPtrArray *texts;
} SourceUpdate;

static bool replace_file(const Cluster *cluster, Pb__SourceSpec *source, const void *data,
                         GError **error)
{
    const SourceUpdate *update = data;
    guint index = 0;
    g_ptr_array_find_with_equal_func(update->ids, source->id, g_str_equal, &index);
    char *text = g_ptr_array_index(update->texts, index);
    g_autoptr(SourceConfig) before =
        source_config_parse(slice_of_string(source->config), source->id, error);
    g_autoptr(SourceConfig) after =
        before ? source_config_parse(slice_of_string(text), source->id, error) : NULL;
    if (!after)
        return false;
    const Pb__SubtaskSpec *user = cluster_subtask(cluster, source->id, NULL);
    if (user && before->case_sensitive != after->case_sensitive) {
        error_report(error, ERROR_UNSUPPORTED,
                     "case-sensitive decides which tables task %s takes, so it cannot change now",
                     user->task);
        return shell_word_hint(error, "run `stop-task %s` first", user->task);
    }
    if (before->enable_relay != after->enable_relay)
        source->relay_wish = PB__RELAY_WISH__RelayAsConfigured;
    source->config = text;
    return true;
}

/* Saves nothing unless every source answers under its new file. */
static GPtrArray *update_sources(RpcCall *call, const Pb__OperateSourceRequest *request,
                                 char **warnings, GError **error)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    if (!read_files(call, request, ids, texts, warnings, error))
        return NULL;
    g_autoptr(GPtrArray) jobs = select_named(call, request, error);
    g_autoptr(Cluster) trial = jobs ? cluster_load(api_store(call), error) : NULL;
    if (!trial)
        return NULL;
    SourceChange change = {"update", replace_file, &(SourceUpdate){ids, texts}};
    FOR_EACH (const Job, job, jobs) {
        const char *id = job->subject->source;
        Pb__SourceSpec *source = cluster_source(trial, id);
        if (!source || jobs->len != ids->len) {
            error_report(error, ERROR_ARGUMENT, "update takes the files of existing sources");
            return NULL;
        }
        if (!replace_file(trial, source, change.data, error))
            return NULL;
    }
    return check_sources(call, jobs, trial, error) &&
                   change_sources(api_store(call), jobs, &change, call->cancel, error)
               ? g_steal_pointer(&jobs)
               : NULL;
}

static void describe(RpcCall *call, const GPtrArray *jobs, Pb__OperateSourceResponse *reply)
{
    for (guint i = 0; i < jobs->len; i++)
        MESSAGE_APPEND(call->arena, reply, sources,
                       job_entry(g_ptr_array_index(jobs, i), call->arena,
                                 &pb__common_source_response__descriptor));
}

bool api_operate_source(RpcCall *call, const Pb__OperateSourceRequest *request,
                        Pb__OperateSourceResponse *reply, GError **error)
{
    if (request->op == PB__SOURCE_OP__StartSource) {
        g_autoptr(GPtrArray) jobs = jobs_new();
        bool created = create(call, request, jobs, &reply->msg, error);
        describe(call, jobs, reply);
        return created;
    }
    if (request->op == PB__SOURCE_OP__UpdateSource) {
        g_autoptr(GPtrArray) jobs = update_sources(call, request, &reply->msg, error);
        if (jobs)
            describe(call, jobs, reply);
        return jobs != NULL;
    }
    bool stop = request->op == PB__SOURCE_OP__StopSource;
    if (!stop && request->op != PB__SOURCE_OP__ShowSource)
        return error_set(error, ERROR_ARGUMENT, "unknown operation %d", request->op);
    if (stop && request->n_config + request->n_sourceid == 0)
        return error_set(error, ERROR_ARGUMENT, "must specify at least one source file or ID");
    g_autoptr(GPtrArray) jobs = select_named(call, request, error);
    if (!jobs || (stop && !change_remove(api_store(call), jobs, call->cancel, error)))
        return false;
    describe(call, jobs, reply);
    return true;
}
