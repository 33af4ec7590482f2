#include "master/web/view.h"

#include "lib/base/error.h"
#include "lib/daemon/vitals.h"
#include "master/service/service.h"
#include "master/task/switch_record.h"
#include "master/web/redact.h"
#include "master/web/validation.h"

static const void *field_of(const ProtobufCMessage *message, const char *name)
{
    return G_STRUCT_MEMBER_P(
        message,
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name)->offset);
}

void *view_ask(const Viewer *viewer, const char *method, const void *request, Cancel *cancel,
               Arena *arena, GError **error)
{
    RpcService service = api_service(viewer->master);
    const RpcMethod *found = service.methods;
    while (!g_str_equal(found->name, method))
        found++;
    void *reply = message_new(
        arena,
        protobuf_c_service_descriptor_get_method_by_name(service.descriptor, method)->output);
    RpcCall call = {.data = service.data, .arena = arena, .peer = "the web page", .cancel = cancel};
    return found->handle(&call, request, reply, error) ? reply : NULL;
}

void *view_call(const Viewer *viewer, const char *method, const void *request, Cancel *cancel,
                Arena *arena, GError **error)
{
    void *reply = view_ask(viewer, method, request, cancel, arena, error);
    if (!reply || *(const protobuf_c_boolean *)field_of(reply, "result"))
        return reply;
    error_report(error, ERROR_RPC, "%s", *(char *const *)field_of(reply, "msg"));
    return NULL;
}

void view_hide(const Viewer *viewer, json_t *texts, char *(*redact)(const char *))
{
    if (viewer->shows_values)
        return;
    for (size_t i = 0; i < json_array_size(texts); i++)
        view_hide(viewer, json_array_get(texts, i), redact);
    if (json_is_string(texts)) {
        g_autofree char *safe = redact(json_string_value(texts));
        json_string_set(texts, safe);
    }
}

json_t *view_value(const Viewer *viewer, json_t *value)
{
    if (!viewer->shows_values)
        return json_string(REDACTED);
    return value ? json_incref(value) : json_null();
}

/* A source's own error is its relay's or its worker's, and neither looks into rows. */
static json_t *sources_of(const Viewer *viewer, const Pb__QueryStatusListResponse *status)
{
    json_t *sources = vitals_of_sources(status->workers, status->n_workers);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        json_t *subtasks = json_object_get(json_array_get(sources, i), "subtasks");
        for (size_t k = 0; k < json_array_size(subtasks); k++) {
            json_t *subtask = json_array_get(subtasks, k);
            view_hide(viewer, json_object_get(json_object_get(subtask, "error"), "text"),
                      redact_message);
            view_hide(viewer, json_object_get(subtask, "warnings"), redact_message);
        }
    }
    return sources;
}

static void add_members(json_t *snapshot, const Pb__ListMemberResponse *roster)
{
    for (size_t i = 0; i < roster->n_members; i++) {
        const Pb__Members *entry = roster->members[i];
        if (entry->member_case == PB__MEMBERS__MEMBER_LEADER) {
            json_object_set_new(snapshot, "leader", json_text(entry->leader->name));
            continue;
        }
        bool masters = entry->member_case == PB__MEMBERS__MEMBER_MASTER;
        g_autoptr(json_t) members =
            masters ? message_to_json(entry->master) : message_to_json(entry->worker);
        const char *key = masters ? "masters" : "workers";
        json_object_set(snapshot, key, json_object_get(members, key));
    }
}

static json_t *switches_of(const Viewer *viewer, const Pb__SwitchResponse *all)
{
    json_t *list = json_array();
    for (size_t i = 0; i < all->n_switches; i++) {
        const Pb__SwitchState *state = all->switches[i];
        /* Any row that it shows comes after a colon. */
        g_autofree char *failure = viewer->shows_values
                                       ? g_strdup(state->failure)
                                       : g_strndup(state->failure, strcspn(state->failure, ":"));
        json_t *notice = json_text(state->notice);
        view_hide(viewer, notice, redact_message);
        json_array_append_new(
            list, json_pack("{s:o, s:b, s:s, s:o, s:o, s:o, s:o, s:I, s:I, s:I}", "task",
                            json_text(state->task), "back", state->options->back, "stage",
                            switch_stage_name(state), "activity", json_text(state->activity),
                            "failure", json_text(failure), "notice", notice, "nextTask",
                            json_text(state->nexttask), "outageMs", (json_int_t)state->outagems,
                            "checkedRows", (json_int_t)state->checkedrows, "verifiedKeys",
                            (json_int_t)state->verifiedkeys));
    }
    return list;
}

