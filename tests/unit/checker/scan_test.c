/* What a scan keeps beyond its memory, and how fast it goes. */
#include "checker/scan/buckets.h"
#include "checker/scan/pace.h"
#include "checker/scan/tally.h"
#include "tests/unit/unit.h"

enum {
    KEYS = 5000,
    HASHES = 2,
};

static bool note_visit(void *visits, Slice key, G_GNUC_UNUSED const TallyEntry *entry,
                       G_GNUC_UNUSED GError **error)
{
    ((unsigned *)visits)[slice_little_endian(key)]++;
    return true;
}

static void check_tally(size_t budget_bytes)
{
    static const uint64_t HASH[HASHES] = {0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(Tally) tally = tally_new(budget_bytes);
    int surplus[KEYS][HASHES] = {{0}};
    for (int i = 0; i < 3 * KEYS; i++) {
        uint32_t key = (uint32_t)g_rand_int_range(random, 0, KEYS), stored = GUINT32_TO_LE(key);
        int which = g_rand_int_range(random, 0, HASHES);
        Side side = g_rand_boolean(random) ? SIDE_SOURCE : SIDE_TARGET;
        surplus[key][which] += side == SIDE_SOURCE ? 1 : -1;
        Row row = {.key = slice_of(&stored, sizeof stored), .hash = HASH[which]};
        assert_true(tally_add(tally, side, &row, NULL));
    }
    unsigned visits[KEYS] = {0};
    assert_true(tally_drain(tally, note_visit, visits, NULL));
    for (size_t key = 0; key < KEYS; key++)
        assert_int_equal(visits[key], surplus[key][0] != 0 || surplus[key][1] != 0);
}

UNIT_TEST(a_tally_names_each_unequal_key_once_whatever_its_budget)
{
    check_tally(1 << 20);
    check_tally(1 << 16);
    check_tally(1 << 13); /* so that its files are divided again */
}

static void add_size(void *sum, Slice record)
{
    assert_true(record.size == 0 || record.data[record.size - 1] == (uint8_t)record.size);
    *(size_t *)sum += record.size + 1;
}

UNIT_TEST(each_bucket_gives_back_its_own_records)
{
    enum {
        COUNT = 700,
        LONGEST = 5000,
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autoptr(Buckets) buckets = buckets_new(COUNT, NULL);
    size_t added[COUNT] = {0};
    for (int i = 0; i < 5 * COUNT; i++) {
        uint8_t record[LONGEST];
        size_t size = (size_t)g_rand_int_range(random, 0, LONGEST);
        unsigned number = (unsigned)g_rand_int_range(random, 0, COUNT);
        assert_true(buckets_add(buckets, number,
                                slice_of(memset(record, (uint8_t)size, size), size), NULL));
        added[number] += size + 1;
    }
    for (unsigned number = 0; number < COUNT; number++) {
        size_t read = 0;
        assert_true(buckets_read(buckets, number, add_size, &read, NULL));
        assert_int_equal(read, added[number]);
    }
}

UNIT_TEST(keys_keep_their_numbers_whenever_their_order_breaks)
{
    enum {
        TEXTS = 300
    };
    char texts[TEXTS][8];
    for (int i = 0; i < TEXTS; i++)
        g_snprintf(texts[i], sizeof texts[i], "%d", i);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int ordered = 0; ordered < TEXTS / 2; ordered++) {
        g_autoptr(KeyIndex) index = key_index_new();
        int numbers[TEXTS], count = 0;
        memset(numbers, -1, sizeof numbers);
        for (int step = 0; step < TEXTS; step++) {
            int sought = g_rand_int_range(random, 0, TEXTS);
            assert_int_equal(key_index_find(index, slice_of_string(texts[sought])),
                             numbers[sought]);
            int added = step < ordered ? step * 2 : g_rand_int_range(random, 0, TEXTS);
            numbers[added] = numbers[added] < 0 ? count++ : numbers[added];
            assert_int_equal(key_index_add(index, slice_of_string(texts[added])), numbers[added]);
        }
    }
}

UNIT_TEST(chunks_are_sized_to_their_time_and_to_the_rate)
{
    CheckLimits limits = {.chunk_ms = 500};
    assert_int_equal(check_pace_chunk_rows(&limits, 8000, 2000), 2000);
    assert_int_equal(check_pace_chunk_rows(&limits, 8000, 250), 16000);
    assert_int_equal(check_pace_chunk_rows(&limits, 8000, 0), 32000);
    assert_int_equal(check_pace_chunk_rows(&limits, 10, 60000), 10);
    limits.rows_per_second = 300;
    assert_int_equal(check_pace_chunk_rows(&limits, 8000, 250), 150);
    limits.chunk_rows = 7;
    assert_int_equal(check_pace_chunk_rows(&limits, 8000, 250), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tally_names_each_unequal_key_once_whatever_its_budget),
        cmocka_unit_test(each_bucket_gives_back_its_own_records),
        cmocka_unit_test(keys_keep_their_numbers_whenever_their_order_breaks),
        cmocka_unit_test(chunks_are_sized_to_their_time_and_to_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
