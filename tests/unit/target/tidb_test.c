#include "target/ddl/partitions.h"
#include "target/tidb/alter_progress.h"
#include "target/tidb/text.h"
#include "tests/unit/unit.h"

static const ColumnDef COLUMN = {.name = "c"};

UNIT_TEST(text_is_converted_as_mysql_converts_it)
{
    static const char *const CASES[][3] = {
        {"latin1", "\xe9\x80\x81", "é€\xc2\x81"},
        {"latin1", "", ""},
        {"gbk", "\xd6\xd0", "中"},
        {"sjis", "\x82\xa0\x81\x5f\x82\xa0", "あ\\あ"},
        {"ujis", "\xa4\xa1\xc0\xa1\xa1\xc0", "ぁ澄\\"},
        {"cp866", "a\xfd", "a²"},
        {"big5", "\xc6\xa1", NULL},
        {"gb18030", "\x84\x31\x82\x36", NULL},
        {"ascii", "\xe9", NULL},
        {"swe7", "a{", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        bool converted =
            tidb_text_convert(&COLUMN, CASES[i][0], slice_of_string(CASES[i][1]), out, NULL);
        assert_int_equal(converted, CASES[i][2] != NULL);
        if (converted)
            assert_string_equal(out->str, CASES[i][2]);
    }
}

UNIT_TEST(a_statement_means_the_same_in_utf8)
{
    static const char *const CASES[][3] = {
        {"latin1", "`\xe9` '\x80\x81' N'\xc3\xa9' -- \xe9", "`é` '€\xc2\x81' N'é' -- é"},
        {"latin1", "\"a'\\0\\%\\\\\"", "'a''\\0\\\\%\\\\'"},
        {"sjis", "'\x81\x5f' '\x83\x5c'", "'\\\\' 'ソ'"},
        {"greek", "'\xa1'", "'\xca\xbd'"},
        {"big5", "'\xc6\xa1'", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GString) sql = g_string_new(CASES[i][1]);
        bool converted = tidb_statement_convert(sql, &(SqlContext){.charset = CASES[i][0]}, NULL);
        assert_int_equal(converted, CASES[i][2] != NULL);
        assert_string_equal(sql->str, CASES[i][converted ? 2 : 1]);
    }
}

UNIT_TEST(some_partitions_hold_other_rows)
{
    static const struct {
        const char *by;
        bool on_mysql, on_tidb;
    } CASES[] = {
        {"", false, false},
        {"/*!50100 PARTITION BY LINEAR KEY (k) */", true, true},
        {"PARTITION BY HASH (k)", false, true},
        {"PARTITION BY RANGE (k) SUBPARTITION BY KEY (k) (PARTITION p VALUES LESS THAN (1))", false,
         false},
        {"PARTITION BY LIST COLUMNS (k) (PARTITION p VALUES IN (1))", false, false},
        {"PARTITION BY RANGE COLUMNS (k, s) (PARTITION p VALUES LESS THAN (1, 'm'))", false, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text =
            g_strconcat("CREATE TABLE t (k INT, s CHAR) CHARSET utf8mb4 ", CASES[i].by, NULL);
        g_autoptr(TableDef) def = table_def_parse(text, false, NULL);
        assert_int_equal(partitions_may_differ(text, def, &(DbServer){.flavor = DB_MYSQL}),
                         CASES[i].on_mysql);
        assert_int_equal(partitions_may_differ(text, def, &(DbServer){.flavor = DB_TIDB}),
                         CASES[i].on_tidb);
    }
}

UNIT_TEST(a_decimal_in_json_must_survive_as_a_double)
{
    static const struct {
        const char *sql;
        bool fits;
    } CASES[] = {
        {"JSON_ARRAY(1.50,-0.1,7.)", true},
        {"JSON_ARRAY('0.12345678901234567890123',18446744073709551615,0.1e0)", true},
        {"JSON_ARRAY(0.12345678901234567890123)", false},
        {"JSON_ARRAY(9007199254740993.)", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_int_equal(tidb_json_check_decimals(&COLUMN, slice_of_string(CASES[i].sql), NULL),
                         CASES[i].fits);
}

UNIT_TEST(the_progress_of_a_split_alter_is_read_back)
{
    static const char STORED[] = "pieces 1 - YSBi Yw==";
    g_auto(AlterProgress) progress = {0};
    assert_true(alter_progress_parse("0123abcd", &progress, NULL));
    assert_null(progress.pieces);
    assert_false(alter_progress_parse("pieces 2 - YSBi Yw==", &progress, NULL));
    assert_true(alter_progress_parse(STORED, &progress, NULL));
    assert_string_equal(progress.pieces->pdata[0], "a b");
    assert_null(progress.digest);
    g_autofree char *again = alter_progress_format(&progress);
    assert_string_equal(again, STORED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_converted_as_mysql_converts_it),
        cmocka_unit_test(a_statement_means_the_same_in_utf8),
        cmocka_unit_test(some_partitions_hold_other_rows),
        cmocka_unit_test(a_decimal_in_json_must_survive_as_a_double),
        cmocka_unit_test(the_progress_of_a_split_alter_is_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
