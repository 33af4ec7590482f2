/* Queries. */
#include "tests/sim/server/server_private.h"

static bool version_matches(Context *context, const Value *version, Expression *condition)
{
    context->row = version;
    return version && holds(context, condition);
}

List lock_matching_rows(Context *context, Expression *condition, int64_t limit)
{
    Connection *connection = context->connection;
    const List *rows = context->table->rows;
    List locked = {0};
    for (unsigned i = 0; i < rows->count && locked.count < limit; i++) {
        Row *row = rows->items[i];
        if (row->locker && row->locker != connection) {
            if (!version_matches(context, row->committed, condition) &&
                !version_matches(context, row->pending, condition))
                continue;
            row_await(row, connection);
        }
        if (version_matches(context, row_visible(row, connection), condition)) {
            row_write(row, connection, context->row);
            list_push(&locked, row);
        }
    }
    return locked;
}

/* Without a table there is one row, which has no columns. */
static List find_versions(Context *context, const Select *select)
{
    List versions = {0};
    if (!context->table) {
        if (holds(context, select->where))
            list_push(&versions, NULL);
        return versions;
    }
    List rows = select->for_update ? lock_matching_rows(context, select->where, select->limit)
                                   : *context->table->rows;
    for (unsigned i = 0; i < rows.count && select->limit > 0; i++)
        if (version_matches(context, row_visible(rows.items[i], context->connection),
                            select->where))
            list_push(&versions, context->row);
    return versions;
}

static bool comes_before(Context *context, const Select *select, const Value *a, const Value *b)
{
    for (unsigned i = 0; i < select->order.count; i++) {
        const Ordering *ordering = select->order.items[i];
        Expression *key = ordering->key;
        if (key->kind == EXPRESSION_LITERAL)
            key = select->items.items[key->literal.number - 1];
        context->row = a;
        Value of_a = evaluate(context, key);
        context->row = b;
        int order = value_compare(of_a, evaluate(context, key));
        if (order != 0)
            return (order < 0) != ordering->descending;
    }
    return false;
}

static void sort(Context *context, const Select *select, List *versions)
{
    void **items = versions->items;
    for (unsigned sorted = 1; sorted < versions->count; sorted++) {
        void *next = items[sorted];
        unsigned place = sorted;
        for (; place > 0 && comes_before(context, select, next, items[place - 1]); place--)
            items[place] = items[place - 1];
        items[place] = next;
    }
}

/* A table for a query's result, with the columns that AS has named. */
static Table *table_of_result(const Select *select, const List *rows)
{
    Table *table = pool_new(Table, 1);
    table->rows = pool_new(List, 1);
    for (unsigned i = 0; i < select->items.count; i++) {
        const char *alias = ((Expression *)select->items.items[i])->alias;
        list_push(&table->columns,
                  pool_copy(&(Column){.name = alias ? alias : ""}, sizeof(Column)));
    }
    for (unsigned i = 0; i < rows->count; i++)
        list_push(table->rows, pool_copy(&(Row){.committed = rows->items[i]}, sizeof(Row)));
    return table;
}

static bool passes_having(Connection *connection, const Select *select, const Value *values)
{
    /* The proof is the only query with HAVING, and only a fence has locked a row before it. */
    if (!select->having || (connection->server->waives_proof && connection->locked_rows.count > 0))
        return true;
    Context result = {connection, table_of_result(select, &(List){0}), .row = values};
    return holds(&result, select->having);
}

static void add_result(const Context *context, const Select *select, Reply *reply)
{
    Value *values = pool_new(Value, reply->width);
    for (unsigned i = 0; i < reply->width; i++)
        values[i] = evaluate(context, select->items.items[i]);
    for (unsigned i = 0; select->distinct && i < reply->rows.count; i++)
        if (values_equal(reply->rows.items[i], values, reply->width))
            return;
    if (passes_having(context->connection, select, values))
        list_push(&reply->rows, values);
}

static void add_results(const Context *outer, const Select *select, Reply *reply)
{
    Context context = {outer->connection, .alias = select->alias, .outer = outer};
    if (select->derived) {
        Reply inner = select_evaluate(outer, select->derived);
        context.table = table_of_result(select->derived, &inner.rows);
    } else if (select->from.name) {
        context.table = system_table(context.connection->server, select->from);
        if (!context.table)
            context.table = table_open(context.connection, select->from);
    }
    List versions = find_versions(&context, select);
    if (is_aggregate(select->items.items[0])) {
        context.group = &versions;
        add_result(&context, select, reply);
        return;
    }
    sort(&context, select, &versions);
    for (unsigned i = 0; i < versions.count && reply->rows.count < select->limit; i++) {
        context.row = versions.items[i];
        add_result(&context, select, reply);
    }
}

Reply select_evaluate(const Context *outer, const Select *select)
{
    Reply reply = {.width = select->items.count};
    for (; select; select = select->next)
        add_results(outer, select, &reply);
    return reply;
}

Reply run_select(Connection *connection, Parser *parser)
{
    if (!reads_empty_view(parser))
        return select_evaluate(&(Context){.connection = connection}, parse_select(parser));
    parser_skip_rest(parser);
    return (Reply){.width = 1};
}
