/* Evaluates expressions. */
#include <string.h>

#include "tests/sim/runtime/trace.h"
#include "tests/sim/server/server_private.h"

static Value operand(const Context *context, const Expression *expression, unsigned index)
{
    return evaluate(context, expression->operands.items[index]);
}

static Value read_column(const Context *context, Expression *column)
{
    Connection *connection = context->connection;
    for (const Context *scope = context; scope; scope = scope->outer) {
        if (!scope->table || (column->qualifier && g_strcmp0(column->qualifier, scope->alias) != 0))
            continue;
        int index = column->table == scope->table ? column->column
                                                  : table_find_column(scope->table, column->name);
        if (index < 0)
            continue;
        column->table = scope->table;
        column->column = index;
        return scope->row[index];
    }
    connection_refuse(connection, SQL_UNKNOWN_COLUMN, "Unknown column '%s'", column->name);
}

bool is_aggregate(const Expression *expression)
{
    static const char *const AGGREGATES[] = {"COUNT", "SUM", "MAX", NULL};
    return expression->kind == EXPRESSION_CALL && g_strv_contains(AGGREGATES, expression->name);
}

static Value aggregate(const Context *context, const Expression *call)
{
    if (g_str_equal(call->name, "COUNT"))
        return value_of_number(context->group->count);
    Value total = SQL_NULL;
    Context each = *context;
    for (unsigned i = 0; i < context->group->count; i++) {
        each.row = context->group->items[i];
        Value value = operand(&each, call, 0);
        if (g_str_equal(call->name, "SUM"))
            total = value_of_number(value_number(total) + value_number(value));
        else if (value_compare(value, total) > 0)
            total = value;
    }
    return total;
}

static Value call_lock_function(const Context *context, const Expression *call, const char *lock)
{
    Connection *connection = context->connection;
    if (g_str_equal(call->name, "GET_LOCK"))
        return value_of_number(
            named_lock_take(connection, lock, value_number(operand(context, call, 1)) * SECOND));
    if (g_str_equal(call->name, "RELEASE_LOCK"))
        return value_of_number(named_lock_release(connection, lock));
    if (connection->server->is_cluster)
        fail("a cluster does not tell who holds a named lock");
    const Connection *holder = named_lock_holder(connection->server, lock);
    return holder ? value_of_number(holder->id) : SQL_NULL;
}

static Value call_with_two(const char *name, Value first, Value second)
{
    if (g_str_equal(name, "IFNULL"))
        return first.kind == VALUE_NULL ? second : first;
    if (g_str_equal(name, "NULLIF"))
        return value_compare(first, second) == 0 ? SQL_NULL : first;
    if (g_str_equal(name, "LOCATE")) {
        const char *found = strstr(second.text, first.text);
        return value_of_number(found ? found - second.text + 1 : 0);
    }
    if (g_str_equal(name, "CONCAT"))
        return value_of_text(pool_format("%s%s", first.text, second.text));
    if (!g_str_equal(name, "LEFT"))
        fail("the simulated server lacks the function %s", name);
    uint32_t size = MIN(first.size, (uint32_t)value_number(second));
    return (Value){VALUE_TEXT, size, .text = pool_copy(first.text, size)};
}

static Value call_function(const Context *context, const Expression *call)
{
    const char *name = call->name;
    if (g_str_equal(name, "VALUES")) {
        Context inserted = *context;
        inserted.row = context->inserted;
        return operand(&inserted, call, 0);
    }
    if (g_str_has_suffix(name, "_LOCK"))
        return call_lock_function(context, call, operand(context, call, 0).text);
    if (is_aggregate(call))
        return aggregate(context, call);
    if (g_str_equal(name, "IF"))
        return operand(context, call, value_is_true(operand(context, call, 0)) ? 1 : 2);
    if (g_str_equal(name, "CONNECTION_ID"))
        return value_of_number(context->connection->id);
    if (g_str_equal(name, "VERSION"))
        return system_variable(context->connection->server, "version");
    if (g_str_equal(name, "UTC_TIMESTAMP"))
        return value_of_text("2023-11-14 22:13:20");
    if (call->operands.count != 2)
        fail("the simulated server lacks the function %s", name);
    Value first = operand(context, call, 0);
    return call_with_two(name, first, operand(context, call, 1));
}

