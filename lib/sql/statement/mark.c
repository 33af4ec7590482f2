/* Where a statement names tables, and what routing puts in their place. */
#include "lib/db/quote.h"
#include "lib/sql/statement/statement_internal.h"

static void mark_free(gpointer data)
{
    Mark *mark = data;
    table_name_clear(&mark->name);
    g_free(mark);
}

Mark *statement_add_mark(Statement *statement, MarkRole role, unsigned first, unsigned end)
{
    if (!statement->marks)
        statement->marks = g_hash_table_new_full(NULL, NULL, NULL, mark_free);
    Mark *mark = g_new(Mark, 1);
    *mark = (Mark){.role = role, .end = end};
    g_hash_table_insert(statement->marks, GUINT_TO_POINTER(first), mark);
    return mark;
}

Mark *statement_mark_table(Statement *statement, Cursor *cursor, const char *schema, GError **error)
{
    unsigned first = cursor->at;
    TableName name = {0};
    if (!statement_read_table(statement, cursor, schema, &name, error))
        return NULL;
    Mark *mark = statement_add_mark(statement, MARK_NAME, first, cursor->at);
    mark->name = name;
    return mark;
}

const Mark *statement_mark_at(const Statement *statement, const Cursor *cursor)
{
    return statement->marks && !cursor_done(cursor)
               ? g_hash_table_lookup(statement->marks, GUINT_TO_POINTER(cursor->at))
               : NULL;
}

bool router_route(const Router *router, const TableName *from, TableName *to, GError **error)
{
    if (router && router->route)
        return router->route(router->data, from, to, error);
    table_name_set(to, from->schema, from->table);
    return true;
}

bool mark_append(const Mark *mark, const Router *router, GString *out, bool *renamed,
                 GError **error)
{
    *renamed = false;
    if (mark->role == MARK_OMITTED)
        return true;
    if (mark->role == MARK_ALIAS) {
        quote_name(out, mark->name.table);
        return true;
    }
    g_auto(TableName) to = {0};
    if (!router_route(router, &mark->name, &to, error))
        return false;
    *renamed = g_strcmp0(to.table, mark->name.table) != 0;
    /* Within a query a renamed table has its old name as an alias. */
    quote_table(out, to.schema, mark->role == MARK_QUALIFIER ? mark->name.table : to.table);
    return true;
}
