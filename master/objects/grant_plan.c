/* Gives the planned accounts their privileges and roles, under the target's names. But for a
 * partial revoke, it takes none away from an account that the target has. */
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "master/objects/account_private.h"
#include "master/objects/script.h"

typedef struct {
    ObjectPlanner *planner;
    GHashTable *known; /* the target's privileges */
    const PlannedAccount *planned;
    const Account *original; /* the source's account at hand */
    Account *wanted;         /* gets all the privileges that its sources give it */
    Account *missing;        /* gets the privileges that it lacks */
    bool *fits; /* cleared, with an obstacle, if it would get more than it has on a source */
} GrantPlanner;

static bool read_target(GrantPlanner *grants, GError **error)
{
    g_autoptr(DbResult) rows = db_query(grants->planner->target.db, error, "SHOW PRIVILEGES");
    if (!rows)
        return error_prefix(error, "target: ");
    while (db_result_next(rows))
        g_hash_table_add(grants->known, g_ascii_strup(db_result_text(rows, 0), -1));
    g_hash_table_add(grants->known, g_strdup("ALL PRIVILEGES"));
    g_hash_table_add(grants->known, g_strdup("REPLICATION CLIENT"));
    return server_list_names(&grants->planner->target, error);
}

/* Whether the target's account has it on *.* already. */
static bool holds_globally(const PlannedAccount *planned, const Privilege *privilege)
{
    return planned->present &&
           account_has(planned->present, &(Privilege){privilege->name, "", .type = "TABLE"});
}

static void want(const GrantPlanner *grants, Privilege privilege, const TableName *object)
{
    const PlannedAccount *planned = grants->planned;
    privilege.object = *object;
    g_autofree char *label = privilege_format_object(&privilege);
    account_add(grants->wanted, &privilege);
    bool is_due = !planned->present || !account_has(planned->present, &privilege);
    if (is_due && privilege.is_revoked && holds_globally(planned, &privilege))
        planner_warn(grants->planner, "%s loses %s on %s, which a source revokes from it",
                     planned->quoted, privilege.name, label);
    if (object->table && !server_has(&grants->planner->target, privilege.type, object))
        planner_warn(grants->planner, "%s gets no privileges on %s, which the target lacks",
                     planned->quoted, label);
    else if (is_due)
        account_add(grants->missing, &privilege);
}

/* The schemas of a grant, in the spelling of a server that takes wildcards. g_free it. */
static char *pattern_of(const ObjectSource *source, const Privilege *privilege)
{
    const char *schema = privilege->object.schema;
    return source->server.partial_revokes ? grants_schema_pattern(schema, false) : g_strdup(schema);
}

/* The name that a pattern spells; NULL if it has a % for a wildcard. g_free it. */
static char *name_of_pattern(const char *pattern)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        if (*at == '%')
            return NULL;
        at += *at == '\\' && at[1];
        g_string_append_c(name, *at);
    }
    return g_string_free(g_steal_pointer(&name), false);
}

/* A server takes the privileges of just one of the patterns that match a schema. Spelt out for that
 * schema, they would add up. */
static void refuse_overlap(const GrantPlanner *grants, const Privilege *privilege,
                           const char *schema)
{
    FOR_EACH_ELEMENT (const Privilege, other, grants->original->privileges) {
        if (!other->object.schema || other->object.table || other->is_revoked ||
            privilege->is_revoked || g_str_equal(other->object.schema, privilege->object.schema) ||
            !grants_pattern_matches(schema, other->object.schema))
            continue;
        planner_object(
            grants->planner,
            "%s has grants on several patterns that match `%s`, which would add up on the target; "
            "give it its grants there yourself, and take it out of `accounts`",
            grants->planned->quoted, schema);
        *grants->fits = false;
        return;
    }
}

/* A grant names schemas by a pattern, which stays unless all that it covers move elsewhere. A
 * target that takes no wildcards gets the name of each. */
