"""Sources move between workers: on death, on a freeze and on command."""
import os
import signal

import pytest

from harness import assert_same, source_file, task_file, wait_until
from harness.files import SOURCE, TASK
from harness.load import create_bank, writers
from harness.merge import LOCK, Merge
from relay_support import failure

QUICK = ("--keepalive-ttl", "1")


@pytest.fixture
def pair(idle_cluster, source, target):
    """Two workers, of which the first replicates db.log, where a repeated row would show."""
    cluster = idle_cluster.start(workers=0)
    cluster.add_worker(*QUICK)
    cluster.replicate(source, target)
    cluster.add_worker(*QUICK)
    wait_until(lambda: len(cluster.members("worker")) == 2, "the second worker to join")
    source.sql("CREATE DATABASE db", "CREATE TABLE db.log (n INT)", "INSERT INTO db.log VALUES (0)")
    cluster.wait_synced()
    return cluster


def assert_flows(cluster, source, target):
    source.sql("INSERT INTO db.log VALUES (1)")
    cluster.wait_synced()
    assert_same(source, target)


def wait_for_move(cluster, worker):
    wait_until(lambda: cluster.worker_of() is worker, f"the source to move to {worker.name}")


def stages(cluster):
    return [(entry["stage"], entry["source"]) for entry in cluster.members("worker").values()]


def test_dead_workers_source_moves_with_its_operators(pair, source, target):
    first, second = pair.workers
    assert stages(pair) == [("bound", SOURCE), ("free", "")]
    pair.dmctl("sql-replace", "-w", SOURCE, "-s", "~ADD INDEX", TASK,
               "ALTER TABLE db.log ADD INDEX replaced (n)")
    assert "still online" in pair.refused("offline-member", "--worker", "--name", first.name).text
    first.kill()
    source.sql("INSERT INTO db.log VALUES (1)", "ALTER TABLE db.log ADD INDEX original (n)")
    pair.wait_synced()
    assert stages(pair) == [("offline", ""), ("bound", SOURCE)]
    assert [row[2] for row in target.sql("SHOW INDEX FROM db.log")] == ["replaced"]
    assert target.sql("SELECT n FROM db.log ORDER BY n") == [(0,), (1,)]
    assert "is offline" in pair.refused("transfer-source", SOURCE, first.name).text

    pair.dmctl("offline-member", "--worker", "--name", first.name)
    second.kill()
    assert "no other worker can take" in pair.refused(
        "offline-member", "--worker", "--name", second.name).text
    wait_until(lambda: stages(pair) == [("offline", SOURCE)], "the last worker to be missed")
    first.start()
    wait_for_move(pair, first)
    pair.wait_synced()


@pytest.mark.tsan
def test_frozen_worker_cannot_take_the_task_back(pair, source, target):
    """It is frozen before its first claim, and wakes with no master to tell it the news."""
    first, second = pair.workers
    pair.dmctl("pause-task", TASK)
    first.restart()
    target.kill()
    pair.dmctl("resume-task", TASK, check=False)
    wait_until(lambda: "retry" in first.log(), "the worker to wait for the target")
    first.send(signal.SIGSTOP)
    target.start()
    wait_for_move(pair, second)
    assert_flows(pair, source, target)

    claims = "SELECT DISTINCT owner, epoch FROM dm_meta.sluice_progress"
    before = target.sql(claims)
    pair.master.kill()
    first.send(signal.SIGCONT)
    wait_until(lambda: "another worker has taken over" in first.log(), "the old worker's refusal")
    source.sql("INSERT INTO db.log VALUES (2)")
    wait_until(lambda: target.value("SELECT MAX(n) FROM db.log") == 2, "the new worker to go on")
    assert [owner for owner, _ in target.sql(claims)] == [before[0][0]]

    second.kill()
    pair.master.start()
    wait_for_move(pair, first)
    assert_flows(pair, source, target)


def test_transfer_there_and_back_after_a_purge(pair, source, target):
    first, second = pair.workers
    assert "not exists" in pair.refused("transfer-source", SOURCE, "nobody").text
    assert "not exists" in pair.refused("transfer-source", "nothing", second.name).text
    pair.dmctl("transfer-source", SOURCE, first.name)
    pair.dmctl("transfer-source", SOURCE, second.name)
    assert pair.worker_of() is second and "no longer serving it" in first.log()
    for _ in range(2):
        source.sql("FLUSH BINARY LOGS")
        assert_flows(pair, source, target)
    source.sql(f"PURGE BINARY LOGS TO '{source.position().file}'")
    pair.dmctl("pause-task", TASK)
    pair.dmctl("transfer-source", SOURCE, first.address)
    assert pair.subtask()["stage"] == "Paused"
    pair.dmctl("resume-task", TASK)
    assert_flows(pair, source, target)


