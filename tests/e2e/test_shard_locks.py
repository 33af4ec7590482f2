"""Operators at a shard DDL lock, and the commands that show and end locks."""
import re

import pytest

from harness import task_file, wait_until
from harness.merge import LOCK, ROUTES, Merge, alters_run, assert_union

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
SAVED = "request with --sharding saved and will be sent to DDL lock's owner when resolving DDL lock"
ADD = "ALTER TABLE {} ADD COLUMN extra INT"
WIDE_ROW = "INSERT INTO {} VALUES ({key} + 2, 2, 2)"
DROP = "ALTER TABLE {} DROP COLUMN c2"
ROUTED_DROP = "USE `shard_db`; ALTER TABLE `shard_db`.`shard_table` DROP COLUMN `c2`;"
DROP_PATTERN = r"~(?i)ALTER\s+TABLE\s+`shard_db`.`shard_table`\s+DROP\s+COLUMN\s+`c2`"


@pytest.fixture
def refusing(merge, cluster, target):
    """Four shards in shard_db.shard_table, from which the target refuses to drop c2."""
    for number, source in enumerate(merge.sources, 1):
        source.sql(f"CREATE DATABASE shard_db_{number}")
        for table in 1, 2:
            merge.shards.append((source, f"shard_db_{number}.shard_table_{table}"))
    merge.on_all("CREATE TABLE {} (c1 INT PRIMARY KEY, c2 INT, KEY idx_c2 (c2))",
                 "INSERT INTO {} VALUES ({key}, 0)")
    schemas = {"schema-pattern": "shard_db_*", "target-schema": "shard_db"}
    merge.start(shard_mode="", is_sharding=True, routes={"schemas": schemas, "tables": {
        **schemas, "table-pattern": "shard_table_*", "target-table": "shard_table"}})
    cluster.wait_synced()
    target.sql("ALTER TABLE shard_db.shard_table DROP KEY idx_c2, ADD KEY idx_c2 ((c2 + 0))")
    return merge


def locks(cluster, *args, command="show-ddl-locks"):
    return cluster.dmctl(command, *args)["locks"]


def wait_lock(cluster, awaited):
    return wait_until(lambda: next((lock for lock in locks(cluster)
                                    if len(lock["awaitedTables"]) == awaited), None),
                      f"a lock that awaits {awaited} tables")


def pending(cluster):
    first, second = cluster.dmctl("binlog", "list", "test")["sources"]
    assert first["operators"] == second["operators"]
    return first["operators"]


def columns(target, table="shop.part"):
    return [row[0] for row in target.sql(f"SHOW COLUMNS FROM {table}")]


def assert_released(cluster):
    cluster.wait_synced()
    for subtask in cluster.subtasks():
        assert (subtask["stage"], subtask["result"]) == ("Running", None)
        assert subtask["unresolvedDDLLockID"] == ""
        assert subtask["sync"]["blockingDDLs"] == subtask["sync"]["unresolvedGroups"] == []
    assert cluster.errors() == []
    assert cluster.dmctl("show-ddl-locks").json == {
        "result": True, "msg": "no DDL lock exists", "locks": []}


@pytest.mark.mysql
def test_scenario_3_skip_on_the_owner_releases_everyone(refusing, cluster, target):
    for shard in 2, 3:
        refusing.on(shard, DROP, "INSERT INTO {} VALUES ({key} + 1)")
    owner = cluster.worker_of("source-2").address
    assert wait_lock(cluster, 2)["owner"] == owner
    for shard in 0, 1:
        refusing.on(shard, DROP, "INSERT INTO {} VALUES ({key} + 1)")
    error = cluster.wait_error()
    assert error["errorSQL"] == f"[{ROUTED_DROP}]" and "Error 3837" in error["msg"]
    (lock,) = locks(cluster, "test")
    assert (lock["ID"], lock["DDLs"]) == ("test-`shard_db`.`shard_table`", [ROUTED_DROP])
    assert (lock["owner"], len(lock["synced"]), lock["unsynced"]) == (owner, 2, [])

    cluster.dmctl("sql-skip", f"--worker={owner}", f"--binlog-pos={error['failedBinlogPosition']}",
                  "test")
    cluster.dmctl("resume-task", f"--worker={owner}", "test")
    assert_released(cluster)
    assert target.sql("SELECT c1, c2 FROM shard_db.shard_table ORDER BY c1") == [
        row for key in range(0, 4000, 1000) for row in ((key, 0), (key + 1, None))]


