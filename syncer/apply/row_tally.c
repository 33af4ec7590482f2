#include "syncer/apply/row_tally.h"

void row_tally_init(RowTally *tally)
{
    *tally = (RowTally){table_name_map_new(g_free), false};
}

void row_tally_clear(RowTally *tally)
{
    g_hash_table_unref(tally->growth);
}

int64_t *row_tally_of(RowTally *tally, const TableName *target)
{
    int64_t *growth = g_hash_table_lookup(tally->growth, target);
    if (!growth) {
        growth = g_new0(int64_t, 1);
        g_hash_table_insert(tally->growth, table_name_copy(target), growth);
    }
    return growth;
}

void row_tally_add(RowTally *tally, const Batch *batch, bool applied)
{
    if (!tally)
        return;
    tally->spoiled |= !applied;
    for (guint i = 0; applied && i < batch->changes->len; i++) {
        const Change *change = &g_array_index(batch->changes, Change, i);
        if (change->binding)
            *row_tally_of(tally, &change->binding->target->name) +=
                !change->before - !change->after;
    }
}
