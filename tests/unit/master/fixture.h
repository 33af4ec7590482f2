/* A store in a temporary directory, and records to put in it.
 * With URLs in $SLUICE_ETCD, the store is in that etcd instead. */
#pragma once
#include "master/store/cluster.h"
#include "master/store/etcd/election.h"
#include "tests/unit/unit.h"

typedef struct {
    char *directory;
    StoreKey *key;
    Store *store;
    /* NULL with the embedded store. */
    Etcd *etcd;
    Election *election;
} Fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* As after a restart of the master. */
bool fixture_reopen(Fixture *fixture, GError **error);

/* The worker has to be in the cluster, as has the source for the next. */
Pb__SourceSpec *add_source(Cluster *cluster, const char *id, const char *worker_name);
Pb__SubtaskSpec *add_subtask(Cluster *cluster, const char *task, const char *source);
