"""The target loses commits, fails over, freezes or turns read-only, and "synced" stays true."""
import json

import pytest

from harness import assert_same, task_file, wait_until
from harness.mishaps import frozen, go_back, read_only, snapshot
from harness.proxy import Proxy
from harness.replication import catch_up, follow, steer

TABLES = ("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, v INT)",
          "CREATE TABLE d.log (n INT)")
ROW_1099 = rb"[(\n]1099[,\t]0"  # of d.t, as the copy sends it


def insert(first, count, table="d.t"):
    rows = ",".join(f"({k},0)" for k in range(first, first + count))
    return f"INSERT INTO {table} VALUES {rows}"


def write_ten(source, first):
    for k in range(first, first + 10):
        source.sql("BEGIN", insert(k, 1), f"INSERT INTO d.log VALUES ({k})", "COMMIT")


def wait_fault(cluster, words):
    def faulty():
        status = cluster.subtask()
        return words in json.dumps(status["result"]) and status
    status = wait_until(faulty, f"the status to say {words!r}", 30)
    assert status["stage"] == "Running" and not status["sync"]["synced"]
    assert "target" in cluster.refused("wait-synced", "test", "--timeout", "1").text


def assert_heals(cluster, source, target):
    cluster.wait_synced()
    assert_same(source, target)
    assert cluster.subtask()["sync"]["synced"]


def lagging_replica(new_server, primary):
    replica = new_server()
    follow(replica, primary)
    catch_up(replica, primary)
    steer(replica, "STOP")
    return replica


@pytest.mark.tsan
def test_burst_after_a_failover_to_a_replica_that_lags(source, target, cluster, new_server):
    with Proxy(target.port) as address:
        cluster.replicate(source, address)
        source.sql(*TABLES)
        cluster.wait_synced()
        replica = lagging_replica(new_server, target)
        write_ten(source, 0)
        cluster.wait_synced()

        # The burst reaches the worker as one batch, for lanes that have never connected.
        with frozen(cluster.worker):
            address.upstream = replica.port
            address.cut()
            source.sql(*(insert(1000 * n, 600) for n in range(1, 9)))
        assert_heals(cluster, source, replica)
        assert "went back" in str(cluster.subtask()["sync"]["warnings"])


def test_task_follows_the_address_while_the_old_server_lives(source, target, cluster, new_server):
    with Proxy(target.port) as address:
        cluster.replicate(source, address)
        source.sql(*TABLES, insert(0, 1))
        cluster.wait_synced()
        promoted = lagging_replica(new_server, target)
        # Neither binds the task's account, and the new server is kept so on purpose.
        promoted.sql("SET GLOBAL read_only = ON")
        target.sql("SET GLOBAL read_only = ON")
        address.upstream = promoted.port
        write_ten(source, 100)
        wait_until(lambda: promoted.value("SELECT COUNT(*) FROM d.t") == 11, "the rows", 30)
        target.sql("SET GLOBAL read_only = OFF")
        assert_heals(cluster, source, promoted)


def test_idle_task_sees_the_target_stop_and_go_back(source, target, cluster):
    cluster.replicate(source, target)
    source.sql(*TABLES)
    cluster.wait_synced()
    backup = snapshot(target)
    cluster.worker.restart()  # so the backup names another owner
    write_ten(source, 0)
    source.sql("ALTER TABLE d.t ADD COLUMN w INT")
    cluster.wait_synced()

    target.kill()
    wait_fault(cluster, "target")
    go_back(target, backup)
    wait_until(lambda: target.value("SELECT COUNT(*) FROM d.log") == 10, "the lost rows")
    assert_heals(cluster, source, target)
    assert "went back" in str(cluster.subtask()["sync"]["warnings"])


def test_paused_task_is_not_synced_with_a_target_that_went_back(source, target, cluster):
    cluster.replicate(source, target)
    source.sql(*TABLES)
    cluster.wait_synced()
    backup = snapshot(target)
    write_ten(source, 0)
    cluster.wait_synced()
    cluster.dmctl("pause-task", "test")
    assert cluster.subtask()["sync"]["synced"]
    go_back(target, backup)
    wait_until(lambda: not cluster.subtask()["sync"]["synced"], "the loss to show", 30)
    cluster.dmctl("resume-task", "test")
    assert_heals(cluster, source, target)


