/* --dry-run: the refusals of a switch, and the steps that it would take. */
#include "lib/rpc/json.h"
#include "master/switchover/attempt.h"
#include "master/switchover/fence.h"

typedef struct {
    SwitchAttempt *attempt;
    const ObjectPlan *objects;
    Arena *arena;
    Pb__SwitchResponse *reply;
} StepList;

static void add_statement(const StepList *list, const char *server, const char *verb,
                          const char *object, const char *sql)
{
    Pb__SwitchStep *step = message_new(list->arena, &pb__switch_step__descriptor);
    step->server = message_string(list->arena, server);
    step->action = message_printf(list->arena, "%s%s%s", verb, *object ? " " : "", object);
    step->sql = message_string(list->arena, sql);
    MESSAGE_APPEND(list->arena, list->reply, steps, step);
}

static void add_step(const StepList *list, const char *action, const char *object)
{
    add_statement(list, "", action, object, "");
}

static const char *source_label(const StepList *list, const char *source_id)
{
    return message_printf(list->arena, "source %s", source_id);
}

static void add_objects(const StepList *list, unsigned kinds)
{
    FOR_EACH (const NewObject, object, list->objects->objects)
        if ((object->kind & kinds) && !switch_attempt_postpones(list->attempt, object))
            add_statement(list, "target", "create", object->label, object->shown);
}

/* With for_seal, only on the sources that have super_read_only. */
static bool add_on_sources(const StepList *list, const char *action, const char *sql, bool for_seal,
                           GError **error)
{
    FOR_EACH (const SwitchServer, source, list->attempt->sources) {
        ReadOnlyState state;
        if (!fence_read_state(source->db, &state, error))
            return false;
        if (!list->attempt->options->fencesbycommand && (!for_seal || state.has_seal))
            add_statement(list, source->label, action, "", sql);
    }
    return true;
}

static bool list_until_switch(const StepList *list, GError **error)
{
    const SwitchAttempt *attempt = list->attempt;
    add_objects(list, OBJECT_ALL & ~OBJECT_TRIGGER);
    add_step(list, "check every table, and then the keys that change", "");
    FOR_EACH (const EventSwitch, event, list->objects->events)
        add_statement(list, source_label(list, event->source_id), "disable", event->label,
                      event->disable_on_source);
    if (attempt->options->fencesbycommand)
        add_step(list, "run the fence command, and wait for running writes and open transactions",
                 "");
    if (!add_on_sources(list, "fence it", FENCE_SQL, false, error))
        return false;
    add_step(list, "apply and verify the last changes", "");
    add_statement(list, "target", "raise each counter that is behind its source's", "",
                  "ALTER TABLE .. AUTO_INCREMENT = ..");
    add_step(list, "pause task", attempt->record->leadingtask);
    add_objects(list, OBJECT_TRIGGER);
    if (!add_on_sources(list, "stop privileged accounts too", SEAL_SQL, true, error) ||
        !add_on_sources(list, "end each open transaction that has changed rows", "KILL ..", false,
                        error))
        return false;
    add_step(list, "confirm that neither side was written, and note the target's position", "");
    return true;
}

static bool list_after_switch(const StepList *list, GError **error)
{
    const SwitchAttempt *attempt = list->attempt;
    ReadOnlyState target;
    if (!fence_read_state(attempt->target->db, &target, error))
        return false;
    FOR_EACH (const NewObject, object, list->objects->objects)
        if (switch_attempt_postpones(attempt, object))
            add_statement(list, "target", "update", object->label, object->shown);
    if (target.is_read_only)
        add_statement(list, "target", "open it", "", OPEN_SQL);
    if (attempt->options->hasswitchcommand)
        add_step(list, "run the switch command", "");
    FOR_EACH (const EventSwitch, event, list->objects->events)
        add_statement(list, "target", "enable", event->label, event->enable_on_target);
    add_step(list, "stop task", attempt->record->leadingtask);
    if (attempt->options->noreverse)
        return true;
    if (!add_on_sources(list, "admit Sluice", UNSEAL_SQL, true, error))
        return false;
    FOR_EACH (const SourceTrigger, trigger, list->objects->triggers)
        add_statement(list, source_label(list, trigger->source_id), "drop", trigger->label,
                      trigger->drop);
    add_step(list, "start, from the noted position, task", attempt->state->nexttask);
    return true;
}

/* The inspection misses the objects that a real run would have created by then. */
static void drop_obstacles_of_objects(json_t *obstacles, const ObjectPlan *objects)
{
    for (size_t i = json_array_size(obstacles); objects->objects->len > 0 && i > 0; i--) {
        const json_t *obstacle = json_array_get(obstacles, i - 1);
        const char *kind = json_string_value(json_object_get(obstacle, "kind"));
        const char *text = json_string_value(json_object_get(obstacle, "msg"));
        bool is_mended = false;
        FOR_EACH (const NewObject, object, objects->objects)
            is_mended |= g_str_equal(kind, "view") ||
                         (g_str_equal(kind, "program") && strstr(text, object->label));
        if (is_mended)
            json_array_remove(obstacles, i - 1);
    }
}

static bool connect_to(SwitchServer *server, Cancel *cancel, GError **error)
{
    server->db = db_connect(server->config, cancel, error);
    return server->db || switch_server_blame(server, error);
}

bool switch_dry_run(SwitchRun *run, Arena *arena, Pb__SwitchResponse *reply, GError **error)
{
    g_auto(SwitchAttempt) attempt = {0};
    if (!switch_attempt_open(&attempt, run, error) ||
        !connect_to(attempt.target, run->attempt, error))
        return false;
    FOR_EACH (SwitchServer, source, attempt.sources)
        if (!connect_to(source, run->attempt, error))
            return false;
    PlanOptions options = {.task = attempt.task->config, .sources = attempt.task->accounts};
    g_autoptr(CheckPlan) tables = preflight_check_servers(&attempt, error)
                                      ? check_plan_new(&options, run->attempt, error)
                                      : NULL;
    g_autoptr(json_t) obstacles = json_array();
    g_autoptr(ObjectPlan) objects =
        tables && preflight_plan_next(&attempt, tables, error)
            ? preflight_plan_objects(&attempt, OBJECT_ALL, obstacles, error)
            : NULL;
    StepList list = {&attempt, objects, arena, reply};
    if (!objects || !preflight_inspect(&attempt, false, obstacles, error) ||
        !list_until_switch(&list, error) || !list_after_switch(&list, error))
        return false;
    drop_obstacles_of_objects(obstacles, objects);
    bool is_ready = preflight_judge(&attempt, obstacles, error);
    reply->state = message_copy(arena, attempt.state);
    return is_ready;
}
