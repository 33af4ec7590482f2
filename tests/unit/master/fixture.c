#include "tests/unit/master/fixture.h"

#include <glib/gstdio.h>

#include "lib/rpc/message.h"
#include "master/store/etcd/store.h"

static void close_store(Fixture *fixture)
{
    g_clear_pointer(&fixture->store, store_free);
    g_clear_pointer(&fixture->election, election_free);
    g_clear_pointer(&fixture->etcd, etcd_free);
}

static Store *open_etcd(Fixture *fixture, const char *endpoints, GError **error)
{
    fixture->etcd =
        etcd_new(&(EtcdOptions){.endpoints = endpoints, .prefix = fixture->directory}, error);
    fixture->election = fixture->etcd ? election_new(fixture->etcd) : NULL;
    if (!fixture->election || !election_start(fixture->election, "m", "h:1", abort, error))
        return NULL;
    while (!election_leads(fixture->election))
        cancel_sleep(NULL, 10, NULL);
    return store_etcd_new(fixture->election);
}

int fixture_set_up(void **state)
{
    Fixture *fixture = *state = g_new0(Fixture, 1);
    fixture->directory = g_dir_make_tmp("sluice-store-XXXXXX", NULL);
    fixture->key = fixture->directory ? store_key_open("", fixture->directory, false, NULL) : NULL;
    return fixture->key && fixture_reopen(fixture, NULL) ? 0 : -1;
}

int fixture_tear_down(void **state)
{
    g_autofree Fixture *fixture = *state;
    g_autofree char *directory = fixture->directory;
    close_store(fixture);
    store_key_free(fixture->key);
    g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_remove(path);
    }
    return g_rmdir(directory);
}

bool fixture_reopen(Fixture *fixture, GError **error)
{
    close_store(fixture);
    const char *endpoints = g_getenv("SLUICE_ETCD");
    fixture->store = endpoints ? open_etcd(fixture, endpoints, error)
                               : store_sqlite_open(fixture->directory, error);
    if (fixture->store)
        fixture->store->key = fixture->key;
    return fixture->store != NULL;
}

Pb__SourceSpec *add_source(Cluster *cluster, const char *id, const char *worker_name)
{
    Pb__SourceSpec *source = message_new(cluster->arena, &pb__source_spec__descriptor);
    source->id = message_string(cluster->arena, id);
    source->worker_id = cluster_worker_named(cluster, worker_name)->id;
    g_ptr_array_add(cluster->sources, source);
    return source;
}

Pb__SubtaskSpec *add_subtask(Cluster *cluster, const char *task, const char *source)
{
    Pb__SubtaskSpec *subtask = message_new(cluster->arena, &pb__subtask_spec__descriptor);
    subtask->task = message_string(cluster->arena, task);
    subtask->source = cluster_source(cluster, source)->id;
    g_ptr_array_add(cluster->subtasks, subtask);
    return subtask;
}
