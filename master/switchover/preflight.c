/* What a switch makes sure of before it changes anything. */
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/catalog/listing.h"
#include "lib/db/quote.h"
#include "master/cutover/cutover.h"
#include "master/cutover/obstacles.h"
#include "master/precheck/precheck.h"
#include "master/switchover/attempt.h"
#include "master/switchover/fence.h"
#include "master/switchover/reverse.h"

bool switch_attempt_open(SwitchAttempt *attempt, SwitchRun *run, GError **error)
{
    Pb__SwitchRecord *record = run->record;
    const Pb__SwitchOptions *options = record->state->options;
    *attempt = (SwitchAttempt){run,
                               record,
                               record->state,
                               options,
                               .accepted = g_new0(const char *, options->n_accept + 1),
                               .sources = POINTERS_FREED_BY(switch_server_free)};
    for (size_t i = 0; i < options->n_accept; i++)
        attempt->accepted[i] = options->accept[i];
    attempt->cluster = cluster_load(run->master->store, error);
    const StoredTask *task = attempt->task =
        attempt->cluster ? stored_task_new(attempt->cluster, record->leadingtask, error) : NULL;
    if (!task || !stored_task_check_whole(task, error))
        return false;
    if (task->config->mode == TASK_MODE_FULL || task->config->validates_only) {
        error_report(error, ERROR_UNSUPPORTED, "task %s does not replicate", task->config->name);
        return shell_word_hint(error, "stop the applications, and run `cutover %s`",
                               task->config->name);
    }
    FOR_EACH (const SourceConfig, source, task->sources)
        g_ptr_array_add(attempt->sources,
                        switch_server_new(record, source->source_id, &source->from));
    attempt->target = switch_server_new(record, "", &task->config->target);
    return true;
}

void switch_attempt_clear(SwitchAttempt *attempt)
{
    g_clear_pointer(&attempt->verifier, verifier_free);
    g_clear_pointer(&attempt->target, switch_server_free);
    g_clear_pointer(&attempt->sources, g_ptr_array_unref);
    g_clear_pointer(&attempt->task, stored_task_free);
    g_clear_pointer(&attempt->cluster, cluster_free);
    g_free(attempt->accepted);
}

static bool check_source(SwitchAttempt *attempt, guint index, GError **error)
{
    const SwitchServer *server = attempt->sources->pdata[index];
    const SourceConfig *source = attempt->task->sources->pdata[index];
    const TaskConfig *task = attempt->task->config;
    if (!fence_check_primary(server->db, source->ignored_channels, error) ||
        !fence_check_sight(server->db, error))
        return false;
    if (attempt->options->fencesbycommand)
        return true;
    unsigned left_out = 0;
    if (!fence_check_scope(server->db, task, task->instances->pdata[index], &left_out, error))
        return false;
    if (left_out > 0)
        run_warn(attempt->run, "read_only also stops %u tables of %s that the task leaves out",
                 left_out, server->label);
    return fence_check_privileges(server->db, error);
}

static ReverseModel model_of(const SwitchAttempt *attempt)
{
    const SwitchServer *source = attempt->sources->pdata[0];
    return (ReverseModel){attempt->task, attempt->record->leadingconfig,
                          cluster_source(attempt->cluster, source->source_id)->config, source->db,
                          attempt->target->db};
}

static bool check_names_are_free(const SwitchAttempt *attempt, GError **error)
{
    const Cluster *cluster = attempt->cluster;
    const char *name = attempt->state->nexttask;
    /* A switchback may have been cut off before it removed the source. */
    bool is_left_over = *attempt->record->endedconfig && !cluster_subtask(cluster, name, NULL);
    if (!cluster_task(cluster, name) && (!cluster_source(cluster, name) || is_left_over))
        return true;
    error_report(error, ERROR_EXISTS, "a task or a source has the reverse task's name, %s", name);
    return error_set_hint(error, "remove it with stop-task or operate-source stop");
}

