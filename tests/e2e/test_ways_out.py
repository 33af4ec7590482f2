"""Every kind of event that can stop a task, against skip, replace, inject and overwrite.

One task goes through all the stops of a test. Each stop has a database of its own, {d}, in which
both sides start with t (k, v) and the rows (1, 1) and (2, 2).
"""
import contextlib
import shlex
from dataclasses import dataclass
from typing import Sequence

import pytest
from pymysql import MySQLError

from harness import Server, assert_same, wait_until
from harness.hints import command, paste
from harness.merge import MERGED, assert_union

WAYS = ("skip", "replace", "inject", "overwrite")
# The block-allow list below reaches PCRE2's match limit on this name.
BEYOND_THE_LIST = "a" * 60


@dataclass
class Stop:
    name: str
    drift: Sequence[str]  # on the target alone
    event: Sequence[str]  # on the source; it stops the task
    says: str
    replacement: str  # leaves the target as the event left the source
    mending: str = ""  # lets the event itself pass, if anything does
    overwrites: bool = False  # whether --overwrite gets past it
    drops: str = ""  # what the hint and the warning say that a skip costs
    setup: Sequence[str] = ()  # on the source, and replicated
    only: str = ""  # "mysql" or "mariadb"
    source_globals: str = ""


CHILD = ["CREATE TABLE {d}.child (k INT, CONSTRAINT fk FOREIGN KEY (k) REFERENCES {d}.t (k))"]
DROP_CHILD = "DROP TABLE {d}.child"
CREATE_U = "CREATE TABLE {d}.u (k INT, CONSTRAINT fk FOREIGN KEY (k) REFERENCES {d}.t (k))"
ROW_4 = ["INSERT INTO {d}.t VALUES (4, 0)"]
INSERT_3, INSERT_4_5 = "INSERT INTO {d}.t VALUES (3, 3)", "INSERT INTO {d}.t VALUES (4, 4), (5, 5)"
REPLACE_4_5 = "REPLACE INTO {d}.t VALUES (4, 4), (5, 5)"
DELETE_4 = "DELETE FROM {d}.t WHERE k = 4"
AS_STATEMENT = "SET binlog_format = STATEMENT"
UPDATE_ALL = "UPDATE {d}.t SET v = 9"
XA_END = ["XA END '{d}'", "XA PREPARE '{d}'", "XA COMMIT '{d}'"]
TWO_ROWS, UNKNOWN = "2 rows of `{d}`.`t`", "an unknown number of rows"
PARTITIONED = ("ALTER TABLE {d}.t PARTITION BY RANGE (k)"
               " (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN MAXVALUE)")

