/* What one lane is to write in one transaction. It points into its batch, and never changes while
 * it is written. */
#pragma once
#include "target/table/definition_check.h"
#include "target/write/change.h"

/* The net effect on one row. */
typedef struct {
    const Binding *binding;
    const Cell *original; /* NULL if the row did not exist before the batch */
    const Cell *current;  /* NULL if it does not exist after */
    uint64_t order[2];    /* follows the order of its identity, for the common types */
    CellSet untouched;    /* what its update need not send */
    uint32_t transaction; /* one of those that changed it */
    bool reborn;          /* it was deleted on the way */
    bool rekeyed;         /* an update changed one of its unique keys */
} NetRow;

/* To be run in the order of its fields. The last four are sorted by table, parents first; and but
 * for the key updates, then by what is untouched, then by key. */
typedef struct {
    GArray *transactions;   /* uint32_t indexes into the batch */
    GArray *tables;         /* TableUse: those whose definitions the plan rests on */
    bool repeatable;        /* all of its changes have a key and full images */
    GPtrArray *unprotected; /* Change: as the next, for tables that cannot roll back */
    GPtrArray *ordered; /* Change: uncompacted, in the order that target/write/regroup.h allows */
    GPtrArray *keyless; /* Change: those for target/write/keyless.h */
    GPtrArray *deletes; /* NetRow, as are the next three */
    GPtrArray *key_updates; /* a row may be here several times, as when two swap their values */
    GPtrArray *inserts;
    GPtrArray *updates;
} LanePlan;

typedef struct {
    bool idempotent;     /* overwrite whatever the target holds */
    bool row_by_row;     /* a statement for each change, so that a failure names one */
    const Change *first; /* of the batch */
} WriteMode;
