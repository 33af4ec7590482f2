#include "target/ddl/own_types.h"

#include "tests/unit/unit.h"

static const DbServer MYSQL = {.flavor = DB_MYSQL, .version = 80402};
static const DbServer MYSQL57 = {.flavor = DB_MYSQL, .version = 50744};
static const DbServer MARIADB = {.flavor = DB_MARIADB, .version = 101111};
static const DbServer TIDB = {.flavor = DB_TIDB, .version = 80011};

#define MB4 "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"

typedef struct {
    const char *source; /* what follows the name of the table's column c; NULL if unknown */
    const char *target;
    const char *clauses;
    const char *sent; /* NULL if they run as they are */
    bool drifts;
    bool warns;
    const DbServer *server; /* NULL for MYSQL */
    SqlContext context;
} Case;

static char *table_with(const char *column)
{
    return g_strdup_printf("CREATE TABLE t (\n  `k` int,\n  `c` %s\n) CHARSET=latin1", column);
}

static void assert_case(const Case *each)
{
    g_autofree char *source_text = each->source ? table_with(each->source) : NULL;
    g_autofree char *target = table_with(each->target);
    g_autoptr(TableDef) source =
        source_text ? table_def_parse(source_text, each->context.mariadb, NULL) : NULL;
    g_autofree char *sql = g_strconcat("ALTER TABLE d.t ", each->clauses, NULL);
    g_autoptr(Statement) alter = statement_parse(slice_of_string(sql), &each->context, NULL);
    TypeFacts facts = {source, target, "CREATE DATABASE d COLLATE latin1_german1_ci",
                       each->server ? each->server : &MYSQL};
    g_auto(OwnTypes) kept = {0};
    assert_true(own_types_keep(alter, &each->context, &facts, &kept, NULL));
    while (kept.sql &&
           g_string_replace(kept.sql, "  ", " ", 0) + g_string_replace(kept.sql, " ,", ",", 0) > 0)
        continue;
    assert_string_equal(kept.sql ? g_strchomp(kept.sql->str) + strlen("ALTER TABLE d.t ") : "",
                        each->sent ? each->sent : "");
    if ((kept.doubts != NULL) != each->warns)
        fail_msg("%s, on %s: the doubt is misjudged", each->clauses, each->target);
    if ((kept.drifting != NULL) != each->drifts)
        fail_msg("%s, on %s: the values are misjudged", each->clauses, each->target);
}

#define ASSERT_CASES(...)                            \
    const Case cases[] = {__VA_ARGS__};              \
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) \
    assert_case(&cases[i])

UNIT_TEST(a_column_that_the_dba_left_follows_the_source)
{
    ASSERT_CASES(
        {.source = "bigint", "bigint(20)", "MODIFY c INT"},
        {.source = "bigint", "int", "MODIFY c BIGINT"},
        {.source = "text", "text", "CONVERT TO CHARACTER SET utf8mb4"},
        {.source = "char(5) CHARSET gbk",
         "char(5) COLLATE utf8mb4_general_ci",
         "MODIFY c CHAR(5) BINARY",
         .server = &TIDB},
        {.source = "int", "bigint", "DROP c, ADD c INT"},
        {.source = "char(5)", "char(5) COLLATE latin1_danish_ci", "MODIFY c CHAR(5) BINARY"},
        {.source = "char(5)",
         "char(5) COLLATE latin1_german1_ci",
         "MODIFY c CHAR(5) COLLATE latin1_bin"},
        {.source = "json", "longtext " MB4, "MODIFY c TEXT", .server = &MARIADB},
        {.source = "uuid",
         "char(36) CHARACTER SET ascii",
         "MODIFY c CHAR(40)",
         .context.mariadb = true},
        {.source = "char(5) COLLATE utf8mb4_0900_ai_ci",
         "char(5) COLLATE utf8mb4_unicode_520_ci",
         "MODIFY c CHAR(5) " MB4,
         .server = &MYSQL57});
}

UNIT_TEST(a_wider_type_stays_and_the_rest_applies)
{
    ASSERT_CASES(
        {.source = "int",
         "bigint",
         "CHANGE c `d` INT(5) UNSIGNED ZEROFILL NOT NULL AFTER k, LOCK=NONE",
         "CHANGE c `d` bigint NOT NULL AFTER k, LOCK= DEFAULT"},
        {.source = "int",
         "bigint",
         "CHANGE c k SMALLINT, CHANGE k c SMALLINT",
         "CHANGE c k bigint, CHANGE k c SMALLINT"},
        {.source = "float", "double", "MODIFY c FLOAT NOT NULL", "MODIFY c double NOT NULL"},
        {.source = "timestamp",
         "datetime(6)",
         "MODIFY c TIMESTAMP DEFAULT NOW() ON UPDATE NOW()",
         "MODIFY c datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE "
         "CURRENT_TIMESTAMP(6)",
         .context.legacy_timestamps = true},
        {.source = "char(5)",
         "text",
         "MODIFY c CHAR(6) DEFAULT 'x' COMMENT 'y'",
         "MODIFY c text CHARACTER SET latin1 COMMENT 'y'",
         .server = &MYSQL57},
        {.source = "char(5)",
         "text NOT NULL DEFAULT ('w')",
         "ALTER c SET DEFAULT 'x'",
         "CHANGE COLUMN `c` `c` text CHARACTER SET latin1 DEFAULT ('x') NOT NULL"},
        {.source = "json",
         "json",
         "MODIFY c JSON NOT NULL",
         "MODIFY c /*!50708 JSON */ NOT NULL",
         .context.mariadb = true});
}

