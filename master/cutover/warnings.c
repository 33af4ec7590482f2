/* The warnings that the task has stored. Each says that rows or a definition may differ, so an
 * equal check and the inspection settle it, unless they leave out a table that it may be about. */
#include "meta/records/warnings.h"

#include "lib/rpc/message.h"
#include "master/cutover/inspection.h"
#include "meta/schema/migration.h"
#include "shard/model/group_store.h"

/* NULL if there is none. */
static const char *find_partial_table(const Inspection *inspection, const char *warning)
{
    for (guint i = 0; inspection && i < inspection->partial->len; i++)
        if (strstr(warning, inspection->partial->pdata[i]) ||
            g_str_equal(warning, WARNINGS_OVERFLOW))
            return inspection->partial->pdata[i];
    return NULL;
}

static void report(const Cutover *cutover, const Inspection *inspection, const char *source_id,
                   const char *warning)
{
    char *text = message_printf(cutover->arena, "source %s: %s", source_id, warning);
    MESSAGE_APPEND(cutover->arena, cutover->reply, storedwarnings, text);
    if (inspection && g_str_has_suffix(warning, WARNING_JSON_TYPES))
        inspection_object(inspection, OBSTACLE_WARNING,
                          "accept it if the application writes those documents as text, which has "
                          "no such types",
                          "the check cannot settle this warning of %s", text);
    const char *table = find_partial_table(inspection, warning);
    if (table)
        inspection_object(inspection, OBSTACLE_WARNING,
                          "have the task's check-data section cover the whole table",
                          "the check leaves out some or all of %s, so it cannot settle this "
                          "warning of %s",
                          table, text);
}

static bool list_of_source(const Cutover *cutover, Db *target, const Inspection *inspection,
                           const char *source_id, GError **error)
{
    const TaskConfig *task = cutover->task->config;
    g_autoptr(Warnings) warnings = warnings_new(task->meta_schema, task->name, source_id);
    g_autoptr(GPtrArray) texts = strings_new();
    if (!warnings_load(warnings, target, error))
        return false;
    warnings_list(warnings, texts);
    for (guint i = 0; i < texts->len; i++)
        report(cutover, inspection, source_id, texts->pdata[i]);
    return true;
}

/* Merging keeps its own, with each merged table. */
static bool list_of_shards(const Cutover *cutover, const GroupStore *store,
                           const Inspection *inspection, GError **error)
{
    g_autoptr(GPtrArray) tables = group_store_list(store, GROUPS_WITH_LOSSES, NULL, error);
    for (guint i = 0; tables && i < tables->len; i++) {
        g_autoptr(Group) group = group_store_load(store, tables->pdata[i], error);
        if (!group)
            return false;
        FOR_EACH (const Pb__ShardLoss, loss, group->losses) {
            for (size_t n = 0; n < loss->n_warnings; n++)
                report(cutover, inspection, loss->source, loss->warnings[n]);
            if (loss->n_overflows > 0)
                report(cutover, inspection, loss->source, WARNINGS_OVERFLOW);
        }
    }
    return tables != NULL;
}

bool cutover_list_warnings(const Cutover *cutover, Db *target, const Inspection *inspection,
                           GError **error)
{
    const TaskConfig *task = cutover->task->config;
    bool exists = false;
    if (!meta_schema_open(target, task->meta_schema, &exists, error))
        return false;
    if (!exists)
        return true;
    g_autoptr(Meta) meta = meta_of_task(task, "");
    bool listed = true;
    for (guint i = 0; listed && i < task->instances->len; i++) {
        const InstanceConfig *instance = task->instances->pdata[i];
        listed = list_of_source(cutover, target, inspection, instance->source_id, error);
    }
    listed = listed && list_of_shards(cutover, &(GroupStore){meta, target}, inspection, error);
    if (!listed)
        g_prefix_error(error, "read the task's warnings from the target: ");
    return listed;
}
