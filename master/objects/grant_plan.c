/* Gives the planned accounts their privileges and roles, under the target's names. It takes none
 * away from an account that the target has. */
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "master/objects/account_private.h"
#include "master/objects/script.h"

typedef struct {
    ObjectPlanner *planner;
    GHashTable *known;    /* the target's privileges */
    bool partial_revokes; /* the target's setting, with which a schema's name has no wildcards */
    const PlannedAccount *planned;
    Account *missing; /* gets the privileges that it lacks */
} GrantPlanner;

static bool read_target(GrantPlanner *grants, GError **error)
{
    g_autoptr(GPtrArray) results =
        db_query_all(grants->planner->target.db, error,
                     "SHOW PRIVILEGES; SHOW VARIABLES LIKE 'partial_revokes'");
    if (!results)
        return error_prefix(error, "target: ");
    while (db_result_next(results->pdata[0]))
        g_hash_table_add(grants->known, g_ascii_strup(db_result_text(results->pdata[0], 0), -1));
    g_hash_table_add(grants->known, g_strdup("ALL PRIVILEGES"));
    g_hash_table_add(grants->known, g_strdup("REPLICATION CLIENT"));
    grants->partial_revokes = db_result_next(results->pdata[1]) &&
                              g_str_equal(db_result_text(results->pdata[1], 1), "ON");
    return server_list_names(&grants->planner->target, error);
}

static void want(const GrantPlanner *grants, Privilege privilege, const TableName *object)
{
    const PlannedAccount *planned = grants->planned;
    privilege.object = *object;
    g_autofree char *label = privilege_format_object(&privilege);
    if (object->table && !server_has(&grants->planner->target, privilege.type, object))
        planner_warn(grants->planner, "%s gets no privileges on %s, which the target lacks",
                     planned->quoted, label);
    else if (!planned->present || !account_has(planned->present, &privilege))
        account_add(grants->missing, &privilege);
}

/* A grant names schemas by a pattern, which stays unless all that it covers move elsewhere. */
static bool want_on_schemas(const GrantPlanner *grants, const ObjectSource *source,
                            const Privilege *privilege, GError **error)
{
    const char *pattern = privilege->object.schema;
    bool moves = false, stays = strchr(pattern, '%') != NULL;
    FOR_EACH (const TableName, name, source->server.listed) {
        g_auto(TableName) routed = {0};
        if (name->table || !grants_pattern_matches(name->schema, pattern))
            continue;
        if (!task_route(source->instance->rules, grants->planner->scope->task->config->meta_schema,
                        name, &routed, error))
            return false;
        bool is_moved = routed.schema && !g_str_equal(routed.schema, name->schema);
        g_autofree char *exact =
            is_moved ? grants_schema_pattern(routed.schema, grants->partial_revokes) : NULL;
        if (is_moved)
            want(grants, *privilege, &(TableName){exact, NULL});
        moves |= is_moved;
        stays |= !is_moved;
    }
    if (stays || !moves)
        want(grants, *privilege, &privilege->object);
    return true;
}

/* A route may lead one table out of its schema, and so out of the grants on that. */
static bool want_on_moved_tables(const GrantPlanner *grants, const ObjectSource *source,
                                 const Privilege *privilege, GError **error)
{
    static const char *const ON_TABLES[] = {
        "ALL PRIVILEGES", "SELECT", "INSERT",     "UPDATE",  "DELETE",    "ALTER",       "CREATE",
        "DROP",           "INDEX",  "REFERENCES", "TRIGGER", "SHOW VIEW", "CREATE VIEW", NULL};
    const Rules *rules = source->instance->rules;
    if (privilege->is_revoked || !rules_have_routes(rules) ||
        !g_strv_contains(ON_TABLES, privilege->name))
        return true;
    FOR_EACH (const TableName, name, source->server.listed) {
        g_auto(TableName) table = {0}, schema = {0};
        if (!name->table || !grants_pattern_matches(name->schema, privilege->object.schema))
            continue;
        if (!task_route(rules, grants->planner->scope->task->config->meta_schema, name, &table,
                        error) ||
            !rules_route(rules, &(TableName){name->schema, NULL}, &schema, error))
            return false;
        if (table.schema && !g_str_equal(table.schema, schema.schema))
            want(grants, *privilege, &table);
    }
    return true;
}

