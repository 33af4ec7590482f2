#include "lib/base/error.h"
#include "meta/progress/applied_set.h"
#include "tests/unit/unit.h"

enum {
    TRANSACTIONS = 300,
    LANES = 4
};

static TransactionId id_of(unsigned number)
{
    static const GtidKind KINDS[] = {GTID_NONE, GTID_MYSQL, GTID_MYSQL, GTID_MARIADB};
    TransactionId id = {.file = number < 150 ? "bin.000001" : "bin.000002",
                        .start = (1ULL << 32) + (uint64_t)(number % 150) * 70};
    id.end = id.start + 70;
    id.gtid = (Gtid){.kind = KINDS[number / 5 % 4], .uuid = {number / 5 % 4}, .number = number + 1};
    return id;
}

static BinlogPoint point_at(uint64_t offset)
{
    return (BinlogPoint){.pos = {1, "bin.000002", offset}, .server_uuid = "s"};
}

UNIT_TEST(merged_lists_hold_exactly_what_the_lanes_applied)
{
    for (guint32 seed = 0; seed < 50; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        int lane_of[TRANSACTIONS];
        for (int i = 0; i < TRANSACTIONS; i++)
            lane_of[i] = g_rand_int_range(random, 0, LANES + 1); /* the last did not commit */
        g_autoptr(AppliedSet) all = applied_set_new(NULL);
        for (int lane = 0; lane < LANES; lane++) {
            BinlogPoint horizon = point_at(lane == 1 ? 900 : 500);
            g_autoptr(AppliedSet) set = applied_set_new(&horizon);
            for (unsigned i = TRANSACTIONS; i-- > 0;) {
                TransactionId id = id_of(i);
                if (lane_of[i] == lane)
                    applied_set_add(set, &id);
            }
            g_autofree char *text = applied_set_format(set);
            assert_true(applied_set_merge_text(all, text, NULL));
        }
        for (unsigned i = 0; i < TRANSACTIONS; i++) {
            TransactionId id = id_of(i);
            assert_int_equal(applied_set_contains(all, &id), lane_of[i] < LANES);
        }
        BinlogPoint before = point_at(899);
        BinlogPoint at = point_at(900);
        assert_false(applied_set_is_spent(all, &before));
        assert_true(applied_set_is_spent(all, &at));
    }
}

UNIT_TEST(the_stored_form_is_read_and_a_damaged_one_refused)
{
    static const char *const HEAD =
        "{\"server\":\"s\",\"horizon\":\"bin.000001:400\",\"gtids\":null,\"origins\":";
    g_autoptr(AppliedSet) set = applied_set_new(NULL);
    g_autofree char *good = g_strconcat(HEAD, "{\"bin.000001\":\"100+50 50+100 \"}}", NULL);
    assert_true(applied_set_merge_text(set, good, NULL));
    assert_true(applied_set_contains(set, &(TransactionId){.file = "bin.000001", .start = 200}));
    assert_false(applied_set_contains(set, &(TransactionId){.file = "bin.000001", .start = 150}));

    static const char *const DAMAGED[] = {"", "[]}", "{\"f\":7}}", "{\"f\":\"1+\"}}",
                                          "{\"f\":\"1 2 \"}}"};
    for (size_t i = 0; i < G_N_ELEMENTS(DAMAGED); i++) {
        g_autofree char *text = g_strconcat(HEAD, DAMAGED[i], NULL);
        g_autoptr(GError) error = NULL;
        assert_false(applied_set_merge_text(set, text, &error));
        assert_true(error_is(error, ERROR_META_CORRUPT));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merged_lists_hold_exactly_what_the_lanes_applied),
        cmocka_unit_test(the_stored_form_is_read_and_a_damaged_one_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
