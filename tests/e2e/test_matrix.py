"""Each kind of source into each kind of target."""
import pytest

from harness import ROOT, assert_same, task_file
from harness.generator import exercise

SOURCES = ["5.7", "8.0", "8.4", "9", "mariadb"]
TARGETS = ["5.7", "8.0", "8.4", "9", "mariadb"]
QUICK = [("mariadb", "8.4", True, False), ("8.4", "mariadb", False, False)]


@pytest.mark.parametrize("ours, theirs, gtid, copy", [
    pytest.param(*row, marks=[pytest.mark.long] * (row not in QUICK)) for row in
    ((ours, theirs, gtid, copy) for ours in SOURCES for theirs in TARGETS
     for gtid, copy in ((False, False), (True, False), (True, True))
     if theirs != "5.7" or ours == "5.7")])  # later servers' histories have expression defaults
def test_random_history(new_server, cluster, ours, theirs, gtid, copy):
    source, target = new_server(ours, gtid=gtid), new_server(theirs, zone="Asia/Shanghai")
    exercise(source, target, cluster, f"{ours} {theirs} {gtid} {copy}", gtid, copy)


def test_mariadb_compression_and_its_own_types(new_server, cluster):
    source = new_server("mariadb", ["--log-bin-compress", "--log-bin-compress-min-len=10"])
    target = new_server("mariadb")
    cluster.replicate(source, target, gtid=True)
    source.sql("CREATE DATABASE d",
               "CREATE TABLE d.t (k UUID PRIMARY KEY, a INET6, body TEXT COMPRESSED, UNIQUE (a))",
               "INSERT INTO d.t VALUES (UUID(), '::1', REPEAT('ab', 500)),"
               " ('123e4567-e89b-12d3-a456-426600000000', '2001:db8::', 'short')",
               "CREATE OR REPLACE TABLE d.copy SELECT * FROM d.t",
               "CREATE OR REPLACE TABLE d.copy SELECT a, body FROM d.t",
               "SET binlog_alter_two_phase = ON", "ALTER TABLE d.t ADD n INT, ADD INDEX (n)")
    cluster.wait_synced()
    source.sql("XA START 'x'", "UPDATE d.t SET n = 1", "XA END 'x'", "XA PREPARE 'x'",
               "XA COMMIT 'x'", "DELETE FROM d.t WHERE body = 'short'",
               "DELETE FROM d.copy LIMIT 1")
    cluster.wait_synced()
    assert any("compressed" in event.kind.lower() for event in source.events())
    assert_same(source, target)


@pytest.mark.mysql
def test_tagged_gtids_and_full_row_metadata(source, target, cluster):
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, e ENUM('é','b'), n INT)")
    target.sql("CREATE DATABASE d", "CREATE TABLE d.t (n INT, e ENUM('b','é'), k INT PRIMARY KEY)")
    source.sql("SET GLOBAL binlog_row_metadata = FULL")
    cluster.replicate(source, target, gtid=True)
    source.sql("SET gtid_next = 'AUTOMATIC:first'", "INSERT INTO d.t VALUES (1, 'é', 2)")
    cluster.wait_synced()
    cluster.worker.restart()
    source.sql("SET gtid_next = 'AUTOMATIC:second'", "UPDATE d.t SET n = 3")
    cluster.wait_synced()
    assert target.sql("SELECT k, e, n FROM d.t") == [(1, "é", 3)]
    assert ":first:1:second:1" in cluster.subtask()["sync"]["syncerBinlogGtid"]


@pytest.mark.long
@pytest.mark.parametrize("flavor", ["8.0", "9"])
def test_replication_cases_on_other_versions(new_server, cluster, flavor):
    source, target = new_server(flavor), new_server(flavor, zone="Asia/Shanghai")
    cluster.replicate(source, target, gtid=True)
    for case in sorted((ROOT / "tests/replication-cases").glob("*.sql")):
        if case.stem != "statement-format":
            source.run_script(case)
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.long
def test_offsets_past_4_gib(new_server, cluster):
    """One transaction carries a file past 4 GiB, where the offsets in events wrap."""
    source, target = new_server(), new_server()
    start = source.position()
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "CREATE TABLE d.filler (k INT PRIMARY KEY, n INT, body LONGBLOB)",
               "INSERT INTO d.filler VALUES (1, 0, REPEAT('x', 16 << 20))", "BEGIN",
               *["UPDATE d.filler SET n = n + 1"] * 130,  # each logs the body twice
               "INSERT INTO d.t VALUES (1)", "COMMIT", "INSERT INTO d.t VALUES (2)")
    target.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "INSERT INTO d.t VALUES (1)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": start}, block_allow_list={
        "l": {"ignore-tables": [{"db-name": "d", "tbl-name": "filler"}]}}))
    cluster.wait_stage("Paused", timeout=600)
    position = cluster.wait_error()["failedBinlogPosition"]
    assert int(position.split(":")[1]) > 2 ** 32
    cluster.dmctl("sql-skip", "-w", cluster.worker.address, "-b", position, "test")
    cluster.worker.restart()
    cluster.wait_synced(timeout=600)
    assert target.sql("SELECT k FROM d.t") == [(1,), (2,)]
