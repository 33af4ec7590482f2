#include "shard/model/group_manual.h"

#include "lib/base/error.h"

Pb__ShardDeferredRange *group_find_own_change(const Group *group, const char *source,
                                              const TableName *name)
{
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges)
        if (range->change && range->version <= group->head->done &&
            g_str_equal(range->source, source) && g_str_equal(range->schema, name->schema) &&
            g_str_equal(range->table, name->table))
            return range;
    return NULL;
}

bool group_release_own_change(Group *group, Pb__ShardDeferredRange *range, bool skip,
                              GError **error)
{
    if (skip && g_str_equal(range->change->id, group->head->busy_change))
        group_finish_own_change(group, range);
    else if (skip)
        range->change = NULL;
    else if (group_next_own_change(group, range->source) == range)
        group_begin_own_change(group, range);
    else
        return error_set(error, ERROR_NOT_READY,
                         "earlier rows or changes have to be applied first");
    return true;
}

bool group_withdraw(Group *group, const GPtrArray *sources, const Pb__Shard *shard)
{
    g_autoptr(GPtrArray) leaving = g_ptr_array_new();
    bool others_wait = false;
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges) {
        if (range->version != group->head->done + 1)
            continue;
        if (shard ? range->lineage == shard->lineage
                  : g_ptr_array_find_with_equal_func((GPtrArray *)sources, range->source,
                                                     g_str_equal, NULL))
            g_ptr_array_add(leaving, range);
        else
            others_wait = true;
    }
    if (!others_wait) {
        group_skip_for_arrived(group);
        return false;
    }
    FOR_EACH (Pb__ShardDeferredRange, range, leaving) {
        range->version--;
        range->arrival = false;
    }
    group_tidy(group);
    return true;
}
