#include "tests/unit/shard/union_model.h"

#define TABLE                                                                                     \
    "(id int primary key, n int, r int not null, d int not null default 1, s varchar(10), "       \
    "m decimal(6,2), e enum('a','b'), u varchar(9), g int as (n + 1), f float, unique uk (u(5), " \
    "d), "                                                                                        \
    "key k (n)) charset utf8mb4"

/* expected is NULL for the clauses themselves. */
static void assert_step(Model *model, unsigned shard, const char *clauses, const char *expected)
{
    assert_false(model_needs_all(model->shards[shard], clauses));
    g_autoptr(GError) error = NULL;
    g_autofree char *ran = model_step(model, shard, clauses, &error);
    if (!ran)
        fail_msg("%s: %s", clauses, error->message);
    assert_string_equal(ran, expected ? expected : clauses);
}

static void assert_conflict(Model *model, unsigned shard, const char *clauses, const char *ours,
                            const char *theirs)
{
    g_autoptr(GError) error = NULL;
    guint notes = model->notes->len;
    assert_null(model_step(model, shard, clauses, &error));
    assert_true(error_is(error, ERROR_SHARD_CONFLICT) && *error_hint(error));
    assert_contains(error->message, ours);
    assert_contains(error->message, theirs);
    assert_int_equal(model->notes->len, notes);
}

static void assert_runs_at(unsigned turn, const char *const *changes)
{
    for (; *changes; changes++) {
        g_auto(Model) model = model_of(3, TABLE);
        for (unsigned shard = 0; shard < model.count; shard++)
            assert_step(&model, shard, *changes, shard == turn ? NULL : "");
        assert_int_equal(model.notes->len, 0);
    }
}

UNIT_TEST(what_widens_runs_once_at_the_first_shard)
{
    assert_runs_at(0, (const char *const[]){"add c int",
                                            "add c int not null default 3 after n",
                                            "add c datetime default now()",
                                            "modify id bigint",
                                            "modify r int null",
                                            "modify s varchar(20)",
                                            "modify s text",
                                            "modify m decimal(9,3)",
                                            "modify e enum('a','b','c')",
                                            "alter r set default 1",
                                            "alter d set default 2",
                                            "modify n int comment 'x'",
                                            "drop index uk",
                                            "drop index k",
                                            "drop constraint uk",
                                            "drop check c",
                                            "comment 'x'",
                                            "engine=InnoDB",
                                            "row_format=compact",
                                            "add partition (partition p values less than (9))",
                                            "optimize partition p",
                                            NULL});
}

UNIT_TEST(what_narrows_runs_once_at_the_last_shard)
{
    assert_runs_at(2, (const char *const[]){
                          "drop s", "drop n", "modify n smallint", "modify n int not null",
                          "modify s varchar(5)", "modify m decimal(4,2)", "modify e enum('a')",
                          "modify d int not null", "alter d drop default", "add unique v (s)",
                          "add unique (s)", "add index (n)", "add index i (s, r)",
                          "add constraint c check (n > 0)", "add check (n > 0)", NULL});
}

UNIT_TEST(what_has_no_common_form_needs_all)
{
    static const char *const CHANGES[] = {"rename column n to o",
                                          "change s o varchar(10)",
                                          "rename index k to j",
                                          "modify n varchar(9)",
                                          "modify n int unsigned",
                                          "modify m decimal(6,1)",
                                          "modify s char(10)",
                                          "modify f double",
                                          "modify f float(5,2)",
                                          "modify e enum('b','a')",
                                          "modify s varchar(10) charset latin1",
                                          "modify s varchar(10) collate utf8mb4_bin",
                                          "modify u varchar(4)",
                                          "modify id int auto_increment",
                                          "drop primary key",
                                          "drop r",
                                          "drop d",
                                          "drop g",
                                          "modify g bigint as (n + 1)",
                                          "add c int not null",
                                          "add c int as (n * 2)",
                                          "add c int default (n + 1)",
                                          "alter d set default (n)",
                                          "add c int unique",
                                          "add c int check (c > 0)",
                                          "drop s, add s int",
                                          "add c int, drop r",
                                          "drop constraint other",
                                          "add foreign key (n) references p (id)",
                                          "drop foreign key f",
                                          "convert to charset latin1",
                                          "charset latin1",
                                          "engine=MyISAM",
                                          "partition by hash (id)",
                                          "drop partition p",
                                          "order by n",
                                          "reorganize partition p into (partition p values in (1))",
                                          "drop absent",
                                          "frobnicate"};
    g_autoptr(TableDef) def = model_table(TABLE);
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++)
        if (!model_needs_all(def, CHANGES[i]))
            fail_msg("%s", CHANGES[i]);
}

