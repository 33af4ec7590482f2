"""Master and workers: the life cycle of sources and tasks, through restarts and faults."""
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Port, api, assert_same, source_file, task_file, wait_until
from harness.files import SOURCE, TASK
from harness.mishaps import frozen


def create_table(server, database="db"):
    server.sql(f"CREATE DATABASE {database}",
               f"CREATE TABLE {database}.t (id INT AUTO_INCREMENT PRIMARY KEY)")


def insert(server, database="db"):
    server.sql(f"INSERT INTO {database}.t VALUES ()")


def count(server, database="db"):
    return server.value(f"SELECT COUNT(*) FROM {database}.t")


@pytest.fixture
def running(cluster, source, target):
    """A cluster whose task has replicated one table."""
    cluster.replicate(source, target)
    create_table(source)
    cluster.wait_synced()
    return cluster


def assert_flows(cluster, source, target):
    insert(source)
    cluster.wait_synced()
    assert_same(source, target, ["db"])


def test_life_cycle(running, source, target):
    address = running.worker.address
    assert running.dmctl("operate-source", "show")["sources"] == [
        {"result": True, "msg": "", "source": SOURCE, "worker": address}]
    (worker,) = running.dmctl("query-status", TASK)["workers"]
    (subtask,) = worker["subTaskStatus"]
    assert (worker["worker"], worker["sourceID"]) == (address, SOURCE)
    assert (subtask["stage"], subtask["result"], subtask["sync"]["synced"]) == (
        "Running", None, True)
    assert worker["relayStatus"]["relayBinlog"] == "({}, {})".format(*source.position())
    assert worker["relayStatus"]["relayCatchUpMaster"]
    assert "current stage is Running but not paused" in running.refused("resume-task", TASK).text
    assert "sub task test already exists" in running.refused("start-task", "task-test.yaml").text
    assert "is used by task test" in running.refused("operate-source", "stop", SOURCE).text

    assert running.dmctl("pause-task", "-w", "worker-1", TASK)["workers"] == [
        {"op": "Pause", "result": True, "worker": address, "msg": ""}]
    insert(source)
    paused = running.subtask()
    assert (paused["stage"], paused["result"]["isCanceled"]) == ("Paused", True)
    assert not paused["sync"]["synced"] and count(target) == 0
    assert "current stage is Paused but not running" in running.refused("pause-task", TASK).text
    assert "is Paused" in running.refused("wait-synced", TASK)["msg"]
    running.dmctl("resume-task", "-w", SOURCE, TASK)
    assert_flows(running, source, target)

    running.dmctl("stop-task", "-w", address, TASK)
    assert "has no workers or not exist" in running.refused("query-status", TASK)["msg"]
    running.dmctl("operate-source", "stop", f"{SOURCE}.yaml")
    assert running.dmctl("operate-source", "show")["sources"] == []
    insert(source)
    running.create_source(source)
    running.dmctl("start-task", "task-test.yaml")
    assert_flows(running, source, target)


def test_remove_meta_starts_afresh_only_once(running, source, target):
    running.dmctl("stop-task", TASK)
    insert(source)
    running.start_task(task_file(target, {SOURCE: source.position()}), "--remove-meta")
    insert(source)
    running.wait_synced()
    running.worker.restart()
    insert(source)
    running.wait_synced()
    assert target.sql("SELECT id FROM db.t ORDER BY id") == [(2,), (3,)]


def test_real_error_pauses_and_overwrite_gets_past_it(running, source, target):
    insert(target)
    insert(source)
    assert "is Paused" in running.refused("wait-synced", TASK)["msg"]
    error = running.wait_error()
    assert error["msg"].startswith("[code=") and "--overwrite" in error["hint"]
    running.dmctl("resume-task", TASK)
    assert running.wait_error()["failedBinlogPosition"] == error["failedBinlogPosition"] != ""
    running.dmctl("resume-task", "--overwrite", TASK)
    assert_flows(running, source, target)
    assert running.errors() == [] and running.subtask()["result"] is None


def test_binlog_skip_takes_the_failed_event_and_resumes(running, source, target):
    assert "source 'source-1' has no error" in running.refused("binlog", "skip", TASK).text
    target.sql("CREATE INDEX i ON db.t (id)")
    source.sql("CREATE INDEX i ON db.t (id)")
    running.wait_error()
    running.dmctl("binlog", "skip", TASK)
    insert(source)
    running.wait_synced()
    assert count(target) == 1


def test_tracked_schema_changes_only_while_paused(running):
    def listed():
        return running.dmctl("binlog-schema", "list", *table)["sources"][0]["msg"]

    table = ["-s", SOURCE, TASK, "db", "t"]
    path = running.write("t.sql", "CREATE TABLE t (renamed INT PRIMARY KEY)")
    assert "not paused" in running.refused("binlog-schema", "update", *table, path).text
    running.dmctl("pause-task", TASK)
    running.dmctl("binlog-schema", "update", *table, path)
    assert "`renamed`" in listed()
    running.dmctl("binlog-schema", "update", "--from-source", *table)
    assert "`id`" in listed()


