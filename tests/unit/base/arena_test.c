#include "lib/base/arena.h"
#include "tests/unit/unit.h"

/* The rounds grow into the larger blocks, shrink out of them, and come back. */
UNIT_TEST(allocations_never_overlap)
{
    static const size_t TOTALS[] = {1 << 20, 12 << 20, 5 << 20, 1000, 9 << 20};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(Arena) arena = arena_new();
    for (size_t round = 0; round < G_N_ELEMENTS(TOTALS); round++) {
        g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(Slice));
        while (arena_used(arena) < TOTALS[round]) {
            size_t size = (size_t)g_rand_int_range(random, 1, 36000);
            Slice piece = slice_of(memset(arena_alloc(arena, size), (int)pieces->len, size), size);
            g_array_append_val(pieces, piece);
        }
        for (guint i = 0; i < pieces->len; i++) {
            Slice piece = g_array_index(pieces, Slice, i);
            assert_int_equal(piece.data[0], (uint8_t)i);
            assert_memory_equal(piece.data, piece.data + 1, piece.size - 1);
        }
        arena_reset(arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(allocations_never_overlap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
