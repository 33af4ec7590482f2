"""A value arrives unchanged, or it stops the task."""
import datetime
import re

import pytest

from harness import assert_same, task_file
from test_apply import start_with
from test_copy import copy_error, copy_task

# The source's type, the target's, a value that fits, and one that the target would alter.
PAIRS = [
    ("DATETIME", "TIME", "NULL", "'2030-01-05 12:00:00'"),
    ("TIME", "DATETIME", "NULL", "'12:00:00'"),
    ("DOUBLE", "DOUBLE(9,2)", "1.25", "1.255"),
    ("INT", "ENUM('2','1')", "1", "0"),
    ("VARCHAR(9)", "ENUM('a','b')", "'b'", "'B'"),
    ("VARBINARY(4)", "BINARY(4)", "'abcd'", "'ab'"),
    ("INT", "YEAR", "0", "30"),
    ("FLOAT", "DECIMAL(9,2)", "0.1", "0.125"),
]
MORE_PAIRS = [
    ("DECIMAL(9,3)", "FLOAT(9,2)", "-0.01", "1.255"),
    ("DECIMAL(9,3)", "BIT(8)", "100", "1.5"),
    ("DECIMAL(9,3)", "INT", "-20", "1.5"),
    ("INT", "BIT(64)", "7", "-1"),
    ("BIT(8)", "YEAR", "0", "30"),
    ("DOUBLE", "VARCHAR(6)", "0.125", "0.123456789"),
    ("DOUBLE", "BIGINT", "1e15", "1.5"),
    ("BIGINT", "FLOAT", "65536", "16777217"),
    ("DATE", "INT", "NULL", "'2030-01-05'"),
    ("DATETIME(3)", "DATE", "'2030-01-05'", "'2030-01-05 00:00:00.001'"),
    ("TIME(3)", "TIME(1)", "'-100:00:00.5'", "'-100:00:00.55'"),
    ("VARCHAR(30)", "DATETIME", "'2030-01-05 12:00:00'", "'30-1-5'"),
    ("VARCHAR(9)", "INT", "'-7'", "'007'"),
    ("VARCHAR(9) CHARSET ucs2", "CHAR(9)", "'é'", "'a '"),
    ("VARCHAR(9)", "SET('a','b')", "'a,b'", "'b,a'"),
    ("SET('a','b')", "ENUM('a','b')", "'b'", "'a,b'"),
    ("ENUM('1','2.5')", "INT", "'1'", "'2.5'"),
    ("TEXT", "TINYTEXT CHARSET latin1", "'é'", "RPAD('a', 300, ' ')"),
    ("VARCHAR(9)", "VARCHAR(9) CHARSET latin1", "'é'", "'中'"),
    ("INT", "INT AUTO_INCREMENT UNIQUE", "0", "NULL"),
]
JSON_PAIRS = [
    ("TEXT", "JSON", """'{"a": 0.1}'""", """'{"a": 1, "a": 2}'"""),
    ("TEXT", "JSON", "'[18446744073709551615]'", "'[0.12345678901234567890123]'"),
]
LONG = pytest.mark.long


def value_of(server, number):
    """A number as a float, as its types print it differently, and all else as text."""
    ((text, kind),) = server.sql(
        f"SELECT CAST(v AS CHAR CHARSET utf8mb4), data_type FROM d.t{number},"
        f" information_schema.columns WHERE table_schema = 'd' AND table_name = 't{number}'"
        " AND column_name = 'v'")
    if kind == "bit":
        return float(server.value(f"SELECT v + 0 FROM d.t{number} WHERE k = 1"))
    return (float(text) if re.fullmatch(r"-?[\d.]+(e\d+)?", text or "")
            else text and text.removesuffix(" 00:00:00.000").removesuffix("00"))


@pytest.mark.parametrize("unit, flavor, pairs", [
    ("sync", None, PAIRS), ("load", None, PAIRS),
    *(pytest.param(unit, flavor, pairs, marks=LONG) for unit in ("sync", "load", "load-data")
      for flavor, pairs in [("8.4", PAIRS + MORE_PAIRS + JSON_PAIRS),
                            ("mariadb", PAIRS + MORE_PAIRS)])])
