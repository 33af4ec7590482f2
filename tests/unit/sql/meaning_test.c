#include "lib/sql/effect/meaning.h"

#include "lib/sql/lex/lexer.h"
#include "tests/unit/sql/support.h"

/* Each entry has spellings of one change, with bars between them, and no two entries are the same
 * change. A spelling that is no statement follows ALTER TABLE t. */
static const char *const CHANGES[] = {
    ("add c int | ADD COLUMN `C` INTEGER(11) NULL DEFAULT NULL | add /* x */ (c int4 signed) | "
     "add column if not exists c int visible comment '' | "
     "ALTER TABLE e.u ADD c INT, ALGORITHM=INSTANT | "
     "add c int, lock none, force, auto_increment = 9"),
    "add d int",
    "add c int unsigned",
    "add c int(4) zerofill | add c int(4) unsigned zerofill",
    "add c int(5) zerofill",
    "add c int first",
    "add c int after a | add c int AFTER `A`",
    "add c int after b",
    "add c int invisible",
    "add c int not null",
    ("add c int not null default 1 | add c int default '1' not null | add c int not null default "
     "true | "
     "add c int not null default +01 | add c int not null default (1)"),
    "add c int not null default -1 | add c int not null default '-1'",
    "add c int comment 'x' not null default 0 | add c int not null default 0 COMMENT \"x\"",
    "add c int comment 'X' not null default 0",
    "add c bool | add c tinyint(1) | add c BOOLEAN",
    "add c numeric | add c decimal(10,0) | add c dec(10)",
    "add c decimal(10,2) default 1.5 | add c fixed(10, 2) default '1.50'",
    "add c float | add c float(24)",
    "add c double | add c real | add c float(53) | add c double precision",
    "add c float(7,2)",
    "add c float(7,3)",
    "add c bit default 1 | add c bit(1) default b'1' | add c bit default 0x01",
    "add c char | add c character(1)",
    "add c char binary",
    "add c binary | add c char byte | add c char(1) character set binary",
    ("add c varchar(9) default 1 | add c character varying(9) default '1' | "
     "add c varchar(9) default _utf8mb4'1'"),
    "add c varchar(9) default '01'",
    "add c varchar(9) default 'ab' | add c varchar(9) default 'a' 'b'",
    "add c varchar(9) default 'AB'",
    "add c varchar(9) default 'NULL'",
    "add c varchar(9) default ''",
    "add c varchar(9)",
    "add c varchar(70000)",
    "add c varchar(80000)",
    "add c varchar(9) charset utf8 | add c varchar(9) character set 'UTF8MB3' | add c nvarchar(9)",
    ("add c varchar(9) charset utf8 collate utf8_bin | add c varchar(9) collate utf8mb3_bin | "
     "add c varchar(9) charset utf8 binary"),
    "add c text",
    "add c text(9)",
    "add c mediumtext | add c long varchar",
    "add c blob",
    "add c point",
    "add c point srid 4326",
    "add c polygon",
    "add c enum('1','0') default 1",
    "add c enum('1','0') default '1' | add c ENUM(\"1\", '0 ') default '1'",
    "add c enum('a','b')",
    "add c enum('A','b')",
    "add c enum('b','a')",
    "add c set('a','b')",
    ("add c datetime default now() on update now() | add c datetime(0) on update current_timestamp "
     "default CURRENT_TIMESTAMP(0) | add c datetime default localtime on update localtimestamp()"),
    "add c datetime default now()",
    "add c datetime default (`now`)",
    "add c datetime(3) default now(3) | add c datetime(3) default current_timestamp(3)",
    "add c int as (a+1) | add c int generated always as ((`A` + 1)) virtual",
    "add c int as (a+1) stored | add c int as (a+1) persistent",
    "add c int as (a+2)",
    "add c int as (null)",
    "add c int as (`null`)",
    "add c int unique | add c int, add unique key (c) | add unique (`c`), add c int",
    "add c int check (c > 0) | add c int constraint check (c>0) enforced",
    "add c int check (c > 0) not enforced",
    "add c int, add d text | add (d text, c int) | add column d text, add column c int",
    "drop c | drop column `C` | drop column if exists c | drop c cascade",
    "modify c bigint | change c C bigint | change column c c int8 null",
    "change c d bigint",
    "change d c bigint",
    "rename column c to d | RENAME COLUMN `c` TO `D`",
    "alter c set default 1 | alter column c set default '1'",
    "alter c set default null",
    "alter c drop default | alter column `c` DROP DEFAULT",
    "alter c set invisible",
    ("add index i (a, b) | add key `I` using btree (a asc, `b`) visible | CREATE INDEX i ON t (a, "
     "b) | "
     "CREATE INDEX IF NOT EXISTS i USING BTREE ON e.u (a, b) ALGORITHM=INPLACE LOCK=NONE"),
    "add index i (b, a)",
    "add index i (a, b desc)",
    "add index i (a(3), b)",
    "add index j (a, b)",
    "add index (a, b) | add key (a, b)",
    "add index i ((a + b)) | add index i (((A+B)))",
    "add index i using hash (a, b) comment 'x' | add index i (a, b) comment 'x' using HASH",
    "add index i (a, b) invisible",
    "add fulltext i (a, b) | CREATE FULLTEXT INDEX i ON t (a, b)",
    ("add unique i (a, b) | add constraint i unique index (a, b) | add constraint x unique key i "
     "(a, b) | "
     "CREATE UNIQUE INDEX i ON t (a, b)"),
    "add primary key (a) | add constraint x primary key using btree (a)",
    "drop primary key | drop index `PRIMARY` | DROP INDEX `primary` ON t",
    "drop index i | drop key `I` | DROP INDEX i ON t ALGORITHM=INPLACE",
    "drop index i, add index i (a) | CREATE OR REPLACE INDEX i ON t (a)",
    "ALTER IGNORE TABLE t ADD UNIQUE i (a, b)",
    "rename index i to j | rename key I to `j`",
    "add constraint k check (a <> 'x') | add constraint `K` check ((A != _utf8mb4'x'))",
    "add constraint k check (a <> 'X')",
    "add check (a <> 'x') | add constraint check (a <> 'x')",
    "drop check k",
    ("add constraint f foreign key (a) references p (x) | add constraint f foreign key i (a) "
     "references "
     "d.p (X) on delete restrict on update no action | add constraint f foreign key (a) references "
     "e.p (x)"),
    "add constraint f foreign key (a) references q (x)",
    ("add constraint f foreign key (a) references t (x) | "
     "ALTER TABLE u ADD CONSTRAINT f FOREIGN KEY (a) REFERENCES u (x)"),
    ("add foreign key (a) references p (x) on delete cascade on update set null | "
     "add foreign key (a) references p (x) on update set null on delete CASCADE"),
    "add foreign key (a) references p (x) on update cascade on delete set null",
    "drop foreign key f",
    "comment 'x' | comment = \"x\" auto_increment 5",
    "comment 'X'",
    "comment ''",
    "engine innodb row_format=dynamic | ROW_FORMAT DYNAMIC, ENGINE = 'InnoDB'",
    "stats_persistent = 0 stats_auto_recalc = 1",
    "stats_persistent = 1 stats_auto_recalc = 0",
    "charset utf8 | default character set = utf8mb3",
    ("charset utf8 collate utf8_bin | default collate = utf8mb3_bin | collate utf8_bin, charset "
     "utf8"),
    "convert to charset utf8 | CONVERT TO CHARACTER SET UTF8MB3",
    ("add partition (partition p values less than maxvalue) | "
     "ADD PARTITION (PARTITION `P` VALUES LESS THAN (MAXVALUE))"),
    "add partition (partition p values less than (5))",
    "drop partition p | drop partition if exists `P`",
    "truncate partition p",
    "partition by hash(a) partitions 4 | PARTITION BY HASH (`a`) PARTITIONS 4",
    "remove partitioning",
    "force | algorithm = copy | auto_increment = 7",
};

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *meaning_of(const char *spelling, const SqlContext *context)
{
    bool whole = g_str_has_prefix(spelling, "CREATE") || g_str_has_prefix(spelling, "DROP INDEX") ||
                 strstr(spelling, " TABLE ");
    g_autofree char *sql = g_strconcat(whole ? "" : "ALTER TABLE t ", spelling, NULL);
    g_autoptr(Statement) statement = parsed(sql, context);
    g_autoptr(GPtrArray) meanings = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        statement_part_add_meanings(statement, i, &ROUTER, meanings);
    g_ptr_array_sort(meanings, compare);
    g_ptr_array_add(meanings, NULL);
    return g_strjoinv("; ", (char **)meanings->pdata);
}

