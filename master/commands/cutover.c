/* cutover. */
#include "master/cutover/cutover.h"
#include "lib/base/error.h"
#include "master/api/api.h"
#include "master/objects/objects.h"
#include "master/objects/script.h"

static bool read_change_mark(RpcCall *call, char *task, Pb__SourceActivity *activity,
                             GError **error)
{
    Pb__QueryStatusListRequest request = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    Pb__QueryStatusListResponse status = PB__QUERY_STATUS_LIST_RESPONSE__INIT;
    request.name = task;
    request.workers = &activity->source;
    request.n_workers = 1;
    if (!api_query_status(call, &request, &status, error))
        return false;
    /* A selector can also be the name of a worker with other sources. */
    for (size_t i = 0; i < status.n_workers; i++) {
        const Pb__QueryStatusResponse *entry = status.workers[i];
        if (g_str_equal(entry->sourceid, activity->source) && entry->n_subtaskstatus == 1 &&
            entry->subtaskstatus[0]->status_case == PB__SUB_TASK_STATUS__STATUS_SYNC)
            activity->changemark = entry->subtaskstatus[0]->sync->changemark;
    }
    return true;
}

static bool read_activity(RpcCall *call, const Cutover *cutover, GError **error)
{
    if (!cutover_read_activity(cutover, error))
        return false;
    const TaskConfig *task = cutover->task->config;
    for (size_t i = 0; i < cutover->reply->n_sources && !task->validates_only; i++)
        if (!read_change_mark(call, task->name, cutover->reply->sources[i], error))
            return false;
    return true;
}

static bool write_script(const Cutover *cutover, GError **error)
{
    ObjectScope scope = {cutover->task, OBJECT_ALL, .cancel = cutover->cancel};
    g_autoptr(ObjectPlan) plan = object_plan_new(&scope, error);
    if (!plan)
        return false;
    Arena *arena = cutover->arena;
    g_autoptr(GString) script = script_of_plan(plan);
    Slice bytes = arena_copy(arena, slice_of(script->str, script->len));
    cutover->reply->script = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    FOR_EACH (const char, obstacle, plan->obstacles)
        MESSAGE_APPEND(arena, cutover->reply, warnings,
                       message_printf(arena, "the script is not complete: %s", obstacle));
    FOR_EACH (const char, warning, plan->warnings)
        MESSAGE_APPEND(arena, cutover->reply, warnings, message_string(arena, warning));
    return true;
}

bool api_cutover(RpcCall *call, const Pb__CutoverRequest *request, Pb__CutoverResponse *reply,
                 GError **error)
{
    g_autoptr(StoredTask) task = api_load_task(call, request->task, error);
    if (!task || !stored_task_check_whole(task, error))
        return false;
    reply->validatesonly = task->config->validates_only;
    Cutover cutover = {task, call->cancel, call->arena, reply, .reads_rows = request->readrows};
    if (request->op == PB__CUTOVER_OP__GetActivity)
        return read_activity(call, &cutover, error);
    if (request->op == PB__CUTOVER_OP__RaiseCounters)
        return cutover_raise_counters(&cutover, error);
    if (request->op == PB__CUTOVER_OP__ListMissing)
        return cutover_list_missing(&cutover, error);
    if (request->op == PB__CUTOVER_OP__Inspect)
        return cutover_inspect(&cutover, error);
    if (request->op == PB__CUTOVER_OP__ScriptObjects)
        return write_script(&cutover, error);
    return error_set(error, ERROR_ARGUMENT, "the request names no step of a cutover");
}