def assert_wakes_in_vain(cluster, worker, source, target):
    """With no master to tell it the news, it tries to apply a row."""
    cluster.master.kill()
    source.sql("INSERT INTO db.log VALUES (1)")
    worker.send(signal.SIGCONT)
    rows = "SELECT COUNT(*) FROM db.log"
    wait_until(lambda: "another worker has taken over" in worker.log() or target.value(rows) > 1,
               "the old worker's attempt")
    assert target.value(rows) == 1


@pytest.mark.parametrize("command", ["pause-task", "stop-task"])
def test_frozen_worker_of_a_task_that_no_longer_runs_is_fenced(pair, source, target, command):
    first, second = pair.workers
    second.stop()
    first.send(signal.SIGSTOP)
    assert "saved, but not in effect yet" in pair.refused(command, TASK).text
    if command == "pause-task":
        second.start()
        wait_until(lambda: "earlier workers are shut out" in second.log(), "the fence")
    assert_wakes_in_vain(pair, first, source, target)

    pair.master.start()
    wait_until(lambda: pair.members("worker")[first.name]["stage"] != "offline", "its return")
    if command == "pause-task":
        pair.dmctl("resume-task", TASK)
    else:
        pair.start_task(task_file(target, {SOURCE: source.position()}))
    assert_flows(pair, source, target)


def test_worker_fences_its_frozen_namesake(idle_cluster, source, target):
    """The old one has not claimed the task yet, so only its generation tells it to yield."""
    cluster = idle_cluster.start()
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE db", "CREATE TABLE db.log (n INT)", "INSERT INTO db.log VALUES (0)")
    cluster.wait_synced()
    old = cluster.worker
    target.kill()
    old.restart()
    wait_until(lambda: "retry" in old.log().rpartition("serving it")[2], "a failed first claim")
    old.send(signal.SIGSTOP)
    target.start()
    new = cluster.add_worker("--name", old.name)
    wait_until(lambda: ": running" in new.log(), "the namesake to take over")

    cluster.master.kill()
    old.send(signal.SIGCONT)
    source.sql("INSERT INTO db.log VALUES (1)")
    wait_until(lambda: "has taken over" in old.log() + new.log(), "one of the two to yield")
    assert "has taken over" not in new.log()
    old.stop()
    cluster.master.start()
    assert_flows(cluster, source, target)


def reset_and_refill(source):
    """Leaves a file of the old name, begun in a later second, with an event boundary at the old
    end."""
    began = source.value("SELECT UNIX_TIMESTAMP()")
    wait_until(lambda: source.value("SELECT UNIX_TIMESTAMP()") > began, "the next second")
    end = source.position()
    source.sql("SET sql_log_bin = 0", "DROP DATABASE db")
    source.reset_binlog()
    source.sql("CREATE DATABASE db", "CREATE TABLE db.log (n INT)", "INSERT INTO db.log VALUES (7)")
    assert source.position()[:2] == end[:2]
    source.sql("INSERT INTO db.log VALUES (8)")


def test_reset_is_noticed_with_an_empty_relay_and_a_relay_from_before_is_not_used(pair, source,
                                                                                  target):
    first, second = pair.workers
    pair.dmctl("pause-task", TASK)
    pair.dmctl("transfer-source", SOURCE, second.name)
    reset_and_refill(source)
    pair.dmctl("resume-task", TASK, check=False)
    assert "is not the file that the task has read" in failure(pair)
    assert target.sql("SELECT n FROM db.log") == [(0,)]

    pair.dmctl("stop-task", TASK)
    target.sql("DROP DATABASE db")
    pair.dmctl("transfer-source", SOURCE, first.name)
    assert "emptying what is left" in first.log()
    start = source.position()._replace(offset=4)
    pair.start_task(task_file(target, {SOURCE: start}), "--remove-meta")
    assert_flows(pair, source, target)


