#include "master/web/redact.h"

#include "tests/unit/unit.h"

#define CODE "[code=10006:class=database:scope=not-set:level=high] at bin|000001.000003:40: "

static void assert_becomes(const char *message, const char *expected)
{
    g_autofree char *safe = redact_message(message);
    assert_string_equal(safe, expected);
}

UNIT_TEST(keeps_what_holds_no_value)
{
    static const char *const MESSAGES[] = {
        CODE "execute [USE `d`; ALTER TABLE `d`.`it's` ADD `c` CHAR(2) DEFAULT 'x';]: Error 1060: "
             "Duplicate column name 'c'",
        "connect to db:3306: Error 2003: Can't connect to MySQL server on 'db:3306' (111)",
        "rows of `a\"b`.`[c`: the target's table has no column `x`",
        CODE "execute [ALTER TABLE `t` DROP INDEX `k1`;]: Error 1553: Cannot drop index 'k1': "
             "needed in a foreign key constraint",
        "Error 3780: Referencing column 'a' and referenced column 'b' in foreign key constraint "
        "'f' are incompatible.",
        "Error 4025: CONSTRAINT `c1` failed for `d`.`t`",
        "Error 1075: Incorrect table definition; there can be only one auto column",
        "Error 1305: FUNCTION d.f1 does not exist",
        "`d`.`a` ran [ALTER TABLE t ADD `row` INT COMMENT 'insert time';], but `d`.`b` ran "
        "[ALTER TABLE t ADD j CHAR(2) DEFAULT '[]'; ALTER TABLE t ADD k INT;]",
        "[code=36008:class=sync-unit:scope=internal:level=high] shards conflict: `d`.`a` has the "
        "column `c` char(2) DEFAULT 'x', but `d`.`b` has `c` char(2) DEFAULT 'it''s'",
        "the column `e` is enum('a','b') on the source and enum('a') on the target",
        "filter \"no drops\" has the action Error for this statement",
        "execute [CREATE VIEW v AS SELECT 1]: Error 1146: Table 'd.t' doesn't exist",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(MESSAGES); i++)
        assert_becomes(MESSAGES[i], MESSAGES[i]);
}

UNIT_TEST(hides_values_and_keeps_the_cause)
{
    assert_becomes(CODE "delete the row (`k`=5) of `d`.`t`: the row is missing from the target",
                   CODE "delete the row (" REDACTED
                        ") of `d`.`t`: the row is missing from the target");
    assert_becomes("Error 1062: Duplicate entry '5' for key 'PRIMARY'",
                   "Error 1062: Duplicate entry " REDACTED " for key 'PRIMARY'");
    assert_becomes("Error 1062: Duplicate entry 'a' for key 'b' for key 'k'",
                   "Error 1062: Duplicate entry " REDACTED);
    assert_becomes("Error 1366: Incorrect integer value: 'x' for column 'c' at row 1",
                   "Error 1366: Incorrect integer value: " REDACTED " for column 'c' at row 1");
    assert_becomes("Error 30001: Alice is too young", "Error 30001: " REDACTED);
    assert_becomes("[ALTER TABLE t FORCE; UPDATE t SET v=5]", "[ALTER TABLE t FORCE" REDACTED "]");
    assert_becomes("[CREATE TABLE view SELECT 5]", "[CREATE TABLE view SELECT " REDACTED "]");
    assert_becomes("Error 1526: Table has no partition for value 77",
                   "Error 1526: Table has no partition for value " REDACTED);
    assert_becomes("Error 1644: Alice is too young", "Error 1644: " REDACTED);
    assert_becomes("[DELETE FROM `t1` WHERE k = 5] is logged as a statement",
                   "[DELETE FROM `t1` WHERE k " REDACTED "] is logged as a statement");
    assert_becomes("[CREATE TABLE t SELECT 5]", "[CREATE TABLE t SELECT " REDACTED "]");
}

UNIT_TEST(no_value_escapes_through_the_delimiters_in_it)
{
    static const char *const FORMS[] = {
        CODE "insert the row (`k`='@...) of `d`.`t`: Error 1062: Duplicate entry '@' for key 'k'",
        CODE "update the row (`k`='@') of `d`.`t`: the row is missing from the target",
        CODE "statement [UPDATE t SET v='@'] of operator 1: Error 1366: Incorrect value: '@'",
        CODE "cannot parse [INSERT INTO t VALUES (\"@]: a quote is open near \"@\"",
        "target: the target does not store a row as it is: Warning 1292: Truncated value: '@'",
        "column `c` is int on the target, which would round \"@\"",
        CODE "execute [ALTER TABLE t ADD UNIQUE (v) COMMENT '\\']: Error 1062: Duplicate entry '@' "
             "for key 'v'",
        CODE "execute [ALTER TABLE t MODIFY v INT]: Error 1292: Truncated incorrect value: '@'",
    };
    static const char *const PIECES[] = {
        "SECRET",    "SECRET",  "'",      "\"",          "`",         "\\",
        "[",         "]",       ") of `", ": ",          "'s ",       "Error 1146: ",
        "the row (", "[ALTER ", "\n",     "' for key '", " column '", " enum(",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    for (unsigned round = 0; round < 6000; round++) {
        g_autoptr(GString) value = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 1, 7); left > 0; left--)
            g_string_append(value, PIECES[g_rand_int_range(random, 0, G_N_ELEMENTS(PIECES))]);
        g_autoptr(GString) message = g_string_new(FORMS[round % G_N_ELEMENTS(FORMS)]);
        g_string_replace(message, "@", value->str, 0);
        g_autofree char *safe = redact_message(message->str);
        if (strstr(safe, "SECRET"))
            fail_msg("%s became %s", message->str, safe);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_what_holds_no_value),
        cmocka_unit_test(hides_values_and_keeps_the_cause),
        cmocka_unit_test(no_value_escapes_through_the_delimiters_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
