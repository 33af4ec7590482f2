/* Finds the tables that a SELECT reads, and the column references that repeat their names. */
#include "lib/sql/statement/statement_internal.h"

#define ENDS_TABLE_LIST "WHERE|GROUP|HAVING|ORDER|LIMIT|INTO|QUALIFY|FOR UPDATE|FOR SHARE|VALUES"
/* What may follow a table and is not its alias. */
#define FOLLOWS_TABLE                                                                         \
    ENDS_TABLE_LIST "|JOIN|INNER|CROSS|LEFT|RIGHT|NATURAL|STRAIGHT_JOIN|ON|USING|USE|IGNORE|" \
                    "FORCE|WINDOW|UNION|EXCEPT|INTERSECT|FOR|LOCK|WITH|TABLESAMPLE|FETCH|OFFSET"

typedef struct {
    Statement *statement;
    GHashTable *ctes;    /* name to the number of its definitions in scope */
    GHashTable *sources; /* TableName of each MARK_SOURCE */
    GArray *qualifiers;  /* Cursor over schema.table or table, before a column */
} SelectReader;

/* What is known within one pair of brackets. */
typedef struct {
    bool in_select; /* FROM starts a list of tables here, unlike in TRIM(.. FROM ..) */
    bool in_tables;
    bool wants_table;
    GPtrArray *ctes; /* the names that go out of scope at the closing bracket */
} QueryScope;

static bool scan_level(SelectReader *query, Cursor *cursor, bool in_tables, GError **error);

static char *read_cte_name(const SelectReader *query, Cursor *cursor, GError **error)
{
    g_autofree char *name = statement_read_name(query->statement, cursor, error);
    return name && query->statement->context.mariadb ? name_fold(name) : g_steal_pointer(&name);
}

static void count_cte(SelectReader *query, const char *name, int change)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(query->ctes, name)) + change;
    g_hash_table_insert(query->ctes, g_strdup(name), GINT_TO_POINTER(count));
}

static bool sees_cte_definition(Cursor cursor)
{
    Cursor columns;
    if (!token_is_name(cursor_next(&cursor)))
        return false;
    cursor_group(&cursor, &columns);
    return cursor_sees(&cursor, "AS (");
}

/* Unless it is recursive, a name means the real table within its own definition. */
static bool scan_ctes(SelectReader *query, Cursor *cursor, QueryScope *level, GError **error)
{
    bool recursive = cursor_accept(cursor, "RECURSIVE");
    while (sees_cte_definition(*cursor)) {
        char *name = read_cte_name(query, cursor, error);
        if (!name)
            return false;
        g_ptr_array_add(level->ctes, name);
        count_cte(query, name, recursive);
        cursor_until(cursor, "AS (");
        cursor_accept(cursor, "AS (");
        if (!scan_level(query, cursor, false, error))
            return false;
        count_cte(query, name, !recursive);
        if (!cursor_accept(cursor, ","))
            break;
    }
    return true;
}

static bool scan_table(SelectReader *query, Cursor *cursor, bool may_alias, GError **error)
{
    Statement *statement = query->statement;
    if (!token_is(cursor_peek(cursor, 1), ".")) {
        Cursor after = *cursor;
        g_autofree char *name = read_cte_name(query, &after, error);
        if (!name)
            return false;
        if (g_hash_table_lookup(query->ctes, name) || cursor_sees(cursor, "DUAL|JSON_TABLE (")) {
            *cursor = after;
            return true;
        }
    }
    Mark *mark = statement_mark_table(statement, cursor, statement->context.default_schema, error);
    if (!mark)
        return false;
    if (cursor_accept(cursor, "PARTITION"))
        cursor_skip(cursor);
    bool aliased = token_is_name(cursor_peek(cursor, 0)) && !cursor_sees(cursor, FOLLOWS_TABLE);
    if (may_alias && !aliased) {
        mark->role = MARK_SOURCE;
        mark->alias_at = cursor->at;
        g_hash_table_add(query->sources, &mark->name);
    }
    return true;
}

