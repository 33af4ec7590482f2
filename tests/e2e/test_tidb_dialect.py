"""The SQL that Sluice writes for TiDB, run by a MySQL that says it is one. This shows that the SQL
leaves the right rows and definitions where MySQL takes it, and nothing about TiDB itself."""
import pytest

from harness import task_file, wait_until
from harness.checking import check_alone, counts
from harness.files import SOURCE, TASK
from harness.merge import Merge

pytestmark = pytest.mark.mysql


@pytest.fixture
def logging_tidb(posing_tidb):
    target, tidb = posing_tidb(flags=["--general-log", "--log-output=TABLE"])
    target.sql("TRUNCATE mysql.general_log")
    return target, tidb


def start(cluster, source, tidb, **keys):
    cluster.create_source(source)
    cluster.start_task(task_file(tidb, {SOURCE: None}, task_mode="all", **keys))
    cluster.wait_synced()


def sent(target, pattern):
    return [row[0] for row in target.sql(
        "SELECT CONVERT(argument USING utf8mb4) FROM mysql.general_log WHERE "
        f"CONVERT(argument USING latin1) REGEXP '{pattern}' AND argument NOT LIKE '%general_log%'")]


def assert_reads_alike(source, target, *queries):
    for query in queries:
        assert target.sql(query) == source.sql(query), query


def shape(table):
    where = f"WHERE table_schema='d' AND table_name='{table}'"
    return (f"SELECT column_name, column_type, is_nullable, column_default, extra "
            f"FROM information_schema.columns {where} ORDER BY ordinal_position",
            f"SELECT index_name, non_unique, column_name, sub_part, collation, index_comment, "
            f"is_visible FROM information_schema.statistics {where} "
            f"ORDER BY index_name, seq_in_index",
            f"SELECT * FROM d.{table} ORDER BY 1")


