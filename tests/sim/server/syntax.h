/* tests/sim/server/syntax.h: reads SQL: tokens in lexer.c, expressions and queries in parser.c.
 * It shares nothing with lib/sql. What it cannot read fails the run. */
#pragma once
#include "tests/sim/runtime/pool.h"
#include "tests/sim/server/value.h"

typedef enum {
    LEXEME_END,
    LEXEME_WORD,   /* or a symbol */
    LEXEME_QUOTED, /* a name in backquotes */
    LEXEME_LITERAL,
} LexemeKind;

/* A place in one statement. A copy of it can look ahead. */
typedef struct {
    const char *statement;
    const char *statement_end;
    LexemeKind kind; /* of the next token, as are the others */
    const char *start;
    const char *end;
    Value literal;
} Parser;

/* At the first statement of sql. */
Parser parser_of(const char *sql);
void parser_advance(Parser *parser);
/* words are in capitals, with one space between two. It takes all of them or none. */
bool parser_take_words(Parser *parser, const char *words);
static inline bool parser_take(Parser *parser, const char *words)
{
    /* Most tries fail at the first letter, which is compared here without its case. */
    return (*parser->start | ' ') == (*words | ' ') && parser_take_words(parser, words);
}
void parser_expect(Parser *parser, const char *words);
void parser_skip_rest(Parser *parser);
const char *parse_name(Parser *parser);
Value parse_literal(Parser *parser);
G_NORETURN void parser_give_up(const Parser *parser);

typedef struct {
    const char *schema;
    const char *name;
} QualifiedName;

QualifiedName parse_table_name(Parser *parser);
/* "a, b)", as strings. */
List parse_names(Parser *parser);

typedef enum {
    EXPRESSION_LITERAL,
    EXPRESSION_COLUMN,
    EXPRESSION_VARIABLE,
    EXPRESSION_CALL,
    EXPRESSION_TUPLE,
    EXPRESSION_SUBQUERY,
    EXPRESSION_EXISTS,
    EXPRESSION_CASE, /* its operands are WHEN and THEN by turns */
    EXPRESSION_OR,
    EXPRESSION_AND,
    EXPRESSION_NOT,
    EXPRESSION_IS_NULL,
    EXPRESSION_IN,
    EXPRESSION_LIKE,
    EXPRESSION_PLUS,
    EXPRESSION_EQUAL,
    EXPRESSION_UNEQUAL,
    EXPRESSION_LESS,
    EXPRESSION_AT_MOST,
    EXPRESSION_GREATER,
    EXPRESSION_AT_LEAST,
} ExpressionKind;

typedef struct Select Select;

typedef struct {
    ExpressionKind kind;
    int column; /* its place in the table, once `table` is set */
    const void *table;
    const char *qualifier;
    const char *name; /* of a column, variable or function */
    const char *alias;
    union {
        Value literal;
        List operands;
        Select *query;
    };
} Expression;

typedef struct {
    Expression *key;
    bool descending;
} Ordering;

struct Select {
    bool distinct;
    List items; /* Expression */
    QualifiedName from;
    Select *derived; /* in its place */
    const char *alias;
    Expression *where;
    Expression *having;
    List order; /* Ordering */
    int64_t limit;
    bool for_update;
    Select *next; /* after UNION ALL */
};

Expression *parse_expression(Parser *parser);
/* "a, b", as Expression. */
List parse_expressions(Parser *parser);
/* NULL, or INT64_MAX, if the clause is absent. */
Expression *parse_where(Parser *parser);
int64_t parse_limit(Parser *parser);
/* After the word SELECT. */
Select *parse_select(Parser *parser);
