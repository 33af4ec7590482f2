#include "target/tidb/text.h"

#include "lib/base/error.h"
#include "lib/sql/lex/lexer.h"

bool tidb_text_convert(const ColumnDef *column, const char *charset, Slice value, GString *out,
                       GError **error)
{
    if (charset_decode_exactly(charset, value, out))
        return true;
    error_report(
        error, ERROR_VALUE_LOSS,
        "column `%s` holds text in %s that cannot be converted to UTF-8, which is all that "
        "the target stores",
        column->name, charset);
    return error_set_hint(error,
                          "give the column `%s` on the target a binary type, which keeps the bytes",
                          column->name);
}

/* By its value, since a character of sjis or ujis may become a backslash. */
static bool append_string(const Lexer *lexer, Token token, const char *charset, GString *out)
{
    g_autoptr(GString) bytes = g_string_new(NULL), text = g_string_new(NULL);
    lexer_append_value(lexer, token, bytes);
    bool is_national = g_ascii_isalpha(token.text.data[0]); /* and so UTF-8 for every client */
    if (!charset_decode_exactly(is_national ? NULL : charset, slice_of(bytes->str, bytes->len),
                                text))
        return false;
    bool escapes = !(lexer->sql_mode & SQL_MODE_NO_BACKSLASH_ESCAPES);
    g_string_append(out, is_national ? "N'" : "'");
    for (const char *at = text->str; at < text->str + text->len; at++) {
        if (*at == '\'' || (escapes && (*at == '\\' || !*at)))
            g_string_append_c(out, *at == '\'' ? '\'' : '\\');
        g_string_append_c(out, escapes && !*at ? '0' : *at);
    }
    g_string_append_c(out, '\'');
    return true;
}

bool tidb_statement_convert(GString *sql, const SqlContext *context, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    Lexer lexer = lexer_of(slice_of(sql->str, sql->len), context);
    const uint8_t *done = lexer.rest.data, *end = done + sql->len;
    for (Token token; lexer_next(&lexer, &token, error);) {
        if (token.kind != TOKEN_STRING && token.kind != TOKEN_END)
            continue;
        const uint8_t *next = token.kind == TOKEN_END ? end : token.text.data;
        if (!charset_decode(lexer.charset, slice_of(done, (size_t)(next - done)), out, NULL) ||
            (token.kind == TOKEN_STRING && !append_string(&lexer, token, context->charset, out))) {
            error_report(error, ERROR_UNSUPPORTED,
                         "the statement has text in %s that cannot be converted to UTF-8",
                         context->charset);
            return error_set_hint(error, "replace the statement by the same one in UTF-8");
        }
        if (token.kind == TOKEN_END) {
            g_string_append_len(g_string_truncate(sql, 0), out->str, (gssize)out->len);
            return true;
        }
        done = next + token.text.size;
    }
    return false;
}

/* Such an expression writes a DECIMAL, and nothing else, with a point and no exponent. */
bool tidb_json_check_decimals(const ColumnDef *column, Slice sql, GError **error)
{
    static const ColumnDef DOUBLE = {.type = COLUMN_DOUBLE};
    Lexer lexer = lexer_of(sql, &(SqlContext){0});
    for (Token token; lexer_next(&lexer, &token, error);) {
        Slice number = token.text;
        if (token.kind == TOKEN_END)
            return true;
        if (token.kind != TOKEN_NUMBER || !memchr(number.data, '.', number.size) ||
            memchr(number.data, 'e', number.size))
            continue;
        number.size -= number.data[number.size - 1] == '.';
        if (!fit_obstacle(NULL, &DOUBLE, number, "utf8mb4"))
            continue;
        error_report(error, ERROR_VALUE_LOSS,
                     "column `%s` is json on the target, which has no DECIMAL and cannot hold "
                     "\"%.*s\": it would be rounded",
                     column->name, (int)number.size, (const char *)number.data);
        return error_set_hint(
            error, "give the column `%s` on the target the type longtext, which holds the value",
            column->name);
    }
    return false;
}
