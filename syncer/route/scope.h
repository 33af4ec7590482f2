/* Which of a source's tables a task replicates, and the context that the stream's parts share.
 * Everything in it is borrowed. */
#pragma once
#include "lib/config/task_tables.h"
#include "lib/rules/online_ddl.h"
#include "meta/records/filtered_rows.h"
#include "stream/schema/schema_tracker.h"
#include "syncer/route/gate.h"
#include "target/table/target_table.h"

void filtered_changes_free(FilteredChanges *changes);

/* Which of the included tables that are named as an online schema change's are on the target. */
typedef struct {
    /* has_real says that the target has the table that it is named after. */
    bool (*is_replicated)(void *data, const TableName *name, const TableName *routed, bool has_real,
                          bool *replicated, GError **error);
    void (*note_passed_over)(void *data, const TableName *name); /* its rows are */
    void *data;
    GHashTable *pinned; /* TableName to its TableRole during one DDL statement; else NULL */
} OnlineTables;

typedef struct {
    const Rules *rules;
    Gate gate;
    OnlineTables online;
    GHashTable *parked; /* a set of TableName, whose rows are passed over for now; may be NULL */
    /* A set of TableName, which are being built anew from the source: their rows and ALTERs are
     * passed over. May be NULL. */
    GHashTable *rebuilding;
    const char *meta_schema;
    const char *timezone; /* the task's, or NULL */
    bool fold_names;      /* the source folds names to lower case */
    Db *target;
    TargetCatalog *catalog;
    SchemaTracker *tracker;
    SchemaBootstrap *bootstrap;
    GHashTable *filtered; /* owns a TableName and its FilteredChanges; the stream adds to it */
    void (*warn)(void *data, const char *text); /* for the task's status */
    void *warn_data;
} Scope;

typedef enum {
    TABLE_EXCLUDED,
    TABLE_INCLUDED,
    TABLE_SHADOW, /* a table of an online schema change that is not replicated, but is followed */
} TableRole;

/* A table's entry in filtered, which is added if need be. */
FilteredChanges *scope_filtered(const Scope *scope, const TableName *name);

/* Also for a schema's name. A source that is itself a target has meta tables, which are excluded
 * where they would land on this task's. */
bool scope_role(const Scope *scope, const TableName *name, TableRole *role, GError **error);
/* Sets *target, which is zeroed, if the role of name is TABLE_INCLUDED. */
bool scope_route(const Scope *scope, const TableName *name, TableName *target, GError **error);
bool scope_is_rebuilding(const Scope *scope, const TableName *name);
/* Sets *follows: whether the target's table has the definition and the changes of that one. */
bool scope_follows(const Scope *scope, const TableName *name, bool *follows, GError **error);
/* *real is what rules_online_role makes of a tool's name. Sets *found if the target has that table
 * or a later candidate, and *real to it. */
bool scope_find_real(const Scope *scope, const TableName *name, TableName *real, bool *found,
                     GError **error);
/* Sets *routed, which is zeroed, if the rules and the gate take the name, whatever it is like. */
bool scope_takes(const Scope *scope, const TableName *name, TableName *routed, GError **error);
bool scope_admission(const Scope *scope, const TableName *name, Admission *admission,
                     GError **error);
