#include "tests/unit/rules/support.h"

typedef enum {
    DROPPED,
    KEPT,
    STOPPED,
} Verdict;

static const char TABLE[] =
    "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT, u INT UNSIGNED, d DECIMAL(10,3), "
    "s VARCHAR(20), e ENUM('a','b'), x TEXT, f DOUBLE, w DATETIME(6), UNIQUE KEY uk (n), "
    "KEY k (u)) CHARSET utf8mb4";

static unsigned index_of_event(const char *name)
{
    unsigned index = 0;
    while (event_name(index) && !g_str_equal(event_name(index), name))
        index++;
    assert_non_null(event_name(index));
    return index;
}

/* events are separated by commas. */
static void add_filter(Rules *rules, const char *schema, const char *table, FilterAction action,
                       const char *events, const char *sql_pattern)
{
    FilterRule *filter = &add_rule(rules, RULE_FILTER, schema, table)->filter;
    filter->action = action;
    g_auto(GStrv) names = g_strsplit(events, ",", -1);
    for (char **name = names; *name; name++)
        event_list_add(&filter->events, index_of_event(*name));
    if (sql_pattern)
        g_ptr_array_add(filter->sql_patterns, pattern_compile(sql_pattern, true, NULL));
}

static Verdict verdict_of(bool ok, bool kept, const GError *error)
{
    assert_true(ok || error_is(error, ERROR_RULE));
    if (!ok)
        return STOPPED;
    return kept ? KEPT : DROPPED;
}

static Verdict judge_part(const Rules *rules, const char *sql, unsigned index, const TableDef *def)
{
    g_autoptr(Statement) statement =
        statement_parse(slice_of_string(sql), &(SqlContext){.default_schema = "d"}, NULL);
    assert_non_null(statement);
    g_autoptr(GError) error = NULL;
    bool kept = false;
    bool ok = def ? rules_keep_part_of(rules, statement, index, def, &kept, &error)
                  : rules_keep_part(rules, statement, index, &kept, &error);
    return verdict_of(ok, kept, error);
}

static Verdict judge_rows(const Rules *rules, const char *table, FilterRowEvent event)
{
    g_autoptr(GError) error = NULL;
    bool kept = false;
    bool ok = rules_keep_rows(rules, NAME("d", table), event, &kept, &error);
    return verdict_of(ok, kept, error);
}

static Verdict judge_text(const Rules *rules, const char *sql)
{
    g_autoptr(GError) error = NULL;
    bool kept = false;
    g_autoptr(Statement) statement =
        statement_parse(slice_of_string(sql), &(SqlContext){.default_schema = "d"}, NULL);
    bool ok = rules_keep_text(rules, "d", sql, statement, &kept, &error);
    assert_true(ok || !strstr(error->message, sql));
    return verdict_of(ok, kept, error);
}

/* Every name but "all" and "all ddl" under which a statement is ignored, in the table's order. */
static char *events_of(const char *sql, const TableDef *def)
{
    GString *names = g_string_new(NULL);
    for (unsigned i = 0; event_name(i); i++) {
        g_autoptr(Rules) rules = rules_new("s", false);
        add_filter(rules, "d", NULL, ACTION_IGNORE, event_name(i), NULL);
        Verdict verdict = judge_part(rules, sql, 0, def);
        if (g_str_equal(event_name(i), "all") || g_str_equal(event_name(i), "all ddl"))
            assert_int_equal(verdict, DROPPED);
        else if (verdict != KEPT)
            g_string_append_printf(names, "%s%s%s", names->len ? "," : "", event_name(i),
                                   verdict == STOPPED ? "?" : "");
    }
    return g_string_free(names, false);
}

#define BREAKS "incompatible ddl changes,"
#define ALTERS BREAKS "alter table,"

