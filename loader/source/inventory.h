/* The schemas, tables and views of a source that a copy takes.
 * After inventory_describe it never changes, so threads may share it. */
#pragma once
#include "lib/catalog/foreign_keys.h"
#include "loader/state/meter.h"
#include "loader/state/options.h"

typedef enum {
    SOURCE_SCHEMA,
    SOURCE_TABLE,
    SOURCE_VIEW,
} SourceObjectKind;

typedef struct {
    SourceObjectKind kind;
    TableName name;
    TableName target; /* in lower case if the target ignores case */
    bool in_snapshot; /* its engine keeps old versions of rows */
    bool holds_rows;  /* false if its engine only shows rows that are elsewhere */
    uint64_t rows;    /* an estimate, as is bytes */
    uint64_t bytes;
    char *charset;   /* of a schema */
    char *collation; /* of a schema, or of a view's text */
    /* Set by inventory_describe. */
    char *text;
    char *loss;    /* what the source could not tell of a table, so that text cannot create it */
    TableDef *def; /* of a table */
    char *fingerprint; /* of all that decides which of a table's rows are copied, and how */
} SourceObject;

typedef struct {
    const LoaderOptions *options;
    DbServer server;
    GPtrArray *objects; /* SourceObject: schemas first, then the smallest tables */
    GHashTable *by_name;
    GPtrArray *shadows; /* TableName: those that rules_online_leaves_out names */
    GArray *cascades;   /* ForeignKey: all of the source's, with or without an action */
} Inventory;

/* Empty. options outlives it. */
Inventory *inventory_new(const LoaderOptions *options, const DbServer *source);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)
SourceObject *inventory_add(Inventory *inventory, SourceObjectKind kind, const TableName *name,
                            const TableName *target);

/* Reads names and sizes. */
Inventory *inventory_list(const LoaderOptions *options, Db *source, const DbServer *target,
                          GError **error);
bool inventory_read_cascades(Inventory *inventory, Db *source, GError **error);
/* Reads the foreign keys and the definitions, and tells meter what is left out. */
bool inventory_describe(Inventory *inventory, Db *source, Meter *meter, GError **error);

/* NULL if it is not copied. */
const SourceObject *inventory_find(const Inventory *inventory, const TableName *name);
/* Whether an object of that name would be copied. */
bool inventory_wants(const Inventory *inventory, const TableName *name, bool *wanted,
                     GError **error);
/* How the source wrote an object's text. */
SqlContext inventory_context(const Inventory *inventory, const SourceObject *object);