static bool are_same(const char *a, const SqlContext *a_context, const char *b,
                     const SqlContext *b_context)
{
    g_autofree char *left = meaning_of(a, a_context);
    g_autofree char *right = meaning_of(b, b_context);
    return g_str_equal(left, right);
}

UNIT_TEST(spellings_agree_and_changes_differ)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    unsigned faults = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++) {
        g_auto(GStrv) spellings = g_strsplit(CHANGES[i], " | ", -1);
        char *first = meaning_of(spellings[0], &MYSQL);
        for (char **spelling = spellings + 1; *spelling; spelling++) {
            g_autofree char *meaning = meaning_of(*spelling, &MYSQL);
            if (!g_str_equal(first, meaning) && ++faults)
                print_error("%s: \"%s\" is not \"%s\"\n", *spelling, meaning, first);
        }
        const char *other = g_hash_table_lookup(seen, first);
        if (other && ++faults)
            print_error("\"%s\" is taken for \"%s\"\n", CHANGES[i], other);
        g_hash_table_insert(seen, first, (char *)CHANGES[i]);
    }
    assert_int_equal(faults, 0);
}

UNIT_TEST(the_session_decides_what_the_text_says)
{
    const SqlContext ansi = {.default_schema = "d", .sql_mode = SQL_MODE_ANSI_QUOTES | 2};
    const SqlContext latin1 = {.default_schema = "d", .charset = "latin1"};
    const SqlContext legacy = {.default_schema = "d", .legacy_timestamps = true};
    assert_true(are_same("add \"c\" int", &ansi, "add c int", &MYSQL));
    assert_false(are_same("add check (a = \"b\")", &ansi, "add check (a = \"b\")", &MYSQL));
    assert_false(are_same("add check (a || b)", &ansi, "add check (a || b)", &MYSQL));
    assert_true(
        are_same("add \xc9 char default '\xe9'", &latin1, "add é char default 'é'", &MYSQL));
    assert_false(
        are_same("add c binary(2) default '\xe9'", &latin1, "add c binary(2) default 'é'", &MYSQL));
    assert_true(are_same("add c json", &MARIADB, "add c json", &MYSQL));
    assert_true(are_same("add c timestamp null", &legacy, "add c timestamp", &MYSQL));
    assert_false(are_same("add c timestamp", &legacy, "add c timestamp", &MYSQL));
}

/* They are stored. */
UNIT_TEST(meanings_keep_their_form)
{
    g_autofree char *meaning = meaning_of(
        "add C integer default '1' comment 'x' after a, add key i (a(2), b), engine InnoDB",
        &MYSQL);
    assert_string_equal(meaning, "ADD COLUMN `c` int NULL DEFAULT 1 COMMENT 'x' AFTER `a`; "
                                 "ADD INDEX `i` ( `a` (2), `b` ); ENGINE innodb");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_agree_and_changes_differ),
        cmocka_unit_test(the_session_decides_what_the_text_says),
        cmocka_unit_test(meanings_keep_their_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
