/* A server logs the text that it writes itself in UTF-8, yet labels the event with the client's
 * character set. This finds that text by the shapes that only a server gives it. */
#include "lib/sql/statement/statement_internal.h"

static bool has_prefix(Slice text, const char *prefix)
{
    return slice_equal(slice_of(text.data, MIN(text.size, strlen(prefix))),
                       slice_of_string(prefix));
}

static bool has_suffix(Slice text, const char *suffix)
{
    size_t size = MIN(text.size, strlen(suffix));
    return slice_equal(slice_of(text.data + text.size - size, size), slice_of_string(suffix));
}

/* MySQL writes a view's definer, name and columns; the query is the client's. */
static size_t measure_view_head(Slice text, const SqlContext *context)
{
    SqlContext utf8 = *context;
    utf8.charset = NULL;
    g_autoptr(TokenList) list = token_list_new(text, &utf8);
    Cursor cursor = cursor_of(list);
    cursor_until(&cursor, "AS");
    return cursor_done(&cursor) ? 0 : (size_t)(cursor_peek(&cursor, 0).text.data - text.data);
}

size_t logged_text_utf8_size(Slice text, const SqlContext *context)
{
    size_t size = 0;
    if (!context->charset || g_str_has_prefix(context->charset, "utf8"))
        return 0;
    if (has_prefix(text, "SAVEPOINT ") || has_prefix(text, "ROLLBACK TO ") ||
        (has_prefix(text, "CREATE TABLE ") && has_suffix(text, " START TRANSACTION")))
        size = text.size;
    else if (!context->mariadb &&
             (has_prefix(text, "CREATE ALGORITHM=") || has_prefix(text, "ALTER ALGORITHM=") ||
              has_prefix(text, "CREATE OR REPLACE ALGORITHM=")))
        size = measure_view_head(text, context);
    return size > 0 && g_utf8_validate_len((const char *)text.data, size, NULL) ? size : 0;
}
