#include "lib/rpc/message.h"
#include "master/schedule/scheduler.h"
#include "tests/unit/master/fixture.h"

enum {
    TTL_MS = LIVENESS_DEFAULT_TTL_SECONDS * 1000,
    SEEDS = 300,
    WORKERS = 4,
    SOURCES = 7,
    STORMY_SECONDS = 100,
    CALM_SECONDS = 8,
};

UNIT_TEST(silence_and_two_missed_calls_make_a_worker_lost)
{
    g_autoptr(Liveness) liveness = liveness_new();
    assert_int_equal(liveness_judge(liveness, "w", 0, 0), WORKER_OVERDUE);
    liveness_heard(liveness, "w", 0);
    assert_int_equal(liveness_judge(liveness, "w", 0, LIVENESS_OVERDUE_MS - 1), WORKER_ALIVE);
    liveness_missed(liveness, "w", 10L * TTL_MS);
    assert_int_equal(liveness_judge(liveness, "w", 0, 10L * TTL_MS), WORKER_OVERDUE);
    liveness_missed(liveness, "w", 0);
    assert_int_equal(liveness_judge(liveness, "w", 0, TTL_MS - 1), WORKER_OVERDUE);
    assert_int_equal(liveness_judge(liveness, "w", 0, TTL_MS), WORKER_LOST);
    assert_int_equal(liveness_judge(liveness, "w", 60, TTL_MS), WORKER_OVERDUE);
    liveness_heard(liveness, "w", TTL_MS);
    assert_int_equal(liveness_judge(liveness, "w", 0, TTL_MS), WORKER_ALIVE);
}

UNIT_TEST(a_new_leader_counts_from_its_own_first_call)
{
    g_autoptr(Liveness) liveness = liveness_new();
    liveness_heard(liveness, "w", 0);
    liveness_reset(liveness);
    liveness_missed(liveness, "w", 9L * TTL_MS);
    liveness_missed(liveness, "w", 9L * TTL_MS + 1);
    int64_t verdict_ms = 10L * TTL_MS - LIVENESS_OVERDUE_MS;
    assert_int_equal(liveness_judge(liveness, "w", 0, verdict_ms - 1), WORKER_OVERDUE);
    assert_int_equal(liveness_judge(liveness, "w", 0, verdict_ms), WORKER_LOST);
}

typedef struct {
    Cluster *cluster;
    Liveness *liveness;
    GRand *random;
    int64_t down_since_ms[WORKERS]; /* 0 while it is up */
    uint64_t generation;
} World;

static void hear_or_miss(World *world, int64_t now_ms, bool stormy)
{
    for (int i = 0; i < WORKERS; i++) {
        Pb__WorkerRecord *worker = world->cluster->workers->pdata[i];
        if (stormy ? g_rand_int_range(world->random, 0, 8) == 0 : i == 0 && world->down_since_ms[0])
            world->down_since_ms[i] = world->down_since_ms[i] ? 0 : now_ms;
        if (world->down_since_ms[i]) {
            liveness_missed(world->liveness, worker->id, now_ms);
        } else {
            scheduler_admit(world->cluster, worker->name, worker->address);
            liveness_heard(world->liveness, worker->id, now_ms);
        }
    }
}

static int64_t down_since(const World *world, const Pb__SourceSpec *source)
{
    guint index = 0;
    g_ptr_array_find(world->cluster->workers, cluster_worker_of(world->cluster, source), &index);
    return world->down_since_ms[index];
}

/* The wall clock jumps about, and generations must rise all the same. */
static void reschedule(World *world, int64_t now_ms)
{
    int64_t before[SOURCES];
    for (int i = 0; i < SOURCES; i++)
        before[i] = down_since(world, world->cluster->sources->pdata[i]);
    SchedulerTime now = {now_ms, g_rand_int_range(world->random, -100, 1000)};
    g_ptr_array_unref(scheduler_mark_lost(world->cluster, world->liveness, now));
    g_autoptr(GPtrArray) moved = scheduler_rescue(world->cluster, world->liveness, now);
    for (int i = 0; i < SOURCES; i++) {
        Pb__SourceSpec *source = world->cluster->sources->pdata[i];
        if (!g_ptr_array_find(moved, source, NULL))
            continue;
        assert_false(source->pinned);
        assert_true(before[i] && now_ms - before[i] >= TTL_MS - LIVENESS_OVERDUE_MS);
        assert_int_equal(down_since(world, source), 0);
        assert_true(source->generation > world->generation);
        world->generation = source->generation;
    }
}

static void simulate(Store *store, guint32 seed)
{
    g_autoptr(Cluster) cluster = cluster_load(store, NULL);
    g_autoptr(Liveness) liveness = liveness_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    for (int i = 0; i < WORKERS; i++) {
        char *name = message_printf(cluster->arena, "w%d", i);
        scheduler_admit(cluster, name, name);
    }
    for (int i = 0; i < SOURCES; i++)
        add_source(cluster, message_printf(cluster->arena, "s%d", i), "w1")->pinned = i == 0;
    World world = {.cluster = cluster, .liveness = liveness, .random = random};
    for (int second = 1; second <= STORMY_SECONDS + CALM_SECONDS; second++) {
        bool stormy = second <= STORMY_SECONDS;
        if (stormy && g_rand_int_range(random, 0, 20) == 0)
            liveness_reset(liveness);
        hear_or_miss(&world, second * 1000L, stormy);
        reschedule(&world, second * 1000L);
    }
    for (int i = 1; i < SOURCES; i++)
        assert_int_equal(down_since(&world, cluster->sources->pdata[i]), 0);
}

static void sources_leave_only_lost_workers_and_end_on_live_ones(void **state)
{
    for (guint32 seed = 0; seed < SEEDS; seed++)
        simulate(((Fixture *)*state)->store, seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(silence_and_two_missed_calls_make_a_worker_lost),
        cmocka_unit_test(a_new_leader_counts_from_its_own_first_call),
        FIXTURE_TEST(sources_leave_only_lost_workers_and_end_on_live_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
