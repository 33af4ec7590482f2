#include "master/switchover/verifier.h"

#include "checker/changes/target_watch.h"
#include "checker/recheck/recheck.h"
#include "checker/row/verdict.h"
#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/config/task_tables.h"
#include "master/check/check_job.h"
#include "master/cutover/obstacles.h"
#include "master/task/worker_feed.h"
#include "relay/source/source.h"

typedef struct {
    const SwitchServer *server;
    SourceScope scope;
    ChangeWatch *watch;
    BinlogPoint end; /* as last read */
} WatchedSource;

typedef enum {
    SOURCES_OPEN,
    SOURCES_FENCED,
    SOURCES_QUIET, /* their last changes have been read */
} SourcesPhase;

struct Verifier {
    SwitchRun *run;
    const StoredTask *task;
    const SwitchServer *target;
    GArray *sources; /* WatchedSource */
    SourcesPhase phase;
    Doubts doubts;
    Doubts breaches; /* of the fence */
    CheckPlan *plan;
    ChangedKeys *keys;
    TargetWatch *target_watch;
    WorkerFeed *feed;
    Throttle *throttle;
    CheckPace *pace;
    CheckPace *full_speed;
};

bool source_scope_route(const void *data, const TableName *name, TableName *routed)
{
    const SourceScope *scope = data;
    /* Routes that cannot decide would have stopped the task. */
    return task_route(scope->instance->rules, scope->task->meta_schema, name, routed, NULL) &&
           routed->schema;
}

char *doubts_describe(const Doubts *doubts, const TaskConfig *task)
{
    FOR_EACH_KEY (const TableName, name, doubts->tables)
        return table_name_format(name);
    if (doubts->all_tables || doubts->definitions || doubts->programs)
        return g_strdup(doubts->all_tables ? "the task's tables" : "a definition");
    return doubts->accounts && task->accounts->len > 0 ? g_strdup("an account") : NULL;
}

static void watch_source(WatchedSource *source, Doubts *doubts)
{
    g_clear_pointer(&source->watch, change_watch_free);
    source->watch = change_watch_new(&(WatchOptions){.server = source->server->config,
                                                     .route = source_scope_route,
                                                     .data = &source->scope,
                                                     .own_threads = source->server->threads,
                                                     .doubts = doubts},
                                     &source->end);
}

static void watched_source_clear(WatchedSource *source)
{
    g_clear_pointer(&source->watch, change_watch_free);
    binlog_point_clear(&source->end);
}

static bool read_ends(const Verifier *verifier, GError **error)
{
    FOR_EACH_ELEMENT (WatchedSource, source, verifier->sources) {
        binlog_point_clear(&source->end);
        if (!source_read_end(source->server->db, &source->end, error))
            return switch_server_blame(source->server, error);
    }
    return true;
}

Verifier *verifier_new(SwitchRun *run, const StoredTask *task, const GPtrArray *sources,
                       const SwitchServer *target, GError **error)
{
    const TaskConfig *config = task->config;
    g_autoptr(Verifier) verifier = g_new(Verifier, 1);
    *verifier = (Verifier){.run = run,
                           .task = task,
                           .target = target,
                           .sources = ARRAY_CLEARED_BY(WatchedSource, watched_source_clear),
                           .doubts = doubts_none(),
                           .breaches = doubts_none(),
                           .keys = changed_keys_new(&verifier->doubts, run->attempt),
                           .feed = worker_feed_new(run->master->store, config),
                           .throttle = throttles_make(task)};
    doubts_add_everything(&verifier->doubts);
    CheckLimits limits = config->check.limits;
    verifier->pace = check_pace_new(&limits, verifier->throttle);
    check_limit_changes_apply(verifier->pace, limits, &run->limits);
    limits.rows_per_second = limits.busy_threads = 0;
    verifier->full_speed = check_pace_new(&limits, NULL);
    changed_keys_set_pace(verifier->keys, verifier->pace);
    for (guint i = 0; i < sources->len; i++) {
        WatchedSource source = {sources->pdata[i], .scope = {config, config->instances->pdata[i]}};
        g_array_append_val(verifier->sources, source);
    }
    if (!throttles_join(run->master->throttles, config->name, verifier->throttle, error) ||
        !read_ends(verifier, error))
        return NULL;
    FOR_EACH_ELEMENT (WatchedSource, source, verifier->sources)
        watch_source(source, &verifier->doubts);
    verifier->target_watch = target_watch_new(config, target->db, target->threads,
                                              &verifier->doubts, run->attempt, error);
    if (!verifier->target_watch)
        switch_server_blame(target, error);
    return verifier->target_watch ? g_steal_pointer(&verifier) : NULL;
}

void verifier_free(Verifier *verifier)
{
    g_array_unref(verifier->sources);
    g_clear_pointer(&verifier->target_watch, target_watch_free);
    changed_keys_free(verifier->keys);
    g_clear_pointer(&verifier->plan, check_plan_free);
    worker_feed_free(verifier->feed);
    check_pace_free(verifier->pace);
    check_pace_free(verifier->full_speed);
    throttles_leave(verifier->run->master->throttles, verifier->task->config->name,
                    verifier->throttle);
    throttle_free(verifier->throttle);
    doubts_clear(&verifier->doubts);
    doubts_clear(&verifier->breaches);
    g_free(verifier);
}

