"""Rows into targets that differ from the source: by design, by drift, or by a skipped DDL."""
import pytest

from harness import assert_same, task_file
from harness.files import SOURCE


def start_with(cluster, source, target, ours, theirs, *rows, **keys):
    """Each side gets its own d.t, with the same rows, before the task's start."""
    source.sql("CREATE DATABASE d", f"CREATE TABLE d.t {ours}", *rows)
    target.sql("CREATE DATABASE d", f"CREATE TABLE d.t {theirs}", *rows)
    cluster.replicate(source, target, **keys)


def in_one_batch(cluster, source, *statements):
    cluster.dmctl("pause-task", "test")
    source.sql(*statements)
    cluster.dmctl("resume-task", "test")


KEYED = "(k INT AUTO_INCREMENT PRIMARY KEY, u INT UNIQUE, v INT)"
TWO_ROWS = "INSERT INTO d.t (k, u, v) VALUES (1, 1, 0), (2, 2, 0)"


@pytest.mark.parametrize("drift, change, named", [
    ("DELETE FROM d.t WHERE k = 2", "UPDATE d.t SET v = 5 WHERE k = 2", "`k`=2"),
    ("DELETE FROM d.t WHERE k = 2", "DELETE FROM d.t WHERE k = 2", "`k`=2"),
    ("INSERT INTO d.t VALUES (3, 9, 9)", "INSERT INTO d.t VALUES (3, 3, 0)", "`k`=3"),
    ("UPDATE d.t SET k = 7 WHERE k = 2", "UPDATE d.t SET v = 5 WHERE k = 2", "`k`=2"),
], ids=["update", "delete", "insert", "unique-twin"])
def test_drift_stops_at_its_row_with_all_before_it_applied(source, target, cluster, drift, change,
                                                           named):
    start_with(cluster, source, target, KEYED, KEYED, TWO_ROWS)
    target.sql(drift)
    before = target.sql("SELECT * FROM d.t")
    inserts = [f"INSERT INTO d.t VALUES ({k}, {k}, 0)" for k in range(100, 500)]
    in_one_batch(cluster, source, *inserts[:300], change, *inserts[300:])

    error = cluster.wait_error()
    assert named in error["msg"] and "`d`.`t`" in error["msg"]
    assert target.sql("SELECT * FROM d.t WHERE k < 100") == before
    assert target.sql("SELECT COUNT(*), MAX(k) FROM d.t WHERE k >= 100") == [(300, 399)]
    cluster.dmctl("resume-task", "--overwrite", "test")
    cluster.wait_synced()
    assert_same(source, target)

    target.sql("DELETE FROM d.t WHERE k = 1")
    source.sql("DELETE FROM d.t WHERE k = 1")
    assert "`k`=1" in cluster.wait_error()["msg"]


def test_tables_tied_by_foreign_keys_share_statements(source, target, cluster):
    child = ("CREATE TABLE d.child (k INT PRIMARY KEY, t INT, up INT, v INT,"
             " FOREIGN KEY (t) REFERENCES d.t (k) ON DELETE CASCADE ON UPDATE CASCADE,"
             " FOREIGN KEY (up) REFERENCES d.child (k) ON DELETE SET NULL)")
    start_with(cluster, source, target, KEYED, KEYED, TWO_ROWS, child)
    statements = []
    for k in range(10, 310):
        up = "(SELECT k FROM (SELECT MAX(k) AS k FROM d.child) AS last)"
        statements += [f"INSERT INTO d.t VALUES ({k}, {k}, 0)",
                       f"INSERT INTO d.child VALUES ({k}, {k}, {up}, 0)",
                       f"UPDATE d.t SET v = v + 1 WHERE k IN (1, {k})",
                       f"UPDATE d.child SET v = {k} WHERE k >= {k - 1}"]
        if k % 50 == 0:
            statements += [f"DELETE FROM d.t WHERE k = {k - 1}",
                           f"UPDATE d.t SET k = -k WHERE k = {k}"]

    def writes():
        counters = "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_insert', 'Com_update')"
        return sum(int(count) for _, count in target.sql(counters))

    before = writes()
    in_one_batch(cluster, source, *statements)
    cluster.wait_synced()
    assert_same(source, target)
    assert writes() - before < len(statements) / 4

    target.sql("DELETE FROM d.child WHERE k = 309")
    in_one_batch(cluster, source, "UPDATE d.child SET v = -1")
    assert "`k`=309" in cluster.wait_error()["msg"]


