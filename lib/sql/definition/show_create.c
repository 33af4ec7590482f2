#include "lib/sql/definition/show_create.h"

#include "lib/db/quote.h"
#include "lib/sql/lex/lexer.h"
#include <string.h>

/* The lexer's place in the bracketed list of columns, keys and constraints. */
typedef struct {
    Lexer lexer;
    Token token;
    Token previous;
    unsigned depth;    /* of the brackets around token; a bracket is outside itself */
    unsigned element;  /* the index of token's in the list */
    unsigned position; /* of token in its element, from 1; 0 for the comma or bracket before it */
    bool after_list;
} DefinitionWalk;

static DefinitionWalk walk_of(const char *text, bool mariadb)
{
    return (DefinitionWalk){.lexer =
                                lexer_of(slice_of_string(text), &(SqlContext){.mariadb = mariadb})};
}

static bool advance(DefinitionWalk *walk, GError **error)
{
    walk->previous = walk->token;
    walk->depth += token_is(walk->previous, "(");
    if (!lexer_next(&walk->lexer, &walk->token, error))
        return false;
    if (token_is(walk->token, ")") && walk->depth > 0)
        walk->after_list |= --walk->depth == 0;
    bool separates = walk->depth == 1 && token_is(walk->token, ",");
    walk->element += separates;
    walk->position = separates || walk->depth == 0 ? 0 : walk->position + 1;
    return true;
}

static LiteralPlace place_of(const DefinitionWalk *walk, bool in_labels, bool in_default)
{
    if (walk->after_list)
        return walk->depth > 0 && !token_is(walk->previous, "=") ? LITERAL_IN_PARTITION
                                                                 : LITERAL_ELSEWHERE;
    if (walk->depth > 1)
        return in_labels ? LITERAL_LABEL : LITERAL_IN_EXPRESSION;
    return in_default ? LITERAL_DEFAULT : LITERAL_ELSEWHERE;
}

static void add_literal(GArray *literals, const DefinitionWalk *walk, LiteralPlace place)
{
    Token token = walk->token, previous = walk->previous;
    ShownLiteral literal = {.text = token.text,
                            .value = g_string_new(NULL),
                            .place = place,
                            .column = walk->element,
                            .is_hex = token.kind == TOKEN_HEX,
                            .introduced =
                                previous.kind == TOKEN_WORD && previous.text.data[0] == '_'};
    if (token.kind == TOKEN_NUMBER && token_is(previous, "-"))
        literal.text = slice_of(previous.text.data,
                                (size_t)(token.text.data - previous.text.data) + token.text.size);
    if (token.kind == TOKEN_NUMBER)
        g_string_append_len(literal.value, (const char *)literal.text.data,
                            (gssize)literal.text.size);
    else
        lexer_append_value(&walk->lexer, token, literal.value);
    g_array_append_val(literals, literal);
}

static void shown_literal_clear(ShownLiteral *literal)
{
    g_string_free(literal->value, true);
}

GArray *show_create_literals(const char *text, bool mariadb, GError **error)
{
    g_autoptr(GArray) literals = ARRAY_CLEARED_BY(ShownLiteral, shown_literal_clear);
    bool in_labels = false, in_default = false;
    for (DefinitionWalk walk = walk_of(text, mariadb); advance(&walk, error);) {
        Token token = walk.token;
        if (token.kind == TOKEN_END)
            return g_steal_pointer(&literals);
        LiteralPlace place = place_of(&walk, in_labels, in_default);
        if (token.kind == TOKEN_STRING || token.kind == TOKEN_HEX ||
            (token.kind == TOKEN_NUMBER && place == LITERAL_DEFAULT))
            add_literal(literals, &walk, place);
        if (walk.position == 2)
            in_labels = token_is(token, "ENUM") || token_is(token, "SET");
        in_labels &= !token_is(token, ")");
        in_default = token_is(token, "DEFAULT") || (in_default && token_is(token, "-"));
    }
    return NULL;
}

static bool is_ascii(const GString *text)
{
    for (size_t i = 0; i < text->len; i++)
        if ((uint8_t)text->str[i] > INT8_MAX)
            return false;
    return true;
}

bool show_create_may_alter(const ColumnDef *column, const ShownLiteral *literal)
{
    static const char *const WITHIN_UTF8MB3[] = {"utf8mb3", "ucs2", "latin1", "ascii", NULL};
    if (literal->is_hex || (literal->place != LITERAL_LABEL && literal->place != LITERAL_DEFAULT))
        return false;
    if (column->type == COLUMN_FLOAT)
        return !column->has_float_scale && g_ascii_strtod(literal->value->str, NULL) != 0;
    const char *charset = column->charset ? column->charset : "utf8mb4";
    bool is_text = (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR) &&
                   !g_str_equal(charset, "binary");
    if ((!is_text && !column->members) || g_strv_contains(WITHIN_UTF8MB3, charset))
        return false;
    /* Some character sets have two codes for one character of Unicode. */
    return memchr(literal->value->str, '?', literal->value->len) ||
           (is_text && !g_str_has_prefix(charset, "utf") && !is_ascii(literal->value));
}

