/* What the parts of an ObjectPlan's making share. One thread uses all of it. A function that takes
 * an error fails only if a server cannot be asked; all else is an obstacle in the plan. */
#pragma once
#include "lib/catalog/grants.h"
#include "master/objects/program.h"

/* A server, with what has been read of it so far. */
typedef struct {
    Db *db;
    char *label;
    Grants *grants;
    GPtrArray *listed;    /* ServerObject; NULL until server_has is asked */
    GHashTable *names;    /* keys of those, and of its routines; of the target also those planned */
    GHashTable *builtins; /* a function's name to whether the server has it built in */
    bool partial_revokes; /* with which a schema's name in a grant has no wildcards */
    bool activates_all_roles;
    char *mandatory_roles; /* NULL if it has none */
} ObjectServer;

typedef struct {
    ObjectServer server;
    const InstanceConfig *instance;
    /* As from default_collations_changed, there and back; NULL until a program is routed. */
    GHashTable *changed_collations;
    GHashTable *changed_back;
} ObjectSource;

typedef struct {
    const ObjectScope *scope;
    ObjectPlan *plan;
    ObjectServer target;
    GPtrArray *sources;   /* ObjectSource */
    GHashTable *accounts; /* as from account_name_format: the target's, and those planned */
    GHashTable *granted;  /* those of them that get their sources' grants */
    GHashTable *modes;    /* an sql_mode to whether the target has it */
} ObjectPlanner;

/* objects.c */

/* Each text is listed once. */
void planner_object(const ObjectPlanner *planner, const char *format, ...) G_GNUC_PRINTF(2, 3);
void planner_warn(const ObjectPlanner *planner, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Takes the object's strings. */
void planner_add(const ObjectPlanner *planner, NewObject object);
/* An obstacle, and false, unless the server's account has the privilege. object may be NULL. */
bool planner_needs(const ObjectPlanner *planner, const ObjectServer *server, const char *privilege,
                   const TableName *object, const char *purpose);

/* Under it, names are equal if they are on that server. type is "TABLE" also for a view or a
 * schema, or else as in a Program. g_free it. */
char *server_key(const ObjectServer *server, const char *type, const TableName *name);
/* Fills its listed and names. */
bool server_list_names(ObjectServer *server, GError **error);
bool server_has(const ObjectServer *server, const char *type, const TableName *name);

/* program_plan.c: routines, views, events and triggers. */
bool plan_programs(ObjectPlanner *planner, GError **error);

/* A source's program as the target is to have it. */
typedef struct {
    ObjectSource *source;
    const Program *original;
    Program *program;
    char *label;
    char *form;
    GPtrArray *tables; /* these two are as in a BodyRouting */
    GPtrArray *functions;
    bool converts; /* text, to a character set whose default collation changes */
} RoutedProgram;

/* program_route.c. owner is the target's name of its table, view or else schema. Leaves *routed
 * NULL if a filter drops it, or there is an obstacle. */
bool program_route(ObjectPlanner *planner, ObjectSource *source, Program *original,
                   const TableName *owner, RoutedProgram **routed, GError **error);
void routed_program_free(RoutedProgram *routed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RoutedProgram, routed_program_free)

/* program_needs.c. Sets *met to whether the target can create the program, and run it. */
bool program_check_needs(ObjectPlanner *planner, const RoutedProgram *routed, bool *met,
                         GError **error);
/* What disabling the event on its source, and running it on the target, needs. */
bool event_check_needs(const ObjectPlanner *planner, const RoutedProgram *event, GError **error);

/* account_plan.c. Accounts are planned first, as they may be definers, and their grants last, as
 * they may be on routines and views. */
typedef struct AccountPlan AccountPlan;
AccountPlan *plan_accounts_first(ObjectPlanner *planner, GError **error);
bool plan_grants_last(AccountPlan *accounts, GError **error);
void account_plan_free(AccountPlan *accounts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AccountPlan, account_plan_free)
/* Fills planner->accounts, or leaves it NULL if they may not be read. */
bool planner_list_accounts(ObjectPlanner *planner, GError **error);
