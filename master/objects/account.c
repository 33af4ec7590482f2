#include "master/objects/account.h"

#include "lib/db/quote.h"
#include "lib/sql/lex/cursor.h"

#define OPTIONS                                                                   \
    "DEFAULT ROLE|REQUIRE|WITH|PASSWORD|ACCOUNT|FAILED_LOGIN_ATTEMPTS|ATTRIBUTE|" \
    "PASSWORD_LOCK_TIME"
#define POLICIES                                                                        \
    "PASSWORD HISTORY|PASSWORD REUSE|PASSWORD REQUIRE|FAILED_LOGIN_ATTEMPTS|ATTRIBUTE|" \
    "PASSWORD_LOCK_TIME"
#define NATIVE_PLUGIN "mysql_native_password"

static void privilege_clear(Privilege *privilege)
{
    g_free(privilege->name);
    g_free(privilege->columns);
    g_free(privilege->type);
    table_name_clear(&privilege->object);
}

static void held_role_clear(HeldRole *role)
{
    account_name_clear(&role->name);
}

Account *account_new(const AccountName *name)
{
    Account *account = g_new(Account, 1);
    *account = (Account){account_name_copy(name), .hash = g_string_new(NULL),
                         .further_plugins = strings_new(),
                         .privileges = ARRAY_CLEARED_BY(Privilege, privilege_clear),
                         .roles = ARRAY_CLEARED_BY(HeldRole, held_role_clear)};
    return account;
}

void account_free(Account *account)
{
    account_name_clear(&account->name);
    g_free(account->plugin);
    g_string_free(account->hash, true);
    g_free(account->further_methods);
    g_ptr_array_unref(account->further_plugins);
    g_free(account->options);
    g_free(account->policies);
    g_array_unref(account->privileges);
    g_array_unref(account->roles);
    g_free(account);
}

/* As it is written. */
static char *text_of(Cursor tokens)
{
    if (cursor_done(&tokens))
        return g_strdup("");
    const uint8_t *start = cursor_peek(&tokens, 0).text.data;
    Slice last = {0};
    while (!cursor_done(&tokens))
        last = cursor_next(&tokens).text;
    return g_strndup((const char *)start, (size_t)(last.data + last.size - start));
}

static char *read_value(Cursor *cursor)
{
    GString *value = g_string_new(NULL);
    lexer_append_value(&cursor->list->lexer, cursor_next(cursor), value);
    return g_string_free(value, false);
}

static AccountName read_account(Cursor *cursor)
{
    char *user = read_value(cursor);
    return (AccountName){user, cursor_accept(cursor, "@") ? read_value(cursor) : g_strdup("")};
}

static bool is_same_account(const AccountName *a, const AccountName *b)
{
    return g_str_equal(a->user, b->user) && g_ascii_strcasecmp(a->host, b->host) == 0;
}

static HeldRole *read_role(Account *account, Cursor *cursor)
{
    HeldRole role = {.name = read_account(cursor)};
    FOR_EACH_ELEMENT (HeldRole, known, account->roles)
        if (is_same_account(&known->name, &role.name)) {
            held_role_clear(&role);
            return known;
        }
    g_array_append_val(account->roles, role);
    return &g_array_index(account->roles, HeldRole, account->roles->len - 1);
}

static void read_method(Account *account, Cursor *cursor)
{
    bool is_named = cursor_accept(cursor, "IDENTIFIED WITH|IDENTIFIED VIA");
    account->plugin = is_named ? read_value(cursor) : g_strdup(NATIVE_PLUGIN);
    if (cursor_accept(cursor, "IDENTIFIED BY PASSWORD|AS|USING"))
        lexer_append_value(&cursor->list->lexer, cursor_next(cursor), account->hash);
    Cursor further = *cursor;
    while (cursor_accept(cursor, "AND IDENTIFIED WITH|OR")) {
        g_ptr_array_add(account->further_plugins, read_value(cursor));
        cursor_until(cursor, "AND IDENTIFIED|OR|" OPTIONS);
    }
    further.end = cursor->at;
    account->further_methods = text_of(further);
}

