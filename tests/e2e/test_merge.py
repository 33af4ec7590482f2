"""Shards of two sources in one table, in pessimistic mode, while their definitions change."""
import contextlib
import random
import shlex
import shutil

import pytest

from harness import ROOT, assert_same, wait_until
from harness.merge import LOCK, Merge, alters_run, assert_union
from harness.process import run
from harness.server import PASSWORD, USER

ADD = "ALTER TABLE {} ADD COLUMN extra INT NOT NULL DEFAULT 7"
ROW = "INSERT INTO {} (id, n) VALUES ({key} + 1, 1)"
WIDE_ROW = "INSERT INTO {} VALUES ({key} + 2, 2, 2)"


def count(server, table="shop.part"):
    return server.value(f"SELECT COUNT(*) FROM {table}")


def follow_hint(cluster, error, command):
    """Runs the hint's first such line, and resumes."""
    lines = error["hint"].splitlines()
    for first_word in command, "resume-task":
        cluster.dmctl(*shlex.split(next(line for line in lines if line.startswith(first_word))))


@pytest.mark.tsan
def test_only_the_parked_shard_waits_and_the_ddl_runs_once(merging, cluster, source, target):
    merging.on(0, ADD, WIDE_ROW)
    merging.on(1, ROW)
    source.sql("USE shop_1", "CREATE TABLE other (k INT PRIMARY KEY)", "INSERT other VALUES (1)")
    (group,) = merging.wait_parked(1)
    assert (group["synced"], group["unsynced"]) == (["`shop_1`.`part_0`"], ["`shop_1`.`part_1`"])
    wait_until(lambda: ("other",) in target.sql("SHOW TABLES FROM shop")
               and count(target, "shop.other") == 1, "another table to flow")
    assert count(target) == 5
    assert cluster.dmctl("wait-synced", "test", "--timeout", 1, check=False).status == 1

    merging.on(1, "alter table {} add `extra` integer default '7' not null", WIDE_ROW)
    merging.on_all(ROW, ADD + ", ALGORITHM=COPY", WIDE_ROW, first=2)
    merging.assert_merged()
    assert len(alters_run(target)) == 1
    assert target.value("SELECT COUNT(DISTINCT source_id) FROM dm_meta.sluice_progress") == 2


def test_other_tables_flow_while_the_target_runs_the_ddl(merging, source, target):
    source.sql("CREATE TABLE shop_1.other (k INT PRIMARY KEY)")
    merging.cluster.wait_synced()
    with contextlib.closing(target.connect()) as reader:
        reader.cursor().execute("BEGIN")
        reader.cursor().execute("SELECT * FROM shop.part")
        merging.on_all(ADD, WIDE_ROW)
        wait_until(lambda: target.value("SELECT COUNT(*) FROM information_schema.processlist"
                                        " WHERE info LIKE 'ALTER%'"), "the DDL to wait")
        source.sql("INSERT INTO shop_1.other VALUES (1)")
        wait_until(lambda: count(target, "shop.other") == 1, "another table to flow")
    merging.assert_merged()


@pytest.mark.mysql
@pytest.mark.parametrize("replayed", [False, pytest.param(True, marks=pytest.mark.long)],
                         ids=["live", "replayed"])
def test_back_to_back_case(cluster, source, target, replayed):
    schema = "c_shard_ddl_back_to_back"
    case = ROOT / "tests/replication-cases/shard-ddl-back-to-back.sql"
    start = source.position()
    if replayed:
        source.run_script(case)
    cluster.replicate(source, target, start=start, is_sharding=True, routes={"parts": {
        "schema-pattern": schema, "table-pattern": "part_*",
        "target-schema": schema, "target-table": "part"}})
    if not replayed:
        source.run_script(case)
    cluster.wait_synced()
    assert_union(target, (schema, "part"), [(source, (schema, f"part_{n}")) for n in range(3)])
    assert len(alters_run(target)) == 2
    assert not cluster.subtask()["sync"]["unresolvedGroups"]
    assert not cluster.subtask()["sync"]["warnings"]


