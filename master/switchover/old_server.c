#include "master/switchover/old_server.h"

#include "checker/changes/change_watch.h"
#include "lib/base/log.h"
#include "master/switchover/fence.h"
#include "master/switchover/verifier.h"
#include "relay/source/source.h"
#include "stream/events/point.h"

enum {
    PERIOD_MS = 2000
};

typedef struct {
    StoredTask *running; /* its target is the old server */
    TaskConfig *ended;   /* and this one's source */
    SourceScope scope;
    Doubts writes;
    ChangeWatch *watch;
} OldServer;

static void old_server_clear(OldServer *old)
{
    g_clear_pointer(&old->watch, change_watch_free);
    g_clear_pointer(&old->running, stored_task_free);
    g_clear_pointer(&old->ended, task_config_free);
    doubts_clear(&old->writes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OldServer, old_server_clear)

bool old_server_is_watched(const Cluster *cluster, const Pb__SwitchRecord *record)
{
    return *record->endedconfig && !*record->state->alert &&
           cluster_task(cluster, switch_running_task(cluster, record->state->task));
}

static bool open_tasks(OldServer *old, const SwitchRun *run, const Cluster *cluster, GError **error)
{
    const Pb__SwitchRecord *record = run->record;
    const char *task = record->state->task;
    old->running = stored_task_new(cluster, switch_running_task(cluster, task), error);
    old->ended =
        old->running ? task_config_parse(slice_of_string(record->endedconfig), task, error) : NULL;
    if (!old->ended)
        return false;
    old->scope = (SourceScope){old->ended, old->ended->instances->pdata[0]};
    old->writes = doubts_none();
    return true;
}

/* since is zeroed to begin now. */
static bool look(OldServer *old, SwitchRun *run, const BinlogPoint *since, GError **error)
{
    const TaskConfig *running = old->running->config;
    g_autoptr(Db) db = db_connect(&running->target, run->stop, error);
    g_auto(BinlogPoint) end = {0};
    ReadOnlyState state;
    if (!db || !fence_read_state(db, &state, error) || !source_read_end(db, &end, error))
        return false;
    WatchOptions options = {&running->target, source_scope_route,   &old->scope,
                            running->name,    .only_certain = true, .doubts = &old->writes};
    if (!old->watch)
        old->watch = change_watch_new(&options, since->pos.file[0] ? since : &end);
    if (!change_watch_read(old->watch, &end, run->stop, error))
        return false;
    char **alert = &run->record->state->alert;
    if (g_hash_table_size(old->writes.tables) > 0) {
        g_autofree char *table = doubts_describe(&old->writes, running);
        *alert =
            message_printf(run->arena,
                           "something other than replication has written %s on the old server "
                           "%s:%u, and the new server lacks that; `check-data %s` lists the rows",
                           table, running->target.host, running->target.port, running->name);
    } else if (run->record->leftreadonly && !state.is_read_only) {
        *alert = message_printf(run->arena,
                                "the old server %s:%u is no longer read-only, as after a restart",
                                running->target.host, running->target.port);
    }
    if (**alert)
        log_error("%s", switch_notice(run->arena, run->record->state));
    return true;
}

bool old_server_check(SwitchRun *run, GError **error)
{
    g_auto(OldServer) old = {0};
    g_auto(BinlogPoint) since = {0};
    g_autoptr(Cluster) cluster = cluster_load(run->master->store, error);
    return cluster && point_parse(run->record->fencedat, &since, error) &&
           open_tasks(&old, run, cluster, error) && look(&old, run, &since, error);
}

void old_server_watch(SwitchRun *run)
{
    g_auto(OldServer) old = {0};
    g_auto(BinlogPoint) since = {0};
    /* After a restart, all since the fence might be weeks of binlog. */
    if (run->fenced_ms && run->record->state->stage == PB__SWITCH_STAGE__Switched &&
        *run->record->fencedat)
        point_parse(run->record->fencedat, &since, NULL);
    for (bool is_known = false; cancel_sleep(run->stop, is_known ? PERIOD_MS : 0, NULL);
         is_known = true) {
        g_autoptr(Cluster) cluster = cluster_load(run->master->store, NULL);
        if (!cluster || !old_server_is_watched(cluster, run->record) ||
            (!is_known && !open_tasks(&old, run, cluster, NULL)))
            return;
        /* A server that is away is the task's to report. */
        if (look(&old, run, &since, NULL) && *run->record->state->alert)
            run_save(run, NULL);
    }
}