def test_clients_read_the_same_text_and_values(source, logging_tidb, cluster):
    target, tidb = logging_tidb
    source.sql("CREATE DATABASE d CHARSET latin1",
               "CREATE TABLE d.t (k VARCHAR(9) PRIMARY KEY, g VARCHAR(9) CHARSET gbk,"
               " u TEXT CHARSET ucs2, e ENUM('é','ü'), b BIT(64), j JSON, n INT UNIQUE)",
               "CREATE TABLE d.keyless (v VARCHAR(9))", "INSERT INTO d.keyless VALUES ('é'), ('è')",
               "CREATE TABLE d.f (k INT PRIMARY KEY, v VARCHAR(9))",
               "CREATE TABLE d.bits (k BIT(64) PRIMARY KEY, n INT UNIQUE, v INT)",
               "INSERT INTO d.bits VALUES (1, 1, 1), (2, 2, 2)",
               "INSERT INTO d.t VALUES ('é€', '中', 'ж', 'é', 1, JSON_ARRAY(1.5), 1),"
               " ('x', '', '', 'ü', 2, NULL, 2)")
    start(cluster, source, tidb, expression_filter={
        "f": {"schema": "d", "table": "f", "insert-value-expr": "v = 'É'"}})
    source.sql("INSERT INTO d.f VALUES (1, 'é'), (2, 'ü')",
               "UPDATE d.bits SET v = v + 5",
               "INSERT INTO d.t VALUES ('ß', '文', 'я', 'ü', 3, NULL, 3)",
               "UPDATE d.t SET b = b + 0xAAFF, g = '字'",
               "DELETE FROM d.keyless WHERE HEX(v) = 'E8'",
               "CREATE TABLE d.c (k INT PRIMARY KEY, a CHAR(1) CHARSET utf8mb3) CHARSET utf8mb4",
               "SET NAMES latin1",  # so the two bytes of each letter are two letters
               "ALTER TABLE d.t ADD w CHAR(9) DEFAULT 'é', ADD y VARBINARY(9) DEFAULT 'é',"
               " ADD z CHAR(9) CHARSET utf8mb4 DEFAULT _utf8mb4'é'",
               "SET NAMES utf8mb4")
    cluster.wait_synced()
    assert_reads_alike(source, target, "SELECT * FROM d.t ORDER BY n", "SELECT * FROM d.keyless",
                       "SELECT * FROM d.bits ORDER BY n")
    assert target.sql("SELECT * FROM d.f") == [(2, "ü")]
    target.sql("INSERT INTO d.f VALUES (1, 'é')")
    assert "resynced" not in cluster.worker.log()
    assert target.sql("SELECT DISTINCT collation_name FROM information_schema.columns WHERE "
                      "table_schema='d' AND column_name IN ('k','g','u') AND table_name='t'") == [
        ("utf8mb4_general_ci",)]
    assert sent(target, "COLLATE utf8_general_ci.*COLLATE utf8mb4_0900_ai_ci")
    assert not sent(target, "_(latin1|gbk|ucs2)|client=.latin1")
    assert not sent(target, "VALUES[(].b.[)]|bits.*VALUES[(].k.[)]")
    assert sent(target, "`b`=437")
    assert check_alone(cluster, [source], tidb).status == 0

    # A latin1 column of TiDB gives its bytes to clients as they are.
    target.sql("ALTER TABLE d.keyless MODIFY v VARCHAR(9) CHARSET latin1")
    assert counts(check_alone(cluster, [source], tidb), "d.keyless") == (1, 1, 0)

    target.sql("ALTER TABLE d.keyless MODIFY v VARCHAR(9) CHARSET utf8mb4",
               "UPDATE d.t SET g = 'x', u = NULL, e = 'ü', j = '[]', b = 0",
               "DELETE FROM d.t WHERE n = 3", "INSERT INTO d.keyless VALUES ('ö')")
    cluster.dmctl("check-data", TASK, "--repair")
    assert_reads_alike(source, target, "SELECT * FROM d.t ORDER BY n", "SELECT * FROM d.keyless")
    assert not sent(target, "_(latin1|gbk|ucs2)")

    source.sql("UPDATE d.t SET j = JSON_ARRAY(0.12345678901234567890123) WHERE n = 1")
    wait_until(lambda: "has no DECIMAL" in str(cluster.subtask()["result"]), "the refusal")
    target.sql("UPDATE d.t SET j = '[0.12345678901234568]' WHERE n = 1")
    fix = cluster.folder / "fix.sql"
    reply = check_alone(cluster, [source], tidb, "--fix-sql", fix)
    assert counts(reply, "d.t") == (0, 0, 1) and "would be rounded" in reply.text
    assert "UPDATE" not in fix.read_text()