def test_shards_come_and_go_while_a_lock_is_open(merging, source, second_source, target):
    merging.on(0, ADD, WIDE_ROW, "RENAME TABLE {} TO shop_1.part_9",
               "INSERT INTO shop_1.part_9 VALUES (9, 9, 9)")
    source.sql("CREATE TABLE shop_1.part_7 LIKE shop_1.part_9",
               "INSERT INTO shop_1.part_7 VALUES (7000, 7, 8)",
               "CREATE TABLE shop_1.part_8 (id INT PRIMARY KEY, n INT)",
               "INSERT INTO shop_1.part_8 VALUES (8000, 8)")
    merging.wait_parked(2)
    second_source.sql("CREATE TABLE shop_2.part_6 (id INT PRIMARY KEY, n INT,"
                      " extra INT NOT NULL DEFAULT 7) SELECT 6000 AS id, 6 AS n, 6 AS extra")
    merging.on(1, ADD)
    merging.on(2, ADD)
    merging.on(3, "DELETE FROM {}", "DROP TABLE {}")
    merging.wait_parked(5)
    assert not alters_run(target)
    source.sql(ADD.format("shop_1.part_8"))
    merging.assert_merged()


def test_a_source_with_no_shard_is_no_member(merge, cluster, source, second_source):
    Merge(cluster, [source], merge.target).create()
    second_source.sql("CREATE DATABASE shop_2", "CREATE TABLE shop_2.other (k INT PRIMARY KEY)")
    merge.start().cluster.wait_synced()
    cluster.dmctl("pause-task", "--worker", "source-2", "test")
    source.sql(*(ADD.format(f"shop_1.part_{n}") for n in range(2)),
               "INSERT INTO shop_1.part_0 VALUES (5, 5, 5)")
    wait_until(lambda: count(merge.target) == 3, "the lock to resolve")
    cluster.dmctl("resume-task", "--worker", "source-2", "test")
    merge.assert_merged()


def test_a_merged_table_is_never_emptied(merging, cluster, source, second_source, target):
    second_source.sql("CREATE TABLE shop_2.own (k INT)", "INSERT INTO shop_2.own VALUES (1)")
    merging.on(0, "TRUNCATE TABLE {}")
    merging.on(1, "DROP TABLE {}")
    second_source.sql("DROP DATABASE shop_2")
    cluster.wait_synced()
    assert count(target) == 4
    assert target.sql("SHOW TABLES FROM shop") == [("part",)]

    merging.on(0, ADD, WIDE_ROW)
    for worker in cluster.workers:
        worker.restart()
    cluster.wait_synced()
    assert count(target) == 5
    warnings = "\n".join(merging.warnings())
    for passed_over in ("TRUNCATE of the shard `shop_1`.`part_0`",
                        "DROP TABLE of the shard `shop_1`.`part_1`",
                        "DROP DATABASE of the shard `shop_2`.`part_1`"):
        assert passed_over in warnings


def test_tables_that_are_not_merged_keep_their_ddl(merging, cluster, source, target):
    merging.on(0, ADD)
    source.sql("CREATE DATABASE plain", "USE plain", "CREATE TABLE a (k INT PRIMARY KEY)",
               "INSERT INTO a VALUES (1)", "TRUNCATE a", "ALTER TABLE a ADD b INT",
               "INSERT INTO a VALUES (2, 2)", "CREATE TABLE b LIKE a",
               "RENAME TABLE a TO c, b TO a, c TO b", "CREATE TABLE c (k INT)", "DROP TABLE c",
               "ALTER TABLE b DROP b, RENAME d", "CREATE DATABASE gone",
               "CREATE TABLE gone.t (k INT)", "DROP DATABASE gone")
    merging.on_all(ADD, first=1)
    merging.assert_merged()
    assert_same(source, target, ["plain"])
    assert "gone" not in target.databases() and not merging.warnings()


@pytest.mark.long
def test_one_name_on_two_sources_is_merged_with_no_route(merge, source, second_source, target):
    for key, server in enumerate(merge.sources):
        server.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)",
                   f"INSERT INTO d.t VALUES ({key})")
    merge.start().cluster.wait_synced()
    source.sql("TRUNCATE d.t", "INSERT INTO d.t VALUES (5)", "DROP DATABASE d")
    merge.cluster.wait_synced()
    assert target.sql("SELECT k FROM d.t ORDER BY k") == [(0,), (1,), (5,)]


def test_different_ddl_pauses_with_both_statements(merging, cluster, target):
    merging.on(0, ADD, WIDE_ROW)
    merging.wait_parked(1)
    merging.on(2, "ALTER TABLE {} ADD INDEX by_mistake (n)", ROW)
    error = cluster.wait_error()
    for part in "`extra`", "`by_mistake`", "source-1-`shop_1`.`part_0`", "`shop_2`.`part_0`":
        assert part in error["msg"]
    assert "unlock-ddl-lock" in error["hint"] and LOCK in error["hint"]
    follow_hint(cluster, error, "sql-skip")
    merging.on_all(ADD, WIDE_ROW, first=1)
    merging.assert_merged()
    assert len(alters_run(target)) == 1


