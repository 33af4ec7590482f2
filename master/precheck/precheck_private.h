/* What the prechecks share. One thread uses all of it. */
#pragma once
#include "master/precheck/inventory.h"
#include "master/precheck/precheck.h"

enum {
    SERVER_PRIVILEGE_NEEDED = 1227,
};

typedef enum {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_COUNT,
} Severity;

typedef struct {
    const PrecheckOptions *options;
    Arena *arena;
    GPtrArray *listed[SEVERITY_COUNT]; /* Pb__CheckFinding */
    GArray *tallies;                   /* of each item and severity that has a finding */
} Findings;

void findings_init(Findings *findings, const PrecheckOptions *options, Arena *arena);
/* Ends it. The result is as for precheck_run, and says how many were over the limits. */
GPtrArray *findings_finish(Findings *findings);
/* Whether the task does not ignore the item. */
bool findings_want(const Findings *findings, const char *item);
/* Drops the finding if the item is ignored. item is a constant. */
void findings_add(Findings *findings, Severity severity, const char *item, const char *hint,
                  const char *format, ...) G_GNUC_PRINTF(5, 6);

/* One source, while it is connected. */
typedef struct {
    const PrecheckSource *source;
    const char *id;
    Db *db;
    bool continues; /* the target holds progress for it */
    bool copies;    /* a copy is about to begin */
} SourceCheck;

/* A source table that the task takes. */
typedef struct {
    const char *source_id;
    const char *label; /* with its source */
    const InventoryTable *table;
    const Rules *rules;
    bool copied; /* by a copy that is about to begin */
    const DbConfig *from;
} Shard;

/* A target table, and the source tables that are routed to it. */
typedef struct {
    TableName name;
    const char *label;
    GPtrArray *shards;            /* Shard */
    const InventoryTable *actual; /* NULL if the target lacks it */
    bool copied;                  /* one of its shards is */
} Destination;

/* Each returns false only if a server cannot be asked. */

bool precheck_source_server(Findings *findings, const SourceCheck *check, GError **error);
bool precheck_binlog(Findings *findings, const SourceCheck *check, GError **error);
bool precheck_cascades(Findings *findings, const SourceCheck *check, Db *target, GError **error);
/* shards are Shard: this source's. */
bool precheck_copy_privileges(Findings *findings, const SourceCheck *check, const GPtrArray *shards,
                              GError **error);
bool precheck_target_server(Findings *findings, Db *target, GError **error);
/* With lenient, for a task that has run before, only the meta schema can give an error. */
bool precheck_target_privileges(Findings *findings, Db *target, const GPtrArray *destinations,
                                bool lenient, GError **error);
/* An old source is MariaDB, or MySQL before 8.0. */
bool precheck_target_grants(Findings *findings, Db *target, const GPtrArray *destinations,
                            bool any_old_source, GError **error);
bool precheck_target_rows(Findings *findings, Db *target, const GPtrArray *destinations,
                          GError **error);
/* Appends an entry of PRECHECK_CONNECTION to connections. source_id is NULL for the target. */
void precheck_connection(Findings *findings, GPtrArray *connections, const char *source_id,
                         const DbConfig *config, const Db *db);
bool precheck_loop(Findings *findings, const SourceCheck *check, Db *target, GError **error);
bool precheck_twin_programs(Findings *findings, const SourceCheck *check, Db *target,
                            GError **error);
/* Names that differ only in case, and triggers that both sides have. */
bool precheck_guards(Findings *findings, Db *target, const GPtrArray *destinations, GError **error);
/* These two do no I/O. */
void precheck_shard(Findings *findings, const Shard *shard);
void precheck_destination(Findings *findings, const Destination *destination);
