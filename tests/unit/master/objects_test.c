#include "master/objects/account.h"
#include "master/objects/body_route.h"
#include "master/objects/default_collations.h"
#include "master/objects/script.h"
#include "master/objects/sql_modes.h"
#include "tests/unit/unit.h"

/* shop goes to store, and its log to journal. */
static bool route(G_GNUC_UNUSED const void *data, const TableName *from, TableName *to,
                  G_GNUC_UNUSED GError **error)
{
    bool moves = g_str_equal(from->schema, "shop");
    table_name_set(to, moves ? "store" : from->schema,
                   moves && g_strcmp0(from->table, "log") == 0 ? "journal" : from->table);
    return true;
}

static bool exists(G_GNUC_UNUSED const void *data, const TableName *name, bool is_routine)
{
    return !is_routine && g_str_equal(name->schema, "shop") &&
           (!name->table || g_strv_contains((const char *[]){"log", "item", NULL}, name->table));
}

UNIT_TEST(routes_tables_and_nothing_else)
{
    static const char *const CASES[][2] = {
        {"SELECT log, 'log' INTO log FROM item", "SELECT log, 'log' INTO log FROM item"},
        {"SELECT log.a FROM item log", "SELECT log.a FROM item log"},
        {"SELECT shop.item FROM item shop", "SELECT shop.item FROM item shop"},
        {"SELECT TRIM(a FROM log), LOG(2) FROM item", "SELECT TRIM(a FROM log), LOG(2) FROM item"},
        {"FETCH FROM log INTO a", "FETCH FROM log INTO a"},
        {"SELECT log.a FROM item, log", "SELECT `journal`.a FROM item, `journal`"},
        {"SELECT 1 FROM (item JOIN log USING (log))",
         "SELECT 1 FROM (item JOIN `journal` USING (log))"},
        {"SELECT shop.log.* FROM shop.log", "SELECT `store`.`journal`.* FROM `store`.`journal`"},
        {"INSERT log (log) SELECT 1 FROM item ON DUPLICATE KEY UPDATE log=1, log=2",
         "INSERT `journal` (log) SELECT 1 FROM item ON DUPLICATE KEY UPDATE log=1, log=2"},
        {"UPDATE IGNORE log SET a=1, log=2", "UPDATE IGNORE `journal` SET a=1, log=2"},
        {"DELETE FROM log WHERE log", "DELETE FROM `journal` WHERE log"},
        {"DELETE log FROM log JOIN item", "DELETE `journal` FROM `journal` JOIN item"},
        {"DELETE FROM log USING item log", "DELETE FROM log USING item log"},
        {"DO 1; TRUNCATE log; CALL shop.p; DO shop.f(1), other.f(1)",
         "DO 1; TRUNCATE `journal`; CALL `store`.p; DO `store`.f(1), other.f(1)"},
        {"SELECT log.a FROM item log WHERE a IN (SELECT a FROM log)", NULL},
        {"WITH log AS (SELECT 1) SELECT * FROM log", NULL},
        {"CREATE TEMPORARY TABLE log (a INT); DELETE FROM log", NULL},
        {"RENAME TABLE item TO a, log TO b", NULL},
        {"SET @s = CONCAT('DELETE FROM shop.', t); PREPARE s FROM @s", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GPtrArray) tables = table_names_new();
        g_autoptr(GPtrArray) functions = strings_new();
        BodyRouting routing = {&(SqlContext){.default_schema = "shop"},
                               "store",
                               {route, NULL},
                               exists,
                               false,
                               tables,
                               functions};
        g_autofree char *routed = body_route(CASES[i][0], &routing, NULL);
        if (g_strcmp0(routed, CASES[i][1]) != 0)
            fail_msg("%s became %s", CASES[i][0], routed ? routed : "an obstacle");
    }
}