STOPS = [
    Stop("create database", [], ["CREATE DATABASE {d}_forbidden"], "filter",
         "CREATE DATABASE {d}_forbidden"),
    Stop("alter database", ["DROP DATABASE {d}_e"], ["ALTER DATABASE {d}_e CHARSET latin1"],
         "Error", "CREATE DATABASE {d}_e", "CREATE DATABASE {d}_e",
         setup=["CREATE DATABASE {d}_e"]),
    Stop("truncate", CHILD, ["TRUNCATE {d}.t"], "1701", DROP_CHILD + "; TRUNCATE {d}.t",
         DROP_CHILD),
    Stop("drop database",
         ["CREATE TABLE {d}.child (k INT, FOREIGN KEY (k) REFERENCES {d}_e.t (k))"],
         ["DROP DATABASE {d}_e"], "foreign key", DROP_CHILD + "; DROP DATABASE {d}_e", DROP_CHILD,
         setup=["CREATE DATABASE {d}_e", "CREATE TABLE {d}_e.t (k INT PRIMARY KEY)"]),
    Stop("create table", CHILD, [CREATE_U], "Error", f"{DROP_CHILD}; {CREATE_U}", DROP_CHILD),
    Stop("alter table", ["ALTER TABLE {d}.t ADD c DATE"], ["ALTER TABLE {d}.t ADD c INT"], "1060",
         "ALTER TABLE {d}.t MODIFY c INT", "ALTER TABLE {d}.t DROP c"),
    Stop("create index", ["CREATE INDEX i ON {d}.t (k)"], ["CREATE INDEX i ON {d}.t (v)"], "1061",
         "ALTER TABLE {d}.t DROP KEY i, ADD KEY i (v)", "DROP INDEX i ON {d}.t"),
    Stop("drop index", ["DROP INDEX i ON {d}.t"], ["DROP INDEX i ON {d}.t"], "1091",
         "ANALYZE TABLE {d}.t", "CREATE INDEX i ON {d}.t (v)",
         setup=["CREATE INDEX i ON {d}.t (v)"]),
    Stop("rename table", ["CREATE TABLE {d}.u (k INT)"], ["RENAME TABLE {d}.t TO {d}.u"], "1050",
         "DROP TABLE {d}.u; RENAME TABLE {d}.t TO {d}.u", "DROP TABLE {d}.u"),
    Stop("rename from a table that is left out",
         ["CREATE TABLE {d}.u (k INT)", "INSERT INTO {d}.u VALUES (1)"],
         ["RENAME TABLE outside.{d} TO {d}.u"], "may not be the task's", "DELETE FROM {d}.u",
         "DROP TABLE {d}.u",
         setup=["CREATE TABLE outside.{d} (k INT)"]),
    Stop("drop table", ["CREATE TABLE {d}.child (k INT, FOREIGN KEY (k) REFERENCES {d}.u (k))"],
         ["DROP TABLE {d}.u"], "foreign key", DROP_CHILD + ", {d}.u", DROP_CHILD,
         setup=["CREATE TABLE {d}.u (k INT PRIMARY KEY)"]),
    Stop("truncate partition", ["ALTER TABLE {d}.t REMOVE PARTITIONING"],
         ["ALTER TABLE {d}.t TRUNCATE PARTITION p0"], "1505",
         PARTITIONED + "; DELETE FROM {d}.t WHERE k < 2", PARTITIONED, setup=[PARTITIONED]),
    Stop("unparsable DDL", [], ["ALTER TABLE {d}.t ALTER v SET DEFAULT " + "(" * 501 + "1"
                                + ")" * 501], "cannot parse",
         "ALTER TABLE {d}.t ALTER v SET DEFAULT (1)"),
    Stop("create .. select", ["CREATE TABLE {d}.u (k INT PRIMARY KEY, v INT)",
                              "INSERT INTO {d}.u VALUES (2, 0)"],
         ["CREATE TABLE {d}.u (k INT PRIMARY KEY) SELECT * FROM {d}.t"], "1062",
         "REPLACE INTO {d}.u SELECT * FROM {d}.t", "DELETE FROM {d}.u", True,
         "2 rows of `{d}`.`u`"),
    Stop("create .. select, as a statement", [],
         [AS_STATEMENT, "CREATE TABLE {d}.u SELECT * FROM {d}.t"], "logged as a statement",
         "CREATE TABLE {d}.u SELECT * FROM {d}.t", drops=UNKNOWN),
    Stop("insert", ROW_4, ["BEGIN", INSERT_3, INSERT_4_5, "COMMIT"], "1062", REPLACE_4_5, DELETE_4,
         True, TWO_ROWS),
    Stop("update", ["DELETE FROM {d}.t WHERE k = 2"], [UPDATE_ALL], "missing",
         "REPLACE INTO {d}.t VALUES (1, 9), (2, 9)", "INSERT INTO {d}.t VALUES (2, 2)", True,
         TWO_ROWS),
    Stop("delete", ["DELETE FROM {d}.t WHERE k = 2"], ["DELETE FROM {d}.t WHERE k > 0"], "missing",
         "DELETE FROM {d}.t", "INSERT INTO {d}.t VALUES (2, 2)", True, TWO_ROWS),
    Stop("rows that cannot roll back", ["ALTER TABLE {d}.t MODIFY v TINYINT"],
         ["INSERT INTO {d}.t VALUES (3, 999)"], "`k`=3", "INSERT INTO {d}.t VALUES (3, 99)",
         "ALTER TABLE {d}.t MODIFY v INT", drops="1 row of `{d}`.`t`",
         setup=["ALTER TABLE {d}.t ENGINE = MyISAM"]),
    Stop("rows with no column for them", [], ["INSERT INTO {d}.t VALUES (4, 4, 0), (5, 5, 0)"],
         "does not fit", INSERT_4_5, drops=TWO_ROWS,
         setup=["SET sql_log_bin = 0", "ALTER TABLE {d}.t ADD w INT"]),
    Stop("rows whose table cannot be judged", [],
         ["INSERT INTO {d}." + BEYOND_THE_LIST + " VALUES (1)", "SET sql_log_bin = 0",
          "DROP TABLE {d}." + BEYOND_THE_LIST], "limit", "DO 1", drops=UNKNOWN,
         setup=["SET sql_log_bin = 0", "CREATE TABLE {d}." + BEYOND_THE_LIST + " (k INT)"]),
    Stop("statement", [], [AS_STATEMENT, UPDATE_ALL], "logged as a statement", UPDATE_ALL,
         drops=UNKNOWN),
    Stop("statement, replaced by DDL", [], [AS_STATEMENT, "DELETE FROM {d}.t WHERE k > 0"],
         "logged as a statement", "TRUNCATE {d}.t", drops=UNKNOWN),
    Stop("statement after rows", [],
         ["SET binlog_format = MIXED", "BEGIN", "INSERT INTO {d}.t VALUES (3, LENGTH(UUID()))",
          UPDATE_ALL, "COMMIT"], "logged as a statement", UPDATE_ALL, drops=UNKNOWN),
    Stop("load data", [], [AS_STATEMENT, "LOAD DATA LOCAL INFILE '{file}' INTO TABLE {d}.t"],
         "LOAD DATA", INSERT_3, drops=UNKNOWN, source_globals="local_infile = 1"),
    Stop("incident", [], ["INSERT INTO outside.{d} VALUES (REPEAT('x', 100000))"], "Incident",
         "DO 1", drops=UNKNOWN, setup=["CREATE TABLE outside.{d} (v LONGTEXT) ENGINE = MyISAM"],
         source_globals="max_binlog_stmt_cache_size = 4096"),
    Stop("xa", ROW_4, ["XA START '{d}'", INSERT_3, INSERT_4_5, *XA_END], "1062", REPLACE_4_5,
         DELETE_4, True, TWO_ROWS),
    Stop("statement in xa", [], [AS_STATEMENT, "XA START '{d}'", UPDATE_ALL, *XA_END],
         "logged as a statement", UPDATE_ALL, drops=UNKNOWN),
    Stop("compressed transaction", ROW_4,
         ["SET binlog_transaction_compression = ON", "BEGIN", INSERT_3, INSERT_4_5, "COMMIT"],
         "1062", REPLACE_4_5, DELETE_4, True, TWO_ROWS, only="mysql"),
    Stop("compressed event", ROW_4, ["BEGIN", INSERT_3, INSERT_4_5, "COMMIT"], "1062", REPLACE_4_5,
         DELETE_4, True, TWO_ROWS, only="mariadb",
         source_globals="log_bin_compress = 1, log_bin_compress_min_len = 10"),
]
# These cannot end equal: the replacement is made for a target that stays different.
STAY_DIFFERENT = {("rows that cannot roll back", "replace"): (3, 99),
                  ("rows with no column for them", "replace"): (5, 5)}