@pytest.mark.mysql
@pytest.mark.tsan
@pytest.mark.parametrize("restarts", [False, pytest.param(True, marks=pytest.mark.long)])
def test_scenario_4_a_sharding_replacement_runs_once(refusing, cluster, target, restarts):
    before = len(alters_run(target))
    reply = cluster.dmctl(stdin=f"sql-replace --sharding --sql-pattern={DROP_PATTERN} test "
                                "ALTER TABLE `shard_db`.`shard_table` DROP INDEX idx_c2;"
                                "ALTER TABLE `shard_db`.`shard_table` DROP COLUMN `c2`\n")
    assert reply.json == {"result": True, "msg": SAVED, "workers": []}
    (operator,) = pending(cluster)
    for shard in range(4):
        refusing.on(shard, DROP, "INSERT INTO {} VALUES ({key} + 1)")
        if restarts and shard < 3:
            wait_lock(cluster, 3 - shard)
            [cluster.master, *cluster.workers][shard].restart()

    assert_released(cluster)
    assert_union(target, ("shard_db", "shard_table"),
                 [(source, tuple(name.split("."))) for source, name in refusing.shards])
    assert len(alters_run(target)) == before + 2
    logs = "".join(worker.log() for worker in cluster.workers)
    assert "paused" not in logs
    assert len(re.findall(rf"\[sql-operator\] matched.*{operator['id']}.*REPLACE", logs)) == 1
    wait_until(lambda: re.search(rf"\[sql-operator\] removed.*{operator['id']}.*DROP INDEX",
                                 cluster.master.log()), "a heartbeat to report the operator")
    assert re.search(rf"\[sql-operator\] set.*{operator['id']}", cluster.master.log())
    assert pending(cluster) == []


def test_sharding_operators_are_listed_replaced_reverted_and_dropped(merging, cluster, target):
    def skip(pattern):
        assert cluster.dmctl("sql-skip", "--sharding", "-s", pattern, "test")["msg"] == SAVED

    trial = cluster.dmctl("sql-skip", "--sharding", "-s", "~`shop`.`part` ADD", "test",
                          "--try", ADD.format("shop_1.part_0"))
    assert trial["workers"][0]["matched"] and pending(cluster) == []
    assert "absent" in cluster.refused("sql-skip", "--sharding", "-s", "~a", "absent").text
    cluster.dmctl("sql-replace", "--sharding", "-s", "~ADD", "test", "DROP TABLE shop.part")
    for pattern in "~COLUMN", "~extra", "~RENAME", "~ADD":
        skip(pattern)
    listed = pending(cluster)
    assert [(entry["sqlPattern"], entry["op"], entry["sharding"]) for entry in listed] == [
        (pattern, "SKIP", True) for pattern in ("~COLUMN", "~extra", "~RENAME", "~ADD")]
    assert re.fullmatch(UUID, listed[0]["id"])
    cluster.dmctl("binlog", "revert", "test", listed[0]["id"])
    cluster.dmctl("binlog", "revert", "test", "-s", "source-2", "--sql-pattern", "~extra")
    cluster.refused("binlog", "revert", "test", listed[0]["id"])

    merging.on_all(ADD)
    assert_released(cluster)
    assert [entry["sqlPattern"] for entry in pending(cluster)] == ["~RENAME"]
    merging.on_all("ALTER TABLE {} ADD COLUMN more INT")
    assert_released(cluster)
    assert columns(target) == ["id", "n", "more"]

    cluster.dmctl("stop-task", "test")
    assert re.search(r"\[sql-operator\] removed \(task stopped\).*~RENAME", cluster.master.log())
    cluster.dmctl("start-task", "task-test.yaml")
    assert pending(cluster) == []


