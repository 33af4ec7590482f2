"""Statements that are harmless on one shard but not on the merged table, and locks that stay."""
import contextlib

import pytest

from harness import Server, wait_until
from harness.merge import LOCK, Merge, alters_run

ADD = "ALTER TABLE {} ADD COLUMN extra INT"
ROW = "INSERT INTO {} (id, n) VALUES ({key} + 1, 1)"
WIDE_ROW = "INSERT INTO {} VALUES ({key} + 2, 2, 2)"
MODES = ["pessimistic", "optimistic"]


@pytest.fixture(scope="module")
def shared_mariadbs():
    with Server("mariadb") as source, Server("mariadb") as target:
        yield source, target


@pytest.fixture
def on_mariadb(shared_mariadbs, cluster):
    for server in shared_mariadbs:
        server.clean()
    return Merge(cluster, shared_mariadbs[:1], shared_mariadbs[1]).create()


def ids(target):
    return [row[0] for row in target.sql("SELECT id FROM shop.part ORDER BY id")]


def wait_lock(cluster, awaited):
    return wait_until(lambda: next((lock for lock in cluster.dmctl("show-ddl-locks")["locks"]
                                    if len(lock["awaitedTables"]) == awaited), None),
                      f"a lock that awaits {awaited} tables")


def replace(cluster, error, sql):
    """On the source that has stopped, which goes on."""
    worker = next(word for word in error["hint"].split() if word.startswith("--worker="))
    cluster.dmctl("sql-replace", worker, "--binlog-pos", error["failedBinlogPosition"], "test", sql)
    cluster.dmctl("resume-task", worker, "test")


def test_a_replaced_schema_leaves_the_merged_table(on_mariadb, cluster):
    (source,), target = on_mariadb.sources, on_mariadb.target
    source.sql("CREATE DATABASE shop_2", "CREATE TABLE shop_2.part_0 LIKE shop_1.part_0",
               "INSERT INTO shop_2.part_0 VALUES (5, 5)", "CREATE TABLE shop_2.own (k INT)")
    on_mariadb.start().cluster.wait_synced()
    on_mariadb.on_all(ADD, WIDE_ROW)
    source.sql("CREATE OR REPLACE DATABASE shop_2")
    cluster.wait_synced(timeout=20)
    assert ids(target) == [0, 2, 5, 1000, 1002]
    assert target.sql("SHOW TABLES FROM shop") == [("part",)]
    (warning,) = on_mariadb.warnings()
    assert "CREATE OR REPLACE DATABASE of the shard `shop_2`.`part_0`" in warning


def test_or_replace_never_reaches_a_merged_table(on_mariadb, cluster):
    """Another source may create and fill it at any moment."""
    (source,), target = on_mariadb.sources, on_mariadb.target
    source.sql("DROP DATABASE shop_1")
    on_mariadb.start([source.position()])
    source.sql("CREATE OR REPLACE DATABASE shop_1",
               "CREATE OR REPLACE TABLE shop_1.part_0 (id INT PRIMARY KEY) SELECT 1 AS id")
    on_mariadb.assert_merged()
    assert not [event for event in target.events() if "OR REPLACE" in event.info]


@pytest.mark.parametrize("mode", MODES)
def test_alter_ignore_deletes_no_row_of_another_shard(on_mariadb, cluster, mode):
    on_mariadb.on_all("UPDATE {} SET n = 1")
    on_mariadb.start(shard_mode=mode).cluster.wait_synced()
    on_mariadb.on_all("ALTER IGNORE TABLE {} ADD UNIQUE KEY u (n)")
    error = cluster.wait_error()
    assert "Duplicate" in error["msg"] and "without IGNORE" in error["hint"]
    assert ids(on_mariadb.target) == [0, 1000]
    replace(cluster, error, "ALTER TABLE shop.part ADD KEY u (n)")
    on_mariadb.on_all("ALTER IGNORE TABLE {} ADD UNIQUE KEY both_columns (id, n)",
                      "UPDATE {} SET n = 2")
    on_mariadb.assert_merged()


@pytest.mark.parametrize("mode", MODES)
def test_a_new_counter_stops(merge, cluster, target, mode):
    merge.create().start(shard_mode=mode).cluster.wait_synced()
    merge.on_all("ALTER TABLE {} ADD seq INT NOT NULL AUTO_INCREMENT UNIQUE")
    error = cluster.wait_error()
    assert "`seq`" in error["msg"] and "resync-table" in error["hint"]
    assert not alters_run(target)
    replace(cluster, error, "ALTER TABLE shop.part ADD seq INT NOT NULL DEFAULT 0")
    cluster.wait_synced()
    cluster.dmctl("resync-table", "test", "shop.part")
    merge.assert_merged(defined_alike=False)