@contextlib.contextmanager
def with_globals(server, settings):
    names = [setting.split()[0] for setting in settings.split(", ") if setting]
    before = [server.value(f"SELECT @@GLOBAL.{name}") for name in names]
    server.sql(*(f"SET GLOBAL {setting}" for setting in settings.split(", ") if setting), "DO 1")
    try:
        yield
    finally:
        for name, value in zip(names, before):
            server.sql(f"SET GLOBAL {name} = {value}")


class Course:
    """A task that is led from one stop to the next."""

    def __init__(self, cluster, source, target):
        self.cluster, self.source, self.target = cluster, source, target
        self.count = 0
        self.file = cluster.write("row.tsv", "3\t3\n")
        source.sql("CREATE DATABASE outside")
        cluster.replicate(
            source, target,
            block_allow_list={"l": {"ignore-dbs": ["outside"], "ignore-tables": [
                {"db-name": "~.*", "tbl-name": r"~(a+)+\d"}]}},
            filters={"guard": {"schema-pattern": "*", "sql-pattern": ["CREATE.*_forbidden"],
                               "action": "Error"}})
        source.sql("CREATE DATABASE log", "CREATE TABLE log.passed (n INT PRIMARY KEY)",
                   "CREATE TABLE log.injected (n INT)")

    def fill(self, text):
        return text.format(d=f"d{self.count}", file=self.file)

    def reach(self, stop):
        self.count += 1
        self.source.sql(*map(self.fill, [
            "CREATE DATABASE {d}", "CREATE TABLE {d}.t (k INT PRIMARY KEY, v INT)",
            "INSERT INTO {d}.t VALUES (1, 1), (2, 2)"]))
        self.wait_passed(-self.count, *stop.setup)
        self.target.sql(*map(self.fill, stop.drift), "DO 1")
        with (with_globals(self.source, stop.source_globals),
              self.source.connect(local_infile=True) as session):
            # A statement that does not fit the binlog's cache fails, and leaves an Incident.
            with pytest.raises(MySQLError) if stop.name == "incident" else contextlib.nullcontext():
                for statement in stop.event:
                    session.cursor().execute(self.fill(statement))
        (error,) = wait_until(self.cluster.errors, "the task to stop")
        assert stop.says in error["msg"]
        return error

    def wait_passed(self, number, *statements):
        self.source.sql(*map(self.fill, statements), "SET sql_log_bin = 1",
                        f"INSERT INTO log.passed VALUES ({number})")
        self.cluster.wait_synced()
        assert self.target.sql(f"SELECT n FROM log.passed WHERE n = {number}")

    def skip(self, stop, error):
        paste(self.cluster, command(error["hint"], "sql-skip"))
        paste(self.cluster, command(error["hint"], "resume-task"))
        self.wait_passed(self.count)
        drops = self.fill(stop.drops)
        assert not drops or f"skip the event, which drops its changes to {drops}:" in error["hint"]
        assert any("skipped" in warning and error["failedBinlogPosition"] in warning
                   and drops in warning for warning in self.cluster.subtask()["sync"]["warnings"])

    def replace(self, stop, error):
        place = shlex.split(command(error["hint"], "sql-skip"))[1:]
        self.cluster.dmctl("sql-replace", *place, self.fill(stop.replacement))
        paste(self.cluster, command(error["hint"], "resume-task"))
        if row := STAY_DIFFERENT.get((stop.name, "replace")):
            self.wait_passed(self.count)
            assert row in self.target.sql(self.fill("SELECT * FROM {d}.t"))
        else:
            self.assert_equal()

    def inject(self, stop, error):
        note = f"INSERT INTO log.injected VALUES ({self.count})"
        self.cluster.dmctl("binlog", "inject", "test", f"{note}; {self.fill(stop.mending)}")
        self.assert_equal() if stop.mending else self.skip_when_stopped_again(error)
        assert self.target.value(f"SELECT COUNT(*) FROM log.injected WHERE n = {self.count}") == 1

    def overwrite(self, stop, error):
        assert ("--overwrite" in error["hint"]) == stop.overwrites
        if stop.overwrites:
            paste(self.cluster, command(error["hint"], "resume-task", "--overwrite"))
            self.assert_equal()
        else:
            self.cluster.dmctl("resume-task", "--overwrite", "test")
            self.skip_when_stopped_again(error)

    def skip_when_stopped_again(self, error):
        (again,) = wait_until(self.cluster.errors, "the task to stop again")
        assert again["failedBinlogPosition"] == error["failedBinlogPosition"]
        self.cluster.dmctl("binlog", "skip", "test")
        self.wait_passed(self.count)

    def assert_equal(self):
        self.wait_passed(self.count)
        own = self.fill("{d}")
        assert_same(self.source, self.target, [own])
        assert [name for name in self.source.databases() if name.startswith(f"{own}_")] == [
            name for name in self.target.databases() if name.startswith(f"{own}_")]

    def run(self, cells):
        family = "mariadb" if self.source.flavor.is_mariadb else "mysql"
        for stop, way in cells:
            if stop.only in ("", family):
                try:
                    getattr(self, way)(stop, self.reach(stop))
                except Exception as failure:
                    raise AssertionError(f"{way} at the stop '{stop.name}': {failure}") from failure


