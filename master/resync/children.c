#include "master/resync/children.h"

#include "meta/records/writers.h"

static bool cascades_at_all(const ForeignKey *key)
{
    return key->on_delete || key->on_update;
}

static bool has_parent_among(const GPtrArray *resyncs, const GArray *cascades,
                             const TableName *name)
{
    FOR_EACH_ELEMENT (const ForeignKey, key, cascades)
        if (cascades_at_all(key) && table_name_equal(&key->child, name) &&
            !table_name_equal(&key->parent, name) && resync_list_find(resyncs, &key->parent))
            return true;
    return false;
}

/* In a cycle of foreign keys, any table may go first. */
GPtrArray *children_put_off(const GPtrArray *resyncs, const GArray *cascades)
{
    GPtrArray *due = g_ptr_array_new();
    FOR_EACH (Resync, resync, resyncs)
        if (!has_parent_among(resyncs, cascades, &resync->target))
            g_ptr_array_add(due, resync);
    if (due->len == 0)
        g_ptr_array_add(due, resyncs->pdata[0]);
    return due;
}

static bool is_written_by_task(const ResyncRound *round, const TableName *table, bool *written,
                               GError **error)
{
    g_autoptr(GPtrArray) writers = writers_read(round->claim.db, table, error);
    for (guint i = 0; writers && i < writers->len; i++)
        *written |= writer_is_of_task(writers->pdata[i], round->meta) &&
                    writer_names_a_table(writers->pdata[i]);
    return writers != NULL;
}

/* A cascade into the table itself may have moved a wrong row into a range that was compared. */
GArray *children_list(const ResyncRound *round, const GArray *cascades, const Resync *resync,
                      bool repaired, Arena *arena, GError **error)
{
    g_autoptr(GArray) requests = ARRAY_OF(Resync);
    FOR_EACH_ELEMENT (const ForeignKey, key, cascades) {
        bool follows =
            table_name_equal(&key->parent, &resync->target)
                ? cascades_at_all(key)
                : repaired && key->on_update && table_name_equal(&key->child, &resync->target);
        bool written = false;
        if (follows && !is_written_by_task(round, &key->child, &written, error))
            return NULL;
        if (!written)
            continue;
        g_autofree char *parent = table_name_format(&key->parent);
        g_autofree char *reason = g_strdup_printf("changes to %s cascade into it", parent);
        Resync request = {.target = key->child,
                          .source_id = resync->source_id,
                          .reason = arena_string(arena, slice_of_string(reason))};
        g_array_append_val(requests, request);
    }
    return g_steal_pointer(&requests);
}