bool preflight_check_servers(SwitchAttempt *attempt, GError **error)
{
    for (guint i = 0; i < attempt->sources->len; i++)
        if (!check_source(attempt, i, error))
            return switch_server_blame(attempt->sources->pdata[i], error);
    ReadOnlyState target;
    if (!fence_read_state(attempt->target->db, &target, error) ||
        (target.is_read_only && !fence_check_privileges(attempt->target->db, error)))
        return switch_server_blame(attempt->target, error);
    if (attempt->options->noreverse || attempt->options->back)
        return true;
    ReverseModel model = model_of(attempt);
    return reverse_check_rules(&model, error) && check_names_are_free(attempt, error);
}

static bool precheck_next(SwitchAttempt *attempt, TaskConfig *task, const SourceConfig *source,
                          GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    task->mode = TASK_MODE_INCREMENTAL;
    InstanceConfig *instance = task->instances->pdata[0];
    binlog_point_clear(&instance->start);
    instance->start = (BinlogPoint){0};
    PrecheckOptions options = {.task = task,
                               .sources = &(PrecheckSource){.config = source, .instance = instance},
                               .source_count = 1,
                               .remove_meta = true,
                               .takes_over = true,
                               .cancel = attempt->run->attempt};
    g_autoptr(GPtrArray) findings = precheck_run(&options, arena, NULL, error);
    if (!findings || !precheck_judge(findings, error)) {
        g_prefix_error(error,
                       "task %s, whose source and target are the other way round, could "
                       "not replicate after the switch: ",
                       task->name);
        return error_set_hint(error, "fix that; --no-reverse switches with no way back");
    }
    /* The switch gives it its position. */
    FOR_EACH (const Pb__CheckFinding, finding, findings)
        if (!g_str_equal(finding->severity, PRECHECK_CONNECTION) &&
            !g_str_equal(finding->item, "meta_position"))
            run_warn(attempt->run, "task %s: %s; fix: %s", task->name, finding->msg, finding->hint);
    return true;
}

static bool check_columns(SwitchAttempt *attempt, const CheckPlan *plan, GError **error)
{
    FOR_EACH (const CheckTable, table, plan->tables) {
        if (table->unpaired_columns > 0) {
            error_report(error, ERROR_UNSUPPORTED,
                         "the task cannot be reversed, as only the target has some columns of %s",
                         table->label);
            return error_set_hint(error, "add them on the source; --no-reverse switches with no "
                                         "way back");
        }
        if (table->warnings->len > 0)
            run_warn(attempt->run,
                     "a value of %s that the source cannot hold would stop task %s: %s",
                     table->label, attempt->state->nexttask, (char *)table->warnings->pdata[0]);
    }
    return true;
}

static bool write_reverse(SwitchAttempt *attempt, GError **error)
{
    g_autofree char *task = NULL, *source = NULL;
    ReverseModel model = model_of(attempt);
    if (!reverse_write_files(&model, &task, &source, error))
        return false;
    attempt->record->nextconfig = message_string(attempt->run->arena, task);
    attempt->record->nextsourceconfig = message_string(attempt->run->arena, source);
    g_autoptr(GPtrArray) schemas = server_list(attempt->target->db, LIST_SCHEMAS, NULL, error);
    attempt->record->n_schemasatswitchover = 0;
    FOR_EACH (const ServerObject, schema, schemas)
        MESSAGE_APPEND(attempt->run->arena, attempt->record, schemasatswitchover,
                       message_string(attempt->run->arena, schema->name.schema));
    return schemas != NULL;
}

/* The reverse task takes only the databases that were there at the switchover. */
static bool check_new_schemas(SwitchAttempt *attempt, const TaskConfig *forward, GError **error)
{
    const Pb__SwitchRecord *record = attempt->record;
    ReverseModel model = model_of(attempt);
    g_autoptr(GPtrArray) missed = reverse_list_missed_schemas(&model, forward, error);
    g_autoptr(json_t) obstacles = json_array();
    FOR_EACH (const char, schema, missed) {
        bool is_new = true;
        for (size_t i = 0; i < record->n_schemasatswitchover; i++)
            is_new &= !g_str_equal(record->schemasatswitchover[i], schema);
        g_autofree char *text = sql_format(
            "the database %n is new since the switchover, and has not been replicated back",
            schema);
        if (is_new)
            obstacles_add(
                obstacles,
                &(Obstacle){"new-database", text, "copy it to the old server by hand", false},
                attempt->accepted);
    }
    return missed && preflight_judge(attempt, obstacles, error);
}

