#include "master/switchover/servers.h"

#include "lib/base/fault.h"
#include "master/objects/objects.h"
#include "meta/schema/connection_lock.h"

enum {
    LOCK_WAIT_SECONDS = 10
};

SwitchServer *switch_server_new(const Pb__SwitchRecord *record, const char *source_id,
                                const DbConfig *config)
{
    /* A server has the same lock in both directions. */
    bool back = record->state->options->back;
    const char *role = !back ? source_id : *source_id ? "" : record->nextsource;
    g_autofree char *name = g_strconcat("switch/", role, NULL);
    g_autoptr(TaskConfig) task =
        task_config_parse(slice_of_string(record->forwardconfig), record->state->task, NULL);
    SwitchServer *server = g_new(SwitchServer, 1);
    *server = (SwitchServer){
        .source_id = source_id,
        .label = *source_id ? g_strconcat("source ", source_id, NULL) : g_strdup("target"),
        .config = config,
        .lock_owner = meta_new(task ? task->meta_schema : "", record->state->task, name),
        .threads = ARRAY_OF(uint64_t)};
    return server;
}

void switch_server_free(SwitchServer *server)
{
    g_clear_pointer(&server->db, db_close);
    g_clear_pointer(&server->control, db_close);
    meta_free(server->lock_owner);
    g_array_unref(server->threads);
    g_free(server->label);
    g_free(server);
}

bool switch_server_blame(const SwitchServer *server, GError **error)
{
    g_prefix_error(error, "%s: ", server->label);
    return false;
}

static bool note_thread(SwitchServer *server, GError **error)
{
    g_autoptr(DbResult) row = db_query(server->db, error, "SELECT CONNECTION_ID()");
    if (!row || !db_result_next(row))
        return false;
    uint64_t id = db_result_number(row, 0);
    g_array_append_val(server->threads, id);
    return true;
}

bool switch_server_claim(SwitchServer *server, Cancel *cancel, Cancel *control_cancel,
                         GError **error)
{
    const Meta *owner = server->lock_owner;
    g_clear_pointer(&server->control, db_close);
    g_clear_pointer(&server->db, db_close);
    Db *db = server->db = db_connect(server->config, cancel, error);
    bool claimed = db && connection_lock_break(owner, db, CONNECTION_CONTROL, false, error) &&
                   connection_lock_break(owner, db, CONNECTION_STATEMENT, false, error) &&
                   connection_lock_take(owner, db, CONNECTION_STATEMENT, error) &&
                   db_limit_lock_wait(db, LOCK_WAIT_SECONDS, error) && note_thread(server, error);
    if (claimed && control_cancel) {
        server->control = db_connect(server->config, control_cancel, error);
        claimed = server->control &&
                  connection_lock_take(owner, server->control, CONNECTION_CONTROL, error);
    }
    return claimed || switch_server_blame(server, error);
}

bool switch_server_override(SwitchServer *server, const char *sql, GError **error)
{
    return connection_lock_break(server->lock_owner, server->control, CONNECTION_STATEMENT, false,
                                 error) &&
           db_exec(server->control, error, "%s", sql);
}

bool switch_server_run(const SwitchServer *server, const char *action, const char *sql,
                       GError **error)
{
    if (!object_sql_run(server->db, sql, error)) {
        g_prefix_error(error, "%s: ", action);
        return switch_server_blame(server, error);
    }
    fault_point("switch-step");
    return true;
}