const Doubts *verifier_doubts(const Verifier *verifier)
{
    return &verifier->doubts;
}

KeyCounts verifier_keys(const Verifier *verifier)
{
    return changed_keys_count(verifier->keys);
}

const CheckPlan *verifier_plan(const Verifier *verifier)
{
    return verifier->plan;
}

const char *verifier_blindness(const Verifier *verifier)
{
    return target_watch_blindness(verifier->target_watch);
}

bool verifier_await_replication(SwitchRun *run, const StoredTask *task, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    RpcCall call = {.data = (void *)run->master, .arena = arena, .cancel = run->attempt};
    Pb__WaitSyncedRequest request = PB__WAIT_SYNCED_REQUEST__INIT;
    Pb__WaitSyncedResponse reply = PB__WAIT_SYNCED_RESPONSE__INIT;
    request.name = task->config->name;
    return api_wait_synced(&call, &request, &reply, error);
}

/* Up to the ends that were read last. */
static bool read_sources(Verifier *verifier, GError **error)
{
    FOR_EACH_ELEMENT (WatchedSource, source, verifier->sources) {
        if (!change_watch_read(source->watch, &source->end, verifier->run->attempt, error))
            return switch_server_blame(source->server, error);
        g_autofree char *changed = doubts_describe(&verifier->breaches, verifier->task->config);
        if (changed) {
            error_report(error, ERROR_FOREIGN_ROWS, "%s was written in spite of the fence: %s",
                         source->server->label, changed);
            return error_set_hint(
                error, verifier->run->record->state->options->fencesbycommand
                           ? "the fence command must stop every writer before it returns"
                           : "read_only does not stop an account with SUPER, CONNECTION_ADMIN or "
                             "READ_ONLY ADMIN: revoke that, or use --fence-command");
        }
    }
    return true;
}

static bool read_target(Verifier *verifier, BinlogPoint *end, GError **error)
{
    return target_watch_read(verifier->target_watch, verifier->target->db, end, error) ||
           switch_server_blame(verifier->target, error);
}

bool verifier_run_round(Verifier *verifier, GError **error)
{
    if (!read_ends(verifier, error) ||
        !verifier_await_replication(verifier->run, verifier->task, error) ||
        !read_sources(verifier, error))
        return false;
    if (verifier->phase == SOURCES_FENCED) {
        FOR_EACH_ELEMENT (WatchedSource, source, verifier->sources)
            watch_source(source, &verifier->breaches);
        verifier->phase = SOURCES_QUIET;
    }
    if (!verifier->plan)
        return true;
    g_auto(BinlogPoint) end = {0};
    bool verified = changed_keys_end_round(verifier->keys, error);
    verifier->run->record->state->verifiedkeys = verifier_keys(verifier).verified;
    return verified && read_target(verifier, &end, error);
}

bool verifier_finds_new_ddl(Verifier *verifier)
{
    bool was_in_doubt = verifier->doubts.definitions;
    verifier->doubts.definitions = false;
    bool is_found = verifier_run_round(verifier, NULL) && verifier->doubts.definitions;
    verifier->doubts.definitions |= was_in_doubt;
    return is_found;
}

void verifier_expect_quiet(Verifier *verifier)
{
    verifier->phase = SOURCES_FENCED;
    verifier->doubts.all_tables |= verifier_blindness(verifier) != NULL;
    changed_keys_set_pace(verifier->keys, NULL);
}

bool verifier_confirm(Verifier *verifier, BinlogPoint *source_end, BinlogPoint *target_end,
                      GError **error)
{
    if (!read_ends(verifier, error) || !read_sources(verifier, error) ||
        !read_target(verifier, target_end, error))
        return false;
    binlog_point_copy(source_end, &g_array_index(verifier->sources, WatchedSource, 0).end);
    bool is_written = verifier->doubts.definitions || verifier->doubts.programs;
    FOR_EACH (const CheckTable, table, verifier->plan->tables)
        is_written |= doubts_have(&verifier->doubts, &table->name);
    if (!is_written)
        return true;
    g_autofree char *changed = doubts_describe(&verifier->doubts, verifier->task->config);
    error_report(error, ERROR_FOREIGN_ROWS, "something other than the task writes the target: %s",
                 changed);
    return error_set_hint(error, "stop that writer, and give the command again");
}

