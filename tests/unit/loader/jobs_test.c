#include "loader/steps/jobs.h"

#include "tests/unit/unit.h"

static const SourceObject TABLE = {0};

static Ledger *ledger;

/* As after an interrupted copy, so that nothing needs cutting. The gauge numbers the table. */
static CopyJob *add_table(Jobs *jobs, unsigned chunks)
{
    GArray *gaps = g_array_set_size(g_array_new(false, true, sizeof(CopyChunk)), chunks);
    g_autofree char *table = g_strdup_printf("t%u", jobs_all(jobs)->len);
    TableName name = {"d", table};
    return copy_jobs_add(jobs,
                         &(CopyJob){.table = &TABLE,
                                    .entry = ledger_add(ledger, &name, &name, ENTRY_COUNTED),
                                    .gauge = jobs_all(jobs)->len},
                         gaps);
}

static int take(Jobs *jobs)
{
    uint64_t rows = 0;
    const CopyJob *job = jobs_take(jobs, &(CopyChunk){0}, &rows);
    return job ? (int)job->gauge : -1;
}

static bool end_chunk(Jobs *jobs, unsigned table)
{
    return jobs_end_chunk(jobs, g_ptr_array_index(jobs_all(jobs), table), &(CopyChunk){.rows = 1},
                          1);
}

UNIT_TEST(a_child_comes_after_its_parent)
{
    g_autoptr(Jobs) jobs = copy_jobs_new((JobLimits){.chunk_rows = 1});
    CopyJob *child = add_table(jobs, 1);
    job_wait_for(child, add_table(jobs, 2));
    assert_int_equal(take(jobs), 1);
    assert_int_equal(take(jobs), 1);
    assert_false(end_chunk(jobs, 1));
    assert_true(end_chunk(jobs, 1));
    assert_int_equal(take(jobs), 0);
    assert_int_equal(child->entry->chunks->len, 0);
    assert_true(end_chunk(jobs, 0));
    assert_int_equal(child->entry->chunks->len, 1);
}

UNIT_TEST(a_round_that_is_overdue_at_once_still_copies_a_chunk)
{
    g_autoptr(Jobs) jobs = copy_jobs_new((JobLimits){.chunk_rows = 1, .deadline_ms = 1});
    add_table(jobs, 1);
    add_table(jobs, 1);
    assert_int_equal(take(jobs), 0);
    assert_true(end_chunk(jobs, 0));
    assert_int_equal(take(jobs), -1);
}

UNIT_TEST(two_threads_share_a_table_only_when_no_other_is_left)
{
    g_autoptr(Jobs) jobs = copy_jobs_new((JobLimits){.chunk_rows = 1});
    add_table(jobs, 4);
    add_table(jobs, 1);
    add_table(jobs, 1);
    assert_int_equal(take(jobs), 0);
    assert_int_equal(take(jobs), 1);
    assert_false(end_chunk(jobs, 0));
    assert_int_equal(take(jobs), 0);
    assert_true(end_chunk(jobs, 1));
    assert_int_equal(take(jobs), 2);
    assert_true(end_chunk(jobs, 2));
    assert_int_equal(take(jobs), 0);
    assert_false(end_chunk(jobs, 0));
    assert_int_equal(take(jobs), 0);
    assert_false(end_chunk(jobs, 0));
    assert_int_equal(take(jobs), -1);
    assert_true(end_chunk(jobs, 0));
}

UNIT_TEST(spare_threads_spread_evenly)
{
    g_autoptr(Jobs) jobs = copy_jobs_new((JobLimits){.chunk_rows = 1});
    add_table(jobs, 3);
    add_table(jobs, 3);
    for (int thread = 0; thread < 6; thread++)
        assert_int_equal(take(jobs), thread % 2);
    assert_int_equal(take(jobs), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_threads_share_a_table_only_when_no_other_is_left),
        cmocka_unit_test(spare_threads_spread_evenly),
        cmocka_unit_test(a_child_comes_after_its_parent),
        cmocka_unit_test(a_round_that_is_overdue_at_once_still_copies_a_chunk),
    };
    g_autoptr(Ledger) entries = ledger = ledger_new();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
