/* Rechecking a batch with no index reads the whole table, so many batches would take quadratic
 * time. A BulkRecheck takes any number of suspects, reads the table just once more, and decides the
 * suspects that have not changed. Suspects and rows meet in buckets that are small enough for
 * memory. */
#include <xxhash.h>

#include "checker/read/excuses.h"
#include "checker/scan/buckets.h"
#include "checker/scan/check_private.h"

enum {
    BUCKET_BYTES = 4 << 20,
    BUCKET_SEED = 1 << 20, /* unlike a KeyIndex's, whose slots would else cluster */
    ROWS_PER_PAYMENT = 256,
};

struct BulkRecheck {
    Scanner *scanner;
    CheckChunk *chunk;
    unsigned bucket_count;
    Buckets *suspects; /* a TallyEntry, and then its key */
    Buckets *rows;     /* as row_pack has them */
    GString *record;
    uint64_t rows_read;
    Excuses excuses;
};

BulkRecheck *bulk_recheck_new(Scanner *scanner, CheckChunk *chunk, uint64_t table_bytes,
                              GError **error)
{
    unsigned count = (unsigned)(table_bytes / BUCKET_BYTES) + 1;
    Buckets *suspects = buckets_new(count, error);
    if (!suspects)
        return NULL;
    BulkRecheck *bulk = g_new(BulkRecheck, 1);
    *bulk = (BulkRecheck){scanner, chunk, count, suspects, .record = g_string_new(NULL)};
    return bulk;
}

void bulk_recheck_free(BulkRecheck *bulk)
{
    buckets_free(bulk->suspects);
    g_clear_pointer(&bulk->rows, buckets_free);
    excuses_clear(&bulk->excuses);
    g_string_free(bulk->record, true);
    g_free(bulk);
}

static bool file_record(BulkRecheck *bulk, Buckets *buckets, Slice key, GError **error)
{
    uint64_t hash = XXH3_64bits_withSeed(key.data, key.size, BUCKET_SEED);
    return buckets_add(buckets, (unsigned)(hash % bulk->bucket_count),
                       slice_of(bulk->record->str, bulk->record->len), error);
}

bool bulk_recheck_add(BulkRecheck *bulk, Slice key, const TallyEntry *entry, GError **error)
{
    g_string_append_len(g_string_truncate(bulk->record, 0), (const char *)entry, sizeof *entry);
    g_string_append_len(bulk->record, (const char *)key.data, (gssize)key.size);
    return file_record(bulk, bulk->suspects, key, error);
}

static bool file_row(void *data, const Row *row, GError **error)
{
    BulkRecheck *bulk = data;
    const Check *check = bulk->scanner->check;
    row_pack(row, g_string_truncate(bulk->record, 0));
    return file_record(bulk, bulk->rows, row->key, error) &&
           (++bulk->rows_read % ROWS_PER_PAYMENT > 0 ||
            check_pay(check, bulk->chunk->run->table, ROWS_PER_PAYMENT, error));
}

static bool read_step(Scanner *scanner, void *data, GError **error)
{
    BulkRecheck *bulk = data;
    const CheckTable *table = bulk->chunk->run->table;
    g_clear_pointer(&bulk->rows, buckets_free);
    bulk->rows = buckets_new(bulk->bucket_count, error);
    for (unsigned i = 0; bulk->rows && i < check_table_part_count(table); i++)
        if (!scanner_give_way(scanner, table, 0, error) ||
            !readers_read(scanner->readers, table, check_table_nth_part(table, i),
                          &(Selection){.whole = true}, file_row, bulk, error))
            return false;
    excuses_clear(&bulk->excuses);
    return bulk->rows && excuses_read(&bulk->excuses, table, scanner->readers, error);
}

bool bulk_recheck_read(BulkRecheck *bulk, int64_t seen_ms, GError **error)
{
    const Check *check = bulk->scanner->check;
    int64_t wait_ms = seen_ms + check->options.judge.calm_ms - clock_now_ms();
    return cancel_sleep(check->stop, MAX(wait_ms, 0), error) &&
           scanner_attempt(bulk->scanner, read_step, bulk, error);
}

typedef struct {
    TallyEntry scanned;
    RowList lists[SIDE_COUNT];
} BucketSuspect;

/* One bucket. */
typedef struct {
    Arena *arena;
    Arena *scratch; /* for a row that may be no suspect's */
    KeyIndex *keys;
    GArray *suspects; /* by the keys' numbers */
} BucketRecheck;

static void take_suspect(void *data, Slice record)
{
    BucketRecheck *bucket = data;
    BucketSuspect suspect = {0};
    ByteReader reader = byte_reader_of(record);
    memcpy(&suspect.scanned, byte_reader_take(&reader, sizeof(TallyEntry)).data,
           sizeof(TallyEntry));
    key_index_add(bucket->keys, arena_copy(bucket->arena, reader.rest));
    g_array_append_val(bucket->suspects, suspect);
}

static void take_row(void *data, Slice record)
{
    BucketRecheck *bucket = data;
    arena_reset(bucket->scratch);
    const Row *row = row_unpack(record, bucket->scratch);
    int number = key_index_find(bucket->keys, row->key);
    if (number >= 0)
        row_list_add(
            &g_array_index(bucket->suspects, BucketSuspect, number).lists[row->part->server->side],
            row, bucket->arena);
}

static bool recheck_bucket(BulkRecheck *bulk, unsigned number, TallyVisit *moved, void *data,
                           GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Arena) scratch = arena_new();
    g_autoptr(KeyIndex) keys = key_index_new();
    g_autoptr(GArray) all = ARRAY_OF(BucketSuspect);
    BucketRecheck bucket = {arena, scratch, keys, all};
    if (!buckets_read(bulk->suspects, number, take_suspect, &bucket, error) ||
        !buckets_read(bulk->rows, number, take_row, &bucket, error))
        return false;
    for (guint i = 0; i < all->len; i++) {
        const BucketSuspect *suspect = &g_array_index(all, BucketSuspect, i);
        RowList expected = suspect->lists[SIDE_SOURCE], actual = suspect->lists[SIDE_TARGET];
        Verdict verdict = excuses_verdict(&bulk->excuses, expected, actual);
        bool calm = rows_mark_equal(suspect->scanned.marks[SIDE_SOURCE], expected.mark) &&
                    rows_mark_equal(suspect->scanned.marks[SIDE_TARGET], actual.mark);
        if (!(calm || (verdict.kind == VERDICT_EQUAL && expected.mark.count <= 1)
                  ? scanner_take_verdict(bulk->scanner, bulk->chunk, &verdict, error)
                  : moved(data, key_index_at(keys, i), &suspect->scanned, error)))
            return false;
    }
    return cancel_check(bulk->scanner->check->stop, error);
}

bool bulk_recheck_judge(BulkRecheck *bulk, TallyVisit *moved, void *data, GError **error)
{
    for (unsigned i = 0; i < bulk->bucket_count; i++)
        if (!recheck_bucket(bulk, i, moved, data, error))
            return false;
    return true;
}