def test_relay_from_before_waits_for_its_source_and_is_deleted_after_a_day(pair, source, target):
    first, second = pair.workers
    pair.dmctl("transfer-source", SOURCE, second.name)
    source.kill()
    second.kill()
    wait_until(lambda: "verify the relay" in first.log(), "the move back")
    assert pair.subtask()["stage"] == "Running"
    source.start()
    assert_flows(pair, source, target)
    assert "emptying" not in first.log()

    for worker in first, second:
        os.utime(pair.relay_dir(worker) / "relay.binding", (0, 0))
        worker.restart()
    wait_until(lambda: "deleted the relay" in second.log(), "the sweep")
    assert_flows(pair, source, target)
    assert not list(pair.relay_dir(second).glob("*/mysql-bin.*"))
    assert "deleted the relay" not in first.log()


def test_frozen_master_does_not_take_its_workers_for_dead(pair, source, target):
    pair.master.send(signal.SIGSTOP)
    wait_until(lambda: "without a master" in pair.worker.log(), "a heartbeat to time out")
    pair.master.send(signal.SIGCONT)
    assert_flows(pair, source, target)
    assert "offline" not in pair.master.log()


def test_sources_spread_over_the_workers_that_are_left(cluster, source):
    for name in "abcd":
        cluster.create_source(source, name)
    others = [cluster.add_worker(), cluster.add_worker()]
    cluster.worker.stop()
    wait_until(lambda: stages(cluster)[0] == ("offline", ""), "the sources to move")
    assert sorted(cluster.worker_of(name).name for name in "abcd") == [
        worker.name for worker in others for _ in range(2)]


def test_source_of_a_workers_own_file_stays(idle_cluster, source):
    cluster = idle_cluster.start(workers=0)
    account = "".join(f"{key} = {value!r}\n" for key, value in source_file(source)["from"].items())
    path = cluster.write("worker.toml", f"source-id = '{SOURCE}'\nkeepalive-ttl = 1\n"
                                        f"[from]\n{account}")
    cluster.add_worker("--config", str(path))
    other = cluster.add_worker()
    wait_until(lambda: stages(cluster) == [("bound", SOURCE), ("free", "")], "both to join")
    assert "is bound to worker" in cluster.refused("transfer-source", SOURCE, other.name).text
    cluster.worker.kill()
    wait_until(lambda: stages(cluster) == [("offline", SOURCE), ("free", "")], "the verdict")


def test_full_copy_goes_on_on_another_worker(idle_cluster, source, target):
    cluster = idle_cluster.start(workers=0)
    create_bank(source)
    cluster.add_worker(*QUICK, SLUICE_FAULT="copy-after-commit")
    cluster.create_source(source)
    second = cluster.add_worker()
    target_file = task_file(target, {SOURCE: None}, task_mode="all")
    with writers(source, pause=0.01):
        started = cluster.dmctl("start-task", cluster.write("task.yaml", target_file), check=False)
        cluster.worker.wait_crash()
        wait_for_move(cluster, second)
        if started.status:  # the crash overtook the reply, so the start was undone
            cluster.start_task(target_file)
        cluster.wait_synced()
    cluster.wait_synced()
    assert_same(source, target)


def test_lock_parked_tables_and_operators_outlive_both_workers_and_the_leader(
        new_cluster, shared_etcd, source, second_source, target):
    cluster = new_cluster(shared_etcd.urls).start(workers=0, masters=2)
    merge = Merge(cluster, [source, second_source], target).create().start()
    cluster.wait_synced()
    cluster.dmctl("sql-replace", "--sharding", "-s", "~extra", TASK,
                  "ALTER TABLE shop.part ADD extra INT COMMENT 'replaced'")
    change = ["ALTER TABLE {} ADD extra INT", "INSERT INTO {} VALUES ({key} + 1, 1, 1)"]
    for shard in range(3):
        merge.on(shard, *change)
    merge.wait_parked(3)

    spare = cluster.add_worker()
    for victim in cluster.leader(), *cluster.workers[:2]:
        victim.kill()
    wait_until(lambda: all(cluster.worker_of(f"source-{n}") is spare for n in (1, 2)), "both moves")
    merge.wait_parked(3)
    assert [lock["ID"] for lock in cluster.dmctl("show-ddl-locks")["locks"]] == [LOCK]
    assert target.value("SELECT COUNT(*) FROM shop.part") == 4
    merge.on(3, *change)
    merge.assert_merged()
    assert "replaced" in target.sql("SHOW CREATE TABLE shop.part")[0][1]
