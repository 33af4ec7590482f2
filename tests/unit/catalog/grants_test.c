#include "lib/catalog/grants.h"
#include "tests/unit/unit.h"

#define SCHEMA(name) (&(TableName){(name), NULL})
#define TABLE(schema, name) (&(TableName){(schema), (name)})

static Grants *grants_of(GrantsOptions options, const char *text)
{
    options.account = "o'brien@home@%";
    Grants *grants = grants_new(&options);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        grants_add_line(grants, slice_of_string(*line));
    return grants;
}

UNIT_TEST(each_level_covers_those_below_it)
{
    g_autoptr(Grants) grants =
        grants_of((GrantsOptions){0}, "GRANT PROCESS, SHOW DATABASES ON *.* TO `u`@`%`\n"
                                      "GRANT ALL PRIVILEGES ON `all`.* TO `u`@`%`\n"
                                      "GRANT SELECT (`a`, `b`), TRIGGER ON `d`.`t` TO `u`@`%`\n"
                                      "GRANT EXECUTE ON PROCEDURE `d`.`p` TO `u`@`%`\n"
                                      "GRANT `duty`@`%` TO `u`@`%`");
    assert_true(grants_allow(grants, "SHOW DATABASES", NULL));
    assert_false(grants_allow(grants, "SHOW", NULL));
    assert_false(grants_allow(grants, "EVENT", NULL));
    assert_true(grants_allow(grants, "EVENT", TABLE("all", "t")));
    assert_true(grants_allow(grants, "TRIGGER", TABLE("d", "t")));
    assert_false(grants_allow(grants, "TRIGGER", SCHEMA("d")));
    assert_false(grants_allow(grants, "SELECT", TABLE("d", "t")));
    assert_false(grants_allow(grants, "EXECUTE", TABLE("d", "p")));
}

UNIT_TEST(the_closest_pattern_decides_alone)
{
    g_autoptr(Grants) grants =
        grants_of((GrantsOptions){0}, "GRANT EVENT ON `shop\\_%x`.* TO `u`@`%`\n"
                                      "GRANT SELECT ON `shop\\_1x`.* TO `u`@`%`\n"
                                      "GRANT TRIGGER ON `shop\\_1x`.* TO `duty`");
    assert_true(grants_allow(grants, "EVENT", SCHEMA("shop_x2x")));
    assert_false(grants_allow(grants, "EVENT", SCHEMA("shop-2x")));
    assert_false(grants_allow(grants, "EVENT", SCHEMA("shop_2xy")));
    assert_false(grants_allow(grants, "EVENT", SCHEMA("shop_1x")));
    assert_true(grants_allow(grants, "TRIGGER", SCHEMA("shop_1x")));
    g_autofree char *known = grants_format(grants, "TRIGGER", SCHEMA("shop_2x"));
    assert_string_equal(known, "GRANT TRIGGER ON `shop\\_%x`.* TO 'o''brien@home'@'%'");
    g_autofree char *other = grants_format(grants, "SELECT", SCHEMA("a_b"));
    assert_contains(other, " ON `a\\_b`.* ");
}

UNIT_TEST(a_partial_revoke_takes_a_schema_out)
{
    g_autoptr(Grants) grants =
        grants_of((GrantsOptions){.partial_revokes = true, .fold_names = true},
                  "GRANT SELECT, EVENT ON *.* TO `u`@`%`\n"
                  "REVOKE SELECT ON `pay`.* FROM `u`@`%`\n"
                  "GRANT TRIGGER ON `a_%`.* TO `u`@`%`");
    assert_true(grants_allow(grants, "SELECT", SCHEMA("shop")));
    assert_false(grants_allow(grants, "SELECT", TABLE("Pay", "t")));
    assert_true(grants_allow(grants, "EVENT", SCHEMA("pay")));
    assert_false(grants_allow(grants, "TRIGGER", SCHEMA("a_1")));
    g_autoptr(GPtrArray) revoked = g_ptr_array_new_with_free_func(g_free);
    grants_list_revoked(grants, "SELECT", revoked);
    assert_int_equal(revoked->len, 1);
    assert_string_equal(revoked->pdata[0], "pay");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_level_covers_those_below_it),
        cmocka_unit_test(the_closest_pattern_decides_alone),
        cmocka_unit_test(a_partial_revoke_takes_a_schema_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