def test_frozen_target_holds_up_neither_status_nor_pause(running, source, target):
    with frozen(target):
        insert(source)
        assert not running.subtask()["sync"]["synced"]
        running.dmctl("pause-task", TASK)
        assert running.subtask()["result"]["errors"] == []
    running.dmctl("resume-task", TASK)
    assert_flows(running, source, target)


def test_replication_outlives_the_master(running, source, target):
    running.master.kill()
    insert(source)
    wait_until(lambda: count(target) == 1, "a row to arrive with no master")
    running.master.start()
    running.dmctl("pause-task", TASK)
    running.master.restart()
    running.worker.restart()
    assert running.subtask()["result"]["isCanceled"]
    running.dmctl("resume-task", TASK)
    assert_flows(running, source, target)
    assert running.worker.log().count("on source source-1: running") == 2


def test_commands_for_a_dead_worker_take_effect_when_it_returns(running, source, target):
    running.worker.kill()
    (worker,) = running.refused("query-status", TASK)["workers"]
    assert not worker["result"] and worker["subTaskStatus"][0]["name"] == TASK
    assert running.refused("wait-synced", TASK, "--timeout", 1)["timedOut"]
    assert "saved, but not in effect yet" in running.refused("pause-task", TASK).text
    running.worker.start()
    assert running.subtask()["stage"] == "Paused"
    running.dmctl("resume-task", TASK)

    running.worker.stop()
    insert(source)
    waiting = running.background("dmctl", "--master-addr", running.master.address,
                                 "wait-synced", TASK)
    running.worker.start()
    assert waiting.wait() == 0 and count(target) == 1


def test_worker_is_known_by_its_name_or_its_address(running, source, target):
    first = running.worker
    twin = running.run("dm-worker", "-name", first.name, "-worker-addr=127.0.0.1:0",
                       "-join", running.master.address, "-relay-dir", "twin")
    assert twin.status == 1 and f"named {first.name} is running at {first.address}" in twin.stderr

    first.kill()
    moved = running.add_worker("--name", first.name, "--relay-dir", str(running.relay_dir()))
    assert_flows(running, source, target)
    moved.kill()
    moved.argv += ["--name", "renamed"]
    moved.start()
    assert_flows(running, source, target)
    assert running.dmctl("query-status", "-w", "renamed")["workers"][0]["worker"] == moved.address


@pytest.mark.embedded
def test_worker_follows_a_store_that_was_put_back_from_a_copy(running):
    data, copy = running.folder / "master", running.folder / "copy"
    running.master.stop()
    shutil.copytree(data, copy)
    running.master.start()
    running.dmctl("pause-task", TASK)
    running.master.stop()
    shutil.rmtree(data)
    copy.rename(data)
    running.master.start()
    running.wait_stage("Running")


def test_passing_faults_show_and_heal(running, source, target):
    target.kill()
    insert(source)
    wait_until(lambda: (running.subtask()["result"] or {}).get("retries", 0) >= 2, "retries")
    retrying = running.subtask()
    assert retrying["stage"] == "Running" and retrying["result"]["errors"]
    assert not retrying["sync"]["synced"] and running.errors() == []
    assert running.refused("wait-synced", TASK, "--timeout", 1)["timedOut"]
    target.start()
    assert_flows(running, source, target)
    assert running.subtask()["result"] is None

    with frozen(source):
        (worker,) = running.dmctl("query-status", TASK)["workers"]
    assert not worker["subTaskStatus"][0]["sync"]["synced"]
    assert worker["relayStatus"]["result"]["errors"]
    source.kill()
    wait_until(lambda: running.subtask()["result"], "the relay's fault to show")
    assert running.subtask()["stage"] == "Running"
    source.start()
    assert_flows(running, source, target)


def test_racing_commands_leave_store_and_worker_agreed(running, source, target):
    commands = ["pause-task", "resume-task"] * 8
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda command: running.dmctl(command, TASK, check=False), commands))
    stage = running.subtask()["stage"]
    running.dmctl("resume-task" if stage == "Paused" else "pause-task", TASK)
    assert running.subtask()["stage"] != stage


