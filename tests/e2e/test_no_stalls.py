"""Sluice holds up no application, and leaves nothing running on a server."""
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import assert_same, source_file, wait_until
from harness.load import Load, create_bank, writers
from harness.server import PASSWORD, USER
from test_copy import copy_task, numbers

pytestmark = pytest.mark.mysql

RENEWING = {"max-snapshot-age": "1ms"}


def counter(server, name):
    return int(server.sql(f"SHOW GLOBAL STATUS LIKE '{name}'")[0][1])


def lock_counts(server):
    return counter(server, "Com_flush"), counter(server, "Com_lock_tables")


def snapshots(cluster):
    return cluster.worker.log().count("copying from a snapshot")


def copy_under(load, cluster, source, target, mode="all", **dumper):
    with load:
        load.wait_for(20)
        cluster.start_task(copy_task(target, mode, **RENEWING, **dumper))
        wait_until(lambda: "objects are left out" in cluster.worker.log() or cluster.errors()
                   or cluster.subtask()["stage"] == "Paused", "the copy to end", 120)
        assert cluster.subtask()["stage"] != "Paused", cluster.subtask()
    cluster.wait_synced()


@pytest.mark.tsan
@pytest.mark.parametrize("flavor, gtid", [
    (None, True), ("8.4", False), pytest.param("5.7", False, marks=pytest.mark.long),
    pytest.param("mariadb", True, marks=pytest.mark.long)])
def test_a_busy_source_is_copied_with_no_lock(source, target, new_server, cluster, flavor, gtid):
    # Each commit takes a while, so that some always lie between the binlog and the snapshot.
    slow = ["--sync-binlog=1", "--binlog-group-commit-sync-delay=500"] * (flavor != "mariadb")
    source = new_server(flavor, flags=slow, gtid=gtid) if flavor else source
    create_bank(source)
    account = f"reader@'{source.host}'"
    source.sql("SET sql_log_bin = 0", f"CREATE USER {account} IDENTIFIED BY '{PASSWORD}'",
               f"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account}")
    try:
        cluster.create_source(source, **{"from": {**source_file(source)["from"], "user": "reader"}})
        before = lock_counts(source)
        with source.connect() as report:
            report.cursor().execute("BEGIN")
            report.cursor().execute("SELECT COUNT(*) FROM bank.account")
            copy_under(writers(source, threads=6), cluster, source, target, rows=150)
        assert lock_counts(source) == before
    finally:
        source.sql("SET sql_log_bin = 0", f"DROP USER {account}")
    assert snapshots(cluster) >= 4 and "starts again" not in cluster.worker.log()
    assert_same(source, target)


def family_step(cursor, rng):
    key, other = rng.randrange(1, 200), rng.randrange(1, 200)
    cursor.execute(f"SET binlog_row_image = {rng.choice(['FULL', 'MINIMAL'])!r}")
    cursor.execute(rng.choice([
        f"REPLACE INTO d.shop VALUES ({key}, 0)", f"DELETE FROM d.sale WHERE k = {key}",
        f"UPDATE d.shop SET n = n + 1 WHERE k = {key}",
        f"INSERT IGNORE INTO d.sale VALUES ({key}, {other})",
        f"INSERT IGNORE INTO d.line VALUES ({other}, {key % 3}, 1)",
        f"UPDATE d.line SET n = n + 1 WHERE sale = {key}"]))


def test_cascades_and_partial_images_between_snapshots(source, target, cluster):
    source.sql("CREATE DATABASE d", "USE d", "CREATE TABLE shop (k INT PRIMARY KEY, n INT)",
               "CREATE TABLE sale (k INT PRIMARY KEY, shop INT, FOREIGN KEY (shop) REFERENCES"
               " shop (k) ON DELETE SET NULL ON UPDATE CASCADE)",
               "CREATE TABLE line (sale INT, k INT, n INT, PRIMARY KEY (sale, k),"
               " FOREIGN KEY (sale) REFERENCES sale (k) ON DELETE CASCADE ON UPDATE CASCADE)",
               f"INSERT INTO shop SELECT n, 0 FROM {numbers(200)}",
               f"INSERT INTO sale SELECT n, 201 - n FROM {numbers(200)}",
               "INSERT INTO line SELECT k, k % 3, 0 FROM sale")
    cluster.create_source(source)
    copy_under(Load(source, family_step, 3, 0.002, 0), cluster, source, target, rows=30)
    log = cluster.worker.log()
    assert snapshots(cluster) >= 6 and "starts again" not in log and "stays open" not in log
    assert_same(source, target)


def test_merged_shards_between_snapshots(merge):
    merge.create(each=3)
    for shard in range(len(merge.shards)):
        merge.on(shard, f"INSERT INTO {{}} SELECT {{key}} + n, n FROM {numbers(40)}")
    with merge.writers(merge.sources[0]), merge.writers(merge.sources[1]):
        merge.start(mydumpers={"copy": {"rows": 12, "threads": 2, **RENEWING}})
        wait_until(lambda: all("objects are left out" in worker.log()
                               for worker in merge.cluster.workers), "both copies to end", 120)
    assert snapshots(merge.cluster) >= 4
    merge.assert_merged()


