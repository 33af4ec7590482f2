"""pause-task --at and update-task."""
import contextlib
import os
import signal

import pytest

from harness import assert_same, source_file, table_differences, task_file, wait_until
from harness.files import SOURCE, TASK
from harness.load import auditor, create_bank, writers


def numbers(server, table="db.t"):
    return [row[0] for row in server.sql(f"SELECT id FROM {table} ORDER BY id")]


def insert(source, *ids, table="db.t"):
    """One transaction each. Returns where the last one ends."""
    source.sql(*(f"INSERT INTO {table} (id) VALUES ({n})" for n in ids))
    return source.position()


def place(position, shift=0):
    return f"{position.file}:{position.offset + shift}"


def gtid_after(source, position, count):
    """The one GTID that the source gives to the count-th transaction after position."""
    origin, _, last = position.gtid.rpartition("-")
    number = int(last) + count
    return f"{origin.split(':')[0]}:{number}" if ":" in origin else f"{origin}-{number}"


def start_with_a_table(cluster, source, target, **keys):
    cluster.replicate(source, target, **keys)
    source.sql("CREATE DATABASE db", "CREATE TABLE db.t (id INT PRIMARY KEY)")
    cluster.wait_synced()


def assert_paused_at(cluster, target, where, ids):
    status = cluster.wait_stage("Paused")
    assert (status["result"]["errors"], status["sync"]["pauseAt"]) == ([], where)
    assert numbers(target) == ids


def test_a_frozen_target_does_not_hold_up_stop_task(cluster, source, target):
    start_with_a_table(cluster, source, target)
    os.kill(target.pid, signal.SIGSTOP)
    try:
        listing = cluster.background("dmctl", "--master-addr", cluster.master.address,
                                     "binlog", "list", TASK)
        cluster.subtask()
        cluster.dmctl("stop-task", TASK, timeout=30)
        assert listing.wait(30) == 1
    finally:
        os.kill(target.pid, signal.SIGCONT)


def test_pause_at_positions_steps_through_a_backlog(cluster, source, target):
    start_with_a_table(cluster, source, target)
    cluster.dmctl("pause-task", TASK)
    first, second = insert(source, 1, 2), insert(source, 3, 4)
    source.sql("FLUSH BINARY LOGS")
    third = insert(source, 5)
    insert(source, 6)

    cluster.dmctl("pause-task", "--at", place(first), TASK)
    assert_paused_at(cluster, target, place(first), [1, 2])
    inside = place(second, -1)
    cluster.dmctl("pause-task", "--at", inside, TASK)
    assert_paused_at(cluster, target, inside, [1, 2, 3])
    assert "already past" in cluster.refused("pause-task", "--at", place(first), TASK).text
    assert_paused_at(cluster, target, inside, [1, 2, 3])
    cluster.dmctl("pause-task", "--at", place(third), TASK)
    assert_paused_at(cluster, target, place(third), [1, 2, 3, 4, 5])
    cluster.worker.restart()
    assert_paused_at(cluster, target, place(third), [1, 2, 3, 4, 5])

    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert (numbers(target), cluster.subtask()["sync"]["pauseAt"]) == ([1, 2, 3, 4, 5, 6], "")


def test_pause_at_a_gtid_to_come_survives_restarts(cluster, source, target):
    start_with_a_table(cluster, source, target, gtid=True)
    start = source.position()
    goal = gtid_after(source, start, 3)
    cluster.dmctl("pause-task", "--at", goal, TASK)
    insert(source, 1)
    cluster.wait_synced()
    cluster.master.restart()
    cluster.worker.restart()
    insert(source, 2, 3, 4)
    whole_set = insert(source, 5).gtid
    insert(source, 6)
    assert_paused_at(cluster, target, goal, [1, 2, 3])
    cluster.dmctl("pause-task", "--at", whole_set, TASK)
    assert_paused_at(cluster, target, whole_set, [1, 2, 3, 4, 5])

    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    for bad, reason in [(goal, "already past"), (place(start), "already past"),
                        ("other.000009:4", "named like"), ("soon", "neither")]:
        assert reason in cluster.refused("pause-task", "--at", bad, TASK).text
    cluster.dmctl("pause-task", "--at", gtid_after(source, start, 7), TASK)
    cluster.dmctl("resume-task", TASK)
    insert(source, 7, 8)
    cluster.wait_synced()
    last = gtid_after(source, start, 8)
    cluster.dmctl("pause-task", "--at", last, TASK)
    assert_paused_at(cluster, target, last, list(range(1, 9)))


