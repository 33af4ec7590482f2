#include "lib/sql/lex/lexer.h"

#include "lib/base/error.h"

enum {
    /* Just below the all-nines version with which tools switch a comment off. */
    CURRENT_MYSQL = 99998,
    CURRENT_MARIADB = 999998,
    /* MariaDB takes the five-digit versions from here on for MySQL's, and passes over them. */
    FIRST_MYSQL_ONLY = 50700,
    LAST_MYSQL_ONLY = 99999,
    MAX_NAME_BYTES = 1024,
};

Lexer lexer_of(Slice text, const SqlContext *context)
{
    unsigned current = context->mariadb ? CURRENT_MARIADB : CURRENT_MYSQL;
    return (Lexer){.rest = text,
                   .charset = charset_find(context->charset),
                   .sql_mode = context->sql_mode,
                   .server_version = context->server_version ? context->server_version : current,
                   .mariadb = context->mariadb};
}

/* Zero past the end. */
static uint8_t byte_at(const Lexer *lexer, size_t at)
{
    return at < lexer->rest.size ? lexer->rest.data[at] : 0;
}

static bool has_at(const Lexer *lexer, size_t at, const char *text)
{
    for (; *text; text++, at++)
        if (byte_at(lexer, at) != (uint8_t)*text)
            return false;
    return true;
}

static void advance(Lexer *lexer, size_t size)
{
    lexer->rest = slice_of(lexer->rest.data + size, lexer->rest.size - size);
}

