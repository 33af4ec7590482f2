"""Generated columns that the target computes differently, and definitions that a source hides."""
import re

import pytest

from harness import assert_same, task_file
from harness.files import SOURCE, source_file
from test_check_live import check
from test_copy import copy_error, copy_task

DAY = "epoch INT, day DATE AS (DATE(FROM_UNIXTIME(epoch))) STORED"
NOON, EVENING = 1599998400, 1600020000  # in UTC; the second is on the next day at +08:00
EAST = "SET time_zone = '+08:00'"
TABLES = {
    "keyed": f"k INT PRIMARY KEY, {DAY} COMMENT 'it''s local'",
    "keyless": f"k INT, {DAY}",
    "child": f"k INT PRIMARY KEY, {DAY}, up INT, FOREIGN KEY (up) REFERENCES d.child (k)",
    "in_key": f"k INT, {DAY} NOT NULL, PRIMARY KEY (k, day)",
}


def create(server, tables):
    server.sql("CREATE DATABASE d", *(f"CREATE TABLE d.{name} ({TABLES[name]})" for name in tables))


def follow_hint(cluster, target, stop, table):
    """Runs the hint's ALTER as it is printed."""
    told = "\n".join(str(value) for value in stop.values())
    assert f"generated column `day` of `d`.`{table}`" in told, told
    target.sql(re.search(r"^ALTER TABLE .*;$", told, re.MULTILINE).group())
    cluster.dmctl("resume-task", "test", check=False)


@pytest.mark.parametrize("image, safe, verb", [
    ("FULL", False, "insert"), ("MINIMAL", True, "update"),
    *(pytest.param(*rest, marks=pytest.mark.long) for rest in [
        ("FULL", False, "update"), ("FULL", True, "insert"), ("FULL", True, "update"),
        ("MINIMAL", False, "insert"), ("MINIMAL", False, "update")])])
def test_replication_stops_at_another_value_until_the_column_is_plain(
        source, target, cluster, image, safe, verb):
    cluster.replicate(source, target, syncers={"all": {"safe-mode": safe}})
    create(source, TABLES)
    session = (EAST, f"SET binlog_row_image = {image}")
    rows = ",".join(f"({k}, {NOON})" for k in range(300))
    for table in TABLES:
        source.sql(*session, f"INSERT INTO d.{table} (k, epoch) VALUES {rows}", "BEGIN",
                   f"UPDATE d.{table} SET epoch = epoch - 86400 WHERE k < 5",
                   f"UPDATE d.{table} SET epoch = epoch - 86400 WHERE k < 9", "COMMIT")
    cluster.wait_synced()
    assert "smaller parts" not in cluster.worker.log()
    for table in TABLES:
        source.sql(*session, f"INSERT INTO d.{table} (k, epoch) VALUES (500, 0), (501, {EVENING})"
                   if verb == "insert" else f"UPDATE d.{table} SET epoch = {EVENING} WHERE k = 7")
        stop = cluster.wait_error()
        assert target.value(f"SELECT COUNT(*) FROM d.{table} WHERE epoch = {EVENING}") == 0
        follow_hint(cluster, target, stop, table)
        cluster.wait_synced()
    assert "it''s local" in target.sql("SHOW CREATE TABLE d.keyed")[0][1]
    assert_same(source, target, definitions=False)


@pytest.mark.parametrize("pair", ["8.4:8.4", pytest.param("mariadb:8.4", marks=pytest.mark.long),
                                  pytest.param("8.4:mariadb", marks=pytest.mark.long)])
def test_the_copy_stops_at_another_value_until_the_column_is_plain(shared_pair, cluster, pair):
    source, target = shared_pair(*pair.split(":"))
    tables = ["keyed", "keyless"] + (["in_key"] if pair == "8.4:8.4" else [])
    create(source, [])
    rows = ",".join(f"({k}, {EVENING if k == 1500 else NOON})" for k in range(2500))
    for table in tables:
        # MariaDB stores no value that depends on the session, so there the target's differs.
        columns = TABLES[table]
        if "mariadb" in pair:
            day = "DATE '1970-01-01' + INTERVAL (epoch + {}) DIV 86400 DAY"
            columns = columns.replace("DATE(FROM_UNIXTIME(epoch))", day)
            target.sql("CREATE DATABASE IF NOT EXISTS d",
                       f"CREATE TABLE d.{table} ({columns.format(0)})")
        source.sql(EAST, f"CREATE TABLE d.{table} ({columns.format(8 * 3600)})",
                   f"INSERT INTO d.{table} (k, epoch) VALUES {rows}")
    cluster.create_source(source)
    cluster.start_task(copy_task(target))
    while tables:
        stop = copy_error(cluster)
        table = re.search(r"`day` of `d`.`(\w+)`", stop["msg"]).group(1)
        tables.remove(table)
        follow_hint(cluster, target, stop, table)
    cluster.wait_synced()
    assert_same(source, target, definitions=False)


