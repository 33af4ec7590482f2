#include "tests/unit/unit.h"

#include "lib/base/error.h"
#include "lib/config/flags/flags.h"

static const Flag TABLE[] = {
    {"worker", 'w', "NAME", "a worker"},
    {"more", 0, NULL, "a switch"},
    {0},
};

static Flags *parse(const char *line, GError **error)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    return flags_parse(TABLE, words, error);
}

UNIT_TEST(every_spelling_gives_the_value)
{
    const char *const LINES[] = {"-w a=b",      "-w=a=b",       "--w a=b",      "-worker a=b",
                                 "-worker=a=b", "--worker a=b", "--worker=a=b", "-w x -w a=b"};
    for (size_t i = 0; i < G_N_ELEMENTS(LINES); i++) {
        g_autoptr(Flags) flags = parse(LINES[i], NULL);
        assert_string_equal(flags_value(flags, "worker", "none"), "a=b");
        assert_null(flags_arguments(flags)[0]);
    }
}

UNIT_TEST(flags_mix_with_arguments_until_two_dashes)
{
    g_autoptr(Flags) flags = parse("one -w a,b -1 --more - -w c -- -w", NULL);
    g_auto(GStrv) workers = flags_list(flags, "worker");
    g_autofree char *listed = g_strjoinv("|", workers);
    g_autofree char *arguments = g_strjoinv("|", flags_arguments(flags));
    assert_string_equal(listed, "a|b|c");
    assert_string_equal(arguments, "one|-1|-|-w");
    assert_true(flags_has(flags, "more"));
}

UNIT_TEST(a_switch_can_be_turned_off_again)
{
    g_autoptr(Flags) flags = parse("--more --more=false", NULL);
    assert_false(flags_has(flags, "more"));
}

UNIT_TEST(mistakes_are_named_without_their_values)
{
    const char *const CASES[][2] = {
        {"--work=secret", "unknown flag --work"},
        {"-w", "--worker needs a value: NAME"},
        {"--more=yes", "--more takes true or false, not 'yes'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(parse(CASES[i][0], &error));
        assert_true(error_is(error, ERROR_ARGUMENT));
        assert_string_equal(error->message, CASES[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_value),
        cmocka_unit_test(flags_mix_with_arguments_until_two_dashes),
        cmocka_unit_test(a_switch_can_be_turned_off_again),
        cmocka_unit_test(mistakes_are_named_without_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