static bool plan_anew(Verifier *verifier, GError **error)
{
    PlanOptions options = {.task = verifier->task->config, .sources = verifier->task->accounts};
    g_autoptr(CheckPlan) plan = check_plan_new(&options, verifier->run->attempt, error);
    if (!plan || !target_watch_set_plan(verifier->target_watch, plan, verifier->target->db, error))
        return false;
    changed_keys_set_plan(verifier->keys, plan);
    FOR_EACH_ELEMENT (WatchedSource, source, verifier->sources)
        if (verifier->phase != SOURCES_QUIET)
            change_watch_collect(source->watch, plan, source->server->source_id, verifier->keys);
    /* A table may be new through DDL that the next round has yet to read. */
    FOR_EACH (const CheckTable, table, plan->tables)
        if (verifier->plan && !check_plan_find(verifier->plan, &table->name))
            doubts_add(&verifier->doubts, &table->name);
    g_clear_pointer(&verifier->plan, check_plan_free);
    verifier->plan = g_steal_pointer(&plan);
    return true;
}

static bool is_in_doubt(void *doubts, const TableName *name)
{
    return doubts_have(doubts, name);
}

static bool judge_check(Verifier *verifier, const CheckResult *result, json_t *obstacles,
                        const char *const *accepted, GError **error)
{
    CheckVerdict verdict = check_result_verdict(result);
    g_autoptr(json_t) reply = check_result_to_json(result);
    const char *summary = json_string_value(json_object_get(reply, "msg"));
    if (verdict == CHECK_INCOMPLETE || verdict == CHECK_BEHIND)
        return error_set(error, ERROR_NOT_READY, "the check has no verdict: %s", summary);
    for (unsigned i = 0; verdict == CHECK_DIFFERS && i < result->table_count; i++) {
        const CheckTable *table = result->tables[i].table;
        if (table->problems->len > 0)
            return error_set(error, ERROR_PRECHECK, "the target differs in %s: %s", table->label,
                             (char *)table->problems->pdata[0]);
    }
    if (verdict == CHECK_DIFFERS) {
        const json_t *finding = json_array_get(result->findings, 0);
        g_autofree char *example = finding ? finding_format(finding) : g_strdup("");
        error_report(error, ERROR_TARGET_DRIFT, "the target differs: %s%s%s", summary,
                     finding ? "; the first is " : "", example);
        return shell_word_hint(error, "`check-data %s --repair` repairs rows", result->task);
    }
    const json_t *omissions = json_object_get(reply, "omissions");
    obstacles_add_omitted(obstacles, omissions, accepted);
    Pb__SwitchState *state = verifier->run->record->state;
    if (state->checkedtables > 0) {
        state->recheckedtables += result->table_count;
        return true;
    }
    for (size_t i = 0; i < json_array_size(omissions); i++)
        run_warn(verifier->run, "the check: %s",
                 json_string_value(json_object_get(json_array_get(omissions, i), "text")));
    state->checkedtables = result->table_count;
    for (unsigned i = 0; i < result->table_count; i++)
        state->checkedrows += result->tables[i].counts.rows;
    return true;
}

static bool check_doubted(Verifier *verifier, json_t *obstacles, const char *const *accepted,
                          GError **error)
{
    SwitchRun *run = verifier->run;
    const TaskConfig *task = verifier->task->config;
    bool is_whole = verifier->doubts.all_tables;
    PlanOptions planning = {task, verifier->task->accounts, .wants = is_whole ? NULL : is_in_doubt,
                            .wants_data = &verifier->doubts};
    g_autoptr(CheckPlan) plan = check_plan_new(&planning, run->attempt, error);
    if (!plan)
        return false;
    run_show_activity(run, "checking %s%u table%s", is_whole ? "all " : "again ", plan->tables->len,
                      plan->tables->len == 1 ? "" : "s");
    g_autoptr(GHashTable) for_repairs = string_map_new(NULL);
    g_autoptr(Recheck) recheck =
        recheck_new(&(RecheckOptions){.plan = planning,
                                      .feed = worker_feed_interface(verifier->feed),
                                      .shared_tables = for_repairs});
    g_autoptr(Check) check = check_new(&(CheckOptions){
        .plan = plan,
        .judge = recheck_judge(recheck),
        .pace = verifier->phase == SOURCES_OPEN ? verifier->pace : verifier->full_speed,
        .max_findings = 1});
    run_show_check(run, check);
    bool done = check_run(check, run->attempt, error);
    run_show_check(run, NULL);
    if (!done)
        return false;
    g_auto(CheckResult) result = check_result(check);
    result.task = task->name;
    result.saw_backlog = recheck_saw_backlog(recheck);
    /* DDL may have outdated the plan. */
    verifier->doubts.definitions |= check_result_verdict(&result) == CHECK_INCOMPLETE;
    return judge_check(verifier, &result, obstacles, accepted, error);
}

bool verifier_settle_doubts(Verifier *verifier, json_t *obstacles, const char *const *accepted,
                            GError **error)
{
    Doubts *doubts = &verifier->doubts;
    if (doubts->definitions && !plan_anew(verifier, error))
        return false;
    bool any = doubts->all_tables;
    FOR_EACH (const CheckTable, table, verifier->plan->tables)
        any = any || doubts_have(doubts, &table->name);
    if (any && !check_doubted(verifier, obstacles, accepted, error))
        return false;
    g_hash_table_remove_all(doubts->tables);
    *doubts = (Doubts){.tables = doubts->tables};
    return true;
}
