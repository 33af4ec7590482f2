/* config and encrypt. */
#include "lib/base/error.h"
#include "lib/config/server.h"
#include "lib/config/task.h"
#include "lib/config/text.h"

#include "lib/daemon/daemon.h"
#include "lib/daemon/throttle_message.h"
#include "master/schedule/scheduler.h"
#include "master/service/forward.h"

static char *masked(RpcCall *call, const char *text, const char *origin, GError **error)
{
    g_autofree char *safe = config_text_mask(slice_of_string(text), origin, error);
    return safe ? message_string(call->arena, safe) : NULL;
}

/* The file, with what `dmctl throttle` has set since. */
static char *present_file(RpcCall *call, const Pb__SubtaskSpec *subtask, GError **error)
{
    if (!subtask->throttle)
        return subtask->config;
    ThrottleOverrides overrides = throttle_overrides_from_message(subtask->throttle);
    g_autofree char *text = throttle_overrides_write(slice_of_string(subtask->config),
                                                     subtask->task, &overrides, error);
    return text ? message_string(call->arena, text) : NULL;
}

static char *task_text(RpcCall *call, const Cluster *cluster, const char *name, GError **error)
{
    g_autoptr(GPtrArray) jobs = jobs_select(cluster, name, NULL, 0, error);
    if (!jobs)
        return NULL;
    const Job *first = g_ptr_array_index(jobs, 0);
    char *text = present_file(call, cluster_subtask(cluster, first->subject->source, name), error);
    return text ? masked(call, text, name, error) : NULL;
}

static char *source_text(RpcCall *call, const Cluster *cluster, const char *id, GError **error)
{
    const Pb__SourceSpec *source = cluster_source(cluster, id);
    if (source)
        return masked(call, source->config, id, error);
    error_report(error, ERROR_NOT_FOUND, "source config with ID %s not exists", id);
    return NULL;
}

static char *worker_text(RpcCall *call, const Cluster *cluster, const char *name, GError **error)
{
    FOR_EACH (const Pb__WorkerRecord, worker, cluster->workers) {
        if (!scheduler_worker_is(worker, name))
            continue;
        g_autoptr(GPtrArray) jobs = jobs_new();
        Job *job = jobs_add(jobs, worker, NULL, NULL);
        job->cancel = call->cancel;
        if (!job_call(job, "GetSettings", &(Pb__Nothing)PB__NOTHING__INIT, JOB_QUICK_MS, error))
            return NULL;
        return message_string(call->arena, ((const Pb__WorkerSettings *)job->reply)->text);
    }
    error_report(error, ERROR_NOT_FOUND, "%s relevant worker-client not found", name);
    return NULL;
}

static char *other_master_text(RpcCall *call, const Pb__GetCfgRequest *request, GError **error)
{
    const Master *master = api_master(call);
    if (!master->election) {
        error_report(error, ERROR_NOT_FOUND, "the only master is %s, not %s", master->name,
                     request->name);
        return NULL;
    }
    g_autoptr(MasterList) masters = election_masters(master->election, error);
    const MasterMember *member = masters ? master_list_find(masters, request->name) : NULL;
    if (masters && (!member || !member->lease))
        error_report(error, ERROR_NOT_FOUND, "no master named %s is running", request->name);
    if (!member || !member->lease)
        return NULL;
    const Pb__GetCfgResponse *reply =
        forward_to(call, member->record->address, "GetCfg", request, call->cancel, error);
    return reply ? reply->cfg : NULL;
}

static char *master_text(RpcCall *call, const Pb__GetCfgRequest *request, GError **error)
{
    const Master *master = api_master(call);
    if (*request->name && !g_str_equal(request->name, master->name))
        return other_master_text(call, request, error);
    g_autoptr(GString) text = g_string_new(master->settings);
    FOR_EACH (const Deployment, deployment, master->deployments) {
        g_string_append(text, "\n[[deploy]]\n");
        daemon_append_setting(text, "source-id", deployment->source_id);
        daemon_append_setting(text, "dm-worker", deployment->worker_addr);
    }
    return message_string(call->arena, text->str);
}

static char *find_text(RpcCall *call, const Pb__GetCfgRequest *request, GError **error)
{
    if (request->type == PB__CFG_TYPE__MasterType)
        return master_text(call, request, error);
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    if (!cluster)
        return NULL;
    switch (request->type) {
    case PB__CFG_TYPE__TaskType:
        return task_text(call, cluster, request->name, error);
    case PB__CFG_TYPE__SourceType:
        return source_text(call, cluster, request->name, error);
    case PB__CFG_TYPE__WorkerType:
        return worker_text(call, cluster, request->name, error);
    default:
        error_report(error, ERROR_ARGUMENT, "the kinds are task, source, master and worker");
        return NULL;
    }
}