/* AND or OR. decisive is the truth that settles it. */
static Value connect_truths(const Context *context, const Expression *expression, bool decisive)
{
    Value left = operand(context, expression, 0);
    if (left.kind != VALUE_NULL && value_is_true(left) == decisive)
        return value_of_number(decisive);
    Value right = operand(context, expression, 1);
    if (right.kind != VALUE_NULL && value_is_true(right) == decisive)
        return value_of_number(decisive);
    return left.kind == VALUE_NULL || right.kind == VALUE_NULL ? SQL_NULL
                                                               : value_of_number(!decisive);
}

static Value is_in_list(const Context *context, const Expression *expression)
{
    Value sought = operand(context, expression, 0);
    bool unknown = sought.kind == VALUE_NULL;
    for (unsigned i = 1; sought.kind != VALUE_NULL && i < expression->operands.count; i++) {
        Value listed = operand(context, expression, i);
        if (value_compare(sought, listed) == 0)
            return value_of_number(1);
        unknown |= listed.kind == VALUE_NULL;
    }
    return unknown ? SQL_NULL : value_of_number(0);
}

static Value tuples_are_equal(const Context *context, const Expression *a, const Expression *b)
{
    for (unsigned i = 0; i < a->operands.count; i++)
        if (value_compare(operand(context, a, i), operand(context, b, i)) != 0)
            return value_of_number(0);
    return value_of_number(1);
}

static Value combine(const Context *context, const Expression *expression)
{
    const Expression *first = expression->operands.items[0];
    if (first->kind == EXPRESSION_TUPLE && expression->kind == EXPRESSION_EQUAL)
        return tuples_are_equal(context, first, expression->operands.items[1]);
    Value a = operand(context, expression, 0);
    Value b = operand(context, expression, 1);
    if (a.kind == VALUE_NULL || b.kind == VALUE_NULL)
        return SQL_NULL;
    switch (expression->kind) {
    case EXPRESSION_PLUS:
        return value_of_number(value_number(a) + value_number(b));
    case EXPRESSION_LIKE:
        return value_of_number(value_is_like(a, b));
    case EXPRESSION_EQUAL:
        return value_of_number(value_compare(a, b) == 0);
    case EXPRESSION_UNEQUAL:
        return value_of_number(value_compare(a, b) != 0);
    case EXPRESSION_LESS:
        return value_of_number(value_compare(a, b) < 0);
    case EXPRESSION_AT_MOST:
        return value_of_number(value_compare(a, b) <= 0);
    case EXPRESSION_GREATER:
        return value_of_number(value_compare(a, b) > 0);
    case EXPRESSION_AT_LEAST:
        return value_of_number(value_compare(a, b) >= 0);
    default:
        fail("the simulated server can only compare two tuples with =");
    }
}

static Value choose_case(const Context *context, const Expression *expression)
{
    for (unsigned i = 0; i < expression->operands.count; i += 2)
        if (value_is_true(operand(context, expression, i)))
            return operand(context, expression, i + 1);
    return SQL_NULL;
}

static Value negate(Value value)
{
    return value.kind == VALUE_NULL ? value : value_of_number(!value_is_true(value));
}

static Value first_value(Reply reply)
{
    return reply.rows.count ? *(Value *)reply.rows.items[0] : SQL_NULL;
}

Value evaluate(const Context *context, Expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
        return expression->literal;
    case EXPRESSION_COLUMN:
        return read_column(context, expression);
    case EXPRESSION_VARIABLE:
        return g_str_equal(expression->name, "@sluice_locked")
                   ? context->connection->locked
                   : system_variable(context->connection->server, expression->name);
    case EXPRESSION_CALL:
        return call_function(context, expression);
    case EXPRESSION_SUBQUERY:
        return first_value(select_evaluate(context, expression->query));
    case EXPRESSION_EXISTS:
        return value_of_number(select_evaluate(context, expression->query).rows.count > 0);
    case EXPRESSION_CASE:
        return choose_case(context, expression);
    case EXPRESSION_OR:
    case EXPRESSION_AND:
        return connect_truths(context, expression, expression->kind == EXPRESSION_OR);
    case EXPRESSION_NOT:
        return negate(operand(context, expression, 0));
    case EXPRESSION_IS_NULL:
        return value_of_number(operand(context, expression, 0).kind == VALUE_NULL);
    case EXPRESSION_IN:
        return is_in_list(context, expression);
    default:
        return combine(context, expression);
    }
}

bool holds(const Context *context, Expression *condition)
{
    return !condition || value_is_true(evaluate(context, condition));
}
