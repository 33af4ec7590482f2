/* Whether an ALTER TABLE leaves the same rows on the target as on the source. The binlog has only
 * the statement, so each server fills and converts the existing rows itself. A clause counts as
 * harmless only if it is known to be. Pure. */
#pragma once
#include "lib/sql/definition/table_def.h"

/* What is known of the two tables, and of how the target will run the statement. All borrowed. */
typedef struct {
    const TableDef *source;    /* before the statement; NULL if unknown */
    const TableDef *target;    /* likewise */
    const Statement *sent;     /* what the target runs, if it keeps types of its own; else NULL */
    const GPtrArray *drifting; /* names of columns that only the source converts; may be NULL */
    const char *target_text;   /* its CREATE TABLE, for the expressions; may be NULL */
    const bool *keep;          /* the parts that the target runs; NULL for all */
    bool same_server;          /* both run one version of one server, with the same sql_mode */
    bool same_clock;           /* the target runs it with the source's clock */
    bool zone_logged;     /* the source's statement used its time zone, which the event names */
    bool fixed_zone;      /* and that zone has always had one offset from UTC */
    bool copied;          /* the source altered an empty shadow table, and copied the rows */
    bool own_partitions;  /* another server may put a row into another partition */
    bool numbers_refused; /* the caller stops where AUTO_INCREMENT would number rows */
} FillFacts;

typedef struct {
    char *reason;    /* such as "column `c` has a non-deterministic default" */
    bool keys;       /* values of a primary or unique key may differ */
    bool expression; /* a default is an expression, which a target may refuse even with no rows */
} Fill;

/* Whether the rows may differ after ALTER TABLE, CREATE INDEX or DROP INDEX. If so it fills *fill,
 * which is zeroed. */
bool statement_may_fill(const Statement *statement, const FillFacts *facts, Fill *fill);
void fill_clear(Fill *fill);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fill, fill_clear)

/* Whether REPAIR TABLE may drop or change rows of a table with that engine, which may be NULL. */
bool fill_repair_changes_rows(const char *engine);

typedef enum {
    NUMBERS_NONE,
    NUMBERS_ALL,  /* AUTO_INCREMENT numbers every row */
    NUMBERS_SOME, /* or those where the column is 0 or NULL */
} Numbers;

/* For a part of ALTER TABLE. before is the table's definition. Unless it is NUMBERS_NONE, sets
 * *column, which the caller frees, to the name that the column has in before, or else gets. */
Numbers statement_part_numbers(const Statement *statement, unsigned index, const TableDef *before,
                               char **column);