def test_an_alter_runs_in_steps_and_each_once(source, logging_tidb, cluster):
    target, tidb = logging_tidb
    source.sql("CREATE DATABASE d",
               "CREATE TABLE d.t (k INT PRIMARY KEY, a INT, b INT, c INT, s VARCHAR(9),"
               " KEY i (a), KEY j (b), UNIQUE u (s(3) DESC, c) COMMENT 'it''s' INVISIBLE)",
               "INSERT INTO d.t VALUES (1, 2, 3, 4, 'x')")
    start(cluster, source, tidb)

    cluster.worker.restart(SLUICE_FAULT="ddl-after-statement")
    source.sql("ALTER TABLE d.t CHANGE a b BIGINT, RENAME COLUMN b TO a, DROP c, ALGORITHM=COPY")
    for fault in ["ddl-after-intent"] + ["ddl-after-statement"] * 3 + ["ddl-before-done"]:
        cluster.worker.wait_crash()
        cluster.worker.start(SLUICE_FAULT=fault)
    cluster.worker.wait_crash()
    cluster.worker.start()
    cluster.wait_synced()
    assert_reads_alike(source, target, *shape("t"))
    steps = sent(target, "^ALTER TABLE .d...t")
    assert len(steps) == len(set(steps)) == 9, steps

    source.sql("ALTER TABLE d.t ADD INDEX (x), ADD y INT UNIQUE, ADD x INT DEFAULT 7 AFTER y,"
               " DROP INDEX i, ADD INDEX i (a, b), MODIFY s VARCHAR(20) AFTER k, LOCK=SHARED",
               "ALTER TABLE d.t RENAME INDEX i TO j, RENAME INDEX j TO i, RENAME d.n, DROP y,"
               " ADD (y INT, z INT), ALTER a SET DEFAULT 5",
               "ALTER TABLE d.n ADD FULLTEXT f (s)", "DROP INDEX f ON d.n",
               "SET explicit_defaults_for_timestamp=OFF, sql_mode=''",
               "CREATE TABLE d.s (k INT KEY, a TIMESTAMP(3), b TIMESTAMP, c TIMESTAMP NULL)",
               "ALTER TABLE d.s ADD e TIMESTAMP, ADD f TIMESTAMP FIRST",
               "SET explicit_defaults_for_timestamp=DEFAULT, sql_mode=DEFAULT")
    cluster.wait_synced()
    assert_reads_alike(source, target, *shape("n"), *shape("s"))

    # A step that is refused is taken up again, and those before it are not.
    target.sql("ALTER TABLE d.n ADD q INT")
    source.sql("ALTER TABLE d.n ADD p INT, ADD q INT")
    wait_until(lambda: "1 of its 2 steps have run" in str(cluster.subtask()["result"]), "the stop")
    target.sql("ALTER TABLE d.n DROP q")
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert_reads_alike(source, target, *shape("n"))


def types(server, table):
    return [str(row[0], "ascii") if isinstance(row[0], bytes) else row[0] for row in server.sql(
        "SELECT data_type FROM information_schema.columns WHERE table_schema='d' AND "
        f"table_name='{table}' ORDER BY ordinal_position")]


@pytest.mark.parametrize("flavor", ["8.4", *(pytest.param(flavor, marks=pytest.mark.long)
                                             for flavor in ("5.7", "mariadb"))])
def test_a_history_of_ddl_leaves_the_same_text(flavor, shared_pair, logging_tidb, cluster):
    source, (target, tidb) = shared_pair(flavor, flavor)[0], logging_tidb
    full = "REPEAT('€', 65535)"
    source.sql("CREATE DATABASE d CHARSET latin1",
               "CREATE TABLE d.t (k INT PRIMARY KEY, a TEXT, v VARCHAR(30000), s VARCHAR(9),"
               " j JSON, UNIQUE KEY (s))",
               f"INSERT INTO d.t VALUES (1, {full}, REPEAT('€', 30000), 'é', '[1]')",
               "CREATE TABLE d.u (k INT PRIMARY KEY, a TEXT, s VARCHAR(9), KEY (s)) CHARSET utf8",
               "CREATE TABLE d.h (k INT PRIMARY KEY) PARTITION BY LINEAR HASH (k) PARTITIONS 3",
               "INSERT INTO d.h VALUES (1), (2), (3), (4), (5)")
    start(cluster, source, tidb)
    target.sql("ALTER TABLE d.h PARTITION BY HASH (k) PARTITIONS 3")  # as TiDB makes it
    source.sql("CREATE TABLE d.n (k INT PRIMARY KEY, a TEXT, b TINYTEXT CHARSET utf8mb4,"
               " ts TIMESTAMP)",
               "ALTER TABLE d.t ADD b TINYTEXT, MODIFY a TEXT COMMENT 'x', ADD KEY (b(5))",
               f"INSERT INTO d.n (k, a) VALUES (1, {full})",
               "UPDATE d.t SET b = REPEAT('€', 255)",
               "ALTER TABLE d.t ADD x CHAR(2) DEFAULT x'C3A9', ADD y CHAR(2) ASCII DEFAULT 'é',"
               " ADD e ENUM(x'E9', 'b') NOT NULL, ADD g CHAR(2) CHARSET greek DEFAULT _greek x'A1'",
               "ALTER TABLE d.u CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin",
               "ALTER TABLE d.h TRUNCATE PARTITION p1")
    with source.connect() as client:
        client.query("SET NAMES sjis")
        client.query(b"ALTER TABLE d.t ADD z CHAR(9) CHARSET utf8mb4 DEFAULT '\x81\x5fn\x83\x5c'")
    cluster.wait_synced()
    rows = [f"SELECT * FROM d.{table} ORDER BY k" for table in "tnuh"]
    assert_reads_alike(source, target, *rows)
    assert types(target, "n")[1:3] == ["mediumtext", "tinytext"]
    assert types(target, "t")[1:3] == ["mediumtext", "mediumtext"]
    assert sent(target, "`u` DROP INDEX `s`") and sent(target, "`u` MODIFY COLUMN `a` MEDIUMTEXT")

    # The source keeps latin1's bytes, where the target had UTF-8's.
    source.sql("ALTER TABLE d.t MODIFY y VARBINARY(9)", "CREATE TABLE d.x (k INT PRIMARY KEY)",
               "ALTER TABLE d.h EXCHANGE PARTITION p0 WITH TABLE d.x")
    cluster.wait_synced()
    assert_reads_alike(source, target, *rows, "SELECT * FROM d.x ORDER BY k")

    cluster.dmctl("sql-replace", f"--worker={cluster.worker.address}",
                  "--sql-pattern=~(?i)ADD COLUMN `w`", TASK,
                  "ALTER TABLE d.n ADD w CHAR(1) CHARSET latin1, ADD INDEX (w)")
    source.sql("ALTER TABLE d.n ADD w CHAR(1)", "UPDATE d.n SET w = 'é'")
    cluster.wait_synced()
    assert sent(target, "ADD w CHAR.1. CHARSET utf8mb4 +COLLATE utf8mb4_general_ci$")
    assert check_alone(cluster, [source], tidb).status == 0


