#include "syncer/cascades.h"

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
