#include "lib/sql/definition/plain_keys.h"

#include "lib/sql/lex/lexer.h"

/* One of the columns, keys and constraints between the table's parentheses. */
typedef struct {
    Token first;
    Token second;
    Token end; /* the comma or parenthesis after it */
    bool has_expression;
} Item;

static void clear_key(PlainKey *key)
{
    g_free(key->name);
    g_free(key->text);
}

GArray *plain_keys_new(void)
{
    GArray *keys = ARRAY_CLEARED_BY(PlainKey, clear_key);
    return keys;
}

static bool read_item(Lexer *lexer, Item *item, GError **error)
{
    *item = (Item){0};
    if (!lexer_next(lexer, &item->first, error) || !lexer_next(lexer, &item->second, error))
        return false;
    Token previous = item->second;
    for (unsigned depth = 0; lexer_next(lexer, &item->end, error); previous = item->end) {
        bool opens = token_is(item->end, "("), closes = token_is(item->end, ")");
        if (item->end.kind == TOKEN_END || (depth == 0 && (closes || token_is(item->end, ","))))
            return true;
        item->has_expression |= opens && (token_is(previous, "(") || token_is(previous, ","));
        depth = depth + opens - closes;
    }
    return false;
}

/* Servers order such keys among the plain ones by age, and an expression brings a hidden column. */
static bool stands_in_the_way(const Item *item)
{
    return token_is(item->first, "FULLTEXT") || token_is(item->first, "SPATIAL") ||
           token_is(item->first, "VECTOR") ||
           (token_is(item->first, "KEY") && item->has_expression);
}

GArray *plain_keys_of(const char *create, bool mariadb, GError **error)
{
    Lexer lexer = lexer_of(slice_of_string(create), &(SqlContext){.mariadb = mariadb});
    Item item = {0};
    do
        if (!lexer_next(&lexer, &item.end, error))
            return NULL;
    while (item.end.kind != TOKEN_END && !token_is(item.end, "("));
    g_autoptr(GArray) keys = plain_keys_new();
    while (item.end.kind != TOKEN_END && !token_is(item.end, ")")) {
        if (!read_item(&lexer, &item, error))
            return NULL;
        if (stands_in_the_way(&item) || item.end.kind == TOKEN_END)
            return plain_keys_new();
        if (!token_is(item.first, "KEY"))
            continue;
        PlainKey key = {.name = lexer_name(&lexer, item.second, error)};
        if (!key.name)
            return NULL;
        key.text = g_strchomp(g_strndup((const char *)item.first.text.data,
                                        (size_t)(item.end.text.data - item.first.text.data)));
        g_array_append_val(keys, key);
    }
    return g_steal_pointer(&keys);
}