bool api_get_cfg(RpcCall *call, const Pb__GetCfgRequest *request, Pb__GetCfgResponse *reply,
                 GError **error)
{
    char *text = find_text(call, request, error);
    if (text)
        reply->cfg = text;
    return text != NULL;
}

static Pb__ExportedConfig *export_text(RpcCall *call, const char *name, const char *text,
                                       GError **error)
{
    g_autofree char *sealed =
        config_text_export(slice_of_string(text), name, api_master(call)->key, error);
    if (!sealed)
        return NULL;
    Pb__ExportedConfig *entry = message_new(call->arena, &pb__exported_config__descriptor);
    entry->name = message_string(call->arena, name);
    entry->text = message_string(call->arena, sealed);
    return entry;
}

/* Returns whether all of the task's subtasks run from first's file. */
static bool export_subtasks(Arena *arena, const Cluster *cluster, const Pb__SubtaskSpec *first,
                            Pb__ExportConfigsResponse *reply)
{
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(first->config), first->task, NULL);
    bool alike = task != NULL;
    for (guint i = 0; task && i < task->instances->len; i++) {
        const InstanceConfig *instance = g_ptr_array_index(task->instances, i);
        const Pb__SubtaskSpec *subtask = cluster_subtask(cluster, instance->source_id, first->task);
        Pb__SubtaskState *state = message_new(arena, &pb__subtask_state__descriptor);
        state->task = message_string(arena, first->task);
        state->source = message_string(arena, instance->source_id);
        state->paused = subtask && subtask->stage == PB__STAGE__Paused;
        state->stopped = !subtask;
        state->pauseat = message_string(arena, subtask ? subtask->pause_at : NULL);
        MESSAGE_APPEND(arena, reply, subtasks, state);
        alike = alike && (!subtask || g_str_equal(subtask->config, first->config));
    }
    return alike;
}

static Pb__RelayState *export_relay(Arena *arena, const Pb__SourceSpec *source)
{
    Pb__RelayState *state = message_new(arena, &pb__relay_state__descriptor);
    state->source = message_string(arena, source->id);
    state->paused = source->relay_paused;
    state->started = source->relay_wish == PB__RELAY_WISH__RelayStarted;
    state->stopped = source->relay_wish == PB__RELAY_WISH__RelayStopped;
    return state;
}

static bool export_tasks(RpcCall *call, const Cluster *cluster, Pb__ExportConfigsResponse *reply,
                         GPtrArray *warnings, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Pb__SubtaskSpec, subtask, cluster->subtasks) {
        if (!g_hash_table_add(seen, subtask->task))
            continue;
        const char *text = present_file(call, subtask, error);
        Pb__ExportedConfig *entry = text ? export_text(call, subtask->task, text, error) : NULL;
        if (!entry)
            return false;
        MESSAGE_APPEND(call->arena, reply, tasks, entry);
        if (!export_subtasks(call->arena, cluster, subtask, reply))
            g_ptr_array_add(warnings,
                            message_printf(call->arena,
                                           "task %s is not running from one file on all of its "
                                           "sources; an import uses that of source %s",
                                           subtask->task, subtask->source));
    }
    return true;
}

bool api_export_configs(RpcCall *call, G_GNUC_UNUSED const Pb__ExportConfigsRequest *request,
                        Pb__ExportConfigsResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    if (!cluster || !export_tasks(call, cluster, reply, warnings, error))
        return false;
    FOR_EACH (const Pb__SourceSpec, source, cluster->sources) {
        Pb__ExportedConfig *entry = export_text(call, source->id, source->config, error);
        if (!entry)
            return false;
        MESSAGE_APPEND(call->arena, reply, sources, entry);
        MESSAGE_APPEND(call->arena, reply, relays, export_relay(call->arena, source));
    }
    reply->msg = message_printf(call->arena,
                                "its passwords are encrypted with the key %s of master %s; to "
                                "import it into another store, give a copy of that file to config "
                                "import with --secret-key-path",
                                store_key_path(api_store(call)->key), api_master(call)->name);
    api_add_warnings(call, warnings, &reply->msg);
    return true;
}

bool api_encrypt(RpcCall *call, const Pb__EncryptRequest *request, Pb__EncryptResponse *reply,
                 GError **error)
{
    if (!*request->plaintext)
        return error_set(error, ERROR_ARGUMENT, "the password to encrypt is empty");
    const PasswordKey *key = api_master(call)->key;
    g_autofree char *sealed = password_encrypt(request->plaintext, key, error);
    reply->ciphertext = message_string(call->arena, sealed);
    return sealed != NULL;
}