bool account_parse_creation(Account *account, Slice shown)
{
    g_autoptr(TokenList) list = token_list_new(shown, &(SqlContext){0});
    Cursor cursor = cursor_of(list);
    if (!token_list_complete(list, NULL) || !cursor_accept(&cursor, "CREATE USER"))
        return false;
    g_auto(AccountName) name = read_account(&cursor);
    read_method(account, &cursor);
    GString *options = g_string_new(NULL), *policies = g_string_new(NULL);
    while (cursor_sees(&cursor, OPTIONS)) {
        Cursor option = cursor;
        cursor_accept(&cursor, "PASSWORD REQUIRE|" OPTIONS);
        cursor_until(&cursor, OPTIONS);
        option.end = cursor.at;
        g_autofree char *text = text_of(option);
        if (cursor_accept(&option, "DEFAULT ROLE"))
            for (Cursor item; cursor_item(&option, &item);)
                read_role(account, &item)->is_default = true;
        else if (!cursor_sees(&option, POLICIES))
            sql_append(options, " %s", text);
        else if (!g_str_has_suffix(text, " DEFAULT"))
            sql_append(policies, " %s", text);
    }
    account->options = g_string_free(options, false);
    account->policies = g_string_free(policies, false);
    return cursor_done(&cursor);
}

static bool is_on_same_object(const Privilege *a, const Privilege *b)
{
    return g_str_equal(a->type, b->type) && g_strcmp0(a->object.schema, b->object.schema) == 0 &&
           g_strcmp0(a->object.table, b->object.table) == 0 && a->is_revoked == b->is_revoked;
}

bool account_has(const Account *account, const Privilege *privilege)
{
    bool is_nothing = g_str_equal(privilege->name, "USAGE");
    FOR_EACH_ELEMENT (const Privilege, held, account->privileges)
        if (is_on_same_object(held, privilege) && (held->may_grant || !privilege->may_grant) &&
            (is_nothing || g_str_equal(held->name, "ALL PRIVILEGES") ||
             (g_str_equal(held->name, privilege->name) &&
              (!*held->columns || g_str_equal(held->columns, privilege->columns)))))
            return true;
    return is_nothing && !privilege->may_grant;
}

void account_add(Account *account, const Privilege *privilege)
{
    if (account_has(account, privilege))
        return;
    Privilege copy = {g_strdup(privilege->name), g_strdup(privilege->columns),
                      g_strdup(privilege->type), .may_grant = privilege->may_grant,
                      .is_revoked = privilege->is_revoked};
    table_name_set(&copy.object, privilege->object.schema, privilege->object.table);
    g_array_append_val(account->privileges, copy);
}

static void read_privileges(Account *account, Cursor names, Cursor object, Privilege model)
{
    Cursor type = object;
    cursor_accept(&object, "PROCEDURE|FUNCTION|PACKAGE BODY|PACKAGE");
    type.end = object.at;
    g_autofree char *type_name = cursor_done(&type) ? g_strdup("TABLE") : text_of(type);
    g_autofree char *schema = cursor_accept(&object, "*") ? NULL : read_value(&object);
    cursor_accept(&object, ".");
    g_autofree char *table = cursor_sees(&object, "*") ? NULL : read_value(&object);
    model.type = type_name;
    model.object = (TableName){schema, table};
    for (Cursor item; cursor_item(&names, &item);) {
        g_autofree char *name = text_of(cursor_until(&item, "("));
        /* MariaDB takes both names, and prints the second. */
        model.name = g_str_equal(name, "BINLOG MONITOR") ? "REPLICATION CLIENT" : name;
        Cursor columns = {0};
        model.columns = "";
        if (!cursor_group(&item, &columns))
            account_add(account, &model);
        for (Cursor each; columns.list && cursor_item(&columns, &each);) {
            /* MySQL 5.7 prints a name with no quotes, even if it has spaces. */
            g_autofree char *column = each.end == each.at + 1 ? read_value(&each) : text_of(each);
            g_autofree char *quoted = model.columns = sql_format("(%n)", column);
            account_add(account, &model);
        }
    }
}

