#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "master/objects/objects_private.h"
#include "master/objects/program_read.h"

enum {
    LOCK_WAIT_SECONDS = 10
};

static void add_once(GPtrArray *texts, const char *format, va_list args) G_GNUC_PRINTF(2, 0);
static void add_once(GPtrArray *texts, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, g_steal_pointer(&text));
}

void planner_object(const ObjectPlanner *planner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_once(planner->plan->obstacles, format, args);
    va_end(args);
}

void planner_warn(const ObjectPlanner *planner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_once(planner->plan->warnings, format, args);
    va_end(args);
}

void planner_add(const ObjectPlanner *planner, NewObject object)
{
    if (!object.shown)
        object.shown = g_strdup(object.sql);
    g_ptr_array_add(planner->plan->objects, g_memdup2(&object, sizeof object));
}

bool planner_needs(const ObjectPlanner *planner, const ObjectServer *server, const char *privilege,
                   const TableName *object, const char *purpose)
{
    if (grants_allow(server->grants, privilege, object))
        return true;
    g_autofree char *grant = grants_format(server->grants, privilege, object);
    planner_object(planner, "the account of %s may not %s; run there: %s", server->label, purpose,
                   grant);
    return false;
}

char *server_key(const ObjectServer *server, const char *type, const TableName *name)
{
    bool folds = db_server(server->db)->lower_case_table_names != 0;
    bool keeps_case = g_str_equal(type, "TRIGGER") || (g_str_equal(type, "TABLE") && !folds);
    const char *own = name->table ? name->table : "";
    g_autofree char *schema = folds ? name_fold(name->schema) : g_strdup(name->schema);
    g_autofree char *folded = keeps_case ? g_strdup(own) : name_fold(own);
    g_autofree char *quoted = table_name_format(&(TableName){schema, folded});
    return g_strconcat(type, quoted, NULL);
}

bool server_list_names(ObjectServer *server, GError **error)
{
    if (server->listed)
        return true;
    g_autoptr(GPtrArray) routines =
        program_list(server->db, db_can(server->db, HAS_PROGRAMS) ? OBJECT_ROUTINE : 0, error);
    if (!routines || !(server->listed = server_list(
                           server->db, LIST_SCHEMAS | LIST_TABLES | LIST_VIEWS, NULL, error)))
        return error_prefix(error, "%s: ", server->label);
    FOR_EACH (const TableName, name, server->listed)
        g_hash_table_add(server->names, server_key(server, "TABLE", name));
    FOR_EACH (const Program, routine, routines)
        g_hash_table_add(server->names, server_key(server, routine->type, &routine->name));
    return true;
}

bool server_has(const ObjectServer *server, const char *type, const TableName *name)
{
    g_autofree char *key = server_key(server, type, name);
    return g_hash_table_contains(server->names, key);
}

static bool read_settings(ObjectServer *server, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(server->db, error,
                 "SHOW GLOBAL VARIABLES WHERE variable_name IN ('partial_revokes', "
                 "'activate_all_roles_on_login', 'mandatory_roles')");
    while (rows && db_result_next(rows)) {
        const char *name = db_result_text(rows, 0), *value = db_result_text(rows, 1);
        if (g_str_equal(name, "partial_revokes"))
            server->partial_revokes = g_strcmp0(value, "ON") == 0;
        else if (g_str_equal(name, "activate_all_roles_on_login"))
            server->activates_all_roles = g_strcmp0(value, "ON") == 0;
        else if (value && *value)
            server->mandatory_roles = g_strdup(value);
    }
    return rows != NULL;
}

/* Takes label. */
static bool server_open(ObjectServer *server, const DbConfig *config, char *label, Cancel *cancel,
                        GError **error)
{
    *server = (ObjectServer){.db = db_connect(config, cancel, error),
                             .label = label,
                             .names = string_map_new(NULL),
                             .builtins = string_map_new(NULL)};
    if (server->db && db_limit_lock_wait(server->db, LOCK_WAIT_SECONDS, error) &&
        db_exec(server->db, error, "SET sql_quote_show_create=1") && read_settings(server, error))
        server->grants = grants_read(server->db, error);
    return server->grants || error_prefix(error, "%s: ", label);
}