static bool want_routed(const GrantPlanner *grants, const ObjectSource *source,
                        const Privilege *privilege, GError **error)
{
    const TableName *object = &privilege->object;
    if (!object->schema) {
        want(grants, *privilege, object);
        return true;
    }
    if (!object->table)
        return want_on_schemas(grants, source, privilege, error) &&
               want_on_moved_tables(grants, source, privilege, error);
    bool is_table = g_str_equal(privilege->type, "TABLE");
    g_auto(TableName) routed = {0};
    if (!task_route(source->instance->rules, grants->planner->scope->task->config->meta_schema,
                    &(TableName){object->schema, is_table ? object->table : NULL}, &routed, error))
        return false;
    want(grants, *privilege,
         routed.schema ? &(TableName){routed.schema, is_table ? routed.table : object->table}
                       : object);
    return true;
}

/* Sets *fits unless the account would get more than it has on its source. */
static bool want_part(const GrantPlanner *grants, const AccountPart *part, bool *fits,
                      GError **error)
{
    const ObjectPlanner *planner = grants->planner;
    const char *account = grants->planned->quoted;
    if (!server_list_names(&part->source->server, error))
        return false;
    if (part->account->has_proxies)
        planner_warn(planner, "%s gets no PROXY privileges; grant them yourself", account);
    FOR_EACH_ELEMENT (const Privilege, privilege, part->account->privileges) {
        *fits &= !privilege->is_revoked || grants->partial_revokes;
        if (!g_hash_table_contains(grants->known, privilege->name))
            planner_warn(planner, "%s does not get %s, which the target does not know", account,
                         privilege->name);
        else if (!want_routed(grants, part->source, privilege, error))
            return false;
    }
    return true;
}

static const HeldRole *find_held(const PlannedAccount *holder, const PlannedAccount *role)
{
    for (guint i = 0; holder->present && i < holder->present->roles->len; i++) {
        const HeldRole *held = &g_array_index(holder->present->roles, HeldRole, i);
        g_autofree char *name = account_name_format(&held->name);
        if (g_str_equal(name, role->quoted))
            return held;
    }
    return NULL;
}

static void format_roles(const GrantPlanner *grants, GPtrArray *statements, GPtrArray *undo)
{
    const PlannedAccount *holder = grants->planned;
    g_autoptr(GString) defaults = g_string_new(NULL);
    bool lacks_default = false;
    FOR_EACH_ELEMENT (const PlannedRole, each, holder->roles) {
        const char *role = each->role->quoted;
        const HeldRole *held = find_held(holder, each->role);
        if (each->is_default && !strstr(defaults->str, role))
            sql_append(defaults, "%s%s", defaults->len ? ", " : "", role);
        lacks_default |= each->is_default && !(held && held->is_default);
        if (held)
            continue;
        g_ptr_array_add(statements, sql_format("GRANT %s TO %s%s", role, holder->quoted,
                                               each->is_admin ? " WITH ADMIN OPTION" : ""));
        g_ptr_array_add(undo, sql_format("REVOKE %s FROM %s", role, holder->quoted));
    }
    if (lacks_default)
        g_ptr_array_add(statements,
                        sql_format("SET DEFAULT ROLE %s %s %s", defaults->str,
                                   db_is_mariadb(grants->planner->target.db) ? "FOR" : "TO",
                                   holder->quoted));
}

