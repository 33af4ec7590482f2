#include "master/objects/body_route.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "master/objects/body_names.h"

typedef struct {
    const BodyRouting *routing;
    TokenList *list;
    GHashTable *defined; /* folded names of temporary tables and WITH queries */
    GString *out;
    const char *copied; /* how far the body is in out */
    GError *error;
    /* Of the statement at hand. */
    const GArray *uses;
    bool may_hide;
} BodyWriter;

static void doubt(BodyWriter *writer, const char *name, const char *place)
{
    if (!writer->error)
        error_report(&writer->error, ERROR_UNSUPPORTED,
                     "a route changes the name `%s`, and it cannot be told what that means %s",
                     name, place);
}

static bool is_same(const BodyWriter *writer, const char *a, const char *b)
{
    return writer->routing->context->fold_names ? name_equal(a, b) : g_str_equal(a, b);
}

static bool exists(const BodyWriter *writer, const char *schema, const char *name, bool is_routine)
{
    const BodyRouting *routing = writer->routing;
    return routing->exists(routing->router.data, &(TableName){(char *)schema, (char *)name},
                           is_routine);
}

/* Sets *to, and says whether it is another name. What the source lacks, such as a temporary table,
 * goes with its schema. table may be NULL. */
static bool moves(BodyWriter *writer, const char *schema, const char *table, TableName *to)
{
    const Router *router = &writer->routing->router;
    bool is_known = table && exists(writer, schema, table, false);
    TableName from = {(char *)schema, is_known ? (char *)table : NULL};
    if (writer->error || !router->route(router->data, &from, to, &writer->error)) {
        table_name_set(to, schema, table);
        return false;
    }
    if (table && !is_known)
        to->table = g_strdup(table);
    return !g_str_equal(to->schema, schema) || g_strcmp0(to->table, table) != 0;
}

/* The same for a table that is named without its schema, which is then the program's. */
static bool moves_away(BodyWriter *writer, const char *table, TableName *to)
{
    const char *home = writer->routing->context->default_schema;
    moves(writer, home, table, to);
    return exists(writer, home, table, false) &&
           (!g_str_equal(to->schema, writer->routing->new_schema) ||
            !g_str_equal(to->table, table));
}

/* Replaces the first count parts of a name. schema or name may be NULL. */
static void replace(BodyWriter *writer, const NameUse *use, unsigned count, const char *schema,
                    const char *name)
{
    Slice last = token_list_at(writer->list, use->at + 2 * (count - 1)).text;
    const char *start = (const char *)token_list_at(writer->list, use->at).text.data;
    g_string_append_len(writer->out, writer->copied, start - writer->copied);
    quote_table(writer->out, schema ? schema : name, schema ? name : NULL);
    writer->copied = (const char *)last.data + last.size;
}

static const char *last_part(const NameUse *use)
{
    return use->parts[use->count - 1];
}

static bool route_table_use(BodyWriter *writer, const NameUse *use, TableName *to)
{
    return use->count == 1 ? moves_away(writer, use->parts[0], to)
                           : moves(writer, use->parts[0], use->parts[1], to);
}

/* Whether the statement has this name alone outside a table's place, where it could be an alias. */
static bool has_bare(const BodyWriter *writer, const char *name)
{
    FOR_EACH_ELEMENT (const NameUse, use, writer->uses)
        if (use->role != USE_TABLE && use->role != USE_DELETED && use->count == 1 &&
            name_equal(use->parts[0], name))
            return true;
    return false;
}

/* Whether a table's new name could be taken for something else in the statement. */
static bool collides(BodyWriter *writer, const NameUse *table, const char *new_name)
{
    FOR_EACH_ELEMENT (const NameUse, use, writer->uses) {
        g_auto(TableName) to = {0};
        if (use->role == USE_TABLE && !is_same(writer, last_part(use), last_part(table)))
            route_table_use(writer, use, &to);
        if (to.table && name_equal(to.table, new_name))
            return true;
    }
    return has_bare(writer, new_name);
}

static void route_table(BodyWriter *writer, const NameUse *use)
{
    const BodyRouting *routing = writer->routing;
    const char *schema = use->count == 1 ? routing->context->default_schema : use->parts[0];
    g_auto(TableName) to = {0};
    bool has_moved = route_table_use(writer, use, &to);
    g_autofree char *folded = name_fold(last_part(use));
    bool is_shadowed = g_hash_table_contains(writer->defined, folded);
    if (!is_shadowed && exists(writer, schema, last_part(use), false))
        g_ptr_array_add(routing->tables, table_name_copy(&to));
    if (!has_moved || routing->keeps_tables)
        return;
    if (is_shadowed && (use->count == 1 || !g_str_equal(to.table, last_part(use))))
        doubt(writer, last_part(use), "where a temporary table or a WITH query has it too");
    bool stays_bare = use->count == 1 && g_str_equal(to.schema, routing->new_schema);
    replace(writer, use, MIN(use->count, 2), stays_bare ? NULL : to.schema, to.table);
}

static void route_routine(BodyWriter *writer, const NameUse *use)
{
    const BodyRouting *routing = writer->routing;
    const char *schema = use->count == 1 ? routing->context->default_schema : use->parts[0];
    if (use->at > 0 && token_is(token_list_at(writer->list, use->at - 1), "VIEW") &&
        routing->keeps_tables)
        return; /* the view's own name, before those of its columns */
    g_auto(TableName) to = {0};
    bool has_moved = moves(writer, schema, NULL, &to);
    if (use->count > 1 && has_moved)
        replace(writer, use, 1, to.schema, NULL);
    if (use->count > 1)
        return;
    if (token_list_at(writer->list, use->at).kind == TOKEN_WORD)
        g_ptr_array_add(routing->functions, g_strdup(use->parts[0]));
    /* A function of the server's would come first. */
    if (!g_str_equal(to.schema, routing->new_schema) && exists(writer, schema, use->parts[0], true))
        doubt(writer, use->parts[0], "without its schema");
}