bool show_create_may_be_inexact(const char *text, bool mariadb)
{
    g_autoptr(TableDef) def = table_def_parse(text, mariadb, NULL);
    g_autoptr(GArray) literals = def ? show_create_literals(text, mariadb, NULL) : NULL;
    FOR_EACH_ELEMENT (const ShownLiteral, literal, literals)
        if (literal->column < def->columns->len &&
            show_create_may_alter(table_def_column(def, literal->column), literal))
            return true;
    return false;
}

/* Where a column's definition is in the text, and in it the clause that makes it generated. */
typedef struct {
    const char *start;
    const char *clause;
    const char *after_clause;
    const char *end;
} ColumnSpan;

static bool find_column(const char *text, bool mariadb, unsigned index, ColumnSpan *span)
{
    *span = (ColumnSpan){0};
    for (DefinitionWalk walk = walk_of(text, mariadb);
         advance(&walk, NULL) && walk.token.kind != TOKEN_END;) {
        const char *at = (const char *)walk.token.text.data;
        if (walk.element > index || walk.after_list) {
            span->end = at;
            if (!span->clause)
                span->clause = span->after_clause = at;
            return span->start && span->after_clause;
        }
        if (walk.element != index || walk.depth != 1)
            continue;
        if (walk.position == 1)
            span->start = at;
        else if (!span->clause && token_is(walk.token, "GENERATED"))
            span->clause = at - 1;
        else if (span->clause && !span->after_clause &&
                 (token_is(walk.token, "STORED") || token_is(walk.token, "VIRTUAL")))
            span->after_clause = at + walk.token.text.size;
    }
    return false;
}

char *show_create_plain_column(const char *text, bool mariadb, unsigned index)
{
    ColumnSpan span;
    if (!find_column(text, mariadb, index, &span))
        return NULL;
    return g_strchomp(g_strdup_printf("%.*s%.*s", (int)(span.clause - span.start), span.start,
                                      (int)(span.end - span.after_clause), span.after_clause));
}

char *show_create_make_plain(const char *text, bool mariadb, unsigned index)
{
    ColumnSpan span;
    if (!find_column(text, mariadb, index, &span))
        return g_strdup(text);
    return g_strdup_printf("%.*s%s", (int)(span.clause - text), text, span.after_clause);
}

unsigned show_create_count(const char *text, const char *phrase)
{
    g_auto(GStrv) words = g_strsplit(phrase, " ", -1);
    unsigned count = 0;
    for (DefinitionWalk walk = walk_of(text, false);
         advance(&walk, NULL) && walk.token.kind != TOKEN_END;) {
        DefinitionWalk ahead = walk;
        char **word = words;
        while (*word && (token_is(ahead.token, *word) || **word == '?') && advance(&ahead, NULL))
            word++;
        count += !*word;
    }
    return count;
}

char **show_create_elements(const char *text)
{
    g_autoptr(GStrvBuilder) elements = g_strv_builder_new();
    const char *start = NULL;
    for (DefinitionWalk walk = walk_of(text, false);
         advance(&walk, NULL) && walk.token.kind != TOKEN_END;) {
        const char *at = (const char *)walk.token.text.data;
        if (walk.position == 0 && start) {
            g_autofree char *element = g_strndup(start, (size_t)(at - start));
            g_strv_builder_add(elements, element);
        }
        start = walk.after_list || walk.position == 0 ? NULL : start ? start : at;
    }
    return g_strv_builder_end(elements);
}

bool show_create_stores_from_timestamp(const char *text, const TableDef *def)
{
    g_auto(GStrv) elements = show_create_elements(text);
    for (char **element = elements; *element; element++) {
        bool stores = show_create_count(*element, ") STORED") > 0;
        for (guint i = 0; stores && i < def->columns->len; i++) {
            g_autofree char *name = sql_format("%n", table_def_column(def, i)->name);
            /* The element begins with its own name. */
            if (table_def_column(def, i)->type == COLUMN_TIMESTAMP && strstr(*element + 1, name))
                return true;
        }
    }
    return false;
}

/* The options follow the line that closes the list of columns. */
char *show_create_without_counters(const char *text)
{
    static const char *const COUNTERS[] = {" AUTO_INCREMENT=", " AUTO_RANDOM_BASE="};
    char *copy = g_strdup(text);
    const char *options = strstr(copy, "\n)");
    for (size_t i = 0; options && i < G_N_ELEMENTS(COUNTERS); i++) {
        char *counter = strstr(options, COUNTERS[i]);
        if (!counter)
            continue;
        const char *rest = counter + strlen(COUNTERS[i]);
        rest += strspn(rest, "0123456789");
        memmove(counter, rest, strlen(rest) + 1);
    }
    return copy;
}
