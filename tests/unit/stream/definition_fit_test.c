#include "stream/schema/definition_fit.h"
#include "tests/unit/unit.h"

static MapColumn COLUMNS[] = {
    {.type = CELL_INTEGER, .length = 4, .has_signedness = true, .is_unsigned = true},
    {.type = CELL_DECIMAL, .precision = 10, .scale = 3},
    {.type = CELL_VARCHAR, .length = 40},
};
static const TableMap MAP = {.column_count = G_N_ELEMENTS(COLUMNS), .columns = COLUMNS};

static TableDef *parse(const char *columns)
{
    g_autofree char *sql = g_strdup_printf("CREATE TABLE d.t (%s)", columns);
    TableDef *def = table_def_parse(sql, false, NULL);
    assert_non_null(def);
    return def;
}

UNIT_TEST(a_misfit_is_named_and_only_widths_are_adapted)
{
    static const struct {
        const char *columns;
        const char *misfit;
        bool adapts;
    } CASES[] = {
        {"a INT UNSIGNED, b DECIMAL(10,3), c VARCHAR(10)", NULL, true},
        {"a INT, b DECIMAL(10,3), c VARCHAR(10)", "column 1, `a`", true},
        {"a BIGINT UNSIGNED, b DECIMAL(11,3), c TEXT", "column 1, `a`", true},
        {"a INT UNSIGNED, c VARCHAR(10), b DECIMAL(10,3)", "column 2, `c`", false},
        {"a INT UNSIGNED, b DECIMAL(10,3)", "has 2 columns", false},
        {"a INT UNSIGNED, b DECIMAL(10,3), c VARCHAR(10), d INT", "has 4 columns", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(TableDef) def = parse(CASES[i].columns);
        g_autoptr(GError) error = NULL;
        assert_int_equal(definition_fits(def, &MAP, &error), !CASES[i].misfit);
        if (CASES[i].misfit)
            assert_contains(error->message, CASES[i].misfit);
        g_autoptr(TableDef) adapted = definition_adapt(def, &MAP);
        assert_int_equal(adapted != NULL, CASES[i].adapts);
    }
}

UNIT_TEST(a_wider_integer_says_nothing_of_a_sign_that_is_not_logged)
{
    MapColumn column = {.type = CELL_INTEGER, .length = 4};
    g_autoptr(TableDef) def = parse("a BIGINT");
    assert_null(definition_adapt(def, &(TableMap){.column_count = 1, .columns = &column}));
}

UNIT_TEST(definitions_that_read_rows_differently_do_not_agree)
{
    static const char *const VARIANTS[] = {"a INT, b ENUM('x','y'), c TEXT CHARSET latin1",
                                           "z INT, b ENUM('x','y'), c TEXT CHARSET latin1",
                                           "a INT UNSIGNED, b ENUM('x','y'), c TEXT CHARSET latin1",
                                           "a INT, b ENUM('y','x'), c TEXT CHARSET latin1",
                                           "a INT, b ENUM('x','y'), c TEXT CHARSET gbk"};
    g_autoptr(TableDef) first = parse(VARIANTS[0]);
    for (size_t i = 0; i < G_N_ELEMENTS(VARIANTS); i++) {
        g_autoptr(TableDef) other = parse(VARIANTS[i]);
        assert_int_equal(definitions_agree(first, other), i == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_misfit_is_named_and_only_widths_are_adapted),
        cmocka_unit_test(a_wider_integer_says_nothing_of_a_sign_that_is_not_logged),
        cmocka_unit_test(definitions_that_read_rows_differently_do_not_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
