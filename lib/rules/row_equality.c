#include "lib/rules/row_equality.h"

#include "lib/base/collections.h"
#include "lib/sql/lex/cursor.h"

/* Passes over a row constructor, and returns its elements as Cursor. NULL if there is none here. */
static GArray *read_row(Cursor *cursor)
{
    Cursor inside;
    cursor_accept(cursor, "ROW");
    if (!cursor_group(cursor, &inside) || cursor_sees(&inside, "SELECT|WITH|VALUES"))
        return NULL;
    g_autoptr(GArray) elements = ARRAY_OF(Cursor);
    for (Cursor element; cursor_item(&inside, &element);) {
        if (cursor_done(&element))
            return NULL;
        g_array_append_val(elements, element);
    }
    if (elements->len != 1)
        return elements->len > 0 ? g_steal_pointer(&elements) : NULL;
    Cursor only = g_array_index(elements, Cursor, 0);
    g_autoptr(GArray) bracketed = read_row(&only);
    return cursor_done(&only) ? g_steal_pointer(&bracketed) : NULL;
}

static const char *end_of(TokenList *list, unsigned index)
{
    Slice token = token_list_at(list, index).text;
    return (const char *)token.data + token.size;
}

/* In brackets, unless it is one token. */
static void append_element(GString *out, const GArray *row, guint index)
{
    const Cursor *element = &g_array_index(row, Cursor, index);
    const char *start = (const char *)cursor_peek(element, 0).text.data;
    bool is_token = element->end == element->at + 1;
    g_string_append(out, is_token ? "" : "(");
    g_string_append_len(out, start, end_of(element->list, element->end - 1) - start);
    g_string_append(out, is_token ? "" : ")");
}

/* text with the comparison that begins at cursor taken apart; NULL if none begins there. Only a row
 * can be compared with a row, so a function's arguments are not taken for one. */
static char *spread_at(const char *text, Cursor cursor)
{
    const char *start = (const char *)cursor_peek(&cursor, 0).text.data;
    g_autoptr(GArray) left = read_row(&cursor);
    Slice sign = cursor_peek(&cursor, 0).text;
    bool differs = cursor_sees(&cursor, "<>|!=");
    g_autoptr(GArray) right =
        left && cursor_accept(&cursor, ROW_EQUALITIES) ? read_row(&cursor) : NULL;
    if (!right || left->len != right->len)
        return NULL;
    GString *out = g_string_new_len(text, start - text);
    for (guint i = 0; i < left->len; i++) {
        g_string_append(out, i == 0 ? "(" : differs ? " OR " : " AND ");
        append_element(out, left, i);
        g_string_append_printf(out, " %.*s ", (int)sign.size, (const char *)sign.data);
        append_element(out, right, i);
    }
    g_string_append_printf(out, ")%s", end_of(cursor.list, cursor.at - 1));
    return g_string_free(out, false);
}

char *row_equalities_spread(const char *text, GError **error)
{
    for (char *current = g_strdup(text);;) {
        g_autofree char *owned = current;
        g_autoptr(TokenList) list = token_list_new(slice_of_string(owned), &(SqlContext){0});
        if (!token_list_complete(list, error))
            return NULL;
        current = NULL;
        for (Cursor cursor = cursor_of(list); !current && !cursor_done(&cursor); cursor.at++)
            current = spread_at(owned, cursor);
        if (!current)
            return g_steal_pointer(&owned);
    }
}