bool preflight_plan_next(SwitchAttempt *attempt, const CheckPlan *plan, GError **error)
{
    const Pb__SwitchRecord *record = attempt->record;
    bool back = attempt->options->back;
    if (attempt->options->noreverse)
        return true;
    if (!check_columns(attempt, plan, error) || (!back && !write_reverse(attempt, error)))
        return false;
    const Pb__SourceSpec *kept = cluster_source(attempt->cluster, record->nextsource);
    if (back && !kept) {
        error_report(error, ERROR_NOT_FOUND, "source %s is gone", record->nextsource);
        return error_set_hint(error, "run operate-source create with its file");
    }
    g_autoptr(SourceConfig) source = source_config_parse(
        slice_of_string(back ? kept->config : record->nextsourceconfig), record->nextsource, error);
    g_autoptr(TaskConfig) task = source ? task_config_parse(slice_of_string(record->nextconfig),
                                                            attempt->state->nexttask, error)
                                        : NULL;
    if (!task)
        return false;
    task_config_apply_source(task, source);
    ReverseModel model = model_of(attempt);
    return (!back || (reverse_check_round_trip(&model, task, error) &&
                      check_new_schemas(attempt, task, error))) &&
           precheck_next(attempt, task, source, error);
}

ObjectPlan *preflight_plan_objects(SwitchAttempt *attempt, unsigned kinds, json_t *obstacles,
                                   GError **error)
{
    ObjectScope scope = {attempt->task, kinds, .replaces = *attempt->record->endedconfig,
                         .cancel = attempt->run->attempt};
    ObjectPlan *plan = object_plan_new(&scope, error);
    if (!plan)
        return NULL;
    FOR_EACH (const char, text, plan->obstacles)
        obstacles_add(
            obstacles,
            &(Obstacle){"object", text, "if you accept it, the switch goes on without that", false},
            attempt->accepted);
    FOR_EACH (const char, text, plan->warnings)
        run_warn(attempt->run, "%s", text);
    return plan;
}

bool preflight_inspect(SwitchAttempt *attempt, bool reads_rows, json_t *obstacles, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Pb__CutoverResponse *found = message_new(arena, &pb__cutover_response__descriptor);
    if (!cutover_inspect(&(Cutover){attempt->task, attempt->run->attempt, arena, found, reads_rows,
                                    .is_written = true},
                         error))
        return false;
    obstacles_add_inspected(obstacles, found, attempt->accepted);
    for (size_t i = 0; i < found->n_storedwarnings; i++)
        run_warn(attempt->run, "%s", found->storedwarnings[i]);
    for (size_t i = 0; i < found->n_warnings; i++)
        run_warn(attempt->run, "%s", found->warnings[i]);
    return true;
}

bool preflight_compare_sequences(SwitchAttempt *attempt, GError **error)
{
    if (verifier_plan(attempt->verifier)->omitted.counts[OMISSION_SEQUENCES] == 0)
        return true;
    g_autoptr(Arena) arena = arena_new();
    Pb__CutoverResponse *found = message_new(arena, &pb__cutover_response__descriptor);
    g_autoptr(json_t) obstacles = json_array();
    if (!cutover_inspect_sequences(
            &(Cutover){attempt->task, attempt->run->attempt, arena, .reply = found}, error))
        return false;
    obstacles_add_inspected(obstacles, found, attempt->accepted);
    return preflight_judge(attempt, obstacles, error);
}

bool preflight_judge(SwitchAttempt *attempt, const json_t *obstacles, GError **error)
{
    g_autofree char *accepted = obstacles_describe(obstacles, true);
    if (*accepted)
        run_warn(attempt->run, "passed over by --accept: %s", accepted);
    if (obstacles_count(obstacles, false) == 0)
        return true;
    g_autofree char *causes = obstacles_describe(obstacles, false);
    g_autofree char *hint =
        obstacles_hint(obstacles, switch_command_name(attempt->state), attempt->state->task);
    error_report(error, ERROR_PRECHECK, "not ready: %s", causes);
    return error_set_hint(error, "%s", hint);
}
