#include "syncer/plan/batch.h"

enum {
    PLAN_BYTES_PER_CHANGE = 160
};

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);
    batch->arena = arena_new();
    batch->changes = ARRAY_OF(Change);
    batch->transactions = ARRAY_OF(TransactionId);
    return batch;
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    arena_free(batch->arena);
    g_array_unref(batch->changes);
    g_array_unref(batch->transactions);
    binlog_point_clear(&batch->start);
    binlog_point_clear(&batch->end);
    g_free(batch);
}

void batch_empty(Batch *batch)
{
    batch->kept_bytes = MAX(batch->kept_bytes, batch_bytes(batch));
    arena_reset(batch->arena);
    g_array_set_size(batch->changes, 0);
    g_array_set_size(batch->transactions, 0);
}

void batch_trim(Batch *batch, size_t limit)
{
    if (batch->kept_bytes <= limit || batch_bytes(batch) > 0)
        return;
    batch->kept_bytes = 0;
    arena_reset(batch->arena); /* this round has used no block, so none is kept */
    g_free(g_array_steal(batch->changes, NULL));
    g_free(g_array_steal(batch->transactions, NULL));
}

size_t batch_bytes(const Batch *batch)
{
    return arena_used(batch->arena) + batch->transactions->len * sizeof(TransactionId) +
           batch->changes->len * (sizeof(Change) + PLAN_BYTES_PER_CHANGE);
}

void batch_add_transaction(Batch *batch, const TransactionId *id)
{
    guint count = batch->transactions->len;
    const char *file =
        count ? g_array_index(batch->transactions, TransactionId, count - 1).file : "";
    TransactionId copy = *id;
    copy.file =
        strcmp(file, id->file) == 0 ? file : arena_string(batch->arena, slice_of_string(id->file));
    g_array_append_val(batch->transactions, copy);
}
