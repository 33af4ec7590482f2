#include "lib/catalog/visibility.h"

#include "lib/base/error.h"
#include "lib/catalog/grants.h"
#include "lib/catalog/listing.h"
#include "lib/db/quote.h"
#include "lib/rules/named.h"
#include "lib/rules/rule.h"

enum {
    SERVER_UNKNOWN_DATABASE = 1049,
    SERVER_UNKNOWN_TABLE = 1146,
};

/* No table or schema has it. */
#define ABSENT "sluice-absent-7c1e"

typedef struct {
    Db *db;
    const VisibilityScope *scope;
    const Rules *rules;
    const Grants *grants;
    bool sees_all_routines;
    GPtrArray *missing;
} Visibility;

static void missing_grant_free(void *data)
{
    MissingGrant *missing = data;
    g_free(missing->unseen);
    g_free(missing->grant);
    g_free(missing);
}

/* Takes unseen. */
static void report(const Visibility *check, char *unseen, const char *privileges,
                   const TableName *object, bool only_for_cutover)
{
    MissingGrant *missing = g_new(MissingGrant, 1);
    *missing =
        (MissingGrant){unseen, grants_format(check->grants, privileges, object), only_for_cutover};
    g_ptr_array_add(check->missing, missing);
}

/* The server checks the privilege before it looks for the table, so a name that does not exist
 * tells of its whole schema. */
static bool try_select(Db *db, const char *schema, const char *table, bool *allowed, GError **error)
{
    g_autoptr(GError) cause = NULL;
    *allowed = db_exec(db, &cause, "SELECT * FROM %t LIMIT 0", schema, table) ||
               error_server_code(cause) == SERVER_UNKNOWN_DATABASE ||
               error_server_code(cause) == SERVER_UNKNOWN_TABLE;
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_ACCESS) ||
           error_move(error, &cause);
}

static bool is_in_scope(const Visibility *check, const TableName *name, bool *in_scope,
                        GError **error)
{
    const VisibilityScope *scope = check->scope;
    *in_scope = !g_str_equal(name->schema, scope->meta_schema);
    return (!*in_scope || rules_include(check->rules, name, in_scope, error)) &&
           (!*in_scope || !scope->selection ||
            copy_config_selects(scope->selection, name, in_scope, error));
}

static bool sees_routines(const Visibility *check, const TableName *schema)
{
    const Grants *grants = check->grants;
    return check->sees_all_routines || grants_allow(grants, "EXECUTE", schema) ||
           grants_allow(grants, "ALTER ROUTINE", schema) ||
           (grants_allow(grants, "SELECT", NULL) && grants_allow(grants, "SELECT", schema) &&
            db_can(check->db, HAS_MYSQL_PRIVILEGES));
}

/* tables is NULL if any table of the schema may be in scope. */
static void check_programs(const Visibility *check, const TableName *schema,
                           const GPtrArray *tables)
{
    bool sees_triggers = tables || grants_allow(check->grants, "TRIGGER", schema);
    for (guint i = 0; tables && i < tables->len; i++)
        sees_triggers &=
            grants_allow(check->grants, "TRIGGER", &(TableName){schema->schema, tables->pdata[i]});
    const struct {
        bool seen;
        const char *objects;
        const char *privilege;
    } kinds[] = {{sees_triggers, "triggers", "TRIGGER"},
                 {grants_allow(check->grants, "EVENT", schema), "events", "EVENT"},
                 {sees_routines(check, schema), "routines", "EXECUTE"}};
    g_autoptr(GString) objects = g_string_new(NULL);
    g_autoptr(GString) privileges = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].seen)
            continue;
        sql_append(objects, "%s%s", objects->len ? " and " : "", kinds[i].objects);
        sql_append(privileges, "%s%s", privileges->len ? ", " : "", kinds[i].privilege);
    }
    if (objects->len > 0)
        report(check, sql_format("the %s of %n", objects->str, schema->schema), privileges->str,
               schema, true);
}

static bool check_named_tables(const Visibility *check, char *schema, const GPtrArray *tables,
                               GError **error)
{
    for (guint i = 0; i < tables->len; i++) {
        TableName name = {schema, tables->pdata[i]};
        bool in_scope = false, allowed = true;
        if (!is_in_scope(check, &name, &in_scope, error) ||
            (in_scope && !try_select(check->db, schema, name.table, &allowed, error)))
            return false;
        if (!allowed)
            report(check, sql_format("every column of %t", schema, name.table), "SELECT", &name,
                   false);
    }
    return true;
}

