/* What the target's tables look like, read when first needed.
 * One thread uses a catalog. A TargetTable stays as it is until the next target_catalog_forget.
 * Others may alter a table at any time, so whoever writes by a TargetTable runs definition_check.h
 * first. */
#pragma once
#include "lib/db/db.h"
#include "lib/sql/definition/table_def.h"
#include "target/table/fk_graph.h"

/* What to select from a foreign_key_list for fk_graph_add_foreign_key. */
#define FOREIGN_KEY_ACTIONS "CONCAT_WS('/', delete_rule, update_rule)"

typedef struct {
    TableName name;
    char *quoted_name;
    TableDef *def;
    unsigned id; /* distinct among the tables of one catalog */
    bool transactional;
    bool is_union;    /* a MERGE table: its rows are other tables', and unique only within each */
    bool is_sequence; /* of MariaDB: an insert replaces its only row */
    FkGroup fk_group;
    GPtrArray *references; /* as from fk_graph_references_of */
    GPtrArray *referrers;  /* as from fk_graph_references_to */
    bool zoned;            /* a stored generated column is computed from a TIMESTAMP */
    bool computes;         /* it has a generated column, or a CHECK other than for valid JSON */
    bool has_triggers;
    bool deleted_by_cascade; /* it has a foreign key with ON DELETE CASCADE */
    bool cleared_by_cascade; /* or with ON DELETE SET NULL */
    GTimeZone *zone;         /* the task's; NULL for UTC */
    int utc_offset;          /* its seconds east of UTC when the table was read */
    /* For definition_check.h. */
    TableName stored_name;
    char *text;
    uint64_t children_digest;
    const char *foreign_key_list; /* what to select foreign keys from; static */
} TargetTable;

/* Takes def. */
TargetTable *target_table_new(const TableName *name, TableDef *def, unsigned id, FkGroup fk_group);
void target_table_free(TargetTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetTable, target_table_free)

/* What utc_offset would be if the table were read now. */
int target_table_offset_now(const TargetTable *table);

typedef struct TargetCatalog TargetCatalog;
/* db outlives the catalog. */
TargetCatalog *target_catalog_new(Db *db);
void target_catalog_free(TargetCatalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetCatalog, target_catalog_free)

/* Call it first, with the task's timezone, which may be NULL. */
void target_catalog_set_zone(TargetCatalog *catalog, const char *zone);
/* ERROR_NOT_FOUND if the target has no such table. */
const TargetTable *target_catalog_get(TargetCatalog *catalog, const TableName *name,
                                      GError **error);
/* Call after DDL on a table. A schema's name, or NULL, forgets everything. */
void target_catalog_forget(TargetCatalog *catalog, const TableName *name);
/* The TargetTable that it has read. */
GList *target_catalog_list(const TargetCatalog *catalog);
