#include "lib/fit/fit.h"
#include "tests/unit/unit.h"

static TableDef *pair_of(const char *source, const char *target)
{
    g_autofree char *sql =
        g_strdup_printf("CREATE TABLE t (s %s, t %s) CHARSET utf8mb4", source, target);
    TableDef *def = table_def_parse(sql, false, NULL);
    assert_non_null(def);
    return def;
}

UNIT_TEST(each_pair_of_types_has_one_of_three_answers)
{
    static const struct {
        const char *source, *target;
        Fit fit;
    } CASES[] = {
        {"INT", "BIGINT", FIT_ALWAYS},
        {"INT", "INT UNSIGNED", FIT_BY_VALUE},
        {"FLOAT(7,2)", "FLOAT(7,2)", FIT_ALWAYS},
        {"FLOAT", "FLOAT(7,2)", FIT_BY_VALUE},
        {"CHAR(3)", "CHAR(4)", FIT_ALWAYS},
        {"VARCHAR(3)", "CHAR(4)", FIT_BY_VALUE},
        {"BINARY(3)", "BINARY(4)", FIT_BY_VALUE},
        {"ENUM('a')", "ENUM('a','b')", FIT_ALWAYS},
        {"ENUM('a')", "ENUM('b','a')", FIT_BY_VALUE},
        {"UUID", "CHAR(36)", FIT_ALWAYS},
        {"UUID", "BINARY(20)", FIT_NEVER},
        {"DATETIME", "TIME", FIT_NEVER},
        {"TIME", "DATE", FIT_NEVER},
        {"DATE", "INT", FIT_NEVER},
        {"INT", "DATE", FIT_NEVER},
        {"VARCHAR(1)", "BIT(8)", FIT_NEVER},
        {"DOUBLE", "ENUM('1')", FIT_NEVER},
        {"POINT", "TEXT", FIT_NEVER},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(TableDef) def = pair_of(CASES[i].source, CASES[i].target);
        if (fit_of_types(table_def_column(def, 0), table_def_column(def, 1)) != CASES[i].fit)
            fail_msg("%s into %s", CASES[i].source, CASES[i].target);
    }
}

UNIT_TEST(values_fit_up_to_the_edge)
{
    static const struct {
        const char *source, *target, *fits, *altered;
    } CASES[] = {
        {"INT", "TINYINT", "-128", "-129"},
        {"INT", "TINYINT", "127", "128"},
        {"DECIMAL(30)", "BIGINT UNSIGNED", "18446744073709551615", "18446744073709551616"},
        {"DECIMAL(9,4)", "DECIMAL(4,2)", "-99.9900", "99.9910"},
        {"DECIMAL(9,4)", "DECIMAL(4,2)", "0.0000", "100.0000"},
        {"DOUBLE", "DECIMAL(9,2)", "1.1000000000000001e+00", "1.1100000000000003e+00"},
        {"FLOAT", "DECIMAL(9,2)", "1.0000000149011612e-01", "1.2500000000000000e-01"},
        {"DOUBLE", "FLOAT", "5.0000000000000000e-01", "1.0000000000000001e-01"},
        {"DECIMAL(9,2)", "FLOAT", "0.10", "1234567.01"},
        {"BIGINT", "DOUBLE", "1152921504606846976", "1152921504606847000"},
        {"INT", "YEAR", "0", "1900"},
        {"VARCHAR(9)", "YEAR", "2030", "0"},
        {"VARCHAR(9)", "INT", "1e2", "1 "},
        {"VARCHAR(9)", "INT", "0", "00"},
        {"DOUBLE", "VARCHAR(5)", "-1.2500000000000000e+00", "-1.1250000000000000e+00"},
        {"DATETIME(3)", "DATE", "2030-01-05 00:00:00.000", "2030-01-05 00:00:01.000"},
        {"TIME(3)", "TIME(1)", "-838:00:00.500", "00:00:00.050"},
        {"TEXT", "DATETIME", "2030-01-05", "2030-01-05 12:00:00+02:00"},
        {"TEXT", "VARCHAR(2)", "é ", "é  "},
        {"TEXT", "CHAR(2)", " a", "a "},
        {"TEXT", "SET('a','b')", "", "a,a"},
        {"SET('b','a','c')", "SET('a','b')", "b,a", "b,c"},
        {"TEXT", "JSON", "[{\"a\":\"\\\"a\\\":1e999\"},{\"a\":{\"a\":1}}]", "{\"a\":{},\"a\" :1}"},
        {"TEXT", "JSON", "[-9223372036854775808, 1.50, 1E300]", "[-9223372036854775809]"},
        {"TEXT", "INET6", "::1", "0::1"},
        {"TEXT", "UUID", "123e4567-e89b-12d3-a456-426614174000",
         "123E4567-e89b-12d3-a456-426614174000"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(TableDef) def = pair_of(CASES[i].source, CASES[i].target);
        const ColumnDef *source = table_def_column(def, 0), *target = table_def_column(def, 1);
        const char *why = fit_obstacle(source, target, slice_of_string(CASES[i].fits), "utf8mb4");
        if (why)
            fail_msg("%s into %s: %s", CASES[i].fits, CASES[i].target, why);
        if (!fit_obstacle(source, target, slice_of_string(CASES[i].altered), "utf8mb4"))
            fail_msg("%s fits %s", CASES[i].altered, CASES[i].target);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pair_of_types_has_one_of_three_answers),
        cmocka_unit_test(values_fit_up_to_the_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
