#include "lib/catalog/accounts.h"

#include <fnmatch.h>

#include "lib/catalog/grants.h"
#include "lib/db/quote.h"

AccountName account_name_of(const char *text)
{
    const char *at = strrchr(text, '@');
    return (AccountName){at ? g_strndup(text, (size_t)(at - text)) : g_strdup(text),
                         g_strdup(at ? at + 1 : "")};
}

AccountName account_name_copy(const AccountName *name)
{
    return (AccountName){g_strdup(name->user), g_strdup(name->host)};
}

void account_name_clear(AccountName *name)
{
    g_clear_pointer(&name->user, g_free);
    g_clear_pointer(&name->host, g_free);
}

char *account_name_format(const AccountName *name)
{
    g_autofree char *host = g_ascii_strdown(name->host, -1);
    return sql_format(*host ? "%n@%n" : "%n", name->user, host);
}

bool account_is_servers_own(const AccountName *name)
{
    static const char *const USERS[] = {"",
                                        "root",
                                        "mysql",
                                        "mysql.sys",
                                        "mysql.session",
                                        "mysql.infoschema",
                                        "mariadb.sys",
                                        "rdsadmin",
                                        "PUBLIC",
                                        "debian-sys-maint",
                                        "mysqlxsys",
                                        NULL};
    return g_strv_contains(USERS, name->user);
}

bool account_matches(const AccountName *name, const char *entry)
{
    g_auto(AccountName) pattern = account_name_of(entry);
    return fnmatch(pattern.user, name->user, 0) == 0 &&
           (!*pattern.host || fnmatch(pattern.host, name->host, FNM_CASEFOLD) == 0);
}

bool account_matches_any(const AccountName *name, const GPtrArray *entries)
{
    FOR_EACH (const char, entry, entries)
        if (account_matches(name, entry))
            return true;
    return false;
}

GHashTable *accounts_read_plugins(Db *db, GError **error)
{
    g_autoptr(DbResult) rows = db_query(db, error,
                                        "SELECT plugin_name FROM information_schema.plugins WHERE "
                                        "plugin_type='AUTHENTICATION' AND plugin_status='ACTIVE'");
    if (!rows)
        return NULL;
    GHashTable *plugins = string_map_new(NULL);
    while (db_result_next(rows))
        g_hash_table_add(plugins, g_strdup(db_result_text(rows, 0)));
    return plugins;
}

bool accounts_lack_plugin(GHashTable *plugins, const char *plugin)
{
    return *plugin && g_hash_table_size(plugins) > 0 && !g_hash_table_contains(plugins, plugin);
}

/* Rows of a role and one who holds it. */
static const char *role_edges_sql(const Db *db)
{
    if (db_is_mariadb(db))
        return "SELECT CONCAT(role,'@'), CONCAT(user,'@',host) FROM mysql.roles_mapping";
    return "SELECT CONCAT(from_user,'@',from_host), CONCAT(to_user,'@',to_host) "
           "FROM mysql.role_edges";
}

/* Puts those who hold a role in the place of the role. */
static bool follow_roles(Db *db, GHashTable *granted, GError **error)
{
    g_autoptr(DbResult) rows = db_query(db, error, "%s", role_edges_sql(db));
    g_autoptr(GPtrArray) edges = g_ptr_array_new();
    while (rows && db_result_next(rows))
        for (unsigned column = 0; column < 2; column++)
            g_ptr_array_add(edges, (char *)db_result_text(rows, column));
    for (bool grew = true; grew;) {
        grew = false;
        for (guint i = 0; i < edges->len; i += 2)
            if (g_hash_table_contains(granted, edges->pdata[i]))
                grew |= g_hash_table_add(granted, g_strdup(edges->pdata[i + 1]));
    }
    for (guint i = 0; i < edges->len; i += 2)
        g_hash_table_remove(granted, edges->pdata[i]);
    return rows != NULL;
}

GPtrArray *accounts_list_granted(Db *db, const char *const *schemas, GError **error)
{
    g_autoptr(DbResult) rows =
        db_query(db, error,
                 "SELECT CONCAT(user,'@',host), db, 1 FROM mysql.db UNION "
                 "SELECT CONCAT(user,'@',host), db, 0 FROM mysql.tables_priv UNION "
                 "SELECT CONCAT(user,'@',host), db, 0 FROM mysql.procs_priv UNION "
                 "SELECT CONCAT(user,'@',host), '%%', 1 FROM mysql.user WHERE 'Y' IN "
                 "(select_priv, insert_priv, update_priv, delete_priv, execute_priv)");
    g_autoptr(GHashTable) granted = string_map_new(NULL);
    while (rows && db_result_next(rows))
        for (const char *const *schema = schemas; *schema; schema++)
            if (db_result_number(rows, 2) ? grants_pattern_matches(*schema, db_result_text(rows, 1))
                                          : g_str_equal(*schema, db_result_text(rows, 1)))
                g_hash_table_add(granted, g_strdup(db_result_text(rows, 0)));
    if (!rows || (db_can(db, HAS_ROLES) && !follow_roles(db, granted, error)))
        return NULL;
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(granted), (GCompareFunc)strcmp);
    GPtrArray *accounts = strings_new();
    for (const GList *each = sorted; each; each = each->next) {
        g_auto(AccountName) name = account_name_of(each->data);
        if (*name.host && !account_is_servers_own(&name))
            g_ptr_array_add(accounts, g_strdup(each->data));
    }
    return accounts;
}
