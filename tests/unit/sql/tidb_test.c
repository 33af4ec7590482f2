#include "lib/sql/dialect/alter_split.h"
#include "lib/sql/dialect/dialect.h"
#include "tests/unit/unit.h"

static const DbServer TIDB = {.flavor = DB_TIDB, .version = 80500};
static const DbServer OLD_TIDB = {.flavor = DB_TIDB, .version = 70100};

static void assert_translates(SqlContext context, const char *text, const char *expected)
{
    g_autoptr(GString) sql = dialect_translate(slice_of_string(text), &context, &TIDB, NULL, NULL);
    assert_non_null(sql);
    while (g_string_replace(sql, "  ", " ", 0) + g_string_replace(sql, " ,", ",", 0) +
               g_string_replace(sql, " )", ")", 0) >
           0)
        continue;
    assert_string_equal(g_strchomp(sql->str), expected);
}

UNIT_TEST(collations_map_to_those_of_tidb)
{
    static const char *const CASES[][3] = {
        {"latin1_swedish_ci", "utf8mb4_general_ci", "utf8mb4_general_ci"},
        {"latin1_general_cs", "utf8mb4_bin", "utf8mb4_bin"},
        {"gbk_chinese_ci", "utf8mb4_general_ci", "utf8mb4_general_ci"},
        {"ascii_bin", "ascii_bin", "ascii_bin"},
        {"binary", "binary", "binary"},
        {"utf8_general_ci", "utf8mb3_general_ci", "utf8mb3_general_ci"},
        {"utf8mb3_unicode_520_ci", "utf8mb3_unicode_ci", "utf8mb3_unicode_ci"},
        {"utf8mb4_unicode_520_ci", "utf8mb4_0900_ai_ci", "utf8mb4_unicode_ci"},
        {"utf8mb4_0900_as_ci", "utf8mb4_0900_bin", "utf8mb4_bin"},
        {"utf8mb4_uca1400_ai_ci", "utf8mb4_0900_ai_ci", "utf8mb4_unicode_ci"},
        {"utf8mb4_swedish_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_ci"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *recent = dialect_collation(CASES[i][0], &TIDB);
        g_autofree char *old = dialect_collation(CASES[i][0], &OLD_TIDB);
        assert_string_equal(recent, CASES[i][1]);
        assert_string_equal(old, CASES[i][2]);
    }
}

UNIT_TEST(character_sets_are_respelt_for_tidb)
{
    static const char *const CASES[][2] = {
        {"CREATE DATABASE d CHARSET=latin1",
         "CREATE DATABASE d CHARSET=utf8mb4 COLLATE utf8mb4_general_ci"},
        {"CREATE TABLE t (charset CHAR CHARSET utf8mb3) CHARSET=utf8mb4",
         "CREATE TABLE t (charset CHAR CHARSET utf8 COLLATE utf8_general_ci) CHARSET=utf8mb4 "
         "COLLATE utf8mb4_general_ci"},
        {"ALTER TABLE t ADD a CHAR CHARSET ascii COLLATE ascii_bin, ADD b CHAR CHARSET ascii",
         "ALTER TABLE t ADD a CHAR CHARSET ascii COLLATE ascii_bin, ADD b CHAR CHARSET utf8mb4 "
         "COLLATE utf8mb4_general_ci"},
        {"ALTER TABLE t CONVERT TO CHARACTER SET utf8",
         "ALTER TABLE t CONVERT TO CHARACTER SET utf8 COLLATE utf8_general_ci"},
        {"ALTER TABLE t CHARSET gbk, COLLATE gbk_bin",
         "ALTER TABLE t CHARSET utf8mb4, COLLATE utf8mb4_bin"},
        {"ALTER TABLE t COLLATE gbk_bin, CHARSET gbk",
         "ALTER TABLE t COLLATE utf8mb4_bin, CHARSET utf8mb4"},
        {"ALTER TABLE t ADD a CHAR CHARSET latin1 BINARY DEFAULT _latin1 x'80'",
         "ALTER TABLE t ADD a CHAR CHARSET utf8mb4 BINARY DEFAULT _utf8mb4 x'e282ac'"},
        {"ALTER TABLE t ADD a INT UNIQUE KEY FIRST",
         "ALTER TABLE t ADD a INT FIRST, ADD UNIQUE (a)"},
        {"CREATE TABLE d.t (a TEXT, b TINYTEXT, c TEXT(9), d LONGTEXT, e BLOB, f VARCHAR(16384), g "
         "TEXT CHARSET ascii) COLLATE latin1_bin",
         "CREATE TABLE d.t (a MEDIUMTEXT, b TEXT, c TEXT, d LONGTEXT, e BLOB, f MEDIUMTEXT, g TEXT "
         "CHARSET utf8mb4 COLLATE utf8mb4_general_ci) COLLATE utf8mb4_bin"},
        {"CREATE TABLE d.t (a ENUM(0xE9) DEFAULT _binary'\xe9', b BINARY DEFAULT 0xE9) COLLATE "
         "latin1_bin",
         "CREATE TABLE d.t (a ENUM(x'c3a9') DEFAULT _utf8mb4 x'c3a9', b BINARY DEFAULT 0xE9) "
         "COLLATE utf8mb4_bin"},
        {"ALTER TABLE t ADD a CHAR DEFAULT _cp866 x'fd'",
         "ALTER TABLE t ADD a CHAR DEFAULT _utf8mb4 x'c2b2'"},
        {"ALTER TABLE t ADD a CHAR(2) UNICODE BINARY, ADD b NCHAR(2)",
         "ALTER TABLE t ADD a CHAR(2) CHARACTER SET utf8mb4 BINARY, ADD b NCHAR(2) COLLATE "
         "utf8_general_ci"},
        {"ALTER TABLE t ADD a INT INVISIBLE AFTER visible, ALTER b SET VISIBLE",
         "ALTER TABLE t ADD a INT AFTER visible, LOCK=DEFAULT"},
        {"CREATE TABLE t (a TEXT, FULLTEXT KEY (a))", "CREATE TABLE t (a TEXT)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_translates((SqlContext){0}, CASES[i][0], CASES[i][1]);
}

UNIT_TEST(implied_timestamp_attributes_are_written_out)
{
    static const char *const CASES[][2] = {
        {"a TIMESTAMP(3), b TIMESTAMP NOT NULL",
         "a TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), b "
         "TIMESTAMP DEFAULT '0000-00-00 00:00:00' NOT NULL"},
        {"a TIMESTAMP NULL, b TIMESTAMP",
         "a TIMESTAMP NULL, b TIMESTAMP NOT NULL DEFAULT '0000-00-00 00:00:00'"},
        {"a TIMESTAMP DEFAULT NOW()", "a TIMESTAMP NOT NULL DEFAULT NOW()"},
        {"a TIMESTAMP ON UPDATE NOW()",
         "a TIMESTAMP NOT NULL DEFAULT '0000-00-00 00:00:00' ON UPDATE NOW()"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text = g_strdup_printf("CREATE TABLE d.t (%s)", CASES[i][0]);
        g_autofree char *expected = g_strdup_printf("CREATE TABLE d.t (%s)", CASES[i][1]);
        assert_translates((SqlContext){.legacy_timestamps = true}, text, expected);
    }
}

UNIT_TEST(an_alter_is_split)
{
    static const char TABLE[] = "CREATE TABLE t (k INT, a INT, b INT, g INT AS (b), s CHAR(9), l "
                                "TEXT, m INT, PRIMARY KEY (k), "
                                "KEY i (a), UNIQUE KEY u (k, b), KEY x (s(3) DESC, m, (k + 1)) "
                                "COMMENT 'c' /*!80000 INVISIBLE */) COLLATE utf8_bin";
    static const char *const CASES[][2] = {
        {"LOCK=NONE", ""},
        {"CHANGE a c INT, ALGORITHM=COPY", "CHANGE a c INT"},
        {"ADD INDEX (c), ADD (c INT, d INT) -- x\n, DROP INDEX i",
         "DROP INDEX i; ADD c INT; ADD d INT; ADD INDEX (c)"},
        {"CHANGE a b INT FIRST, RENAME COLUMN b TO c",
         "RENAME COLUMN `a` TO `sluice_spare_1`; RENAME COLUMN `b` TO `c`; RENAME COLUMN "
         "`sluice_spare_1` TO `b`; MODIFY COLUMN `b` INT FIRST"},
        {"DROP b, DROP g", "ADD UNIQUE INDEX `sluice_spare_1` (`k`); DROP INDEX `u`; RENAME INDEX "
                           "`sluice_spare_1` TO `u`; DROP g; DROP b"},
        {"DROP a", "DROP a"},
        {"DROP m", "ADD INDEX `sluice_spare_1` (`s` (3) DESC,(k + 1)) COMMENT 'c' INVISIBLE; DROP "
                   "INDEX `x`; RENAME INDEX `sluice_spare_1` TO `x`; DROP m"},
        {"CHANGE s z CHAR(9) COLLATE utf8_general_ci, RENAME INDEX x TO y",
         "DROP INDEX `x`; RENAME COLUMN `s` TO `z`; MODIFY COLUMN `z` CHAR(9) COLLATE "
         "utf8_general_ci; ADD INDEX `y` (`z` (3) DESC,`m`,(k + 1)) COMMENT 'c' INVISIBLE"},
        {"CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin",
         "MODIFY COLUMN `l` MEDIUMTEXT; CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin"},
        {"DROP INDEX absent", ""},
        {"RENAME n, ADD c CHAR, CHARSET utf8, COLLATE utf8_bin",
         "CHARSET utf8 COLLATE utf8_bin; ADD c CHAR; RENAME n"},
        {"ALGORITHM=INPLACE, DROP PARTITION p, q", "DROP PARTITION p, q"},
        {"ADD c INT PARTITION BY HASH (c)", "ADD c INT; PARTITION BY HASH (c)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *sql = g_strconcat("ALTER TABLE d.t ", CASES[i][0], NULL);
        g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GPtrArray) pieces = alter_split(sql, &(SqlContext){0}, TABLE, notes, NULL);
        assert_non_null(pieces);
        g_autoptr(GString) all = g_string_new(NULL);
        for (guint k = 0; k < pieces->len; k++)
            g_string_append_printf(all, "%s%s", k ? "; " : "",
                                   (char *)pieces->pdata[k] + strlen("ALTER TABLE d.t "));
        assert_string_equal(all->str, CASES[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collations_map_to_those_of_tidb),
        cmocka_unit_test(character_sets_are_respelt_for_tidb),
        cmocka_unit_test(implied_timestamp_attributes_are_written_out),
        cmocka_unit_test(an_alter_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
