"""What Sluice does differently for TiDB, against a MySQL that passes for one.
This shows that those paths run, and nothing about TiDB itself."""
import re
import signal

import pytest

from harness import assert_same, source_file, task_file, wait_until
from harness.files import SOURCE, TASK
from harness.load import Load, create_bank, writers
from harness.merge import Merge, alters_run

pytestmark = pytest.mark.mysql


def start(cluster, source, address, **keys):
    cluster.create_source(source)
    task = task_file(address, {SOURCE: None}, task_mode="all", **keys)
    task["target-database"]["session"] = {"tidb_txn_mode": "optimistic"}
    cluster.start_task(task)
    cluster.wait_synced()


def named_locks(server):
    return server.sql("SELECT object_name FROM performance_schema.metadata_locks"
                      " WHERE object_type = 'USER LEVEL LOCK'")


def test_a_ddl_job_that_outlives_its_connection_is_waited_for(source, posing_tidb, cluster):
    target, tidb = posing_tidb()
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "INSERT INTO d.t VALUES (1)")
    start(cluster, source, tidb)
    assert "writing with INSERT" in cluster.worker.log()
    assert target.sql("SELECT DISTINCT variable_value FROM"
                      " performance_schema.user_variables_by_thread"
                      " WHERE variable_name = 'tidb_txn_mode'") == [(b"pessimistic",)]

    cluster.worker.restart(SLUICE_FAULT="ddl-after-intent")
    source.sql("ALTER TABLE d.t ADD n INT", "INSERT INTO d.t VALUES (2, 2)")
    cluster.worker.wait_crash()
    target.sql("INSERT INTO tidb.jobs VALUES (6, 'd', 't', 'done', 'add index /* subjob */'),"
               " (7, 'd', 't', 'running', 'add column'), (8, 'd', 'other', 'running', '')")
    cluster.worker.start()
    wait_until(lambda: "DDL job 7" in str(cluster.subtask()["result"]), "the wait to show")
    target.sql("ALTER TABLE d.t ADD n INT",
               "UPDATE tidb.jobs SET state = 'synced' WHERE job_id = 7")

    # The parent's delete cascades into another database, which holds its key until then.
    source.sql("CREATE DATABASE e", "CREATE TABLE e.child (k INT PRIMARY KEY, p INT,"
               " FOREIGN KEY (p) REFERENCES d.t (k) ON DELETE CASCADE)",
               "INSERT INTO e.child VALUES (1, 1)", "BEGIN", "DELETE FROM d.t WHERE k = 1",
               "INSERT INTO d.t VALUES (1, 5)", "INSERT INTO e.child VALUES (1, 2)", "COMMIT")
    cluster.wait_synced()
    assert_same(source, target, ["d", "e"])

    target.sql("UPDATE d.t SET n = 6 WHERE k = 1")
    reply = cluster.dmctl("check-data", TASK, check=False)
    assert len(reply["tables"]) == 2 and len(reply["findings"]) == 1
    assert target.value("SELECT COUNT(*) FROM dm_meta.sluice_check_finding") == 3
    stored = cluster.dmctl("check-status", TASK, 1, check=False).json
    stored = stored.get("check", stored)
    assert (stored["tables"], stored["findings"]) == (reply["tables"], reply["findings"])


def test_a_pause_ends_ddl_that_waits_for_a_lock(source, posing_tidb, cluster):
    target, tidb = posing_tidb()
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)")
    start(cluster, source, tidb)
    with target.connect() as reader:
        reader.query("BEGIN")
        reader.query("SELECT * FROM d.t")
        target.sql(f"INSERT INTO tidb.holders VALUES ('d', 't', {reader.thread_id()})")
        source.sql("ALTER TABLE d.t ADD n INT", "INSERT INTO d.t VALUES (1, 1)")
        wait_until(lambda: f"held by connection {reader.thread_id()}" in str(cluster.subtask()),
                   "the holder to be named")
        cluster.dmctl("pause-task", TASK)
        cluster.wait_stage("Paused", timeout=5)
        wait_until(lambda: not target.sql("SELECT 1 FROM information_schema.processlist"
                                          " WHERE info LIKE 'ALTER%'"), "the ALTER to be ended")
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert_same(source, target, ["d"])


