#include "lib/sql/definition/show_create.h"

#include "tests/unit/unit.h"

static const char TABLE[] =
    "CREATE TABLE `t` (\n  `a,` enum('x','?') DEFAULT '?' COMMENT 'c',\n"
    "  `f` float DEFAULT -1.5,\n"
    "  `g` int GENERATED ALWAYS AS (if(`f`,_latin1'\xfc',')')) STORED NOT NULL /*!80023 INVISIBLE "
    "*/\n"
    ") COMMENT='t' PARTITION BY LIST COLUMNS(`f`) (PARTITION p VALUES IN ('v'))";

UNIT_TEST(literals_have_their_places)
{
    static const struct {
        const char *value;
        LiteralPlace place;
    } EXPECTED[] = {
        {"x", LITERAL_LABEL},         {"?", LITERAL_LABEL},      {"?", LITERAL_DEFAULT},
        {"c", LITERAL_ELSEWHERE},     {"-1.5", LITERAL_DEFAULT}, {"\xfc", LITERAL_IN_EXPRESSION},
        {")", LITERAL_IN_EXPRESSION}, {"t", LITERAL_ELSEWHERE},  {"v", LITERAL_IN_PARTITION}};
    g_autoptr(GArray) literals = show_create_literals(TABLE, false, NULL);
    assert_int_equal(literals->len, G_N_ELEMENTS(EXPECTED));
    for (guint i = 0; i < literals->len; i++) {
        const ShownLiteral *literal = &g_array_index(literals, ShownLiteral, i);
        assert_string_equal(literal->value->str, EXPECTED[i].value);
        assert_int_equal(literal->place, EXPECTED[i].place);
        assert_int_equal(literal->introduced, i == 5);
    }
    assert_int_equal(g_array_index(literals, ShownLiteral, 4).column, 1);
}

UNIT_TEST(a_plain_column_keeps_its_other_attributes)
{
    g_autofree char *plain = show_create_plain_column(TABLE, false, 2);
    assert_string_equal(plain, "`g` int NOT NULL /*!80023 INVISIBLE */");
    assert_null(show_create_plain_column(TABLE, false, 3));
}

UNIT_TEST(only_some_values_are_in_doubt)
{
    assert_true(show_create_may_be_inexact("CREATE TABLE t (f float DEFAULT '1')", false));
    assert_true(show_create_may_be_inexact("CREATE TABLE t (s set('a','?'))", false));
    assert_false(show_create_may_be_inexact(
        "CREATE TABLE t (f float DEFAULT '0', g float(5,2) DEFAULT '1.25', d double DEFAULT '1.1', "
        "c char(1) CHARACTER SET latin1 DEFAULT '?', v char(1) DEFAULT 'a' COMMENT '?')",
        false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_have_their_places),
        cmocka_unit_test(a_plain_column_keeps_its_other_attributes),
        cmocka_unit_test(only_some_values_are_in_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