json_t *view_cluster(const Viewer *viewer, Cancel *cancel)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Pb__ListMemberRequest everyone = PB__LIST_MEMBER_REQUEST__INIT;
    Pb__QueryStatusListRequest everything = PB__QUERY_STATUS_LIST_REQUEST__INIT;
    const Pb__ListMemberResponse *roster =
        view_call(viewer, "ListMember", &everyone, cancel, arena, &error);
    const Pb__QueryStatusListResponse *status =
        roster ? view_call(viewer, "QueryStatus", &everything, cancel, arena, &error) : NULL;
    Pb__SwitchRequest listing = PB__SWITCH_REQUEST__INIT;
    listing.op = PB__SWITCH_OP__ListSwitches;
    const Pb__SwitchResponse *switches =
        status ? view_call(viewer, "Switchover", &listing, cancel, arena, &error) : NULL;
    json_t *snapshot = json_pack("{s:I}", "time", (json_int_t)(g_get_real_time() / G_USEC_PER_SEC));
    if (switches) {
        json_object_set_new(snapshot, "switches", switches_of(viewer, switches));
        add_members(snapshot, roster);
        json_object_set_new(snapshot, "sources", sources_of(viewer, status));
    } else {
        const char *hint = error_hint(error);
        g_autofree char *text = g_strjoin("\n", error->message, *hint ? hint : NULL, NULL);
        json_object_set_new(snapshot, "problem", json_text(text));
    }
    return snapshot;
}

static void add_problem(json_t *details, const char *what, const char *cause)
{
    g_autofree char *text = g_strdup_printf("%s cannot be read: %s", what, cause);
    json_array_append_new(json_object_get(details, "problems"), json_text(text));
}

static void add_operators(const Viewer *viewer, json_t *details, const Pb__HandleErrorResponse *all)
{
    for (size_t i = 0; i < all->n_sources; i++) {
        const Pb__HandleErrorSourceResponse *source = all->sources[i];
        g_autofree char *what = g_strdup_printf("The operators of %s", source->source);
        if (!source->result)
            add_problem(details, what, source->msg);
        for (size_t k = 0; k < source->n_operators; k++) {
            json_t *entry = message_to_json(source->operators[k]);
            json_object_set_new(entry, "source", json_text(source->source));
            view_hide(viewer, json_object_get(entry, "sqls"), redact_sql);
            json_array_append_new(json_object_get(details, "operators"), entry);
        }
    }
}

static void read_operators(const Viewer *viewer, char *task, json_t *details, Cancel *cancel,
                           Arena *arena)
{
    Pb__HandleErrorRequest request = PB__HANDLE_ERROR_REQUEST__INIT;
    request.op = PB__ERROR_OP__List;
    request.task = task;
    g_autoptr(GError) error = NULL;
    const Pb__HandleErrorResponse *reply =
        view_call(viewer, "HandleError", &request, cancel, arena, &error);
    if (reply)
        add_operators(viewer, details, reply);
    else
        add_problem(details, "Operators", error->message);
}

static void read_locks(const Viewer *viewer, char *task, json_t *details, Cancel *cancel,
                       Arena *arena)
{
    Pb__ShowDDLLocksRequest request = PB__SHOW_DDLLOCKS_REQUEST__INIT;
    request.task = task;
    request.bysource = true;
    g_autoptr(GError) error = NULL;
    const Pb__ShowDDLLocksResponse *reply =
        view_call(viewer, "ShowDDLLocks", &request, cancel, arena, &error);
    if (!reply)
        add_problem(details, "Locks", error->message);
    for (size_t i = 0; reply && i < reply->n_locks; i++)
        json_array_append_new(json_object_get(details, "locks"), message_to_json(reply->locks[i]));
}

static void read_validators(const Viewer *viewer, const char *task, json_t *details, Cancel *cancel)
{
    g_autoptr(GError) error = NULL;
    json_t *validators = validation_of_task(viewer, task, cancel, &error);
    json_object_set_new(details, "validators", validators ? validators : json_array());
    json_int_t errors = 0;
    for (size_t i = 0; i < json_array_size(validators); i++)
        errors += vitals_number(json_array_get(validators, i), "errors");
    json_t *findings = errors > 0 ? validation_findings(viewer, task, cancel, &error) : NULL;
    json_object_set_new(details, "validatorFindings", findings ? findings : json_array());
    if (error)
        add_problem(details, "Validators", error->message);
}

json_t *view_task(const Viewer *viewer, const char *task, Cancel *cancel)
{
    g_autoptr(Arena) arena = arena_new();
    json_t *details = json_pack("{s:[], s:[], s:[]}", "operators", "locks", "problems");
    read_operators(viewer, message_string(arena, task), details, cancel, arena);
    read_locks(viewer, message_string(arena, task), details, cancel, arena);
    read_validators(viewer, task, details, cancel);
    return details;
}