static const char *const CLASSES[][2] = {
    {"CREATE DATABASE d", "create database,create schema"},
    {"ALTER DATABASE d CHARSET latin1", "alter database,alter schema"},
    {"DROP DATABASE d", BREAKS "drop database,drop schema"},
    {"CREATE TABLE t (a INT)", "create table"},
    {"DROP TABLE t", BREAKS "drop table"},
    {"TRUNCATE t", BREAKS "truncate table"},
    {"RENAME TABLE t TO u", BREAKS "rename table"},
    {"CREATE INDEX i ON t (n)", "create index"},
    {"DROP INDEX k ON t", BREAKS "drop index"},
    {"DROP INDEX uk ON t", BREAKS "drop index,drop unique key"},
    {"CREATE VIEW v AS SELECT 1", "create view"},
    {"DROP VIEW v", "drop view"},
    {"ALTER TABLE t ADD INDEX (n)", ALTERS "modify constraint"},
    {"ALTER TABLE t ADD UNIQUE (s)", ALTERS "modify constraint"},
    {"ALTER TABLE t ADD FULLTEXT (x)", ALTERS "modify constraint"},
    {"ALTER TABLE t DROP CHECK c", "alter table"},
    {"ALTER TABLE t DROP CONSTRAINT uk", ALTERS "drop unique key"},
    {"ALTER TABLE t ENGINE InnoDB CHARSET latin1 COLLATE latin1_bin",
     ALTERS "modify charset,modify collation,modify storage engine"},
    {"ALTER TABLE t MODIFY n INT DEFAULT 1", ALTERS "modify default value,set default value"},
    {"ALTER TABLE t MODIFY x TINYTEXT", ALTERS "modify column,value range decrease"},
    {"ALTER TABLE t MODIFY x LONGTEXT", "alter table"},
    {"ALTER TABLE t ADD c INT", "alter table,add column"},
    {"ALTER TABLE t DROP n", ALTERS "drop column"},
    {"ALTER TABLE t RENAME TO u", ALTERS "rename table"},
    {"ALTER TABLE t RENAME INDEX k TO l", ALTERS "rename index"},
    {"ALTER TABLE t RENAME COLUMN n TO m", ALTERS "rename column"},
    {"ALTER TABLE t DROP KEY uk", ALTERS "drop index,drop unique key"},
    {"ALTER TABLE t DROP PRIMARY KEY", ALTERS "drop primary key"},
    {"ALTER TABLE t ADD PRIMARY KEY (n)", ALTERS "add primary key,modify constraint"},
    {"ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES p (id)",
     ALTERS "add foreign key,modify constraint"},
    {"ALTER TABLE t DROP FOREIGN KEY fk", "alter table,drop foreign key"},
    {"ALTER TABLE t ADD CHECK (n > 0)", ALTERS "modify constraint"},
    {"ALTER TABLE t ALTER n SET DEFAULT 1", ALTERS "modify default value,set default value"},
    {"ALTER TABLE t ENGINE = MyISAM", ALTERS "modify storage engine"},
    {"ALTER TABLE t CHARSET latin1", ALTERS "modify charset"},
    {"ALTER TABLE t COLLATE utf8mb4_bin", ALTERS "modify collation"},
    {"ALTER TABLE t ADD PARTITION PARTITIONS 2", "alter table,add table partition"},
    {"ALTER TABLE t DROP PARTITION p", ALTERS "drop table partition"},
    {"ALTER TABLE t TRUNCATE PARTITION p", ALTERS "truncate table partition"},
    {"ALTER TABLE t REBUILD PARTITION p", ALTERS "rebuild table partition"},
    {"ALTER TABLE t COALESCE PARTITION 1", ALTERS "coalesce table partition"},
    {"ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", ALTERS "exchange table partition"},
    {"ALTER TABLE t MODIFY n BIGINT", "alter table"},
    {"ALTER TABLE t MODIFY u BIGINT", "alter table"},
    {"ALTER TABLE t MODIFY s TEXT", "alter table"},
    {"ALTER TABLE t MODIFY d DECIMAL(12,4)", "alter table"},
    {"ALTER TABLE t MODIFY e ENUM('a','b','c')", "alter table"},
    {"ALTER TABLE t MODIFY n SMALLINT", ALTERS "value range decrease"},
    {"ALTER TABLE t MODIFY n BIGINT UNSIGNED", ALTERS "value range decrease"},
    {"ALTER TABLE t MODIFY u INT", ALTERS "value range decrease,precision decrease"},
    {"ALTER TABLE t MODIFY s CHAR(19)", ALTERS "modify column,value range decrease"},
    {"ALTER TABLE t MODIFY x VARCHAR(100)", ALTERS "modify column,value range decrease"},
    {"ALTER TABLE t MODIFY e ENUM('a','c')", ALTERS "value range decrease"},
    {"ALTER TABLE t MODIFY f FLOAT", ALTERS "modify column,value range decrease"},
    {"ALTER TABLE t MODIFY d DECIMAL(10,4)", ALTERS "value range decrease,precision decrease"},
    {"ALTER TABLE t MODIFY d DECIMAL(10,2)", ALTERS "precision decrease"},
    {"ALTER TABLE t MODIFY w DATETIME", ALTERS "value range decrease,precision decrease"},
    {"ALTER TABLE t MODIFY n VARCHAR(20)", ALTERS "modify column"},
    {"ALTER TABLE t MODIFY id INT", ALTERS "remove auto increment"},
    {"ALTER TABLE t MODIFY n INT FIRST", ALTERS "modify columns order"},
    {"ALTER TABLE t MODIFY s VARCHAR(20) CHARSET latin1", ALTERS "modify charset"},
    {"ALTER TABLE t MODIFY s VARCHAR(20) COLLATE utf8mb4_bin", ALTERS "modify collation"},
    {"ALTER TABLE t CHANGE n m TINYINT", ALTERS "rename column,value range decrease"},
};

