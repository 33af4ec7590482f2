/* Proves that a task's target equals its sources, and keeps that proof current under writes.
 *
 * It begins with every table in doubt. A check settles the tables in doubt. Each round then waits
 * for replication, looks up the keys that have changed on the sources, and reads the target's
 * binlog for other writers. So once the sources are fenced, a round has only the last moment's
 * keys to look up, whatever the size of the tables. One thread uses a verifier. */
#pragma once
#include "checker/changes/changed_keys.h"
#include "master/switchover/run.h"
#include "master/switchover/servers.h"

typedef struct Verifier Verifier;
/* Its arguments outlive it. sources are SwitchServer, in the task's order. Counts and warnings go
 * to the run's record. */
Verifier *verifier_new(SwitchRun *run, const StoredTask *task, const GPtrArray *sources,
                       const SwitchServer *target, GError **error);
void verifier_free(Verifier *verifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verifier, verifier_free)

/* Waits until the target has all that the task's sources have committed by now. */
bool verifier_await_replication(SwitchRun *run, const StoredTask *task, GError **error);

/* After a failure of either, it may be called again. */
bool verifier_run_round(Verifier *verifier, GError **error);
/* Checks the tables in doubt, and clears the doubts. Adds what the check leaves out to obstacles.
 * ERROR_TARGET_DRIFT if rows differ, and ERROR_PRECHECK if definitions do; a transient error if it
 * cannot tell yet. */
bool verifier_settle_doubts(Verifier *verifier, json_t *obstacles, const char *const *accepted,
                            GError **error);
/* Runs a round, and tells whether it has met DDL on the task's tables. */
bool verifier_finds_new_ddl(Verifier *verifier);
const Doubts *verifier_doubts(const Verifier *verifier);
KeyCounts verifier_keys(const Verifier *verifier);
/* NULL until the first doubts are settled. */
const CheckPlan *verifier_plan(const Verifier *verifier);
/* Why all tables must be checked again behind the fence; NULL if they need not. */
const char *verifier_blindness(const Verifier *verifier);

/* The sources are fenced. The next round takes their last changes, and any later one is an error.
 * Nothing is throttled from now on. */
void verifier_expect_quiet(Verifier *verifier);
/* With replication ended: fails if either side has changed since the last round. Fills the points,
 * which are zeroed, with the ends of the first source's binlog and of the target's. */
bool verifier_confirm(Verifier *verifier, BinlogPoint *source_end, BinlogPoint *target_end,
                      GError **error);

/* A WatchOptions.route for a source, whose data is a SourceScope. */
typedef struct {
    const TaskConfig *task;
    const InstanceConfig *instance;
} SourceScope;
bool source_scope_route(const void *scope, const TableName *name, TableName *routed);
/* The first of the doubts, as in "`shop`.`item`"; NULL if there is none. g_free it. */
char *doubts_describe(const Doubts *doubts, const TaskConfig *task);