static bool want_on_schemas(const GrantPlanner *grants, const ObjectSource *source,
                            const Privilege *privilege, GError **error)
{
    bool is_literal = grants->planner->target.partial_revokes;
    g_autofree char *pattern = pattern_of(source, privilege);
    g_autofree char *spelt = name_of_pattern(pattern);
    bool moves = false, stays = !spelt;
    FOR_EACH (const TableName, name, source->server.listed) {
        g_auto(TableName) routed = {0};
        if (name->table || !grants_pattern_matches(name->schema, pattern))
            continue;
        if (!task_route(source->instance->rules, grants->planner->scope->task->config->meta_schema,
                        name, &routed, error))
            return false;
        bool is_moved = routed.schema && !g_str_equal(routed.schema, name->schema);
        g_autofree char *exact =
            grants_schema_pattern(is_moved ? routed.schema : name->schema, is_literal);
        if ((is_moved || is_literal) && !source->server.partial_revokes)
            refuse_overlap(grants, privilege, name->schema);
        if (is_moved || is_literal)
            want(grants, *privilege, &(TableName){exact, NULL});
        moves |= is_moved;
        stays |= !is_moved;
    }
    if (is_literal && !spelt)
        planner_warn(grants->planner,
                     "%s gets privileges only on the present databases that match `%s`, as "
                     "partial_revokes is ON on the target",
                     grants->planned->quoted, pattern);
    else if (is_literal ? !moves : stays || !moves)
        want(grants, *privilege, &(TableName){is_literal ? spelt : pattern, NULL});
    return true;
}

/* Only a whole schema can be taken out of a global privilege. */
static void refuse_moved_table(const GrantPlanner *grants, const Privilege *revoked,
                               const TableName *table)
{
    g_autofree char *label = table_name_format(table);
    planner_object(grants->planner,
                   "%s would get %s on %s, which a route leads out of a partial revoke; give it "
                   "its grants on the target yourself, and take it out of `accounts`",
                   grants->planned->quoted, revoked->name, label);
    *grants->fits = false;
}