def test_safe_mode_overwrites_without_cascading(source, target, cluster):
    child = ("CREATE TABLE d.child (k INT PRIMARY KEY, t INT,"
             " FOREIGN KEY (t) REFERENCES d.t (k) ON DELETE CASCADE ON UPDATE CASCADE)")
    start_with(cluster, source, target, KEYED, KEYED, TWO_ROWS, child,
               "INSERT INTO d.child VALUES (1, 1), (2, 2)", syncers={"s": {"safe-mode": True}})
    target.sql("INSERT INTO d.t VALUES (3, 9, 9)")
    source.sql("INSERT INTO d.t VALUES (3, 3, 0)", "UPDATE d.t SET v = 1",
               "UPDATE d.t SET k = 20 WHERE k = 2")
    cluster.wait_synced()
    assert_same(source, target)


def test_columns_that_only_the_target_has_survive_key_changes(source, target, cluster):
    start_with(cluster, source, target, KEYED,
               "(own INT DEFAULT 0, v BIGINT, u INT UNIQUE, k INT PRIMARY KEY)", TWO_ROWS,
               "INSERT INTO d.t (k, u, v) VALUES (3, 3, 0)")
    target.sql("UPDATE d.t SET own = k")
    in_one_batch(cluster, source, "UPDATE d.t SET u = 10 WHERE k = 1",
                 "UPDATE d.t SET k = 20, u = 1 WHERE k = 2", "UPDATE d.t SET v = 7 WHERE k = 3")
    cluster.wait_synced()
    assert_same(source, target, definitions=False)
    assert target.sql("SELECT k, own FROM d.t ORDER BY k") == [(1, 1), (3, 3), (20, 2)]


IN_ORDER = "(k INT PRIMARY KEY, a INT, b INT)"
SWAPPED = "(k INT PRIMARY KEY, b INT, a INT)"


def start_behind(cluster, source, target, theirs, *backlog):
    """The backlog's DDL keeps the task from reading the source's definition at its start."""
    source.sql("CREATE DATABASE d", f"CREATE TABLE d.t {IN_ORDER}")
    target.sql("CREATE DATABASE d", f"CREATE TABLE d.t {theirs}")
    position = source.position()
    source.sql(*backlog)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: position}))


@pytest.mark.parametrize("theirs, ahead", [(SWAPPED, "CREATE INDEX i ON d.t (a)"),
                                           (IN_ORDER, "ALTER TABLE d.t MODIFY a INT AFTER b")])
def test_first_definition_when_both_sides_fit(source, target, cluster, theirs, ahead):
    start_behind(cluster, source, target, theirs, "INSERT INTO d.t VALUES (1, 2, 3)", ahead)
    cluster.wait_synced()
    assert target.sql("SELECT a, b FROM d.t") == [(2, 3)]


def test_first_definition_that_neither_side_shows_is_asked_for(source, target, cluster):
    start_behind(cluster, source, target, SWAPPED, "INSERT INTO d.t VALUES (1, 2, 3)",
                 "ALTER TABLE d.t ADD c INT")
    assert "another order" in cluster.wait_error()["msg"]
    cluster.dmctl("binlog-schema", "update", "-s", "source-1", "test", "d", "t",
                  cluster.write("t.sql", f"CREATE TABLE t {IN_ORDER}"))
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target, definitions=False)


@pytest.mark.parametrize("opening, closing", [
    pytest.param(["SET binlog_transaction_compression = ON", "BEGIN"], ["COMMIT"],
                 marks=pytest.mark.mysql, id="compressed"),
    pytest.param(["XA START 'x'"], ["XA END 'x'", "XA PREPARE 'x'", "XA COMMIT 'x'"], id="xa")])
def test_operator_takes_one_of_the_events_that_share_a_position(source, target, cluster, opening,
                                                                closing):
    start_with(cluster, source, target, KEYED, KEYED)
    target.sql("INSERT INTO d.t VALUES (2, 2, 0), (4, 4, 0)")
    source.sql(*opening, *(f"INSERT INTO d.t VALUES ({k}, {k}, 0)" for k in range(1, 6)), *closing)
    for command, *sql in ["sql-skip"], ["sql-replace", "UPDATE d.t SET v = v + 1 WHERE k = 4"]:
        position = cluster.wait_error()["failedBinlogPosition"]
        cluster.dmctl(command, "-w", cluster.worker.address, "-b", position, "test", *sql)
        cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert target.sql("SELECT k, v FROM d.t") == [(1, 0), (2, 0), (3, 0), (4, 1), (5, 0)]


def test_new_table_is_read_in_the_character_set_of_the_sources_schema(new_server, target, cluster):
    source = new_server("mariadb")  # which does not log character sets with rows
    source.sql("CREATE DATABASE d CHARACTER SET utf8mb4")
    target.sql("CREATE DATABASE d CHARACTER SET latin1")
    cluster.replicate(source, target)
    source.sql("CREATE TABLE d.t (v TEXT)", "INSERT INTO d.t VALUES ('é')")
    cluster.wait_synced()
    assert target.value("SELECT v FROM d.t") == "é"


