#include "shard/model/group_manual.h"

#include "lib/base/error.h"

Pb__ShardStretch *group_find_own_change(const Group *group, const char *source,
                                        const TableName *name)
{
    for (guint i = 0; i < group->stretches->len; i++) {
        Pb__ShardStretch *stretch = group->stretches->pdata[i];
        if (stretch->change && stretch->level <= group->head->done &&
            g_str_equal(stretch->source, source) && g_str_equal(stretch->schema, name->schema) &&
            g_str_equal(stretch->table, name->table))
            return stretch;
    }
    return NULL;
}

bool group_release_own_change(Group *group, Pb__ShardStretch *stretch, bool skip, GError **error)
{
    if (skip && g_str_equal(stretch->change->id, group->head->busy_change))
        group_finish_own_change(group, stretch);
    else if (skip)
        stretch->change = NULL;
    else if (group_next_own_change(group, stretch->source) == stretch)
        group_begin_own_change(group, stretch);
    else
        return error_set(error, ERROR_NOT_READY,
                         "earlier rows or changes have to be applied first");
    return true;
}

bool group_withdraw(Group *group, const GPtrArray *sources, const Pb__Shard *shard)
{
    g_autoptr(GPtrArray) leaving = g_ptr_array_new();
    bool others_wait = false;
    for (guint i = 0; i < group->stretches->len; i++) {
        Pb__ShardStretch *stretch = group->stretches->pdata[i];
        if (stretch->level != group->head->done + 1)
            continue;
        if (shard ? stretch->lineage == shard->lineage
                  : g_ptr_array_find_with_equal_func((GPtrArray *)sources, stretch->source,
                                                     g_str_equal, NULL))
            g_ptr_array_add(leaving, stretch);
        else
            others_wait = true;
    }
    if (!others_wait) {
        group_skip_for_arrived(group);
        return false;
    }
    for (guint i = 0; i < leaving->len; i++) {
        Pb__ShardStretch *stretch = leaving->pdata[i];
        stretch->level--;
        stretch->arrival = false;
    }
    group_tidy(group);
    return true;
}
