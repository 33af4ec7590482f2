#include <string.h>

#include "tests/sim/runtime/trace.h"
#include "tests/sim/server/syntax.h"

/* From an opening quote to just after the closing one. */
static const char *skip_quoted(const char *at)
{
    char quote = *at++;
    for (;; at += 2) {
        at += strcspn(at, quote == '`' ? "`" : "'\\");
        if (!*at)
            fail("the simulated server was sent an open quote");
        if (*at == quote && at[1] != quote)
            return at + 1;
    }
}

Parser parser_of(const char *sql)
{
    sql += strspn(sql, " \n");
    const char *end = sql + strcspn(sql, ";'`");
    while (*end && *end != ';') {
        end = skip_quoted(end);
        end += strcspn(end, ";'`");
    }
    Parser parser = {.statement = sql, .statement_end = end, .end = sql};
    parser_advance(&parser);
    return parser;
}

static Value decode_text(const char *at, const char *end)
{
    char *text = pool_alloc((size_t)(end - at) + 1);
    uint32_t size = 0;
    for (; at < end; at++) {
        bool escaped = *at == '\\' || *at == '\'';
        at += escaped;
        text[size++] = escaped && *at == '0' ? '\0' : *at;
    }
    return (Value){VALUE_TEXT, size, .text = text};
}

static unsigned hex_digit(char digit)
{
    return (digit & 15) + (digit > '9' ? 9 : 0);
}

static Value decode_hex(const char *at, const char *end)
{
    uint32_t size = (uint32_t)(end - at) / 2;
    char *text = pool_alloc(size + 1);
    for (uint32_t i = 0; i < size; i++, at += 2)
        text[i] = (char)(hex_digit(at[0]) << 4 | hex_digit(at[1]));
    return (Value){VALUE_TEXT, size, .text = text};
}

static const char *read_literal(Parser *parser, const char *at)
{
    if (g_ascii_isdigit(*at)) {
        uint64_t number = 0;
        while (g_ascii_isdigit(*at))
            number = number * 10 + (uint64_t)(*at++ - '0');
        parser->literal = value_of_number((int64_t)number);
        return at;
    }
    const char *quote = strchr(at, '\''), *end = skip_quoted(quote);
    parser->literal = (*at == 'x' ? decode_hex : decode_text)(quote + 1, end - 1);
    return end;
}

static bool is_in_word(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '@';
}

void parser_advance(Parser *parser)
{
    const char *at = parser->end;
    while (*at == ' ' || *at == '\n')
        at++;
    if (at[0] == '/' && at[1] == '*') /* the one that only TiDB reads */
        at = strstr(at, "*/ ") + 3;
    parser->start = at;
    parser->kind = LEXEME_WORD;
    if (at == parser->statement_end) {
        parser->kind = LEXEME_END;
    } else if (*at == '`') {
        parser->kind = LEXEME_QUOTED;
        at = skip_quoted(at);
    } else if (g_ascii_isdigit(*at) || *at == '\'' || (*at == 'x' && at[1] == '\'') ||
               (*at == '_' && g_str_has_prefix(at, "_binary'"))) {
        parser->kind = LEXEME_LITERAL;
        at = read_literal(parser, at);
    } else if (is_in_word(*at)) {
        while (is_in_word(*at))
            at++;
    } else {
        at += (*at == '<' || *at == '>') && (at[1] == '=' || at[1] == '>') ? 2 : 1;
    }
    parser->end = at;
}

bool parser_take_words(Parser *parser, const char *words)
{
    Parser ahead = *parser;
    do {
        if (ahead.kind != LEXEME_WORD)
            return false;
        for (const char *at = ahead.start; at < ahead.end; at++, words++)
            if ((g_ascii_islower(*at) ? *at - ' ' : *at) != *words)
                return false;
        if (*words && *words != ' ')
            return false;
        parser_advance(&ahead);
    } while (*words++);
    *parser = ahead;
    return true;
}

void parser_give_up(const Parser *parser)
{
    fail("the simulated server does not understand [%.40s] in [%.*s]; teach it in tests/sim/server",
         parser->start, (int)(parser->statement_end - parser->statement), parser->statement);
}

void parser_expect(Parser *parser, const char *words)
{
    if (!parser_take(parser, words))
        parser_give_up(parser);
}

void parser_skip_rest(Parser *parser)
{
    parser->end = parser->statement_end;
    parser_advance(parser);
}

const char *parse_name(Parser *parser)
{
    size_t quotes = parser->kind == LEXEME_QUOTED;
    if (!quotes && (parser->kind != LEXEME_WORD || !is_in_word(*parser->start)))
        parser_give_up(parser);
    char *name =
        pool_copy(parser->start + quotes, (size_t)(parser->end - parser->start) - 2 * quotes);
    parser_advance(parser);
    return name;
}

Value parse_literal(Parser *parser)
{
    if (parser->kind != LEXEME_LITERAL)
        parser_give_up(parser);
    Value literal = parser->literal;
    parser_advance(parser);
    return literal;
}