def test_a_column_becomes_a_counter_only_if_no_row_is_renumbered(merging, cluster, target):
    merging.on_all("ALTER TABLE {} MODIFY id INT AUTO_INCREMENT")
    assert "`id`" in cluster.wait_error()["msg"] and ids(target)[0] == 0
    target.sql("UPDATE shop.part SET id = 1 WHERE id = 0")
    cluster.dmctl("resume-task", "test", check=False)
    merging.on_all("ALTER TABLE {} MODIFY id BIGINT AUTO_INCREMENT")
    merging.assert_merged()


@pytest.mark.parametrize("mode", MODES)
def test_a_default_of_the_clock_is_resynced(merge, cluster, mode):
    merge.create().start(shard_mode=mode).cluster.wait_synced()
    merge.on_all("ALTER TABLE {} ADD word VARCHAR(20) DEFAULT 'CURRENT_TIMESTAMP'",
                 "ALTER TABLE {} ADD made DATETIME(6) DEFAULT NOW(6)")
    cluster.wait_synced()
    assert not merge.warnings()
    merge.assert_merged()


def test_no_warning_is_pushed_out(merge, cluster, source):
    merge.create(each=24).start().cluster.wait_synced()
    merge.on(0, "TRUNCATE {}")
    for shard in range(1, 23):
        merge.on(shard, "DROP TABLE {}")
    source.sql("TRUNCATE shop_1.part_23", "DROP DATABASE shop_1")
    cluster.wait_synced()
    warnings = "\n".join(merge.warnings())
    for part in ("TRUNCATE of the shard `shop_1`.`part_0`", "`part_22`", "and 2 more like it",
                 "TRUNCATE of the shard `shop_1`.`part_23`", "DROP DATABASE of the shard"):
        assert part in warnings


def test_dropping_a_schema_reads_only_its_own_groups(merge, cluster, source, target):
    def selects():
        return int(target.sql("SHOW GLOBAL STATUS LIKE 'Com_select'")[0][1])

    source.sql("CREATE DATABASE d", "CREATE DATABASE d2", "CREATE TABLE d.t (k INT)",
               *(f"CREATE TABLE d2.t{n} (k INT)" for n in range(100)))
    merge.create().start().cluster.wait_synced()
    before = selects()
    source.sql("DROP DATABASE d")
    cluster.wait_synced()
    assert selects() - before < 60
    assert "d" not in target.databases()


@pytest.mark.parametrize("leaving", ["DROP TABLE shop_2.part_0, shop_2.part_1",
                                     "DROP DATABASE shop_2"])
def test_the_last_awaited_shards_are_dropped(merging, cluster, second_source, target, leaving):
    for shard in 0, 1:
        merging.on(shard, ADD, WIDE_ROW)
    wait_lock(cluster, 2)
    second_source.sql(leaving)
    cluster.wait_synced(timeout=20)
    assert ids(target) == [0, 2, 1000, 1002, 2000, 3000]


def test_a_lock_whose_only_shard_is_dropped_names_the_way_out(merging, cluster, target):
    merging.on(0, "DELETE FROM {}", ADD, "DROP TABLE {}")
    wait_until(merging.warnings, "the shard to be dropped")
    waits = wait_lock(cluster, 3)["waitsFor"]
    assert "has been dropped" in waits and "break-ddl-lock" in waits
    cluster.dmctl("break-ddl-lock", "-w", "source-1", "--skip", "test")
    merging.assert_merged()
    merging.on_all(ADD, WIDE_ROW, first=1)
    merging.assert_merged()


def test_a_shard_dropped_behind_the_binlog_names_the_way_out(merging, cluster):
    merging.on(0, "DELETE FROM {}", "SET sql_log_bin = 0", "DROP TABLE {}", "SET sql_log_bin = 1")
    merging.on_all(ADD, WIDE_ROW, first=1)
    assert "DROP TABLE IF EXISTS" in wait_lock(cluster, 1)["waitsFor"]
    merging.on(0, "DROP TABLE IF EXISTS {}")
    merging.assert_merged()


def test_a_shard_created_ahead_of_the_change_is_not_awaited(merging, cluster, second_source):
    second_source.sql("CREATE TABLE shop_2.part_7 (id INT PRIMARY KEY, n INT, extra INT)")
    cluster.wait_synced()
    merging.on_all(ADD, WIDE_ROW)
    cluster.wait_synced(timeout=20)
    second_source.sql("INSERT INTO shop_2.part_7 VALUES (7, 7, 7)")
    merging.assert_merged()


def test_a_lock_that_a_stopped_source_holds_up_says_so(merging, cluster):
    for shard in 0, 1:
        merging.on(shard, ADD, WIDE_ROW)
    wait_lock(cluster, 2)
    cluster.dmctl("stop-task", "-s", "source-1", "test")
    merging.on_all(ADD, first=2)
    waits = wait_lock(cluster, 0)["waitsFor"]
    assert "not started on source source-1" in waits and "--owner" in waits
    cluster.dmctl("unlock-ddl-lock", "--owner", "source-2", LOCK)
    cluster.dmctl("start-task", "-s", "source-1", "task-test.yaml")
    merging.assert_merged()


