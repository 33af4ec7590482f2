/* Takes SHOW CREATE's text apart, and puts each part into UTF-8 with its meaning kept. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/lex/cursor.h"
#include "master/objects/program.h"

static Slice between(const uint8_t *from, const uint8_t *to)
{
    return slice_of(from, (size_t)(to - from));
}

static const uint8_t *end_of(Slice text)
{
    return text.data + text.size;
}

static void append_slice(GString *out, Slice text)
{
    g_string_append_len(out, (const char *)text.data, (gssize)text.size);
}

static bool is_introducer(Token token)
{
    if (token.kind != TOKEN_WORD || token.text.data[0] != '_')
        return false;
    g_autofree char *name =
        g_ascii_strdown((const char *)token.text.data + 1, (gssize)token.text.size - 1);
    return g_str_equal(charset_name(charset_find(name)), name);
}

/* A string with an introducer stands for its very bytes. Where converting the text would change or
 * refuse those, it is written in hex. */
static bool protect_strings(Slice text, const SqlContext *context, bool is_converted, GString *out,
                            GError **error)
{
    Lexer lexer = lexer_of(text, context);
    const uint8_t *copied = text.data;
    for (Token before = {0}, token;; before = token) {
        if (!lexer_next(&lexer, &token, error))
            return false;
        if (token.kind == TOKEN_END)
            break;
        bool is_national = token.kind == TOKEN_STRING && g_ascii_isalpha(token.text.data[0]);
        if (token.kind != TOKEN_STRING || !(is_national || is_introducer(before)))
            continue;
        g_autofree char *written = g_strndup((const char *)token.text.data, token.text.size);
        if (strlen(written) == token.text.size &&
            (is_converted ? g_str_is_ascii(written) : g_utf8_validate(written, -1, NULL)))
            continue;
        g_autoptr(GString) bytes = g_string_new(NULL);
        lexer_append_value(&lexer, token, bytes);
        append_slice(out, between(copied, token.text.data));
        g_string_append(out, is_national ? "_utf8 " : " ");
        quote_hex(out, slice_of(bytes->str, bytes->len));
        copied = end_of(token.text);
    }
    append_slice(out, between(copied, end_of(text)));
    return true;
}

/* Text that the client wrote, in the context's character set. */
static char *decode(const Program *program, Slice text, const SqlContext *context, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) utf8 = g_string_new(NULL);
    g_autoptr(GString) again = g_string_new(NULL);
    const Charset *charset = charset_find(context->charset);
    if (!protect_strings(text, context, charset_is_foreign(program->charset), bytes, error))
        return NULL;
    if (charset_decode_text(charset, bytes, utf8) &&
        charset_encode(charset, utf8->str, again, NULL) && g_string_equal(bytes, again))
        return g_string_free(g_steal_pointer(&utf8), false);
    error_report(error, ERROR_UNSUPPORTED, "its text has bytes that are not characters of %s",
                 program->charset);
    return NULL;
}

/* Text that the server wrote. It has backslash escapes, whatever the program's sql_mode. */
static char *reprint(const Program *program, Slice text, const SqlContext *context)
{
    g_autoptr(TokenList) list = token_list_new(text, &(SqlContext){0});
    GString *out = g_string_new(NULL);
    const uint8_t *copied = text.data;
    Cursor cursor = cursor_of(list);
    bool lacks_collation = program->result_collation && !cursor_has(cursor, "COLLATE");
    while (!cursor_done(&cursor)) {
        /* Servers differ in the default collation of a character set. */
        if (lacks_collation && cursor_accept(&cursor, "CHARSET")) {
            const uint8_t *end = end_of(cursor_next(&cursor).text);
            append_slice(out, between(copied, end));
            sql_append(out, " COLLATE %s", program->result_collation);
            copied = end;
            continue;
        }
        Token token = cursor_next(&cursor);
        if (token.kind != TOKEN_STRING || !(context->sql_mode & SQL_MODE_NO_BACKSLASH_ESCAPES))
            continue;
        g_autoptr(GString) value = g_string_new(NULL);
        lexer_append_value(&list->lexer, token, value);
        g_string_replace(value, "'", "''", 0);
        append_slice(out, between(copied, token.text.data));
        sql_append(out, "'%s'", value->str);
        copied = end_of(token.text);
    }
    append_slice(out, between(copied, end_of(text)));
    g_autofree char *printed = g_string_free(out, false);
    return g_utf8_make_valid(printed, -1);
}

