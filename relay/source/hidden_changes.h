/* The settings by which a source keeps changes out of its binlog, and whether they concern a task.
 * The prechecks and the running task judge by the same rules. */
#pragma once
#include "lib/config/source.h"
#include "lib/db/replica_status.h"
#include "lib/rules/rules.h"

typedef struct {
    ReplicaStatus *replica; /* without the channels that the source's file ignores */
    char *binlog_do_db;     /* lists, with commas; empty if not set */
    char *binlog_ignore_db;
    bool folds_names;
    bool accepts_filters;
    GPtrArray *objects; /* TableName: its schemas and tables, as far as a filter needs them */
} SourceSettings;

/* Fills *settings, which is zeroed. The source has a binlog, which the account may list. */
bool source_settings_read(const SourceConfig *source, Db *db, SourceSettings *settings,
                          GError **error);
void source_settings_clear(SourceSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceSettings, source_settings_clear)

/* Each fails with ERROR_PRECHECK, saying what is hidden from a task with those rules. No I/O. */
bool hidden_check_binlog_filters(const SourceSettings *settings, const Rules *rules,
                                 GError **error);
bool hidden_check_replication(const SourceSettings *settings, const Rules *rules, GError **error);
/* Reports that the source replicates without log_replica_updates. Returns false. */
bool hidden_report_unlogged_updates(GError **error);
