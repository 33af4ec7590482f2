/* The commands that act on a source's relay. */
#include "ctl/output/output.h"
#include "ctl/session/session.h"

json_t *run_pause_or_resume_relay(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__OperateWorkerRelayRequest request = PB__OPERATE_WORKER_RELAY_REQUEST__INIT;
    request.op = invocation->command->op;
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    return reply_of_message(session_change(session, "OperateWorkerRelayTask", &request, error));
}

json_t *run_start_or_stop_relay(const Invocation *invocation, CtlSession *session, GError **error)
{
    g_auto(GStrv) sources = invocation_selectors(invocation);
    if (g_strv_length(sources) != 1) {
        invocation_refuse(invocation, error, "must specify one source (`-s` / `--source`)");
        return NULL;
    }
    Pb__OperateRelayRequest request = PB__OPERATE_RELAY_REQUEST__INIT;
    request.op = invocation->command->op;
    request.source = sources[0];
    request.n_worker = invocation->arg_count;
    request.worker = invocation->args;
    return reply_of_message(session_change(session, "OperateRelay", &request, error));
}

/* -s is the source today and the sub-directory in DM 1.0, where -w names the source. */
json_t *run_purge_relay(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    const Flags *flags = invocation->flags;
    Pb__PurgeWorkerRelayRequest request = PB__PURGE_WORKER_RELAY_REQUEST__INIT;
    request.filename = message_string(arena, flags_value(flags, "filename", NULL));
    request.subdir = message_string(arena, flags_value(flags, "sub-dir", NULL));
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    const char *ambiguous = flags_value(flags, "source", "");
    if (flags_has(flags, "worker") && !*request.subdir &&
        g_pattern_match_simple("*-*.??????", ambiguous)) {
        request.subdir = message_string(arena, ambiguous);
        request.n_workers--;
    }
    return reply_of_message(session_change(session, "PurgeWorkerRelay", &request, error));
}

json_t *run_switch_relay_master(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__SwitchWorkerRelayMasterRequest request = PB__SWITCH_WORKER_RELAY_MASTER_REQUEST__INIT;
    session_selectors(session, invocation, &request.n_workers, &request.workers);
    return reply_of_message(session_change(session, "SwitchWorkerRelayMaster", &request, error));
}
