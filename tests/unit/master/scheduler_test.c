#include "master/schedule/scheduler.h"

#include "master/schedule/job.h"
#include "tests/unit/master/fixture.h"

/* s1 and s2 on w2, s3 on w1, none on w3; task t on s1 and s3. */
static Cluster *example(void **state)
{
    Cluster *cluster = cluster_load(((Fixture *)*state)->store, NULL);
    scheduler_admit(cluster, "w3", "h:3");
    scheduler_admit(cluster, "w2", "h:2");
    scheduler_admit(cluster, "w1", "h:1");
    add_source(cluster, "s2", "w2");
    add_source(cluster, "s1", "w2");
    add_source(cluster, "s3", "w1");
    add_subtask(cluster, "t", "s1");
    add_subtask(cluster, "t", "s3");
    return cluster;
}

static const char *pick(const Cluster *cluster, const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    for (char **name = list; *name; name++)
        g_ptr_array_add(candidates, cluster_worker_named(cluster, *name)->id);
    const Pb__WorkerRecord *worker = scheduler_pick(cluster, candidates);
    return worker ? worker->name : "nobody";
}

static void picks_the_least_loaded_candidate(void **state)
{
    g_autoptr(Cluster) cluster = example(state);
    assert_string_equal(pick(cluster, "w1 w2 w3"), "w3");
    assert_string_equal(pick(cluster, "w1 w2"), "w1");
    assert_string_equal(pick(cluster, "w2"), "w2");
    assert_string_equal(pick(cluster, ""), "nobody");
    add_source(cluster, "s4", "w3");
    assert_string_equal(pick(cluster, "w3 w1"), "w1");
}

static void knows_a_worker_by_name_and_then_by_address(void **state)
{
    g_autoptr(Cluster) cluster = example(state);
    assert_int_equal(scheduler_load(cluster, scheduler_admit(cluster, "w2", "h:9")), 2);
    assert_int_equal(scheduler_load(cluster, scheduler_admit(cluster, "renamed", "h:9")), 2);
    assert_int_equal(scheduler_load(cluster, scheduler_admit(cluster, "w1", "h:9")), 1);
    assert_int_equal(cluster->workers->len, 3);
    assert_int_equal(scheduler_load(cluster, scheduler_admit(cluster, "w4", "h:4")), 0);
    assert_int_equal(cluster->workers->len, 4);
}

/* expected is the jobs' sources in brackets, or part of the error. */
static void assert_selects(const Cluster *cluster, const char *task, const char *selectors,
                           const char *expected)
{
    g_auto(GStrv) list = g_strsplit(selectors, " ", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) jobs = jobs_select(cluster, task, list, g_strv_length(list), &error);
    g_autoptr(GString) text = g_string_new(error ? error->message : "[");
    for (guint i = 0; jobs && i < jobs->len; i++)
        g_string_append(text, ((Job *)g_ptr_array_index(jobs, i))->subject->source);
    assert_contains(g_string_append_c(text, ']')->str, expected);
}

static void selects_by_address_name_or_source(void **state)
{
    g_autoptr(Cluster) cluster = example(state);
    assert_selects(cluster, NULL, "", "[s3s1s2]");
    assert_selects(cluster, NULL, "h:2", "[s1s2]");
    assert_selects(cluster, NULL, "s2 w1 s3", "[s3s2]");
    assert_selects(cluster, "t", "", "[s3s1]");
    assert_selects(cluster, "t", "w2", "[s1]");
    assert_selects(cluster, "t", "s1 s2", "task t and worker s2 not match");
    assert_selects(cluster, "t", "h:7", "h:7 relevant worker-client not found");
    assert_selects(cluster, NULL, "w3", "worker w3 serves no source");
    assert_selects(cluster, "u", "", "task u has no workers or not exist");
    assert_selects(cluster, "", "", "must specify the task-name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(picks_the_least_loaded_candidate),
        FIXTURE_TEST(knows_a_worker_by_name_and_then_by_address),
        FIXTURE_TEST(selects_by_address_name_or_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
