"""How far a copy is, as a worker shows it that did not make it."""
from harness import assert_same, task_file, wait_until
from harness.files import SOURCE

COUNTS = ("progress", "completedTables", "totalTables", "finishedRows")


def create_tables(source):
    source.sql("CREATE DATABASE d", "CREATE TABLE d.a (k INT PRIMARY KEY)",
               "CREATE TABLE d.b LIKE d.a", "CREATE VIEW d.v AS SELECT k FROM d.a",
               "INSERT INTO d.a VALUES (1), (2), (3)", "INSERT INTO d.b VALUES (1), (2)",
               "ANALYZE LOCAL TABLE d.a, d.b")


def load_of(cluster):
    return next((subtask.get("load") for subtask in cluster.subtasks()), None) or {}


def rows_in_top(cluster):
    return dict(zip(*(line.split() for line in cluster.dmctl("top").stdout.splitlines())))["ROWS"]


def test_a_paused_task_keeps_its_copy_over_a_restart(cluster, source, target):
    create_tables(source)
    target.sql("CREATE DATABASE d", "CREATE TABLE d.b (k INT PRIMARY KEY)")
    cluster.create_source(source)
    with target.connect() as obstacle:
        obstacle.begin()
        obstacle.cursor().execute("INSERT INTO d.b VALUES (2)")
        cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
        wait_until(lambda: load_of(cluster).get("completedTables") == "1", "the first table")
        cluster.dmctl("pause-task", "test")
        cluster.worker.restart()
        obstacle.rollback()
    wait_until(lambda: load_of(cluster).get("totalTables") == "2", "the stored progress", 15)
    assert [load_of(cluster)[name] for name in COUNTS] == ["60.00 %", "1", "2", "3"]

    cluster.dmctl("resume-task", "test")
    source.sql("INSERT INTO d.a VALUES (4)")
    cluster.wait_synced()
    assert rows_in_top(cluster) == "6"

    cluster.dmctl("pause-task", "test")
    cluster.worker.restart()
    wait_until(lambda: [(each["stage"], each["unit"]) for each in cluster.subtasks()] == [
        ("Paused", "Sync")], "the finished copy")
    assert cluster.subtask()["sync"]["synced"] is False and rows_in_top(cluster) == "5"
    source.sql("INSERT INTO d.b VALUES (4)")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target)


def test_a_finished_full_task_keeps_its_totals_over_a_restart(cluster, source, target):
    create_tables(source)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="full"))
    before = cluster.wait_stage("Finished")["load"]
    cluster.worker.restart()
    after = cluster.wait_stage("Finished")["load"]
    assert [after[name] for name in COUNTS] == ["100.00 %", "2", "2", "5"]
    for name in ("metaBinlog", "metaBinlogGTID", "finishedBytes", "totalBytes"):
        assert after[name] == before[name], name
