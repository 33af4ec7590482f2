#include "lib/fit/value_sql.h"
#include "tests/unit/unit.h"

UNIT_TEST(only_plain_numbers_go_bare)
{
    static const struct {
        const char *text;
        bool bare;
    } CASES[] = {
        {"0", true},
        {"-1.50", true},
        {"18446744073709551615", true},
        {"-99999999999999999999999999999999999.999999999999999999999999999999", true},
        {"1000000000000000000000000000000000000000000000000000000000000000000000", false},
        {"", false},
        {"-", false},
        {".", false},
        {"1.2.3", false},
        {"1-1", false},
        {"--1", false},
        {"1e5", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GString) sql = g_string_new(NULL);
        assert_int_equal(value_sql_number(sql, slice_of_string(CASES[i].text)), CASES[i].bare);
        assert_string_equal(sql->str, CASES[i].bare ? CASES[i].text : "");
    }
}

UNIT_TEST(a_string_names_its_character_set)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    value_sql_string(sql, NULL, slice_of_string("it's"));
    value_sql_string(g_string_append_c(sql, ','), "latin1", slice_of_string("a"));
    value_sql_hex_string(g_string_append_c(sql, ','), "binary", slice_of("\0\xff", 2));
    assert_string_equal(sql->str, "'it''s',_latin1'a',_binary x'00ff'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_plain_numbers_go_bare),
        cmocka_unit_test(a_string_names_its_character_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