void account_parse_grant(Account *account, Slice line)
{
    g_autoptr(TokenList) list = token_list_new(line, &(SqlContext){0});
    Cursor cursor = cursor_of(list);
    if (cursor_accept(&cursor, "SET DEFAULT ROLE")) {
        read_role(account, &cursor)->is_default = true;
        return;
    }
    Privilege model = {.is_revoked = token_is(cursor_next(&cursor), "REVOKE")};
    const char *preposition = model.is_revoked ? "FROM" : "TO";
    Cursor object = cursor_until(&cursor, preposition);
    Cursor names = cursor_until(&object, "ON");
    cursor_next(&cursor);
    g_auto(AccountName) grantee = read_account(&cursor);
    if (!is_same_account(&grantee, &account->name))
        return;
    model.may_grant = cursor_has(cursor, "GRANT OPTION");
    if (cursor_sees(&names, "PROXY"))
        account->has_proxies = true;
    else if (cursor_accept(&object, "ON"))
        read_privileges(account, names, object, model);
    else
        for (Cursor item; cursor_item(&names, &item);)
            read_role(account, &item)->is_admin = cursor_has(cursor, "ADMIN OPTION");
}

static bool is_printable(const GString *bytes)
{
    for (size_t i = 0; i < bytes->len; i++)
        if (!g_ascii_isprint(bytes->str[i]))
            return false;
    return true;
}

char *account_format_login(const Account *account, const DbServer *target, bool with_hash)
{
    bool is_mariadb = server_is_mariadb(target);
    Slice hash = slice_of(account->hash->str, account->hash->len);
    GString *sql = g_string_new(NULL);
    sql_append(sql, "IDENTIFIED %s %q", is_mariadb ? "VIA" : "WITH", account->plugin);
    if (hash.size > 0)
        g_string_append(sql, is_mariadb ? " USING " : " AS ");
    if (hash.size > 0 && !with_hash)
        g_string_append(sql, "'******'");
    else if (!is_printable(account->hash) && server_can(target, TAKES_HEX_HASHES))
        quote_hex(sql, hash);
    else if (hash.size > 0)
        quote_bytes(sql, hash);
    if (*account->further_methods)
        sql_append(sql, " %s", with_hash ? account->further_methods : "..");
    sql_append(sql, "%s%s", account->options,
               server_can(target, HAS_PASSWORD_POLICIES) ? account->policies : "");
    return g_string_free(sql, false);
}

char *privilege_format_object(const Privilege *privilege)
{
    const TableName *object = &privilege->object;
    if (!object->table)
        return object->schema ? sql_format("%n.*", object->schema) : g_strdup("*.*");
    bool is_table = g_str_equal(privilege->type, "TABLE");
    return sql_format("%s%s%t", is_table ? "" : privilege->type, is_table ? "" : " ",
                      object->schema, object->table);
}

static void format_group(const Privilege *first, const char *names, const char *grantee,
                         bool undoes, GPtrArray *statements)
{
    g_autofree char *object = privilege_format_object(first);
    bool revokes = first->is_revoked != undoes;
    g_ptr_array_add(statements,
                    sql_format("%s %s ON %s %s %s%s", revokes ? "REVOKE" : "GRANT", names, object,
                               revokes ? "FROM" : "TO", grantee,
                               first->may_grant && !revokes ? " WITH GRANT OPTION" : ""));
    if (first->may_grant && revokes)
        g_ptr_array_add(statements,
                        sql_format("REVOKE GRANT OPTION ON %s FROM %s", object, grantee));
}

void account_format_grants(const Account *account, const char *grantee, bool undoes,
                           GPtrArray *statements)
{
    const Privilege *all = (const Privilege *)account->privileges->data;
    for (guint first = 0, next = 0; first < account->privileges->len; first = next) {
        g_autoptr(GString) names = g_string_new(NULL);
        for (; next < account->privileges->len && is_on_same_object(&all[first], &all[next]) &&
               all[first].may_grant == all[next].may_grant &&
               (next == first || !g_str_equal(all[next].name, "ALL PRIVILEGES"));
             next++)
            sql_append(names, "%s%s%s%s", names->len ? ", " : "", all[next].name,
                       *all[next].columns ? " " : "", all[next].columns);
        format_group(&all[first], names->str, grantee, undoes, statements);
    }
}
