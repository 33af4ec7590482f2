#include "target/write/cascades.h"

void cascades_settle_checks(GArray *changes)
{
    /* What is known of the rest of the statement, on the way back from the last change. */
    g_autoptr(GPtrArray) inserted = g_ptr_array_new();
    bool goes_on = true;
    const Change *next = NULL;
    for (guint i = changes->len; i > 0; i--) {
        Change *change = &g_array_index(changes, Change, i - 1);
        if (!change->cascades_logged)
            continue;
        if (change->ends_statement || (next && next->transaction != change->transaction)) {
            g_ptr_array_set_size(inserted, 0);
            goes_on = false;
        }
        next = change;
        bool is_inserted = g_ptr_array_find(inserted, change->binding->target, NULL);
        if (!change->before && !is_inserted)
            g_ptr_array_add(inserted, (gpointer)change->binding->target);
        if (!change->after && (is_inserted || goes_on))
            change->foreign_key_checks = false;
    }
}

guint cascades_find_end(const GPtrArray *changes, guint index)
{
    guint end = index + 1;
    for (; end < changes->len; end++) {
        const Change *change = g_ptr_array_index(changes, end);
        if (!change->follows_parent_delete ||
            (change->after && change->binding->target->fk_group.group))
            break;
    }
    return end;
}

bool cascades_may_disguise(const Change *change)
{
    const Binding *binding = change->binding;
    return !change->after && change->follows_parent_delete && !binding->has_identity &&
           binding->target->cleared_by_cascade;
}

bool cascades_may_take(const Change *change)
{
    return !change->after && change->follows_parent_delete &&
           change->binding->target->deleted_by_cascade && !cascades_may_disguise(change);
}
