#include "lib/sql/definition/spelling.h"

#include "lib/db/quote.h"
#include "lib/sql/statement/clause.h"

#define UTF8_INTRODUCERS "_UTF8MB4|_UTF8MB3|_UTF8"
#define DIGITS "0123456789"

static const struct {
    const char *phrases;
    const char *words;
} SYNONYMS[] = {
    {"CURRENT_TIMESTAMP ( )|LOCALTIMESTAMP ( )|LOCALTIME ( )|NOW ( )|" NOW_PHRASES,
     "CURRENT_TIMESTAMP"},
    {"LESS THAN ( MAXVALUE )", "LESS THAN MAXVALUE"},
    {"!=", "<>"},
};

static bool is_quoted_value(Token token)
{
    return token.kind == TOKEN_STRING || token.kind == TOKEN_HEX || token.kind == TOKEN_BITS;
}

static bool is_introducer(const Cursor *cursor)
{
    Token word = cursor_peek(cursor, 0);
    return word.kind == TOKEN_WORD && word.text.data[0] == '_' &&
           is_quoted_value(cursor_peek(cursor, 1));
}

static void append_printed_token(GString *out, Cursor *cursor, bool folds)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SYNONYMS); i++) {
        if (cursor_accept(cursor, SYNONYMS[i].phrases)) {
            g_string_append(out, SYNONYMS[i].words);
            return;
        }
    }
    if (cursor_peek(cursor, 1).kind == TOKEN_STRING)
        cursor_accept(cursor, UTF8_INTRODUCERS);
    Token token = cursor_next(cursor);
    g_autofree char *text = g_strndup((const char *)token.text.data, token.text.size);
    g_autofree char *folded = folds && token.kind == TOKEN_NAME ? name_fold(text) : NULL;
    g_string_append(out, folded ? folded : text);
}

/* The printer has told names from keywords, so its text needs no grammar. */
static void append_printed(GString *out, const GString *printed)
{
    g_autoptr(TokenList) list =
        token_list_new(slice_of(printed->str, printed->len), &(SqlContext){0});
    const uint8_t *written = (const uint8_t *)printed->str;
    for (Cursor cursor = cursor_of(list); !cursor_done(&cursor);) {
        Cursor before = {list, cursor.at - 1, cursor.at};
        bool qualified = token_is(cursor_peek(&cursor, 1), ".") || cursor_sees(&before, ".");
        if (cursor_peek(&cursor, 0).text.data > written)
            g_string_append_c(out, ' ');
        append_printed_token(out, &cursor, !qualified);
        Slice last = token_list_at(list, cursor.at - 1).text;
        written = last.data + last.size;
    }
}

void spelling_append(GString *out, const Statement *statement, Cursor tokens, TokenPlace place)
{
    g_autoptr(GString) printed = g_string_new(NULL);
    Printer printer = {.statement = statement, .out = printed};
    printer_tokens(&printer, tokens, place);
    if (out->len > 0 && !cursor_done(&tokens) && out->str[out->len - 1] != '(')
        g_string_append_c(out, ' ');
    if (!printer.error) {
        append_printed(out, printed);
        return;
    }
    /* A name that is not text is equal only to the same bytes, and must not read as a literal. */
    g_string_append(out, "BINARY ");
    Slice first = cursor_peek(&tokens, 0).text;
    Slice last = token_list_at(tokens.list, tokens.end - 1).text;
    quote_hex(out, slice_of(first.data, (size_t)(last.data - first.data) + last.size));
    g_error_free(printer.error);
}

static Cursor strip_brackets(Cursor tokens)
{
    for (Cursor rest = tokens, inside; cursor_group(&rest, &inside) && cursor_done(&rest);)
        rest = tokens = inside;
    return tokens;
}

void spelling_append_expression(GString *out, const Statement *statement, Cursor tokens)
{
    g_string_append(out, out->len > 0 ? " (" : "(");
    spelling_append(out, statement, strip_brackets(tokens), PLACE_EXPRESSION);
    g_string_append_c(out, ')');
}

Cursor spelling_take_default(Cursor *cursor)
{
    unsigned first = cursor->at;
    while (cursor_accept(cursor, "-|+"))
        continue;
    if (is_introducer(cursor) ||
        (cursor_sees(cursor, "DATE|TIME|TIMESTAMP") && is_quoted_value(cursor_peek(cursor, 1))))
        cursor_next(cursor);
    cursor_accept(cursor, "NEXT VALUE FOR|PREVIOUS VALUE FOR");
    TokenKind kind = cursor_peek(cursor, 0).kind;
    cursor_skip(cursor);
    while (kind == TOKEN_STRING && cursor_peek(cursor, 0).kind == TOKEN_STRING)
        cursor_next(cursor);
    while (cursor_accept(cursor, "."))
        cursor_next(cursor);
    if (kind == TOKEN_WORD && cursor_sees(cursor, "("))
        cursor_skip(cursor);
    return (Cursor){cursor->list, first, cursor->at};
}