@pytest.mark.parametrize("other_waits", [False, True])
def test_break_skips_only_for_the_source_that_it_names(merging, cluster, target, other_waits):
    widen = "ALTER TABLE {} MODIFY n BIGINT"
    wide_row = "INSERT INTO {} VALUES ({key} + 2, 5000000000)"
    for shard in 0, 1:
        merging.on(shard, widen, ROW)
    if other_waits:
        merging.on(2, widen, wide_row)
    wait_lock(cluster, 2 - other_waits)
    cluster.dmctl("break-ddl-lock", "-w", "source-1", "--skip", "test")
    wait_until(lambda: ids(target) == [0, 1, 1000, 1001, 2000, 3000], "its rows alone to flow")
    assert not alters_run(target)
    merging.on_all(widen, wide_row, first=2 + other_waits)
    merging.assert_merged()
    assert len(alters_run(target)) == 1


def test_an_optimistic_skip_is_for_the_shard_that_it_names(merge, cluster, target):
    merge.create().start(shard_mode="optimistic").cluster.wait_synced()
    rename = "ALTER TABLE {} RENAME COLUMN n TO m"
    merge.on(0, rename)
    merge.on(1, rename, "INSERT INTO {} VALUES ({key} + 1, 1)")
    wait_lock(cluster, 2)
    cluster.dmctl("shard-ddl-lock", "unlock", LOCK, "-s", "source-1", "-d", "shop_1",
                  "-t", "part_0", "-a", "skip")
    merge.on_all(rename, first=2)
    merge.assert_merged()


def test_the_target_widens_for_a_new_shard(merge, cluster, second_source, target):
    merge.create().start(shard_mode="optimistic").cluster.wait_synced()
    second_source.sql("CREATE TABLE shop_2.part_7 (id INT PRIMARY KEY, n BIGINT, extra INT)",
                      "INSERT INTO shop_2.part_7 VALUES (7, 5000000000, 7)",
                      "CREATE TABLE shop_2.part_8 LIKE shop_2.part_7",
                      "INSERT INTO shop_2.part_8 VALUES (8, 8, 8)")
    cluster.wait_synced()
    merge.on_all(ADD + ", MODIFY n BIGINT", WIDE_ROW)
    merge.assert_merged()


def test_other_tables_flow_during_an_optimistic_change_of_type(merge, cluster, target):
    merge.create()
    for number, source in enumerate(merge.sources, 1):
        source.sql(f"CREATE TABLE shop_{number}.other_{number} (k INT PRIMARY KEY)")
    merge.start(shard_mode="optimistic").cluster.wait_synced()
    widen, count = "ALTER TABLE {} MODIFY n BIGINT", "UPDATE {} SET n = n + 1"
    with contextlib.closing(target.connect()) as reader:
        reader.cursor().execute("BEGIN")
        reader.cursor().execute("SELECT * FROM shop.part")
        merge.on(0, widen)
        wait_until(lambda: target.value("SELECT COUNT(*) FROM information_schema.processlist"
                                        " WHERE info LIKE 'ALTER%'"), "the DDL to wait")
        merge.on_all(ROW, count)
        merge.on(3, widen, count)
        for number, source in enumerate(merge.sources, 1):
            source.sql(f"INSERT INTO shop_{number}.other_{number} VALUES (1)")
            wait_until(lambda: target.value(f"SELECT COUNT(*) FROM shop.other_{number}"),
                       "another table to flow", timeout=15)
    merge.on_all(count)
    merge.assert_merged(defined_alike=False)
    for shard in 1, 2:
        merge.on(shard, widen, count)
    merge.assert_merged()


@pytest.mark.parametrize("flavor", [pytest.param("5.7", marks=pytest.mark.long), "mariadb"])
def test_a_prepared_transaction_may_straddle_its_shards_ddl(cluster, new_server, target, flavor):
    """These servers free a prepared transaction's metadata locks when its client leaves."""
    source = new_server(flavor)
    merge = Merge(cluster, [source], target).create().start()
    cluster.wait_synced()
    change = "ALTER TABLE {} ALTER n SET DEFAULT 4"
    for xid, key in ("parked", 5), ("released", 6):
        source.sql(f"XA START '{xid}'", f"INSERT INTO shop_1.part_0 VALUES ({key}, 1)",
                   f"XA END '{xid}'", f"XA PREPARE '{xid}'")
    merge.on(0, "SET lock_wait_timeout = 5, innodb_lock_wait_timeout = 5", change)
    source.sql("XA COMMIT 'parked'")
    merge.on(1, change)
    cluster.wait_synced()
    source.sql("XA COMMIT 'released'")
    merge.assert_merged(defined_alike=False)
    assert len(alters_run(target)) == 1
    assert not target.sql("SELECT label FROM dm_meta.sluice_kept_event WHERE label LIKE '%xa %'")