def only(*tables):
    """The keys of a task that replicates just these tables."""
    pairs = [table.split(".") for table in tables]
    return {"block_allow_list": {"list": {
        "do-dbs": sorted({schema for schema, _ in pairs}),
        "do-tables": [{"db-name": schema, "tbl-name": table} for schema, table in pairs]}}}


def file_with(cluster, target, **keys):
    return cluster.write("update.yaml", task_file(target, {SOURCE: None}, **keys))


def update(cluster, target, **keys):
    return cluster.dmctl("update-task", file_with(cluster, target, **keys))


def refusal(cluster, target, **keys):
    return cluster.refused("update-task", file_with(cluster, target, **keys))["msg"]


def start_without_u(cluster, source, target, **keys):
    """db.t flows; db.u has rows that the target lacks."""
    start_with_a_table(cluster, source, target, **only("db.t"), **keys)
    source.sql("CREATE TABLE db.u (id INT PRIMARY KEY)")
    insert(source, 1, 2, table="db.u")


@contextlib.contextmanager
def stalled_copy(cluster, source, target, added="db.u*"):
    """Adds db.u, whose copy has its snapshot but cannot end before the block does."""
    target.sql("CREATE TABLE db.u (id INT PRIMARY KEY)")
    with contextlib.closing(target.connect()) as blocker:
        blocker.cursor().execute("BEGIN")
        blocker.cursor().execute("INSERT INTO db.u VALUES (1)")
        update(cluster, target, **only("db.t", added))
        wait_until(lambda: cluster.subtask()["sync"]["newTables"]["load"]["metaBinlog"], "a copy")
        yield


def test_others_flow_while_a_new_table_is_copied(cluster, source, target):
    start_without_u(cluster, source, target)
    with stalled_copy(cluster, source, target):
        source.sql("ALTER TABLE db.t ADD note INT", "CREATE TABLE db.u2 (id INT PRIMARY KEY)")
        insert(source, 3, table="db.u")
        insert(source, 4, table="db.u2")
        source.sql("XA START 'both'", "INSERT INTO db.t (id) VALUES (50)",
                   "INSERT INTO db.u VALUES (50)", "XA END 'both'", "XA PREPARE 'both'")
        insert(source, 7)
        wait_until(lambda: numbers(target) == [7], "db.t to flow")
        status = cluster.subtask()["sync"]
        assert (status["synced"], status["newTables"]["unit"]) == (False, "Load")
        assert "not caught up" in cluster.refused("wait-synced", TASK, "--timeout", 1).text
        assert "not caught up" in refusal(cluster, target, **only("db.t"))
    cluster.wait_synced()
    assert not cluster.subtask()["sync"].get("newTables")
    source.sql("XA COMMIT 'both'", "ALTER TABLE db.u ADD note INT", "UPDATE db.u SET note = id")
    cluster.wait_synced()
    assert_same(source, target)


def test_an_operator_reaches_the_new_tables(cluster, source, target):
    start_without_u(cluster, source, target)
    with stalled_copy(cluster, source, target):
        target.sql("CREATE TABLE db.u2 (id INT PRIMARY KEY)", "INSERT INTO db.u2 VALUES (3)")
        source.sql("CREATE TABLE IF NOT EXISTS db.u2 (id INT PRIMARY KEY)")
        insert(source, 3, 4, table="db.u2")
    error = cluster.wait_error()
    assert "Duplicate entry" in error["msg"] and error["failedBinlogPosition"]
    assert "not caught up" in cluster.refused("pause-task", "--at", "mysql-bin.000009:4", TASK).text
    cluster.wait_error()
    cluster.dmctl("binlog", "skip", TASK)
    cluster.wait_synced()
    assert_same(source, target)


def test_stop_task_does_not_lose_the_new_tables(cluster, source, target):
    start_without_u(cluster, source, target)
    with stalled_copy(cluster, source, target):
        cluster.dmctl("stop-task", TASK)
    insert(source, 3, table="db.u")
    cluster.dmctl("start-task", cluster.folder / "update.yaml")
    cluster.wait_synced()
    assert_same(source, target)