def test_a_cascade_stops_where_foreign_keys_are_only_listed(source, posing_tidb, cluster):
    _, tidb = posing_tidb(version="6.5.0")
    tidb.stand_ins[b"'A' COLLATE utf8mb4_general_ci"] = b"'A' COLLATE utf8mb4_bin"
    files = (cluster.write("task.yaml", task_file(tidb, {SOURCE: None}, task_mode="all")),
             cluster.write("source.yaml", source_file(source)))
    assert "compares all text by its bytes" in cluster.refused("check-task", *files)["msg"]
    del tidb.stand_ins[b"'A' COLLATE utf8mb4_general_ci"]
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "CREATE TABLE d.child (k INT PRIMARY KEY,"
               " FOREIGN KEY (k) REFERENCES d.t (k) ON DELETE CASCADE)",
               "INSERT INTO d.t VALUES (1)", "INSERT INTO d.child VALUES (1)")
    start(cluster, source, tidb)
    source.sql("DELETE FROM d.t")
    assert "cascades to" in str(cluster.wait_error())


def test_former_owners_are_ended_without_named_locks(source, posing_tidb, cluster):
    target, tidb = posing_tidb()
    create_bank(source)
    start(cluster, source, tidb)
    with writers(source, pause=0.002) as load:
        load.wait_for(20)
        assert not named_locks(target)
        cluster.worker.restart(SLUICE_FAULT="lane-before-commit:3")
        cluster.worker.wait_crash()
        # After a restart of the target, a stored ID may be anybody's.
        with target.connect() as stranger:
            target.sql(f"UPDATE dm_meta.sluice_kept_event SET event = '{stranger.thread_id()}"
                       " elsewhere:1' WHERE label LIKE 'sluice:%'")
            cluster.worker.start()
            load.wait_for(20)
            cluster.wait_synced()
            stranger.ping(reconnect=False)

        # It freezes with its progress row locked.
        old = cluster.worker
        with tidb.holding(b"COMMIT$") as held:
            wait_until(held.is_set, "a commit")
            old.send(signal.SIGSTOP)
            (locker,), *_ = target.sql("SELECT trx_mysql_thread_id FROM"
                                       " information_schema.innodb_trx WHERE trx_rows_modified")
            tidb.stop_holding()
            cluster.add_worker()
            cluster.dmctl("transfer-source", SOURCE, cluster.workers[1].name, check=False)
            wait_until(lambda: not target.sql("SELECT 1 FROM information_schema.processlist"
                                              f" WHERE id = {locker}"), "its connection to end")
        old.send(signal.SIGCONT)
        load.wait_for(20)
    cluster.wait_synced()
    assert_same(source, target, ["bank"])


def test_a_large_transaction_is_committed_in_pieces_once(source, posing_tidb, cluster):
    target, tidb = posing_tidb(memory_quota=16 * 100_000)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.keyless (n INT, pad TEXT)",
               "CREATE TABLE d.t (k INT PRIMARY KEY, pad LONGBLOB)")
    start(cluster, source, tidb)
    rows = ("WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 900)"
            " SELECT n, REPEAT('x', 1000) pad FROM s")

    def crash_between_pieces(table, *statements):
        cluster.worker.restart(SLUICE_FAULT="piece-committed:2")
        source.sql(*statements)
        cluster.worker.wait_crash()
        if table:
            assert 0 < target.value(f"SELECT COUNT(*) FROM {table}") < 900
        cluster.worker.start(SLUICE_FAULT="piece-committed:2")
        cluster.worker.wait_crash()
        cluster.worker.start()
        cluster.wait_synced()
        assert_same(source, target, ["d"])

    crash_between_pieces("d.keyless", f"INSERT INTO d.keyless {rows}")
    assert "committed in pieces" in str(cluster.subtask()["sync"]["warnings"])
    crash_between_pieces("d.made", f"CREATE TABLE d.made {rows}")
    crash_between_pieces(None, "XA START 'x'", f"INSERT INTO d.keyless {rows}",
                         "INSERT INTO d.t VALUES (0, REPEAT('y', 2500000))", "XA END 'x'",
                         "XA PREPARE 'x'")
    assert target.value("SELECT MAX(LENGTH(event)) FROM dm_meta.sluice_kept_event") == 1 << 20
    crash_between_pieces(None, "XA COMMIT 'x'")

    # A row that the target refuses stops the task between pieces.
    target.sql("INSERT INTO d.t VALUES (700, 'in the way')")
    source.sql(f"INSERT INTO d.t {rows}")
    assert "700" in str(cluster.wait_error())
    target.sql("DELETE FROM d.t WHERE k = 700")
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert_same(source, target, ["d"])
    assert not target.sql("SELECT label FROM dm_meta.sluice_kept_event"
                          " WHERE label LIKE 'pieces%' OR label LIKE 'xa%'")