def test_frozen_target_is_a_fault(source, target, cluster):
    cluster.replicate(source, target)
    source.sql(*TABLES)
    cluster.wait_synced()
    with frozen(target):
        write_ten(source, 0)
        wait_fault(cluster, "target")
    assert_heals(cluster, source, target)


@pytest.mark.mysql
def test_read_only_target_is_waited_for(source, target, cluster):
    source.sql(*TABLES, insert(1000, 100))
    cluster.create_source(source)
    with Proxy(target.port) as address:
        with address.holding(ROW_1099) as copying:
            cluster.start_task(task_file(address, {"source-1": None}, task_mode="all"))
            assert copying.wait(60)
            target.sql("SET GLOBAL super_read_only = ON")
        wait_until(lambda: "1290" in str(cluster.subtask()["result"]), "the copy to be refused")
        target.sql("SET GLOBAL read_only = OFF")
        cluster.wait_synced()

        with read_only(target):
            wait_fault(cluster, "read-only")
            write_ten(source, 0)
            source.sql("ALTER TABLE d.t ADD COLUMN w INT")
            wait_until(lambda: cluster.subtask()["result"]["retries"], "the rows to be refused")
        assert_heals(cluster, source, target)


@pytest.mark.parametrize("mode", ["all", "full"])
def test_target_goes_back_into_the_copy(source, target, cluster, mode):
    source.sql(*TABLES, insert(0, 3000), "INSERT INTO d.log SELECT k FROM d.t")
    cluster.create_source(source)
    with Proxy(target.port) as address:
        with address.holding(ROW_1099) as copying:
            cluster.start_task(task_file(address, {"source-1": None}, task_mode=mode))
            assert copying.wait(60)
            backup = snapshot(target)
        cluster.wait_synced()
        write_ten(source, 5000)
        cluster.wait_synced()
        go_back(target, backup)
        cluster.wait_synced()
        assert_same(source, target)


def test_target_goes_back_to_before_the_task(source, target, cluster):
    source.sql(*TABLES, insert(0, 10), "INSERT INTO d.log VALUES (1)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": None}, task_mode="all"))
    cluster.wait_synced()
    cluster.dmctl("pause-task", "test")
    target.sql("DROP DATABASE dm_meta")
    # With its rows still there, a second copy would double those of the table with no key.
    assert "checkpoint is gone" in cluster.refused("resume-task", "test").text
    target.sql("DROP DATABASE d")
    cluster.dmctl("resume-task", "test")
    assert_heals(cluster, source, target)


def test_lost_checkpoint_is_missed_by_the_next_worker_too(source, target, cluster):
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": None}))
    source.sql(*TABLES)
    cluster.wait_synced()
    wait_until(lambda: '"started"' in cluster.master.log(), "the master to hear of the start")
    cluster.worker.kill()
    target.sql("DROP DATABASE dm_meta")
    write_ten(source, 0)
    cluster.worker.start()
    assert "checkpoint is gone" in cluster.wait_error()["msg"]


def test_target_goes_back_to_before_an_update(source, target, cluster):
    source.sql(*TABLES, "CREATE DATABASE e", "CREATE TABLE e.t (k INT PRIMARY KEY, v INT)",
               insert(0, 10, "e.t"))
    cluster.create_source(source)

    def taking(*schemas):
        return task_file(target, {"source-1": None}, task_mode="all",
                         block_allow_list={"list": {"do-dbs": list(schemas)}})
    cluster.start_task(taking("d"))
    cluster.wait_synced()
    backup = snapshot(target)
    cluster.dmctl("update-task", cluster.write("wider.yaml", taking("d", "e")))
    cluster.wait_synced()
    go_back(target, backup)
    assert_heals(cluster, source, target)


def test_target_goes_back_at_a_shard_lock(merging, cluster, target):
    add, wide_row = "ALTER TABLE {} ADD extra INT", "INSERT INTO {} VALUES ({key} + 1, 1, 1)"
    merging.on(0, add, wide_row)
    merging.wait_parked(1)
    backup = snapshot(target)
    merging.on_all(add, wide_row, first=1)
    merging.assert_merged()
    merging.on(0, "ALTER TABLE {} ADD more INT", "UPDATE {} SET more = 2")
    merging.wait_parked(1)
    go_back(target, backup)
    merging.on_all("ALTER TABLE {} ADD more INT", first=1)
    merging.assert_merged()