def test_a_collision_among_parked_rows_names_the_row(merging, cluster, target):
    merging.on(0, ADD, "INSERT INTO {} VALUES (2000, 5, 5)", WIDE_ROW)
    merging.on_all(ADD, first=1)
    error = cluster.wait_error()
    assert "2000" in error["msg"] and "Duplicate" in error["msg"]
    assert target.value("SELECT n FROM shop.part WHERE id = 2000") is None
    follow_hint(cluster, error, "sql-skip")
    cluster.wait_synced()
    assert target.sql("SELECT id, n FROM shop.part WHERE id IN (2, 2000) ORDER BY id") == [
        (2, 2), (2000, None)]

    merging.on(0, "ALTER TABLE {} DROP extra", "INSERT INTO {} VALUES (3000, 6)")
    merging.on_all("ALTER TABLE {} DROP extra", first=1)
    cluster.wait_error()
    cluster.dmctl("resume-task", "--worker", "source-1", "--overwrite", "test")
    cluster.wait_synced()
    assert target.value("SELECT n FROM shop.part WHERE id = 3000") == 6


def test_a_collision_that_one_batch_undoes_still_stops(merging, cluster, source):
    source.sql("BEGIN", "INSERT INTO shop_1.part_1 VALUES (0, 5)",
               "DELETE FROM shop_1.part_0 WHERE id = 0", "COMMIT")
    assert "Duplicate" in cluster.wait_error()["msg"]


@pytest.mark.parametrize("taking", [pytest.param("id = 2000", marks=pytest.mark.long), "n = 20"])
def test_an_update_never_takes_another_shards_key(merge, cluster, target, taking):
    merge.create(definition="id INT PRIMARY KEY, n INT UNIQUE").on(2, "UPDATE {} SET n = 20")
    merge.start().cluster.wait_synced()
    merge.on(0, "UPDATE {} SET " + taking)
    assert f"Duplicate entry '{taking.split()[-1]}'" in cluster.wait_error()["msg"]
    assert target.sql("SELECT * FROM shop.part WHERE id IN (0, 2000) ORDER BY id") == [
        (0, None), (2000, 20)]


def test_a_collision_stops_the_copy(merge, cluster):
    merge.create().on(2, "INSERT INTO {} VALUES (1000, 5)")
    merge.start()
    assert "Duplicate entry '1000'" in str(cluster.wait_stage("Paused")["result"])


@pytest.mark.long
def test_a_shard_that_was_left_behind_is_recognised(merging, cluster, target):
    merging.on_all(ADD, WIDE_ROW, first=1)
    merging.wait_parked(3)
    cluster.dmctl("unlock-ddl-lock", LOCK)
    merging.on(0, ROW, ADD, WIDE_ROW)
    merging.on_all("ALTER TABLE {} DROP n")
    merging.assert_merged()
    assert len(alters_run(target)) == 2


def test_parked_rows_survive_a_move_to_a_worker_with_no_relay(merging, cluster, source):
    merging.on(0, ADD, WIDE_ROW)
    source.sql("FLUSH BINARY LOGS")
    merging.on(1, ROW)
    merging.wait_parked(1)
    name = cluster.add_worker().name
    wait_until(lambda: name in cluster.members("worker"), "the new worker to join")
    cluster.dmctl("transfer-source", "source-1", name)
    merging.on_all(ADD, first=1)
    merging.assert_merged()


def test_remove_meta_forgets_locks_and_their_history(merge, cluster, target):
    starts = [server.position() for server in merge.sources]
    merge.create().start(starts).on_all(ADD, WIDE_ROW)
    merge.assert_merged()
    merge.on(0, "ALTER TABLE {} DROP n")
    merge.wait_parked(1)
    cluster.dmctl("stop-task", "test")
    target.sql("DROP DATABASE shop")
    merge.on_all("ALTER TABLE {} DROP n", first=1)
    cluster.dmctl("start-task", "--remove-meta", cluster.folder / "task-test.yaml")
    merge.assert_merged()


def test_partition_ddl_that_removes_rows_stops_unless_filtered(merge, cluster, target):
    merge.create(definition="id INT PRIMARY KEY, n INT) PARTITION BY RANGE (id) (PARTITION low"
                            " VALUES LESS THAN (9000), PARTITION high VALUES LESS THAN MAXVALUE")
    merge.start(filters={"f": {"schema-pattern": "shop_2", "action": "Ignore",
                               "events": ["truncate table partition"]}}).cluster.wait_synced()
    merge.on(2, "ALTER TABLE {} TRUNCATE PARTITION low", ROW)
    cluster.wait_synced()
    merge.on(0, "ALTER TABLE {} TRUNCATE PARTITION low")
    assert "removes rows from `shop_1`.`part_0`" in cluster.wait_error()["msg"]
    assert count(target) == 5


