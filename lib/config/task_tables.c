#include "lib/config/task_tables.h"

TaskTables task_tables_of(const TaskConfig *task, const InstanceConfig *instance)
{
    return (TaskTables){instance->rules, task->meta_schema,
                        task->mode == TASK_MODE_FULL ? &instance->copy : NULL, NULL};
}

bool name_is_meta(const char *meta_schema, const TableName *routed)
{
    return strcmp(routed->schema, meta_schema) == 0 &&
           (!routed->table || g_str_has_prefix(routed->table, META_TABLE_PREFIX));
}

bool task_tables_route(const TaskTables *tables, const TableName *name, TableName *routed,
                       TableChoice *choice, GError **error)
{
    bool listed = false;
    if (!rules_include(tables->rules, name, &listed, error) ||
        (listed && tables->selection &&
         !copy_config_selects(tables->selection, name, &listed, error)))
        return false;
    TableChoice made =
        !listed ? LEFT_OUT_BY_LISTS
        : tables->present && rules_online_leaves_out(tables->rules, name, *tables->present)
            ? LEFT_OUT_AS_ONLINE_DDL
            : TABLE_TAKEN;
    if (made == TABLE_TAKEN && !rules_route(tables->rules, name, routed, error))
        return false;
    if (made == TABLE_TAKEN && name_is_meta(tables->meta_schema, routed)) {
        table_name_set(routed, NULL, NULL);
        made = LEFT_OUT_AS_META;
    }
    if (choice)
        *choice = made;
    return true;
}

bool task_route(const Rules *rules, const char *meta_schema, const TableName *name,
                TableName *routed, GError **error)
{
    return task_tables_route(&(TaskTables){rules, .meta_schema = meta_schema}, name, routed, NULL,
                             error);
}