def test_the_earlier_file_gives_an_update_up(cluster, source, target):
    start_without_u(cluster, source, target)
    with stalled_copy(cluster, source, target):
        cluster.dmctl("stop-task", TASK)
    cluster.dmctl("start-task", cluster.folder / f"task-{TASK}.yaml")
    cluster.wait_synced()
    assert numbers(target, "db.u") == []
    update(cluster, target, **only("db.t", "db.u"))
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.parametrize("faults", [
    ["copy-before-finish", "join-before-last-round", "handover-before-commit"],
    ["handover-after-commit"]], ids=["before-the-join", "after-the-join"])
def test_update_under_load_and_kills(cluster, source, target, faults):
    create_bank(source)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all", **only("bank.none")))
    cluster.wait_synced()
    with writers(source, pause=0.002) as load:
        update(cluster, target, task_mode="all", **only("bank.account"))
        cluster.wait_synced()
        with auditor(target):
            cluster.dmctl("pause-task", TASK)
            update(cluster, target, task_mode="all", **only("bank.account", "bank.visit"))
            assert cluster.subtask()["stage"] == "Paused"
            cluster.master.restart()
            cluster.worker.restart(SLUICE_FAULT=faults[0])
            cluster.wait_stage("Paused")
            cluster.dmctl("resume-task", TASK, check=False)
            cluster.worker.wait_crash()
            for fault in faults[1:]:
                cluster.worker.restart(SLUICE_FAULT=fault)
                cluster.worker.wait_crash()
            cluster.worker.restart()
            cluster.wait_synced()
            load.wait_for(50)
    cluster.wait_synced()
    assert_same(source, target)


def test_rules_are_swapped_and_a_table_comes_back(cluster, source, target):
    start_without_u(cluster, source, target)
    insert(source, 1)
    cluster.wait_synced()
    update(cluster, target, **only("db.none"))
    source.sql("ALTER TABLE db.t ADD note INT FIRST", "DELETE FROM db.t")
    insert(source, 2, 3)
    cluster.wait_synced()
    assert numbers(target) == [1]
    assert "lacks the column `note`" in refusal(cluster, target, **only("db.t"))
    target.sql("ALTER TABLE db.t ADD note INT FIRST")
    assert "on top of the rows" in refusal(cluster, target, **only("db.t"))
    target.sql("DROP TABLE db.t")
    update(cluster, target, **only("db.t"))
    cluster.wait_synced()

    keys = {**only("db.t"), "routes": {"away": {
        "schema-pattern": "db", "table-pattern": "t", "target-schema": "far", "target-table": "t"}}}
    assert "to copy: 1" in update(cluster, target, **keys)["workers"][0]["msg"]
    insert(source, 4)
    cluster.wait_synced()
    assert (numbers(target), table_differences(source, "db.t", target, "far.t")) == ([2, 3], [])

    keys["filters"] = {"keep": {"schema-pattern": "db", "events": ["delete"], "action": "Ignore"}}
    assert update(cluster, target, **keys)["workers"][0]["msg"] == ""
    source.sql("DELETE FROM db.t")
    insert(source, 5)
    cluster.wait_synced()
    assert numbers(target, "far.t") == [2, 3, 4, 5]


def test_a_table_renamed_to_a_new_name_is_not_copied_twice(cluster, source, target):
    start_without_u(cluster, source, target)
    insert(source, 9)
    cluster.dmctl("pause-task", TASK)
    update(cluster, target, **only("db.t", "db.u*"))
    source.sql("RENAME TABLE db.t TO db.u2")
    cluster.dmctl("resume-task", TASK)
    assert "`db`.`u2` would be copied on top" in cluster.wait_error()["msg"]
    target.sql("DROP TABLE db.u2")
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert_same(source, target)


def test_what_cannot_change_is_refused_by_name(cluster, source, target):
    start_with_a_table(cluster, source, target, **only("db.t"))
    source.sql("CREATE TABLE db.u (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES db.t (id))",
               "CREATE TABLE db.v (id INT PRIMARY KEY)")
    assert "target-database.port" in refusal(cluster, source)
    assert "meta-schema" in refusal(cluster, target, meta_schema="other")
    assert "task-mode" in refusal(cluster, target, task_mode="all")
    assert "not exist" in refusal(cluster, target, name="other")
    assert "`db`.`u` cannot be copied while `db`.`t` flows" in refusal(cluster, target)
    cluster.dmctl("pause-task", "--at", "mysql-bin.000009:4", TASK)
    assert "pause-task --at" in refusal(cluster, target, **only("db.t", "db.v"))
    insert(source, 1)
    cluster.wait_synced()
    assert (numbers(target), target.sql("SHOW TABLES FROM db")) == ([1], [("t",)])


