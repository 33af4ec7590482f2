#include "lib/sql/definition/canonical.h"

#include "lib/db/quote.h"
#include "lib/sql/table_name.h"

/* NULL if the token is no name. */
static char *fold_name(const Cursor *cursor, Token token)
{
    g_autofree char *name =
        token_is_name(token) ? lexer_name(&cursor->list->lexer, token, NULL) : NULL;
    return name ? name_fold(name) : NULL;
}

char *canonical_rename(Cursor tokens, GHashTable *renames)
{
    GString *out = g_string_new(NULL);
    for (const uint8_t *end = NULL; !cursor_done(&tokens);) {
        Token token = cursor_next(&tokens);
        g_autofree char *name = renames ? fold_name(&tokens, token) : NULL;
        const char *renamed = name ? g_hash_table_lookup(renames, name) : NULL;
        if (end && end < token.text.data)
            g_string_append_c(out, ' ');
        if (renamed && !cursor_sees(&tokens, "("))
            quote_name(out, renamed);
        else
            g_string_append_len(out, (const char *)token.text.data, (gssize)token.text.size);
        end = token.text.data + token.text.size;
    }
    return g_string_free(out, false);
}

static bool is_string(Token token)
{
    return token.kind == TOKEN_STRING || token.kind == TOKEN_HEX;
}

void canonical_append_token(GString *out, Cursor *cursor)
{
    Token token = cursor_next(cursor);
    if (token.kind == TOKEN_WORD && token.text.data[0] == '_' && is_string(cursor_peek(cursor, 0)))
        token = cursor_next(cursor); /* an introducer, which only some releases print */
    g_autofree char *name = fold_name(cursor, token);
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (name) {
        quote_name(out, g_str_equal(name, "utf8mb3") ? "utf8" : name);
    } else if (is_string(token)) {
        lexer_append_value(&cursor->list->lexer, token, bytes);
        quote_hex(out, slice_of(bytes->str, bytes->len));
    } else {
        g_string_append_len(out, (const char *)token.text.data, (gssize)token.text.size);
    }
    g_string_append_c(out, ' ');
}

static char *form_of(const char *sql)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(sql), &(SqlContext){0});
    if (!token_list_complete(list, NULL))
        return g_strdup(sql);
    Cursor tokens = cursor_of(list);
    for (Cursor rest = tokens, inside; cursor_group(&rest, &inside) && cursor_done(&rest);)
        rest = tokens = inside;
    GString *form = g_string_new(NULL);
    while (!cursor_done(&tokens))
        canonical_append_token(form, &tokens);
    return g_string_free(form, false);
}

bool canonical_equal(const char *a, const char *b)
{
    g_autofree char *first = form_of(a), *second = form_of(b);
    return g_str_equal(first, second);
}
