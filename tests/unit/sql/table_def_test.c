#include "tests/unit/sql/support.h"

/* The stored form on one line, without its opening, backquotes or the words for nullable columns.
 */
static void assert_def(const TableDef *def, const char *expected)
{
    g_autofree char *format = table_def_format(def, "t");
    g_autoptr(GString) text = g_string_new(format + strlen("CREATE TABLE `t` (\n  "));
    const char *const changes[][2] = {{"`", ""},     {"\n ", ""},
                                      {"\n)", ";"},  {"NOT NULL", "required"},
                                      {" NULL", ""}, {"CHARACTER SET ", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        g_string_replace(text, changes[i][0], changes[i][1], 0);
    assert_string_equal(text->str, expected);
}

/* table is what follows CREATE TABLE t, and clauses, if not NULL, what follows ALTER TABLE t. */
static TableDef *build(const SqlContext *context, const char *table, const char *clauses,
                       GError **error)
{
    g_autofree char *create_sql = g_strconcat("CREATE TABLE t ", table, NULL);
    g_autoptr(Statement) create = parsed(create_sql, context);
    g_autoptr(TableDef) def = table_def_create(create, NULL, error);
    if (!def || !clauses)
        return g_steal_pointer(&def);
    g_autofree char *alter_sql = g_strconcat("ALTER TABLE t ", clauses, NULL);
    g_autoptr(Statement) alter = parsed(alter_sql, context);
    return table_def_alter(def, alter, error);
}

static void assert_altered(const SqlContext *context, const char *table, const char *clauses,
                           const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(TableDef) def = build(context, table, clauses, &error);
    if (!def)
        fail_msg("%s: %s", table, error->message);
    assert_def(def, expected);
}

static void assert_created(const SqlContext *context, const char *table, const char *expected)
{
    assert_altered(context, table, NULL, expected);
}

static void assert_refused(const char *table, const char *clauses, ErrorCode code,
                           const char *cause)
{
    g_autoptr(GError) error = NULL;
    assert_null(build(&MYSQL, table, clauses, &error));
    assert_error(&error, code, cause);
}

static void assert_hidden(const char *table, unsigned expected)
{
    g_autoptr(TableDef) def = build(&MYSQL, table, NULL, NULL);
    assert_int_equal(table_def_hidden_columns(def), expected);
}

static void assert_database_charset(const char *sql, const char *expected)
{
    g_autoptr(Statement) statement = parsed(sql, &MYSQL);
    g_autofree char *charset = statement_database_charset(statement);
    assert_string_equal(charset ? charset : "", expected);
}

UNIT_TEST(types_have_synonyms)
{
    assert_created(&MYSQL, "(a int1, b bool, c middleint zerofill, d int8 signed, 1st serial)",
                   "a tinyint, b tinyint, c mediumint unsigned, d bigint, 1st bigint unsigned "
                   "AUTO_INCREMENT required, UNIQUE KEY 1st (1st);");
    assert_created(
        &MYSQL, "(a fixed, b numeric(6), c float(24), d float(25), e float(30,2), f real, g bit)",
        "a decimal(10,0), b decimal(6,0), c float, d double, e float, f double, g bit(1);");
    assert_created(&(SqlContext){.default_schema = "d", .sql_mode = 1}, "(a real)", "a float;");
    assert_created(&MYSQL,
                   "(a national char varying(9), b long varbinary, c char byte, d char(2) ascii "
                   "binary, e long unicode)",
                   "a varchar(9) utf8mb3, b mediumblob, c binary(1), d char(2) latin1 COLLATE "
                   "latin1_bin, e mediumtext ucs2;");
    assert_created(&MYSQL,
                   "(a varchar(20000) charset utf8mb4, b point srid 0, c vector(3), d json)",
                   "a mediumtext utf8mb4, b geometry, c vector(3), d json;");
    assert_created(&MARIADB, "(a json, b uuid, c inet6)",
                   "a longtext utf8mb4 COLLATE utf8mb4_bin, b uuid, c inet6;");
}

UNIT_TEST(attributes_are_told_from_values)
{
    assert_created(&MYSQL,
                   "(a int not null default null comment 'unique', b int references p (a) on "
                   "update set null, c int as (a is not null) invisible, d time(3) key)",
                   "a int required, b int, c int GENERATED ALWAYS AS (NULL), d time(3) required, "
                   "PRIMARY KEY (d);");
    assert_created(
        &(SqlContext){.default_schema = "d", .legacy_timestamps = true},
        "(a timestamp, b timestamp, c timestamp null)",
        "a timestamp required ON UPDATE CURRENT_TIMESTAMP, b timestamp required, c timestamp;");
    assert_created(&MYSQL,
                   "(a enum('x ', 'it''s', \"\\\\\", 0xe9, b'1100001') charset latin1, b set('y ') "
                   "charset binary)",
                   "a enum('x','it''s','\\\\','é','a') latin1, b set('y ') binary;");
}

UNIT_TEST(text_has_a_size)
{
    assert_created(&MYSQL, "(a tinytext, b text(63), c text(64), d blob(65536)) charset utf8mb4",
                   "a tinytext utf8mb4, b tinytext utf8mb4, c text utf8mb4, d mediumblob; DEFAULT "
                   "CHARSET=utf8mb4");
    assert_altered(&MYSQL, "(a text, b longtext) charset latin1", "convert to charset utf8mb4",
                   "a mediumtext utf8mb4, b longtext utf8mb4; DEFAULT CHARSET=utf8mb4");
}

UNIT_TEST(defaults_are_tracked_in_one_spelling)
{
    assert_created(
        &MYSQL,
        "(a int default '07', b decimal(5,2) default -1.50, c char default 1, d bit default b'1', "
        "e datetime(3) default now(3), f text default (_utf8mb4'x'), g int default (A + 1), h int "
        "default null)",
        "a int DEFAULT 7, b decimal(5,2) DEFAULT -1.5, c char(1) DEFAULT '1', d bit(1) DEFAULT 1, "
        "e datetime(3) DEFAULT CURRENT_TIMESTAMP(3), f text DEFAULT ('x'), g int DEFAULT (a + 1), "
        "h int;");
    assert_altered(&MYSQL, "(a int default 1, b int, c int default 3)",
                   "alter a drop default, alter column b set default true, modify c int",
                   "a int, b int DEFAULT 1, c int;");
}

UNIT_TEST(character_sets_are_inherited)
{
    assert_altered(
        &MYSQL, "(a char, b char charset utf8, c char binary) collate utf8_unicode_ci", NULL,
        "a char(1) utf8mb3 COLLATE utf8mb3_unicode_ci, b char(1) utf8mb3, c char(1) utf8mb3 "
        "COLLATE utf8mb3_bin; DEFAULT CHARSET=utf8mb3 COLLATE=utf8mb3_unicode_ci");
    assert_altered(&MARIADB, "(a char collate uca1400_ai_ci) charset utf8mb4", NULL,
                   "a char(1) utf8mb4 COLLATE utf8mb4_uca1400_ai_ci; DEFAULT CHARSET=utf8mb4");
    assert_altered(&MYSQL, "(a char, b char)", "modify b char, add c char, charset gbk",
                   "a char(1) unknown, b char(1) gbk, c char(1) gbk; DEFAULT CHARSET=gbk");
    assert_altered(&MYSQL, "(a enum('é'), b blob) charset utf8mb4",
                   "add c char binary, convert to charset latin1",
                   "a enum('Ã©') latin1, b blob, c char(1) latin1 COLLATE latin1_bin; DEFAULT "
                   "CHARSET=latin1");
}

UNIT_TEST(clauses_act_at_once)
{
    assert_altered(&MYSQL, "(a int, b date, key k (a))",
                   "rename column a to b, rename column b to a", "b int, a date, KEY k (b);");
    assert_altered(&MYSQL, "(k int, l int, s int)",
                   "modify S bigint first, add `add` int after k, drop l",
                   "S bigint, k int, add int;");
    assert_altered(&MYSQL, "(a int, b int, c int)", "add d int after x, change b x int after c",
                   "a int, d int, c int, x int;");
    assert_altered(&MYSQL, "(a int, b int, unique (a, b), key (b))", "drop b",
                   "a int, UNIQUE KEY a (a);");
    assert_altered(&MYSQL, "(a int, b int, unique (a))", "drop a, add a date",
                   "b int, a date, UNIQUE KEY a (a);");
    assert_altered(&MYSQL, "(a int, key k (a))", "add a date first, rename column a to b",
                   "a date, b int, KEY k (a);");
    assert_altered(&MARIADB, "(a int key)", "add if not exists b int key",
                   "a int required, b int required, PRIMARY KEY (a);");
    assert_altered(&MYSQL, "(a int primary key, b int)", "drop primary key, add primary key (b)",
                   "a int required, b int required, PRIMARY KEY (b);");
    assert_altered(&MYSQL, "(a char(9), key (a(4)))", "modify a char(4), drop key absent",
                   "a char(4), KEY a (a);");
    assert_altered(&MYSQL, "(a int, key x (a), unique y (a))",
                   "rename key x to y, rename key y to x", "a int, KEY y (a), UNIQUE KEY x (a);");
    assert_altered(&MARIADB, "(a int)",
                   "add if not exists a date unique, drop if exists b, modify if exists c int, add "
                   "key if not exists (a)",
                   "a int, UNIQUE KEY a (a);");
}

UNIT_TEST(keys_get_the_names_that_the_server_gives)
{
    assert_altered(
        &MYSQL,
        "(a int unique, `primary` int unique, key (a), key ((a + 1)), key (a, (a + 2)), constraint "
        "c unique (a))",
        NULL,
        "a int, primary int, UNIQUE KEY a (a), UNIQUE KEY primary_2 (primary), KEY a_2 (a), KEY "
        "functional_index ((NULL)), KEY functional_index_2 (a,(NULL)), UNIQUE KEY c (a);");
    assert_altered(&MYSQL, "(a int, foreign key (a) references p (a))", "add unique (a)",
                   "a int, UNIQUE KEY a (a);");
    assert_altered(&MYSQL, "(a int, constraint c unique (a), key d (a))",
                   "drop constraint c, drop constraint d", "a int, KEY d (a);");
}

UNIT_TEST(what_servers_print_is_read)
{
    assert_created(
        &MYSQL,
        "(\n  `my_row_id` bigint unsigned NOT NULL AUTO_INCREMENT /*!80023 INVISIBLE "
        "*/,\n  `a` datetime(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE "
        "CURRENT_TIMESTAMP(6),\n  PRIMARY KEY (`my_row_id`),\n  CONSTRAINT `c` CHECK "
        "((`a` > 0)) /*!80016 NOT ENFORCED */\n) /*!50100 TABLESPACE `engine` */ "
        "ENGINE=InnoDB\n/*!50100 PARTITION BY KEY () (PARTITION p ENGINE = x) */",
        "my_row_id bigint unsigned AUTO_INCREMENT required INVISIBLE, a datetime(6) DEFAULT "
        "CURRENT_TIMESTAMP(6) ON UPDATE "
        "CURRENT_TIMESTAMP(6), PRIMARY KEY (my_row_id); ENGINE=innodb");
    assert_created(&MYSQL,
                   "(`a` bigint(20) NOT NULL /*T![auto_rand] AUTO_RANDOM(5) */, PRIMARY KEY (`a`) "
                   "/*T![clustered_index] CLUSTERED */) /*T! SHARD_ROW_ID_BITS=4 */",
                   "a bigint required, PRIMARY KEY (a);");
    assert_created(
        &MARIADB,
        "(`a` text /*M!100301 COMPRESSED*/ DEFAULT NULL CHECK (json_valid(`a`)), `s` date, `e` "
        "date, PERIOD FOR `p` (`s`, `e`), UNIQUE KEY `a` (`a`) USING HASH) ENGINE=Aria "
        "`PAGE_COMPRESSED`='1'",
        "a text, s date required, e date required, UNIQUE KEY a (a) USING HASH; ENGINE=aria");
}

UNIT_TEST(what_does_not_fit_is_refused)
{
    assert_refused("(a int)", "drop b", ERROR_SCHEMA_MISMATCH, "no column `b`");
    assert_refused("(a int)", "add A int", ERROR_SCHEMA_MISMATCH, "already has a column `A`");
    assert_refused("(a int)", "add b int after c", ERROR_SCHEMA_MISMATCH, "no column `c`");
    assert_refused("(a int)", "add key (b)", ERROR_SCHEMA_MISMATCH, "no column `b`");
    assert_refused("(a int)", "alter b drop default", ERROR_SCHEMA_MISMATCH, "no column `b`");
    assert_refused("(a int)", "drop a", ERROR_SCHEMA_MISMATCH, "left with no column");
    assert_refused("(a money)", NULL, ERROR_SQL_SYNTAX, "at 'money'");
    assert_refused("(a char(99999999999))", NULL, ERROR_SQL_SYNTAX, "a length");
    assert_refused("(a enum(0xff) charset binary)", NULL, ERROR_UNSUPPORTED, "member 1");
    assert_refused("LIKE u", NULL, ERROR_UNSUPPORTED, "LIKE");
    assert_refused("(a int) SELECT 1", NULL, ERROR_UNSUPPORTED, "SELECT");
    assert_refused("(a int) WITH SYSTEM VERSIONING", NULL, ERROR_UNSUPPORTED, "system-versioned");
}

UNIT_TEST(hidden_columns_are_counted)
{
    assert_hidden("(a text, b int unique, unique (a(9)))", 0);
    assert_hidden("(a int, key ((a + 1), (a + 2)))", 2);
    assert_hidden("(a text unique, b varchar(999) unique, c int, unique (c) using hash)", 3);
}

UNIT_TEST(schemas_have_character_sets)
{
    assert_database_charset("CREATE DATABASE charset /*!40100 DEFAULT CHARACTER SET UTF8 */",
                            "utf8mb3");
    assert_database_charset("ALTER SCHEMA COLLATE = latin1_bin", "latin1");
    assert_database_charset("CREATE DATABASE x", "");
}

UNIT_TEST(the_widest_table_is_taken_and_a_wider_one_is_not)
{
    g_autoptr(GString) table = g_string_new("(É int");
    g_autoptr(GString) clauses = g_string_new("force");
    append_repeated(table, ", c# int", 4095);
    g_string_append(table, ")");
    append_repeated(clauses, ", change c# d# date first", 4095);
    g_autoptr(TableDef) def = build(&MYSQL, table->str, clauses->str, NULL);
    assert_int_equal(table_def_find_column(def, "D4094"), 0);
    assert_int_equal(table_def_find_column(def, "é"), 4095);
    assert_int_equal(table_def_find_column(def, "e"), -1);
    assert_refused(table->str, "add x int", ERROR_SQL_SYNTAX, "more than 4096 columns");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_have_synonyms),
        cmocka_unit_test(attributes_are_told_from_values),
        cmocka_unit_test(text_has_a_size),
        cmocka_unit_test(defaults_are_tracked_in_one_spelling),
        cmocka_unit_test(character_sets_are_inherited),
        cmocka_unit_test(clauses_act_at_once),
        cmocka_unit_test(keys_get_the_names_that_the_server_gives),
        cmocka_unit_test(what_servers_print_is_read),
        cmocka_unit_test(what_does_not_fit_is_refused),
        cmocka_unit_test(hidden_columns_are_counted),
        cmocka_unit_test(schemas_have_character_sets),
        cmocka_unit_test(the_widest_table_is_taken_and_a_wider_one_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
