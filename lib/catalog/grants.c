#include "lib/catalog/grants.h"

#include "lib/db/quote.h"
#include "lib/sql/lex/cursor.h"

typedef struct {
    bool revokes;
    bool may_grant;
    GString *privileges; /* as in ",SELECT,SHOW VIEW," */
    TableName object;    /* zeroed for *.* */
} GrantLine;

struct Grants {
    char *account;
    bool partial_revokes;
    bool fold_names;
    GArray *lines; /* GrantLine */
};

static void line_clear(void *data)
{
    GrantLine *line = data;
    g_string_free(line->privileges, true);
    table_name_clear(&line->object);
}

Grants *grants_new(const GrantsOptions *options)
{
    const char *host = strrchr(options->account, '@');
    g_autofree char *user =
        host ? g_strndup(options->account, (size_t)(host - options->account)) : NULL;
    Grants *grants = g_new(Grants, 1);
    *grants = (Grants){sql_format("%q@%q", user ? user : options->account, host ? host + 1 : "%"),
                       options->partial_revokes, options->fold_names, ARRAY_OF(GrantLine)};
    g_array_set_clear_func(grants->lines, line_clear);
    return grants;
}

void grants_free(Grants *grants)
{
    g_array_unref(grants->lines);
    g_free(grants->account);
    g_free(grants);
}

/* One on some columns keeps their names, and so equals none that is asked for. */
static GString *read_privileges(Cursor list)
{
    GString *privileges = g_string_new(",");
    for (Cursor item; cursor_item(&list, &item);)
        while (!cursor_done(&item)) {
            Slice word = cursor_peek(&item, 0).text;
            cursor_skip(&item);
            g_string_append_len(privileges, (const char *)word.data, (gssize)word.size);
            g_string_append_c(privileges, cursor_done(&item) ? ',' : ' ');
        }
    return g_string_ascii_up(privileges);
}

void grants_add_line(Grants *grants, Slice text)
{
    g_autoptr(TokenList) list = token_list_new(text, &(SqlContext){0});
    Cursor cursor = cursor_of(list);
    GrantLine line = {.revokes = token_is(cursor_next(&cursor), "REVOKE")};
    Cursor privileges = cursor_until(&cursor, "ON");
    if (!cursor_accept(&cursor, "ON"))
        return;
    if (!cursor_accept(&cursor, "* . *")) {
        g_autofree char *schema = cursor_name(&cursor, NULL);
        if (!schema || !cursor_accept(&cursor, "."))
            return;
        bool whole = cursor_sees(&cursor, "*");
        g_autofree char *table = whole ? NULL : cursor_name(&cursor, NULL);
        if (!whole && !table)
            return;
        table_name_set(&line.object, schema, table);
    }
    line.may_grant = cursor_has(cursor, "GRANT OPTION");
    line.privileges = read_privileges(privileges);
    g_array_append_val(grants->lines, line);
}

Grants *grants_read(Db *db, GError **error)
{
    g_autoptr(GPtrArray) results = db_query_all(
        db, error, "SELECT CURRENT_USER(); SHOW VARIABLES LIKE 'partial_revokes'; SHOW GRANTS");
    if (!results)
        return NULL;
    DbResult *user = results->pdata[0], *revokes = results->pdata[1], *lines = results->pdata[2];
    Grants *grants = grants_new(&(GrantsOptions){
        .account = db_result_next(user) ? db_result_text(user, 0) : "",
        .partial_revokes = db_result_next(revokes) && g_str_equal(db_result_text(revokes, 1), "ON"),
        .fold_names = db_server(db)->lower_case_table_names != 0});
    while (db_result_next(lines))
        grants_add_line(grants, db_result_bytes(lines, 0));
    return grants;
}

static bool line_has(const GrantLine *line, const char *privilege)
{
    if (g_str_equal(privilege, "GRANT OPTION"))
        return line->may_grant;
    g_autofree char *item = g_strconcat(",", privilege, ",", NULL);
    return strstr(line->privileges->str, item) || strstr(line->privileges->str, ",ALL PRIVILEGES,");
}

static bool is_same_name(const Grants *grants, const char *a, const char *b)
{
    return grants->fold_names ? name_equal(a, b) : g_str_equal(a, b);
}

