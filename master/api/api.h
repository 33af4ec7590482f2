/* pb.Master. Each command is called on a thread of its own, with the Master as call->data. It
 * returns the reply's result; an error that it sets becomes the reply's msg. */
#pragma once
#include "lib/config/password.h"
#include "lib/rpc/server.h"
#include "master/schedule/job.h"
#include "master/schedule/liveness.h"
#include "master/store/etcd/election.h"
#include "master/task/stored_task.h"
#include "master/task/throttles.h"

typedef struct Checks Checks;
typedef struct Resyncs Resyncs;
typedef struct Switches Switches;

/* What the master was started with. It never changes. */
typedef struct {
    Store *store;
    Election *election; /* NULL with the embedded store, as is view */
    Store *view;        /* the store as a follower can read it */
    Liveness *liveness;
    Checks *checks;
    Resyncs *resyncs;
    Switches *switches;
    Throttles *throttles;
    const char *name;
    const char *address;          /* where the others reach it */
    const char *settings;         /* for `config master` */
    const PasswordKey *key;       /* the store's, for encrypt and exports */
    const GPtrArray *deployments; /* Deployment */
} Master;

static inline bool master_leads(const Master *master)
{
    return !master->election || election_leads(master->election);
}

/* X(method, function, request, response) */
#define API_COMMANDS(X)                                                                           \
    X(OperateSource, api_operate_source, Pb__OperateSourceRequest, Pb__OperateSourceResponse)     \
    X(StartTask, api_start_task, Pb__StartTaskRequest, Pb__StartTaskResponse)                     \
    X(UpdateTask, api_update_task, Pb__UpdateTaskRequest, Pb__UpdateTaskResponse)                 \
    X(CheckTask, api_check_task, Pb__CheckTaskRequest, Pb__CheckTaskResponse)                     \
    X(GetCfg, api_get_cfg, Pb__GetCfgRequest, Pb__GetCfgResponse)                                 \
    X(ExportConfigs, api_export_configs, Pb__ExportConfigsRequest, Pb__ExportConfigsResponse)     \
    X(Encrypt, api_encrypt, Pb__EncryptRequest, Pb__EncryptResponse)                              \
    X(OperateTask, api_operate_task, Pb__OperateTaskRequest, Pb__OperateTaskResponse)             \
    X(QueryStatus, api_query_status, Pb__QueryStatusListRequest, Pb__QueryStatusListResponse)     \
    X(QueryError, api_query_error, Pb__QueryErrorListRequest, Pb__QueryErrorListResponse)         \
    X(WaitSynced, api_wait_synced, Pb__WaitSyncedRequest, Pb__WaitSyncedResponse)                 \
    X(ResyncTable, api_resync_table, Pb__ResyncTableRequest, Pb__ResyncTableResponse)             \
    X(Throttle, api_throttle, Pb__ThrottleRequest, Pb__ThrottleResponse)                          \
    X(CheckData, api_check_data, Pb__DataCheckRequest, Pb__DataCheckResponse)                     \
    X(Cutover, api_cutover, Pb__CutoverRequest, Pb__CutoverResponse)                              \
    X(Switchover, api_switchover, Pb__SwitchRequest, Pb__SwitchResponse)                          \
    X(Validation, api_validation, Pb__ValidationRequest, Pb__ValidationResponse)                  \
    X(HandleSQLs, api_handle_sqls, Pb__HandleSQLsRequest, Pb__HandleSQLsResponse)                 \
    X(HandleError, api_handle_error, Pb__HandleErrorRequest, Pb__HandleErrorResponse)             \
    X(TryPattern, api_try_pattern, Pb__TryPatternRequest, Pb__TryPatternResponse)                 \
    X(OperateSchema, api_operate_schema, Pb__OperateSchemaRequest, Pb__OperateSchemaResponse)     \
    X(ShowDDLLocks, api_show_ddl_locks, Pb__ShowDDLLocksRequest, Pb__ShowDDLLocksResponse)        \
    X(UnlockDDLLock, api_unlock_ddl_lock, Pb__UnlockDDLLockRequest, Pb__UnlockDDLLockResponse)    \
    X(BreakWorkerDDLLock, api_break_ddl_lock, Pb__BreakWorkerDDLLockRequest,                      \
      Pb__BreakWorkerDDLLockResponse)                                                             \
    X(ListMember, api_list_member, Pb__ListMemberRequest, Pb__ListMemberResponse)                 \
    X(OfflineMember, api_offline_member, Pb__OfflineMemberRequest, Pb__OfflineMemberResponse)     \
    X(OperateLeader, api_operate_leader, Pb__OperateLeaderRequest, Pb__OperateLeaderResponse)     \
    X(TransferSource, api_transfer_source, Pb__TransferSourceRequest, Pb__TransferSourceResponse) \
    X(OperateWorkerRelayTask, api_operate_worker_relay, Pb__OperateWorkerRelayRequest,            \
      Pb__OperateWorkerRelayResponse)                                                             \
    X(OperateRelay, api_operate_relay, Pb__OperateRelayRequest, Pb__OperateSourceRelayResponse)   \
    X(PurgeWorkerRelay, api_purge_relay, Pb__PurgeWorkerRelayRequest,                             \
      Pb__PurgeWorkerRelayResponse)                                                               \
    X(SwitchWorkerRelayMaster, api_switch_relay_master, Pb__SwitchWorkerRelayMasterRequest,       \
      Pb__SwitchWorkerRelayMasterResponse)                                                        \
    X(Heartbeat, api_heartbeat, Pb__HeartbeatRequest, Pb__HeartbeatResponse)

#define X(method, function, Request, Response) \
    bool function(RpcCall *call, const Request *request, Response *reply, GError **error);
API_COMMANDS(X)
#undef X

/* What the commands share. */

const Master *api_master(const RpcCall *call);
Store *api_store(const RpcCall *call);
/* A task or source file as it is stored and given to workers, who do not have the master's key:
 * read it with no key. In the call's arena. */
char *api_storable_text(RpcCall *call, char *text, const char *origin, GError **error);
/* stored_task_new on the store as it is now. */
StoredTask *api_load_task(RpcCall *call, const char *name, GError **error);
/* jobs_select on the store as it is now. */
GPtrArray *api_select(RpcCall *call, const char *task, char *const *selectors,
                      size_t selector_count, GError **error);
/* Logs a file's warnings, which are strings, and adds them to *msg, one a line. */
void api_add_warnings(RpcCall *call, const GPtrArray *warnings, char **msg);