UNIT_TEST(parts_are_judged_one_by_one)
{
    g_auto(Model) model = model_of(2, TABLE);
    const char *clauses =
        "add c int, add unique (c), drop s, drop index k, add index k (r), algorithm=copy";
    assert_step(&model, 0, clauses, "add c int, drop index k");
    assert_step(&model, 1, clauses, "add unique (c), drop s, add index k (r)");
    assert_step(&model, 0, "add if not exists c int, drop if exists s, force", "");
}

UNIT_TEST(the_target_takes_a_form_that_no_shard_has)
{
    g_auto(Model) model = model_of(2, TABLE);
    assert_step(&model, 0, "modify n bigint not null", "MODIFY COLUMN n bigint NULL");
    assert_step(&model, 0, "modify m decimal(3,2)", "");
    assert_step(&model, 0, "modify m decimal(5,4)", "MODIFY COLUMN m decimal(8,4) NULL");
    assert_step(&model, 1, "modify n bigint not null", NULL);
}

UNIT_TEST(a_default_stays_while_a_shard_has_yet_to_add_the_column)
{
    g_auto(Model) model = model_of(2, TABLE);
    assert_step(&model, 0, "add c int default 5", NULL);
    assert_step(&model, 0, "alter c set default 6", "");
    assert_step(&model, 0, "modify c bigint default 7", "MODIFY COLUMN c bigint NULL DEFAULT 5");
    assert_step(&model, 1, "add column `C` integer default '5' comment 'x' first", "");
    assert_step(&model, 1, "modify c bigint default 7", NULL);
    assert_step(&model, 1, "alter c drop default", "ALTER COLUMN c SET DEFAULT NULL");
}

UNIT_TEST(a_wider_target_is_not_narrowed_by_a_comment)
{
    g_auto(Model) model = model_of(2, TABLE);
    model_alter(&model.target, "modify n bigint, add c bigint");
    for (unsigned shard = 0; shard < model.count; shard++)
        assert_step(&model, shard, "modify n int comment 'x', add c int", "");
}

UNIT_TEST(a_check_that_the_target_never_had_is_not_dropped)
{
    g_auto(Model) model = model_of(2, TABLE);
    for (unsigned shard = 0; shard < model.count; shard++) {
        assert_step(&model, shard, "add constraint c check (n > 0)", "");
        assert_step(&model, shard, "drop check c", "");
    }
    const char *replace = "add constraint o check (n > 1), drop check o";
    assert_step(&model, 0, replace, "drop check o");
    assert_step(&model, 1, replace, "add constraint o check (n > 1)");
    assert_int_equal(model.notes->len, 0);
}

UNIT_TEST(conflicts_name_both_shards_and_definitions)
{
    g_auto(Model) model = model_of(3, TABLE);
    assert_step(&model, 0, "add c int default 1, drop s, modify e enum('a','b','x')",
                "add c int default 1, modify e enum('a','b','x')");
    assert_conflict(&model, 1, "comment 'x', add c bigint default 1",
                    "shard-1 has the column `c` bigint", "shard-0 has `c` int NULL DEFAULT 1");
    assert_conflict(&model, 1, "add c int default 2", "DEFAULT 2", "DEFAULT 1");
    assert_conflict(&model, 1, "modify e enum('a','b','y')",
                    "shard-1 has the column `e` enum('a','b','y')",
                    "shard-0 has `e` enum('a','b','x')");
    assert_conflict(&model, 0, "add s int", "shard-0 adds the column `s` int",
                    "shard-1 has not yet dropped `s` varchar(10)");
    model.labels[0] = "renamed";
    assert_conflict(&model, 0, "add s varchar(10)", "renamed adds", "shard-1 has not");
    model_alter(&model.target, "add z int default 1, rename index uk to other");
    assert_conflict(&model, 2, "add z int", "shard-2", "the target has `z` int NULL DEFAULT 1");
    assert_conflict(&model, 2, "drop index uk", "`uk`", "`other`");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_widens_runs_once_at_the_first_shard),
        cmocka_unit_test(what_narrows_runs_once_at_the_last_shard),
        cmocka_unit_test(what_has_no_common_form_needs_all),
        cmocka_unit_test(parts_are_judged_one_by_one),
        cmocka_unit_test(the_target_takes_a_form_that_no_shard_has),
        cmocka_unit_test(a_default_stays_while_a_shard_has_yet_to_add_the_column),
        cmocka_unit_test(a_wider_target_is_not_narrowed_by_a_comment),
        cmocka_unit_test(a_check_that_the_target_never_had_is_not_dropped),
        cmocka_unit_test(conflicts_name_both_shards_and_definitions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
