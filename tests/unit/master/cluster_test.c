#include <pthread.h>

#include "lib/base/error.h"
#include "lib/rpc/message.h"
#include "master/schedule/scheduler.h"
#include "tests/unit/master/fixture.h"

enum {
    THREADS = 4,
    TURNS_EACH = 10,
};

/* "a" with "b/c" and "a/b" with "c" would share a key that joined them plainly. */
static bool populate(Cluster *cluster, G_GNUC_UNUSED void *data, G_GNUC_UNUSED GError **error)
{
    scheduler_admit(cluster, "w1", "h:1");
    scheduler_admit(cluster, "w2", "h:2");
    add_source(cluster, "a", "w1");
    add_source(cluster, "a/b", "w2");
    add_subtask(cluster, "b/c", "a");
    add_subtask(cluster, "c", "a/b");
    return true;
}

static bool take_turn(Cluster *cluster, void *refuse, GError **error)
{
    cluster_subtask(cluster, "a", "b/c")->turn++;
    return !refuse || error_set(error, ERROR_ARGUMENT, "refused");
}

static bool remove_subtask(Cluster *cluster, G_GNUC_UNUSED void *data, G_GNUC_UNUSED GError **error)
{
    g_ptr_array_remove(cluster->subtasks, cluster_subtask(cluster, "a/b", "c"));
    return true;
}

static uint64_t revision_after(Fixture *fixture, ClusterEdit edit)
{
    g_autoptr(Cluster) cluster = cluster_update(fixture->store, edit, NULL, NULL);
    return cluster ? cluster->head->revision : 0;
}

static void gives_each_worker_its_own_part_after_a_restart(void **state)
{
    Fixture *fixture = *state;
    assert_int_equal(revision_after(fixture, populate), 1);
    assert_true(fixture_reopen(fixture, NULL));
    g_autoptr(Cluster) cluster = cluster_load(fixture->store, NULL);
    assert_int_equal(cluster->subtasks->len, 2);
    const Pb__Assignment *assignment =
        cluster_assignment(cluster, cluster_worker_named(cluster, "w2"), cluster->arena);
    assert_true(g_uuid_string_is_valid(assignment->cluster_id));
    assert_string_equal(assignment->worker_name, "w2");
    assert_int_equal(assignment->n_sources, 1);
    assert_int_equal(assignment->n_subtasks, 1);
    assert_string_equal(assignment->subtasks[0]->task, "c");

    g_autoptr(Cluster) roster = cluster_load_roster(fixture->store, NULL);
    assert_int_equal(roster->head->revision, 1);
    assert_int_equal(roster->workers->len, 2);
    assert_int_equal(roster->sources->len, 0);
}

static void counts_only_real_changes(void **state)
{
    Fixture *fixture = *state;
    assert_int_equal(revision_after(fixture, populate), 1);
    assert_int_equal(revision_after(fixture, remove_subtask), 2);
    assert_int_equal(revision_after(fixture, remove_subtask), 2);
    assert_null(cluster_update(fixture->store, take_turn, "refuse", NULL));
    g_autoptr(Cluster) cluster = cluster_load(fixture->store, NULL);
    assert_int_equal(cluster->subtasks->len, 1);
    assert_int_equal(cluster_subtask(cluster, "a", NULL)->turn, 0);
}

static void *take_turns(void *fixture)
{
    for (int i = 0; i < TURNS_EACH; i++)
        revision_after(fixture, take_turn);
    return NULL;
}

static void loses_no_concurrent_change(void **state)
{
    Fixture *fixture = *state;
    revision_after(fixture, populate);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_turns, fixture), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    g_autoptr(Cluster) cluster = cluster_load(fixture->store, NULL);
    assert_int_equal(cluster_subtask(cluster, "a", NULL)->turn, THREADS * TURNS_EACH);
    assert_int_equal(cluster->head->revision, 1 + THREADS * TURNS_EACH);
}

static void refuses_newer_records(void **state)
{
    Fixture *fixture = *state;
    revision_after(fixture, populate);
    g_autoptr(Cluster) cluster = cluster_load(fixture->store, NULL);
    StoreEntry head = g_array_index(cluster->entries, StoreEntry, 0);
    cluster->head->format++;
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(StoreEntry));
    StoreEntry newer = {head.key, message_pack(cluster->arena, cluster->head)};
    g_array_append_val(changes, newer);
    assert_true(store_write(fixture->store, head, changes, NULL));
    g_autoptr(GError) error = NULL;
    assert_null(cluster_load(fixture->store, &error));
    assert_true(error_is(error, ERROR_FORMAT_VERSION));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(gives_each_worker_its_own_part_after_a_restart),
        FIXTURE_TEST(counts_only_real_changes),
        FIXTURE_TEST(loses_no_concurrent_change),
        FIXTURE_TEST(refuses_newer_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
