#include "lib/sql/statement/printer.h"

#include "lib/db/quote.h"
#include "lib/sql/statement/clause.h"

/* The keywords that may stand where a column could. */
#define KEYWORDS                                                                               \
    "ALL|AND|AS|ASC|BETWEEN|BINARY|BOTH|BY|CASE|CHECK|COLLATE|CROSS|CURRENT_DATE|"             \
    "CURRENT_TIME|CURRENT_TIMESTAMP|CURRENT_USER|DEFAULT|DESC|DISTINCT|DIV|DUAL|ELSE|EXCEPT|"  \
    "EXISTS|FALSE|FOR|FORCE|FROM|GROUP|HAVING|IGNORE|IN|INDEX|INNER|INTERSECT|INTERVAL|INTO|"  \
    "IS|JOIN|LATERAL|LEADING|LEFT|LESS THAN|LIKE|LIMIT|LOCALTIME|LOCALTIMESTAMP|MAXVALUE|MOD|" \
    "NATURAL|NOT|NULL|ON|OPTION|OR|ORDER|OUTER|OVER|PARTITION|RECURSIVE|REGEXP|RIGHT|RLIKE|"   \
    "SELECT|SUBPARTITION|TABLE|THEN|TRAILING|TRUE|UNION|USE|USING|UTC_DATE|UTC_TIME|"          \
    "UTC_TIMESTAMP|VALUES|WHEN|WHERE|WITH|XOR"
#define CONSTANTS "NULL|TRUE|FALSE|MAXVALUE|CURRENT_DATE|CURRENT_TIME|CURRENT_TIMESTAMP"
/* Keywords that a space parts from a bracket, which functions and types lack. */
#define SPACED_KEYWORDS "AND|AS|DEFAULT|FROM|IN|INTO|JOIN|NOT|ON|OR|THAN|UNION|WHERE"
/* In an expression these are followed by a type, a character set or more keywords. */
#define BEFORE_KEYWORDS "AS|USING|COLLATE|CHARSET|SET|RETURNING|WITH|LESS"
#define PLAIN_OPTIONS                                                                       \
    "ALGORITHM|AUTO_INCREMENT|AVG_ROW_LENGTH|CHECKSUM|COMMENT|COMPRESSION|DELAY_KEY_WRITE|" \
    "ENCRYPTION|INSERT_METHOD|KEY_BLOCK_SIZE|LOCK|MAX_ROWS|MIN_ROWS|PACK_KEYS|ROW_FORMAT|"  \
    "STATS_AUTO_RECALC|STATS_PERSISTENT|STATS_SAMPLE_PAGES"

typedef enum {
    VALUE_NONE,
    VALUE_NAME,
    VALUE_UPPER,
    VALUE_LOWER,
    VALUE_ENGINE,
} ValueSpelling;

/* Phrases with several spellings, or with a name after them. */
static const struct {
    const char *phrases;
    const char *words;
    TokenPlace place;
    ValueSpelling value;
} PHRASES[] = {
    {CHARSET_PHRASES, "CHARACTER SET", PLACE_ATTRIBUTES, VALUE_UPPER},
    {"COLLATE", "COLLATE", PLACE_ATTRIBUTES, VALUE_LOWER},
    {"AFTER", "AFTER", PLACE_ATTRIBUTES, VALUE_NAME},
    {"CONSTRAINT CHECK", "CHECK", PLACE_ATTRIBUTES, VALUE_NONE},
    {"CONSTRAINT", "CONSTRAINT", PLACE_ATTRIBUTES, VALUE_NAME},
    {"WITH PARSER", "WITH PARSER", PLACE_ATTRIBUTES, VALUE_NAME},
    {"UNIQUE KEY|UNIQUE", "UNIQUE KEY", PLACE_ATTRIBUTES, VALUE_NONE},
    {"PRIMARY KEY|KEY", "PRIMARY KEY", PLACE_ATTRIBUTES, VALUE_NONE},
    {"GENERATED ALWAYS AS|AS", "GENERATED ALWAYS AS", PLACE_ATTRIBUTES, VALUE_NONE},
    {"PERSISTENT", "STORED", PLACE_ATTRIBUTES, VALUE_NONE},
    {"CURRENT_TIMESTAMP ( )|LOCALTIMESTAMP ( )|LOCALTIME ( )|NOW ( )|" NOW_PHRASES,
     "CURRENT_TIMESTAMP", PLACE_ATTRIBUTES, VALUE_NONE},
    {"DEFAULT CHARACTER SET|DEFAULT CHAR SET|DEFAULT CHARSET|" CHARSET_PHRASES,
     "DEFAULT CHARACTER SET =", PLACE_OPTIONS, VALUE_UPPER},
    {"DEFAULT COLLATE|COLLATE", "DEFAULT COLLATE =", PLACE_OPTIONS, VALUE_UPPER},
    {"ENGINE", "ENGINE =", PLACE_OPTIONS, VALUE_ENGINE},
    {"TABLESPACE", "TABLESPACE =", PLACE_OPTIONS, VALUE_NAME},
};

