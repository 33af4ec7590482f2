#include "syncer/writers/loop.h"

#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "lib/config/task_tables.h"

enum {
    LONGEST_CHAIN = 32 /* of routes that lead on from one another */
};

bool loop_is_closed_by(const TaskConfig *task, const Rules *rules, const Writer *feeder,
                       const char *target_id)
{
    g_auto(TableName) routed = {0};
    if (!task_route(rules, task->meta_schema, &feeder->routed, &routed, NULL) || !routed.schema)
        return false;
    g_autofree char *id = writers_table_id(target_id, &routed);
    return strstr(feeder->upstream, id) != NULL;
}

bool loop_is_in_routes(const TaskConfig *task, const Rules *rules, const TableName *name)
{
    g_auto(TableName) at = {0};
    table_name_set(&at, name->schema, name->table);
    for (unsigned step = 0; step < LONGEST_CHAIN; step++) {
        g_auto(TableName) next = {0};
        if (!task_route(rules, task->meta_schema, &at, &next, NULL) || !next.schema)
            return false;
        table_name_set(&at, next.schema, next.table);
    }
    return true;
}

static bool refuse_feeder(const Writer *feeder, GError **error)
{
    g_autofree char *table = table_name_format(&feeder->routed);
    g_autofree char *task = shell_word(feeder->task);
    error_report(error, ERROR_REPLICATION_LOOP,
                 "replication loop: task %s is writing %s on the source with changes that came "
                 "from this task's target, and this task would send them back",
                 feeder->task, writer_names_a_table(feeder) ? table : "any new table");
    return error_set_hint(error,
                          "end that task first, with `stop-task %s` on its cluster; or give the "
                          "two tasks allow lists that share no table",
                          task);
}

bool loop_check_feeders(const TaskConfig *task, const InstanceConfig *instance,
                        const GPtrArray *feeders, Db *source, Db *target, GError **error)
{
    if (feeders->len == 0 || task->mode == TASK_MODE_FULL)
        return true;
    g_autofree char *target_id = writers_server_id(target, error);
    g_autofree char *source_id = target_id ? writers_server_id(source, error) : NULL;
    const Writer *idle = NULL;
    for (guint i = 0; source_id && i < feeders->len; i++) {
        const Writer *feeder = g_ptr_array_index(feeders, i);
        bool is_self = g_str_equal(feeder->origin, source_id) &&
                       writer_is_subtask(feeder, task->name, instance->source_id);
        if (!feeder->routed.table || is_self ||
            (idle && writer_is_subtask(feeder, idle->task, idle->source_id)) ||
            !loop_is_closed_by(task, instance->rules, feeder, target_id))
            continue;
        bool running = false;
        if (!writer_is_running(feeder, source, &running, error))
            return false;
        if (running)
            return refuse_feeder(feeder, error);
        idle = feeder;
    }
    return source_id != NULL;
}

bool loop_check_own_tables(const SyncerOptions *options, const GArray *writers, Db *target,
                           GError **error)
{
    if (options->task->mode == TASK_MODE_FULL)
        return true;
    g_autofree char *target_id = writers_server_id(target, error);
    for (guint i = 0; target_id && i < writers->len; i++) {
        const Writer *own = &g_array_index(writers, Writer, i);
        if (!g_str_equal(own->origin, target_id) || !writer_names_a_table(own) ||
            !loop_is_in_routes(options->task, options->instance->rules, &own->source))
            continue;
        g_autofree char *table = table_name_format(&own->routed);
        error_report(error, ERROR_REPLICATION_LOOP,
                     "replication loop: the source and the target are one server, and the task "
                     "would replicate its own writes to %s",
                     table);
        return error_set_hint(error, "route the tables to other names, and leave those out of the "
                                     "block-allow-list");
    }
    return target_id != NULL;
}
