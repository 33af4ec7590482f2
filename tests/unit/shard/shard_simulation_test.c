/* The lock protocol under crashes and lost, late and repeated messages: each DDL runs once, each
 * row is applied once, in order and to the right definition, and no lock is left. */
#include "tests/unit/shard/shard_world.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 10000,
    SEEDS_FOR_A_FLAW = 200,
};

UNIT_TEST(every_seed_ends_with_all_rows_in_and_no_lock)
{
    Tally tally = {0};
    unsigned failures = 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autofree char *violation = world_run(seed, FLAW_NONE, &tally);
        if (violation && failures++ < 20)
            print_error("seed %u: %s\n", seed, violation);
    }
    print_message(
        "%u rows flowed and %u were caught up; %u rounds, %u own changes, %u late shards; "
        "%u crashes, %u lost commits, %u lost replies, %u stale reads, %u unlocks\n",
        tally.rows, tally.parked_rows, tally.rounds, tally.own_changes, tally.late_shards,
        tally.crashes, tally.lost_commits, tally.lost_replies, tally.stale_reads, tally.unlocks);
    assert_int_equal(failures, 0);
    const unsigned met[] = {tally.rows,        tally.parked_rows,  tally.rounds,
                            tally.own_changes, tally.late_shards,  tally.crashes,
                            tally.unlocks,     tally.lost_commits, tally.lost_replies,
                            tally.stale_reads};
    for (size_t i = 0; i < G_N_ELEMENTS(met); i++)
        assert_true(met[i] >= SEEDS / 10);
}

static bool is_noticed(Flaw flaw, const char *as)
{
    Tally tally = {0};
    for (uint32_t seed = 0; seed < SEEDS_FOR_A_FLAW; seed++) {
        g_autofree char *violation = world_run(seed, flaw, &tally);
        if (violation && strstr(violation, as))
            return true;
    }
    return false;
}

UNIT_TEST(a_syncer_that_breaks_a_rule_is_caught)
{
    assert_true(is_noticed(FLAW_POSITION_APART, "taken for a conflict"));
    assert_true(is_noticed(FLAW_SHORT_CATCHUP, "is lost"));
    assert_true(is_noticed(FLAW_HASTY_ROUND, "meets the wrong one"));
    assert_true(is_noticed(FLAW_NO_INTENT, "runs twice"));
    assert_true(is_noticed(FLAW_NO_FINISH, "is left"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_seed_ends_with_all_rows_in_and_no_lock),
        cmocka_unit_test(a_syncer_that_breaks_a_rule_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