UNIT_TEST(each_statement_has_its_event_names)
{
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    assert_non_null(def);
    for (size_t i = 0; i < G_N_ELEMENTS(CLASSES); i++) {
        g_autofree char *names = events_of(CLASSES[i][0], def);
        if (!g_str_equal(names, CLASSES[i][1]))
            fail_msg("%s is %s", CLASSES[i][0], names);
    }
}

UNIT_TEST(what_dm_calls_incompatible_stops_a_task_but_is_not_dropped)
{
    static const char *const HARMLESS[][2] = {
        {"ALTER TABLE t MODIFY d DECIMAL(12,4)", "precision decrease"},
        {"ALTER TABLE t MODIFY u BIGINT", "value range decrease"},
        {"ALTER TABLE t MODIFY e ENUM('b','a')", "value range decrease"},
        {"ALTER TABLE t MODIFY s CHAR(20)", "modify column"},
        {"ALTER TABLE t MODIFY n BIGINT DEFAULT 1", "modify default value"},
    };
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(HARMLESS); i++) {
        g_autoptr(Rules) stopping = rules_new("s", false);
        add_filter(stopping, "d", NULL, ACTION_ERROR, HARMLESS[i][1], NULL);
        assert_int_equal(judge_part(stopping, HARMLESS[i][0], 0, def), STOPPED);
        assert_int_equal(judge_part(stopping, "ALTER TABLE t MODIFY n BIGINT", 0, def), KEPT);
        g_autofree char *dropping = events_of(HARMLESS[i][0], def);
        assert_string_equal(dropping, "alter table");
    }
}

UNIT_TEST(nothing_is_guessed_without_a_definition)
{
    g_autofree char *names = events_of("ALTER TABLE t DROP KEY uk", NULL);
    assert_string_equal(names, ALTERS "drop index,drop primary key?,drop unique key?");
}

UNIT_TEST(parts_are_judged_one_by_one_on_source_names)
{
    g_autoptr(Rules) rules = rules_new("s", false);
    add_route(rules, "d", NULL, "routed", NULL);
    add_filter(rules, "d", "t", ACTION_IGNORE, "rename table,create table",
               "^alter table `d`.`t` drop column");
    assert_int_equal(judge_part(rules, "alter table t add a int, drop b", 0, NULL), KEPT);
    assert_int_equal(judge_part(rules, "alter table t add a int, drop b", 1, NULL), DROPPED);
    assert_int_equal(judge_part(rules, "RENAME TABLE u TO t", 0, NULL), DROPPED);
    assert_int_equal(judge_part(rules, "CREATE TABLE u LIKE t", 0, NULL), KEPT);
    assert_int_equal(judge_rows(rules, "t", FILTER_DELETE), KEPT);
}

UNIT_TEST(a_shadows_alter_is_judged_as_the_real_tables)
{
    g_autoptr(Rules) rules = rules_new("s", false);
    add_filter(rules, "d", "t", ACTION_IGNORE, "", "`d`.`t` DROP");
    g_autoptr(Statement) statement =
        statement_parse(slice_of_string("ALTER TABLE d._t_gho DROP a"), &(SqlContext){0}, NULL);
    bool kept = false;
    assert_true(rules_keep_part(rules, statement, 0, &kept, NULL) && kept);
    assert_true(rules_keep_part_as(rules, statement, 0, NAME("d", "t"), NULL, &kept, NULL));
    assert_false(kept);
}

UNIT_TEST(a_star_table_pattern_covers_the_schema_itself)
{
    g_autoptr(Rules) rules = rules_new("s", false);
    add_filter(rules, "d", "t*", ACTION_IGNORE, "all", NULL);
    assert_int_equal(judge_part(rules, "DROP DATABASE d", 0, NULL), KEPT);
    add_filter(rules, "d", "*", ACTION_ERROR, "drop database", NULL);
    assert_int_equal(judge_part(rules, "DROP DATABASE d", 0, NULL), STOPPED);
}

UNIT_TEST(do_needs_both_the_event_and_a_pattern)
{
    g_autoptr(Rules) rules = rules_new("s", false);
    add_filter(rules, "d", NULL, ACTION_DO, "insert,alter table", "add column");
    assert_int_equal(judge_rows(rules, "t", FILTER_INSERT), KEPT);
    assert_int_equal(judge_rows(rules, "t", FILTER_UPDATE), DROPPED);
    assert_int_equal(judge_part(rules, "ALTER TABLE t ADD a INT", 0, NULL), KEPT);
    assert_int_equal(judge_part(rules, "ALTER TABLE t DROP a", 0, NULL), DROPPED);
    assert_int_equal(judge_part(rules, "DROP TABLE `add column`", 0, NULL), DROPPED);
}

