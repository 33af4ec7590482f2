#include "lib/rules/condition.h"
#include "tests/unit/rules/support.h"

#define WRITTEN "'2030-05-06 09:00:00.5+02:00'"
#define LOCAL "'2030-05-06 15:00:00.5'"

static const char TABLE[] =
    "CREATE TABLE t (at TIMESTAMP(1), y YEAR, e ENUM('b','a'), s VARCHAR(40), `a``b` INT)";

static Condition *rewrite(const char *text, bool mariadb, bool derived)
{
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    ConditionContext context = {NAME("d", "t"), def, mariadb, 80402, "+08:00", derived};
    Condition *condition = condition_new(text, &context, NULL);
    assert_non_null(condition);
    return condition;
}

UNIT_TEST(literals_take_the_types_of_their_columns)
{
    static const char *const CASES[][2] = {
        {"at = " WRITTEN " -- remark", "at = " LOCAL " -- remark"},
        {WRITTEN " <= d.t.AT", LOCAL " <= AT"},
        {"at NOT BETWEEN " WRITTEN " AND " WRITTEN, "at NOT BETWEEN " LOCAL " AND " LOCAL},
        {"at IN (" WRITTEN ")", "at IN (" LOCAL ")"},
        {"at > TIMESTAMP " WRITTEN, "at > TIMESTAMP " LOCAL},
        {"DATEDIFF(DATE(at), " WRITTEN ")", "DATEDIFF(DATE(at), " LOCAL ")"},
        {"y BETWEEN 70 AND '0' OR y = 0", "y BETWEEN 1970 AND 2000 OR y = 0"},
        {"e = 2 OR e & 1 OR e = 'a'", "`sluice number 2` = 2 OR `sluice number 2` & 1 OR e = 'a'"},
        {"UNIX_TIMESTAMP(t.at) > 0", "`sluice number 0` > 0"},
        {"s = " WRITTEN, NULL},
        {"at IN (" WRITTEN ", 0) OR at BETWEEN 0 AND " WRITTEN, NULL},
        {"y + 0 = 30 OR y = 30 + 1", NULL},
        {"at = '2030-13-06 09:00:00+02:00' OR at = '2030-05-06'", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Condition) condition = rewrite(CASES[i][0], false, true);
        assert_string_equal(condition->sql, CASES[i][CASES[i][1] != NULL]);
    }
}

UNIT_TEST(mariadb_ignores_an_offset_and_a_table_keeps_its_types)
{
    g_autoptr(Condition) condition = rewrite("at = " WRITTEN " AND e = 2", true, false);
    assert_string_equal(condition->sql, "at = '2030-05-06 09:00:00.5' AND e = 2");
}

UNIT_TEST(only_names_count_as_columns)
{
    g_autoptr(Condition) condition = rewrite("`a``b` = LENGTH('at') AND e = 1", false, true);
    const uint8_t uses[] = {0, 0, CONDITION_USES_VALUE | CONDITION_USES_NUMBER, 0,
                            CONDITION_USES_VALUE};
    assert_memory_equal(condition->uses, uses, sizeof uses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_take_the_types_of_their_columns),
        cmocka_unit_test(mariadb_ignores_an_offset_and_a_table_keeps_its_types),
        cmocka_unit_test(only_names_count_as_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
