/* Decides which accounts and roles the target needs. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "master/objects/account_private.h"

/* Strings, as user@host. Leaves *names NULL if the account may not read them. */
static bool list_accounts(const ObjectServer *server, GPtrArray **names, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(DbResult) rows =
        db_query(server->db, &cause, "SELECT user, host FROM mysql.user ORDER BY 1, 2");
    *names = rows ? strings_new() : NULL;
    while (rows && db_result_next(rows))
        g_ptr_array_add(*names,
                        g_strconcat(db_result_text(rows, 0), "@", db_result_text(rows, 1), NULL));
    return !error_is_inconclusive(cause) || error_move(error, &cause);
}

bool planner_list_accounts(ObjectPlanner *planner, GError **error)
{
    g_autoptr(GPtrArray) names = NULL;
    if (!list_accounts(&planner->target, &names, error))
        return error_prefix(error, "target: ");
    planner->accounts = names ? string_map_new(NULL) : NULL;
    FOR_EACH (const char, text, names) {
        g_auto(AccountName) name = account_name_of(text);
        g_hash_table_add(planner->accounts, account_name_format(&name));
    }
    return true;
}

static Account *read_account(const ObjectServer *server, const AccountName *name, GError **error)
{
    g_autoptr(Account) account = account_new(name);
    g_autofree char *quoted = account_name_format(name);
    g_autoptr(DbResult) row =
        *name->host ? db_query(server->db, error, "SHOW CREATE USER %s", quoted) : NULL;
    if (*name->host && !row)
        return NULL;
    if (row && !(db_result_next(row) && account_parse_creation(account, db_result_bytes(row, 0)) &&
                 !g_str_equal(account->hash->str, "<secret>"))) {
        error_report(error, ERROR_UNSUPPORTED, "its definition is hidden, or has an unknown form");
        return NULL;
    }
    g_autoptr(DbResult) lines = db_query(server->db, error, "SHOW GRANTS FOR %s", quoted);
    while (lines && db_result_next(lines))
        account_parse_grant(account, db_result_bytes(lines, 0));
    return lines ? g_steal_pointer(&account) : NULL;
}

/* Leaves *account NULL after an obstacle. */
static bool try_to_read(const ObjectPlanner *planner, const ObjectServer *server,
                        const AccountName *name, Account **account, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *quoted = account_name_format(name);
    *account = read_account(server, name, &cause);
    if (error_is_inconclusive(cause))
        return error_move(error, &cause);
    if (cause &&
        planner_needs(planner, server, "SELECT", &(TableName){"mysql", NULL}, "read accounts"))
        planner_object(planner, "the account %s of %s cannot be read: %s", quoted, server->label,
                       cause->message);
    return true;
}

static void planned_account_free(PlannedAccount *planned)
{
    account_name_clear(&planned->name);
    g_free(planned->quoted);
    g_clear_pointer(&planned->present, account_free);
    g_ptr_array_unref(planned->parts);
    g_array_unref(planned->roles);
    g_free(planned);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlannedAccount, planned_account_free)

void account_plan_free(AccountPlan *accounts)
{
    g_ptr_array_unref(accounts->planned);
    g_ptr_array_unref(accounts->read);
    g_clear_pointer(&accounts->plugins, g_hash_table_unref);
    g_free(accounts);
}

static bool changes_family(const AccountPlan *accounts, const ObjectSource *source)
{
    return db_is_mariadb(source->server.db) != db_is_mariadb(accounts->planner->target.db);
}

/* MySQL's roles are accounts that are locked, while MariaDB's have no host and no login. */
static bool has_login(const AccountPlan *accounts, const PlannedAccount *planned,
                      const AccountPart *part)
{
    return part->account->plugin && !(planned->is_role && changes_family(accounts, part->source));
}

/* NULL if the target has all of the account's. */
static const char *find_missing_plugin(const AccountPlan *accounts, const Account *account)
{
    if (accounts_lack_plugin(accounts->plugins, account->plugin))
        return account->plugin;
    FOR_EACH (const char, plugin, account->further_plugins)
        if (accounts_lack_plugin(accounts->plugins, plugin))
            return plugin;
    return NULL;
}

/* SHOW CREATE USER leaves it out. */
static bool has_second_password(const AccountPart *part)
{
    Db *db = part->source->server.db;
    g_autoptr(DbResult) rows =
        db_can(db, HAS_PASSWORD_POLICIES)
            ? db_query(db, NULL,
                       "SELECT 1 FROM mysql.user WHERE user=%q AND host=%q AND "
                       "JSON_CONTAINS_PATH(user_attributes, 'one', '$.additional_password')",
                       part->account->name.user, part->account->name.host)
            : NULL;
    return rows && db_result_next(rows);
}

