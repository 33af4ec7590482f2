/* What the prechecks share. One thread uses all of it. */
#pragma once
#include "lib/catalog/key_collisions.h"
#include "lib/catalog/target_traits.h"
#include "lib/rpc/message.h"
#include "lib/sql/definition/table_def.h"
#include "master/precheck/inventory.h"
#include "master/precheck/precheck.h"
#include "proto/master.pb-c.h"

/* DM compares character sets, collations and keys under this item too. */
#define DEFINITIONS_ITEM "table_schema"

enum {
    SERVER_TABLE_DENIED = 1142,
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
    PrecheckFacts *facts;
    bool for_plan;
    const Grants *target_grants;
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
    bool continues;             /* the target holds progress for it */
    bool copies;                /* the first copy is about to begin */
    const TaskConfig *previous; /* the file under which it has run so far; may be NULL */
    const Grants *grants;
    CheckedSource *facts;
} SourceCheck;

/* Lists a missing grant of a source or, with a NULL check, of the target. object is as for
 * grants_allow. Returns the statement, for a hint. */
const char *findings_need(Findings *findings, const SourceCheck *check, const char *privileges,
                          const TableName *object);
/* A plan lists the definitions even if they are not to block the task. */
bool precheck_judges_definitions(const Findings *findings);

typedef struct Destination Destination;

/* A source table that the task takes. */
typedef struct {
    const char *source_id;
    const char *label; /* with its source */
    const InventoryTable *table;
    const Rules *rules;
    bool copied; /* by a copy that is about to begin */
    const DbConfig *from;
    Destination *destination; /* NULL if its routes are ambiguous */
    bool is_unsupported;      /* so its definition cannot be parsed */
} Shard;

/* A target table, and the source tables that are routed to it. */
struct Destination {
    TableName name;
    const char *label;
    GPtrArray *shards;            /* Shard */
    const InventoryTable *actual; /* NULL if the target lacks it */
    bool copied;                  /* one of its shards is */
    bool copied_first;            /* by the first copy, and not as a table that is added */
    bool is_judged;
    TableDef *def; /* once judged: the target's, or the copy's; NULL if it cannot be read */
};

/* What the target does to a new table with no primary key, whatever Sluice sets. */
typedef struct {
    const char *variable; /* NULL if it does nothing */
    bool generates;       /* else it refuses the table */
    const char *remedy;
} KeyPolicy;

/* What the checks of the copies' definitions and keys share. */
typedef struct {
    Findings *findings;
    Db *target;
    KeyPolicy key_policy;
    GHashTable *schemas;     /* a set: the target's that have been judged */
    GHashTable *constraints; /* a name and its schema, to the label of its table */
    int64_t search_ms;       /* what is left for reading rows */
    MergedKeys *merged_keys;
    /* Of one source at a time. */
    const SourceCheck *check;
    const TargetTraits *traits;
    Db *reader; /* of rows; opened when it is needed */
} CopyCheck;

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
/* Sets the shard's is_unsupported. */
bool precheck_unsupported(Findings *findings, const SourceCheck *check, Shard *shard,
                          GError **error);
bool precheck_sequences(Findings *findings, const SourceCheck *check,
                        const ServerInventory *inventory, Db *target, GError **error);
/* Leaves the session with the settings that it could change. */
bool precheck_target_settings(Findings *findings, Db *target, KeyPolicy *policy, GError **error);
/* shards are those of copy->check. It calls the next for each. */
bool precheck_definitions(CopyCheck *copy, const GPtrArray *shards, GError **error);
bool precheck_collisions(CopyCheck *copy, const Shard *shard, const TableDef *def, GError **error);
/* These two do no I/O. */
void precheck_shard(Findings *findings, const Shard *shard);
void precheck_destination(Findings *findings, const Destination *destination);