def test_added_tables_between_snapshots(source, target, cluster):
    create_bank(source)
    source.sql("CREATE DATABASE d")
    task = {**copy_task(target, rows=200, **RENEWING), "block-allow-list": {"l": {"do-dbs": ["d"]}}}
    task["mysql-instances"][0]["block-allow-list"] = "l"
    cluster.create_source(source)
    cluster.start_task(task)
    cluster.wait_synced()
    task["block-allow-list"]["l"]["do-dbs"].append("bank")
    with writers(source, pause=0.002):
        cluster.dmctl("update-task", cluster.write("wider.yaml", task))
        wait_until(lambda: cluster.worker.log().count("objects are left out") == 2, "the copy", 120)
    cluster.wait_synced()
    assert snapshots(cluster) >= 4
    assert_same(source, target)


def test_a_swap_between_snapshots(source, target, cluster):
    source.sql("CREATE DATABASE d", "USE d", "CREATE TABLE t (k INT PRIMARY KEY, v INT)",
               f"INSERT INTO t SELECT n, n FROM {numbers(300)}",
               "CREATE TABLE u LIKE t", "INSERT INTO u SELECT * FROM t",
               "CREATE TABLE _t_gho LIKE t", "ALTER TABLE _t_gho ADD w INT DEFAULT 7",
               "INSERT INTO _t_gho (k, v) SELECT * FROM t WHERE k < 100")
    cluster.create_source(source)
    cluster.start_task({**copy_task(target, rows=20, threads=1, **RENEWING),
                        "throttle": {"rows-per-second": 40}})
    wait_until(lambda: snapshots(cluster) >= 3, "a few snapshots")
    source.sql("USE d", "INSERT INTO _t_gho (k, v) SELECT * FROM t WHERE k >= 100",
               "RENAME TABLE t TO _t_del, _t_gho TO t", "DROP TABLE _t_del", "UPDATE t SET w = k")
    assert cluster.subtask()["unit"] == "Load"
    cluster.dmctl("throttle", "test", "--rows-per-second", 0)
    cluster.wait_synced()
    assert_same(source, target)


def test_a_table_that_the_binlog_cannot_mend_keeps_its_snapshot(source, target, cluster):
    source.sql("CREATE DATABASE d",
               "CREATE TABLE d.tree (k INT PRIMARY KEY, up INT,"
               " FOREIGN KEY (up) REFERENCES tree (k) ON DELETE CASCADE)",
               "SET foreign_key_checks = 0",
               f"INSERT INTO d.tree SELECT n, IF(n <= 300, 601 - n, NULL) FROM {numbers(600)}")
    cluster.create_source(source)

    def step(cursor, rng):
        cursor.execute(f"REPLACE INTO d.tree VALUES ({rng.randrange(301, 601)}, NULL)")
    copy_under(Load(source, step, 1, 0.001, 0), cluster, source, target, rows=5, threads=1)
    log = cluster.worker.log()
    assert "stays open until that table is finished" in log and "starts again" not in log
    assert_same(source, target)


@pytest.mark.parametrize("hindrance", [
    "filter", pytest.param("statement", marks=pytest.mark.long),
    pytest.param("unlogged", marks=pytest.mark.long)])
def test_a_task_that_only_copies_shows_one_moment(source, target, new_server, cluster, hindrance):
    source = new_server(flags=["--binlog-ignore-db=d"]) if hindrance == "unlogged" else source
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, v INT)",
               f"INSERT INTO d.t SELECT n, 0 FROM {numbers(30)}")
    task = copy_task(target, "full", rows=10, threads=1, **RENEWING)
    if hindrance == "filter":
        task["filters"] = {"f": {"schema-pattern": "d", "events": ["update"], "action": "Ignore"}}
        task["mysql-instances"][0]["filter-rules"] = ["f"]

    def step(cursor, _):
        cursor.execute(f"SET binlog_format = {'STATEMENT' if hindrance == 'statement' else 'ROW'}")
        cursor.execute("UPDATE d.t SET v = v + 1")
    cluster.create_source(source)
    with Load(source, step, 1, 0.005, 0):
        cluster.start_task(task)
        cluster.wait_stage("Finished")
    assert target.sql("SELECT COUNT(*), COUNT(DISTINCT v) FROM d.t") == [(30, 1)]