@pytest.mark.long
@pytest.mark.parametrize("flavor, key", [("8.4", ""), ("mariadb", "PRIMARY KEY")])
def test_a_merged_table_is_compared_shard_by_shard(shared_pair, cluster, flavor, key):
    source, target = shared_pair("8.4", flavor)
    columns = f"(k INT {key}, v INT, day INT AS (v DIV {{}}) STORED)"
    target.sql("CREATE DATABASE d", "CREATE TABLE d.t " + columns.format(10))
    source.sql("CREATE DATABASE d")
    for shard, divisor in ((1, 10), (2, 9)):
        source.sql(f"CREATE TABLE d.t{shard} " + columns.format(divisor),
                   f"INSERT INTO d.t{shard} (k, v) VALUES ({shard}, 11), ({shard + 10}, 21)")
    route = {"schema-pattern": "d", "table-pattern": "t?", "target-schema": "d",
             "target-table": "t"}
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all", routes={"r": route}))
    cluster.wait_synced()
    source.sql("UPDATE d.t1 SET v = 19", "UPDATE d.t2 SET v = 19")
    follow_hint(cluster, target, cluster.wait_error(), "t")
    cluster.wait_synced()
    assert target.sql("SELECT k, day FROM d.t ORDER BY k") == [(1, 1), (2, 2), (11, 1), (12, 2)]


def test_a_resync_fails_at_another_value_until_the_column_is_plain(source, target, cluster):
    source.run_script(f"""CREATE DATABASE d; CREATE DATABASE stage; USE d;
        CREATE TABLE keyless ({TABLES["keyless"]}); CREATE TABLE stage.keyed ({TABLES["keyed"]});
        CREATE TABLE doc (k INT PRIMARY KEY, j JSON, part JSON AS (j->'$.b') STORED);
        INSERT INTO doc (k, j) VALUES (1, JSON_OBJECT('a', 'long', 'b', JSON_ARRAY(1)));""")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all",
                                 block_allow_list={"only": {"do-dbs": ["d"]}}))
    cluster.wait_synced()
    source.sql("SET binlog_row_value_options = PARTIAL_JSON",
               "UPDATE d.doc SET j = JSON_SET(j, '$.a', 'x')")
    source.sql(EAST, "SET sql_log_bin = 0",
               f"INSERT INTO d.keyless (k, epoch) VALUES (1, {EVENING}), (2, {NOON})",
               f"INSERT INTO stage.keyed (k, epoch) VALUES (1, {EVENING})")
    cluster.dmctl("resync-table", "test", "d.keyless")
    source.sql("RENAME TABLE stage.keyed TO d.keyed")
    for _ in range(2):
        told = cluster.refused("wait-synced", "test")["msg"]
        target.sql(re.search(r"^ALTER TABLE .*;$", told, re.MULTILINE).group())
        cluster.dmctl(*re.search(r"^resync-table .*$", told, re.MULTILINE).group().split())
    cluster.wait_synced()
    assert_same(source, target, ["d"], definitions=False)


def test_virtual_columns_and_full_row_metadata(source, target, cluster):
    virtual = DAY.replace("STORED", "VIRTUAL")
    for server, plain in ((source, "day DATE"), (target, "day DATE AS ('2030-01-05') STORED")):
        server.sql("CREATE DATABASE d", f"CREATE TABLE d.free (k INT PRIMARY KEY, {virtual})",
                   f"CREATE TABLE d.indexed (k INT PRIMARY KEY, {virtual}, KEY (day))",
                   f"CREATE TABLE d.plain (k INT PRIMARY KEY, {plain})")
    before = source.value("SELECT @@GLOBAL.binlog_row_metadata")
    source.sql("SET GLOBAL binlog_row_metadata = FULL")
    try:
        cluster.replicate(source, target)
        source.sql(EAST, f"INSERT INTO d.free (k, epoch) VALUES (1, {EVENING})")
        cluster.wait_synced()
        source.sql("INSERT INTO d.plain VALUES (1, '2031-01-05')")
        stop = cluster.wait_error()
        assert "generated only on the target" in stop["msg"]
        follow_hint(cluster, target, stop, "plain")
        cluster.wait_synced()
        source.sql(EAST, f"INSERT INTO d.indexed (k, epoch) VALUES (1, {EVENING})")
        follow_hint(cluster, target, cluster.wait_error(), "indexed")
        cluster.wait_synced()
    finally:
        source.sql(f"SET GLOBAL binlog_row_metadata = {before}")
    assert str(target.value("SELECT day FROM d.indexed FORCE INDEX (day)")) == "2020-09-14"
    assert str(target.value("SELECT day FROM d.plain")) == "2031-01-05"


