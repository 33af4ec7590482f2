#include "tests/unit/unit.h"

#include "ctl/parse/help.h"
#include "ctl/parse/line.h"
#include "ctl/shell/editor.h"

/* Takes words. */
static void assert_words(char **words, const char *expected)
{
    assert_non_null(words);
    g_autofree char *joined = g_strjoinv("¦", words);
    g_strfreev(words);
    assert_string_equal(joined, expected);
}

#define assert_splits(line, expected) assert_words(line_split((line), NULL), (expected))

UNIT_TEST(patterns_and_positions_need_no_quoting)
{
    assert_splits(" \t", "");
    assert_splits(" sql-skip  -b mysql-bin|000001.000003:3270\tt ",
                  "sql-skip¦-b¦mysql-bin|000001.000003:3270¦t");
    assert_splits("sql-skip --sql-pattern=~(?i)\\s+`a`;|x='b'$# t",
                  "sql-skip¦--sql-pattern=~(?i)\\s+`a`;|x='b'$#¦t");
}

UNIT_TEST(quotes_group_a_word_or_a_value)
{
    assert_splits("sql-skip --binlog-pos='a|1.2:3' 'my task'",
                  "sql-skip¦--binlog-pos=a|1.2:3¦my task");
    assert_splits("sql-skip -s \"~a\\s 'b'\" t", "sql-skip¦-s¦~a\\s 'b'¦t");
    assert_splits("sql-skip 'it'\\''s' ''", "sql-skip¦it's¦");

    g_autoptr(GError) error = NULL;
    assert_null(line_split("sql-skip --try 'ALTER TABLE", &error));
    assert_contains(error->message, "quote is not closed");
}

UNIT_TEST(bare_sql_is_kept_byte_for_byte)
{
    assert_splits(
        "sql-replace -w w t ALTER  TABLE `a b` ADD c INT DEFAULT -1 COMMENT 'x  -w \\' y';\tDO 1 ",
        "sql-replace¦-w¦w¦t¦ALTER  TABLE `a b` ADD c INT DEFAULT -1 COMMENT 'x  -w \\' y';\tDO 1");
    assert_splits("handle-error t replace DO \"a  b\"", "handle-error¦t¦replace¦DO \"a  b\"");
    assert_splits("binlog inject t -- DO 1 -b", "binlog¦inject¦t¦--¦DO 1 -b");
}

UNIT_TEST(flags_may_surround_sql)
{
    assert_splits("binlog replace t -s one DO (a -b + 1)  -b f.1:4",
                  "binlog¦replace¦t¦-s¦one¦DO (a -b + 1)¦-b¦f.1:4");
    assert_splits("binlog replace t \"DO 'a  b';\" 'DO 2' -s one",
                  "binlog¦replace¦t¦DO 'a  b';¦DO 2¦-s¦one");
}

UNIT_TEST(a_value_quoted_for_bash_arrives_as_it_was)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const char ALPHABET[] = "'\"\\ `|;=-a";
    for (int round = 0; round < 5000; round++) {
        char value[9] = "";
        for (int at = g_rand_int_range(random, 0, sizeof value); at > 0; at--)
            value[at - 1] = ALPHABET[g_rand_int_range(random, 0, sizeof ALPHABET - 1)];
        g_autofree char *quoted = g_shell_quote(value);
        g_autofree char *line = g_strconcat("sql-skip --try=", quoted, " t", NULL);
        g_autofree char *expected = g_strconcat("sql-skip¦--try=", value, "¦t", NULL);
        assert_splits(line, expected);
    }
}

UNIT_TEST(completion_offers_commands_and_their_own_flags)
{
    assert_words(help_completions("query-"), "query-status¦query-error");
    assert_words(help_completions("bin"), "binlog¦binlog-schema");
    assert_words(help_completions("-s one binlog re"), "replace¦revert");
    assert_words(help_completions("help sql-s"), "sql-skip");
    assert_words(help_completions("sql-skip --w"), "--worker¦--whole-transaction");
    assert_words(help_completions("sql-replace --w"), "--worker");
    assert_words(help_completions("sql-skip --worker "), "");
    assert_words(help_completions("sql-skip --try 'a --"), "");
}

UNIT_TEST(secrets_stay_out_of_the_history)
{
    assert_true(editor_may_remember("query-status test"));
    assert_false(editor_may_remember("sql-inject t CREATE USER u Identified BY 'x'"));
    assert_false(editor_may_remember("sql-inject t SET PASSWORD = 'x'"));
    assert_false(editor_may_remember("encrypt x"));
    assert_false(editor_may_remember("init --from mysql://u:p@h"));
    assert_false(editor_may_remember(" query-status"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_and_positions_need_no_quoting),
        cmocka_unit_test(quotes_group_a_word_or_a_value),
        cmocka_unit_test(bare_sql_is_kept_byte_for_byte),
        cmocka_unit_test(flags_may_surround_sql),
        cmocka_unit_test(a_value_quoted_for_bash_arrives_as_it_was),
        cmocka_unit_test(completion_offers_commands_and_their_own_flags),
        cmocka_unit_test(secrets_stay_out_of_the_history),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