@pytest.mark.parametrize("key", ["", pytest.param("PRIMARY KEY", marks=pytest.mark.long)])
def test_a_throttled_read_gives_way_to_ddl(source, target, cluster, key):
    source.sql("CREATE DATABASE d", f"CREATE TABLE d.t (k INT {key}, v TEXT)",
               f"INSERT INTO d.t SELECT n, REPEAT('x', 1000) FROM {numbers(900)}")
    cluster.create_source(source)
    # By these statistics the rows are tiny, so the first chunk is far above a second's worth.
    source.sql("ALTER TABLE d.t STATS_AUTO_RECALC = 0",
               "SET sql_log_bin = 0", "UPDATE mysql.innodb_table_stats SET n_rows = 1000000"
               " WHERE database_name = 'd'", "FLUSH TABLES d.t")
    cluster.start_task({**copy_task(target, threads=1), "throttle": {"bytes-per-second": 5000}})
    wait_until(lambda: cluster.subtask().get("throttled"), "the read to be held back", 20)
    source.sql("SET lock_wait_timeout = 15", "ALTER TABLE d.t ADD w INT")
    cluster.dmctl("throttle", "test", "--bytes-per-second", 0)
    cluster.wait_synced()
    assert_same(source, target)


def running(server, like):
    return server.sql("SELECT id, state FROM information_schema.processlist"
                      " WHERE user = %s AND info LIKE %s AND id <> CONNECTION_ID()",
                      args=[USER, like])


def test_a_pause_ends_the_copys_statements(source, target, cluster):
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "INSERT INTO d.t VALUES (1)")
    cluster.create_source(source)
    with source.connect() as gate:
        gate.cursor().execute("DO GET_LOCK('gate', 0)")
        cluster.start_task(copy_task(target, where="BENCHMARK(IF(IS_FREE_LOCK('gate'), 1, 1e12),"
                                                   " MD5(k)) = 0"))
        wait_until(lambda: running(source, "%BENCHMARK%"), "the copy to read")
        cluster.dmctl("pause-task", "test")
        wait_until(lambda: not running(source, "%BENCHMARK%"), "the statement to end")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target)
    assert target.sql("SELECT n_rows FROM mysql.innodb_table_stats"
                      " WHERE database_name = 'd'") == [(1,)]


def test_a_lock_that_is_needed_gives_way_to_writers(source, target, cluster):
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (n INT) ENGINE=MyISAM",
               "INSERT INTO d.t VALUES (1)")
    cluster.create_source(source)
    before = counter(source, "Com_lock_tables")
    with source.connect() as writer:
        writer.cursor().execute("LOCK TABLES d.t WRITE")
        start = cluster.background("dmctl", "--master-addr", cluster.master.address, "start-task",
                                   cluster.write("task.yaml", {**copy_task(target),
                                                               "ignore-checking-items": ["all"]}))
        wait_until(lambda: counter(source, "Com_lock_tables") >= before + 3, "a second try")
        writer.cursor().execute("INSERT INTO d.t VALUES (2)")
    assert start.wait() == 0
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.long
@pytest.mark.parametrize("instruments", ["ON", "OFF"])
def test_ddl_gets_past_readers_that_overlap(source, new_server, cluster, instruments):
    target = new_server(flags=[f"--performance-schema={instruments}"])
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "INSERT INTO d.t VALUES (1)")
    cluster.wait_synced()
    done = threading.Event()

    def read(seconds):
        while not done.is_set():
            target.sql(f"SELECT SLEEP({seconds}) FROM d.t")
            seconds = 3

    reading = "SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User sleep'"
    with ThreadPoolExecutor(3) as pool:
        try:
            pool.map(read, [1, 2, 3])
            wait_until(lambda: target.value(reading) == 3, "the readers", 15)
            source.sql("ALTER TABLE d.t ADD v INT")
            cluster.wait_synced(timeout=40)
        finally:
            done.set()


@pytest.mark.parametrize("flavor", ["8.4", "mariadb"])
def test_ddl_that_waits_for_a_metadata_lock(shared_pair, cluster, flavor):
    source, target = shared_pair("8.4", flavor)
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
               "INSERT INTO d.t VALUES (1)")
    cluster.wait_synced()
    with target.connect() as report:
        report.cursor().execute("BEGIN")
        report.cursor().execute("SELECT * FROM d.t")
        source.sql("ALTER TABLE d.t ADD v INT")
        hold = wait_until(lambda: cluster.subtask().get("throttled"), "the status to say why")
        assert hold["reason"] == "metadata-lock"
        assert re.search(rf"`d`.`t`.*connection {report.thread_id()} \(\w+@", hold["msg"])
        assert "metadata lock" in cluster.refused("wait-synced", "test", "--timeout", 1).text
        assert target.sql("SET lock_wait_timeout = 10", "SELECT * FROM d.t") == [(1,)]
        cluster.dmctl("pause-task", "test")
        assert not running(target, "ALTER%")
        cluster.dmctl("resume-task", "test")
        wait_until(lambda: cluster.subtask().get("throttled"), "the next try")
        cluster.worker.kill()
        wait_until(lambda: not running(target, "ALTER%"), "the server to give up")
    cluster.worker.start()
    cluster.wait_synced()
    assert_same(source, target)
