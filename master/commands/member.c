/* list-member, offline-member and operate-leader. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "master/api/api.h"
#include "master/schedule/scheduler.h"

enum {
    POLL_MS = 100,
    LEASE_WAIT_MS = 2 * ELECTION_LEASE_SECONDS * 1000,
};

/* With the embedded store, the list has only this master. */
static MasterList *read_masters(RpcCall *call, GError **error)
{
    const Master *master = api_master(call);
    if (master->election)
        return election_masters(master->election, error);
    return master_list_of_one(master->name, master->address);
}

static bool is_listed(const Pb__ListMemberRequest *request, const char *name)
{
    for (size_t i = 0; i < request->n_names; i++)
        if (g_str_equal(request->names[i], name))
            return true;
    return request->n_names == 0;
}

static Pb__Members *list_leader(Arena *arena, const Pb__ListMemberRequest *request,
                                const MasterList *masters)
{
    Pb__Members *entry = message_new(arena, &pb__members__descriptor);
    entry->member_case = PB__MEMBERS__MEMBER_LEADER;
    entry->leader = message_new(arena, &pb__list_leader_member__descriptor);
    if (masters->leader && is_listed(request, masters->leader->record->name)) {
        entry->leader->name = message_string(arena, masters->leader->record->name);
        entry->leader->addr = message_string(arena, masters->leader->record->address);
    }
    return entry;
}

static Pb__Members *list_masters(Arena *arena, const Pb__ListMemberRequest *request,
                                 const MasterList *masters)
{
    Pb__Members *entry = message_new(arena, &pb__members__descriptor);
    entry->member_case = PB__MEMBERS__MEMBER_MASTER;
    entry->master = message_new(arena, &pb__list_master_member__descriptor);
    FOR_EACH (const MasterMember, member, masters->members) {
        if (!is_listed(request, member->record->name))
            continue;
        Pb__MasterInfo *info = message_new(arena, &pb__master_info__descriptor);
        info->name = message_string(arena, member->record->name);
        info->memberid = member->id;
        info->alive = member->lease != 0;
        info->evicted = member->evicted;
        MESSAGE_APPEND(arena, info, clienturls, message_string(arena, member->record->address));
        MESSAGE_APPEND(arena, entry->master, masters, info);
    }
    return entry;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(Pb__WorkerRecord *const *)left)->name,
                  (*(Pb__WorkerRecord *const *)right)->name);
}

static Pb__Members *list_workers(Arena *arena, const Pb__ListMemberRequest *request,
                                 Cluster *cluster)
{
    Pb__Members *entry = message_new(arena, &pb__members__descriptor);
    entry->member_case = PB__MEMBERS__MEMBER_WORKER;
    entry->worker = message_new(arena, &pb__list_worker_member__descriptor);
    g_ptr_array_sort(cluster->workers, compare_names);
    FOR_EACH (const Pb__WorkerRecord, worker, cluster->workers) {
        if (!is_listed(request, worker->name))
            continue;
        Pb__WorkerInfo *info = message_new(arena, &pb__worker_info__descriptor);
        info->name = message_string(arena, worker->name);
        info->addr = message_string(arena, worker->address);
        const Pb__Assignment *work = cluster_assignment(cluster, worker, arena);
        for (size_t k = 0; k < work->n_sources; k++)
            info->source =
                message_printf(arena, "%s%s%s", info->source, k ? "," : "", work->sources[k]->id);
        char *online = work->n_sources ? "bound" : "free";
        info->stage = worker->offline ? "offline" : online;
        MESSAGE_APPEND(arena, entry->worker, workers, info);
    }
    return entry;
}

bool api_list_member(RpcCall *call, const Pb__ListMemberRequest *request,
                     Pb__ListMemberResponse *reply, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    g_autoptr(MasterList) masters = cluster ? read_masters(call, error) : NULL;
    if (!masters)
        return false;
    Arena *arena = call->arena;
    bool all = !request->leader && !request->master && !request->worker;
    if (all || request->leader)
        MESSAGE_APPEND(arena, reply, members, list_leader(arena, request, masters));
    if (all || request->master)
        MESSAGE_APPEND(arena, reply, members, list_masters(arena, request, masters));
    if (all || request->worker)
        MESSAGE_APPEND(arena, reply, members, list_workers(arena, request, cluster));
    return true;
}

static bool report_unknown(const char *kind, const char *name, GError **error)
{
    error_report(error, ERROR_NOT_FOUND, "%s with name %s not exists", kind, name);
    return error_set_hint(error, "`list-member` shows the names");
}

static bool report_online(const char *kind, const char *name, GError **error)
{
    error_report(error, ERROR_EXISTS, "%s with name %s is still online", kind, name);
    return error_set_hint(error, "stop it first");
}