/* After the parameters, each characteristic has an indented line. Sets *body. */
static bool parse_routine(Program *program, Cursor cursor, Slice shown, const SqlContext *context,
                          const uint8_t **body, GError **error)
{
    Cursor inside;
    program->is_aggregate = cursor_has(cursor_until(&cursor, program->type), "AGGREGATE");
    cursor_until(&cursor, "(");
    const uint8_t *open = cursor_peek(&cursor, 0).text.data, *end = end_of(shown);
    if (!cursor_group(&cursor, &inside))
        return true;
    const uint8_t *close = end_of(token_list_at(cursor.list, cursor.at - 1).text);
    const uint8_t *line = memchr(close, '\n', (size_t)(end - close));
    while (line && end - line > 4 && memcmp(line, "\n    ", 5) == 0)
        line = memchr(line + 1, '\n', (size_t)(end - line - 1));
    if (!line)
        return true;
    *body = line + 1;
    program->traits = reprint(program, between(close, line), context);
    program->parameters = decode(program, between(open, close), context, error);
    return program->parameters != NULL;
}

static const uint8_t *find_trigger_body(Cursor cursor)
{
    cursor_until(&cursor, "FOR EACH ROW");
    if (!cursor_accept(&cursor, "FOR EACH ROW"))
        return NULL;
    if (!token_is(cursor_peek(&cursor, 1), ":") && cursor_accept(&cursor, "FOLLOWS|PRECEDES"))
        cursor_next(&cursor);
    return cursor_peek(&cursor, 0).text.data;
}

static const uint8_t *parse_event(Program *program, Slice shown, const SqlContext *context)
{
    SqlContext printed = {.sql_mode = context->sql_mode & SQL_MODE_ANSI_QUOTES};
    g_autoptr(TokenList) list = token_list_new(shown, &printed);
    Cursor cursor = cursor_of(list);
    cursor_until(&cursor, "ON SCHEDULE");
    const uint8_t *schedule = cursor_peek(&cursor, 0).text.data;
    cursor_until(&cursor, "ENABLE|DISABLE");
    const uint8_t *status = cursor_peek(&cursor, 0).text.data;
    cursor_until(&cursor, "COMMENT|DO");
    const uint8_t *comment = cursor_peek(&cursor, 0).text.data;
    cursor_until(&cursor, "DO");
    if (cursor_done(&cursor))
        return NULL;
    Slice word = cursor_next(&cursor).text;
    program->traits = reprint(program, between(schedule, status - 1), context);
    program->comment = reprint(program, between(comment - 1, word.data - 1), context);
    return MIN(end_of(word) + 1, end_of(shown));
}

bool program_parse(Program *program, Slice shown, const DbServer *server, GError **error)
{
    SqlContext context = program_context(program, server);
    context.charset = program->kind == OBJECT_VIEW ? NULL : program->charset;
    g_autoptr(TokenList) list = token_list_new(shown, &context);
    const uint8_t *body = program->kind == OBJECT_VIEW      ? shown.data
                          : program->kind == OBJECT_TRIGGER ? find_trigger_body(cursor_of(list))
                          : program->kind == OBJECT_EVENT   ? parse_event(program, shown, &context)
                                                            : NULL;
    if (program->kind == OBJECT_ROUTINE &&
        !parse_routine(program, cursor_of(list), shown, &context, &body, error))
        return false;
    if (!body)
        return error_set(error, ERROR_SQL_SYNTAX, "the server prints it in an unknown form");
    program->body = decode(program, between(body, end_of(shown)), &context, error);
    return program->body != NULL;
}
