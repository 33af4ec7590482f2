/* lib/table/catalog.h: what the target's tables look like, read when first needed.
 * One thread uses a catalog. A TargetTable stays as it is until the next target_catalog_forget. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/table_def.h"
#include "lib/table/ties.h"

typedef struct {
    TableName name;
    char *quoted_name;
    TableDef *def;
    unsigned id; /* distinct among the tables of one catalog */
    bool transactional;
    Tie tie;
    bool zoned;    /* a stored generated column is computed from a TIMESTAMP */
    bool computes; /* it has a generated column, or a CHECK other than for valid JSON */
} TargetTable;

/* Takes def. */
TargetTable *target_table_new(const TableName *name, TableDef *def, unsigned id, Tie tie);
void target_table_free(TargetTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetTable, target_table_free)

typedef struct TargetCatalog TargetCatalog;
/* db outlives the catalog. */
TargetCatalog *target_catalog_new(Db *db);
void target_catalog_free(TargetCatalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetCatalog, target_catalog_free)

/* ERROR_NOT_FOUND if the target has no such table. */
const TargetTable *target_catalog_get(TargetCatalog *catalog, const TableName *name,
                                      GError **error);
/* Call after DDL on a table. A schema's name, or NULL, forgets everything. */
void target_catalog_forget(TargetCatalog *catalog, const TableName *name);