static bool check_schema(const Visibility *check, char *name, bool listed, GError **error)
{
    TableName schema = {.schema = name};
    g_autoptr(GPtrArray) tables = strings_new();
    bool in_scope = false, any = false, allowed = false;
    if (!is_in_scope(check, &schema, &in_scope, error) ||
        (in_scope && !rules_name_tables(check->rules, name, tables, &any, error)))
        return false;
    if (!any && tables->len == 0)
        return true;
    if (!try_select(check->db, name, ABSENT, &allowed, error) ||
        (!allowed && !any && !check_named_tables(check, name, tables, error)))
        return false;
    if (!allowed && any)
        report(check, sql_format("every table of %n", name), "SELECT, SHOW VIEW", &schema, false);
    /* One that it may read and that is not listed does not exist. */
    if (check->scope->for_cutover && (listed || !allowed))
        check_programs(check, &schema, any ? NULL : tables);
    return true;
}

/* Adds to unlisted the schemas that have a name and may exist all the same. */
static bool check_databases(const Visibility *check, GPtrArray *unlisted, GError **error)
{
    grants_list_revoked(check->grants, "SELECT", unlisted);
    if (grants_allow(check->grants, "SHOW DATABASES", NULL) ||
        grants_allow(check->grants, "SELECT", NULL))
        return true;
    g_autoptr(GPtrArray) prefixes = strings_new();
    const CopyConfig *selection = check->scope->selection;
    if (selection && selection->schemas)
        for (char **name = selection->schemas; *name; name++)
            g_ptr_array_add(unlisted, g_strdup(*name));
    else
        rules_name_schemas(check->rules, unlisted, prefixes);
    bool allowed = true;
    for (guint i = 0; i < prefixes->len && allowed; i++) {
        g_autofree char *schema = g_strconcat(prefixes->pdata[i], ABSENT, NULL);
        if (!try_select(check->db, schema, ABSENT, &allowed, error))
            return false;
    }
    if (!allowed)
        report(check, g_strdup("every database that the task includes"), "SHOW DATABASES", NULL,
               false);
    return true;
}

static bool check_schemas(const Visibility *check, GError **error)
{
    g_autoptr(GPtrArray) unlisted = strings_new();
    g_autoptr(GPtrArray) rows = server_list(check->db, LIST_SCHEMAS, NULL, error);
    if (!rows || !check_databases(check, unlisted, error))
        return false;
    bool ignores_case =
        !check->rules->case_sensitive || db_server(check->db)->lower_case_table_names;
    for (guint k = 0; k < rows->len; k++) {
        char *name = ((TableName *)rows->pdata[k])->schema;
        for (guint i = unlisted->len; i > 0; i--)
            if (ignores_case ? name_equal(unlisted->pdata[i - 1], name)
                             : g_str_equal(unlisted->pdata[i - 1], name))
                g_ptr_array_remove_index(unlisted, i - 1);
        if (!check_schema(check, name, true, error))
            return false;
    }
    for (guint i = 0; i < unlisted->len; i++)
        if (!check_schema(check, unlisted->pdata[i], false, error))
            return false;
    return true;
}

static Rules *rules_for_database(const Db *db, const char *database)
{
    Rules *rules = rules_new("", !db_server(db)->lower_case_table_names);
    if (database) {
        g_autoptr(Rule) rule = rule_new(RULE_DO_SCHEMA, "do-dbs");
        rule->schema = name_pattern_literal(database);
        rules_add(rules, rule);
    }
    return rules;
}

GPtrArray *visibility_check(Db *source, const VisibilityScope *scope, GError **error)
{
    g_autoptr(Grants) grants = grants_read(source, error);
    if (!grants)
        return NULL;
    g_autoptr(Rules) own = scope->rules ? NULL : rules_for_database(source, scope->database);
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(missing_grant_free);
    Visibility check = {source, scope, scope->rules ? scope->rules : own, grants, false, missing};
    if (scope->for_cutover) {
        /* Only MySQL 5.7 and MariaDB have that table. */
        check.sees_all_routines = grants_allow(grants, "SHOW_ROUTINE", NULL) ||
                                  db_exec(source, NULL, "SELECT * FROM mysql.proc LIMIT 0");
        if (!grants_allow(grants, "PROCESS", NULL))
            report(&check, g_strdup("open transactions"), "PROCESS", NULL, true);
    }
    return check_schemas(&check, error) ? g_steal_pointer(&missing) : NULL;
}