static size_t step_at(const Lexer *lexer, size_t at)
{
    return charset_step(lexer->charset, slice_of(lexer->rest.data + at, lexer->rest.size - at));
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool is_word_byte(uint8_t byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

/* Where the run of bytes from set that starts at `at` ends. */
static size_t run_end(const Lexer *lexer, size_t at, const char *set)
{
    while (byte_at(lexer, at) && strchr(set, byte_at(lexer, at)))
        at++;
    return at;
}

static size_t digits_end(const Lexer *lexer, size_t at)
{
    return run_end(lexer, at, "0123456789");
}

static size_t word_end(const Lexer *lexer, size_t at)
{
    while (is_word_byte(byte_at(lexer, at)))
        at += step_at(lexer, at);
    return at;
}

static bool fail_unclosed(GError **error, const char *what)
{
    return error_set(error, ERROR_SQL_SYNTAX, "a %s is not closed", what);
}

/* Only a version comment may hold another comment. */
static bool skip_comment(Lexer *lexer, bool may_nest, GError **error)
{
    bool nested = false;
    for (size_t at = 2; at < lexer->rest.size; at++) {
        if (may_nest && !nested && has_at(lexer, at, "/*")) {
            nested = true;
            at++;
        } else if (nested && has_at(lexer, at, "*/")) {
            nested = false;
            at++;
        } else if (has_at(lexer, at, "*/")) {
            advance(lexer, at + 2);
            return true;
        }
    }
    return fail_unclosed(error, "comment");
}

static bool open_version_comment(Lexer *lexer, GError **error)
{
    bool for_mariadb = byte_at(lexer, 2) == 'M';
    if (for_mariadb && !lexer->mariadb)
        return skip_comment(lexer, false, error);
    size_t start = for_mariadb ? 4 : 3;
    size_t digits = digits_end(lexer, start) - start;
    bool six = digits >= 6 && (lexer->mariadb || is_space(byte_at(lexer, start + 6)));
    digits = six ? 6 : digits >= 5 ? 5 : 0;
    unsigned version = 0;
    for (size_t i = 0; i < digits; i++)
        version = version * 10 + (unsigned)g_ascii_digit_value((char)byte_at(lexer, start + i));
    bool mysql_only = !for_mariadb && version >= FIRST_MYSQL_ONLY && version <= LAST_MYSQL_ONLY;
    if (version > lexer->server_version || (lexer->mariadb && mysql_only))
        return skip_comment(lexer, true, error);
    lexer->in_version_comment = true;
    advance(lexer, start + digits);
    return true;
}

static bool skip_gap(Lexer *lexer, bool *version_mark, GError **error)
{
    while (lexer->rest.size > 0) {
        uint8_t first = byte_at(lexer, 0), third = byte_at(lexer, 2);
        if (is_space(first)) {
            advance(lexer, 1);
        } else if (first == '#' || (has_at(lexer, 0, "--") && (third <= ' ' || third == 0x7f))) {
            const uint8_t *end = memchr(lexer->rest.data, '\n', lexer->rest.size);
            advance(lexer, end ? (size_t)(end - lexer->rest.data) : lexer->rest.size);
        } else if (has_at(lexer, 0, "/*!") || has_at(lexer, 0, "/*M!")) {
            *version_mark = true;
            if (!open_version_comment(lexer, error))
                return false;
        } else if (has_at(lexer, 0, "/*")) {
            if (!skip_comment(lexer, false, error))
                return false;
        } else if (lexer->in_version_comment && has_at(lexer, 0, "*/")) {
            *version_mark = true;
            lexer->in_version_comment = false;
            advance(lexer, 2);
        } else {
            return true;
        }
    }
    return !lexer->in_version_comment || fail_unclosed(error, "comment");
}

static bool has_escapes(const Lexer *lexer, TokenKind kind)
{
    return kind == TOKEN_STRING && !(lexer->sql_mode & SQL_MODE_NO_BACKSLASH_ESCAPES);
}

/* Each measure_ function gives the size of the token at the front, or zero if it is not one. */
static size_t measure_quoted(const Lexer *lexer, size_t open, TokenKind kind)
{
    uint8_t quote = byte_at(lexer, open);
    bool doubles = kind == TOKEN_STRING || kind == TOKEN_NAME;
    for (size_t at = open + 1; at < lexer->rest.size;) {
        uint8_t byte = byte_at(lexer, at);
        if (byte == quote && !(doubles && byte_at(lexer, at + 1) == quote))
            return at + 1;
        at += byte == quote || (byte == '\\' && has_escapes(lexer, kind)) ? 2 : step_at(lexer, at);
    }
    return 0;
}

/* TOKEN_END if no quoted token is at the front; else *open is where its quote is. */
static TokenKind quoted_kind(const Lexer *lexer, size_t *open)
{
    uint8_t first = byte_at(lexer, 0);
    *open = 0;
    if (first == '`' || (first == '"' && (lexer->sql_mode & SQL_MODE_ANSI_QUOTES)))
        return TOKEN_NAME;
    if (first == '\'' || first == '"')
        return TOKEN_STRING;
    *open = 1;
    char prefix = byte_at(lexer, 1) == '\'' ? g_ascii_tolower((char)first) : '\0';
    return prefix == 'n'   ? TOKEN_STRING
           : prefix == 'x' ? TOKEN_HEX
           : prefix == 'b' ? TOKEN_BITS
                           : TOKEN_END;
}

static size_t measure_prefixed(const Lexer *lexer, const char *prefix, const char *digits)
{
    size_t end = has_at(lexer, 0, prefix) ? run_end(lexer, 2, digits) : 0;
    return end > 2 && !is_word_byte(byte_at(lexer, end)) ? end : 0;
}

static size_t measure_number(const Lexer *lexer)
{
    size_t whole = digits_end(lexer, 0);
    size_t end = byte_at(lexer, whole) == '.' ? digits_end(lexer, whole + 1) : whole;
    if (whole == 0 && end < 2)
        return 0;
    if (g_ascii_tolower((char)byte_at(lexer, end)) == 'e') {
        size_t power = end + 1 + (has_at(lexer, end + 1, "+") || has_at(lexer, end + 1, "-"));
        if (digits_end(lexer, power) > power)
            return digits_end(lexer, power);
    }
    return end == whole && is_word_byte(byte_at(lexer, end)) ? 0 : end; /* 1st is a name */
}

static size_t measure_variable(const Lexer *lexer)
{
    size_t start = has_at(lexer, 0, "@@") ? 2 : has_at(lexer, 0, "@") ? 1 : 0;
    size_t end = start ? word_end(lexer, start) : 0;
    while (end > start && byte_at(lexer, end) == '.')
        end = word_end(lexer, end + 1);
    return end > start ? end : 0;
}

static size_t measure_symbol(const Lexer *lexer)
{
    static const char *const OPERATORS[] = {
        "<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", ":=", "->"};
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATORS); i++)
        if (has_at(lexer, 0, OPERATORS[i]))
            return strlen(OPERATORS[i]);
    return 1;
}

static Token front(const Lexer *lexer, TokenKind kind, size_t size)
{
    return (Token){.kind = kind, .text = slice_of(lexer->rest.data, size)};
}

