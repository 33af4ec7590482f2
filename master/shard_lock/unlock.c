#include "master/shard_lock/unlock.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "lib/base/shell_word.h"
#include "master/shard_lock/lock_entry.h"
#include "master/task/change.h"
#include "shard/job/side_state.h"
#include "shard/model/group_manual.h"

enum {
    POLL_MS = 200,
};

void unlock_outcome_clear(UnlockOutcome *outcome)
{
    g_free(outcome->owner);
    g_free(outcome->note);
    group_free(outcome->group);
}

static Job *job_of(const Unlock *unlock, const char *source)
{
    FOR_EACH (Job, job, unlock->jobs)
        if (g_str_equal(job->subject->source, source))
            return job;
    return NULL;
}

/* Fails with the code of the error that has paused the source's subtask, if any. */
static bool check_running(const Unlock *unlock, const char *source, GError **error)
{
    const char *task = unlock->groups->config->name;
    Job *job = job_of(unlock, source);
    if (!job)
        return error_set(error, ERROR_NOT_RUNNING, "task %s is not started on source %s", task,
                         source);
    job->cancel = unlock->cancel;
    if (!job_call(job, "QueryStatus", job->subject, JOB_QUICK_MS, error))
        return false;
    const Pb__QueryStatusResponse *reply = g_steal_pointer(&job->reply);
    const Pb__SubTaskStatus *status = reply->n_subtaskstatus ? reply->subtaskstatus[0] : NULL;
    if (status && status->stage == PB__STAGE__Running)
        return true;
    const Pb__TError *cause = status && status->result && status->result->n_errors
                                  ? status->result->errors[0]->error
                                  : NULL;
    if (cause)
        error_report(error, (ErrorCode)cause->errcode, "task %s is Paused on source %s: %s", task,
                     source, cause->message);
    else
        error_report(error, ERROR_NOT_RUNNING, "task %s is Paused on source %s", task, source);
    return false;
}

static char *format_id(const Unlock *unlock)
{
    return group_lock_id(unlock->groups->config->name, unlock->target);
}

static void report_resolving(const Unlock *unlock, GError **error)
{
    g_autofree char *id = format_id(unlock);
    error_report(error, ERROR_LOCK_RESOLVING, "lock %s is resolving", id);
}

/* The target goes on with a statement whose worker is paused, frozen or gone. */
static bool check_statement_is_over(const Unlock *unlock, const char *runner, const char *change_id,
                                    GError **error)
{
    bool running = false;
    if (!side_state_find_statement(unlock->groups->config, change_id, unlock->cancel, &running,
                                   error))
        return false;
    if (!running)
        return true;
    report_resolving(unlock, error);
    return error_set_hint(error,
                          "source %s is running its statement on the target: wait for it; or "
                          "pause the task there, and KILL that connection on the target",
                          runner);
}

