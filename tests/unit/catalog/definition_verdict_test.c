#include "lib/base/error.h"
#include "lib/catalog/definition_verdict.h"
#include "tests/unit/unit.h"

static const DbServer OLD = {DB_MYSQL, .version = 50744}, NEW = {DB_MYSQL, .version = 80402};
static const DbServer MARIADB = {DB_MARIADB, .version = 101119}, TIDB = {DB_TIDB, .version = 80500};

/* setting is NULL, or as "name=value". */
static TargetTraits *traits_of(const DbServer *server, const char *setting)
{
    TargetTraits *traits = target_traits_new(server);
    g_hash_table_add(traits->engines, g_strdup("innodb"));
    if (server != &TIDB)
        g_hash_table_add(traits->engines, g_strdup("myisam"));
    target_traits_add_collation(traits, "binary", "binary", true);
    target_traits_add_collation(traits, "utf8_bin", "utf8", true);
    target_traits_add_collation(traits, "latin1_bin", "latin1", true);
    target_traits_add_collation(traits, "utf8mb4_bin", "utf8mb4", true);
    target_traits_add_collation(traits, "uca1400_ai_ci", NULL, false);
    g_auto(GStrv) pair = setting ? g_strsplit(setting, "=", 2) : NULL;
    if (pair)
        target_traits_add_variable(traits, pair[0], pair[1]);
    return traits;
}

static void append_all(GString *text, const char *kind, const GPtrArray *details)
{
    for (guint i = 0; i < details->len; i++)
        g_string_append_printf(text, "%s%s: %s", text->len ? "|" : "", kind,
                               (const char *)details->pdata[i]);
}

UNIT_TEST(each_target_has_its_own_rules)
{
    static const struct {
        const DbServer *server;
        const char *setting;
        const char *table;
        const char *verdict; /* a wildcard pattern */
    } CASES[] = {
        {&NEW, NULL, "(a int) ENGINE=MyISAM PARTITION BY HASH (a)", "refused: *partitioned"},
        {&OLD, NULL, "(a int) ENGINE=MyISAM PARTITION BY HASH (a)", ""},
        {&NEW, NULL, "(a int) ENGINE=MyISAM COMMENT='PARTITION BY'", ""},
        {&NEW, NULL, "(a double AUTO_INCREMENT, KEY (a))", "refused: `a` is a FLOAT*"},
        {&MARIADB, NULL, "(a double AUTO_INCREMENT, KEY (a))", ""},
        {&NEW, "disabled_storage_engines=CSV, MyISAM", "(a int) ENGINE=MyISAM",
         "refused: *myisam*"},
        {&MARIADB, "enforce_storage_engine=InnoDB", "(a int) ENGINE=MyISAM", "refused: enforce*"},
        {&MARIADB, "enforce_storage_engine=InnoDB", "(a int) ENGINE=InnoDB", ""},
        {&MARIADB, "innodb_force_primary_key=ON", "(a int UNIQUE)", "refused: innodb_force*"},
        {&MARIADB, "innodb_force_primary_key=ON", "(a int NOT NULL UNIQUE)", ""},
        {&MARIADB, NULL, "(a char(1) COLLATE utf8mb4_uca1400_ai_ci, b char(1) CHARSET utf8)", ""},
        {&NEW, NULL, "(a varchar(768), KEY k (a)) CHARSET=utf8mb4", ""},
        {&NEW, NULL, "(a varchar(768), b int, KEY k (a, b)) CHARSET=utf8mb4", "refused: *3072*"},
        {&NEW, "innodb_page_size=8192", "(a varbinary(1537), KEY k (a))", "refused: *1536*"},
        {&NEW, NULL, "(a varbinary(1001), KEY k (a)) ENGINE=MyISAM", "refused: *1000*"},
        {&OLD, "innodb_large_prefix=OFF", "(a varbinary(768), KEY k (a))", "refused: *767*"},
        {&NEW, NULL, "(a varbinary(768), KEY k (a)) ROW_FORMAT=COMPACT", "refused: *767*"},
        {&NEW, "innodb_default_row_format=compact",
         "(a varbinary(768), KEY k (a)) ROW_FORMAT=DYNAMIC", ""},
        {&NEW, NULL, "(a text, FULLTEXT KEY `f` (a))", ""},
        {&MARIADB, NULL, "(a text, UNIQUE KEY k (a) USING HASH)", ""},
        {&NEW, NULL,
         "(`a` int, CHECK (`a` > 0), FOREIGN KEY (`a`) REFERENCES p (a) ON UPDATE CASCADE)",
         "refused: a CHECK reads `a`*"},
        {&NEW, NULL,
         "(`a` int, CHECK (`a` > 0), FOREIGN KEY (`a`) REFERENCES p (a) ON DELETE CASCADE)", ""},
        {&OLD, NULL, "(a int, CONSTRAINT c CHECK (a > 0))", "changed: a CHECK is not enforced"},
        {&NEW, NULL, "(a int) /*!50100 TABLESPACE `big` */ ENCRYPTION='Y'",
         "doubtful: *`big`|doubtful: *keyring"},
        {&NEW, NULL, "(a int) /*!50100 TABLESPACE `innodb_system` */ ENCRYPTION='N'", ""},
        {&TIDB, NULL, "(a int) ENGINE=MyISAM PARTITION BY HASH (a)", "changed: *myisam is ignored"},
        {&TIDB, NULL,
         "(g point, a text CHARSET sjis, b char(1) COLLATE latin1_swedish_ci, FULLTEXT KEY f (a))",
         "refused: `g` has a spatial type|refused: *set sjis*|refused: *latin1_swedish_ci*|"
         "changed: a FULLTEXT*"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(TargetTraits) traits = traits_of(CASES[i].server, CASES[i].setting);
        g_autofree char *sql = g_strconcat("CREATE TABLE t ", CASES[i].table, NULL);
        g_autoptr(TableDef) def = table_def_parse(sql, CASES[i].server == &MARIADB, NULL);
        assert_non_null(def);
        g_auto(DefinitionVerdict) verdict = {0};
        definition_verdict_init(&verdict);
        definition_judge(sql, def, traits, &verdict);
        g_autoptr(GString) text = g_string_new(NULL);
        append_all(text, "refused", verdict.refusals);
        append_all(text, "doubtful", verdict.doubts);
        append_all(text, "changed", verdict.changes);
        if (!g_pattern_match_simple(CASES[i].verdict, text->str))
            fail_msg("%s gives \"%s\"", sql, text->str);
    }
}

UNIT_TEST(only_errors_about_the_definition_refuse_it)
{
    static const struct {
        unsigned code;
        guint refusals;
    } CASES[] = {{1064, 1}, {1046, 1}, {1273, 1}, {1142, 0}, {1049, 0}, {1461, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(GError) refusal = NULL;
        error_report(&refusal, ERROR_DB_REFUSED, "no");
        error_set_server_code(&refusal, CASES[i].code);
        g_auto(DefinitionVerdict) verdict = {0};
        definition_verdict_init(&verdict);
        definition_judge_parsing(refusal, &verdict);
        assert_int_equal(verdict.refusals->len, CASES[i].refusals);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_target_has_its_own_rules),
        cmocka_unit_test(only_errors_about_the_definition_refuse_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
