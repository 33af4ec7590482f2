#include "lib/sql/definition/constraints.h"

#include "lib/sql/definition/canonical.h"
#include "lib/sql/definition/view_def.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_table_s_constraints_are_read)
{
    static const char SQL[] =
        "CREATE TABLE `t` (`Old` int NOT NULL COMMENT 'CHECK (x)', `j` longtext CHECK "
        "(json_valid(`j`)), `g` int GENERATED ALWAYS AS ((`Old` + 1)) VIRTUAL, PRIMARY KEY "
        "(`Old`), "
        "KEY `k` (`j`(9),(abs(`g`))) /*!80000 INVISIBLE */, "
        "CONSTRAINT `f` FOREIGN KEY (`g`) REFERENCES `p` (`id`) ON UPDATE NO ACTION, "
        "CONSTRAINT `lax` CHECK ((`g` > 0)) /*!80016 NOT ENFORCED */)";
    g_autoptr(GHashTable) renames = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(renames, "old", "New");
    g_autoptr(GPtrArray) all =
        constraints_parse(SQL, &(SqlContext){.default_schema = "d"}, renames, NULL);
    assert_int_equal(all->len, 4);
    const Constraint *generated = all->pdata[0], *primary = all->pdata[1], *index = all->pdata[2];
    const Constraint *foreign = all->pdata[3];
    assert_string_equal(constraint_part(generated, 0)->expression, "(`New` + 1)");
    assert_true(primary->primary);
    assert_string_equal(constraint_part(primary, 0)->column, "new");
    assert_true(index->invisible);
    assert_int_equal(constraint_part(index, 0)->prefix, 9);
    assert_string_equal(constraint_part(index, 1)->expression, "abs(`g`)");
    assert_string_equal(foreign->parent.schema, "d");
    assert_string_equal(foreign->settings->str, "( `id` ) ");
}

UNIT_TEST(only_spelling_is_left_out_of_a_comparison)
{
    assert_true(canonical_equal("((`A` = _utf8mb4'b'))", "a=0x62"));
    assert_false(canonical_equal("a = 'b'", "a = 'B'"));
    assert_false(canonical_equal("a = 'b'", "a = b"));
    assert_false(canonical_equal("(a + b) * (c)", "a + b * c"));
}

static bool views_agree(const char *a, const char *b)
{
    g_autoptr(ViewDef) first = view_def_parse(a, NULL);
    g_autoptr(ViewDef) second = view_def_parse(b, NULL);
    return g_str_equal(first->form, second->form) && first->invoker == second->invoker;
}

UNIT_TEST(a_view_s_columns_may_be_named_in_a_list)
{
    static const char VIEW[] = "CREATE DEFINER=`a`@`%` VIEW `v` AS select `x` AS `n` from `t`";
    assert_true(views_agree(VIEW, "CREATE VIEW `d`.`w` (`n`) AS select `x` AS `x` from `t`"));
    assert_false(views_agree(VIEW, "CREATE VIEW `v` AS select `x` AS `m` from `t`"));
    assert_false(
        views_agree(VIEW, "CREATE VIEW `v` AS select `x` AS `n` from `t` WITH CHECK OPTION"));
    assert_false(
        views_agree(VIEW, "CREATE SQL SECURITY INVOKER VIEW `v` AS select `x` AS `n` from `t`"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_s_constraints_are_read),
        cmocka_unit_test(only_spelling_is_left_out_of_a_comparison),
        cmocka_unit_test(a_view_s_columns_may_be_named_in_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
