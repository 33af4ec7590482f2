/* The commands for shard DDL locks, in both of DM's generations. */
#include "ctl/output/output.h"
#include "ctl/session/files.h"
#include "ctl/session/session.h"

static bool is_todays(const Invocation *invocation)
{
    return invocation->command->op == LOCKS_AS_TODAY;
}

/* Current DM's entries have their mode after the task. */
static void move_mode_up(json_t *lock)
{
    g_autoptr(json_t) before = json_copy(lock);
    json_object_clear(lock);
    const char *key;
    json_t *value;
    json_object_foreach(before, key, value)
    {
        json_object_set(lock, key, value);
        if (g_str_equal(key, "task"))
            json_object_set(lock, "mode", json_object_get(before, "mode"));
    }
}

json_t *run_show_locks(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__ShowDDLLocksRequest request = PB__SHOW_DDLLOCKS_REQUEST__INIT;
    request.bysource = is_todays(invocation);
    request.task = file_or_task_name(session_arena(session), invocation->args[0], error);
    if (!request.task)
        return NULL;
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    json_t *reply = reply_of_message(session_read(session, "ShowDDLLocks", &request, error));
    json_t *locks = json_object_get(reply, "locks");
    for (size_t i = 0; request.bysource && i < json_array_size(locks); i++)
        move_mode_up(json_array_get(locks, i));
    return reply;
}

static char *text_of(const Invocation *invocation, CtlSession *session, const char *flag)
{
    return message_string(session_arena(session), flags_value(invocation->flags, flag, NULL));
}

json_t *run_unlock(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__UnlockDDLLockRequest request = PB__UNLOCK_DDLLOCK_REQUEST__INIT;
    const char *action = text_of(invocation, session, "action");
    if (g_str_equal(action, "skip")) {
        request.op = PB__UNLOCK_DDLLOCK_OP__SkipLock;
    } else if (g_str_equal(action, "exec")) {
        request.op = PB__UNLOCK_DDLLOCK_OP__ExecLock;
    } else if (*action) {
        invocation_refuse(invocation, error, "invalid --action '%s': use skip or exec", action);
        return NULL;
    }
    request.id = invocation->args[0];
    request.replaceowner = text_of(invocation, session, "owner");
    request.forceremove = flags_has(invocation->flags, "force-remove");
    request.database = text_of(invocation, session, "database");
    request.table = text_of(invocation, session, "table");
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    json_t *reply = reply_of_message(session_change(session, "UnlockDDLLock", &request, error));
    if (is_todays(invocation))
        json_object_del(reply, "workers");
    return reply;
}

json_t *run_break_lock(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__BreakWorkerDDLLockRequest request = PB__BREAK_WORKER_DDLLOCK_REQUEST__INIT;
    request.task = file_or_task_name(session_arena(session), invocation->args[0], error);
    if (!request.task)
        return NULL;
    request.removelockid = text_of(invocation, session, "remove-id");
    request.execddl = flags_has(invocation->flags, "exec");
    request.skipddl = flags_has(invocation->flags, "skip");
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    return reply_of_message(session_change(session, "BreakWorkerDDLLock", &request, error));
}