UNIT_TEST(a_type_that_is_outgrown_holds_both)
{
    ASSERT_CASES(
        {.source = "smallint", "int", "MODIFY c BIGINT"},
        {.source = "int", "int unsigned", "MODIFY c MEDIUMINT", "MODIFY c bigint"},
        {.source = "int", "bigint", "MODIFY c BIGINT UNSIGNED", "MODIFY c decimal(20,0)"},
        {.source = "int", "bigint", "MODIFY c SERIAL"},
        {.source = "int", "bigint", "MODIFY c DECIMAL(12,2)", "MODIFY c decimal(21,2)", true},
        {.source = "timestamp", "datetime", "MODIFY c TIMESTAMP(3)", "MODIFY c datetime(3)"},
        {.source = "int",
         "varchar(12)",
         "MODIFY c BIGINT",
         "MODIFY c varchar(20) CHARACTER SET latin1"},
        {.source = "char(5)", "char(5) " MB4, "MODIFY c TEXT", "MODIFY c mediumtext " MB4},
        {.source = "char(5)",
         "char(5) " MB4,
         "MODIFY c VARCHAR(20000)",
         "MODIFY c mediumtext " MB4},
        {.source = "char(5) COLLATE latin1_swedish_ci",
         "char(5) COLLATE latin1_bin",
         "MODIFY c CHAR(5) CHARSET utf8",
         "MODIFY c char(5) " MB4});
}

UNIT_TEST(values_that_only_the_source_changes_are_noticed)
{
    ASSERT_CASES({.source = "varchar(9)",
                  "text",
                  "MODIFY c VARCHAR(3)",
                  "MODIFY c text CHARACTER SET latin1",
                  true},
                 {.source = "varchar(9)",
                  "text",
                  "MODIFY c CHAR(9)",
                  "MODIFY c text CHARACTER SET latin1",
                  true},
                 {.source = "varchar(9)", "text", "MODIFY c INT", NULL, true},
                 {.source = "time(3)", "time(6)", "MODIFY c TIME", "MODIFY c time(6)", true},
                 {.source = "float", "double", "MODIFY c DOUBLE", NULL, true},
                 {.source = "decimal(4,1)",
                  "varchar(9)",
                  "MODIFY c DECIMAL(5,2)",
                  "MODIFY c varchar(9) CHARACTER SET latin1",
                  true});
}

UNIT_TEST(convert_to_leaves_out_a_column_with_its_own_character_set)
{
    ASSERT_CASES({.source = "char(5)",
                  "char(5) " MB4,
                  "CONVERT TO CHARACTER SET utf8, ADD e CHAR(2)",
                  "DEFAULT CHARSET=`utf8mb3`, ADD e char(2) CHARACTER SET utf8mb3"},
                 {.source = "char(5)",
                  "char(5) COLLATE utf8mb3_bin COMMENT 'a\\\\b'",
                  "RENAME COLUMN c TO d, CONVERT TO CHARACTER SET utf8mb4",
                  "CHANGE COLUMN `c` `d` char(5) " MB4 " COMMENT 'a\\b', DEFAULT CHARSET=`utf8mb4`",
                  .context.sql_mode = 1 << 20});
}

UNIT_TEST(nothing_is_narrowed_unnoticed_where_the_sources_type_is_not_known)
{
    ASSERT_CASES(
        {.target = "int", "MODIFY c BIGINT NOT NULL"},
        {.target = "int",
         "MODIFY c VARCHAR(20)",
         "MODIFY c varchar(20) CHARACTER SET latin1",
         true,
         true},
        {.target = "char(5)", "CONVERT TO CHARACTER SET utf8mb4"},
        {.target = "longtext " MB4, "MODIFY c JSON", .server = &MARIADB},
        {.target = "bigint", "MODIFY c INT NOT NULL", "MODIFY c bigint NOT NULL", .warns = true},
        {.source = "bigint COMMENT 'type taken from the target'",
         "bigint",
         "MODIFY c INT",
         "MODIFY c bigint",
         .warns = true},
        {.source = "text " MB4 " COMMENT 'character set taken from the target'",
         "text " MB4,
         "MODIFY c TINYTEXT",
         "MODIFY c text " MB4,
         .warns = true},
        {.target = "decimal(12,2)",
         "MODIFY c DECIMAL(8,4)",
         "MODIFY c decimal(14,4)",
         .warns = true},
        {.target = "varchar(50) " MB4,
         "MODIFY c VARCHAR(20)",
         "MODIFY c varchar(50) " MB4,
         true,
         true},
        {.target = "char(5) COLLATE utf8mb4_unicode_ci",
         "MODIFY c CHAR(5) BINARY",
         "MODIFY c char(5) " MB4,
         .warns = true},
        {.target = "char(5) " MB4,
         "CONVERT TO CHARACTER SET latin1",
         "DEFAULT CHARSET=`latin1`",
         .warns = true},
        {.target = "char(5) COLLATE latin1_danish_ci", "MODIFY c CHAR(5)", .warns = true},
        {.target = "varchar(9)", "MODIFY c INT", NULL, true, true});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_that_the_dba_left_follows_the_source),
        cmocka_unit_test(a_wider_type_stays_and_the_rest_applies),
        cmocka_unit_test(a_type_that_is_outgrown_holds_both),
        cmocka_unit_test(values_that_only_the_source_changes_are_noticed),
        cmocka_unit_test(nothing_is_narrowed_unnoticed_where_the_sources_type_is_not_known),
        cmocka_unit_test(convert_to_leaves_out_a_column_with_its_own_character_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
