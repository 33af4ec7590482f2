/* Narrows what a stream replicates, beyond the task's rules, while part of the data is still being
 * copied. Its functions run on the stream's thread; each may be NULL. */
#pragma once
#include "lib/binlog/rows.h"
#include "lib/sql/definition/table_def.h"

typedef enum {
    ADMIT_ALL,
    ADMIT_NONE,      /* neither rows nor DDL, as if the rules left the table out */
    ADMIT_SOME_ROWS, /* admit_row decides */
} Admission;

typedef struct {
    /* name is the source's, and may be a schema's. */
    bool (*admit_table)(void *data, const TableName *name, Admission *admission, GError **error);
    /* row is an image as the source logged it. An update whose row crosses the line becomes an
     * insert or a delete. One with partial images must not cross it, and is judged by its old row.
     */
    bool (*admit_row)(void *data, const TableName *name, const TableMap *map, const TableDef *def,
                      const Cell *row, bool *admitted, GError **error);
    void *data;
    /* TableName, or NULL: tables of online schema changes whose DDL is followed even if the table
     * that they change is not admitted, or not on the target. */
    const GPtrArray *shadows;
    /* Whether the table's rows may lack their parents: no checks then, and so no cascades. */
    bool (*skips_foreign_keys)(void *data, const TableName *name);
} Gate;
