#include "loader/state/meter.h"

#include "tests/unit/unit.h"

UNIT_TEST(rates_count_only_this_attempt)
{
    Meter *meter = meter_new("test");
    meter_begin_rows(meter, &(BinlogPoint){0}, 1000);
    meter_add_table(meter, 10, 5000, 70, true);
    unsigned table = meter_add_table(meter, 1000, 100000, 0, false);
    g_auto(LoaderStatus) before = meter_read(meter, 2000);
    assert_int_equal(before.seconds_left, -1);

    meter_count_rows(meter, table, 250);
    g_auto(LoaderStatus) during = meter_read(meter, 6000);
    assert_int_equal(during.finished_rows, 320);
    assert_int_equal(during.total_rows, 1070);
    assert_int_equal(during.rows_per_second, 50);
    assert_int_equal(during.seconds_left, 15);

    meter_count_rows(meter, table, 5000);
    g_auto(LoaderStatus) beyond = meter_read(meter, 7000);
    assert_true(beyond.finished_bytes < beyond.total_bytes);
    meter_free(meter);
}

UNIT_TEST(a_recalled_finish_lasts_only_until_a_run_looks_for_itself)
{
    Meter *meter = meter_new("test");
    meter_set_stored(meter, &(LoaderStatus){.finished_tables = 1,
                                            .total_tables = 3,
                                            .finished_rows = 25,
                                            .total_rows = 100,
                                            .total_bytes = 4000});
    g_auto(LoaderStatus) stored = meter_read(meter, 1000);
    assert_int_equal(stored.total_tables, 3);
    assert_int_equal(stored.finished_bytes, 1000);
    assert_int_equal(stored.rows_per_second, 0);

    meter_recall_finish(meter);
    assert_true(meter_wait_finished(meter, 0));
    meter_forget_recalled_finish(meter);
    assert_false(meter_wait_finished(meter, 0));

    meter_finish(meter, 2000);
    meter_recall_finish(meter);
    meter_forget_recalled_finish(meter);
    assert_true(meter_wait_finished(meter, 0));
    meter_free(meter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rates_count_only_this_attempt),
        cmocka_unit_test(a_recalled_finish_lasts_only_until_a_run_looks_for_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