static bool check_login(const AccountPlan *accounts, const PlannedAccount *planned,
                        const AccountPart *part)
{
    const ObjectPlanner *planner = accounts->planner;
    const Account *account = part->account;
    const char *missing = find_missing_plugin(accounts, account);
    bool is_foreign = *account->further_methods && changes_family(accounts, part->source);
    if (missing)
        planner_object(planner,
                       "the target lacks the plugin %s of the account %s; enable it there, or "
                       "create the account there with another",
                       missing, planned->quoted);
    if (is_foreign)
        planner_object(
            planner, "the account %s has several ways to log in; create it on the target yourself",
            planned->quoted);
    if (*account->policies && !db_can(planner->target.db, HAS_PASSWORD_POLICIES))
        planner_warn(planner, "the account %s loses%s", planned->quoted, account->policies);
    if (has_second_password(part))
        planner_warn(planner, "the account %s loses its second password", planned->quoted);
    return !missing && !is_foreign;
}

static void add_login(const AccountPlan *accounts, const PlannedAccount *planned,
                      const Account *account)
{
    const DbServer *target = db_server(accounts->planner->target.db);
    const char *verb = planned->present ? "ALTER" : "CREATE";
    g_autofree char *login = account_format_login(account, target, true);
    g_autofree char *shown = account_format_login(account, target, false);
    planner_add(
        accounts->planner,
        (NewObject){OBJECT_ACCOUNT, g_strconcat("account ", planned->quoted, NULL),
                    sql_format("%s USER %s %s", verb, planned->quoted, login),
                    sql_format("%s USER %s %s", verb, planned->quoted, shown),
                    planned->present ? NULL : sql_format("DROP USER IF EXISTS %s", planned->quoted),
                    .alters_account = planned->present});
}

static bool have_one_password(const Account *a, const Account *b)
{
    return g_strcmp0(a->plugin, b->plugin) == 0 && g_string_equal(a->hash, b->hash) &&
           g_strcmp0(a->further_methods, b->further_methods) == 0;
}

static void review_login(const AccountPlan *accounts, const PlannedAccount *planned,
                         const AccountPart *part)
{
    const ObjectPlanner *planner = accounts->planner;
    if (!has_login(accounts, planned, part))
        return;
    bool is_same = have_one_password(planned->present, part->account);
    /* The two families print these in different ways. */
    if (is_same && !changes_family(accounts, part->source) &&
        g_strcmp0(planned->present->options, part->account->options) != 0)
        planner_warn(planner,
                     "the account %s keeps the lock, expiry, limits and TLS requirements that it "
                     "has on the target, which differ",
                     planned->quoted);
    if (is_same)
        return;
    if (planner->scope->replaces &&
        !accounts_lack_plugin(accounts->plugins, part->account->plugin) &&
        !*part->account->further_methods)
        add_login(accounts, planned, part->account);
    else
        planner_warn(planner, "the account %s keeps the password that it has on the target",
                     planned->quoted);
}

/* False after an obstacle. */
static bool create(const AccountPlan *accounts, const PlannedAccount *planned,
                   const AccountPart *part)
{
    const ObjectPlanner *planner = accounts->planner;
    bool logs_in = has_login(accounts, planned, part);
    if (!planner_needs(planner, &planner->target, "CREATE USER", NULL, "create accounts") ||
        (logs_in && !check_login(accounts, planned, part)))
        return false;
    if (logs_in)
        add_login(accounts, planned, part->account);
    else
        planner_add(planner,
                    (NewObject){OBJECT_ACCOUNT, g_strconcat("role ", planned->quoted, NULL),
                                sql_format("CREATE ROLE %s", planned->quoted),
                                .undo = sql_format("DROP ROLE IF EXISTS %s", planned->quoted)});
    g_hash_table_add(planner->accounts, g_strdup(planned->quoted));
    return true;
}

static PlannedAccount *planned_account_new(const AccountPlan *accounts, const ObjectSource *source,
                                           const AccountName *name, bool is_role)
{
    PlannedAccount *planned = g_new(PlannedAccount, 1);
    const char *host = !is_role || !changes_family(accounts, source) ? name->host
                       : *name->host                                 ? ""
                                                                     : "%";
    *planned = (PlannedAccount){{g_strdup(name->user), g_strdup(host)},
                                .is_role = is_role,
                                .parts = POINTERS_FREED_BY(g_free),
                                .roles = ARRAY_OF(PlannedRole)};
    planned->quoted = account_name_format(&planned->name);
    return planned;
}

/* Sets *found to the plan's entry for it, or leaves it NULL after an obstacle. */
static bool enter(AccountPlan *accounts, const AccountPart *part, bool is_role,
                  PlannedAccount **found, GError **error)
{
    const ObjectPlanner *planner = accounts->planner;
    g_autoptr(PlannedAccount) planned =
        planned_account_new(accounts, part->source, &part->account->name, is_role);
    FOR_EACH (PlannedAccount, earlier, accounts->planned)
        if (g_str_equal(earlier->quoted, planned->quoted)) {
            const AccountPart *first = earlier->parts->pdata[0];
            if (!have_one_password(first->account, part->account))
                planner_warn(planner, "the account %s gets the password that it has on %s",
                             planned->quoted, first->source->server.label);
            *found = earlier;
            return true;
        }
    bool exists = g_hash_table_contains(planner->accounts, planned->quoted);
    if (exists && !try_to_read(planner, &planner->target, &planned->name, &planned->present, error))
        return false;
    if (planned->present)
        review_login(accounts, planned, part);
    else if (exists || !create(accounts, planned, part))
        return true;
    g_hash_table_add(planner->granted, g_strdup(planned->quoted));
    g_ptr_array_add(accounts->planned, *found = g_steal_pointer(&planned));
    return true;
}