def test_shards_merge(source, second_source, posing_tidb, cluster):
    target, tidb = posing_tidb(memory_quota=16 * 100_000)
    merge = Merge(cluster, [source, second_source], tidb).create().start()
    merge.target = target
    cluster.wait_synced()
    with merge.writers(source), merge.writers(second_source):
        merge.on(0, "ALTER TABLE {} ADD c INT")
        merge.wait_parked(1)
    merge.on(0, "INSERT INTO {} (id) WITH RECURSIVE s (n) AS (SELECT 100 UNION ALL"
             " SELECT n + 1 FROM s WHERE n < 999) SELECT n FROM s")
    # The target loses a commit of a catch-up just before the handover, which has two proofs.
    with tidb.holding(b"(?s)HAVING commits.*HAVING commits") as held:
        merge.on_all("ALTER TABLE {} ADD c INT", first=1)
        wait_until(held.is_set, "a handover")
        target.sql("UPDATE dm_meta.sluice_progress SET sequence = sequence - 1"
                   " WHERE source_id LIKE 'shard/%' AND lane = 0 AND sequence > 0")
    wait_until(lambda: "not what it has committed" in str(cluster.logs()), "it to be refused")
    merge.assert_merged()
    wait_until(lambda: not named_locks(target), "the shards' lock to be released")


@pytest.mark.long
def test_a_frozen_holder_of_the_shards_lock_is_ended(source, second_source, posing_tidb, cluster):
    target, tidb = posing_tidb()
    merge = Merge(cluster, [source, second_source], tidb).create(each=1).start()
    merge.target = target
    cluster.wait_synced()
    with tidb.holding(b"RELEASE_LOCK") as held:
        merge.on(0, "ALTER TABLE {} ADD c INT")
        wait_until(held.is_set, "the lock to be held")
        tidb.stop_holding()
        merge.on(1, "ALTER TABLE {} ADD c INT")
        wait_until(lambda: "keeps the lock" in str(cluster.logs()), "the holder to be found")
        wait_until(lambda: alters_run(target) or not named_locks(target), "the lock to be free")
    merge.assert_merged()


@pytest.mark.long
def test_a_copy_waits_while_others_keep_the_cluster_busy(source, posing_tidb, cluster):
    target, tidb = posing_tidb()
    create_bank(source)
    cluster.create_source(source)
    with Load(target, lambda cursor, _: cursor.execute("DO SLEEP(1)"), 4, pause=0, seed=0):
        cluster.start_task(task_file(tidb, {SOURCE: None}, task_mode="all",
                                     throttle={"busy-threads": 2}))
        wait_until(lambda: "busy" in str(cluster.subtask()), "the copy to back off", 20)
    cluster.wait_synced()
    assert_same(source, target, ["bank"])


@pytest.mark.long
def test_cutover_rebases_auto_random_and_waits_only_so_long(source, posing_tidb, cluster):
    target, tidb = posing_tidb()
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k BIGINT PRIMARY KEY AUTO_INCREMENT)",
               "INSERT INTO d.t VALUES (41)")
    target.sql("CREATE DATABASE d",
               "CREATE TABLE d.t (k BIGINT PRIMARY KEY) COMMENT 'PK_AUTO_RANDOM_BITS=5'")
    start(cluster, source, tidb)
    source.sql("SET GLOBAL super_read_only = ON")
    accept = re.findall(r"--accept \w+", cluster.dmctl("cutover", TASK, check=False).text)[0]
    cutover = ["cutover", TASK, *accept.split()]
    with target.connect() as reader:
        reader.query("BEGIN")
        reader.query("SELECT * FROM d.t")
        assert "Lock wait timeout" in cluster.dmctl(*cutover, check=False).text
        wait_until(lambda: not target.sql("SELECT 1 FROM information_schema.processlist"
                                          " WHERE info LIKE 'ALTER%'"), "the ALTER to be ended")
    assert [int(counter["to"]) for counter in cluster.dmctl(*cutover)["counters"]] == [42]
