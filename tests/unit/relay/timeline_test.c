#include "tests/unit/unit.h"

#include "relay/store/timeline.h"

enum {
    HOUR_MS = 3600000
};

static BinlogPos at(uint64_t offset)
{
    return (BinlogPos){.suffix = 1, .file = "bin.000001", .offset = offset};
}

static int64_t bound(const Timeline *timeline, uint64_t offset, int64_t estimate_ms)
{
    BinlogPos pos = at(offset);
    return timeline_bound(timeline, &pos, estimate_ms);
}

static void note(Timeline *timeline, uint64_t offset, bool quiet, int64_t now_ms)
{
    BinlogPos pos = at(offset);
    timeline_note(timeline, &pos, quiet, now_ms);
}

UNIT_TEST(a_wrong_timestamp_is_held_between_the_last_heartbeat_and_the_arrival)
{
    g_autofree Timeline *timeline = g_new0(Timeline, 1);
    note(timeline, 100, false, 1000);
    note(timeline, 100, true, 9000);
    assert_int_equal(bound(timeline, 100, -HOUR_MS), 9000);
    assert_int_equal(bound(timeline, 100, HOUR_MS), 9000);
    note(timeline, 200, false, 10000);
    assert_int_equal(bound(timeline, 100, -HOUR_MS), 9000);
    assert_int_equal(bound(timeline, 100, HOUR_MS), 10000);
    assert_int_equal(bound(timeline, 100, 9500), 9500);
    assert_int_equal(bound(timeline, 50, -HOUR_MS), -HOUR_MS); /* a backlog from before the start */
}

UNIT_TEST(a_right_timestamp_is_never_changed_however_long_the_history)
{
    enum {
        TRANSACTIONS = 20000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree Timeline *timeline = g_new0(Timeline, 1);
    g_autofree int64_t *committed_ms = g_new(int64_t, TRANSACTIONS);
    int64_t now_ms = 1;
    for (unsigned i = 0; i < TRANSACTIONS; i++) {
        committed_ms[i] = now_ms += g_rand_int_range(random, 0, 700);
        note(timeline, i + 1, false, now_ms);
        if (g_rand_int_range(random, 0, 5) == 0)
            note(timeline, i + 1, true, now_ms += 2000);
    }
    for (unsigned i = 0; i < TRANSACTIONS; i++)
        assert_int_equal(bound(timeline, i, committed_ms[i]), committed_ms[i]);
    assert_true(bound(timeline, TRANSACTIONS - 50, 0) > committed_ms[TRANSACTIONS - 100]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_timestamp_is_held_between_the_last_heartbeat_and_the_arrival),
        cmocka_unit_test(a_right_timestamp_is_never_changed_however_long_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
