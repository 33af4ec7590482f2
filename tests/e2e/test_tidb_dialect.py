"""The SQL that Sluice writes for TiDB, run by a MySQL that says it is one. This shows that the SQL
leaves the right rows and definitions where MySQL takes it, and nothing about TiDB itself."""
import pytest

from harness import task_file, wait_until
from harness.checking import check_alone, counts
from harness.files import SOURCE, TASK
from harness.proxy import Proxy

pytestmark = pytest.mark.mysql


@pytest.fixture
def target(new_server):
    return new_server(flags=["--tls-version=", "--general-log", "--log-output=TABLE"])


@pytest.fixture
def tidb(target):
    target.sql("TRUNCATE mysql.general_log", "CREATE DATABASE tidb",
               "CREATE FUNCTION tidb.v() RETURNS TEXT DETERMINISTIC RETURN '8.0.11-TiDB-v8.5.0'",
               "CREATE TABLE tidb.jobs (job_id INT, db_name TEXT, table_name TEXT, state TEXT,"
               " job_type TEXT)")
    with Proxy(target.port) as proxy:
        proxy.stand_ins = {b"VERSION()": b"tidb.v()", b"information_schema.ddl_jobs": b"tidb.jobs",
                           b"/*T! , tidb_version(), GREATEST(@@tidb_mem_quota_query, 0) */":
                               b", 'Release Version: v8.5.0', 1073741824",
                           b"for_timestamp=OFF": b"for_timestamp=ON"}
        yield proxy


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
            f"SELECT index_name, non_unique, column_name, sub_part "
            f"FROM information_schema.statistics {where} ORDER BY index_name, seq_in_index",
            f"SELECT * FROM d.{table} ORDER BY 1")


def test_clients_read_the_same_text_and_values(source, target, tidb, cluster):
    source.sql("CREATE DATABASE d CHARSET latin1",
               "CREATE TABLE d.t (k VARCHAR(9) PRIMARY KEY, g VARCHAR(9) CHARSET gbk,"
               " u TEXT CHARSET ucs2, e ENUM('é','ü'), b BIT(64), j JSON, n INT UNIQUE)",
               "CREATE TABLE d.keyless (v VARCHAR(9))", "INSERT INTO d.keyless VALUES ('é'), ('è')",
               "CREATE TABLE d.f (k INT PRIMARY KEY, v VARCHAR(9))",
               "CREATE TABLE d.bits (k BIT(64) PRIMARY KEY, n INT UNIQUE, v INT)",
               "INSERT INTO d.bits VALUES (1, 1, 1), (2, 2, 2)",
               "INSERT INTO d.t VALUES ('é€', '中', 'ж', 'é', 1, JSON_ARRAY(1.5), 1),"
               " ('x', '', '', 'ü', 2, NULL, 2)")
    cluster.create_source(source)
    cluster.start_task(task_file(tidb, {SOURCE: None}, task_mode="all", expression_filter={
        "f": {"schema": "d", "table": "f", "insert-value-expr": "v = 'É'"}}))
    cluster.wait_synced()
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

    source.sql("UPDATE d.t SET j = JSON_ARRAY(0.12345678901234567890123) WHERE n = 1")
    wait_until(lambda: "has no DECIMAL" in str(cluster.subtask()["result"]), "the refusal")


def test_an_alter_runs_in_steps_and_each_once(source, target, tidb, cluster):
    source.sql("CREATE DATABASE d",
               "CREATE TABLE d.t (k INT PRIMARY KEY, a INT, b INT, c INT, s VARCHAR(9),"
               " KEY i (a), KEY j (b), UNIQUE u (s(3), c))",
               "INSERT INTO d.t VALUES (1, 2, 3, 4, 'x')")
    cluster.create_source(source)
    cluster.start_task(task_file(tidb, {SOURCE: None}, task_mode="all"))
    cluster.wait_synced()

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