static bool can_keep_roles(const AccountPlan *accounts, const Account *account)
{
    Db *target = accounts->planner->target.db;
    unsigned defaults = 0;
    FOR_EACH_ELEMENT (const HeldRole, role, account->roles)
        defaults += role->is_default;
    return db_can(target, HAS_ROLES) && (defaults <= 1 || !db_is_mariadb(target));
}

static bool has_part(const PlannedAccount *planned, const AccountPart *part)
{
    FOR_EACH (const AccountPart, known, planned->parts)
        if (known->source == part->source &&
            g_str_equal(known->account->name.user, part->account->name.user) &&
            g_str_equal(known->account->name.host, part->account->name.host))
            return true;
    return false;
}

/* With into, the account is a role whose privileges go to that one. Recursion ends at an account
 * that has been taken already. */
static bool take(AccountPlan *accounts, ObjectSource *source, const AccountName *name, bool is_role,
                 PlannedAccount *into, PlannedAccount **planned, GError **error)
{
    Account *account = NULL;
    if (!try_to_read(accounts->planner, &source->server, name, &account, error))
        return false;
    if (!account)
        return true;
    g_ptr_array_add(accounts->read, account);
    AccountPart part = {source, account};
    *planned = into;
    if (!into && !enter(accounts, &part, is_role, planned, error))
        return false;
    if (!*planned || has_part(*planned, &part))
        return true;
    g_ptr_array_add((*planned)->parts, g_memdup2(&part, sizeof part));
    bool keeps_roles = !into && can_keep_roles(accounts, account);
    FOR_EACH_ELEMENT (const HeldRole, held, account->roles) {
        PlannedAccount *role = NULL;
        if (!take(accounts, source, &held->name, true, keeps_roles ? NULL : *planned, &role, error))
            return false;
        if (keeps_roles && role)
            g_array_append_val((*planned)->roles,
                               ((PlannedRole){role, held->is_admin, held->is_default}));
        else if (role)
            planner_warn(accounts->planner,
                         "the target cannot give %s its roles, so it gets their privileges",
                         (*planned)->quoted);
    }
    return true;
}

/* Adds the entries of `accounts` that match one to used. Sluice's own accounts stay as they are. */
static bool take_from(AccountPlan *accounts, ObjectSource *source, GHashTable *used, GError **error)
{
    const ObjectPlanner *planner = accounts->planner;
    const GPtrArray *entries = planner->scope->task->config->accounts;
    g_autoptr(GPtrArray) names = NULL;
    if (!list_accounts(&source->server, &names, error))
        return false;
    if (!names)
        planner_needs(planner, &source->server, "SELECT", &(TableName){"mysql", NULL},
                      "read accounts");
    FOR_EACH (const char, text, names) {
        g_auto(AccountName) name = account_name_of(text);
        if (account_is_servers_own(&name) ||
            grants_are_of(source->server.grants, name.user, name.host) ||
            grants_are_of(planner->target.grants, name.user, name.host))
            continue;
        FOR_EACH (char, entry, entries)
            if (account_matches(&name, entry))
                g_hash_table_add(used, entry);
        PlannedAccount *planned = NULL;
        if (account_matches_any(&name, entries) &&
            !take(accounts, source, &name, !*name.host, NULL, &planned, error))
            return false;
    }
    return true;
}

AccountPlan *plan_accounts_first(ObjectPlanner *planner, GError **error)
{
    g_autoptr(AccountPlan) accounts = g_new(AccountPlan, 1);
    *accounts = (AccountPlan){planner, POINTERS_FREED_BY(account_free),
                              POINTERS_FREED_BY(planned_account_free), NULL};
    const GPtrArray *entries = planner->scope->task->config->accounts;
    if (!(planner->scope->kinds & OBJECT_ACCOUNT) || entries->len == 0)
        return g_steal_pointer(&accounts);
    if (!planner->accounts) {
        planner_needs(planner, &planner->target, "SELECT", &(TableName){"mysql", NULL},
                      "read accounts");
        return g_steal_pointer(&accounts);
    }
    if (!(accounts->plugins = accounts_read_plugins(planner->target.db, error)))
        return NULL;
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (ObjectSource, source, planner->sources)
        if (!take_from(accounts, source, used, error))
            return NULL;
    bool sees_all = planner->plan->obstacles->len == 0;
    for (guint i = 0; sees_all && i < entries->len; i++)
        if (!g_hash_table_contains(used, entries->pdata[i]))
            planner_object(planner,
                           "'%s' in `accounts` names no account that can be moved; correct it",
                           (const char *)entries->pdata[i]);
    return g_steal_pointer(&accounts);
}