static GError **first_error(Printer *printer)
{
    return printer->error ? NULL : &printer->error;
}

/* Starts the next item. */
static GString *begin(Printer *printer, bool operand)
{
    if (!printer->glue && printer->out->len > 0)
        g_string_append_c(printer->out, ' ');
    printer->glue = false;
    printer->after_operand = operand;
    return printer->out;
}

void printer_words(Printer *printer, const char *words)
{
    g_string_append(begin(printer, false), words);
}

void printer_attach(Printer *printer, const char *words)
{
    printer->glue = true;
    printer_words(printer, words);
}

void printer_open(Printer *printer, bool attached)
{
    printer->glue |= attached;
    printer_words(printer, "(");
    printer->glue = true;
}

void printer_close(Printer *printer)
{
    printer_attach(printer, ")");
    printer->after_operand = true;
}

/* Bytes that are not text in the statement's character set come out in hex. */
static void print_string(Printer *printer, Token token)
{
    const Lexer *lexer = &printer->statement->list->lexer;
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    lexer_append_value(lexer, token, bytes);
    if (token.kind != TOKEN_HEX && charset_decode_text(lexer->charset, bytes, text))
        quote_bytes(begin(printer, true), slice_of(text->str, text->len));
    else
        quote_hex(begin(printer, true), slice_of(bytes->str, bytes->len));
}

static void print_plain(Printer *printer, Token token)
{
    if (token.kind == TOKEN_STRING || token.kind == TOKEN_HEX) {
        print_string(printer, token);
        return;
    }
    /* The replacement character would read back as a name. */
    bool is_nul = token.kind == TOKEN_SYMBOL && token.text.data[0] == 0;
    g_autofree char *text =
        is_nul ? g_strdup("?")
               : g_utf8_make_valid((const char *)token.text.data, (gssize)token.text.size);
    for (char *c = text; token.kind == TOKEN_WORD && *c; c++)
        *c = g_ascii_toupper(*c);
    g_string_append(begin(printer, token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL), text);
}

void printer_name(Printer *printer, Token name)
{
    if (!token_is_name(name)) {
        if (name.kind != TOKEN_END)
            print_plain(printer, name);
        return;
    }
    g_autofree char *text =
        lexer_name(&printer->statement->list->lexer, name, first_error(printer));
    if (text)
        quote_name(begin(printer, true), text);
}

static void print_mark(Printer *printer, const Mark *mark)
{
    bool renamed = false;
    if (mark->role != MARK_OMITTED)
        mark_append(mark, printer->router, begin(printer, true), &renamed, first_error(printer));
}

void printer_table(Printer *printer, const TableName *table)
{
    print_mark(printer, &(Mark){.role = MARK_NAME, .name = *table});
}

static void print_value(Printer *printer, Cursor *cursor, ValueSpelling value)
{
    cursor_accept(cursor, "=");
    Token token = cursor_peek(cursor, 0);
    if (!token_is_name(token) && token.kind != TOKEN_STRING)
        return;
    g_autofree char *name = cursor_name(cursor, first_error(printer));
    if (!name)
        return;
    if (value == VALUE_NAME) {
        quote_name(begin(printer, true), name);
        return;
    }
    g_autofree char *cased =
        value == VALUE_LOWER ? g_ascii_strdown(name, -1) : g_ascii_strup(name, -1);
    bool engine = value == VALUE_ENGINE;
    printer_words(printer, engine && strcmp(cased, "INNODB") == 0   ? "InnoDB"
                           : engine && strcmp(cased, "MYISAM") == 0 ? "MyISAM"
                                                                    : cased);
}

static bool print_phrase(Printer *printer, Cursor *cursor, TokenPlace place)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PHRASES); i++) {
        if (PHRASES[i].place != place || !cursor_accept(cursor, PHRASES[i].phrases))
            continue;
        printer_words(printer, PHRASES[i].words);
        if (PHRASES[i].value != VALUE_NONE)
            print_value(printer, cursor, PHRASES[i].value);
        else if (cursor_sees(cursor, "(") && cursor_peek(cursor, 1).kind == TOKEN_NUMBER)
            printer->glue = g_str_has_suffix(PHRASES[i].words, "TIMESTAMP");
        return true;
    }
    if (place != PLACE_OPTIONS || !cursor_sees(cursor, PLAIN_OPTIONS))
        return false;
    print_plain(printer, cursor_next(cursor));
    cursor_accept(cursor, "=");
    printer_words(printer, "=");
    return true;
}