def test_value_fits_or_stops(source, target, new_server, cluster, unit, flavor, pairs):
    if flavor:
        target = new_server(flavor, [f"--local-infile={int(unit == 'load-data')}"])
    for server, side in (source, 0), (target, 1):
        server.sql("CREATE DATABASE d", *(f"CREATE TABLE d.t{n} (k INT PRIMARY KEY, v {pair[side]})"
                                          for n, pair in enumerate(pairs)))
    start = source.position()
    source.sql(*(f"INSERT INTO d.t{n} VALUES (1, {pair[2]})" for n, pair in enumerate(pairs)))
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": start}) if unit == "sync"
                       else copy_task(target))
    cluster.wait_synced()
    for number, pair in enumerate(pairs):
        assert value_of(target, number) == value_of(source, number), pair

    if unit != "sync":
        cluster.dmctl("stop-task", "test")
    source.sql(*(f"INSERT INTO d.t{n} VALUES (2, {pair[3]})" for n, pair in enumerate(pairs)))
    if unit != "sync":
        target.sql(*(f"DELETE FROM d.t{n}" for n in range(len(pairs))))
        cluster.start_task(copy_task(target), "--remove-meta")
    waiting = set(range(len(pairs)))
    while waiting:
        message = (cluster.wait_error() if unit == "sync" else copy_error(cluster))["msg"]
        number = int(re.search(r"`d`\.`t(\d+)`", message)[1])
        waiting.remove(number)
        assert target.sql(f"SELECT k FROM d.t{number} WHERE k = 2") == [], message
        target.sql(f"ALTER TABLE d.t{number} DROP v, ADD v {pairs[number][0]}")
        cluster.dmctl("resume-task", "test", check=False)
    cluster.wait_synced()
    for number in range(len(pairs)):
        query = f"SELECT v FROM d.t{number} WHERE k = 2"
        assert target.sql(query) == source.sql(query)


def test_row_with_an_invalid_enum_is_held_to_the_other_columns(source, target, cluster):
    start_with(cluster, source, target,
               "(k INT PRIMARY KEY, e ENUM('a'), s VARCHAR(100), n INT, must INT)",
               "(k INT PRIMARY KEY, e ENUM('a'), s VARCHAR(5), n TINYINT, must INT NOT NULL)")
    source.sql("SET sql_mode = ''", "INSERT INTO d.t VALUES (1, 'x', 'fits', 1, 1)",
               "INSERT INTO d.t VALUES (2, 'x', 'long text', 999, 1)",
               "UPDATE d.t SET must = NULL")
    for column, wider in ("s", "VARCHAR(100)"), ("n", "INT"), ("must", "INT"):
        assert re.search(f"olumn [`']{column}", cluster.wait_error()["msg"])
        target.sql(f"ALTER TABLE d.t MODIFY {column} {wider}")
        cluster.dmctl("resume-task", "test", check=False)
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.parametrize("flavor", [None, pytest.param("mariadb", marks=LONG)])
def test_only_expected_warnings_pass_whatever_the_session_says(source, target, new_server, cluster,
                                                               flavor):
    target = new_server(flavor) if flavor else target
    table = ("CREATE TABLE d.t (k INT PRIMARY KEY, u INT UNIQUE, e ENUM('a'),"
             " old CHAR(3) CHARSET utf8mb3, wide CHAR(3) CHARSET ucs2, price DECIMAL(9,2),"
             " tax DECIMAL(9,2) AS (price * 0.175) STORED, v {})")
    source.sql("CREATE DATABASE d", table.format("TEXT"), "SET sql_mode = ''",
               "INSERT INTO d.t (k, e, old, wide, price) VALUES (1, 'a', 'é', 'é', 1.01),"
               " (2, 'x', 'é', 'é', 1.01)")
    target.sql("CREATE DATABASE d", table.format("TINYTEXT CHARSET latin1"))
    task = task_file(target, {"source-1": None}, task_mode="all",
                     syncers={"s": {"safe-mode": True}})
    task["target-database"]["session"] = {"sql_notes": 0, "max_error_count": 0, "sql_mode": ""}
    cluster.create_source(source)
    cluster.start_task(task)
    cluster.wait_synced()
    source.sql("UPDATE d.t SET price = 2.01, u = k", "UPDATE d.t SET k = k + 10")
    cluster.wait_synced()
    assert_same(source, target, definitions=False)
    assert "a batch failed" not in cluster.worker.log()
    source.sql("UPDATE d.t SET v = RPAD('a', 300, ' ') WHERE k = 11")
    assert "Warning 1265" in cluster.wait_error()["msg"]