def test_a_new_shard_never_empties_the_table_of_one_that_flows(cluster, source, target):
    routes = {"r": {"schema-pattern": "d", "table-pattern": "s*", "target-schema": "d",
                    "target-table": "m"}}
    cluster.replicate(source, target, routes=routes, **only("d.s1"))
    source.sql("CREATE DATABASE d", "CREATE TABLE d.s1 (k INT PRIMARY KEY)",
               "CREATE TABLE d.s2 (k INT PRIMARY KEY)", "INSERT INTO d.s2 VALUES (100)")
    cluster.wait_synced()
    cluster.worker.restart(SLUICE_FAULT="copy-before-finish")
    cluster.wait_synced()
    cluster.dmctl("update-task", file_with(cluster, target, routes=routes, **only("d.s1", "d.s2")),
                  check=False)
    cluster.worker.wait_crash()
    source.sql("INSERT INTO d.s2 VALUES (101)")
    target.sql("INSERT INTO d.m VALUES (1)")  # as the flowing shard would
    cluster.worker.start(SLUICE_FAULT="copy-before-finish").wait_crash()
    source.sql("ALTER TABLE d.s2 COMMENT 'changed'")
    cluster.worker.start()
    assert "cannot be emptied" in str(cluster.wait_stage("Paused"))
    assert target.sql("SELECT k FROM d.m") == [(1,), (100,), (101,)]


def test_an_edited_file_keeps_what_the_update_has_copied(cluster, source, target):
    routes = {"r": {"schema-pattern": "d", "table-pattern": "s*", "target-schema": "d",
                    "target-table": "m"}}
    cluster.replicate(source, target, routes=routes, **only("d.s1"))
    source.sql("CREATE DATABASE d", *(f"CREATE TABLE d.s{n} (id INT)" for n in (1, 2, 3)),
               *(f"INSERT INTO d.s{n} VALUES ({n})" for n in (1, 2, 3)))
    cluster.worker.restart(SLUICE_FAULT="copy-before-finish")
    cluster.wait_synced()
    keys = {"routes": routes, **only("d.s1", "d.s2")}
    cluster.dmctl("update-task", file_with(cluster, target, **keys), check=False)
    cluster.worker.wait_crash()
    cluster.dmctl("stop-task", TASK, check=False)
    cluster.worker.start()

    wider = file_with(cluster, target, routes=routes, **only("d.s*"))
    wait_until(lambda: "adds or reroutes" in cluster.refused("start-task", wider).text, "a refusal")
    cluster.dmctl("start-task", file_with(cluster, target, syncers={"s": {"worker-count": 2}},
                                          **keys))
    cluster.wait_synced()
    assert numbers(target, "d.m") == [1, 2]


@pytest.mark.long
def test_extra_args_do_not_hide_a_new_table(cluster, source, target):
    dumper = {"task_mode": "all", "mydumpers": {"m": {"extra-args": "-T db.t"}}}
    start_without_u(cluster, source, target, **dumper)
    reply = update(cluster, target, **dumper, **only("db.t", "db.u"))
    assert "only the first copy" in reply["workers"][0]["msg"]
    cluster.wait_synced()
    assert_same(source, target)


def online_change(table, column):
    """gh-ost's statements up to the cut-over, and from there on."""
    return (["USE db", f"CREATE TABLE _{table}_gho LIKE {table}",
             f"ALTER TABLE _{table}_gho ADD {column} INT DEFAULT 7"],
            ["USE db", f"INSERT INTO _{table}_gho (id) SELECT id FROM {table}",
             f"RENAME TABLE {table} TO _{table}_del, _{table}_gho TO {table}",
             f"DROP TABLE _{table}_del"])