def test_prepared_transactions_meet_the_lock_on_either_side(merging, source, target):
    merging.on(0, ADD)
    for xid, key in ("early", 5), ("late", 6):
        source.sql(f"XA START '{xid}'", f"INSERT INTO shop_1.part_0 VALUES ({key}, 1, 1)",
                   f"XA END '{xid}'", f"XA PREPARE '{xid}'")
    source.sql("XA COMMIT 'early'")
    merging.on_all(ADD, first=1)
    merging.cluster.wait_synced()
    assert count(target) == 5
    source.sql("XA COMMIT 'late'")
    merging.assert_merged()


def test_an_online_schema_change_on_each_shard(merge, cluster, target):
    merge.create().start(online_ddl=True).cluster.wait_synced()
    for number, (source, name) in enumerate(merge.shards):
        schema, table = name.split(".")
        if number % 2 and shutil.which("pt-online-schema-change"):
            run(["pt-online-schema-change", "--alter", ADD.split("{} ")[1], "--execute",
                 "--recursion-method=none", "--no-version-check",
                 f"h={source.host},P={source.port},u={USER},p={PASSWORD},D={schema},t={table}"])
        else:
            swap = [f"{table} TO _{table}_del", f"_{table}_gho TO {table}"]
            swap = swap if number else [", ".join(swap)]
            source.sql(f"USE {schema}", f"CREATE TABLE _{table}_gho LIKE {table}",
                       ADD.format(f"_{table}_gho"),
                       f"INSERT INTO _{table}_gho (id, n) SELECT * FROM {table}",
                       *(f"RENAME TABLE {pairs}" for pairs in swap),
                       f"DROP TABLE _{table}_del")
        merge.on(number, WIDE_ROW)
    merge.assert_merged()
    assert len(alters_run(target)) == 1 and not merge.warnings()


FAULTS = ["shard-before-event", "shard-after-event", "shard-before-begin", "shard-after-begin",
          "ddl-after-intent", "ddl-after-statement", "shard-before-finish", "shard-after-finish",
          "shard-after-leg", "shard-before-handover", "shard-after-handover"]


def test_the_owner_may_die_at_every_step(merging, cluster, target):
    owner = cluster.worker_of("source-1")
    for number, fault in enumerate(FAULTS):
        owner.restart(SLUICE_FAULT=f"{fault}:1")
        change = [f"ALTER TABLE {{}} ADD c{number} INT",
                  f"INSERT INTO {{}} (id, c{number}) VALUES ({{key}} + {number + 1}, 1)"]
        for shard in 0, 1:
            merging.on(shard, *change)
        if "event" not in fault:
            merging.wait_parked(2)
        merging.on_all(*change, first=2)
        owner.wait_crash()
        owner.start()
        cluster.wait_synced()
    merging.assert_merged()
    assert len(alters_run(target)) == len(FAULTS)


SERIES = ["ADD COLUMN a{n} INT NOT NULL DEFAULT {n} AFTER id", "CHANGE a{n} b{n} BIGINT",
          "ADD INDEX (b{n})", "DROP COLUMN b{n}"]


@pytest.mark.parametrize("gtid, changes", [
    pytest.param(False, 4, id="short"),
    pytest.param(False, 24, id="position-long", marks=pytest.mark.long),
    pytest.param(True, 24, id="gtid-long", marks=pytest.mark.long),
])
def test_64_shards_under_load_with_kills(merge, cluster, target, gtid, changes):
    rng = random.Random(changes + gtid)
    merge.create(each=32).start(gtid=gtid).cluster.wait_synced()
    series = [f"ALTER TABLE {{}} {SERIES[n % 4].format(n=n // 4)}" for n in range(changes)]
    # Some shards run a whole change ahead of others.
    turns = sorted((n + rng.random() * 1.5, shard) for n in range(changes) for shard in range(64))
    done = [0] * 64
    with merge.writers(merge.sources[0]) as load, merge.writers(merge.sources[1]):
        for number, (_, shard) in enumerate(turns):
            merge.on(shard, series[done[shard]])
            done[shard] += 1
            if number % 40 == 39:
                load.wait_for(rng.randrange(40))
                rng.choice([*cluster.workers, *cluster.workers, cluster.master]).restart()
        load.wait_for(50)
    merge.assert_merged()
    assert len(alters_run(target)) == changes