def test_memory_table_is_emptied_when_the_source_restarts(source, target, cluster):
    start_with(cluster, source, target, f"{KEYED} ENGINE = MEMORY", f"{KEYED} ENGINE = MEMORY",
               TWO_ROWS)
    source.sql("SET binlog_format = STATEMENT", "DELETE FROM `d`.`t`")  # as 5.7 logs it
    cluster.wait_synced()
    assert target.sql("SELECT * FROM d.t") == []


def test_what_the_binlog_cannot_carry_is_warned_of(source, target, cluster):
    dated = "(k INT PRIMARY KEY, up INT, at TIMESTAMP NULL, day DATE AS (DATE(at)) STORED)"
    start_with(cluster, source, target, dated, dated)
    cluster.dmctl("sql-skip", "-w", cluster.worker.address, "--sql-pattern=~FOREIGN", "test")
    source.sql("INSERT INTO d.t (k) VALUES (1)",
               "ALTER TABLE d.t ADD FOREIGN KEY (up) REFERENCES d.t (k) ON DELETE CASCADE")
    cluster.wait_synced()
    skipped, = cluster.subtask()["sync"]["warnings"]
    assert "skipped the DDL" in skipped
    source.sql("DELETE FROM d.t")
    assert "cascades to `d`.`t`" in cluster.wait_error()["msg"]


def test_text_and_members_keep_their_meaning(source, target, cluster):
    start_with(cluster, source, target,
               "(k VARCHAR(9) PRIMARY KEY, e ENUM('a','b'), s SET('x','y','z')) CHARSET latin1",
               "(k VARCHAR(9) PRIMARY KEY, e ENUM('b','a'), s SET('z','x','y')) CHARSET utf8mb4")
    source.sql("INSERT INTO d.t VALUES ('é', 'a', 'x'), ('€', 'b', 'x,y')")
    cluster.wait_synced()
    source.sql("UPDATE d.t SET s = 'z' WHERE k = 'é'")
    cluster.wait_synced()
    assert sorted(target.sql("SELECT * FROM d.t")) == [("é", "a", "z"), ("€", "b", "x,y")]


@pytest.mark.parametrize("ours, theirs, fits, too_much", [
    ("DECIMAL(8,3)", "DECIMAL(8,1)", "1.5", "1.55"),
    ("DATETIME(6)", "DATETIME", "'2020-01-01 10:00:00'", "'2020-01-01 10:00:00.25'"),
    ("DOUBLE", "FLOAT", "0.5", "0.1"),
    ("DOUBLE", "DECIMAL(9,2)", "1.1", "1.23456"),
    ("BIGINT", "DOUBLE", "9007199254740992", "9007199254740993"),
    ("VARCHAR(9)", "VARCHAR(3)", "'ab '", "'ab   '"),
    ("VARCHAR(9)", "INT", "'12'", "'1.5'"),
    ("VARCHAR(9)", "VARCHAR(2)", "'ab'", "'abc'"),
])
def test_value_that_the_target_would_change_stops(source, target, cluster, ours, theirs, fits,
                                                  too_much):
    start_with(cluster, source, target, f"(k INT PRIMARY KEY, v {ours})",
               f"(k INT PRIMARY KEY, v {theirs})")
    source.sql(f"INSERT INTO d.t VALUES (1, {fits})", f"INSERT INTO d.t VALUES (2, {too_much})")
    assert "`k`=2" in cluster.wait_error()["msg"]
    assert target.sql("SELECT k FROM d.t") == [(1,)]
    target.sql(f"ALTER TABLE d.t MODIFY v {ours}")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target)


def test_unlogged_ddl_stops_and_offers_binlog_schema(source, target, cluster):
    start_with(cluster, source, target, KEYED, KEYED)
    source.sql("INSERT INTO d.t VALUES (1, 1, 1)")
    cluster.wait_synced()
    source.sql("SET sql_log_bin = 0", "ALTER TABLE d.t ADD w INT FIRST")
    source.sql("INSERT INTO d.t VALUES (5, 2, 2, 2)")
    (command,) = (line for line in cluster.wait_error()["hint"].splitlines()
                  if line.startswith("binlog-schema"))
    cluster.dmctl(*command.split())
    cluster.dmctl("resume-task", "test")
    assert "no column `w`" in cluster.wait_error()["msg"]
    target.sql("ALTER TABLE d.t ADD w INT FIRST")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target)


def test_trigger_on_the_target_sees_every_change_in_order(source, target, cluster):
    start_with(cluster, source, target, KEYED, KEYED, TWO_ROWS)
    target.sql("CREATE TABLE d.seen (n INT AUTO_INCREMENT PRIMARY KEY, v INT)",
               "CREATE TRIGGER d.watch AFTER UPDATE ON d.t FOR EACH ROW"
               " INSERT INTO d.seen (v) VALUES (NEW.v)")
    in_one_batch(cluster, source, *(f"UPDATE d.t SET v = {v} WHERE k = {v % 2 + 1}"
                                    for v in range(1, 6)))
    cluster.wait_synced()
    assert target.sql("SELECT v FROM d.seen ORDER BY n") == [(v,) for v in range(1, 6)]


