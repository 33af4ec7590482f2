#include "tests/unit/unit.h"

#include "ctl/parse/url.h"

static void assert_parses(const char *text, const char *expected)
{
    g_autoptr(Arena) arena = arena_new();
    ServerUrl url;
    assert_true(url_parse(arena, text, &url, NULL));
    g_autofree char *parts =
        g_strdup_printf("%s|%s|%s|%u|%s", url.db.user, url.db.password ? url.db.password : "none",
                        url.db.host, url.db.port, url.database ? url.database : "all");
    assert_string_equal(parts, expected);
}

UNIT_TEST(urls_are_read)
{
    assert_parses("mysql://u@h", "u|none|h|3306|all");
    assert_parses("MariaDB://u:@h:1/", "u||h|1|all");
    assert_parses("tidb://u%3Av:p%25%C3%A9@[::1]:4000/a%20b", "u:v|p%é|::1|4000|a b");
    assert_parses("mysql://u:p@s/s:w,o#r?d@h/db", "u|p@s/s:w,o#r?d|h|3306|db");
}

UNIT_TEST(a_bad_url_is_named_but_not_quoted)
{
    const char *const CASES[][2] = {
        {"u:secret@h", "does not start with"},
        {"secret:x@h", "does not start with"},
        {"mysql:u:secret@h", "does not start with"},
        {"postgres://u:secret@h", "does not start with"},
        {"mysql://u:secret", "names no user"},
        {"mysql://:secret@h", "names no user"},
        {"mysql://u:secret%@h", "does not encode"},
        {"mysql://u:secret%00@h", "does not encode"},
        {"mysql://u:secret%ff@h", "does not encode"},
        {"mysql://u:secret@", "is not HOST"},
        {"mysql://u:secret@h:0", "is not HOST"},
        {"mysql://u:secret@h:65536", "is not HOST"},
        {"mysql://u:secret@h/a#b", "is not HOST"},
        {"mysql://u:secret@h/a%ff", "is not HOST"},
        {"mysql://u@h?secret", "KEY=VALUE"},
        {"mysql://u@h?password=secret", "the keys after"},
        {"mysql://u:secret@h?password-file=f", "both"},
        {"mysql://u@h?password-file=no-such-file", "open no-such-file"},
        {"mysql://u:secret@h?ssl-cert=f", "go together"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GError) error = NULL;
        ServerUrl url;
        assert_false(url_parse(arena, CASES[i][0], &url, &error));
        assert_contains(error->message, CASES[i][1]);
        assert_null(strstr(error->message, "secret"));
    }
}

UNIT_TEST(a_password_is_masked_in_place)
{
    const char *const CASES[][2] = {
        {"--from=mysql://u:a@:b@h:1", "--from=mysql://u:****@h:1"},
        {"u:ab@h", "u:**@h"},
        {"mysql://u@h:1/db", "mysql://u@h:1/db"},
        {"127.0.0.1:8261", "127.0.0.1:8261"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strdup(CASES[i][0]);
        assert_int_equal(url_mask_password(text), strchr(CASES[i][1], '*') != NULL);
        assert_string_equal(text, CASES[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_are_read),
        cmocka_unit_test(a_bad_url_is_named_but_not_quoted),
        cmocka_unit_test(a_password_is_masked_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
