/* The keys of a task file, of DM 1.0 and of today's. */
#include "lib/config/sections.h"

static const char NO_HEARTBEAT[] = "nothing is written to the source";
static const char NO_CONVERSION[] = "MariaDB's DDL is not rewritten for TiDB";
static const char OWN_BATCHES[] = "batches grow with the backlog, within a memory budget";
static const char OWN_SQL_MODE[] = "each statement is read in the sql_mode that it was logged with";
static const char BY_SOURCE[] = "the source file's enable-gtid decides";

static const Key SYNCER_KEYS[] = {
    {"worker-count", KEY_NUMBER, .max = MAX_THREADS},
    {"checkpoint-flush-interval", KEY_NUMBER, .max = INT32_MAX},
    {"safe-mode", .type = KEY_BOOL},
    {"safe-mode-duration", KEY_DURATION,
     NEVER_ANY_EFFECT("a restart replays nothing, and a start from DM's checkpoint is in safe mode "
                      "up to where the source's binlog ends then")},
    {"batch", KEY_NUMBER, .no_effect = OWN_BATCHES},
    {"queue-size", KEY_NUMBER, .no_effect = OWN_BATCHES},
    {"compact", KEY_BOOL, NEVER_ANY_EFFECT("changes are compacted wherever that is exact")},
    {"multiple-rows", KEY_BOOL, NEVER_ANY_EFFECT("rows always share statements")},
    {"disable-detect", KEY_BOOL, .no_effect = "changes to one key always keep their order"},
    {"enable-ansi-quotes", KEY_BOOL, .no_effect = OWN_SQL_MODE},
    {"enable-gtid", KEY_BOOL, NEVER_ANY_EFFECT(BY_SOURCE)},
    {"auto-fix-gtid", KEY_BOOL, .no_effect = "GTID sets are never altered"},
    {"max-retry", KEY_NUMBER, .no_effect = "the source file's checker section sets the retries"},
    {"meta-file", KEY_TEXT, .refused = "give the position under the instance's meta"},
    {0},
};

static const Key META_KEYS[] = {
    {"binlog-name", .type = KEY_TEXT},
    {"binlog-pos", .type = KEY_NUMBER},
    {"binlog-gtid", .type = KEY_TEXT},
    {0},
};

static const Key INSTANCE_KEYS[] = {
    {"source-id", KEY_TEXT, .required = true},
    {"meta", KEY_SECTION, .keys = META_KEYS},
    {"block-allow-list", .type = KEY_TEXT},
    {"black-white-list", .type = KEY_TEXT},
    {"route-rules", KEY_TEXT, .shape = SHAPE_LIST},
    {"filter-rules", KEY_TEXT, .shape = SHAPE_LIST},
    {"column-mapping-rules", KEY_TEXT, .shape = SHAPE_LIST},
    {"expression-filters", KEY_TEXT, .shape = SHAPE_LIST},
    {"mydumper-config-name", .type = KEY_TEXT},
    {"mydumper", KEY_SECTION, .keys = DUMPER_KEYS},
    {"mydumper-thread", KEY_NUMBER, .max = MAX_THREADS},
    {"loader-config-name", .type = KEY_TEXT},
    {"loader", KEY_SECTION, .keys = LOADER_KEYS},
    {"loader-thread", KEY_NUMBER, .max = MAX_THREADS},
    {"syncer-config-name", .type = KEY_TEXT},
    {"syncer", KEY_SECTION, .keys = SYNCER_KEYS},
    {"syncer-thread", KEY_NUMBER, .max = MAX_THREADS},
    {"validator-config-name", .type = KEY_TEXT},
    {0},
};

static const Key EXPERIMENTAL_KEYS[] = {
    {"async-checkpoint-flush", KEY_BOOL, .no_effect = "progress is committed with the rows"},
    {0},
};

static const Key CONVERSION_KEYS[] = {
    {"mode", KEY_CHOICE, .choices = CHOICES("off", "auto", "on"), .refused = NO_CONVERSION},
    {"strict-mode", KEY_BOOL, .no_effect = NO_CONVERSION},
    {"enabled-rules", KEY_TEXT, SHAPE_LIST, .no_effect = NO_CONVERSION},
    {"disabled-rules", KEY_TEXT, SHAPE_LIST, .no_effect = NO_CONVERSION},
    {0},
};

