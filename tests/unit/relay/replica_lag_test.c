#include "tests/unit/unit.h"

#include "relay/source/replica_lag.h"

static const int64_t SECOND = G_TIME_SPAN_SECOND;

static ReplicaChannel running(const char *received, const char *applied, uint64_t seconds_behind)
{
    return (ReplicaChannel){.name = "default",
                            .primary = "primary:3306",
                            .receiver = THREAD_RUNNING,
                            .applier = THREAD_RUNNING,
                            .listening = true,
                            .received = received,
                            .applied = applied,
                            .seconds_behind = seconds_behind};
}

static ReplicaProgress look(ReplicaLag *lag, ReplicaChannel channel, int64_t look_us)
{
    g_autoptr(GArray) channels = g_array_new(false, false, sizeof channel);
    g_array_append_val(channels, channel);
    return replica_lag_update(lag, &(ReplicaStatus){.channels = channels}, look_us);
}

UNIT_TEST(an_idle_replica_needs_two_looks)
{
    g_autoptr(ReplicaLag) lag = replica_lag_new();
    ReplicaChannel idle = running("bin.000001:500", "bin.000001:500", 0);
    ReplicaProgress first = look(lag, idle, 10 * SECOND);
    assert_true(first.settling);
    assert_int_equal(first.complete_us, 0);
    assert_int_equal(look(lag, idle, 10 * SECOND + 1000).complete_us, 0);
    assert_true(look(lag, idle, 11 * SECOND).complete_us >= 10 * SECOND);
}

UNIT_TEST(a_busy_replica_passes_an_earlier_look)
{
    g_autoptr(ReplicaLag) lag = replica_lag_new();
    look(lag, running("bin.000001:900", "bin.000001:500", 0), 10 * SECOND);
    ReplicaProgress blocked =
        look(lag, running("bin.000001:950", "bin.000001:500", 0), 15 * SECOND);
    assert_int_equal(blocked.complete_us, 0);
    assert_int_equal(blocked.seconds, 5);
    ReplicaProgress past = look(lag, running("bin.000002:300", "bin.000002:200", 1), 16 * SECOND);
    assert_int_equal(past.complete_us, 10 * SECOND);
}

UNIT_TEST(a_receiver_that_is_behind_proves_nothing)
{
    g_autoptr(ReplicaLag) lag = replica_lag_new();
    look(lag, running("bin.000001:900", "bin.000001:900", 0), 10 * SECOND);
    ReplicaProgress later =
        look(lag, running("bin.000002:900", "bin.000002:800", 600), 15 * SECOND);
    assert_int_equal(later.complete_us, 0);
    assert_int_equal(later.seconds, 600);
}

UNIT_TEST(a_stopped_replica_falls_behind_with_the_clock)
{
    g_autoptr(ReplicaLag) lag = replica_lag_new();
    ReplicaChannel stopped = running("bin.000001:500", "bin.000001:500", 0);
    stopped.receiver = THREAD_CONNECTING;
    assert_int_equal(look(lag, stopped, 10 * SECOND).seconds, 1);
    ReplicaProgress later = look(lag, stopped, 40 * SECOND);
    assert_int_equal(later.complete_us, 0);
    assert_int_equal(later.seconds, 30);
}

UNIT_TEST(a_link_is_silent_once_its_heartbeat_is_overdue)
{
    g_autoptr(ReplicaLag) lag = replica_lag_new();
    ReplicaChannel idle = running("bin.000001:500", "bin.000001:500", 0);
    assert_int_equal(look(lag, idle, 5 * SECOND).due_us, INT64_MAX);
    idle.heartbeat_us = 30 * SECOND;
    assert_int_equal(look(lag, idle, 10 * SECOND).heard_us, 0);
    idle.heartbeats++;
    ReplicaProgress heard = look(lag, idle, 15 * SECOND);
    assert_int_equal(heard.heard_us, 10 * SECOND);
    assert_int_equal(heard.due_us, 45 * SECOND);
    assert_null(look(lag, idle, 46 * SECOND).silent);
    assert_non_null(look(lag, idle, 48 * SECOND).silent);
    idle.received = "bin.000001:600";
    assert_null(look(lag, idle, 49 * SECOND).silent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_replica_needs_two_looks),
        cmocka_unit_test(a_busy_replica_passes_an_earlier_look),
        cmocka_unit_test(a_receiver_that_is_behind_proves_nothing),
        cmocka_unit_test(a_link_is_silent_once_its_heartbeat_is_overdue),
        cmocka_unit_test(a_stopped_replica_falls_behind_with_the_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
