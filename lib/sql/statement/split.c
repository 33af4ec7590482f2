/* Cuts text that an operator typed into statements. */
#include "lib/base/error.h"
#include "lib/sql/lex/cursor.h"
#include "lib/sql/statement/statement.h"

#define FIRST_WORDS                                                                               \
    "ALTER|ANALYZE|BEGIN|CALL|CHECK|COMMIT|CREATE|DELETE|DO|DROP|FLUSH|GRANT|INSERT|LOAD|LOCK|"   \
    "OPTIMIZE|RELEASE|RENAME|REPAIR|REPLACE|REVOKE|ROLLBACK|SAVEPOINT|SELECT|SET|START|TRUNCATE|" \
    "UNLOCK|UPDATE|USE|WITH|XA"

static bool is_program(Slice text)
{
    g_autoptr(Statement) statement = statement_parse(text, &(SqlContext){0}, NULL);
    return statement && statement_kind(statement) == STATEMENT_PROGRAM;
}

/* How a token changes the depth of BEGIN .. END and CASE .. END in a stored program. */
static int block_change(Token previous, Token token)
{
    if (!token_is(previous, "END"))
        return token_is(token, "BEGIN") + token_is(token, "CASE") - token_is(token, "END");
    /* The END of these closed nothing that was counted. */
    return token_is(token, "IF") || token_is(token, "LOOP") || token_is(token, "WHILE") ||
                   token_is(token, "REPEAT")
               ? 1
               : -token_is(token, "END");
}

/* The size of text's first statement; all of it if it cannot be lexed. */
static size_t measure_statement(Slice text)
{
    Lexer lexer = lexer_of(text, &(SqlContext){0});
    int blocks = 0;
    bool in_body = false;
    for (Token previous = {0}, token; lexer_next(&lexer, &token, NULL) && token.kind != TOKEN_END;
         previous = token) {
        blocks += block_change(previous, token);
        if (!token_is(token, ";"))
            continue;
        size_t size = (size_t)(token.text.data - text.data);
        in_body = blocks > 0 && (in_body || is_program(slice_of(text.data, size)));
        if (!in_body)
            return size;
    }
    return text.size;
}

static bool add_statement(GPtrArray *statements, Slice text, GError **error)
{
    g_autofree char *sql = g_strstrip(g_strndup((const char *)text.data, text.size));
    g_autoptr(TokenList) list = token_list_new(slice_of_string(sql), &(SqlContext){0});
    Cursor cursor = cursor_of(list);
    if (!token_list_complete(list, error) ||
        !(cursor_done(&cursor) || cursor_sees(&cursor, FIRST_WORDS) ||
          cursor_expected(&cursor, "the first word of a statement", error))) {
        g_prefix_error(error, "invalid sql '%s': ", sql);
        return false;
    }
    if (!cursor_done(&cursor))
        g_ptr_array_add(statements, g_steal_pointer(&sql));
    return true;
}

GPtrArray *statement_split(const char *text, GError **error)
{
    g_autoptr(GPtrArray) statements = strings_new();
    for (ByteReader reader = byte_reader_of(slice_of_string(text)); reader.rest.size > 0;) {
        Slice statement = byte_reader_take(&reader, measure_statement(reader.rest));
        if (!add_statement(statements, statement, error))
            return NULL;
        byte_reader_take(&reader, 1);
    }
    if (statements->len == 0) {
        error_report(error, ERROR_SQL_SYNTAX, "no valid SQLs");
        return NULL;
    }
    return g_steal_pointer(&statements);
}