/* A route may lead one table out of its schema, and so out of the grants on that. */
static bool want_on_moved_tables(const GrantPlanner *grants, const ObjectSource *source,
                                 const Privilege *privilege, GError **error)
{
    static const char *const ON_TABLES[] = {
        "ALL PRIVILEGES", "SELECT", "INSERT",     "UPDATE",  "DELETE",    "ALTER",       "CREATE",
        "DROP",           "INDEX",  "REFERENCES", "TRIGGER", "SHOW VIEW", "CREATE VIEW", NULL};
    const Rules *rules = source->instance->rules;
    if (!rules_have_routes(rules) || !g_strv_contains(ON_TABLES, privilege->name))
        return true;
    g_autofree char *pattern = pattern_of(source, privilege);
    FOR_EACH (const TableName, name, source->server.listed) {
        g_auto(TableName) table = {0}, schema = {0};
        if (!name->table || !grants_pattern_matches(name->schema, pattern))
            continue;
        if (!task_route(rules, grants->planner->scope->task->config->meta_schema, name, &table,
                        error) ||
            !rules_route(rules, &(TableName){name->schema, NULL}, &schema, error))
            return false;
        if (!table.schema || g_str_equal(table.schema, schema.schema))
            continue;
        if (privilege->is_revoked)
            refuse_moved_table(grants, privilege, &table);
        else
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

/* These settings give an account privileges that none of its grants shows. */
static void check_role_settings(const GrantPlanner *grants, const AccountPart *part)
{
    const ObjectServer *source = &part->source->server, *target = &grants->planner->target;
    if (g_strcmp0(source->mandatory_roles, target->mandatory_roles) != 0)
        planner_warn(
            grants->planner,
            "accounts get other roles, as mandatory_roles differs between %s and the target",
            source->label);
    FOR_EACH_ELEMENT (const HeldRole, role, part->account->roles)
        if (!role->is_default && !grants->planned->is_role &&
            source->activates_all_roles != target->activates_all_roles)
            planner_warn(
                grants->planner,
                "%s logs in with other roles, as activate_all_roles_on_login is ON only on %s",
                grants->planned->quoted, (source->activates_all_roles ? source : target)->label);
}

/* MariaDB gives every account the privileges of PUBLIC. A new server has some on test databases. */
static void check_public(const GrantPlanner *grants, const ObjectServer *source)
{
    g_autoptr(DbResult) lines =
        db_is_mariadb(source->db) ? db_query(source->db, NULL, "SHOW GRANTS FOR PUBLIC") : NULL;
    while (lines && db_result_next(lines)) {
        const char *line = db_result_text(lines, 0);
        if (!strstr(line, " ON `test`.* ") && !strstr(line, " ON `test\\_%`.* "))
            planner_warn(grants->planner, "this grant of %s is not moved; give it yourself: %s",
                         source->label, line);
    }
}

static bool want_part(const GrantPlanner *grants, const AccountPart *part, GError **error)
{
    const ObjectPlanner *planner = grants->planner;
    const char *account = grants->planned->quoted;
    if (!server_list_names(&part->source->server, error))
        return false;
    if (part->account->has_proxies)
        planner_warn(planner, "%s gets no PROXY privileges; grant them yourself", account);
    check_role_settings(grants, part);
    check_public(grants, &part->source->server);
    FOR_EACH_ELEMENT (const Privilege, privilege, part->account->privileges) {
        if (privilege->is_revoked && !planner->target.partial_revokes) {
            planner_object(planner, "%s has partial revokes; set partial_revokes=ON on the target",
                           account);
            *grants->fits = false;
        } else if (!g_hash_table_contains(grants->known, privilege->name)) {
            planner_warn(planner, "%s does not get %s, which the target does not know", account,
                         privilege->name);
        } else if (!want_routed(grants, part->source, privilege, error)) {
            return false;
        }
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

/* SET DEFAULT ROLE replaces those that the target's account has, so they are added to defaults.
 * False if there is no room for both. */
static bool keep_own_defaults(const GrantPlanner *grants, GString *defaults)
{
    const PlannedAccount *holder = grants->planned;
    if (!holder->present || grants->planner->scope->replaces)
        return true;
    FOR_EACH_ELEMENT (const HeldRole, held, holder->present->roles) {
        g_autofree char *role = account_name_format(&held->name);
        if (!held->is_default || strstr(defaults->str, role))
            continue;
        if (db_is_mariadb(grants->planner->target.db)) {
            planner_warn(grants->planner, "%s keeps the default role that it has on the target",
                         holder->quoted);
            return false;
        }
        sql_append(defaults, ", %s", role);
    }
    return true;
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
    if (lacks_default && keep_own_defaults(grants, defaults))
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

/* Those of a role go to all who are given it. */
static void check_surplus(const GrantPlanner *grants)
{
    FOR_EACH_ELEMENT (const Privilege, held, grants->planned->present->privileges) {
        if (held->is_revoked || account_has(grants->wanted, held))
            continue;
        g_autofree char *object = privilege_format_object(held);
        planner_warn(grants->planner,
                     "%s keeps privileges that it has only on the target, such as %s on %s",
                     grants->planned->quoted, held->name, object);
        return;
    }
}

/* A view is created only if its definer may read all that it does. So a grant on a view comes right
 * after that, and all others before the first view. */
static bool plan_one(GrantPlanner grants, GError **error)
{
    const PlannedAccount *planned = grants.planned;
    g_autoptr(Account) missing = grants.missing = account_new(&planned->name);
    g_autoptr(Account) wanted = grants.wanted = account_new(&planned->name);
    bool fits = true;
    grants.fits = &fits;
    FOR_EACH (const AccountPart, part, planned->parts) {
        grants.original = part->account;
        if (!want_part(&grants, part, error))
            return false;
    }
    if (!fits)
        return true;
    if (planned->present)
        check_surplus(&grants);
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