def test_online_changes_of_both_kinds_of_table_during_the_copy(cluster, source, target):
    start_without_u(cluster, source, target)
    source.sql("CREATE TABLE db.a (id INT PRIMARY KEY)", *online_change("t", "x")[0])
    with stalled_copy(cluster, source, target, "db.*"):
        source.sql(*online_change("t", "x")[1], "INSERT INTO t VALUES (1, 1)",
                   *online_change("t", "y")[0], *online_change("u", "z")[0])
        wait_until(lambda: target.sql("SELECT * FROM db.t") == [(1, 1)], "db.t to flow")
        source.sql(*online_change("a", "w")[0], *online_change("a", "w")[1],
                   "INSERT INTO a VALUES (1, 1)")
    cluster.wait_synced()
    source.sql("UPDATE db.t SET x = 7", *online_change("t", "y")[1], *online_change("u", "z")[1])
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.long
def test_updates_of_a_paused_task_add_up(cluster, source, target):
    start_without_u(cluster, source, target)
    insert(source, 1)
    cluster.wait_synced()
    cluster.dmctl("pause-task", TASK)
    update(cluster, target, **only("db.u"))
    update(cluster, target, **only("db.t", "db.u"))
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert_same(source, target)


class Pair:
    """Two sources with a worker each. The second is MariaDB, which starts soonest."""

    def __init__(self, cluster, source, other, target):
        self.cluster, self.target = cluster, target
        self.sources = {"one": source, "two": other}
        cluster.add_worker()
        for name, server in self.sources.items():
            cluster.dmctl("operate-source", "create", "-w", f"worker-{1 + (name == 'two')}",
                          cluster.write(f"{name}.yaml", source_file(server, name)))
            server.sql(f"CREATE DATABASE {name}", f"CREATE TABLE {name}.t (id INT PRIMARY KEY)")
        cluster.dmctl("start-task", self.file("t"))
        cluster.wait_synced()

    def file(self, *tables):
        keys = only(*(f"{name}.{table}" for name in self.sources for table in tables))
        task = task_file(self.target, dict.fromkeys(self.sources), task_mode="all", **keys)
        return self.cluster.write("pair.yaml", task)


@pytest.fixture
def pair(cluster, source, new_server, target):
    return Pair(cluster, source, new_server("mariadb"), target)


def agreed(target):
    """The sources that have an update on record."""
    return target.sql("SELECT source_id FROM dm_meta.sluice_join WHERE source_id NOT LIKE '%/file'")


def test_several_sources_are_updated_all_or_none(cluster, pair, target):
    for name, server in pair.sources.items():
        server.sql(f"CREATE TABLE {name}.u (id INT PRIMARY KEY)",
                   f"INSERT INTO {name}.u VALUES (1)")
    target.sql("CREATE TABLE two.u (id INT PRIMARY KEY)", "INSERT INTO two.u VALUES (9)")
    assert "on top of the rows" in cluster.refused("update-task", pair.file("t", "u")).text
    assert agreed(target) == []
    cluster.wait_synced()
    assert target.sql("SHOW TABLES FROM one") == [("t",)]

    target.sql("DROP TABLE two.u")
    cluster.dmctl("update-task", pair.file("t", "u"))
    cluster.wait_synced()
    for name, server in pair.sources.items():
        assert_same(server, target, [name])


def test_a_table_made_between_the_check_and_the_swap_is_copied(cluster, pair, source, target):
    cluster.workers[1].send(signal.SIGSTOP)
    try:
        command = cluster.background("dmctl", "--master-addr", cluster.master.address,
                                     "update-task", pair.file("t", "u"))
        wait_until(lambda: agreed(target), "one worker to agree")
        source.sql("CREATE TABLE one.u (id INT PRIMARY KEY)", "INSERT INTO one.u VALUES (1)")
        insert(source, 1, table="one.t")
        wait_until(lambda: numbers(target, "one.t"), "the earlier rules to pass over one.u")
    finally:
        cluster.workers[1].send(signal.SIGCONT)
    assert command.wait() == 0
    cluster.wait_synced()
    assert_same(source, target, ["one"])


@pytest.mark.long
def test_pause_at_stops_one_of_several_sources(cluster, pair, source, target):
    cluster.dmctl("pause-task", "-s", "one", TASK)
    where = place(insert(source, 1, table="one.t"))
    insert(source, 2, table="one.t")
    assert "--source" in cluster.refused("pause-task", "--at", where, TASK).text
    cluster.dmctl("pause-task", "--at", where, "-s", "one", TASK)
    assert cluster.wait_stage("Paused")["sync"]["pauseAt"] == where
    insert(pair.sources["two"], 5, table="two.t")
    wait_until(lambda: numbers(target, "two.t") == [5], "the other source to flow")
    assert numbers(target, "one.t") == [1]
    cluster.dmctl("resume-task", "-s", "one", TASK)
    cluster.wait_synced()
    assert numbers(target, "one.t") == [1, 2]
