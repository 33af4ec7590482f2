#include "lib/sql/definition/view_def.h"

#include "lib/sql/definition/canonical.h"

/* One release prints the columns' names as a list, and another as the query's aliases. */
static char *form_of_body(Cursor body)
{
    g_autoptr(GString) query = g_string_new(NULL);
    GString *names = g_string_new(NULL);
    Cursor list;
    bool named = cursor_group(&body, &list);
    for (Cursor name; named && cursor_item(&list, &name);)
        canonical_append_token(names, &name);
    cursor_accept(&body, "AS");
    for (int depth = 0; !cursor_done(&body);) {
        depth += cursor_sees(&body, "(") - cursor_sees(&body, ")");
        named |= depth == 0 && cursor_sees(&body, "UNION|EXCEPT|INTERSECT");
        bool is_alias =
            depth == 0 && cursor_sees(&body, "AS") && cursor_peek(&body, 1).kind == TOKEN_NAME;
        if (is_alias)
            cursor_next(&body);
        if (is_alias && named)
            cursor_next(&body);
        else
            canonical_append_token(is_alias ? names : query, &body);
    }
    g_string_append_printf(names, ": %s", query->str);
    return g_string_free(names, false);
}

ViewDef *view_def_parse(const char *sql, GError **error)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(sql), &(SqlContext){0});
    if (!token_list_complete(list, error))
        return NULL;
    Cursor cursor = cursor_of(list);
    Cursor head = cursor_until(&cursor, "VIEW");
    cursor_until(&cursor, "(|AS");
    if (cursor_done(&cursor)) {
        cursor_expected(&cursor, "a view's query", error);
        return NULL;
    }
    cursor_until(&head, "SQL SECURITY INVOKER");
    ViewDef *view = g_new(ViewDef, 1);
    *view = (ViewDef){!cursor_done(&head), canonical_rename(cursor, NULL), form_of_body(cursor)};
    return view;
}

void view_def_free(ViewDef *view)
{
    g_free(view->body);
    g_free(view->form);
    g_free(view);
}
