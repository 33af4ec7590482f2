#include "lib/sql/effect/fill.h"

#include "lib/sql/statement/implied_charset.h"
#include "tests/unit/sql/support.h"

#define TABLE                                                                                     \
    "CREATE TABLE t (k INT PRIMARY KEY, n INT, s VARCHAR(9), l TEXT CHARSET latin1, e ENUM('a', " \
    "'b'), d DATETIME(3) UNIQUE, ts TIMESTAMP NULL, f FLOAT, m DECIMAL(6,2), b BINARY(2)) "       \
    "ENGINE=InnoDB CHARSET=utf8mb3"
#define STRICT (UINT64_C(1) << 21)

/* How the target runs the statement. */
typedef enum {
    TWIN,    /* on the source's version */
    FOREIGN, /* on another */
    LAX,     /* on another, and the source's session was not strict */
    MERGED,  /* later, for all shards */
    SHADOW,  /* in place of a shadow table's copy */
    WAYS,
} Way;

/* A letter for each way: . for no resync, V for one of values, and K for one of keys. */
static const struct {
    const char *verdicts;
    const char *clauses;
} CASES[] = {
    {".....", "ADD c INT, ADD c2 VARCHAR(9) NOT NULL, ADD c3 JSON, ADD c4 DATE NOT NULL"},
    {".....", "ADD c INT NOT NULL DEFAULT -7, ADD c2 VARCHAR(30) DEFAULT 'CURRENT_TIMESTAMP'"},
    {".....", "ADD c DECIMAL(5,2) DEFAULT 1.50, ADD c2 DATETIME DEFAULT '2020-01-01 00:00:00'"},
    {".....", "ADD c BOOL DEFAULT TRUE, ADD c2 BIT(3) DEFAULT b'101', ADD c3 DOUBLE DEFAULT 0.1"},
    {".....", "ADD c JSON DEFAULT (JSON_ARRAY()), ADD c2 TEXT DEFAULT ('')"},
    {".....", "ADD c INT AS (n + 1), ADD c2 TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP"},
    {".....", "ADD KEY (n), DROP KEY x, RENAME INDEX a TO b, ALTER INDEX c INVISIBLE"},
    {".....",
     "DROP n, RENAME COLUMN s TO z, ALTER f SET DEFAULT (RAND()), CHANGE m mm DECIMAL(6,2)"},
    {".....", "MODIFY k BIGINT, MODIFY s TEXT, MODIFY d DATETIME(6), MODIFY f DOUBLE"},
    {".....", "MODIFY s VARCHAR(99), MODIFY m DECIMAL(9,3), MODIFY n DECIMAL(12)"},
    {".....", "MODIFY e ENUM('z', 'a', 'b', 'c')"},
    {".....", "MODIFY l MEDIUMTEXT CHARSET utf8mb4"},
    {"..V.V", "CONVERT TO CHARACTER SET utf8mb4"},
    {".....",
     "ENGINE=InnoDB, FORCE, ALGORITHM=COPY, COMMENT 'x' AUTO_INCREMENT=9 DEFAULT CHARSET=gbk"},
    {".....", "ENGINE=MyISAM ROW_FORMAT=DYNAMIC"},
    {".....", "ENGINE InnoDB COMMENT 'x' REMOVE PARTITIONING"},
    {".....", "PARTITION BY HASH (k) PARTITIONS 2"},
    {".....", "DROP PARTITION p0"},
    {".....", "TRUNCATE PARTITION p0"},
    {".....", "REPAIR PARTITION p0"},
    {".....", "ADD IF NOT EXISTS n INT DEFAULT (RAND()), MODIFY IF EXISTS absent DATE"},
    {"...VV", "ADD c DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)"},
    {"...VV", "ADD c TIMESTAMP DEFAULT '2020-01-01 00:00:00'"},
    {"....V", "ADD UNIQUE KEY (n)"},
    {"....V", "ADD CHECK (n > 0)"},
    {"....V", "DROP d"},
    {"..V.V", "MODIFY n TINYINT UNSIGNED"},
    {"..V.V", "MODIFY s VARCHAR(3)"},
    {"..V.V", "MODIFY n INT NOT NULL"},
    {"..K.K", "DROP PRIMARY KEY, ADD PRIMARY KEY (n)"},
    {".VVVV", "MODIFY s INT"},
    {".KKKK", "MODIFY d DATE"},
    {".KKKK", "MODIFY d DATETIME"},
    {".VVVV", "MODIFY f DECIMAL(9,2)"},
    {".VVVV", "MODIFY f FLOAT(5,1)"},
    {".VVVV", "MODIFY m DECIMAL(6,1)"},
    {".VVVV", "MODIFY e ENUM('A', 'B')"},
    {".VVVV", "MODIFY b BINARY(4)"},
    {".VVVV", "MODIFY l TEXT CHARSET utf8mb4"},
    {".VVVV", "MODIFY ts DATETIME"},
    {".VVVV", "MODIFY ts TIMESTAMP NOT NULL"},
    {".VVVV", "CONVERT TO CHARACTER SET binary"},
    {".VVVV", "RENAME COLUMN s TO z, DROP l, DROP e, CONVERT TO CHARACTER SET gbk"},
    {".VVVV", "ADD c DATETIME DEFAULT '2020-01-01 00:00:00.9'"},
    {".VVVV", "ADD c DATETIME DEFAULT '2020-01-01 00:00:00-02:00'"},
    {".VVVV", "ADD c INT DEFAULT x'31'"},
    {".VVVV", "ADD c BLOB DEFAULT ''"},
    {"VVVVV", "CONVERT TO CHARACTER SET DEFAULT"},
    {".VVVV", "ADD c CHAR(1) DEFAULT ('é')"},
    {".VVVV", "MODIFY e ENUM('a', 'A', 'b')"},
    {"VVVVV", "ADD c DOUBLE, ALTER c SET DEFAULT (RAND())"},
    {".VVVV", "ADD c JSON NOT NULL"},
    {".VVVV", "ADD c INT AS (n + 1) STORED"},
    {"VVVVV", "ADD c DOUBLE AS (n / 3) STORED"},
    {"VVVVV", "ADD c CHAR(36) DEFAULT (UUID())"},
    {"VVVVV", "ADD c DATETIME DEFAULT SYSDATE()"},
    {"VVVVV", "ADD (c INT, c2 VARCHAR(99) DEFAULT (some_future_function()))"},
    {"VVVVV", "ENGINE=BLACKHOLE"},
    {"VVVVV", "UNION=(a, b)"},
    {"KKKKK", "MODIFY absent INT"},
    {"KKKKK", "ADD c DOUBLE DEFAULT (RAND()), ADD c2 CHAR(36) DEFAULT (UUID()) UNIQUE"},
    {"KKKKK", "ADD c UNHEARD_OF"},
    {"KKK.K", "ADD c SERIAL"},
    {"KKK.K", "MODIFY k INT AUTO_INCREMENT"},
};