/* Without needless signs and zeros; NULL if text is not digits with at most a sign and a point. */
static char *shorten_number(const char *text)
{
    bool negative = *text == '-';
    const char *whole = text + (negative || *text == '+');
    size_t whole_size = strspn(whole, DIGITS);
    const char *fraction = whole + whole_size + (whole[whole_size] == '.');
    size_t fraction_size = strspn(fraction, DIGITS);
    if (fraction[fraction_size] != '\0' || whole_size + fraction_size == 0)
        return NULL;
    for (; whole_size > 0 && *whole == '0'; whole++)
        whole_size--;
    while (fraction_size > 0 && fraction[fraction_size - 1] == '0')
        fraction_size--;
    return g_strdup_printf("%s%s%.*s%s%.*s", negative && whole_size + fraction_size > 0 ? "-" : "",
                           whole_size ? "" : "0", (int)whole_size, whole, fraction_size ? "." : "",
                           (int)fraction_size, fraction);
}

/* A number is its own digits in a string column, but a position in an ENUM. */
static char *spell_number(const char *digits, ColumnType type)
{
    g_autofree char *number = shorten_number(digits);
    if (number && type <= COLUMN_BIT)
        return g_steal_pointer(&number);
    bool as_text = (type >= COLUMN_CHAR && type <= COLUMN_TEXT) ||
                   (type == COLUMN_YEAR && strlen(digits) == strlen("2000"));
    return as_text && g_strcmp0(number, digits) == 0 ? sql_format("%q", digits)
                                                     : g_ascii_strdown(digits, -1);
}

static char *spell_string(const Lexer *lexer, Cursor tokens, ColumnType type)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    while (cursor_peek(&tokens, 0).kind == TOKEN_STRING)
        lexer_append_value(lexer, cursor_next(&tokens), bytes);
    if (!cursor_done(&tokens))
        return NULL;
    if (!charset_decode_text(lexer->charset, bytes, text)) {
        quote_hex(g_string_truncate(text, 0), slice_of(bytes->str, bytes->len));
        return g_strdup(text->str);
    }
    char *number = type <= COLUMN_DOUBLE ? shorten_number(text->str) : NULL;
    return number ? number : sql_format("%q", text->str);
}

static char *spell_bytes(const Lexer *lexer, Token token, ColumnType type)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    lexer_append_value(lexer, token, bytes);
    Slice value = slice_of(bytes->str, bytes->len);
    if ((type == COLUMN_BIT || type == COLUMN_INTEGER) && value.size <= sizeof(uint64_t))
        return sql_format("%u", slice_big_endian(value));
    GString *hex = g_string_new(NULL);
    quote_hex(hex, value);
    return g_string_free(hex, false);
}

/* NULL if the tokens are more than a literal. */
static char *spell_literal(const Lexer *lexer, Cursor tokens, ColumnType type)
{
    if (cursor_peek(&tokens, 1).kind == TOKEN_STRING)
        cursor_accept(&tokens, UTF8_INTRODUCERS);
    if (cursor_peek(&tokens, 0).kind == TOKEN_STRING)
        return spell_string(lexer, tokens, type);
    bool negative = cursor_accept(&tokens, "-");
    if (!negative)
        cursor_accept(&tokens, "+");
    Token token = cursor_next(&tokens);
    if (!cursor_done(&tokens) || (negative && token.kind != TOKEN_NUMBER))
        return NULL;
    if (token.kind == TOKEN_HEX || token.kind == TOKEN_BITS)
        return spell_bytes(lexer, token, type);
    if (token_is(token, "TRUE") || token_is(token, "FALSE"))
        return spell_number(token_is(token, "TRUE") ? "1" : "0", type);
    if (token.kind != TOKEN_NUMBER)
        return NULL;
    g_autofree char *digits =
        g_strdup_printf("%s%.*s", negative ? "-" : "", (int)token.text.size, token.text.data);
    return spell_number(digits, type);
}

/* NULL if the tokens are something else. */
static char *spell_now(Cursor tokens)
{
    Cursor arguments = {tokens.list, 0, 0};
    uint32_t scale = 0;
    bool may_be_name = cursor_sees(&tokens, "NOW");
    if (!cursor_accept(&tokens, NOW_PHRASES) ||
        (!cursor_group(&tokens, &arguments) && may_be_name) || !cursor_done(&tokens) ||
        (!cursor_done(&arguments) && !cursor_number(&arguments, &scale, NULL)))
        return NULL;
    return scale ? g_strdup_printf("CURRENT_TIMESTAMP(%u)", scale) : g_strdup("CURRENT_TIMESTAMP");
}

char *spelling_of_default(const Statement *statement, Cursor tokens, ColumnType type)
{
    tokens = strip_brackets(tokens);
    if (cursor_done(&tokens) || (cursor_sees(&tokens, "NULL") && tokens.at + 1 == tokens.end))
        return NULL;
    char *value = spell_literal(&statement->list->lexer, tokens, type);
    value = value ? value : spell_now(tokens);
    if (value)
        return value;
    GString *expression = g_string_new(NULL);
    spelling_append_expression(expression, statement, tokens);
    return g_string_free(expression, false);
}
