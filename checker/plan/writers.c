/* Protects the extra rows of tables that other tasks write too. This is for a check with no
 * cluster, which does not ask the target at each finding. */
#include "meta/records/writers.h"
#include "checker/plan/plan.h"

static void spare_shared(CheckPlan *plan, const Meta *meta, const Db *target,
                         const GPtrArray *writers)
{
    g_autoptr(GHashTable) suspects = string_map_new(NULL);
    FOR_EACH (const Writer, writer, writers)
        if (!writer_is_of_task(writer, meta))
            g_hash_table_add(suspects, writers_table_id("", &writer->routed));
    FOR_EACH (CheckTable, table, plan->tables) {
        g_autofree char *id = writers_table_id("", &table->name);
        if (!table->keeps_rows && g_hash_table_contains(suspects, id) &&
            writers_find_other(writers, meta, target, &table->name))
            table->keeps_rows = "the target has another writer of this table on record";
    }
}

bool check_plan_spare_shared(CheckPlan *plan, const TaskConfig *task, Cancel *cancel,
                             GError **error)
{
    g_autoptr(Db) target = db_connect(&task->target, cancel, error);
    g_autoptr(GPtrArray) writers = target ? writers_read(target, NULL, error) : NULL;
    if (!writers)
        return false;
    g_autoptr(Meta) meta = meta_of_task(task, "");
    /* A file whose task has never run there, such as sync-diff-inspector's, says itself what the
     * table is to hold. */
    bool has_run = false;
    for (guint i = 0; i < writers->len; i++)
        has_run |= writer_is_of_task(writers->pdata[i], meta);
    if (has_run)
        spare_shared(plan, meta, target, writers);
    return true;
}
