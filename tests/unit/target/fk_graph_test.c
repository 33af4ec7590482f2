#include "target/table/fk_graph.h"
#include "tests/unit/unit.h"

#define NAME(table) (&(TableName){"d", (table)})

static void a_child_ranks_above_all_its_parents(G_GNUC_UNUSED void **state)
{
    g_autoptr(Ties) ties = ties_new();
    ties_add_foreign_key(ties, NAME("line"), NAME("customer"), "");
    ties_add_foreign_key(ties, NAME("line"), NAME("purchase"), "");
    ties_add_foreign_key(ties, NAME("line"), NAME("line"), "");
    ties_add_foreign_key(ties, NAME("purchase"), NAME("customer"), "");
    ties_add_foreign_key(ties, NAME("purchase"), NAME("customer"), "");
    ties_add_foreign_key(ties, NAME("tree"), NAME("tree"), "");
    ties_settle(ties);
    assert_int_equal(ties_of(ties, NAME("customer")).rank, 1);
    assert_int_equal(ties_of(ties, NAME("purchase")).rank, 2);
    assert_int_equal(ties_of(ties, NAME("line")).rank, 3);
    assert_int_equal(ties_of(ties, NAME("line")).group, ties_of(ties, NAME("customer")).group);
    assert_int_not_equal(ties_of(ties, NAME("tree")).group, 0);
    assert_int_not_equal(ties_of(ties, NAME("tree")).group, ties_of(ties, NAME("line")).group);
    assert_int_equal(ties_of(ties, NAME("loose")).group, 0);
}

static void cycles_and_triggers_have_no_rank(G_GNUC_UNUSED void **state)
{
    g_autoptr(Ties) ties = ties_new();
    ties_add_foreign_key(ties, NAME("hen"), NAME("egg"), "");
    ties_add_foreign_key(ties, NAME("egg"), NAME("hen"), "");
    ties_add_foreign_key(ties, NAME("hen"), NAME("farm"), "");
    ties_add_foreign_key(ties, NAME("omelette"), NAME("egg"), "");
    ties_add_trigger(ties, NAME("one"));
    ties_add_trigger(ties, NAME("other"));
    ties_settle(ties);
    assert_int_equal(ties_of(ties, NAME("farm")).rank, 1);
    char *unranked[] = {"hen", "egg", "omelette", "one", "other"};
    for (size_t i = 0; i < G_N_ELEMENTS(unranked); i++) {
        assert_int_equal(ties_of(ties, NAME(unranked[i])).rank, 0);
        assert_int_not_equal(ties_of(ties, NAME(unranked[i])).group, 0);
    }
    assert_int_equal(ties_of(ties, NAME("one")).group, ties_of(ties, NAME("other")).group);
}

static uint64_t digest_of(const char *one, const char *other)
{
    g_autoptr(Ties) ties = ties_new();
    ties_add_foreign_key(ties, NAME("one"), NAME("parent"), one);
    ties_add_foreign_key(ties, NAME("other"), NAME("parent"), other);
    return ties_children_digest(ties, NAME("parent"));
}

static void the_digest_shows_each_childs_actions(G_GNUC_UNUSED void **state)
{
    assert_int_not_equal(digest_of("CASCADE", "CASCADE"), digest_of("CASCADE", "SET NULL"));
    assert_int_not_equal(digest_of("SET NULL", "CASCADE"), digest_of("CASCADE", "SET NULL"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_ranks_above_all_its_parents),
        cmocka_unit_test(cycles_and_triggers_have_no_rank),
        cmocka_unit_test(the_digest_shows_each_childs_actions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
