/* tests/sim/scenario/workload.h: the application. It makes up the sources' tables, transactions and
 * DDL, and remembers all that it wrote for the judge.
 *
 * A row has an id, a serial number that no other version of any row has, and the columns c0, c1 ..
 * that DDL has added. Each transaction also inserts a receipt, which is a row that never changes
 * again. So the target's rows alone show which transactions it holds, and how often. */
#pragma once
#include "tests/sim/server/binlog.h"

#define SCHEMA "app"
#define MERGED_TABLE "merged" /* where the tables named shard_.. go */

enum {
    ID_COLUMN,
    SERIAL_COLUMN,
    FIRST_ADDED_COLUMN,
};

typedef struct RowVersion RowVersion;

/* Rows that must arrive together. That is a whole transaction, except that the rows of a shard,
 * which may be parked, are a part of their own. */
typedef struct {
    const Binlog *binlog;
    unsigned transaction; /* its number there, from 1 */
    const RowVersion *receipt;
} Part;

struct RowVersion {
    const char *table; /* the first name of the target's table */
    int64_t id;
    int64_t serial;
    uint32_t columns; /* a bit for each added column that its table had at the time */
    const Part *written_by;
    const Part *replaced_by; /* NULL while it is the latest */
};

typedef struct {
    List binlogs;
    List tables;
    List versions;            /* RowVersion, by serial number */
    unsigned added_columns;   /* so far, in all tables */
    uint32_t dropped_columns; /* a bit for each that some table drops */
    List shard_ddl;           /* what every shard does, in this order */
    unsigned keyless_searches;
} Workload;

/* Creates the tables on the target, and on the source of each Binlog. Several sources are merged.
 */
Workload *workload_new(Server *target, List binlogs);
/* Writes to the sources, with pauses. */
void workload_run(Workload *workload);

/* What the version holds in the column cN. */
Value row_version_value(const RowVersion *version, unsigned added_column);
/* The N of cN. */
unsigned added_column_number(const Column *column);

typedef struct {
    Binlog *binlog;
    const char *name;
    const char *target; /* the first name of the target's table */
    bool is_shard;
    unsigned shard_ddl_done;
    List live; /* RowVersion: those that may still change */
} SourceTable;

/* As the source has it now. */
const Table *source_table_definition(const SourceTable *table);
