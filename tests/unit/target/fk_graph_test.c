#include "target/table/fk_graph.h"
#include "tests/unit/unit.h"

#define NAME(table) (&(TableName){"d", (table)})

static void a_child_ranks_above_all_its_parents(G_GNUC_UNUSED void **state)
{
    g_autoptr(FkGraph) fk_graph = fk_graph_new();
    fk_graph_add_foreign_key(fk_graph, NAME("line"), NAME("customer"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("line"), NAME("purchase"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("line"), NAME("line"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("purchase"), NAME("customer"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("purchase"), NAME("customer"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("tree"), NAME("tree"), "");
    fk_graph_settle(fk_graph);
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("customer")).rank, 1);
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("purchase")).rank, 2);
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("line")).rank, 3);
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("line")).group,
                     fk_graph_group_of(fk_graph, NAME("customer")).group);
    assert_int_not_equal(fk_graph_group_of(fk_graph, NAME("tree")).group, 0);
    assert_int_not_equal(fk_graph_group_of(fk_graph, NAME("tree")).group,
                         fk_graph_group_of(fk_graph, NAME("line")).group);
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("loose")).group, 0);
}

static void cycles_and_triggers_have_no_rank(G_GNUC_UNUSED void **state)
{
    g_autoptr(FkGraph) fk_graph = fk_graph_new();
    fk_graph_add_foreign_key(fk_graph, NAME("hen"), NAME("egg"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("egg"), NAME("hen"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("hen"), NAME("farm"), "");
    fk_graph_add_foreign_key(fk_graph, NAME("omelette"), NAME("egg"), "");
    fk_graph_add_trigger(fk_graph, NAME("one"));
    fk_graph_add_trigger(fk_graph, NAME("other"));
    fk_graph_settle(fk_graph);
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("farm")).rank, 1);
    char *unranked[] = {"hen", "egg", "omelette", "one", "other"};
    for (size_t i = 0; i < G_N_ELEMENTS(unranked); i++) {
        assert_int_equal(fk_graph_group_of(fk_graph, NAME(unranked[i])).rank, 0);
        assert_int_not_equal(fk_graph_group_of(fk_graph, NAME(unranked[i])).group, 0);
    }
    assert_int_equal(fk_graph_group_of(fk_graph, NAME("one")).group,
                     fk_graph_group_of(fk_graph, NAME("other")).group);
}

static uint64_t digest_of(const char *one, const char *other)
{
    g_autoptr(FkGraph) fk_graph = fk_graph_new();
    fk_graph_add_foreign_key(fk_graph, NAME("one"), NAME("parent"), one);
    fk_graph_add_foreign_key(fk_graph, NAME("other"), NAME("parent"), other);
    return fk_graph_children_digest(fk_graph, NAME("parent"));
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