static bool has_token_at(const Cursor *cursor, unsigned at, const char *words)
{
    return cursor_sees(&(Cursor){cursor->list, at, at + 1}, words);
}

/* Whether the word is a unit or a type in the place of an argument, as in TIMESTAMPDIFF(DAY, a, b)
 * and CONVERT(a, DATE). In backquotes it would be a syntax error. */
static bool is_keyword_argument(const Cursor *cursor)
{
    unsigned at = cursor->at;
    if (at >= 2 && has_token_at(cursor, at - 1, "("))
        return has_token_at(cursor, at - 2, "TIMESTAMPDIFF|TIMESTAMPADD|EXTRACT|GET_FORMAT");
    if (at < 2 || !has_token_at(cursor, at - 1, ",") ||
        !cursor_sees(cursor,
                     "SIGNED|UNSIGNED|CHAR|DECIMAL|DOUBLE|FLOAT|DATE|DATETIME|TIME|YEAR|JSON"))
        return false;
    for (int depth = 0; at > 1; at--) {
        depth += has_token_at(cursor, at - 1, ")") - has_token_at(cursor, at - 1, "(");
        if (depth < 0)
            return has_token_at(cursor, at - 2, "CONVERT");
    }
    return false;
}

static void print_word(Printer *printer, Cursor *cursor, TokenPlace place)
{
    Cursor before = {cursor->list, cursor->at - 1, cursor->at};
    Token word = cursor_peek(cursor, 0), next = cursor_peek(cursor, 1);
    bool calls = token_is(next, "(");
    bool types_literal = next.kind == TOKEN_STRING || next.kind == TOKEN_HEX;
    bool may_be_name =
        place == PLACE_QUERY || (place == PLACE_EXPRESSION && !printer->after_operand &&
                                 !cursor_sees(&before, BEFORE_KEYWORDS));
    bool names_partition = cursor_sees(&before, "PARTITION") && !cursor_sees(cursor, "BY|ALL");
    if (may_be_name && (!calls || names_partition) && !types_literal &&
        !cursor_sees(cursor, KEYWORDS) && !is_keyword_argument(cursor)) {
        printer_name(printer, word);
    } else {
        print_plain(printer, word);
        printer->glue = calls && !cursor_sees(cursor, SPACED_KEYWORDS);
        printer->after_operand = cursor_sees(cursor, CONSTANTS) || !cursor_sees(cursor, KEYWORDS);
    }
    cursor_next(cursor);
}

static void print_symbol(Printer *printer, Cursor *cursor)
{
    bool joins = cursor_sees(cursor, ".|@|->|->>");
    /* Two minus signs must not meet a space. */
    bool sign = !printer->after_operand && cursor_sees(cursor, "-|+|~") &&
                cursor_peek(cursor, 1).kind != TOKEN_SYMBOL;
    printer->glue |= joins || cursor_sees(cursor, ",");
    print_plain(printer, cursor_next(cursor));
    printer->glue = joins || sign;
}

/* Prints up to the end or an unmatched closing bracket. Recursion is bounded by SQL_MAX_NESTING. */
static void print_level(Printer *printer, Cursor *cursor, TokenPlace place)
{
    while (!cursor_done(cursor) && !cursor_sees(cursor, ")")) {
        const Mark *mark = statement_mark_at(printer->statement, cursor);
        TokenKind kind = cursor_peek(cursor, 0).kind;
        if (mark) {
            print_mark(printer, mark);
            cursor->at = mark->end;
        } else if (cursor_accept(cursor, "(")) {
            printer_open(printer, false);
            print_level(printer, cursor, place == PLACE_QUERY ? place : PLACE_EXPRESSION);
            if (cursor_accept(cursor, ")"))
                printer_close(printer);
        } else if (kind == TOKEN_NAME) {
            printer_name(printer, cursor_next(cursor));
        } else if (kind == TOKEN_SYMBOL) {
            print_symbol(printer, cursor);
        } else if (kind != TOKEN_WORD) {
            print_plain(printer, cursor_next(cursor));
        } else if (!print_phrase(printer, cursor, place)) {
            place = cursor_sees(cursor, "SELECT") ? PLACE_QUERY : place;
            print_word(printer, cursor, place);
        }
    }
}

void printer_tokens(Printer *printer, Cursor tokens, TokenPlace place)
{
    do
        print_level(printer, &tokens, place);
    while (cursor_accept(&tokens, ")"));
}
