#include "lib/sql/lex/lexer.h"
#include "tests/unit/sql/support.h"

/* expected has a letter for each token's kind, then its text, then a space. */
static void assert_tokens(const SqlContext *context, const char *sql, const char *expected)
{
    Lexer lexer = lexer_of(slice_of_string(sql), context);
    g_autoptr(GString) seen = g_string_new(NULL);
    for (Token token;;) {
        assert_true(lexer_next(&lexer, &token, NULL));
        if (token.kind == TOKEN_END)
            break;
        g_string_append_printf(seen, "%c:%.*s ", "-wnsdxbvp"[token.kind], (int)token.text.size,
                               token.text.data);
    }
    assert_string_equal(g_strchomp(seen->str), expected);
}

static void assert_name(const SqlContext *context, const char *sql, const char *expected)
{
    Lexer lexer = lexer_of(slice_of_string(sql), context);
    Token token;
    assert_true(lexer_next(&lexer, &token, NULL));
    assert_int_equal(token.text.size, strlen(sql));
    g_autofree char *name = lexer_name(&lexer, token, NULL);
    assert_non_null(name);
    assert_string_equal(name, expected);
}

static void assert_unclosed(const SqlContext *context, const char *sql)
{
    Lexer lexer = lexer_of(slice_of_string(sql), context);
    g_autoptr(GError) error = NULL;
    for (Token token; lexer_next(&lexer, &token, &error);)
        assert_int_not_equal(token.kind, TOKEN_END);
    assert_error(&error, ERROR_SQL_SYNTAX, "is not closed");
}

UNIT_TEST(names_may_start_with_digits)
{
    assert_tokens(&MYSQL, "1st 1e 1e3 1e-3 1.5 .5 0x1f 0x1g 0b10 0b12",
                  "w:1st w:1e d:1e3 d:1e-3 d:1.5 d:.5 x:0x1f w:0x1g b:0b10 w:0b12");
    assert_tokens(&MYSQL, "d.1e3 `d`.2 select.from a . b",
                  "n:d p:. n:1e3 n:`d` p:. n:2 n:select p:. n:from w:a p:. w:b");
    assert_tokens(&MYSQL, "x'1f'b'1'N'a'_latin1'b'", "x:x'1f' b:b'1' s:N'a' w:_latin1 s:'b'");
    assert_tokens(&MYSQL, "a<=>@b.c->>@@d", "w:a p:<=> v:@b.c p:->> v:@@d");
}

UNIT_TEST(comments_are_passed_over)
{
    assert_tokens(&MYSQL, "a/* ' */b# '\nc-- '\nd--e --", "w:a w:b w:c w:d p:- p:- w:e");
}

UNIT_TEST(version_comments_follow_the_server)
{
    assert_tokens(&MYSQL,
                  "/*! a*//*!80402b*//*!80403 c /* d */ e*//*M! f*//*!080000 g*//*!100000 h*/",
                  "w:a w:b w:g");
    assert_tokens(&MYSQL, "/*!50100 a /* b */ '*/' */ /*!500001*/", "w:a s:'*/' d:1");
    assert_tokens(&MARIADB,
                  "/*!50600 a*//*!50700 b*//*M!50700 c*//*!100100 d*//*M!110000 e*//*M! f*/",
                  "w:a w:c w:d w:f");
    assert_tokens(&(SqlContext){0}, "/*!90600 a*//*!99999 b*/", "w:a");
}

UNIT_TEST(sql_mode_decides_quotes_and_escapes)
{
    assert_tokens(&MYSQL, "\"a\" 'b\\'c' `d\\`", "s:\"a\" s:'b\\'c' n:`d\\`");
    assert_tokens(&(SqlContext){.default_schema = "d", .sql_mode = SQL_MODE_ANSI_QUOTES},
                  "\"a\\\" b", "n:\"a\\\" w:b");
    assert_tokens(&(SqlContext){.default_schema = "d", .sql_mode = SQL_MODE_NO_BACKSLASH_ESCAPES},
                  "'a\\' b", "s:'a\\' w:b");
}

UNIT_TEST(values_are_unquoted_and_converted)
{
    assert_name(&MYSQL, "`a``b`", "a`b");
    assert_name(&MYSQL, "'a''\\n\\%\\q\\\\'", "a'\n\\%q\\");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "latin1"}, "`\200\201\351`",
                "€\302\201é");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "sjis"}, "`\\~`", "\\~");
}

UNIT_TEST(trail_bytes_are_not_quotes_or_backslashes)
{
    assert_name(&(SqlContext){.default_schema = "d", .charset = "gbk"}, "'\225\\'", "昞");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "gbk"}, "`\225``", "昤");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "gbk"}, "a\225\\", "a昞");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "gb18030"}, "'\2252\2026\225\\'",
                "𠀀昞");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "big5"}, "'\263\\'", "許");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "sjis"}, "'\225\\'", "表");
    assert_name(&(SqlContext){.default_schema = "d", .charset = "cp932"}, "'\203\\'", "ソ");
}

UNIT_TEST(open_quotes_and_comments_are_refused)
{
    assert_unclosed(&MYSQL, "a 'b");
    assert_unclosed(&MYSQL, "'b\\'");
    assert_unclosed(&MYSQL, "`a``");
    assert_unclosed(&MYSQL, "/* a");
    assert_unclosed(&MYSQL, "/*! a");
    assert_unclosed(&MYSQL, "/*!99999 /* */");
    assert_unclosed(&MYSQL, "x'1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_may_start_with_digits),
        cmocka_unit_test(comments_are_passed_over),
        cmocka_unit_test(version_comments_follow_the_server),
        cmocka_unit_test(sql_mode_decides_quotes_and_escapes),
        cmocka_unit_test(values_are_unquoted_and_converted),
        cmocka_unit_test(trail_bytes_are_not_quotes_or_backslashes),
        cmocka_unit_test(open_quotes_and_comments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