static const char *const CHECK_ITEMS[] = {
    "all",
    "dump_privilege",
    "replication_privilege",
    "version",
    "server_id",
    "binlog_enable",
    "binlog_format",
    "binlog_row_image",
    "table_schema",
    "schema_of_shard_tables",
    "auto_increment_ID",
    "online_ddl",
    "binlog_db",
    "source_replica",
    "connection_security",
    "meta_position",
    "conn_number",
    "target_privilege",
    "primary_key",
    "empty_region",
    "region_distribution",
    "downstream_version",
    "free_space",
    "downstream_mutex_features",
    "downstream_table_empty",
    "target_trigger",
    "lost_cascade",
    NULL,
};

const Key TASK_KEYS[] = {
    {"name", KEY_TEXT, .required = true},
    /* The first three are in the order of TaskMode. */
    {"task-mode", KEY_CHOICE, .required = true,
     .choices = CHOICES("incremental", "full", "all", "validate", "dump", "load", "load&sync")},
    {"target-database", KEY_SECTION, .required = true, .keys = DATABASE_KEYS},
    {"mysql-instances", KEY_SECTION, SHAPE_LIST, .required = true, .keys = INSTANCE_KEYS},
    {"meta-schema", .type = KEY_TEXT},
    {"remove-meta", .type = KEY_BOOL},
    {"case-sensitive", .type = KEY_BOOL},
    {"timezone", .type = KEY_TEXT},
    {"ignore-checking-items", KEY_CHOICE, SHAPE_LIST, .choices = CHECK_ITEMS},
    {"accounts", KEY_TEXT, .shape = SHAPE_LIST},

    {"online-ddl", .type = KEY_BOOL},
    {"online-ddl-scheme", KEY_CHOICE, .choices = CHOICES("gh-ost", "pt")},
    {"shadow-table-rules", KEY_TEXT, .shape = SHAPE_LIST},
    {"trash-table-rules", KEY_TEXT, .shape = SHAPE_LIST},

    {"block-allow-list", KEY_SECTION, SHAPE_NAMED, .keys = TABLE_LIST_KEYS},
    {"black-white-list", KEY_SECTION, SHAPE_NAMED, .keys = TABLE_LIST_KEYS},
    {"routes", KEY_SECTION, SHAPE_NAMED, .keys = ROUTE_KEYS},
    {"filters", KEY_SECTION, SHAPE_NAMED, .keys = FILTER_KEYS},
    {"column-mappings", KEY_SECTION, SHAPE_NAMED, .keys = MAPPING_KEYS},
    {"expression-filter", KEY_SECTION, SHAPE_NAMED, .keys = EXPRESSION_KEYS},
    {"mydumpers", KEY_SECTION, SHAPE_NAMED, .keys = DUMPER_KEYS},
    {"loaders", KEY_SECTION, SHAPE_NAMED, .keys = LOADER_KEYS},
    {"syncers", KEY_SECTION, SHAPE_NAMED, .keys = SYNCER_KEYS},
    {"check-data", KEY_SECTION, .keys = CHECK_KEYS},
    {"throttle", KEY_SECTION, .keys = THROTTLE_KEYS},
    {"validators", KEY_SECTION, SHAPE_NAMED, .keys = VALIDATOR_KEYS},

    {"is-sharding", .type = KEY_BOOL},
    {"shard-mode", KEY_CHOICE, .choices = CHOICES("pessimistic", "optimistic")},
    {"strict-optimistic-shard-mode", .type = KEY_BOOL},
    {"mariadb2tidb", KEY_SECTION, .keys = CONVERSION_KEYS},

    {"enable-heartbeat", KEY_BOOL, .no_effect = NO_HEARTBEAT},
    {"disable-heartbeat", KEY_BOOL, NEVER_ANY_EFFECT(NO_HEARTBEAT)},
    {"heartbeat-update-interval", KEY_NUMBER, .no_effect = NO_HEARTBEAT},
    {"heartbeat-report-interval", KEY_NUMBER, .no_effect = NO_HEARTBEAT},
    {"collation_compatible", KEY_CHOICE, .choices = CHOICES("loose", "strict"),
     NEVER_ANY_EFFECT("DDL always runs with the collations that it was logged with")},
    {"clean-dump-file", KEY_BOOL, NEVER_ANY_EFFECT("the copy writes no files")},
    {"ansi-quotes", KEY_BOOL, .no_effect = OWN_SQL_MODE},
    {"experimental", KEY_SECTION, .keys = EXPERIMENTAL_KEYS},
    {0},
};