static FillFacts facts_for(Way way, const TableDef *def)
{
    return (FillFacts){.source = def,
                       .target = def,
                       .same_server = way == TWIN || way == SHADOW,
                       .same_clock = way != MERGED,
                       .zone_logged = true,
                       .fixed_zone = way != MERGED,
                       .copied = way == SHADOW,
                       .numbers_refused = way == MERGED};
}

static char verdict_of(const char *sql, SqlContext context, const FillFacts *facts)
{
    g_autoptr(Statement) statement = parsed(sql, &context);
    g_auto(Fill) fill = {0};
    return !statement_may_fill(statement, facts, &fill) ? '.' : fill.keys ? 'K' : 'V';
}

UNIT_TEST(only_what_is_known_to_be_harmless_needs_no_resync)
{
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    unsigned wrong = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *sql = g_strconcat("ALTER TABLE t ", CASES[i].clauses, NULL);
        char verdicts[WAYS + 1] = "";
        for (Way way = TWIN; way < WAYS; way++) {
            SqlContext context = MYSQL;
            context.sql_mode = way == LAX ? 0 : STRICT;
            FillFacts facts = facts_for(way, def);
            verdicts[way] = verdict_of(sql, context, &facts);
        }
        if (!g_str_equal(verdicts, CASES[i].verdicts) && ++wrong)
            print_error("%s, not %s: %s\n", verdicts, CASES[i].verdicts, sql);
    }
    assert_int_equal(wrong, 0);
}

UNIT_TEST(what_is_not_known_counts_against_a_statement)
{
    g_autoptr(TableDef) def = table_def_parse(TABLE, false, NULL);
    g_autoptr(TableDef) wider = table_def_parse("CREATE TABLE t (f DOUBLE, n BIGINT)", false, NULL);
    FillFacts facts = facts_for(TWIN, def);
    assert_int_equal(verdict_of("ALTER IGNORE TABLE t ADD UNIQUE (n)", MARIADB, &facts), 'V');
    SqlContext old = MARIADB;
    old.server_version = 100600;
    assert_int_equal(verdict_of("ALTER TABLE t ADD c TIMESTAMP", old, &facts), 'V');

    facts.fixed_zone = false;
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY ts DATETIME", MYSQL, &facts), 'V');
    assert_int_equal(verdict_of("ALTER TABLE t ADD c DATETIME DEFAULT NOW()", MYSQL, &facts), '.');
    facts.target = wider;
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY f CHAR(30)", MYSQL, &facts), 'V');
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY n BIGINT", MYSQL, &facts), '.');
    facts.source = NULL;
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY f CHAR(30)", MYSQL, &facts), 'V');
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY f DOUBLE COMMENT 'x'", MYSQL, &facts), '.');
    facts.target = NULL;
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY n BIGINT", MYSQL, &facts), 'K');
    assert_int_equal(verdict_of("ALTER TABLE t ADD c INT DEFAULT 1", MYSQL, &facts), '.');
    facts.keep = (bool[]){false, true};
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY n DATE, DROP f", MYSQL, &facts), '.');

    facts = facts_for(FOREIGN, def);
    g_autoptr(TableDef) json = table_def_parse("CREATE TABLE t (j JSON)", false, NULL);
    g_autoptr(TableDef) text = table_def_parse("CREATE TABLE t (j JSON)", true, NULL);
    FillFacts mixed = {.source = json, .target = text};
    assert_int_equal(verdict_of("ALTER TABLE t CONVERT TO CHARSET utf8mb3", MYSQL, &mixed), 'V');
    assert_int_equal(verdict_of("ALTER TABLE t CONVERT TO CHARSET utf8mb4", MYSQL, &mixed), '.');
    facts.own_partitions = true;
    assert_int_equal(verdict_of("ALTER TABLE t TRUNCATE PARTITION p0", MYSQL, &facts), 'V');
    assert_int_equal(verdict_of("ALTER TABLE t DROP PARTITION p0", MYSQL, &facts), 'V');
}

