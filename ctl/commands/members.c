/* list-member, offline-member, operate-leader and transfer-source. */
#include "ctl/output/output.h"
#include "ctl/session/session.h"

json_t *run_list_member(const Invocation *invocation, CtlSession *session, GError **error)
{
    Arena *arena = session_arena(session);
    Pb__ListMemberRequest request = PB__LIST_MEMBER_REQUEST__INIT;
    request.leader = flags_has(invocation->flags, "leader");
    request.master = flags_has(invocation->flags, "master");
    request.worker = flags_has(invocation->flags, "worker");
    g_auto(GStrv) names = flags_list(invocation->flags, "name");
    for (char **name = names; *name; name++)
        MESSAGE_APPEND(arena, &request, names, message_string(arena, *name));
    return reply_of_message(session_read(session, "ListMember", &request, error));
}

json_t *run_offline_member(const Invocation *invocation, CtlSession *session, GError **error)
{
    bool master = flags_has(invocation->flags, "master");
    g_auto(GStrv) names = flags_list(invocation->flags, "name");
    if (master == flags_has(invocation->flags, "worker") || g_strv_length(names) != 1) {
        invocation_refuse(invocation, error, "give either --master or --worker, and one --name");
        return NULL;
    }
    Pb__OfflineMemberRequest request = PB__OFFLINE_MEMBER_REQUEST__INIT;
    request.type = master ? "master" : "worker";
    request.name = message_string(session_arena(session), names[0]);
    return reply_of_message(session_change(session, "OfflineMember", &request, error));
}

json_t *run_operate_leader(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__OperateLeaderRequest request = PB__OPERATE_LEADER_REQUEST__INIT;
    request.op = invocation->command->op;
    return reply_of_message(session_change(session, "OperateLeader", &request, error));
}

json_t *run_transfer_source(const Invocation *invocation, CtlSession *session, GError **error)
{
    Pb__TransferSourceRequest request = PB__TRANSFER_SOURCE_REQUEST__INIT;
    request.source = message_string(session_arena(session), invocation->args[0]);
    request.worker = message_string(session_arena(session), invocation->args[1]);
    return reply_of_message(session_change(session, "TransferSource", &request, error));
}