def test_one_way_past_each_kind_of_event(cluster, source, target):
    """The stops take the ways in turn."""
    Course(cluster, source, target).run(
        (stop, ("overwrite", "inject", "skip")[number % 3] if stop.overwrites
         else "replace" if number % 2 or "xa" in stop.name else "skip")
        for number, stop in enumerate(STOPS))


@pytest.fixture(scope="module")
def mariadbs():
    with Server("mariadb") as source, Server("mariadb") as target:
        yield source, target


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
def test_every_kind_of_event(cluster, source, target, way):
    Course(cluster, source, target).run((stop, way) for stop in STOPS)


@pytest.mark.long
@pytest.mark.parametrize("way", WAYS)
def test_every_kind_of_event_on_mariadb(mariadbs, cluster, way):
    for server in mariadbs:
        server.clean()
    Course(cluster, *mariadbs).run((stop, way) for stop in STOPS)


def test_xa_that_was_prepared_before_the_start_is_replaced(cluster, source, target):
    for server in source, target:
        server.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)")
    with source.connect() as session:
        for statement in ("XA START 'x'", "INSERT INTO d.t VALUES (1)", "XA END 'x'",
                          "XA PREPARE 'x'"):
            session.cursor().execute(statement)
        cluster.replicate(source, target)
        session.cursor().execute("XA COMMIT 'x'")
    assert UNKNOWN in cluster.wait_error()["hint"]
    cluster.dmctl("binlog", "replace", "test", "INSERT INTO d.t VALUES (1)")
    cluster.wait_synced()
    assert_same(source, target)


