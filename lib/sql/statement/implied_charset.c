#include "lib/sql/statement/implied_charset.h"

#include "lib/sql/statement/clause.h"

#define SQL_MODE_UTF8_IS_UTF8MB4 (UINT64_C(1) << 33)

typedef struct {
    const Statement *statement;
    const char *const *collations;
    GString *out;
    const char *copied; /* out has the statement's text up to here */
} Speller;

/* Writes the text up to the end of token, with words in its place or after it. */
static void write_at(Speller *speller, Token token, bool replaces, const char *words)
{
    const char *start = (const char *)token.text.data, *end = start + token.text.size;
    g_string_append_len(speller->out, speller->copied, (replaces ? start : end) - speller->copied);
    g_string_append_printf(speller->out, " %s ", words);
    speller->copied = end;
}

static char *lower_name(const Cursor *cursor)
{
    g_autofree char *name = lexer_name(&cursor->list->lexer, cursor_peek(cursor, 0), NULL);
    return g_ascii_strdown(name ? name : "", -1);
}

static void widen_utf8(Speller *speller, Cursor cursor)
{
    while (!cursor_done(&cursor)) {
        if (cursor_sees(&cursor, "_UTF8") && cursor_peek(&cursor, 1).kind == TOKEN_STRING)
            write_at(speller, cursor_peek(&cursor, 0), true, "_utf8mb4");
        if (!cursor_accept(&cursor, CHARSET_PHRASES "|COLLATE|USING")) {
            cursor_next(&cursor);
            continue;
        }
        cursor_accept(&cursor, "=");
        g_autofree char *name = lower_name(&cursor);
        if (!g_str_equal(name, "utf8") && !g_str_has_prefix(name, "utf8_"))
            continue;
        g_autofree char *wide = g_strconcat("utf8mb4", name + strlen("utf8"), NULL);
        if (!wide[strspn(wide, "abcdefghijklmnopqrstuvwxyz0123456789_")])
            write_at(speller, cursor_peek(&cursor, 0), true, wide);
    }
}

/* tokens are one column's definition, or a list of options. */
static void name_collation(Speller *speller, Cursor tokens)
{
    Cursor own = tokens;
    cursor_until(&own, "COLLATE|BINARY");
    cursor_until(&tokens, CHARSET_PHRASES);
    if (!cursor_done(&own) || !cursor_accept(&tokens, CHARSET_PHRASES))
        return;
    cursor_accept(&tokens, "=");
    g_autofree char *name = lower_name(&tokens);
    g_autofree char *prefix = g_strconcat(g_str_equal(name, "utf8") ? "utf8mb3" : name, "_", NULL);
    for (const char *const *each = speller->collations; *each; each++) {
        if (!g_str_has_prefix(*each, prefix))
            continue;
        g_autofree char *words = g_strconcat("COLLATE ", *each, NULL);
        write_at(speller, cursor_peek(&tokens, 0), false, words);
        return;
    }
}

static void name_collations_in_alter(Speller *speller)
{
    const Statement *statement = speller->statement;
    bool has_own = false; /* a comma may stand between the table's CHARSET and its COLLATE */
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        has_own |= statement_part(statement, i)->clause == CLAUSE_COLLATION;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        Clause clause = clause_of_part(statement, statement_part_at(statement, i));
        if (clause.words || !has_own)
            name_collation(speller, clause.rest);
    }
}

static void name_collations(Speller *speller)
{
    const Statement *statement = speller->statement;
    if (statement->kind == STATEMENT_ALTER_TABLE) {
        name_collations_in_alter(speller);
        return;
    }
    Cursor rest = statement_part_at(statement, 0)->tokens, list;
    const Mark *name = statement_mark_at(statement, &rest);
    rest.at = name ? name->end : rest.at;
    if (cursor_group(&rest, &list))
        for (Cursor item; cursor_item(&list, &item);)
            name_collation(speller, clause_read_element(item).rest);
    name_collation(speller, rest);
}

GString *statement_spell_out_charsets(const Statement *statement, const char *const *collations)
{
    if (statement->kind > STATEMENT_ALTER_TABLE)
        return NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    Speller speller = {statement, collations, out, statement->text};
    if (!statement->context.mariadb && (statement->context.sql_mode & SQL_MODE_UTF8_IS_UTF8MB4))
        widen_utf8(&speller, cursor_of(statement->list));
    else if (*collations)
        name_collations(&speller);
    if (out->len == 0)
        return NULL;
    Slice end = statement->list->lexer.rest;
    g_string_append_len(out, speller.copied, (const char *)end.data + end.size - speller.copied);
    return g_steal_pointer(&out);
}
