#include "lib/binlog/json/text.h"

#include "lib/base/error.h"
#include "tests/unit/unit.h"

static void assert_sql(const char *text, const char *types, const char *expected)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    assert_true(json_text_append_sql(sql, slice_of_string(text), types, NULL));
    assert_string_equal(sql->str, expected);
}

UNIT_TEST(types_are_matched_to_members_by_container)
{
    assert_sql("{\"a\": [1, \"x\"]}", "", "CAST('{\"a\": [1, \"x\"]}' AS JSON)");
    assert_sql("1.50", "r0=DECIMAL", "CAST(1.50 AS JSON)");
    assert_sql("[[1.5, 2.5], 3.5, {\"d\": \"2020-01-02\", \"s\": \"\\u0001\\\"\"}]",
               "o1=DATE,a2=DECIMAL,a5=DECIMAL",
               "CAST(JSON_ARRAY(JSON_ARRAY(1.5e0,2.5),3.5,JSON_OBJECT('d',DATE'2020-01-02','s','"
               "\1\"')) AS JSON)");
}

UNIT_TEST(text_that_does_not_fit_its_types_is_refused)
{
    static const char *const CASES[][2] = {
        {"\"2020'); --\"", "r0=DATE"}, {"[1", "a1=DECIMAL"},  {"\"open", ""}, {"1 2", ""},
        {"\"x\"", "r0=BLOB"},          {"true", "r0=DECIMAL"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GString) sql = g_string_new(NULL);
        g_autoptr(GError) error = NULL;
        assert_false(json_text_append_sql(sql, slice_of_string(CASES[i][0]), CASES[i][1], &error));
        assert_true(error_is(error, ERROR_UNSUPPORTED));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_are_matched_to_members_by_container),
        cmocka_unit_test(text_that_does_not_fit_its_types_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