/* Passes over a name and those that dots join to it, or over one other token. */
static void scan_operand(SelectReader *query, Cursor *cursor)
{
    Cursor qualifier = *cursor;
    unsigned dots = 0;
    if (!token_is_name(cursor_next(cursor)))
        return;
    while (cursor_sees(cursor, ".") &&
           (token_is_name(cursor_peek(cursor, 1)) || cursor_sees(cursor, ". *"))) {
        qualifier.end = cursor->at;
        cursor->at += 2;
        dots++;
    }
    bool is_function = cursor_sees(cursor, "(");
    if (!is_function && (dots == 2 || (dots == 1 && query->statement->context.fold_names)))
        g_array_append_val(query->qualifiers, qualifier);
}

/* Takes one keyword that says where tables stand; false if there is none. */
static bool accept_keyword(Cursor *cursor, QueryScope *level)
{
    if (cursor_accept(cursor, "FOR JOIN|FOR ORDER BY|FOR GROUP BY|FROM FIRST OVER|"
                              "FROM FIRST RESPECT|LATERAL|{ OJ"))
        return true;
    if (cursor_accept(cursor, "SELECT")) {
        level->in_select = true;
        level->in_tables = level->wants_table = false;
    } else if (level->in_tables ? cursor_accept(cursor, ",|JOIN|STRAIGHT_JOIN")
                                : level->in_select && cursor_accept(cursor, "FROM")) {
        level->in_tables = level->wants_table = true;
    } else if (cursor_accept(cursor, ENDS_TABLE_LIST) ||
               (token_is(cursor_peek(cursor, 2), "AS") && cursor_accept(cursor, "WINDOW"))) {
        level->in_tables = level->wants_table = false;
    } else {
        return false;
    }
    return true;
}

static bool scan_step(SelectReader *query, Cursor *cursor, QueryScope *level, GError **error)
{
    if (accept_keyword(cursor, level))
        return true;
    bool wants_table = level->wants_table;
    level->wants_table = false;
    if (cursor_accept(cursor, "("))
        return scan_level(query, cursor, wants_table, error);
    if (cursor_accept(cursor, "WITH"))
        return scan_ctes(query, cursor, level, error);
    if (cursor_accept(cursor, "TABLE"))
        return scan_table(query, cursor, false, error);
    if (wants_table)
        return scan_table(query, cursor, true, error);
    scan_operand(query, cursor);
    return true;
}

/* Reads up to and including the closing bracket. Recursion is bounded by SQL_MAX_NESTING. */
static bool scan_level(SelectReader *query, Cursor *cursor, bool in_tables, GError **error)
{
    g_autoptr(GPtrArray) ctes = strings_new();
    QueryScope level = {.in_tables = in_tables, .wants_table = in_tables, .ctes = ctes};
    while (!cursor_done(cursor) && !cursor_accept(cursor, ")"))
        if (!scan_step(query, cursor, &level, error))
            return false;
    for (guint i = 0; i < ctes->len; i++)
        count_cte(query, g_ptr_array_index(ctes, i), -1);
    return true;
}

/* schema.name is routed if it is a table, and loses its schema if name is an alias. A bare name
 * follows its table into lower case, for targets that tell cases apart. */
static bool mark_qualifier(SelectReader *query, Cursor tokens, GHashTable *source_names,
                           GError **error)
{
    unsigned first = tokens.at;
    g_auto(TableName) name = {0};
    if (!statement_read_table(query->statement, &tokens, "", &name, error))
        return false;
    bool is_source = g_hash_table_contains(query->sources, &name);
    if (*name.schema || g_hash_table_contains(source_names, name.table)) {
        MarkRole role = is_source ? MARK_QUALIFIER : MARK_ALIAS;
        Mark *mark = statement_add_mark(query->statement, role, first, tokens.at);
        table_name_set(&mark->name, name.schema, name.table);
    }
    return true;
}

bool query_mark_tables(Statement *statement, Cursor tokens, GError **error)
{
    g_autoptr(GHashTable) ctes = string_map_new(NULL);
    g_autoptr(GHashTable) sources = table_name_index_new();
    g_autoptr(GArray) qualifiers = ARRAY_OF(Cursor);
    SelectReader query = {statement, ctes, sources, qualifiers};
    if (!scan_level(&query, &tokens, false, error))
        return false;

    g_autoptr(GHashTable) source_names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GList) names = g_hash_table_get_keys(sources);
    for (const GList *link = names; link; link = link->next)
        g_hash_table_add(source_names, ((TableName *)link->data)->table);
    for (guint i = 0; i < qualifiers->len; i++)
        if (!mark_qualifier(&query, g_array_index(qualifiers, Cursor, i), source_names, error))
            return false;
    return true;
}