@pytest.mark.long
def test_a_virtual_column_that_mariadb_has_not_read_is_not_compared(shared_pair, cluster):
    source, target = shared_pair("mariadb", "mariadb")
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, j JSON, s VARCHAR(9),"
               " a VARCHAR(9) AS (JSON_UNQUOTE(JSON_EXTRACT(j, '$.a'))) VIRTUAL, KEY (a),"
               " b VARCHAR(9) AS (LOWER(s)) VIRTUAL, KEY (b))",
               "INSERT INTO d.t (k, j) VALUES (1, JSON_OBJECT('a', 'x'))",
               "SET binlog_row_image = MINIMAL", "UPDATE d.t SET s = 'Z' WHERE k = 1")
    cluster.wait_synced()
    assert_same(source, target)


def test_a_repair_writes_what_only_a_lenient_session_takes(source, target, cluster):
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, f FLOAT(10,2),"
               " s VARCHAR(9), tag VARCHAR(2) AS (s) STORED NOT NULL)",
               "INSERT IGNORE INTO d.t (k, f, s) VALUES (1, 99999999.99, NULL), (2, 0, 'long'),"
               " (3, -99999999.99, NULL), (4, 0, 'long')")
    cluster.wait_synced()
    target.sql("DELETE FROM d.t WHERE k < 3", "UPDATE d.t SET f = 1, s = 'x'")
    check(cluster, "--repair", status=0)
    assert_same(source, target)


def test_a_child_that_was_missing_before_the_cascade_stops_the_task(source, target, cluster):
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "USE d", "CREATE TABLE cart (k INT PRIMARY KEY)",
               "CREATE TABLE line (k INT PRIMARY KEY, cart INT,"
               " FOREIGN KEY (cart) REFERENCES cart (k) ON DELETE CASCADE)",
               "INSERT INTO cart VALUES (1)", "INSERT INTO line VALUES (1, 1)")
    cluster.wait_synced()
    target.sql("DELETE FROM d.line")
    source.sql("USE d", "DELETE cart, line FROM cart LEFT JOIN line ON line.cart = cart.k"
               " WHERE cart.k = 1")
    assert "`d`.`line`: the row is missing" in cluster.wait_error()["msg"]
    target.sql("INSERT INTO d.line VALUES (1, 1)")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target)


def test_labels_that_the_account_cannot_read_stop_the_copy(source, target, cluster):
    table = "CREATE TABLE d.unused (k INT PRIMARY KEY, e ENUM('a', '😀'), s SET('why?', '😀'))"
    account = source_file(source)["from"]
    source.sql("CREATE DATABASE d", table, table.replace("unused", "used"),
               "INSERT INTO d.used VALUES (1, '😀', 3)", "INSERT INTO d.unused VALUES (1, 'a', 1)",
               f"CREATE USER reader@'{source.host}' IDENTIFIED BY '{account['password']}'",
               "GRANT SELECT, RELOAD, REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
               f" TO reader@'{source.host}'")
    cluster.create_source(source, **{"from": {**account, "user": "reader"}})
    cluster.start_task(copy_task(target))
    told = copy_error(cluster)["msg"]
    assert "`d`.`unused`" in told and "a label of column `e`" in told
    target.sql(table)
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    source.sql("UPDATE d.unused SET e = '😀', s = 3", "UPDATE d.used SET s = '😀'")
    cluster.wait_synced()
    assert_same(source, target)


def test_what_mysql_5_7_hides(shared_pair, cluster):
    source, target = shared_pair("5.7", "8.4")
    latin = "CREATE TABLE d.latin (a VARCHAR(9), g VARCHAR(20) AS (CONCAT(a, 'ü')) VIRTUAL)"
    source.sql("CREATE DATABASE d CHARSET utf8mb4",
               "CREATE TABLE d.labels (k INT PRIMARY KEY, e ENUM('a', '🙂'))",
               "CREATE TABLE d.small (k INT PRIMARY KEY, j JSON)", "CREATE TABLE d.large (j JSON)",
               "INSERT INTO d.small VALUES (1, JSON_OBJECT('a', 2e0, 'b', JSON_ARRAY(2, 1.5)))",
               f"INSERT INTO d.large VALUES ('{list(range(40))}')")
    with source.connect(charset="latin1") as client:
        client.cursor().execute(latin)
    end = source.position()
    cluster.create_source(source)
    cluster.start_task({**copy_task(target), "ignore-checking-items": ["table_schema"]})
    assert "SHOW CREATE TABLE `d`.`latin`" in copy_error(cluster)["msg"]
    target.sql(latin)
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert source.position() == end
    assert target.sql("SELECT JSON_TYPE(j->'$.a'), JSON_TYPE(j->'$.b[0]'), JSON_TYPE(j->'$.b[1]')"
                      " FROM d.small") == [("DOUBLE", "INTEGER", "DECIMAL")]
    obstacles = cluster.dmctl("cutover", "test", check=False)["obstacles"]
    told = [each["msg"] for each in obstacles if each["kind"] == "warning"]
    assert len(told) == 1 and "`d`.`large`" in told[0], obstacles
