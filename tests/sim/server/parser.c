#include "tests/sim/server/syntax.h"

/* The higher, the tighter an operator binds. */
enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_COMPARISON,
    LEVEL_SUM,
};

static const struct {
    const char *words;
    ExpressionKind kind;
    unsigned level;
    bool negated;
} OPERATORS[] = {
    {"=", EXPRESSION_EQUAL, LEVEL_COMPARISON, false},
    {"AND", EXPRESSION_AND, LEVEL_AND, false},
    {"OR", EXPRESSION_OR, LEVEL_OR, false},
    {"+", EXPRESSION_PLUS, LEVEL_SUM, false},
    {"<>", EXPRESSION_UNEQUAL, LEVEL_COMPARISON, false},
    {"<", EXPRESSION_LESS, LEVEL_COMPARISON, false},
    {"<=", EXPRESSION_AT_MOST, LEVEL_COMPARISON, false},
    {">", EXPRESSION_GREATER, LEVEL_COMPARISON, false},
    {">=", EXPRESSION_AT_LEAST, LEVEL_COMPARISON, false},
    {"LIKE", EXPRESSION_LIKE, LEVEL_COMPARISON, false},
    {"IN (", EXPRESSION_IN, LEVEL_COMPARISON, false},
    {"NOT IN (", EXPRESSION_IN, LEVEL_COMPARISON, true},
    {"IS NULL", EXPRESSION_IS_NULL, LEVEL_COMPARISON, false},
    {"IS NOT NULL", EXPRESSION_IS_NULL, LEVEL_COMPARISON, true},
};

QualifiedName parse_table_name(Parser *parser)
{
    const char *schema = parse_name(parser);
    parser_expect(parser, ".");
    return (QualifiedName){schema, parse_name(parser)};
}

List parse_names(Parser *parser)
{
    List names = {0};
    do
        list_push(&names, parse_name(parser));
    while (parser_take(parser, ","));
    parser_expect(parser, ")");
    return names;
}

static Expression *node(ExpressionKind kind, Expression *first_operand)
{
    Expression *expression = pool_new(Expression, 1);
    expression->kind = kind;
    if (first_operand)
        list_push(&expression->operands, first_operand);
    return expression;
}

static Expression *constant(Value value)
{
    Expression *expression = node(EXPRESSION_LITERAL, NULL);
    expression->literal = value;
    return expression;
}

/* After the opening parenthesis. */
static Expression *parse_operands(Parser *parser, Expression *expression)
{
    if (parser_take(parser, ")") || parser_take(parser, "* )"))
        return expression;
    do
        list_push(&expression->operands, parse_expression(parser));
    while (parser_take(parser, ","));
    parser_expect(parser, ")");
    return expression;
}

static Expression *parse_subquery(Parser *parser, ExpressionKind kind)
{
    Expression *expression = node(kind, NULL);
    expression->query = parse_select(parser);
    parser_expect(parser, ")");
    return expression;
}

static Expression *parse_case(Parser *parser)
{
    Expression *expression = node(EXPRESSION_CASE, NULL);
    while (parser_take(parser, "WHEN") || parser_take(parser, "THEN"))
        list_push(&expression->operands, parse_expression(parser));
    parser_expect(parser, "END");
    return expression;
}

static Expression *parse_named(Parser *parser)
{
    Expression *expression =
        node(*parser->start == '@' ? EXPRESSION_VARIABLE : EXPRESSION_COLUMN, NULL);
    expression->name = parse_name(parser);
    if (parser_take(parser, ".")) {
        expression->qualifier = expression->name;
        expression->name = parse_name(parser);
    } else if (parser_take(parser, "(")) {
        expression->kind = EXPRESSION_CALL;
        parse_operands(parser, expression);
    } else if (expression->kind == EXPRESSION_VARIABLE && expression->name[1] == '@') {
        expression->name += sizeof "@@" - 1;
    }
    return expression;
}

static Expression *parse_from_level(Parser *parser, unsigned level);

