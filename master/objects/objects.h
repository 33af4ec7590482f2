/* What replication leaves out, as SQL that gives it to the target: accounts, routines, views,
 * events and triggers. Each keeps its sql_mode, character set, time zone, definer and order, and is
 * routed and respelt for the target's version. One thread uses an ObjectPlan. */
#pragma once
#include "master/task/stored_task.h"

/* As bits, in the order of creation. */
typedef enum {
    OBJECT_ACCOUNT = 1, /* those that the task's `accounts` names, with their roles and grants */
    OBJECT_ROUTINE = 2,
    OBJECT_VIEW = 4,
    OBJECT_EVENT = 8, /* created disabled; see EventSwitch */
    OBJECT_TRIGGER = 16,
    OBJECT_ALL = 31,
} ObjectKind;

/* Each `sql` below is for object_sql_run, and sets all that it needs of the session. */

/* Something that the target lacks. */
typedef struct {
    ObjectKind kind;
    char *label; /* by the target's names, as "trigger `shop`.`audit`" */
    char *sql;   /* may hold a password's hash, so it goes into no log, reply or error */
    char *shown; /* the same with no hash */
    char *undo;  /* drops it, and may run twice or before `sql` has; NULL if `sql` replaces one */
    bool alters_account; /* one that the target has already */
} NewObject;

/* An event that is enabled on a source. Each of these may run twice. */
typedef struct {
    char *source_id;
    char *label;
    char *disable_on_source;
    char *enable_on_source;
    char *enable_on_target;
} EventSwitch;

/* A source's trigger on one of the task's tables, whether or not the target has it. */
typedef struct {
    char *source_id;
    char *label;
    char *drop;   /* on the source; may run twice */
    char *create; /* on the source again, as text for the mysql client */
} SourceTrigger;

typedef struct {
    GPtrArray *objects;  /* NewObject, in an order in which the target takes them */
    GPtrArray *events;   /* EventSwitch; empty without OBJECT_EVENT */
    GPtrArray *triggers; /* SourceTrigger, in their order; empty without OBJECT_TRIGGER */
    GHashTable *current; /* the labels of the programs that the target has as it should */
    /* Strings, each with its remedy: what cannot be created, as for a plugin, a definer or a
     * privilege that the target lacks, or syntax that it cannot parse. */
    GPtrArray *obstacles;
    GPtrArray *warnings; /* strings */
} ObjectPlan;

typedef struct {
    const StoredTask *task; /* started on all of its sources */
    unsigned kinds;         /* ObjectKind bits */
    /* The target's objects are older copies of the sources', as after an earlier switch, so those
     * that differ are replaced. Otherwise what the target has is left alone. */
    bool replaces;
    Cancel *cancel;
} ObjectScope;

/* Only reads. It fails only if a server cannot be asked. */
ObjectPlan *object_plan_new(const ObjectScope *scope, GError **error);
void object_plan_free(ObjectPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObjectPlan, object_plan_free)

/* Leaves db's session as it was, unless it fails. Its errors hold no hash. */
bool object_sql_run(Db *db, const char *sql, GError **error);
