#include "lib/catalog/grant_list.h"
#include "master/plan/estimate.h"
#include "master/precheck/inventory.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_duration_follows_the_read_unless_the_throttle_is_slower)
{
    static const struct {
        ThrottleLimits limits;
        CopyDuration expected;
    } CASES[] = {
        {{0}, {100, 1000}},
        {{.rows_per_second = 10}, {500, 1000}},
        {{.rows_per_second = 10, .bytes_per_second = 500}, {2000, 2000}},
    };
    TimedRead read = {.rows = 5, .bytes = 1000, .microseconds = 100000};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        CopyDuration duration = estimate_duration(&read, 5000, 1000000, &CASES[i].limits);
        assert_int_equal(duration.least, CASES[i].expected.least);
        assert_int_equal(duration.most, CASES[i].expected.most);
    }
}

/* TiDB puts no space after a comma, and its older versions quote no schema. */
UNIT_TEST(tidb_s_grants_tell_what_is_missing)
{
    static const struct {
        const char *line;
        const char *missing;
    } CASES[] = {
        {"GRANT USAGE ON *.* TO 'u'@'%'", "SELECT, INSERT, DELETE"},
        {"GRANT SELECT ON shop.* TO 'u'@'%'", "INSERT, DELETE"},
        {"GRANT Select,Insert ON `SHOP`.* TO 'u'@'%'", "DELETE"},
        {"GRANT SELECT,DELETE ON `shop`.`T` TO 'u'@'%'", "INSERT"},
        {"GRANT SELECT(a),INSERT(a) ON shop.t TO 'u'@'%'", "SELECT, INSERT, DELETE"},
        {"GRANT ALL PRIVILEGES ON `sh%`.* TO 'u'@'%'", ""},
        {"GRANT ALL PRIVILEGES ON *.* TO 'u'@'%' WITH GRANT OPTION", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Grants) grants = grants_new(&(GrantsOptions){"u@%", .fold_names = true});
        grants_add_line(grants, slice_of_string(CASES[i].line));
        g_autofree char *missing =
            grants_find_missing(grants, "SELECT, INSERT, DELETE", &(TableName){"Shop", "t"});
        assert_string_equal(missing, CASES[i].missing);
    }
}

UNIT_TEST(no_privilege_is_listed_twice)
{
    g_autoptr(GPtrArray) list = grant_list_new();
    grant_list_add(list, "rows", "GRANT SELECT, INSERT ON `a`.* TO u");
    grant_list_add(list, "rows", "GRANT INSERT, CREATE ON `a`.* TO u");
    grant_list_add(list, "views", "GRANT SELECT, CREATE VIEW ON `a`.* TO u");
    grant_list_add(list, "rows", "GRANT SELECT ON `b`.* TO u");
    static const char *const EXPECTED[] = {"GRANT SELECT, INSERT, CREATE ON `a`.* TO u",
                                           "GRANT CREATE VIEW ON `a`.* TO u",
                                           "GRANT SELECT ON `b`.* TO u"};
    assert_int_equal(list->len, G_N_ELEMENTS(EXPECTED));
    for (guint i = 0; i < G_N_ELEMENTS(EXPECTED); i++) {
        g_autofree char *statement = listed_grant_format(list->pdata[i]);
        assert_string_equal(statement, EXPECTED[i]);
    }
}

UNIT_TEST(a_server_that_folds_names_is_asked_in_its_own_spelling)
{
    g_autoptr(GPtrArray) listed = table_names_new();
    g_ptr_array_add(listed, table_name_copy(&(TableName){"other", NULL}));
    g_ptr_array_add(listed, table_name_copy(&(TableName){"Shop", NULL}));
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    g_ptr_array_add(wanted, "SHOP");
    g_ptr_array_add(wanted, "shop");
    g_ptr_array_add(wanted, "absent");
    g_autoptr(GPtrArray) matches = inventory_match_schemas(listed, wanted);
    assert_int_equal(matches->len, 1);
    assert_string_equal(matches->pdata[0], "Shop");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_duration_follows_the_read_unless_the_throttle_is_slower),
        cmocka_unit_test(tidb_s_grants_tell_what_is_missing),
        cmocka_unit_test(no_privilege_is_listed_twice),
        cmocka_unit_test(a_server_that_folds_names_is_asked_in_its_own_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