def test_prepared_xa_waits_for_its_commit_through_a_restart(source, target, cluster):
    start_with(cluster, source, target, KEYED, KEYED, TWO_ROWS)
    with source.connect() as branch, branch.cursor() as cursor:
        for statement in ("XA START 'x'", "UPDATE d.t SET v = 1 WHERE k = 1", "XA END 'x'",
                          "XA PREPARE 'x'"):
            cursor.execute(statement)
        source.sql("UPDATE d.t SET v = 2 WHERE k = 2")
        cluster.wait_synced()
        assert target.sql("SELECT v FROM d.t ORDER BY k") == [(0,), (2,)]
        cluster.worker.restart()
        cursor.execute("XA COMMIT 'x'")
    cluster.wait_synced()
    assert_same(source, target)
    assert target.value("SELECT COUNT(*) FROM dm_meta.sluice_kept_event"
                        " WHERE label LIKE 'xa %'") == 0


def test_task_continues_from_dms_checkpoint_in_safe_mode(source, target, cluster):
    source.sql("CREATE DATABASE d", f"CREATE TABLE d.t {KEYED}")
    flushed = source.position()
    source.sql(TWO_ROWS, "INSERT INTO d.t VALUES (3, 3, 3)")
    target.sql("CREATE DATABASE d", f"CREATE TABLE d.t {KEYED}", TWO_ROWS,
               "CREATE DATABASE dm_meta",
               "CREATE TABLE dm_meta.test_syncer_checkpoint (id VARCHAR(32), cp_schema CHAR(128),"
               " cp_table CHAR(128), binlog_name CHAR(128), binlog_pos INT, is_global BOOL)",
               "INSERT INTO dm_meta.test_syncer_checkpoint VALUES ('source-1', '', '',"
               f" '{flushed.file.replace('.', '|000003.')}', {flushed.offset}, 1)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": source.position()}))
    cluster.wait_synced()
    assert_same(source, target)

    target.sql("INSERT INTO d.t VALUES (4, 4, 4)")
    source.sql("INSERT INTO d.t VALUES (4, 4, 0)")
    assert "1062" in cluster.wait_error()["msg"]


def test_generated_column_takes_a_row_from_a_lax_session(source, target, cluster):
    table = "(k INT PRIMARY KEY, s VARCHAR(9), n INT AS (CAST(s AS UNSIGNED)) STORED)"
    start_with(cluster, source, target, table, table)
    source.sql("SET sql_mode = ''", "INSERT INTO d.t (k, s) VALUES (1, '12ab')")
    cluster.wait_synced()
    assert_same(source, target)


def test_session_variables_reach_the_copy_and_the_syncer(source, target, cluster):
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "INSERT INTO d.t VALUES (1)")
    target.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, seen INT)",
               "CREATE TRIGGER d.x BEFORE INSERT ON d.t FOR EACH ROW"
               " SET NEW.seen = @@div_precision_increment")
    task = task_file(target, {"source-1": None}, task_mode="all")
    task["target-database"]["session"] = {"div_precision_increment": 9}
    cluster.create_source(source)
    cluster.start_task(task)
    cluster.wait_synced()
    source.sql("INSERT INTO d.t VALUES (2)")
    cluster.wait_synced()
    assert target.sql("SELECT k, seen FROM d.t ORDER BY k") == [(1, 9), (2, 9)]


def test_all_ties_are_read_again_only_after_ddl_that_may_change_them(source, target, cluster):
    start_with(cluster, source, target, KEYED, KEYED, TWO_ROWS)

    def scans(*statements):
        target.sql("SET sql_log_bin = 0", "TRUNCATE mysql.general_log",
                   "SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
        try:
            source.sql("USE d", *statements)
            cluster.wait_synced()
        finally:
            target.sql("SET GLOBAL general_log = 0, GLOBAL log_output = DEFAULT")
        return target.value("SELECT COUNT(*) FROM mysql.general_log"
                            " WHERE argument LIKE 'SELECT constraint_schema%'")

    assert scans("UPDATE t SET v = 1") == 1
    assert scans("CREATE TABLE u (k INT)", "INSERT INTO u VALUES (1)", "ALTER TABLE u ADD v INT",
                 "INSERT INTO u VALUES (2, 2)") == 0
    assert scans("ALTER TABLE u ADD FOREIGN KEY (k) REFERENCES t (k) ON DELETE CASCADE",
                 "DELETE FROM t WHERE k = 1") == 1
    assert scans("RENAME TABLE t TO parent", "DELETE FROM parent") == 1
    assert_same(source, target)