def test_optimistic_shards_get_converted_and_split_ddl(source, logging_tidb, cluster):
    target, tidb = logging_tidb
    merge = Merge(cluster, [source], tidb).create(
        definition="id INT PRIMARY KEY, a VARCHAR(5) CHARSET latin1 NOT NULL DEFAULT 'é',"
                   " b TINYTEXT CHARSET latin1").start(shard_mode="optimistic")
    cluster.wait_synced()
    merge.on(0, "ALTER TABLE {} MODIFY a VARCHAR(9) CHARSET latin1 DEFAULT 'é',"
                " MODIFY b TEXT CHARSET latin1, ADD c TEXT CHARSET latin1",
             "UPDATE {} SET a = 'üüüüüüü', b = REPEAT('€', 65535), c = b")
    merge.on(1, "ALTER TABLE {} MODIFY a VARCHAR(7) CHARSET latin1, MODIFY b TEXT CHARSET latin1,"
                " ADD c TEXT CHARSET latin1")
    merge.on(0, "UPDATE {} SET a = 'ü'", "ALTER TABLE {} MODIFY a VARCHAR(7) CHARSET latin1")
    cluster.wait_synced()
    # For a new shard, Sluice writes the clauses itself.
    source.sql("CREATE TABLE shop_1.part_2 (id INT PRIMARY KEY, a VARCHAR(7), b TEXT, c TEXT,"
               " p CHAR(1), q ENUM('é')) CHARSET latin1",
               "INSERT INTO shop_1.part_2 VALUES (5, 'ä', 'ö', 'ü', 'ß', 'é')")
    wait_until(lambda: target.sql("SELECT 1 FROM shop.part WHERE id = 5"), "its row", 10)
    assert target.sql("SELECT * FROM shop.part ORDER BY id") == source.sql(
        "SELECT *, NULL, NULL FROM shop_1.part_0 UNION ALL SELECT *, NULL, NULL FROM shop_1.part_1"
        " UNION ALL SELECT * FROM shop_1.part_2 ORDER BY id")
    assert sent(target, "ADD COLUMN `p`.*utf8mb4")
    assert not sent(target, "(?i)^ALTER TABLE .shop.*(latin1|, *(ADD|MODIFY))")