static Expression *parse_operand(Parser *parser)
{
    if (parser->kind == LEXEME_LITERAL)
        return constant(parse_literal(parser));
    if (parser_take(parser, "NULL"))
        return constant(SQL_NULL);
    if (parser_take(parser, "TRUE"))
        return constant(value_of_number(1));
    if (parser_take(parser, "FALSE"))
        return constant(value_of_number(0));
    if (parser_take(parser, "NOT"))
        return node(EXPRESSION_NOT, parse_from_level(parser, LEVEL_COMPARISON));
    if (parser_take(parser, "CASE"))
        return parse_case(parser);
    if (parser_take(parser, "EXISTS ( SELECT"))
        return parse_subquery(parser, EXPRESSION_EXISTS);
    if (parser_take(parser, "( SELECT"))
        return parse_subquery(parser, EXPRESSION_SUBQUERY);
    if (!parser_take(parser, "("))
        return parse_named(parser);
    Expression *tuple = parse_operands(parser, node(EXPRESSION_TUPLE, NULL));
    return tuple->operands.count == 1 ? tuple->operands.items[0] : tuple;
}

static Expression *parse_from_level(Parser *parser, unsigned level)
{
    Expression *left = parse_operand(parser);
    while (*parser->start != ',' && *parser->start != ')') {
        size_t i = 0;
        while (i < G_N_ELEMENTS(OPERATORS) &&
               (OPERATORS[i].level < level || !parser_take(parser, OPERATORS[i].words)))
            i++;
        if (i == G_N_ELEMENTS(OPERATORS))
            break;
        left = node(OPERATORS[i].kind, left);
        if (left->kind == EXPRESSION_IN)
            parse_operands(parser, left);
        else if (left->kind != EXPRESSION_IS_NULL)
            list_push(&left->operands, parse_from_level(parser, OPERATORS[i].level + 1));
        if (OPERATORS[i].negated)
            left = node(EXPRESSION_NOT, left);
    }
    return left;
}

Expression *parse_expression(Parser *parser)
{
    return parse_from_level(parser, LEVEL_OR);
}

List parse_expressions(Parser *parser)
{
    List expressions = {0};
    do {
        Expression *expression = parse_expression(parser);
        if (parser_take(parser, "AS"))
            expression->alias = parse_name(parser);
        list_push(&expressions, expression);
    } while (parser_take(parser, ","));
    return expressions;
}

Expression *parse_where(Parser *parser)
{
    return parser_take(parser, "WHERE") ? parse_expression(parser) : NULL;
}

int64_t parse_limit(Parser *parser)
{
    return parser_take(parser, "LIMIT") ? value_number(parse_literal(parser)) : INT64_MAX;
}

static List parse_order(Parser *parser)
{
    List order = {0};
    for (bool more = parser_take(parser, "ORDER BY"); more; more = parser_take(parser, ",")) {
        Ordering *ordering = pool_new(Ordering, 1);
        ordering->key = parse_expression(parser);
        ordering->descending = parser_take(parser, "DESC");
        list_push(&order, ordering);
    }
    return order;
}

Select *parse_select(Parser *parser)
{
    Select *select = pool_new(Select, 1);
    select->distinct = parser_take(parser, "DISTINCT");
    select->items = parse_expressions(parser);
    if (parser_take(parser, "FROM") && !parser_take(parser, "DUAL")) {
        if (parser_take(parser, "( SELECT"))
            select->derived = parse_subquery(parser, EXPRESSION_SUBQUERY)->query;
        else
            select->from = parse_table_name(parser);
        /* The product writes its keywords in capitals. */
        if (parser_take(parser, "AS") || g_ascii_islower(*parser->start))
            select->alias = parse_name(parser);
    }
    select->where = parse_where(parser);
    if (parser_take(parser, "HAVING"))
        select->having = parse_expression(parser);
    select->order = parse_order(parser);
    select->limit = parse_limit(parser);
    select->for_update = parser_take(parser, "FOR UPDATE");
    if (parser_take(parser, "UNION ALL SELECT"))
        select->next = parse_select(parser);
    return select;
}