/* Taking a statement from a source that is running it would run it twice, or call it skipped. */
static bool check_not_resolving(const Unlock *unlock, const char *runner, const char *change_id,
                                GError **error)
{
    if (!check_statement_is_over(unlock, runner, change_id, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (check_running(unlock, runner, &cause)) {
        report_resolving(unlock, error);
        return error_set_hint(
            error, "source %s is running its statement: wait, or pause the task there", runner);
    }
    /* Another owner would find out whether the statement ran, but a skip would not. */
    bool silent = error_is(cause, ERROR_TIMEOUT) || error_is(cause, ERROR_RPC_UNAVAILABLE) ||
                  error_is(cause, ERROR_RPC);
    if (!silent || !unlock->skip || unlock->force)
        return true;
    g_autofree char *source = shell_word(runner);
    g_autofree char *task = shell_word(unlock->groups->config->name);
    report_resolving(unlock, error);
    return error_set_hint(error,
                          "source %s has begun the statement, and its worker does not answer: "
                          "start that worker again. If it is gone for good, end the task there "
                          "first:\nstop-task --source=%s %s",
                          runner, source, task);
}

typedef struct {
    const Unlock *unlock;
    bool stays; /* set if other shards still wait at the lock */
} Release;

static bool release(Group *group, void *data, GError **error)
{
    Release *wanted = data;
    const Unlock *unlock = wanted->unlock;
    const Pb__ShardRound *lock = group_lock(group);
    if (!lock) {
        g_autofree char *id = format_id(unlock);
        return error_set(error, ERROR_LOCK_NOT_FOUND, "lock with ID %s not found", id);
    }
    bool taken = unlock->skip || (unlock->owner && !g_str_equal(unlock->owner, lock->owner));
    if (lock->begun && taken && !check_not_resolving(unlock, lock->owner, lock->change->id, error))
        return false;
    const Pb__Shard *shard =
        unlock->shard ? group_find_shard(group, unlock->owner, unlock->shard) : NULL;
    wanted->stays =
        unlock->skip && (shard || unlock->sources) && group_withdraw(group, unlock->sources, shard);
    return wanted->stays || group_release(group, unlock->owner, unlock->skip, error);
}

static bool give_up(Group *group, void *version, G_GNUC_UNUSED GError **error)
{
    if (group->head->done == *(const uint64_t *)version && group_lock(group))
        group_finish_round(group);
    return true;
}

/* Sets *obstacle if the lock cannot end before the user has acted. */
static bool await_round(const Unlock *unlock, uint64_t version, UnlockOutcome *outcome,
                        GError **obstacle, GError **error)
{
    while (outcome->group->head->done == version && group_lock(outcome->group)) {
        if (*obstacle)
            return true;
        const char *source = lock_entry_awaited_source(outcome->group);
        if (!*source)
            error_report(obstacle, ERROR_NOT_FOUND, "no source holds the statement");
        else
            check_running(unlock, source, obstacle);
        if (!cancel_sleep(unlock->cancel, *obstacle ? 0 : POLL_MS, error) ||
            !group_store_refresh(&unlock->groups->store, &outcome->group, error))
            return false;
    }
    g_clear_error(obstacle);
    return true;
}

static bool report_obstacle(const Unlock *unlock, const UnlockOutcome *outcome,
                            const GError *obstacle, GError **error)
{
    const Job *owner = job_of(unlock, outcome->owner);
    error_report(error, ERROR_LOCK_OWNER, "owner %s ExecuteDDL fail: %s",
                 owner ? owner->worker->address : outcome->owner, obstacle->message);
    g_autofree char *task = shell_word(unlock->groups->config->name);
    g_autofree char *id = format_id(unlock);
    g_autofree char *lock = shell_word(id);
    return error_set_hint(error,
                          "the lock awaits no more shards, and ends once that source runs, or "
                          "another is chosen with --owner. To see why it does not run:\n"
                          "query-error %s\n"
                          "To drop the lock, so that the target never gets its statement:\n"
                          "unlock-ddl-lock --force-remove %s",
                          task, lock);
}

bool unlock_round(const Unlock *unlock, UnlockOutcome *outcome, GError **error)
{
    Release wanted = {unlock, false};
    outcome->group = task_groups_update(unlock->groups, unlock->target, release, &wanted, error);
    if (!outcome->group)
        return false;
    uint64_t version = outcome->group->head->done;
    outcome->owner = g_strdup(wanted.stays ? unlock->owner : group_lock(outcome->group)->owner);
    g_autofree char *id = format_id(unlock);
    if (wanted.stays) {
        outcome->note = g_strdup_printf("the named rows go on without the statement; lock %s stays "
                                        "for the other shards that wait there",
                                        id);
        log_warn("%s", outcome->note);
        return true;
    }
    log_warn("lock %s is released by hand; its owner, source %s, is to %s the statement", id,
             outcome->owner, unlock->skip ? "skip" : "run");

    g_autoptr(GError) obstacle = NULL;
    if (!await_round(unlock, version, outcome, &obstacle, error))
        return false;
    if (!obstacle)
        return true;
    const Pb__ShardRound *lock = group_lock(outcome->group);
    if (lock->begun && !check_statement_is_over(unlock, lock->owner, lock->change->id, error))
        return false;
    /* Releasing the lock has ended that conflict, so the unlock has done all that it can. */
    if (!unlock->force && !unlock->skip && error_is(obstacle, ERROR_SHARD_CONFLICT)) {
        g_autofree char *task = shell_word(unlock->groups->config->name);
        outcome->note = g_strdup_printf(
            "lock %s is released, and its statement runs after `resume-task %s`", id, task);
        return true;
    }
    if (!unlock->force && !unlock->skip)
        return report_obstacle(unlock, outcome, obstacle, error);
    g_autoptr(Group) after =
        task_groups_update(unlock->groups, unlock->target, give_up, &version, error);
    if (!after)
        return false;
    outcome->note = g_strdup_printf("lock %s is dropped, and its statement has not run to its end "
                                    "on the target: %s",
                                    id, obstacle->message);
    log_warn("%s", outcome->note);
    return true;
}

typedef struct {
    const Unlock *unlock;
    bool own; /* set if it was a change of the shard's own */
} ShardRelease;

static bool release_own_change(Group *group, void *data, GError **error)
{
    ShardRelease *wanted = data;
    const Unlock *unlock = wanted->unlock;
    Pb__ShardDeferredRange *range = group_find_own_change(group, unlock->owner, unlock->shard);
    wanted->own = range != NULL;
    if (range && unlock->skip && g_str_equal(group->head->busy_change, range->change->id) &&
        !check_not_resolving(unlock, unlock->owner, range->change->id, error))
        return false;
    if (range)
        return group_release_own_change(group, range, unlock->skip, error);
    const Pb__Shard *shard = group_find_shard(group, unlock->owner, unlock->shard);
    if (shard && group_lock(group) && group_has_arrived(group, shard))
        return true;
    g_autofree char *label =
        group_shard_label(unlock->owner, unlock->shard->schema, unlock->shard->table);
    g_autofree char *id = format_id(unlock);
    error_report(error, ERROR_NOT_FOUND, "table %s is not waiting for DDL lock %s", label, id);
    return error_set_hint(error, "`shard-ddl-lock` lists the tables");
}

static bool resume_after_conflict(const Unlock *unlock, Store *store, UnlockOutcome *outcome,
                                  GError **error)
{
    g_autoptr(GError) pause = NULL;
    if (check_running(unlock, unlock->owner, &pause))
        return true;
    if (!error_is(pause, ERROR_SHARD_CONFLICT)) {
        outcome->note = g_strconcat("it takes effect once the source runs: ", pause->message, NULL);
        return true;
    }
    Job *job = job_of(unlock, unlock->owner);
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, job);
    if (change_stage(store, alone, (StageChange){PB__STAGE__Running, .keeps_place = true},
                     unlock->cancel, error) &&
        (!job->error || error_move(error, &job->error)))
        return true;
    g_prefix_error(error, "the table is released, but resuming the task failed: ");
    return false;
}

bool unlock_shard(const Unlock *unlock, Store *store, UnlockOutcome *outcome, GError **error)
{
    const TableName *shard = unlock->shard;
    ShardRelease wanted = {unlock, false};
    g_autoptr(Group) group =
        task_groups_update(unlock->groups, unlock->target, release_own_change, &wanted, error);
    if (!group)
        return false;
    if (!wanted.own)
        return unlock_round(unlock, outcome, error);
    outcome->owner = g_strdup(unlock->owner);
    outcome->group = g_steal_pointer(&group);
    g_autofree char *label = group_shard_label(unlock->owner, shard->schema, shard->table);
    log_warn("task %s: the change of %s is to %s, by hand", unlock->groups->config->name, label,
             unlock->skip ? "be skipped" : "run as it is");
    return resume_after_conflict(unlock, store, outcome, error);
}