def test_an_open_lock_is_shown_and_resolves_with_no_master(merging, cluster, target):
    first, second = (cluster.worker_of(f"source-{number}").address for number in (1, 2))
    ddl = "USE `shop`; ALTER TABLE `shop`.`part` ADD COLUMN `extra` int;"
    for shard in 0, 1, 2:
        merging.on(shard, ADD, WIDE_ROW)
    merging.on(0, "ALTER TABLE {} DROP COLUMN n")
    merging.wait_parked(3)
    wait_until(lambda: any(lock["awaitedSeconds"] != "0" and lock["queuedDDLs"]
                           for lock in locks(cluster)), "the lock to age")

    (lock,) = locks(cluster, "test", "-w", second)
    assert list(lock.items())[:6] == [("ID", LOCK), ("task", "test"), ("owner", first),
                                      ("DDLs", [ddl]), ("synced", [first]), ("unsynced", [second])]
    assert lock["awaitedTables"] == ["source-2-`shop_2`.`part_1`"]
    assert "DROP COLUMN `n`" in lock["queuedDDLs"][0]
    (today,) = locks(cluster, "task-test.yaml", command="shard-ddl-lock")
    assert list(today)[:4] == ["ID", "task", "mode", "owner"]
    assert [today[key] for key in ("mode", "owner", "synced", "unsynced")] == [
        "pessimistic", "source-1", ["source-1"], ["source-2"]]
    assert locks(cluster, "another") == []

    complete, partial = (cluster.dmctl("query-status", "test", "-w", worker)["workers"][0]
                         ["subTaskStatus"][0] for worker in (first, second))
    assert (complete["unresolvedDDLLockID"], complete["sync"]["blockingDDLs"]) == (LOCK, [ddl])
    assert (partial["unresolvedDDLLockID"], partial["sync"]["blockingDDLs"]) == ("", [])
    assert not complete["sync"]["synced"] and not partial["sync"]["synced"]
    (group,) = partial["sync"]["unresolvedGroups"]
    assert re.fullmatch(r"\(\S+, \d+\)", group.pop("firstPos"))
    assert group == {"target": "`shop`.`part`", "DDLs": [ddl], "synced": ["`shop_2`.`part_0`"],
                     "unsynced": ["`shop_2`.`part_1`"]}
    late = cluster.refused("wait-synced", "test", "--timeout", 1)
    assert f"{LOCK} awaits source-2-`shop_2`.`part_1`" in late["msg"]
    assert "parked" in cluster.refused("update-task", "task-test.yaml")["msg"]

    cluster.master.kill()
    merging.on(3, ADD, WIDE_ROW)
    for shard in 1, 2, 3:
        merging.on(shard, "ALTER TABLE {} DROP COLUMN n")
    wait_until(lambda: columns(target) == ["id", "extra"], "the locks to resolve")
    cluster.master.start()
    merging.assert_merged()
    assert_released(cluster)
    other_mode = task_file(target, {"source-1": None, "source-2": None}, task_mode="all",
                           routes=ROUTES, shard_mode="optimistic")
    refusal = cluster.refused("update-task", cluster.write("other.yaml", other_mode))
    assert "shard-mode" in refusal["msg"]


def test_unlock_runs_the_ddl_once_and_late_shards_follow(merging, cluster, target):
    assert "38019" in cluster.refused("unlock-ddl-lock", LOCK)["msg"]
    merging.on(2, ADD, WIDE_ROW)
    assert wait_lock(cluster, 3)["owner"] == ""
    assert "has reached the lock" in cluster.refused("unlock-ddl-lock", "-o", "source-1", LOCK).text
    assert "optimistic" in cluster.refused("unlock-ddl-lock", "-d", "a", "-t", "b", LOCK).text
    assert "skip or exec" in cluster.refused("unlock-ddl-lock", "-a", "run", LOCK).text
    wait_lock(cluster, 3)

    reply = cluster.dmctl(stdin=f"unlock-ddl-lock {LOCK}\n")
    assert reply.json == {"result": True, "msg": "", "workers": [
        {"result": True, "worker": cluster.worker_of(source).address, "msg": ""}
        for source in ("source-2", "source-1")]}
    assert columns(target) == ["id", "n", "extra"]
    assert_released(cluster)
    for shard in 0, 1, 3:
        merging.on(shard, ADD, WIDE_ROW)
    merging.assert_merged()
    assert len(alters_run(target)) == 1


@pytest.mark.long
def test_unlock_with_another_owner_while_the_first_is_gone(merging, cluster, target):
    for shard in 0, 1:
        merging.on(shard, ADD, WIDE_ROW)
    wait_lock(cluster, 2)
    merging.on(2, ADD, WIDE_ROW)
    wait_lock(cluster, 1)
    gone = cluster.worker_of("source-1")
    gone.kill()
    assert "learns of it when it is back" in cluster.dmctl(
        "sql-skip", "--sharding", "-s", "~never", "test")["msg"]
    failure = cluster.refused("unlock-ddl-lock", LOCK)
    assert f"owner {gone.address} ExecuteDDL fail" in failure["msg"]
    assert [entry["result"] for entry in failure["workers"]] == [False]

    assert cluster.dmctl("shard-ddl-lock", "unlock", LOCK, "-o", "source-2").json == {
        "result": True, "msg": ""}
    gone.start()
    merging.on(3, ADD, WIDE_ROW)
    merging.assert_merged()
    assert len(alters_run(target)) == 1


def test_a_lock_whose_ddl_fails_stays_unless_forced(merging, cluster, target):
    target.sql("ALTER TABLE shop.part ADD COLUMN extra INT")
    for shard in 0, 1:
        merging.on(shard, ADD, WIDE_ROW)
    wait_lock(cluster, 2)
    failure = cluster.refused("unlock-ddl-lock", LOCK)["msg"]
    assert "38024" in failure and "Paused" in failure and "Duplicate column" in failure
    assert "the owner" in wait_lock(cluster, 0)["waitsFor"]

    assert "is dropped" in cluster.dmctl("unlock-ddl-lock", "-f", LOCK)["msg"]
    assert locks(cluster) == []
    cluster.dmctl("resume-task", "-s", "source-1", "test")
    merging.on_all(ADD, WIDE_ROW, first=2)
    merging.on_all("ALTER TABLE {} DROP COLUMN n")
    merging.assert_merged()


