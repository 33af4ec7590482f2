#include "lib/rules/condition.h"
#include "tests/unit/rules/support.h"

#define WRITTEN "'2030-05-06 09:00:00.5+02:00'"
#define LOCAL "'2030-05-06 15:00:00.5'"

static const char TABLE[] =
    "CREATE TABLE t (at TIMESTAMP(1), y YEAR, e ENUM('b','a'), s VARCHAR(40), `a``b` INT KEY)";

static Condition *rewrite(const char *text, bool mariadb)
{
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    ConditionContext context = {NAME("d", "t"), def, mariadb, 80402, "+08:00"};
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
        {"t._ROWID > 0", "`a``b` > 0"},
        {"s = " WRITTEN, NULL},
        {"at IN (" WRITTEN ", 0) OR at BETWEEN 0 AND " WRITTEN, NULL},
        {"y + 0 = 30 OR y = 30 + 1", NULL},
        {"at = '2030-13-06 09:00:00+02:00' OR at = '2030-05-06'", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Condition) condition = rewrite(CASES[i][0], false);
        assert_string_equal(condition->sql, CASES[i][CASES[i][1] != NULL]);
    }
}

UNIT_TEST(mariadb_ignores_an_offset_and_a_table_keeps_its_types)
{
    g_autoptr(Condition) condition = rewrite("at = " WRITTEN " AND e = 2", true);
    assert_string_equal(condition->sql, "at = '2030-05-06 09:00:00.5' AND e = 2");
}

UNIT_TEST(years_in_rows_and_lists_are_read_as_the_source_reads_them)
{
    /* The condition, as MySQL reads it, and as MariaDB does. NULL if it stays as it is. */
    static const char *const CASES[][3] = {
        {"(y, s) = (30, 1)", "(y = 2030 AND s = 1)", "(`y` + 0, s) = (30, 1)"},
        {"NOT ROW(30, 1) <> (t.y, s)", "NOT (2030 <> (y) OR 1 <> s)",
         "NOT ROW(30, 1) <> (`y` + 0, s)"},
        {"((y, s), 1) <=> (('0', 1), 1)", "((y <=> 2000 AND s <=> 1) AND 1 <=> 1)",
         "((`y` + 0, s), 1) <=> (('0', 1), 1)"},
        {"((y, s)) = (29 + 1, 1)", "(y = (29 + 1) AND s = 1)", "((`y` + 0, s)) = (29 + 1, 1)"},
        {"(y, s) < (30, 1) OR (y, s) IN ((30, 1), (99, 2))", NULL, NULL},
        {"IFNULL(y, 1) = IFNULL(30, 1)", NULL, NULL},
        {"y NOT IN ((30), 99)", "`y` + 0 NOT IN ((30), 99)", "y NOT IN ((2030), 1999)"},
        {"y IN ((30))", "y IN ((2030))", "y IN ((2030))"},
        {"y IN ('30', '0', NULL)", "y IN (2030, 2000, NULL)", "y IN (2030, 2000, NULL)"},
        {"y IN (2030, '0000', s)", NULL, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        for (size_t k = 1; k <= 2; k++) {
            g_autoptr(Condition) condition = rewrite(CASES[i][0], k == 2);
            assert_string_equal(condition->sql, CASES[i][CASES[i][k] ? k : 0]);
        }
}

UNIT_TEST(a_list_of_years_that_servers_may_read_either_way_is_refused)
{
    static const char *const CASES[] = {"y IN (30, s)", "y IN (30, '99')", "y IN (29 + 1, 1999)",
                                        "y IN (30.0, 99.0)"};
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) error = NULL;
        ConditionContext context = {NAME("d", "t"), def, true, 101111, NULL};
        assert_null(condition_new(CASES[i], &context, &error));
        assert_non_null(strstr(error->message, "the year `y`"));
    }
}

UNIT_TEST(only_names_count_as_columns)
{
    g_autoptr(Condition) condition = rewrite("`a``b` = LENGTH('at') AND e = 1", false);
    const bool uses[] = {false, false, true, false, true};
    assert_memory_equal(condition->uses, uses, sizeof uses);
}

UNIT_TEST(a_literal_stands_for_an_enum_only_among_strings)
{
    static const char *const PLAIN[] = {"e = 'a' OR 'b' < (e)", "NOT e IN ('a', 'b') AND y = 30",
                                        "e IS NULL AND HOUR(at) = 1"};
    static const char *const TYPED[] = {
        "e = 2",        "e = 'a' + 1", "e IN ('a', 1)",         "-e = 'a'",
        "ABS(e) = 'a'", "y",           "UNIX_TIMESTAMP(at) > 0"};
    for (size_t i = 0; i < G_N_ELEMENTS(PLAIN); i++) {
        g_autoptr(Condition) condition = rewrite(PLAIN[i], false);
        assert_int_equal(condition->needs_type, -1);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(TYPED); i++) {
        g_autoptr(Condition) condition = rewrite(TYPED[i], false);
        assert_int_not_equal(condition->needs_type, -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_take_the_types_of_their_columns),
        cmocka_unit_test(mariadb_ignores_an_offset_and_a_table_keeps_its_types),
        cmocka_unit_test(a_literal_stands_for_an_enum_only_among_strings),
        cmocka_unit_test(years_in_rows_and_lists_are_read_as_the_source_reads_them),
        cmocka_unit_test(a_list_of_years_that_servers_may_read_either_way_is_refused),
        cmocka_unit_test(only_names_count_as_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
