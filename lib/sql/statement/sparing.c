#include "lib/sql/statement/sparing.h"

#include "lib/sql/statement/statement_internal.h"

/* Returns whether the head had them. */
static bool omit_words(Statement *statement, const char *words)
{
    for (Cursor cursor = statement->head; !cursor_done(&cursor); cursor_next(&cursor)) {
        unsigned first = cursor.at;
        if (cursor_accept(&cursor, words))
            return statement_add_mark(statement, MARK_OMITTED, first, cursor.at) != NULL;
    }
    return false;
}

bool statement_spare_rows(GString *sql, const SqlContext *context, bool *changed, GError **error)
{
    g_autoptr(Statement) statement = statement_parse(slice_of(sql->str, sql->len), context, error);
    if (!statement)
        return false;
    bool creates =
        statement->kind == STATEMENT_CREATE_TABLE || statement->kind == STATEMENT_CREATE_DATABASE;
    bool omitted = (creates || statement->kind == STATEMENT_ALTER_TABLE) &&
                   omit_words(statement, creates ? "OR REPLACE" : "IGNORE");
    if (changed)
        *changed = omitted;
    if (!omitted)
        return true;
    statement->replaces = false;
    g_autoptr(GString) spared = statement_rewrite(statement, NULL, NULL, error);
    if (spared)
        g_string_append_len(g_string_truncate(sql, 0), spared->str, (gssize)spared->len);
    return spared != NULL;
}
