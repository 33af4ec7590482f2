/* Applies one source's binlog to one task's target, exactly once.
 * All that must survive is in the target's meta schema, so a Syncer may be dropped at any time.
 * One thread at a time calls syncer_run; any thread may call the rest, running or not. */
#pragma once
#include "syncer/operator/operator.h"
#include "syncer/state/barrier.h"
#include "syncer/state/options.h"

typedef struct Syncer Syncer;
/* Does no I/O. */
Syncer *syncer_new(const SyncerOptions *options);
void syncer_free(Syncer *syncer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Syncer, syncer_free)

/* Recovers, then replicates until it is stopped (true) or fails. Call it again after a delay if
 * error_is_transient. The error's hint has the commands that get past it. */
bool syncer_run(Syncer *syncer, const SyncerRun *run, GError **error);
/* For after ERROR_TARGET_WENT_BACK, while no run is going on: nothing counts as applied. */
void syncer_forget(Syncer *syncer);
/* Shows a warning in the status. */
void syncer_warn(Syncer *syncer, const char *text);

/* Does no I/O. */
SyncerStatus syncer_status(Syncer *syncer);
void syncer_status_clear(SyncerStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SyncerStatus, syncer_status_clear)

/* Waits until all before end, a result of relay_source_end, is applied, parked rows too. False if
 * the time is up, or as soon as a run ends. */
bool syncer_wait_applied(Syncer *syncer, const BinlogPoint *end, int64_t timeout_ms);

/* Whether a shard's rows for that target table, or with NULL for any, are being held back. */
bool syncer_is_parked(Syncer *syncer, const TableName *target);

/* All four live as long as the syncer. */
struct Merger *syncer_merger(const Syncer *syncer);
Barrier *syncer_barrier(const Syncer *syncer);
const Meta *syncer_meta(const Syncer *syncer);
const SyncerOptions *syncer_options(const Syncer *syncer);

/* The calls below reach the target on a connection of their own, until cancel fires. */

/* See meta/progress/probe.h. It also tells the syncer of the task's resyncs. */
bool syncer_probe_target(const Syncer *syncer, const OwnershipState *state, bool for_writing,
                         Cancel *cancel, GError **error);

/* Stores an operator, replacing one with the same position or pattern. *note, which may be left
 * NULL, is a warning for the user. */
bool syncer_put_operator(Syncer *syncer, const OperatorRequest *request, char **note,
                         Cancel *cancel, GError **error);
/* The pending operators, oldest first, as Operator. */
GPtrArray *syncer_list_operators(Syncer *syncer, Cancel *cancel, GError **error);
/* Removes the pending operator with this ID, position or pattern; with none of them, the one at
 * the failed event. ERROR_NOT_FOUND if there is no such operator. */
bool syncer_revert_operator(Syncer *syncer, const char *id, const char *position,
                            const char *pattern, Cancel *cancel, GError **error);
/* The texts, as strings, that patterns would see for ddl, and whether pattern (may be NULL) matches
 * one. Stores nothing and does no I/O. */
GPtrArray *syncer_try_pattern(Syncer *syncer, const char *ddl, const char *pattern, bool *matched,
                              GError **error);

typedef enum {
    SCHEMA_FROM_TEXT,
    SCHEMA_FROM_SOURCE,
    SCHEMA_FROM_TARGET,
    SCHEMA_FORGET,
} SchemaOrigin;

/* A source table's tracked definition, as CREATE TABLE. */
char *syncer_get_schema(Syncer *syncer, const TableName *table, Cancel *cancel, GError **error);
/* Replaces it. Call it only while no run is going on. text is for SCHEMA_FROM_TEXT. */
bool syncer_set_schema(Syncer *syncer, const TableName *table, SchemaOrigin origin,
                       const char *text, Cancel *cancel, GError **error);
