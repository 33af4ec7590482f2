/* A bucket is a chain of blocks, each of which begins with the place of the one before it. */
#include "checker/scan/buckets.h"

#include "lib/base/scratch.h"

enum {
    BUFFERED_BYTES = 2 << 20, /* of all buckets */
};

typedef struct {
    off_t offset;
    size_t size; /* 0 ends the chain */
} BucketExtent;

struct Buckets {
    FILE *file;
    off_t end;
    unsigned count;
    GString **open; /* each bucket's latest block, which is not in the file yet */
};

static GString *block_after(BucketExtent previous)
{
    return g_string_new_len((const char *)&previous, sizeof previous);
}

Buckets *buckets_new(unsigned count, GError **error)
{
    FILE *file = scratch_open(error);
    if (!file)
        return NULL;
    Buckets *buckets = g_new(Buckets, 1);
    *buckets = (Buckets){file, 0, count, g_new(GString *, count)};
    for (unsigned i = 0; i < count; i++)
        buckets->open[i] = block_after((BucketExtent){0});
    return buckets;
}

void buckets_free(Buckets *buckets)
{
    for (unsigned i = 0; i < buckets->count; i++)
        g_string_free(buckets->open[i], true);
    g_free(buckets->open);
    fclose(buckets->file);
    g_free(buckets);
}

bool buckets_add(Buckets *buckets, unsigned number, Slice record, GError **error)
{
    GString *block = buckets->open[number];
    uint64_t size = GUINT64_TO_LE(record.size);
    g_string_append_len(block, (const char *)&size, sizeof size);
    g_string_append_len(block, (const char *)record.data, (gssize)record.size);
    if (block->len < BUFFERED_BYTES / buckets->count)
        return true;
    if (fwrite(block->str, 1, block->len, buckets->file) != block->len)
        return scratch_fail(error);
    buckets->open[number] = block_after((BucketExtent){buckets->end, block->len});
    buckets->end += (off_t)block->len;
    g_string_free(block, true);
    return true;
}

static BucketExtent visit_block(const GString *block, RecordVisit *visit, void *data)
{
    BucketExtent previous;
    ByteReader reader = byte_reader_of(slice_of(block->str, block->len));
    memcpy(&previous, byte_reader_take(&reader, sizeof previous).data, sizeof previous);
    while (reader.rest.size > 0)
        visit(data, byte_reader_take(&reader, byte_reader_le(&reader, sizeof(uint64_t))));
    return previous;
}

bool buckets_read(Buckets *buckets, unsigned number, RecordVisit *visit, void *data, GError **error)
{
    g_autoptr(GString) block = g_string_new(NULL);
    for (BucketExtent place = visit_block(buckets->open[number], visit, data); place.size > 0;
         place = visit_block(block, visit, data)) {
        g_string_set_size(block, place.size);
        if (fseeko(buckets->file, place.offset, SEEK_SET) != 0 ||
            fread(block->str, 1, block->len, buckets->file) != block->len)
            return scratch_fail(error);
    }
    return true;
}