/* Byte by byte, as the server matches a grant's schema. Only the last % is ever tried again. */
bool grants_pattern_matches(const char *name, const char *pattern)
{
    const char *after_percent = NULL, *retry = NULL;
    while (*name) {
        bool escaped = *pattern == '\\' && pattern[1];
        if (*pattern == '%') {
            after_percent = ++pattern;
            retry = name;
        } else if (*pattern == '_' || pattern[escaped] == *name) {
            pattern += 1 + escaped;
            name++;
        } else if (after_percent) {
            pattern = after_percent;
            name = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "%")];
}

/* How closely a line for whole schemas fits this one; -1 if it does not. */
static int closeness(const Grants *grants, const GrantLine *line, const char *schema)
{
    const char *pattern = line->object.schema;
    if (!pattern || line->object.table || line->revokes)
        return -1;
    if (grants->partial_revokes)
        return is_same_name(grants, pattern, schema) ? G_MAXINT : -1;
    g_autofree char *folded = grants->fold_names ? name_fold(schema) : NULL;
    /* TiDB shows the name as it was granted. */
    g_autofree char *folded_pattern = grants->fold_names ? name_fold(pattern) : NULL;
    if (!grants_pattern_matches(folded ? folded : schema, folded ? folded_pattern : pattern))
        return -1;
    for (const char *at = pattern; *at; at += *at == '\\' && at[1] ? 2 : 1)
        if (*at == '%' || *at == '_')
            return (int)(at - pattern);
    return G_MAXINT;
}

/* Grants on schemas do not add up: the server takes the one whose first wildcard comes latest. */
static const char *deciding_pattern(const Grants *grants, const char *schema)
{
    const char *pattern = NULL;
    int best = -1;
    FOR_EACH_ELEMENT (const GrantLine, line, grants->lines) {
        int fit = closeness(grants, line, schema);
        pattern = fit > best ? line->object.schema : pattern;
        best = MAX(best, fit);
    }
    return pattern;
}

bool grants_allow(const Grants *grants, const char *privilege, const TableName *object)
{
    const char *pattern = object ? deciding_pattern(grants, object->schema) : NULL;
    bool global = false, revoked = false, granted = false;
    FOR_EACH_ELEMENT (const GrantLine, line, grants->lines) {
        const TableName *on = &line->object;
        if ((on->schema && !object) || !line_has(line, privilege))
            continue;
        if (!on->schema)
            global = true;
        else if (line->revokes)
            revoked |= is_same_name(grants, on->schema, object->schema);
        else if (!on->table)
            granted |= g_strcmp0(on->schema, pattern) == 0;
        else
            granted |= object->table && is_same_name(grants, on->schema, object->schema) &&
                       is_same_name(grants, on->table, object->table);
    }
    return granted || (global && !revoked);
}

void grants_list_revoked(const Grants *grants, const char *privilege, GPtrArray *schemas)
{
    FOR_EACH_ELEMENT (const GrantLine, line, grants->lines)
        if (line->revokes && line->object.schema && line_has(line, privilege))
            g_ptr_array_add(schemas, g_strdup(line->object.schema));
}

char *grants_schema_pattern(const char *schema, bool partial_revokes)
{
    GString *pattern = g_string_new(NULL);
    for (const char *at = schema; *at; at++)
        g_string_append_printf(pattern, !partial_revokes && strchr("\\_%", *at) ? "\\%c" : "%c",
                               *at);
    return g_string_free(pattern, false);
}

bool grants_are_of(const Grants *grants, const char *user, const char *host)
{
    g_autofree char *account = sql_format("%q@%q", user, host);
    return g_str_equal(grants->account, account);
}

char *grants_format(const Grants *grants, const char *privileges, const TableName *object)
{
    if (!object)
        return sql_format("GRANT %s ON *.* TO %s", privileges, grants->account);
    if (object->table)
        return sql_format("GRANT %s ON %t TO %s", privileges, object->schema, object->table,
                          grants->account);
    /* A grant under a closer name would hide the one that the account has. */
    const char *pattern = deciding_pattern(grants, object->schema);
    g_autofree char *exact = grants_schema_pattern(object->schema, grants->partial_revokes);
    return sql_format("GRANT %s ON %n.* TO %s", privileges, pattern ? pattern : exact,
                      grants->account);
}
