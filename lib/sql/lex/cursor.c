#include "lib/sql/lex/cursor.h"

#include "lib/base/error.h"

enum {
    MAX_QUOTED_BYTES = 40,
};

TokenList *token_list_new(Slice text, const SqlContext *context)
{
    TokenList *list = g_new0(TokenList, 1);
    list->lexer = lexer_of(text, context);
    list->tokens = ARRAY_OF(Token);
    return list;
}

void token_list_free(TokenList *list)
{
    if (!list)
        return;
    g_array_unref(list->tokens);
    g_clear_error(&list->error);
    g_free(list);
}

static bool lex_one(TokenList *list)
{
    Token token;
    bool over = list->lexer.rest.size == 0 && !list->lexer.in_version_comment;
    if (over || list->error || !lexer_next(&list->lexer, &token, &list->error) ||
        token.kind == TOKEN_END)
        return false;
    if (list->tokens->len == SQL_MAX_TOKENS)
        return error_set(&list->error, ERROR_SQL_SYNTAX, "the statement has more than %d tokens",
                         SQL_MAX_TOKENS);
    g_array_append_val(list->tokens, token);
    return true;
}

Token token_list_at(TokenList *list, unsigned index)
{
    while (index >= list->tokens->len)
        if (!lex_one(list))
            return (Token){.kind = TOKEN_END};
    return g_array_index(list->tokens, Token, index);
}

static int depth_change(Token token)
{
    return token_is(token, "(") - token_is(token, ")");
}

bool token_list_complete(TokenList *list, GError **error)
{
    int depth = 0;
    for (Cursor cursor = cursor_of(list); depth >= 0 && !cursor_done(&cursor);) {
        depth += depth_change(cursor_next(&cursor));
        if (depth > SQL_MAX_NESTING)
            return error_set(error, ERROR_SQL_SYNTAX, "brackets are nested more than %d deep",
                             SQL_MAX_NESTING);
    }
    if (list->error)
        return error_move(error, &list->error);
    return depth == 0 || error_set(error, ERROR_SQL_SYNTAX, "brackets are not balanced");
}

Cursor cursor_of(TokenList *list)
{
    return (Cursor){.list = list, .end = G_MAXUINT};
}

Token cursor_peek(const Cursor *cursor, unsigned ahead)
{
    unsigned index = cursor->at + ahead;
    return index < cursor->end ? token_list_at(cursor->list, index) : (Token){.kind = TOKEN_END};
}

Token cursor_next(Cursor *cursor)
{
    Token token = cursor_peek(cursor, 0);
    cursor->at += token.kind != TOKEN_END;
    return token;
}

bool cursor_done(const Cursor *cursor)
{
    return cursor_peek(cursor, 0).kind == TOKEN_END;
}

/* The number of tokens in the first phrase that fits; zero if none does. */
static unsigned match(const Cursor *cursor, const char *phrases)
{
    Token first = cursor_peek(cursor, 0);
    if (first.kind != TOKEN_WORD && first.kind != TOKEN_SYMBOL)
        return 0;
    unsigned count = 0;
    for (const char *word = phrases; word;) {
        size_t size = 0;
        while (word[size] && word[size] != ' ' && word[size] != '|')
            size++;
        if (!token_is_slice(count ? cursor_peek(cursor, count) : first, slice_of(word, size))) {
            const char *bar = strchr(word, '|');
            word = bar ? bar + 1 : NULL;
            count = 0;
        } else if (word[size] == ' ') {
            word += size + 1;
            count++;
        } else {
            return count + 1;
        }
    }
    return 0;
}

bool cursor_sees(const Cursor *cursor, const char *phrases)
{
    return match(cursor, phrases) > 0;
}

bool cursor_accept(Cursor *cursor, const char *phrases)
{
    unsigned count = match(cursor, phrases);
    cursor->at += count;
    return count > 0;
}

void cursor_skip(Cursor *cursor)
{
    int depth = 0;
    do
        depth += depth_change(cursor_next(cursor));
    while (depth > 0 && !cursor_done(cursor));
}

bool cursor_group(Cursor *cursor, Cursor *inside)
{
    if (!cursor_sees(cursor, "("))
        return false;
    unsigned first = cursor->at + 1;
    cursor_skip(cursor);
    *inside = (Cursor){cursor->list, first, cursor->at - 1};
    return true;
}

Cursor cursor_until(Cursor *cursor, const char *phrases)
{
    unsigned first = cursor->at;
    while (!cursor_done(cursor) && !cursor_sees(cursor, phrases))
        cursor_skip(cursor);
    return (Cursor){cursor->list, first, cursor->at};
}

bool cursor_item(Cursor *cursor, Cursor *item)
{
    if (cursor_done(cursor))
        return false;
    *item = cursor_until(cursor, ",");
    cursor_accept(cursor, ",");
    return true;
}

char *cursor_name(Cursor *cursor, GError **error)
{
    return lexer_name(&cursor->list->lexer, cursor_next(cursor), error);
}

bool cursor_number(Cursor *cursor, uint32_t *number, GError **error)
{
    Token token = cursor_peek(cursor, 0);
    uint64_t value = 0;
    for (size_t i = 0; token.kind == TOKEN_NUMBER && i < token.text.size && value <= G_MAXUINT32 &&
                       g_ascii_isdigit(token.text.data[i]);
         i++)
        value = value * 10 + (token.text.data[i] - '0');
    if (token.kind != TOKEN_NUMBER || value > G_MAXUINT32)
        return cursor_expected(cursor, "a length", error);
    cursor_next(cursor);
    *number = (uint32_t)value;
    return true;
}

bool cursor_expected(const Cursor *cursor, const char *what, GError **error)
{
    Token token = token_list_at(cursor->list, cursor->at);
    if (token.kind == TOKEN_END)
        return error_set(error, ERROR_SQL_SYNTAX, "expected %s at the end of the statement", what);
    g_autofree char *near = g_utf8_make_valid((const char *)token.text.data,
                                              (gssize)MIN(token.text.size, MAX_QUOTED_BYTES));
    return error_set(error, ERROR_SQL_SYNTAX, "expected %s at '%s'", what, near);
}

bool cursor_contains(Cursor cursor, const char *phrases)
{
    while (!cursor_done(&cursor) && !cursor_sees(&cursor, phrases))
        cursor_next(&cursor);
    return !cursor_done(&cursor);
}

bool cursor_has(Cursor cursor, const char *phrases)
{
    cursor_until(&cursor, phrases);
    return !cursor_done(&cursor);
}