/* A name before a column, or in the list of a DELETE, follows the table that it stands for. False
 * if the statement has no table of that name. */
static bool route_qualifier(BodyWriter *writer, const NameUse *use)
{
    const char *name = use->parts[0];
    g_autofree char *new_name = NULL;
    FOR_EACH_ELEMENT (const NameUse, table, writer->uses) {
        if (table->role != USE_TABLE || !is_same(writer, last_part(table), name))
            continue;
        g_auto(TableName) to = {0};
        route_table_use(writer, table, &to);
        bool is_renamed = !is_same(writer, to.table, name);
        if ((new_name && !g_str_equal(new_name, to.table)) ||
            (is_renamed && (has_bare(writer, name) || collides(writer, table, to.table))))
            doubt(writer, name, "in a statement that may also have it as an alias");
        g_free(new_name);
        new_name = g_strdup(to.table);
    }
    if (new_name && !g_str_equal(new_name, name))
        replace(writer, use, 1, NULL, new_name);
    return new_name != NULL;
}

static void route_other(BodyWriter *writer, const NameUse *use)
{
    const char *first = use->parts[0];
    bool is_deleted = use->role == USE_DELETED;
    unsigned count = use->count + (is_deleted && !g_str_equal(last_part(use), "*"));
    g_auto(TableName) table = {0};
    g_auto(TableName) schema = {0};
    if (count >= 3) {
        if (moves(writer, first, use->parts[1], &table))
            replace(writer, use, 2, table.schema, table.table);
        return;
    }
    if (count == 2 && route_qualifier(writer, use))
        return;
    bool may_be_table = use->count == 2 && !has_bare(writer, first) &&
                        exists(writer, first, use->parts[1], false) &&
                        moves(writer, first, use->parts[1], &table);
    table_name_clear(&table);
    if (may_be_table || (writer->may_hide && (moves_away(writer, first, &table) ||
                                              (exists(writer, first, NULL, false) &&
                                               moves(writer, first, NULL, &schema)))))
        doubt(writer, first, "in one of its statements");
}

/* The text of a prepared statement is put together as the program runs. */
static void check_strings(BodyWriter *writer, Cursor cursor)
{
    while (!cursor_done(&cursor)) {
        Token token = cursor_next(&cursor);
        if (token.kind != TOKEN_STRING)
            continue;
        g_autoptr(GString) value = g_string_new(NULL);
        lexer_append_value(&writer->list->lexer, token, value);
        g_auto(GStrv) words = g_strsplit_set(value->str, " \t\r\n`\"'.,;()=", -1);
        for (char **word = words; *word; word++) {
            g_auto(TableName) table = {0};
            g_auto(TableName) schema = {0};
            if (**word &&
                (moves_away(writer, *word, &table) ||
                 (exists(writer, *word, NULL, false) && moves(writer, *word, NULL, &schema))))
                doubt(writer, *word, "in a string that may become SQL");
        }
    }
}

static bool reads_strings_as_names(Cursor all, const GPtrArray *statements)
{
    FOR_EACH (const GArray, uses, statements)
        FOR_EACH_ELEMENT (const NameUse, use, uses)
            if (name_equal(use->parts[0], "information_schema"))
                return true;
    return cursor_contains(all, "PREPARE|EXECUTE IMMEDIATE");
}

char *body_route(const char *body, const BodyRouting *routing, GError **error)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(body), routing->context);
    if (!token_list_complete(list, error))
        return NULL;
    g_autoptr(GHashTable) defined = string_map_new(NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GPtrArray) statements = POINTERS_FREED_BY(g_array_unref);
    for (Cursor rest = cursor_of(list); !cursor_done(&rest); cursor_next(&rest)) {
        GArray *uses = body_names_find(cursor_until(&rest, ";"));
        g_ptr_array_add(statements, uses);
        FOR_EACH_ELEMENT (const NameUse, use, uses)
            if (use->is_defined)
                g_hash_table_add(defined, name_fold(last_part(use)));
    }
    BodyWriter writer = {routing, list, defined, out, .copied = body};
    Cursor rest = cursor_of(list);
    FOR_EACH (const GArray, uses, statements) {
        writer.uses = uses;
        writer.may_hide = body_names_may_hide(cursor_until(&rest, ";"));
        cursor_next(&rest);
        FOR_EACH_ELEMENT (const NameUse, use, uses)
            if (use->role == USE_TABLE)
                route_table(&writer, use);
            else if (use->role == USE_ROUTINE)
                route_routine(&writer, use);
            else if (!routing->keeps_tables)
                route_other(&writer, use);
    }
    if (!routing->keeps_tables && reads_strings_as_names(cursor_of(list), statements))
        check_strings(&writer, cursor_of(list));
    if (!writer.error)
        return g_strconcat(out->str, writer.copied, NULL);
    error_move(error, &writer.error);
    return NULL;
}

static bool has_nothing(G_GNUC_UNUSED const void *data, G_GNUC_UNUSED const TableName *name,
                        G_GNUC_UNUSED bool is_routine)
{
    return false;
}

char *body_route_functions(const char *view, const SqlContext *context, const Router *router,
                           GError **error)
{
    g_autoptr(GPtrArray) tables = table_names_new();
    g_autoptr(GPtrArray) functions = strings_new();
    BodyRouting routing = {
        context,          context->default_schema, *router, has_nothing, .keeps_tables = true,
        .tables = tables, .functions = functions};
    return body_route(view, &routing, error);
}