/* An account may give only what it has. A pattern is taken for the schema that it spells. */
static void check_can_grant(const ObjectPlanner *planner, const Privilege *privilege)
{
    g_autoptr(GString) schema = g_string_new(privilege->object.schema);
    g_string_replace(schema, "\\_", "_", 0);
    const TableName *object = schema->len ? &(TableName){schema->str, NULL} : NULL;
    if (strchr(schema->str, '%') ||
        (privilege->object.table &&
         grants_allow(planner->target.grants, privilege->name, &privilege->object) &&
         grants_allow(planner->target.grants, "GRANT OPTION", &privilege->object)))
        return;
    planner_needs(planner, &planner->target, "GRANT OPTION", object, "give privileges");
    if (!g_str_equal(privilege->name, "ALL PRIVILEGES") && !g_str_equal(privilege->name, "USAGE") &&
        !g_str_equal(privilege->name, "REPLICATION CLIENT"))
        planner_needs(planner, &planner->target, privilege->name, object, "give what it lacks");
}

/* Inserts them among the plan's objects. */
static void add_grants(const GrantPlanner *grants, const Account *missing, bool with_roles,
                       guint place)
{
    const PlannedAccount *planned = grants->planned;
    g_autoptr(GPtrArray) statements = strings_new();
    g_autoptr(GPtrArray) undo = strings_new();
    FOR_EACH_ELEMENT (const Privilege, privilege, missing->privileges)
        check_can_grant(grants->planner, privilege);
    account_format_grants(missing, planned->quoted, false, statements);
    account_format_grants(missing, planned->quoted, true, undo);
    /* A REVOKE may take more than the GRANT has given. */
    if (planned->present && missing->privileges->len > 0)
        account_format_grants(planned->present, planned->quoted, false, undo);
    if (with_roles)
        format_roles(grants, statements, undo);
    if (statements->len == 0)
        return;
    GPtrArray *objects = grants->planner->plan->objects;
    planner_add(grants->planner,
                (NewObject){OBJECT_ACCOUNT, g_strconcat("grants of ", planned->quoted, NULL),
                            script_block(statements),
                            .undo = planned->present && undo->len > 0 ? script_block(undo) : NULL,
                            .alters_account = planned->present});
    g_ptr_array_insert(objects, (gint)place, g_ptr_array_steal_index(objects, objects->len - 1));
}

/* Moves the privileges on that view from missing to a new Account. */
static Account *take_out_view(Account *missing, const NewObject *view)
{
    Account *taken = account_new(&missing->name);
    for (guint i = 0; i < missing->privileges->len;) {
        const Privilege *privilege = &g_array_index(missing->privileges, Privilege, i);
        g_autofree char *object = privilege_format_object(privilege);
        if (!g_str_equal(view->label + strlen("view "), object)) {
            i++;
            continue;
        }
        account_add(taken, privilege);
        g_array_remove_index(missing->privileges, i);
    }
    return taken;
}

/* A view is created only if its definer may read all that it does. So a grant on a view comes right
 * after that, and all others before the first view. */
static bool plan_one(GrantPlanner grants, GError **error)
{
    const PlannedAccount *planned = grants.planned;
    g_autoptr(Account) missing = grants.missing = account_new(&planned->name);
    bool fits = true;
    FOR_EACH (const AccountPart, part, planned->parts)
        if (!want_part(&grants, part, &fits, error))
            return false;
    if (!fits) {
        planner_object(grants.planner,
                       "%s has partial revokes; set partial_revokes=ON on the target",
                       planned->quoted);
        return true;
    }
    const GPtrArray *objects = grants.planner->plan->objects;
    guint place = objects->len;
    for (guint i = objects->len; i > 0; i--) {
        const NewObject *object = objects->pdata[i - 1];
        place = object->kind >= OBJECT_VIEW ? i - 1 : place;
        g_autoptr(Account) on_view =
            object->kind == OBJECT_VIEW ? take_out_view(missing, object) : NULL;
        if (on_view)
            add_grants(&grants, on_view, false, i);
    }
    add_grants(&grants, missing, true, place);
    return true;
}

bool plan_grants_last(AccountPlan *accounts, GError **error)
{
    g_autoptr(GHashTable) known = string_map_new(NULL);
    GrantPlanner grants = {accounts->planner, .known = known};
    if (accounts->planned->len > 0 && !read_target(&grants, error))
        return false;
    FOR_EACH (const PlannedAccount, planned, accounts->planned) {
        grants.planned = planned;
        if (!plan_one(grants, error))
            return false;
    }
    return true;
}