def test_every_way_past_a_shard_ddl(merging, cluster, target):
    for way in WAYS:
        column = f"by_{way}"
        target.sql(f"ALTER TABLE shop.part ADD {column} {'INT' if way == 'skip' else 'DATE'}")
        merging.on_all(f"ALTER TABLE {{}} ADD {column} INT", f"UPDATE {{}} SET {column} = 7")
        (error,) = wait_until(cluster.errors, "the owner to stop")
        skip = command(error["hint"], "sql-skip")
        mending = f"ALTER TABLE shop.part MODIFY {column} INT"
        if way == "inject":
            cluster.dmctl("pause-task", "test")
            assert cluster.errors() == [error]
        if way == "overwrite":
            cluster.dmctl("resume-task", "--overwrite", "test")
            assert wait_until(cluster.errors, "the owner to stop again") == [error]
            target.sql(mending)
        if way in ("skip", "overwrite"):
            paste(cluster, skip)
        else:
            cluster.dmctl(f"sql-{way}", *shlex.split(skip)[1:],
                          mending if way == "replace" else f"ALTER TABLE shop.part DROP {column}")
        # But for that pause, the other source has been running all along.
        assert len(cluster.dmctl("resume-task", "test")["workers"]) == 2
        merging.assert_merged()
    assert any("skipped the DDL for `shop`.`part`" in warning
               for subtask in cluster.subtasks() for warning in subtask["sync"]["warnings"])
    assert "not paused" in cluster.refused("resume-task", "test").text


def test_parked_rows_catch_up_past_a_skipped_event(merging, cluster, source, target):
    merging.on(0, "ALTER TABLE {} ADD extra INT", "INSERT INTO {} VALUES (2, 2, 2)")
    rows = cluster.write("rows.tsv", "1001\t1\n")
    with with_globals(source, "local_infile = 1"), source.connect(local_infile=True) as session:
        for statement in AS_STATEMENT, f"LOAD DATA LOCAL INFILE '{rows}' INTO TABLE shop_1.part_1":
            session.cursor().execute(statement)
    assert "LOAD DATA" in cluster.wait_error()["msg"]
    cluster.dmctl("binlog", "replace", "-s", "source-1", "test",
                  "INSERT INTO shop.part VALUES (1001, 1)")
    merging.on(0, "INSERT INTO {} VALUES (3, 3, 3)")
    merging.on_all("ALTER TABLE {} ADD extra INT", first=1)
    cluster.wait_synced(timeout=30)
    assert_union(target, MERGED, [(server, tuple(name.split(".")))
                                  for server, name in merging.shards])