def test_two_sources_and_two_tasks_on_one_worker(cluster, source, target, new_server):
    other = new_server()
    cluster.create_source(source, "b")
    cluster.create_source(other, "a")
    starts = {"b": source.position(), "a": other.position()}
    cluster.start_task(task_file(target, starts))
    cluster.start_task(task_file(target, {"b": starts["b"]}, name="copy", routes={
        "all": {"schema-pattern": "db", "target-schema": "db_copy"}}))
    create_table(source)
    create_table(other, "db_a")
    cluster.wait_synced()
    ambiguous = cluster.refused("sql-skip", "-w", cluster.worker.address, "-s", "~x", TASK)
    assert "should only specify one source, but got [a b]" in ambiguous["msg"]

    cluster.dmctl("pause-task", "-w", "b", TASK)
    cluster.worker.restart()
    insert(source)
    insert(other, "db_a")
    cluster.wait_synced("copy")
    wait_until(lambda: count(target, "db_a") == 1, "the other source to flow")
    assert (count(target, "db_copy"), count(target)) == (1, 0)
    assert [subtask["stage"] for subtask in cluster.subtasks()] == ["Running", "Paused"]
    assert "Paused on source b" in cluster.refused("wait-synced", TASK)["msg"]
    for server, folder in ((source, "."), (other, "source-a")):
        index = cluster.relay_dir() / folder / "server-uuid.index"
        status = cluster.dmctl("query-status", "-w", "b" if server is source else "a")
        assert index.read_text().split() == [status["workers"][0]["relayStatus"]["relaySubDir"]]


def test_failed_start_on_one_source_leaves_no_task_on_any(idle_cluster, source, target):
    cluster = idle_cluster.start(workers=2)
    cluster.create_source(source, "a")
    cluster.create_source(source, "b", enable=False)
    assert {entry["worker"] for entry in cluster.dmctl("operate-source", "show")["sources"]} == {
        worker.address for worker in cluster.workers}
    path = cluster.write("task.yaml", task_file(target, dict.fromkeys("ab", source.position())))
    reply = cluster.refused("start-task", path)
    assert "source b has enable: false" in reply["msg"]
    assert [entry["result"] for entry in reply["workers"]] == [False, False]
    assert cluster.dmctl("query-status")["tasks"] == []
    cluster.dmctl("start-task", "-w", "a", path)
    assert cluster.subtask()["stage"] == "Running"


def test_bad_files_leave_nothing_behind(cluster, source, target):
    def refusal(command, document):
        return cluster.refused(*command.split(), cluster.write("bad.yaml", document))["msg"]

    good = source_file(source)
    closed = Port()
    assert re.search(r"bad\.yaml:\d+: enable-gtd", refusal("operate-source create",
                                                           {**good, "enable-gtd": True}))
    for change, cause in (({"port": closed.number}, "code=10003"), ({"user": "x"}, "code=10102")):
        assert cause in refusal("operate-source create",
                                {**good, "from": {**good["from"], **change}})
    assert cluster.dmctl("operate-source", "show")["sources"] == []

    task = task_file(target, {SOURCE: source.position()})
    assert "source source-1 of task test does not exist" in refusal("start-task", task)
    assert "relay-dir" in cluster.create_source(source, relay_dir="elsewhere")["msg"]
    assert "already exists" in refusal("operate-source create", good)
    assert re.search(r"bad\.yaml:\d+: task-mode", refusal("start-task", {**task, "task-mode": "x"}))
    assert "code=10003" in refusal("start-task", {**task, "target-database": {
        **task["target-database"], "port": closed.number}})
    closed.close()
    assert cluster.dmctl("query-status")["tasks"] == []


@pytest.mark.embedded
def test_flags_and_directories(cluster):
    data = cluster.folder / "master"
    for program, flags, status, text in (
            ("dm-master", ["-V"], 0, "dm-master (Sluice) "),
            ("dm-worker", ["--help"], 0, "--relay-dir"),
            ("dm-master", ["--etcd", "ftp://127.0.0.1:1"], 1, "is not http://HOST:PORT"),
            ("dm-master", ["-openapi"], 2, "--openapi is not supported"),
            ("dm-worker", ["-L", "loud"], 2, "unknown log level"),
            ("dm-master", ["--master-addr=127.0.0.1:0", "--data-dir", data], 1, "is in use"),
            ("dm-master", ["--master-addr", cluster.master.address], 1, cluster.master.address),
            ("dm-worker", ["--worker-addr=127.0.0.1:0", "--join", cluster.master.address,
                           "--relay-dir", cluster.relay_dir()], 1, "is in use")):
        reply = cluster.run(program, *flags)
        assert reply.status == status and text in reply.text, (program, flags, reply)
    for path in (data, *data.iterdir(), cluster.relay_dir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_stock_grpc_client(running):
    def call(method, **fields):
        return api.call(running.master.address, method, **fields)

    assert call("QueryStatus").workers[0].subTaskStatus[0].sync.synced
    paused = call("OperateTask", op="Pause", name=TASK)
    assert paused.result and paused.workers[0].worker == running.worker.address
    for fields, refusal in (({"worker": SOURCE}, "must specify one of --binlog-pos"),
                            ({"sqlPattern": "~a"}, "should only specify one worker"),
                            ({"sqlPattern": "~(", "sharding": True}, "invalid --sql-pattern")):
        reply = call("HandleSQLs", name=TASK, **fields)
        assert not reply.result and refusal in reply.msg
    for method in api.messages().DESCRIPTOR.services_by_name["Master"].methods:
        needs_nothing = method.name.startswith(("Query", "Export", "List", "Show"))
        assert call(method.name).result == needs_nothing, method.name
