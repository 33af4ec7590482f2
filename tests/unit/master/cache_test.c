#include "master/store/etcd/cache.h"

#include "tests/unit/unit.h"

/* Whether it has a copy for that term. If not, reads the store as a leader would, and calls
 * meanwhile, which may be NULL, before the reply arrives. */
static bool hits(Cache *cache, uint64_t term, void (*meanwhile)(Cache *cache))
{
    g_autoptr(Arena) arena = arena_new();
    uint64_t version = 0;
    g_autoptr(GArray) found = cache_read(cache, term, "b", arena, &version);
    if (found) {
        assert_int_equal(found->len, 1);
        assert_string_equal(g_array_index(found, StoreEntry, 0).key, "b");
        return true;
    }
    const StoreEntry all[] = {{"a", slice_of_string("1")}, {"b", slice_of_string("")}};
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(StoreEntry));
    g_array_append_vals(entries, all, G_N_ELEMENTS(all));
    if (meanwhile)
        meanwhile(cache);
    cache_fill(cache, term, version, entries);
    return false;
}

UNIT_TEST(a_copy_lasts_for_one_term_and_until_a_write)
{
    Cache *cache = cache_new();
    assert_false(hits(cache, 1, NULL));
    assert_true(hits(cache, 1, NULL));
    assert_false(hits(cache, 0, NULL));
    assert_false(hits(cache, 0, NULL));
    assert_false(hits(cache, 2, NULL));
    assert_true(hits(cache, 2, NULL));

    cache_begin_write(cache);
    assert_false(hits(cache, 2, NULL));
    assert_false(hits(cache, 2, cache_end_write));
    assert_false(hits(cache, 2, cache_begin_write));
    cache_end_write(cache);
    assert_false(hits(cache, 2, NULL));
    assert_true(hits(cache, 2, NULL));
    cache_free(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_lasts_for_one_term_and_until_a_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
