#include "target/write/regroup.h"

#include <stdlib.h>

#include "target/row/row_sql.h"

static bool may_move(const Change *change)
{
    const Binding *binding = change->binding;
    return binding && change->after && !change->partial && !change->may_be_gone &&
           binding->target->transactional &&
           (!binding->target->fk_group.group || binding->target->fk_group.rank) &&
           !binding_row_has_enum_error(binding, change->after);
}

/* An upsert needs a value for each of the target's columns, and counts an unchanged row as new. */
bool regroup_is_plain_update(const Change *change)
{
    const Binding *binding = change->binding;
    return may_move(change) && change->before && !binding->has_extras &&
           row_sql_has_identity(binding, change->before) &&
           cells_equal(binding->indexed, change->before, change->after) &&
           !binding_rows_equal(binding, change->before, change->after);
}

static int compare_changes(const void *a, const void *b)
{
    const Change *left = *(const Change *const *)a;
    const Change *right = *(const Change *const *)b;
    const TargetTable *ours = left->binding->target;
    const TargetTable *theirs = right->binding->target;
    if (!left->before != !right->before)
        return left->before ? 1 : -1;
    if (ours->fk_group.rank != theirs->fk_group.rank)
        return ours->fk_group.rank < theirs->fk_group.rank ? -1 : 1;
    if (ours != theirs)
        return ours->id < theirs->id ? -1 : 1;
    return (left > right) - (left < right);
}

void regroup(GPtrArray *changes)
{
    guint first = 0;
    for (guint i = 0; i <= changes->len; i++) {
        const Change *change = i < changes->len ? g_ptr_array_index(changes, i) : NULL;
        if (change && (change->before ? regroup_is_plain_update(change) : may_move(change)))
            continue;
        if (i - first > 1)
            qsort(changes->pdata + first, i - first, sizeof(gpointer), compare_changes);
        first = i + 1;
    }
}
