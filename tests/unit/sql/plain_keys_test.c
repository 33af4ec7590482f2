#include "lib/sql/definition/plain_keys.h"

#include "tests/unit/unit.h"

static void assert_keys(const char *items, const char *expected)
{
    g_autofree char *create = g_strdup_printf(
        "CREATE TABLE `t(` (\n  `key` int DEFAULT ((1)),\n  %s\n) ENGINE=InnoDB COMMENT='KEY'",
        items);
    g_autoptr(GArray) keys = plain_keys_of(create, false, NULL);
    g_autoptr(GString) found = g_string_new(NULL);
    for (guint i = 0; i < keys->len; i++) {
        const PlainKey *key = &g_array_index(keys, PlainKey, i);
        g_string_append_printf(found, "[%s|%s]", key->name, key->text);
    }
    assert_string_equal(found->str, expected);
}

UNIT_TEST(keys_keep_their_text)
{
    assert_keys("PRIMARY KEY (`a`),\n  UNIQUE KEY `u` (`b`)", "");
    assert_keys(
        "KEY `k` (`a`,`b`(3) DESC) COMMENT 'x),\\ny',\n  KEY `a``,\n` (`b`) /*!80000 INVISIBLE */",
        "[k|KEY `k` (`a`,`b`(3) DESC) COMMENT 'x),\\ny']"
        "[a`,\n|KEY `a``,\n` (`b`) /*!80000 INVISIBLE */]");
    assert_keys("KEY `k` (`a`),\n  CONSTRAINT `c` CHECK ((`a` > 0))", "[k|KEY `k` (`a`)]");
}

UNIT_TEST(other_kinds_of_key_keep_all_in_place)
{
    assert_keys("KEY `k` (`a`),\n  FULLTEXT KEY `f` (`b`)", "");
    assert_keys("SPATIAL KEY `s` (`b`),\n  KEY `k` (`a`)", "");
    assert_keys("KEY `k` (`a`),\n  KEY `e` (`a`,((`b` + 1)))", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_keep_their_text),
                                       cmocka_unit_test(other_kinds_of_key_keep_all_in_place)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