static void server_clear(ObjectServer *server)
{
    g_clear_pointer(&server->db, db_close);
    g_clear_pointer(&server->grants, grants_free);
    g_clear_pointer(&server->listed, g_ptr_array_unref);
    g_clear_pointer(&server->names, g_hash_table_unref);
    g_clear_pointer(&server->builtins, g_hash_table_unref);
    g_free(server->mandatory_roles);
    g_free(server->label);
}

static void source_free(ObjectSource *source)
{
    server_clear(&source->server);
    g_clear_pointer(&source->changed_collations, g_hash_table_unref);
    g_clear_pointer(&source->changed_back, g_hash_table_unref);
    g_free(source);
}

static void planner_clear(ObjectPlanner *planner)
{
    server_clear(&planner->target);
    g_ptr_array_unref(planner->sources);
    g_clear_pointer(&planner->accounts, g_hash_table_unref);
    g_hash_table_unref(planner->granted);
    g_hash_table_unref(planner->modes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ObjectPlanner, planner_clear)

static bool open_servers(ObjectPlanner *planner, GError **error)
{
    const StoredTask *task = planner->scope->task;
    Cancel *cancel = planner->scope->cancel;
    for (guint i = 0; i < task->sources->len; i++) {
        ObjectSource *source = g_new0(ObjectSource, 1);
        g_ptr_array_add(planner->sources, source);
        source->instance = task->config->instances->pdata[i];
        if (!server_open(&source->server, task->accounts[i],
                         g_strconcat("source ", source->instance->source_id, NULL), cancel, error))
            return false;
    }
    return server_open(&planner->target, &task->config->target, g_strdup("the target"), cancel,
                       error);
}

static void new_object_free(NewObject *object)
{
    g_free(object->label);
    g_free(object->sql);
    g_free(object->shown);
    g_free(object->undo);
    g_free(object);
}

static void event_switch_free(EventSwitch *event)
{
    g_free(event->source_id);
    g_free(event->label);
    g_free(event->disable_on_source);
    g_free(event->enable_on_source);
    g_free(event->enable_on_target);
    g_free(event);
}

static void source_trigger_free(SourceTrigger *trigger)
{
    g_free(trigger->source_id);
    g_free(trigger->label);
    g_free(trigger->drop);
    g_free(trigger->create);
    g_free(trigger);
}

ObjectPlan *object_plan_new(const ObjectScope *scope, GError **error)
{
    g_autoptr(ObjectPlan) plan = g_new(ObjectPlan, 1);
    *plan = (ObjectPlan){.objects = POINTERS_FREED_BY(new_object_free),
                         .events = POINTERS_FREED_BY(event_switch_free),
                         .triggers = POINTERS_FREED_BY(source_trigger_free),
                         .current = string_map_new(NULL),
                         .obstacles = strings_new(),
                         .warnings = strings_new()};
    g_auto(ObjectPlanner) planner = {scope, plan, .sources = POINTERS_FREED_BY(source_free),
                                     .granted = string_map_new(NULL),
                                     .modes = string_map_new(NULL)};
    g_autoptr(AccountPlan) accounts =
        open_servers(&planner, error) && planner_list_accounts(&planner, error)
            ? plan_accounts_first(&planner, error)
            : NULL;
    return accounts && plan_programs(&planner, error) && plan_grants_last(accounts, error)
               ? g_steal_pointer(&plan)
               : NULL;
}

void object_plan_free(ObjectPlan *plan)
{
    g_ptr_array_unref(plan->objects);
    g_ptr_array_unref(plan->events);
    g_ptr_array_unref(plan->triggers);
    g_hash_table_unref(plan->current);
    g_ptr_array_unref(plan->obstacles);
    g_ptr_array_unref(plan->warnings);
    g_free(plan);
}