UNIT_TEST(routes_only_the_functions_of_a_view)
{
    g_autofree char *routed =
        body_route_functions("CREATE VIEW shop.v (a) AS SELECT shop.f(g()) FROM shop.log",
                             &(SqlContext){.default_schema = "shop"}, &(Router){route, NULL}, NULL);
    assert_string_equal(routed, "CREATE VIEW shop.v (a) AS SELECT `store`.f(g()) FROM shop.log");
}

UNIT_TEST(declared_text_gets_the_collation_that_it_had)
{
    /* A ^ marks where it is added, and a leading ! a conversion. */
    static const char *const CASES[] = {
        " (a CHAR(1) CHARSET UTF8MB4^, b TEXT CHAR SET 'utf8mb4'^, c TEXT CHARSET latin1)",
        " (a TEXT CHARSET utf8mb4 COLLATE x, b TEXT CHARSET utf8mb4 BINARY)",
        " (a TEXT BINARY CHARSET utf8mb4, b TEXT CHARSET utf8mb4^)",
        " BEGIN DECLARE a, b TEXT CHARACTER SET utf8mb4^ DEFAULT 'a' COLLATE x; END",
        " CREATE TABLE t (a TEXT CHARSET utf8mb4 DEFAULT '' COLLATE x) CHARSET=utf8mb4^",
        " CREATE TABLE t (a INT) COLLATE x DEFAULT CHARSET utf8mb4",
        " CREATE TABLE t (a INT) CHARSET utf8mb4, COLLATE x",
        " CREATE TABLE t CHARSET utf8mb4^ SELECT a COLLATE x",
        " SET CHARACTER SET utf8mb4; SELECT 1 INTO OUTFILE 'f' CHARACTER SET utf8mb4",
        " SELECT CONVERT(a USING utf8mb4) COLLATE x, CONVERT(a USING latin1)",
        " UPDATE t SET charset = 'utf8mb4', a = 1 WHERE charset = 'utf8mb4'",
        " CREATE TABLE t SELECT a, b FROM u WHERE charset = 'utf8mb4'",
        "!DO CONVERT(a USING utf8mb4)",
        "!DECLARE a TEXT CHARSET utf8mb4^ DEFAULT CAST(1 AS CHAR(2) CHARSET utf8mb4)",
    };
    g_autoptr(GHashTable) changed = string_map_new(NULL);
    g_hash_table_insert(changed, g_strdup("utf8mb4"), "old");
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GString) text = g_string_new(CASES[i] + 1), wanted = g_string_new(text->str);
        g_string_replace(text, "^", "", 0);
        g_string_replace(wanted, "^", " COLLATE old", 0);
        bool converts = false;
        g_autofree char *named =
            default_collations_name(text->str, &(SqlContext){0}, changed, &converts);
        assert_string_equal(named, wanted->str);
        assert_int_equal(converts, CASES[i][0] == '!');
    }
}

static bool has_mode(G_GNUC_UNUSED void *data, const char *mode)
{
    return !g_str_equal(mode, "NO_AUTO_CREATE_USER") && !g_str_equal(mode, "EMPTY_STRING_IS_NULL");
}

UNIT_TEST(drops_only_modes_without_effect)
{
    ModeTarget target = {has_mode, NULL, true};
    g_autofree char *kept =
        sql_modes_respell("ANSI_QUOTES,ANSI,NO_AUTO_CREATE_USER", &target, NULL);
    assert_string_equal(kept, "ANSI_QUOTES");
    assert_null(sql_modes_respell("EMPTY_STRING_IS_NULL", &target, NULL));
    assert_null(sql_modes_respell("ORACLE", &target, NULL));
}