UNIT_TEST(raw_text_meets_only_the_patterns_of_global_filters)
{
    g_autoptr(Rules) rules = rules_new("s", false);
    add_filter(rules, "d", NULL, ACTION_IGNORE, "all", "^alter");
    add_filter(rules, "*", NULL, ACTION_DO, "insert", NULL);
    add_filter(rules, "*", NULL, ACTION_IGNORE, "all", "^create\\s+widget");
    add_filter(rules, "*", "*", ACTION_ERROR, "", "^set password");
    assert_int_equal(judge_text(rules, "ALTER TABLE other.t ADD a INT"), KEPT);
    assert_int_equal(judge_text(rules, "\n CREATE WIDGET w"), DROPPED);
    assert_int_equal(judge_text(rules, "SET PASSWORD = 'x'"), STOPPED);
}

static void raw_text_does_not_overrule_the_parts(G_GNUC_UNUSED void **state)
{
    g_autoptr(Rules) ignoring = rules_new("s", false);
    add_filter(ignoring, "*", NULL, ACTION_IGNORE, "", "ADD INDEX|/\\* local");
    const char *mixed = "ALTER TABLE t ADD c INT, ADD INDEX (c)";
    assert_int_equal(judge_text(ignoring, mixed), KEPT);
    assert_int_equal(judge_part(ignoring, mixed, 0, NULL), KEPT);
    assert_int_equal(judge_part(ignoring, mixed, 1, NULL), DROPPED);
    assert_int_equal(judge_text(ignoring, "ALTER TABLE t ADD INDEX (a), ADD INDEX (b)"), DROPPED);
    assert_int_equal(judge_text(ignoring, "DROP /* local */ TABLE t, u"), DROPPED);

    g_autoptr(Rules) doing = rules_new("s", false);
    add_filter(doing, "*", NULL, ACTION_DO, "all", "ADD COLUMN");
    assert_int_equal(judge_text(doing, mixed), KEPT);
    assert_int_equal(judge_part(doing, mixed, 1, NULL), DROPPED);
    assert_int_equal(judge_text(doing, "DROP TABLE t"), DROPPED);
}

/* Reads the list as DM's manual does: the first entry that applies decides. */
static bool model_lists(char **names, const char *event)
{
    for (; *names; names++) {
        if (g_str_equal(*names, "none") || g_str_equal(*names, "none dml"))
            return false;
        if (g_str_equal(*names, "all") || g_str_equal(*names, "all dml") ||
            g_str_equal(*names, event))
            return true;
    }
    return false;
}

UNIT_TEST(random_row_filters_agree_with_a_model)
{
    const char *const names[] = {"insert", "update",   "delete",  "all",      "all dml",
                                 "none",   "none dml", "all ddl", "none ddl", "drop table"};
    const char *const tables[] = {NULL, "t", "u"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(Rules) rules = rules_new("s", false);
        FilterRowEvent event = (FilterRowEvent)g_rand_int_range(random, 0, 3);
        Verdict expected = KEPT;
        for (int n = g_rand_int_range(random, 0, 4); n > 0; n--) {
            char *chosen[4] = {0};
            for (int i = 0, count = g_rand_int_range(random, 0, 4); i < count; i++)
                chosen[i] = (char *)names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))];
            g_autofree char *events = g_strjoinv(",", chosen);
            FilterAction action = (FilterAction)g_rand_int_range(random, 0, 3);
            int table = g_rand_int_range(random, 0, 3);
            add_filter(rules, "d", tables[table], action, events, NULL);
            if (expected == KEPT && table != 2 &&
                model_lists(chosen, names[event]) != (action == ACTION_DO))
                expected = action == ACTION_ERROR ? STOPPED : DROPPED;
        }
        assert_int_equal(judge_rows(rules, "t", event), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_statement_has_its_event_names),
        cmocka_unit_test(what_dm_calls_incompatible_stops_a_task_but_is_not_dropped),
        cmocka_unit_test(nothing_is_guessed_without_a_definition),
        cmocka_unit_test(parts_are_judged_one_by_one_on_source_names),
        cmocka_unit_test(a_shadows_alter_is_judged_as_the_real_tables),
        cmocka_unit_test(a_star_table_pattern_covers_the_schema_itself),
        cmocka_unit_test(do_needs_both_the_event_and_a_pattern),
        cmocka_unit_test(raw_text_meets_only_the_patterns_of_global_filters),
        cmocka_unit_test(raw_text_does_not_overrule_the_parts),
        cmocka_unit_test(random_row_filters_agree_with_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