/* The token at the front; empty if it is in quotes that never close. */
static Token cut(const Lexer *lexer)
{
    Token previous = lexer->previous;
    bool adjacent =
        previous.text.size > 0 && previous.text.data + previous.text.size == lexer->rest.data;
    size_t size = word_end(lexer, 0), open = 0;
    if (size > 0 && adjacent && token_is(previous, "."))
        return front(lexer, TOKEN_NAME, size);
    if (adjacent && token_is_name(previous) && has_at(lexer, 0, "."))
        return front(lexer, TOKEN_SYMBOL, 1);

    TokenKind quoted = quoted_kind(lexer, &open);
    if (quoted != TOKEN_END)
        return front(lexer, quoted, measure_quoted(lexer, open, quoted));
    const Token literals[] = {
        front(lexer, TOKEN_HEX, measure_prefixed(lexer, "0x", "0123456789abcdefABCDEF")),
        front(lexer, TOKEN_BITS, measure_prefixed(lexer, "0b", "01")),
        front(lexer, TOKEN_NUMBER, measure_number(lexer)),
        front(lexer, TOKEN_VARIABLE, measure_variable(lexer)),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(literals); i++)
        if (literals[i].text.size > 0)
            return literals[i];
    if (size == 0)
        return front(lexer, TOKEN_SYMBOL, measure_symbol(lexer));
    bool qualifies = byte_at(lexer, size) == '.' && is_word_byte(byte_at(lexer, size + 1));
    return front(lexer, qualifies ? TOKEN_NAME : TOKEN_WORD, size);
}

bool lexer_next(Lexer *lexer, Token *token, GError **error)
{
    bool version_mark = false;
    *token = front(lexer, TOKEN_END, 0);
    if (!skip_gap(lexer, &version_mark, error))
        return false;
    if (lexer->rest.size == 0) {
        *token = front(lexer, TOKEN_END, 0);
        return true;
    }
    Token next = cut(lexer);
    if (next.text.size == 0)
        return fail_unclosed(error, next.kind == TOKEN_NAME ? "quoted name" : "string");
    next.after_version_mark = version_mark;
    advance(lexer, next.text.size);
    *token = lexer->previous = next;
    return true;
}

static void append_escape(GString *out, char letter)
{
    static const char LETTERS[] = "0bnrtZ", BYTES[] = "\0\b\n\r\t\x1a";
    const char *found = letter ? strchr(LETTERS, letter) : NULL;
    if (letter == '%' || letter == '_') /* these keep their backslash, for LIKE */
        g_string_append_c(out, '\\');
    g_string_append_c(out, found ? BYTES[found - LETTERS] : letter);
}

static void append_unquoted(const Lexer *lexer, Token token, GString *out)
{
    const char *text = (const char *)token.text.data;
    size_t end = token.text.size - 1;
    for (size_t at = g_ascii_isalpha(text[0]) ? 2 : 1; at < end;) {
        size_t step = charset_step(lexer->charset, slice_of(text + at, end - at));
        bool escape = text[at] == '\\' && has_escapes(lexer, token.kind);
        if (escape)
            append_escape(out, text[at + 1]);
        else
            g_string_append_len(out, text + at, (gssize)step);
        at += escape || text[at] == text[end] ? 2 : step;
    }
}

/* The first byte takes the digits that are left over. */
static void append_digits(Token token, unsigned digit_bits, GString *out)
{
    size_t end = token.text.size - (token.text.data[1] == '\'');
    unsigned byte = 0;
    for (size_t at = 2; at < end; at++) {
        byte = byte << digit_bits | (g_ascii_xdigit_value((char)token.text.data[at]) & 15);
        if ((end - at - 1) * digit_bits % 8 == 0) {
            g_string_append_c(out, (char)byte);
            byte = 0;
        }
    }
}

void lexer_append_value(const Lexer *lexer, Token token, GString *out)
{
    if (token.kind == TOKEN_HEX || token.kind == TOKEN_BITS)
        append_digits(token, token.kind == TOKEN_HEX ? 4 : 1, out);
    else if (token.kind == TOKEN_STRING ||
             (token.kind == TOKEN_NAME && !is_word_byte(token.text.data[0])))
        append_unquoted(lexer, token, out);
    else
        g_string_append_len(out, (const char *)token.text.data, (gssize)token.text.size);
}

char *lexer_name(const Lexer *lexer, Token token, GError **error)
{
    if (!token_is_name(token) && token.kind != TOKEN_STRING) {
        error_report(error, ERROR_SQL_SYNTAX, "a name is missing");
        return NULL;
    }
    if (token.text.size > MAX_NAME_BYTES) {
        error_report(error, ERROR_SQL_SYNTAX, "a name is longer than %d bytes", MAX_NAME_BYTES);
        return NULL;
    }
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    lexer_append_value(lexer, token, bytes);
    if (!charset_decode_text(lexer->charset, bytes, name)) {
        error_report(error, ERROR_SQL_SYNTAX, "a name is not text in %s",
                     charset_name(lexer->charset));
        return NULL;
    }
    return g_string_free(g_steal_pointer(&name), false);
}

bool token_is_slice(Token token, Slice text)
{
    return (token.kind == TOKEN_WORD || token.kind == TOKEN_SYMBOL) &&
           token.text.size == text.size &&
           g_ascii_strncasecmp((const char *)token.text.data, (const char *)text.data, text.size) ==
               0;
}

bool token_is(Token token, const char *text)
{
    return token_is_slice(token, slice_of_string(text));
}
