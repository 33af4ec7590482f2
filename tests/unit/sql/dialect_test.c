#include "lib/sql/dialect/dialect.h"

#include "lib/base/error.h"
#include "tests/unit/unit.h"

static const DbServer MARIADB = {.flavor = DB_MARIADB, .version = 101111};
static const DbServer MYSQL = {.flavor = DB_MYSQL, .version = 80402};

/* Spaces that removed words leave behind are squeezed. */
static void assert_translates(const char *text, const DbServer *target, const char *expected,
                              unsigned note_count)
{
    SqlContext context = {.mariadb = target->flavor != DB_MARIADB};
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) sql =
        dialect_translate(slice_of_string(text), &context, target, notes, NULL);
    assert_non_null(sql);
    while (g_string_replace(sql, "  ", " ", 0) > 0)
        continue;
    assert_string_equal(g_strchomp(sql->str), expected);
    assert_int_equal(notes->len, note_count);
}

UNIT_TEST(collations_have_counterparts)
{
    static const char *const PAIRS[][2] = {
        {"utf8mb4_0900_ai_ci", "utf8mb4_uca1400_nopad_ai_ci"},
        {"utf8mb4_0900_as_cs", "utf8mb4_uca1400_nopad_as_cs"},
        {"utf8mb4_0900_as_ci", "utf8mb4_uca1400_nopad_as_ci"},
        {"utf8mb4_es_trad_0900_ai_ci", "utf8mb4_uca1400_spanish2_nopad_ai_ci"},
        {"utf8mb4_0900_bin", "utf8mb4_nopad_bin"},
        {"latin1_swedish_ci", "latin1_swedish_ci"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(PAIRS); i++) {
        g_autofree char *there = dialect_collation(PAIRS[i][0], &MARIADB);
        g_autofree char *back = dialect_collation(PAIRS[i][1], &MYSQL);
        assert_string_equal(there, PAIRS[i][1]);
        assert_string_equal(back, PAIRS[i][0]);
    }
}

UNIT_TEST(mysql_is_respelt_for_mariadb)
{
    assert_translates("CREATE DATABASE d COLLATE='utf8mb4_0900_bin' DEFAULT ENCRYPTION='N'",
                      &MARIADB, "CREATE DATABASE d COLLATE= utf8mb4_nopad_bin", 0);
    assert_translates(
        "CREATE TABLE d.t (p POINT /*!80003 SRID 4326 */, h INT INVISIBLE, "
        "KEY k (h) INVISIBLE, CONSTRAINT c CHECK (h > 0) NOT ENFORCED) ENCRYPTION='Y'",
        &MARIADB,
        "CREATE TABLE d.t (p POINT /*!80003 */, h INT INVISIBLE, "
        "KEY k (h) IGNORED, CONSTRAINT c CHECK (TRUE ) ) ENCRYPTED=YES",
        2);
    assert_translates(
        "CREATE TABLE t (KEY a ((n + 1)), n INT AS (1) STORED NOT NULL, KEY b ((n + 2)))", &MARIADB,
        "CREATE TABLE t ( n INT AS (1) STORED )", 2);
    assert_translates(
        "ALTER TABLE t ALTER INDEX k VISIBLE, DROP CHECK c, ADD KEY ((n + 1))", &MARIADB,
        "ALTER TABLE t ALTER INDEX IF EXISTS k NOT IGNORED, DROP CONSTRAINT c, LOCK=DEFAULT", 1);
}

UNIT_TEST(mariadb_is_respelt_for_mysql)
{
    assert_translates(
        "CREATE TABLE t (n INT AS (1) PERSISTENT, KEY (n) IGNORED) COLLATE uca1400_ai_ci", &MYSQL,
        "CREATE TABLE t (n INT AS (1) STORED, KEY (n) INVISIBLE) COLLATE utf8mb4_0900_ai_ci", 0);
}

UNIT_TEST(defaults_and_references_are_respelt_for_mysql)
{
    assert_translates(
        "ALTER TABLE t ADD a TEXT DEFAULT _latin1'x' 'y', ADD b DATE DEFAULT now(), "
        "ADD c DATETIME(2) DEFAULT now(), ADD d INT DEFAULT -1",
        &MYSQL,
        "ALTER TABLE t ADD a TEXT DEFAULT (_latin1'x' 'y'), ADD b DATE DEFAULT (now()), "
        "ADD c DATETIME(2) DEFAULT CURRENT_TIMESTAMP(2) , ADD d INT DEFAULT -1",
        0);
    assert_translates(
        "ALTER TABLE t ADD p INT CONSTRAINT c REFERENCES d.u (k) ON DELETE SET NULL FIRST", &MYSQL,
        "ALTER TABLE t ADD p INT FIRST, ADD CONSTRAINT c FOREIGN KEY (p) REFERENCES d.u (k) "
        "ON DELETE SET NULL",
        0);
}

/* The sanitizers judge it: every beginning of a statement is some malformed one. */
UNIT_TEST(statements_that_end_early_are_safe)
{
    static const char *const TEXTS[] = {
        "ALTER IGNORE TABLE d.t ADD p INT DEFAULT - f ( ) CONSTRAINT c REFERENCES u ON DELETE "
        "CASCADE, "
        "ADD CONSTRAINT CONSTRAINT_1 CHECK ( a ->> '$' ) , ALTER KEY k IGNORED , ALTER c SET "
        "DEFAULT 1 , "
        "CHARSET = utf8mb4 COLLATE x PAGE_CHECKSUM = 1 , ADD FOREIGN KEY f ( a ) , CHANGE a b JSON",
        "CREATE TABLE t ( ) COMPRESSION = 'x' , ENCRYPTION = 'Y' ; DROP INDEX i ON t ; ALTER "
        "DATABASE d COMMENT 'x'",
        "CREATE FULLTEXT INDEX i ON t ( a ) WITH PARSER ngram",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        for (size_t size = 0; size <= strlen(TEXTS[i]); size++) {
            for (int mariadb = 0; mariadb <= 1; mariadb++) {
                SqlContext context = {.mariadb = mariadb, .utf8mb4_is_0900 = true};
                g_autoptr(GError) error = NULL;
                g_autoptr(GString) sql = dialect_translate(
                    slice_of(TEXTS[i], size), &context, mariadb ? &MYSQL : &MARIADB, NULL, &error);
                assert_true((sql != NULL) != (error != NULL));
            }
        }
    }
}

UNIT_TEST(names_and_strings_are_left_alone)
{
    static const char *const TEXTS[] = {
        "CREATE TABLE visible (visible INT COMMENT 'COLLATE utf8mb4_0900_bin', srid INT, "
        "encryption INT, KEY invisible (visible), UNIQUE ((srid + 1)))",
        "ALTER TABLE t CHANGE a visible INT AFTER visible",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++)
        assert_translates(TEXTS[i], &MARIADB, TEXTS[i], 0);
}

static bool read_target(void *definition, G_GNUC_UNUSED const TableName *name, char **text,
                        G_GNUC_UNUSED GError **error)
{
    *text = g_strdup(definition);
    return true;
}

UNIT_TEST(versions_are_bridged)
{
    enum {
        OLD = 50744,
        NEW = 80402,
        MARIA = 101111
    };
    static const struct {
        unsigned source;
        unsigned target;
        const char *text;
        const char *expected;
    } CASES[] = {
        {OLD, NEW, "ALTER TABLE d.t ADD rank INT CHECK (rank > 0) FIRST, ADD KEY lag (rank DESC)",
         "ALTER TABLE d.t ADD `rank` INT FIRST, ADD KEY `lag` (`rank` )"},
        {OLD, NEW, "ALTER TABLE d.t ADD CONSTRAINT c CHECK (a)", "ALTER TABLE d.t LOCK=DEFAULT"},
        {OLD, NEW, "ALTER TABLE d.t ADD n INT AS (ROW(1, 2) = ROW(1, row))",
         "ALTER TABLE d.t ADD n INT AS (ROW(1, 2) = ROW(1, `row`))"},
        {OLD, OLD, "ALTER TABLE d.t ADD rank INT CHECK (rank > 0)", NULL},
        {80033, NEW, "ALTER TABLE d.t ADD manual INT CHECK (manual > 0)",
         "ALTER TABLE d.t ADD `manual` INT CHECK (`manual` > 0)"},
        {MARIA, NEW, "CREATE DATABASE d", NULL},
        {MARIA, NEW,
         "CREATE VIEW d.v AS SELECT RANK() OVER w AS rank, window FROM d.t "
         "WINDOW w AS (ROWS CURRENT ROW)",
         "CREATE VIEW d.v AS SELECT RANK() OVER w AS `rank`, `window` FROM d.t "
         "WINDOW w AS (ROWS CURRENT ROW)"},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN a TO b",
         "ALTER TABLE d.t CHANGE COLUMN a b varchar(9) DEFAULT 'x, y'"},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN a TO b, CHARSET latin1", NULL},
        {NEW, OLD, "ALTER TABLE d.t DROP CONSTRAINT f, DROP CONSTRAINT u, DROP CONSTRAINT c",
         "ALTER TABLE d.t DROP FOREIGN KEY f, DROP INDEX u, LOCK=DEFAULT"},
        {NEW, OLD, "ALTER TABLE d.t DROP CONSTRAINT t_ibfk_1",
         "ALTER TABLE d.t DROP FOREIGN KEY t_ibfk_1"},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN a TO b, ADD c TEXT COLLATE utf8mb4_bin",
         "ALTER TABLE d.t CHANGE COLUMN a b varchar(9) DEFAULT 'x, y', ADD c TEXT COLLATE "
         "utf8mb4_bin"},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN bytes TO b", NULL},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN emoji TO b", NULL},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN made TO b", NULL},
        {NEW, OLD, "ALTER TABLE d.t RENAME COLUMN zoned TO b", NULL},
        {OLD, NEW, "ALTER TABLE d.t CHANGE row start INT",
         "ALTER TABLE d.t CHANGE `row` start INT"},
        {NEW, OLD, "DROP INDEX left_out ON d.t", ""},
        {NEW, OLD, "DROP INDEX u ON d.t", NULL},
        {NEW, OLD, "ALTER TABLE d.t ADD n INT DEFAULT (-(1)), ADD m INT DEFAULT (1 + 1)",
         "ALTER TABLE d.t ADD n INT DEFAULT - 1 , ADD m INT DEFAULT (1 + 1)"},
        {NEW, OLD, "CREATE DATABASE d DEFAULT ENCRYPTION='Y'", NULL},
    };
    DefinitionReader reader = {
        read_target,
        "CREATE TABLE `t` (\n  `a` varchar(9) DEFAULT 'x, y',\n"
        "  `bytes` varbinary(2) DEFAULT '?',\n  `emoji` char(1) DEFAULT '?',\n"
        "  `made` text GENERATED ALWAYS AS (concat(`a`,'?')) STORED,\n"
        "  `zoned` timestamp NOT NULL DEFAULT '2020-01-01 00:00:00',\n  UNIQUE KEY `u` (`a`),\n"
        "  CONSTRAINT `f` FOREIGN KEY (`a`) REFERENCES `p` (`a`)\n) DEFAULT CHARSET=utf8mb4"};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        SqlContext context = {.server_version = CASES[i].source,
                              .mariadb = CASES[i].source == MARIA};
        DbServer target = {.flavor = DB_MYSQL, .version = CASES[i].target};
        g_autoptr(GString) sql = dialect_translate_on(slice_of_string(CASES[i].text), &context,
                                                      &target, &reader, NULL, NULL, NULL);
        while (g_string_replace(sql, "  ", " ", 0) > 0)
            continue;
        assert_string_equal(g_strchomp(sql->str),
                            CASES[i].expected ? CASES[i].expected : CASES[i].text);
    }
}

UNIT_TEST(only_mariadb_takes_a_sequence)
{
    static const char *const TEXTS[] = {"CREATE SEQUENCE d.s START WITH 1",
                                        "CREATE TABLE d.s (a INT) SEQUENCE=1"};
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++) {
        g_autoptr(GError) error = NULL;
        SqlContext context = {.mariadb = true};
        g_autoptr(GString) sql =
            dialect_translate(slice_of_string(TEXTS[i]), &context, &MARIADB, NULL, NULL);
        assert_string_equal(sql->str, TEXTS[i]);
        assert_null(dialect_translate(slice_of_string(TEXTS[i]), &context, &MYSQL, NULL, &error));
        assert_true(error_is(error, ERROR_UNSUPPORTED));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collations_have_counterparts),
        cmocka_unit_test(mysql_is_respelt_for_mariadb),
        cmocka_unit_test(mariadb_is_respelt_for_mysql),
        cmocka_unit_test(defaults_and_references_are_respelt_for_mysql),
        cmocka_unit_test(statements_that_end_early_are_safe),
        cmocka_unit_test(names_and_strings_are_left_alone),
        cmocka_unit_test(versions_are_bridged),
        cmocka_unit_test(only_mariadb_takes_a_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
