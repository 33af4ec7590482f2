/* The check-data section of a task file. Part of a TaskConfig, which owns it.
 */
#pragma once
#include "lib/db/db.h"
#include "lib/rules/table_glob.h"

enum {
    CHECK_MAX_THREADS = 64,
    CHECK_MAX_CHUNK_ROWS = 10 * 1000 * 1000,
};

/* The name of target-database among a check's servers. */
#define CHECK_OWN_TARGET "target"

typedef struct {
    unsigned threads;         /* 1 to CHECK_MAX_THREADS */
    uint64_t chunk_rows;      /* 0 to size chunks by chunk_ms */
    int64_t chunk_ms;         /* how long one query should take */
    uint64_t rows_per_second; /* 0 for no limit */
    unsigned busy_threads;    /* 0 to follow the task's throttle alone */
} CheckLimits;

typedef struct {
    int64_t first_delay_ms; /* doubled for each further recheck */
    int64_t settle_ms;      /* a difference must stand unchanged for this long */
    int64_t timeout_ms;     /* after which a row that keeps changing is undecided */
} RecheckConfig;

/* A further server that holds target tables. */
typedef struct {
    char *name;
    DbConfig config;
    char *postgres_database; /* NULL for MySQL */
} CheckDatabase;

typedef struct {
    const CheckDatabase *database; /* NULL for the task's target */
    TableName name;
} CheckShard;

/* Every entry that matches a table applies to it. Strings that are not given are NULL. */
typedef struct {
    char *place;                /* FILE:LINE */
    TableGlobs *tables;         /* matched against names after routing */
    GPtrArray *ignored_columns; /* strings */
    GHashTable *renamed;        /* a source column's name to the target's */
    GHashTable *transforms;     /* a target column's name to SQL on the source's columns */
    char *range;
    char *target_range;  /* in place of range, on the target */
    GArray *shards;      /* CheckShard: the tables that hold the rows, in place of the routed one */
    char *shard_index;   /* SQL on the source's columns: which of shards holds a row, from 0 */
    uint64_t chunk_rows; /* 0 if not given */
} CheckTableConfig;

typedef struct {
    CheckLimits limits;
    RecheckConfig recheck;
    uint64_t max_findings;
    int64_t every_ms;        /* between the checks that a cluster starts itself; 0 for none */
    char *postgres_database; /* if set, target-database is PostgreSQL, and this its database */
    GPtrArray *databases;    /* CheckDatabase */
    TableGlobs *only;        /* the tables to check, by their names after routing; NULL for all */
    GPtrArray *tables;       /* CheckTableConfig */
    /* Only sync-diff-inspector's file sets these. */
    bool definitions_only;
    bool skips_absent_tables; /* a table that only one side has is a warning */
    bool expects_sources;     /* a target table in `only` must have a source table */
} CheckConfig;

/* Leaves a check that compares all that the task replicates, as it replicates it. */
void check_config_keep_only_pace(CheckConfig *check);