@LONG
def test_account_that_cannot_list_warnings_still_stops_at_one(source, new_server, cluster):
    target = new_server("8.4", ["--max-error-count=0"])
    target.sql("REVOKE SUPER, SYSTEM_VARIABLES_ADMIN, SESSION_VARIABLES_ADMIN ON *.*"
               " FROM sluice@'127.0.0.1'")
    start_with(cluster, source, target, "(k INT PRIMARY KEY, u INT UNIQUE, v TEXT)",
               "(k INT PRIMARY KEY, u INT UNIQUE, v TINYTEXT CHARSET latin1)",
               "INSERT INTO d.t VALUES (1, 1, '')")
    source.sql("UPDATE d.t SET v = 'a'")
    cluster.wait_synced()
    assert "a batch failed" not in cluster.worker.log()
    source.sql("UPDATE d.t SET v = RPAD('a', 300, ' ')")
    assert "max_error_count" in cluster.wait_error()["hint"]


@LONG
def test_compressed_value_is_checked_as_its_text(new_server, target, cluster):
    source = new_server("mariadb")
    start_with(cluster, source, target, "(k INT PRIMARY KEY, v VARCHAR(250) COMPRESSED)",
               "(k INT PRIMARY KEY, v CHAR(250))")
    source.sql("INSERT INTO d.t VALUES (1, REPEAT('a', 200))",
               "INSERT INTO d.t VALUES (2, RPAD('a', 200, ' '))")
    assert "trailing spaces" in cluster.wait_error()["msg"]
    assert target.sql("SELECT * FROM d.t") == [(1, "a" * 200)]


@pytest.mark.parametrize("zone, hours", [
    ("+07:00", [7]), pytest.param("America/New_York", [-4, -5], marks=LONG)])
def test_the_targets_own_clock_is_in_the_tasks_zone(source, target, cluster, zone, hours):
    """The first two instants are both 01:30 in New York."""
    instants = "'2030-11-03 05:30:00.5'", "'2030-11-03 06:30:00.5'", "'1970-01-01 00:00:01'", "0"
    shared = "at TIMESTAMP(1) NULL DEFAULT '2020-01-01 00:00:00', k INT, n INT, UNIQUE (k, at)"
    lax = "SET time_zone = '+00:00', sql_mode = ''"

    def insert(first):
        source.sql(lax, *(f"INSERT INTO d.t VALUES ({at}, {k}, 0)"
                          for k, at in enumerate(instants, first)))

    source.sql("CREATE DATABASE d", f"CREATE TABLE d.t ({shared})")
    target.sql("CREATE DATABASE d",
               f"CREATE TABLE d.t ({shared}, made DATETIME DEFAULT CURRENT_TIMESTAMP,"
               " changed DATETIME ON UPDATE CURRENT_TIMESTAMP)")
    insert(0)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": None}, task_mode="all", timezone=zone))
    cluster.wait_synced()
    insert(10)
    source.sql("UPDATE d.t SET n = 1", "DELETE FROM d.t WHERE k = 11")
    cluster.wait_synced()
    query = "SELECT k, n, UNIX_TIMESTAMP(at) FROM d.t ORDER BY k"
    assert target.sql(query) == source.sql(query)
    now = target.value("SELECT UTC_TIMESTAMP()")
    offsets = {round((time - now) / datetime.timedelta(hours=1))
               for row in target.sql("SELECT made, changed FROM d.t") for time in row}
    assert len(offsets) == 1 and offsets <= set(hours)
    assert "planned again" not in cluster.worker.log()


def test_generated_column_that_is_narrower_on_the_target(source, target, cluster):
    table = "CREATE TABLE d.t (k INT PRIMARY KEY, e ENUM('a'), v INT, g {} AS (v * 2) STORED)"
    source.sql("CREATE DATABASE d", table.format("INT"), "SET sql_mode = ''",
               "INSERT INTO d.t (k, e, v) VALUES (1, 'x', 999)")
    target.sql("CREATE DATABASE d", table.format("TINYINT"))
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": None}, task_mode="all"))
    assert "'g'" in copy_error(cluster)["msg"]
    assert target.sql("SELECT * FROM d.t") == []