/* A master that has just been killed still has its lease, so this waits for that to run out. */
static bool remove_master(RpcCall *call, const char *name, GError **error)
{
    const Master *master = api_master(call);
    bool was_known = false;
    for (int64_t deadline_ms = clock_now_ms() + LEASE_WAIT_MS;;) {
        g_autoptr(MasterList) masters = read_masters(call, error);
        if (!masters)
            return false;
        const MasterMember *member = master_list_find(masters, name);
        if (!member)
            return was_known || report_unknown("dm-master", name, error);
        was_known = true;
        if (member == masters->leader || (member->lease && clock_now_ms() >= deadline_ms))
            return report_online("dm-master", name, error);
        if (member->lease ? !cancel_sleep(call->cancel, POLL_MS, error)
                          : !masters_forget(election_etcd(master->election), name, error))
            return false;
    }
}

typedef struct {
    const char *id;
    Liveness *liveness;
} MemberRemoval;

static bool remove_worker_record(Cluster *cluster, void *data, GError **error)
{
    const MemberRemoval *removal = data;
    Pb__WorkerRecord *worker = cluster_worker(cluster, removal->id);
    if (!worker)
        return true;
    worker->offline = true;
    g_ptr_array_unref(scheduler_rescue(cluster, removal->liveness, scheduler_now()));
    const Pb__Assignment *work = cluster_assignment(cluster, worker, cluster->arena);
    if (work->n_sources > 0) {
        error_report(error, ERROR_EXISTS, "no other worker can take source %s from %s",
                     work->sources[0]->id, worker->name);
        return error_set_hint(error, "start another worker, or stop the source and its tasks");
    }
    g_ptr_array_remove(cluster->workers, worker);
    return true;
}

static bool remove_worker(RpcCall *call, const char *name, GError **error)
{
    g_autoptr(Cluster) roster = cluster_load_roster(api_store(call), error);
    if (!roster)
        return false;
    const Pb__WorkerRecord *worker = scheduler_find_worker(roster, name);
    if (!worker)
        return report_unknown("dm-worker", name, error);
    g_autoptr(GPtrArray) jobs = jobs_new();
    jobs_add(jobs, worker, NULL, NULL);
    if (!jobs_run(jobs, job_check_alive, NULL, call->cancel))
        return report_online("dm-worker", name, error);
    if (!cancel_check(call->cancel, error))
        return false;
    MemberRemoval removal = {worker->id, api_master(call)->liveness};
    g_autoptr(Cluster) after =
        cluster_update(api_store(call), remove_worker_record, &removal, error);
    return after != NULL;
}

bool api_offline_member(RpcCall *call, const Pb__OfflineMemberRequest *request,
                        G_GNUC_UNUSED Pb__OfflineMemberResponse *reply, GError **error)
{
    if (g_str_equal(request->type, "master"))
        return remove_master(call, request->name, error);
    if (g_str_equal(request->type, "worker"))
        return remove_worker(call, request->name, error);
    return error_set(error, ERROR_ARGUMENT, "must specify either --master or --worker");
}

static bool await_successor(RpcCall *call, int64_t evicted_lease, char **msg, GError **error)
{
    for (int64_t deadline_ms = clock_now_ms() + LEASE_WAIT_MS; clock_now_ms() < deadline_ms;) {
        g_autoptr(MasterList) masters = read_masters(call, error);
        if (!masters)
            return false;
        if (masters->leader && masters->leader->lease != evicted_lease) {
            *msg =
                message_printf(call->arena, "the leader is now %s", masters->leader->record->name);
            return true;
        }
        if (!cancel_sleep(call->cancel, POLL_MS, error))
            return false;
    }
    return error_set(error, ERROR_TIMEOUT, "the leader is evicted, but no other has taken over");
}

bool api_operate_leader(RpcCall *call, const Pb__OperateLeaderRequest *request,
                        Pb__OperateLeaderResponse *reply, GError **error)
{
    const Master *master = api_master(call);
    if (request->op == PB__LEADER_OP__CancelEvictLeaderOp)
        return !master->election ||
               masters_cancel_evictions(election_etcd(master->election), error);
    if (request->op != PB__LEADER_OP__EvictLeaderOp)
        return error_set(error, ERROR_ARGUMENT, "the operations are evict and cancel-evict");
    g_autoptr(MasterList) masters = read_masters(call, error);
    if (!masters)
        return false;
    if (!master_list_has_other_candidate(masters, master->name)) {
        error_report(error, ERROR_NOT_FOUND, "no other master can take over from %s", master->name);
        return error_set_hint(error, master->election
                                         ? "start another, or run `operate-leader cancel-evict`"
                                         : "several masters need --etcd");
    }
    if (!masters->leader || !election_holds(master->election, masters->leader->lease))
        return election_deposed(master->election, error);
    if (!masters_evict(election_etcd(master->election), masters->leader, error))
        return false;
    election_deposed(master->election, NULL);
    return await_successor(call, masters->leader->lease, &reply->msg, error);
}