def test_break_executes_or_skips_what_a_worker_waits_with(merging, cluster, target):
    def refusal(*flags):
        return cluster.refused("break-ddl-lock", *flags, "test").text

    merging.on(0, ADD, WIDE_ROW)
    wait_lock(cluster, 3)
    assert "at least one DM-worker" in refusal("--skip")
    assert "must specify one of" in refusal("-w", "source-1")
    assert "both" in refusal("-w", "source-1", "-e", "-s")
    assert "not waiting for DDL lock" in refusal("-w", "source-2", "-e")
    assert "not found" in refusal("-w", "source-1", "-e", "-i", "test-`a`.`b`")
    idle = cluster.dmctl("break-ddl-lock", "-w", "source-1", "-i", LOCK, "test")
    assert "no effect" in idle["msg"]
    wait_lock(cluster, 3)
    assert cluster.dmctl("break-ddl-lock", "-w", "source-1", "--exec", "test")["workers"] == [
        {"result": True, "worker": cluster.worker_of("source-1").address, "msg": ""}]
    assert columns(target) == ["id", "n", "extra"]

    merging.on(3, ADD, "ALTER TABLE {} DROP COLUMN n", "INSERT INTO {} VALUES ({key} + 3, 3)")
    wait_lock(cluster, 3)
    cluster.dmctl("break-ddl-lock", "-w", "source-2", "--skip", "-i", LOCK, "test")
    assert_released(cluster)
    assert target.sql("SELECT * FROM shop.part WHERE extra > 0 ORDER BY id") == [
        (2, 2, 2), (3003, None, 3)]


def test_optimistic_tables_are_listed_and_unlocked_by_shard(merge, cluster, target):
    def listed():
        return locks(cluster, command="shard-ddl-lock")

    def unlock(shard, *flags):
        return ("shard-ddl-lock", "unlock", LOCK, "-s", "source-2", "-d", "shop_2", "-t", shard,
                *flags)

    merge.create().start(shard_mode="optimistic").cluster.wait_synced()
    assert listed() == []
    merge.on(0, ADD, WIDE_ROW)
    cluster.wait_synced()
    (lock,) = listed()
    assert [lock[key] for key in ("ID", "mode", "owner", "DDLs", "synced")] == [
        LOCK, "optimistic", "", [], ["source-1-`shop_1`.`part_0`"]]
    assert len(lock["unsynced"]) == 3

    merge.on(2, "ALTER TABLE {} RENAME COLUMN n TO m", "INSERT INTO {} VALUES ({key} + 5, 5)")
    assert wait_lock(cluster, 3)["synced"] == ["source-2-`shop_2`.`part_0`"]
    assert "not waiting" in cluster.refused(*unlock("part_1")).text
    cluster.dmctl(*unlock("part_0", "-a", "exec"))
    cluster.wait_synced()
    assert target.sql("SELECT id, m FROM shop.part WHERE m = 5") == [(2005, 5)]


@pytest.mark.long
@pytest.mark.parametrize("action", ["skip", "exec"])
def test_an_optimistic_conflict_is_passed_by_unlock(merge, cluster, target, action):
    merge.create().start(shard_mode="optimistic").cluster.wait_synced()
    merge.on(0, ADD, WIDE_ROW)
    cluster.wait_synced()
    merge.on(3, "ALTER TABLE {} ADD COLUMN extra DATE", "INSERT INTO {} VALUES (3001, 1, NULL)")
    assert "36008" in cluster.wait_error()["msg"]
    (lock,) = locks(cluster, command="shard-ddl-lock")
    assert lock["owner"] == "source-2-`shop_2`.`part_1`" and "date" in lock["DDLs"][0]
    if action == "exec":
        target.sql("ALTER TABLE shop.part RENAME COLUMN extra TO former")

    cluster.dmctl("shard-ddl-lock", "unlock", LOCK, "-s", "source-2", "-d", "shop_2",
                  "-t", "part_1", "-a", action)
    cluster.wait_synced()
    assert target.value("SELECT n FROM shop.part WHERE id = 3001") == 1
    kinds = {row[0]: row[1] for row in target.sql("SHOW COLUMNS FROM shop.part")}
    assert kinds["extra"].startswith("date" if action == "exec" else "int")


def test_sharding_operator_has_no_effect_with_no_locks(cluster, source, target):
    Merge(cluster, [source], target).create().start(shard_mode="", is_sharding=False)
    assert "no effect" in cluster.dmctl("sql-skip", "--sharding", "-s", "~ADD", "test")["msg"]
    assert locks(cluster) == []