UNIT_TEST(a_copy_computes_stored_columns_again)
{
    static const char TEXT[] =
        "CREATE TABLE t (k INT, f FLOAT, g TEXT GENERATED ALWAYS AS (concat(`f`)) STORED)";
    g_autoptr(TableDef) def = table_def_parse(TEXT, false, NULL);
    FillFacts facts = facts_for(FOREIGN, def);
    facts.target_text = TEXT;
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY k BIGINT", MYSQL, &facts), '.');
    assert_int_equal(verdict_of("ALTER TABLE t MODIFY f DOUBLE", MYSQL, &facts), 'V');
    facts.target_text = "CREATE TABLE t (k INT, g DOUBLE GENERATED ALWAYS AS (`k` / 3) STORED)";
    assert_int_equal(verdict_of("ALTER TABLE t FORCE, ALGORITHM=COPY", MYSQL, &facts), 'V');
    assert_int_equal(verdict_of("ALTER TABLE t ADD KEY (k)", MYSQL, &facts), '.');
}

static void assert_spelt(const char *sql, const SqlContext *context, const char *expected)
{
    static const char *const COLLATIONS[] = {"utf8mb4_uca1400_ai_ci", "utf8mb3_bin", NULL};
    g_autoptr(Statement) statement = parsed(sql, context);
    g_autoptr(GString) text =
        statement_spell_out_charsets(statement, COLLATIONS + (context->mariadb ? 0 : 2));
    while (text && g_string_replace(text, "  ", " ", 0))
        continue;
    assert_string_equal(text ? g_strchomp(text->str) : "unchanged", expected);
}

UNIT_TEST(the_session_s_meaning_of_a_character_set_is_written_out)
{
    static const char UTF8[] = "CREATE TABLE utf8 (utf8 TEXT CHARSET utf8 DEFAULT (_utf8'utf8')) "
                               "COLLATE='UTF8_bin' COMMENT 'CHARSET utf8' -- x";
    SqlContext wide = MYSQL;
    assert_spelt(UTF8, &wide, "unchanged");
    wide.sql_mode = UINT64_C(1) << 33;
    assert_spelt(UTF8, &wide,
                 "CREATE TABLE utf8 (utf8 TEXT CHARSET utf8mb4 DEFAULT ( _utf8mb4 'utf8')) "
                 "COLLATE= utf8mb4_bin COMMENT 'CHARSET utf8' -- x");
    assert_spelt("CREATE TABLE t (charset TEXT CHARSET utf8 NULL, b TEXT CHARSET utf8mb4 BINARY, "
                 "c TEXT CHARSET latin1) CHARSET=utf8mb4",
                 &MARIADB,
                 "CREATE TABLE t (charset TEXT CHARSET utf8 COLLATE utf8mb3_bin NULL, b TEXT "
                 "CHARSET utf8mb4 BINARY, c TEXT CHARSET latin1) CHARSET=utf8mb4 COLLATE "
                 "utf8mb4_uca1400_ai_ci");
    assert_spelt("ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4", &MARIADB,
                 "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_uca1400_ai_ci");
    assert_spelt("CREATE DATABASE d CHARSET utf8mb4", &MARIADB,
                 "CREATE DATABASE d CHARSET utf8mb4 COLLATE utf8mb4_uca1400_ai_ci");
    assert_spelt("ALTER TABLE t CHARSET utf8mb4, COLLATE utf8mb4_bin", &MARIADB, "unchanged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_is_known_to_be_harmless_needs_no_resync),
        cmocka_unit_test(what_is_not_known_counts_against_a_statement),
        cmocka_unit_test(a_copy_computes_stored_columns_again),
        cmocka_unit_test(the_session_s_meaning_of_a_character_set_is_written_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