UNIT_TEST(a_statement_goes_in_its_own_character_set_if_it_fits)
{
    ProgramSession session = {"latin1", "latin1_bin", "", NULL};
    g_autoptr(GPtrArray) statements = strings_new();
    script_add_in_session(statements, &session, "DO 'é;;'");
    script_add_in_session(statements, &session, "DO `中`");
    g_autofree char *block = script_block(statements);
    g_autoptr(GString) text = g_string_new(NULL);
    script_append_for_client(text, block);
    assert_true(g_utf8_validate(block, -1, NULL));
    assert_contains(text->str, "DO '\xe9;;'\n;;;\n");
    assert_contains(text->str,
                    "'utf8mb4', collation_connection='latin1_bin', sql_mode=''\n;;;\nDO `中`");
}

UNIT_TEST(a_hash_keeps_its_bytes_and_can_be_withheld)
{
    g_autoptr(Account) account = account_new(&(AccountName){"a", "%"});
    assert_true(account_parse_creation(
        account,
        slice_of_string("CREATE USER `a`@`%` IDENTIFIED WITH 'p' AS '\\'\\n\x01' REQUIRE NONE "
                        "PASSWORD REUSE INTERVAL DEFAULT ACCOUNT LOCK PASSWORD HISTORY 3")));
    DbServer recent = {.flavor = DB_MYSQL, .version = 80402},
             old = {.flavor = DB_MYSQL, .version = 50720};
    g_autofree char *whole = account_format_login(account, &recent, true);
    g_autofree char *shown = account_format_login(account, &old, false);
    assert_string_equal(
        whole, "IDENTIFIED WITH 'p' AS x'270a01' REQUIRE NONE ACCOUNT LOCK PASSWORD HISTORY 3");
    assert_string_equal(shown, "IDENTIFIED WITH 'p' AS '******' REQUIRE NONE ACCOUNT LOCK");
    g_autoptr(Account) other = account_new(&account->name);
    assert_false(account_parse_creation(other, slice_of_string("CREATE USER a SOMETHING NEW")));
}

UNIT_TEST(grants_are_given_as_they_were_shown)
{
    static const char *const LINES[] = {
        "GRANT USAGE ON *.* TO `a`@`%` IDENTIFIED BY PASSWORD '*12'",
        "GRANT SELECT, UPDATE (`x`, `y`) ON `d`.`t` TO `a`@`%` WITH GRANT OPTION",
        "GRANT EXECUTE ON PROCEDURE `d`.`p` TO 'a'@'%'",
        "GRANT `r`@`%` TO `a`@`%` WITH ADMIN OPTION",
        "GRANT DELETE ON `d`.* TO `r`",
        "REVOKE INSERT ON `d\\_1`.* FROM `a`@`%`"};
    g_autoptr(Account) account = account_new(&(AccountName){"a", "%"});
    for (size_t i = 0; i < G_N_ELEMENTS(LINES); i++)
        account_parse_grant(account, slice_of_string(LINES[i]));
    g_autoptr(GPtrArray) statements = strings_new();
    account_format_grants(account, "b", false, statements);
    g_ptr_array_add(statements, NULL);
    g_autofree char *all = g_strjoinv("; ", (char **)statements->pdata);
    assert_string_equal(
        all, "GRANT SELECT, UPDATE (`x`), UPDATE (`y`) ON `d`.`t` TO b WITH GRANT OPTION; "
             "GRANT EXECUTE ON PROCEDURE `d`.`p` TO b; REVOKE INSERT ON `d\\_1`.* FROM b");
    assert_int_equal(account->roles->len, 1);
    assert_true(g_array_index(account->roles, HeldRole, 0).is_admin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(routes_tables_and_nothing_else),
        cmocka_unit_test(routes_only_the_functions_of_a_view),
        cmocka_unit_test(declared_text_gets_the_collation_that_it_had),
        cmocka_unit_test(drops_only_modes_without_effect),
        cmocka_unit_test(a_statement_goes_in_its_own_character_set_if_it_fits),
        cmocka_unit_test(a_hash_keeps_its_bytes_and_can_be_withheld),
        cmocka_unit_test(grants_are_given_as_they_were_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
