#include "lib/sql/definition/constraints.h"

#include "lib/sql/definition/canonical.h"
#include "lib/sql/statement/clause.h"

typedef struct {
    const SqlContext *context;
    GHashTable *renames;
    GPtrArray *constraints;
} ConstraintParser;

static void part_clear(void *data)
{
    ConstraintPart *part = data;
    g_free(part->column);
    g_free(part->expression);
}

static void constraint_free(void *data)
{
    Constraint *constraint = data;
    g_free(constraint->name);
    g_free(constraint->text);
    g_array_unref(constraint->parts);
    table_name_clear(&constraint->parent);
    g_string_free(constraint->settings, true);
    g_ptr_array_unref(constraint->parent_columns);
    g_free(constraint);
}

static Constraint *add_constraint(const ConstraintParser *parser, ConstraintKind kind, Token name,
                                  Cursor text)
{
    Constraint *constraint = g_new(Constraint, 1);
    *constraint = (Constraint){.kind = kind,
                               .name = lexer_name(&text.list->lexer, name, NULL),
                               .text = canonical_rename(text, parser->renames),
                               .parts = ARRAY_OF(ConstraintPart),
                               .parent_columns = strings_new(),
                               .settings = g_string_new(NULL)};
    g_array_set_clear_func(constraint->parts, part_clear);
    g_ptr_array_add(parser->constraints, constraint);
    return constraint;
}

static void add_expression(const ConstraintParser *parser, Constraint *constraint,
                           Cursor expression)
{
    ConstraintPart part = {.expression = canonical_rename(expression, parser->renames)};
    g_array_append_val(constraint->parts, part);
}

static void add_parts(const ConstraintParser *parser, Constraint *key, Cursor parts)
{
    for (Cursor item, inside; cursor_item(&parts, &item);) {
        if (cursor_group(&item, &inside)) {
            add_expression(parser, key, inside);
            continue;
        }
        g_autofree char *name = cursor_name(&item, NULL);
        g_autofree char *folded = name_fold(name ? name : "");
        const char *renamed = parser->renames ? g_hash_table_lookup(parser->renames, folded) : NULL;
        ConstraintPart part = {.column = renamed ? name_fold(renamed) : g_steal_pointer(&folded)};
        if (cursor_group(&item, &inside))
            cursor_number(&inside, &part.prefix, NULL);
        g_array_append_val(key->parts, part);
    }
}

static bool restricts_nothing(Cursor condition)
{
    Cursor arguments;
    if (cursor_accept(&condition, "JSON_VALID"))
        return cursor_group(&condition, &arguments) && cursor_done(&condition) &&
               arguments.end == arguments.at + 1;
    Token only = cursor_next(&condition);
    return cursor_done(&condition) &&
           (token_is(only, "TRUE") || slice_equal(only.text, slice_of_string("1")));
}

/* rest begins at the condition. */
static void read_check(const ConstraintParser *parser, Token name, Cursor text, Cursor rest)
{
    Cursor condition;
    if (cursor_group(&rest, &condition) && !cursor_sees(&rest, "NOT ENFORCED") &&
        !restricts_nothing(condition))
        add_expression(parser, add_constraint(parser, CONSTRAINT_CHECK, name, text), condition);
}

static void read_column(const ConstraintParser *parser, const Clause *clause)
{
    Cursor rest = clause->rest, expression;
    cursor_until(&rest, "AS (");
    if (cursor_accept(&rest, "AS") && cursor_group(&rest, &expression))
        add_expression(parser,
                       add_constraint(parser, CONSTRAINT_GENERATED, clause->name, expression),
                       expression);
    rest = clause->rest;
    cursor_until(&rest, "CHECK (");
    Cursor text = rest;
    if (cursor_accept(&rest, "CHECK"))
        read_check(parser, (Token){.kind = TOKEN_END}, text, rest);
}

/* RESTRICT and NO ACTION are one thing, and each is what some server leaves unsaid. */
static void read_reference(const ConstraintParser *parser, Constraint *key, Cursor rest)
{
    cursor_accept(&rest, "REFERENCES");
    g_autofree char *first = cursor_name(&rest, NULL);
    g_autofree char *second = cursor_accept(&rest, ".") ? cursor_name(&rest, NULL) : NULL;
    const char *table = second ? second : first;
    table_name_set(&key->parent, second ? first : parser->context->default_schema,
                   table ? table : "");
    Cursor ahead = rest, names;
    for (bool more = cursor_group(&ahead, &names); more; more = cursor_accept(&names, ",")) {
        char *name = cursor_name(&names, NULL);
        if (name)
            g_ptr_array_add(key->parent_columns, name);
    }
    while (!cursor_done(&rest))
        if (!cursor_accept(&rest, "ON DELETE RESTRICT|ON DELETE NO ACTION|ON UPDATE RESTRICT|"
                                  "ON UPDATE NO ACTION"))
            canonical_append_token(key->settings, &rest);
}

static void read_key(const ConstraintParser *parser, const Clause *clause, Cursor element)
{
    ConstraintKind kind = clause->key == KEY_FOREIGN            ? CONSTRAINT_FOREIGN
                          : clause->key != KEY_PLAIN            ? CONSTRAINT_UNIQUE
                          : g_str_equal(clause->words, "INDEX") ? CONSTRAINT_INDEX
                                                                : CONSTRAINT_SEARCH;
    Constraint *key = add_constraint(parser, kind, clause_key_name(clause), element);
    key->primary = clause->key == KEY_PRIMARY;
    Cursor rest = clause->rest, parts;
    cursor_until(&rest, "(");
    if (cursor_group(&rest, &parts))
        add_parts(parser, key, parts);
    if (kind == CONSTRAINT_FOREIGN) {
        read_reference(parser, key, rest);
        return;
    }
    if (kind == CONSTRAINT_SEARCH)
        g_string_append(key->settings, clause->words);
    while (!cursor_done(&rest)) {
        key->invisible |= cursor_sees(&rest, "INVISIBLE|IGNORED");
        if (cursor_accept(&rest, "WITH PARSER"))
            canonical_append_token(key->settings, &rest);
        else
            cursor_skip(&rest);
    }
}

GPtrArray *constraints_parse(const char *sql, const SqlContext *context, GHashTable *renames,
                             GError **error)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(sql), context);
    if (!token_list_complete(list, error))
        return NULL;
    Cursor cursor = cursor_of(list), elements;
    cursor_until(&cursor, "(");
    if (!cursor_group(&cursor, &elements)) {
        cursor_expected(&cursor, "a list of columns", error);
        return NULL;
    }
    ConstraintParser parser = {context, renames, g_ptr_array_new_with_free_func(constraint_free)};
    for (Cursor element; cursor_item(&elements, &element);) {
        Clause clause = clause_read_element(element);
        if (clause.kind == CLAUSE_ADD_COLUMN)
            read_column(&parser, &clause);
        else if (clause.kind == CLAUSE_CONSTRAINT)
            read_check(&parser, clause_key_name(&clause), element, clause.rest);
        else if (clause.key != KEY_NONE)
            read_key(&parser, &clause, element);
    }
    return parser.constraints;
}
