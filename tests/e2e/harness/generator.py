"""A seeded stream of random schemas, DDL and DML.

It reads each table's columns back from the server, and lets the server refuse what makes no sense.
"""
import contextlib
import json
import random
import struct
from typing import Any, Callable

import pymysql

from .cluster import Cluster
from .compare import assert_same
from .files import task_file
from .process import wait_until
from .server import Server, quote

SCHEMA = "random"
STAGING = "staging"  # is not replicated
ROUNDS = 4
STEPS = 60
_NAMES = ["a", "B", "c d", "e`f", "名", "order", "g", "h", "i", "j"]
_TABLES = ["t0", "t1", "t 2", "T3", "表4"]
_WORDS = ["", " ", "a", "A", "a ", "á", "ss", "ß", "o'k", "\\", "\0", "\n", "雪", "😀", "NULL", "1"]
_TYPES = [
    "TINYINT", "SMALLINT UNSIGNED", "MEDIUMINT", "INT", "INT UNSIGNED", "BIGINT", "BIGINT UNSIGNED",
    "DECIMAL(5,2)", "DECIMAL(40,12)", "FLOAT", "DOUBLE", "BIT(3)", "BIT(64)", "YEAR", "DATE",
    "TIME", "TIME(3)", "DATETIME", "DATETIME(6)", "TIMESTAMP(2)", "CHAR(4)", "CHAR(90)",
    "VARCHAR(12)", "VARCHAR(300) COLLATE utf8mb4_bin", "VARCHAR(9) CHARACTER SET latin1",
    "CHAR(5) CHARACTER SET utf16", "VARCHAR(9) CHARACTER SET gbk", "BINARY(4)", "VARBINARY(9)",
    "ENUM('b','a','2','')", "SET('x','y','z')",
]
_UNINDEXED = ["TEXT", "TINYBLOB", "LONGBLOB", "JSON", "MULTIPOINT"]
_FILLS = [
    "BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY", "INT AUTO_INCREMENT UNIQUE",
    "DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)", "TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP",
    "CHAR(36) DEFAULT (UUID())", "DOUBLE DEFAULT (RAND())", "DATETIME(6) DEFAULT (SYSDATE(6))",
]
_SETTINGS = [
    "sql_mode = ''", "sql_mode = 'STRICT_ALL_TABLES'", "sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES'",
    "sql_mode = 'NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO,PIPES_AS_CONCAT'",
    "time_zone = '-11:00'", "time_zone = 'SYSTEM'", "timestamp = 1700000000.5",
    "timestamp = DEFAULT", "auto_increment_increment = 7, auto_increment_offset = 3",
    "foreign_key_checks = 0", "lc_time_names = 'de_DE'", "div_precision_increment = 9",
]
_WIDTHS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}


def _text(value: str) -> str:
    return f"_utf8mb4 x'{value.encode().hex()}'"


class Generator:
    """Each step() runs one DDL statement or one transaction."""

    def __init__(self, server: Server, seed: "int | str", one_family: bool) -> None:
        """Unless the target is of the server's family, it leaves out what the two do differently.

        They store JSON differently, index different types and allow different DDL on keys and
        on the columns that others are generated from.
        """
        self._rng = random.Random(seed)
        self._types = [*_TYPES, *_UNINDEXED] if one_family else _TYPES
        self._one_family = one_family
        self._flavor = server.flavor
        self._connection = server.connect()
        self._cursor = self._connection.cursor()
        self.history: list[str] = []
        for statement in (f"CREATE DATABASE {SCHEMA} COLLATE utf8mb4_general_ci", f"USE {SCHEMA}",
                          f"CREATE DATABASE {STAGING} COLLATE utf8mb4_general_ci",
                          "SET sql_mode = 'STRICT_ALL_TABLES', time_zone = '+05:30'"):
            self._cursor.execute(statement)

    def close(self) -> None:
        self._connection.close()

    def step(self) -> None:
        tables = [name for name, in self._query("SHOW TABLES")]
        if len(tables) < 2 or self._rng.random() < 0.03:
            self._create()
        elif self._rng.random() < 0.04:
            self._try(f"SET {self._rng.choice(_SETTINGS)}")
        elif self._rng.random() < 0.03:
            self._swap_shadow(self._rng.choice([name for name in tables if name != "replaced"]))
        elif self._rng.random() < 0.15:
            self._change_schema(tables)
        else:
            self._transaction(tables)

    def _query(self, sql: str) -> list[Any]:
        self._cursor.execute(sql)
        return list(self._cursor.fetchall())

    def _try(self, sql: str) -> None:
        try:
            self._cursor.execute(sql)
            self.history.append(sql)
        except pymysql.DatabaseError as error:
            assert self._connection.open, f"the source died at {sql}: {error}"

    def _columns(self, table: str) -> list[tuple[str, str]]:
        return [(quote(name), kind) for name, kind, _, _, _, extra
                in self._query(f"SHOW COLUMNS IN {quote(table)}") if "GENERATED" not in extra]

    def _definition(self, name: str) -> str:
        return f"{name} {self._rng.choice(self._types)} {self._rng.choice(['NULL'] * 3 + [''])}"

    def _key(self, columns: list[str]) -> str:
        return ", ".join(self._rng.sample(columns, min(len(columns), self._rng.randint(1, 2))))

    def _create(self) -> None:
        rng = self._rng
        names = [quote(name) for name in rng.sample(_NAMES, rng.randint(2, 7))]
        parts = [self._definition(name).removesuffix("NULL") for name in names]
        parts += [f"{kind} ({self._key(names)})" for kind, odds
                  in (("PRIMARY KEY", 0.75), ("UNIQUE", 0.5), ("KEY", 0.2)) if rng.random() < odds]
        self._try(f"CREATE TABLE {quote(rng.choice(_TABLES))} ({', '.join(parts)})")

    def _change_schema(self, tables: list[str]) -> None:
        rng = self._rng
        table, other = rng.sample(tables, 2)
        ours, theirs, fresh = quote(table), quote(other), quote(rng.choice(_TABLES))
        clauses = ", ".join(self._clause(table) for _ in range(rng.choice([1, 1, 2, 3])))
        if self._flavor.name == "9":  # 9.6 can crash while it adds a unique key in place
            clauses += ", ALGORITHM = COPY"
        self._try(rng.choice([f"ALTER TABLE {ours} {clauses}"] * 12 + [
            f"RENAME TABLE {ours} TO spare, {theirs} TO {ours}, spare TO {theirs}",
            f"ALTER TABLE {ours} RENAME {fresh}", f"CREATE TABLE IF NOT EXISTS {fresh} LIKE {ours}",
            f"CREATE TABLE {fresh} SELECT * FROM {ours}", f"TRUNCATE {ours}", f"DROP TABLE {ours}",
        ]))

    def _swap_shadow(self, table: str) -> None:
        """As gh-ost, pt-online-schema-change or a person would, who may lose some rows."""
        rng = self._rng
        shadow, trash = rng.choice([(quote(f"_{table}_gho"), quote(f"_{table}_del")),
                                    (quote(f"_{table}_new"), quote(f"_{table}_old")),
                                    (quote(STAGING, table), quote("replaced"))])
        self._try(f"DROP TABLE IF EXISTS {shadow}, {trash}")
        self._cursor.execute(f"CREATE TABLE {shadow} LIKE {quote(table)}")
        self.history.append(f"CREATE TABLE {shadow} LIKE {quote(table)}")
        self._try(f"ALTER TABLE {shadow} {self._clause(table)}")
        kept = {quote(row[0]) for row in self._query(f"SHOW COLUMNS IN {shadow}")}
        names = ", ".join(name for name, _ in self._columns(table) if name in kept)
        self._try(f"INSERT IGNORE INTO {shadow} ({names}) SELECT {names} FROM {quote(table)}"
                  f" WHERE RAND({rng.randrange(999)}) < {rng.choice([1, 0.7])}")
        self._try(f"RENAME TABLE {quote(table)} TO {trash}, {shadow} TO {quote(table)}")
        if rng.random() < 0.8:
            self._try(f"DROP TABLE {trash}")

    def _feeds_generated_column(self, table: str, column: str) -> bool:
        ((_, text),) = self._query(f"SHOW CREATE TABLE {quote(table)}")
        return any(name in line.partition(" GENERATED ALWAYS ")[2] for line in text.splitlines()
                   for name in (column, f'"{column[1:-1].replace("``", "`")}"'))

    def _clause(self, table: str) -> str:
        rng = self._rng
        columns = self._columns(table)
        if not columns:
            return f"ADD {quote(rng.choice(_NAMES))} INT"
        names = [name for name, _ in columns]
        (old, kind), new = rng.choice(columns), quote(rng.choice(_NAMES))
        indexes = self._query(f"SHOW INDEX IN {quote(table)}")
        if not self._one_family and (old in (quote(index[4]) for index in indexes)
                                     or self._feeds_generated_column(table, old)):
            return "FORCE"
        stored = "VIRTUAL" if kind.startswith("char") and not self._one_family else "STORED"
        place = rng.choice(["", "", "FIRST", f"AFTER {rng.choice(names)}"])
        return rng.choice([
            f"ADD {new} {rng.choice(self._types)} NULL {place}", f"DROP {old}",
            f"ADD {new} INT NOT NULL DEFAULT 7 {place}", f"ADD {new} BOOL AS ({old} IS NULL)",
            f"CHANGE {old} {new} {kind} NULL {place}", f"ADD UNIQUE ({self._key(names)})",
            f"MODIFY {old} {'BIGINT' if 'int' in kind else kind} NULL {place}",
            f"ADD {new} {rng.choice(_FILLS)} {place}", f"ADD {new} {rng.choice(_FILLS)}",
            f"MODIFY {old} {rng.choice(self._types)} NULL",
            f"ADD {new} INT AS (IF({old} IS NULL, 3, 4)) {stored} {place}",
            "DROP PRIMARY KEY", f"ADD PRIMARY KEY ({self._key(names)})",
        ])

    def _transaction(self, tables: list[str]) -> None:
        rng = self._rng
        self._try(f"SET binlog_row_image = {rng.choice(['FULL'] * 8 + ['MINIMAL', 'NOBLOB'])!r}")
        if self._flavor.is_mysql8:
            self._try(f"SET binlog_transaction_compression = {rng.random() < 0.1},"
                      f" binlog_row_value_options = {rng.choice(['', 'PARTIAL_JSON'])!r}")
        self._try("BEGIN")
        for _ in range(rng.randint(1, 6)):
            self._try(rng.choice([self._write(rng.choice(tables))] * 10
                                 + ["SAVEPOINT s", "ROLLBACK TO s"]))
        self._try("COMMIT")

    def _write(self, table: str) -> str:
        rng = self._rng
        columns = self._columns(table)
        if not columns:  # all that are left have computed values
            return f"INSERT INTO {quote(table)} () VALUES ()"
        name, kind = rng.choice(columns)
        rows = ", ".join(f"({', '.join(self._value(k) for _, k in columns)})"
                         for _ in range(rng.randint(1, 3)))
        into = f"INTO {quote(table)} ({', '.join(n for n, _ in columns)}) VALUES {rows}"
        some = f"ORDER BY RAND({rng.randrange(999)}) LIMIT {rng.randint(1, 3)}"
        value = self._value(kind)
        if kind == "json" and rng.random() < 0.5:
            value = f"JSON_SET({name}, '$.k', {rng.randrange(9)})"
        return rng.choice([f"INSERT {into}", f"INSERT {into}", f"REPLACE {into}",
                           f"DELETE FROM {quote(table)} {some}",
                           *[f"UPDATE {quote(table)} SET {name} = {value} {some}"] * 3])

    def _json(self, depth: int = 2) -> Any:
        rng = self._rng
        if depth and rng.random() < 0.6:
            members = [self._json(depth - 1) for _ in range(rng.randrange(4))]
            return members if rng.random() < 0.5 else dict(zip(["k", "", "雪"], members))
        # 5.7 prints a whole double as an integer, so a copy cannot tell the two apart.
        whole = 5.5 if self._flavor.name == "5.7" else 5.0
        return rng.choice([None, True, rng.randint(-2 ** 63, 2 ** 64 - 1), 5, whole, rng.random(),
                           rng.choice(_WORDS)])

    def _value(self, column_type: str) -> str:
        rng = self._rng
        kind = column_type.split("(")[0].split()[0]
        if rng.random() < 0.06:
            return "NULL"
        if kind in _WIDTHS:
            low = 0 if "unsigned" in column_type else -2 ** (_WIDTHS[kind] - 1)
            return str(rng.choice([low, low + 2 ** _WIDTHS[kind] - 1, *range(12)]))
        day = rng.choice(["0000-00-00", "1971-01-01", "2024-02-29", "2037-11-01"])
        clock = rng.choice(["00:00:00", "23:59:58.987654", "01:30:00.5"])
        makers: dict[str, Callable[[], object]] = {
            "decimal": lambda: f"{rng.randint(-999, 999)}.{rng.randrange(100):02}",
            "float": lambda: f"{struct.unpack('f', struct.pack('f', rng.gauss(0, 1e6)))[0]:.17e}",
            "double": lambda: f"{rng.choice([rng.gauss(0, 1) * 10 ** rng.randint(-99, 99), 0]):e}",
            "bit": lambda: rng.choice([0, 1, 7, 2 ** 64 - 1 if "64" in column_type else 5]),
            "year": lambda: rng.choice([0, 1901, 2155, 2000]),
            "date": lambda: repr(day),
            "time": lambda: repr(rng.choice([clock, f"-{clock}", "838:59:59"])),
            "datetime": lambda: repr(f"{day} {clock}"),
            "timestamp": lambda: repr(f"{day} {clock}"),
            "enum": lambda: rng.randint(1, 4),
            "set": lambda: rng.randrange(8),
            "multipoint": lambda: f"MULTIPOINT(POINT({rng.random()}, {rng.randrange(9)}))",
            "json": lambda: _text(json.dumps(self._json())),
        }
        if "binary" in kind or "blob" in kind:
            awkward = rng.choices(b" 0\0'\\\xff", k=rng.randrange(4))
            return f"x'{bytes(awkward).hex()}'"
        if kind == "longtext":  # MariaDB's JSON
            kind = "json"
        return str(makers[kind]()) if kind in makers else _text(rng.choice(_WORDS))


def _status_says_synced(cluster: Cluster) -> bool:
    (subtask,) = cluster.subtasks()
    assert subtask["stage"] != "Paused", subtask["result"]
    sync = subtask.get("sync") or {}
    assert all(resync["stage"] != "failed" for resync in sync.get("resyncs", [])), sync
    return bool(sync.get("synced"))


def exercise(source: Server, target: Server, cluster: Cluster, seed: "int | str", gtid: bool,
             copy: bool) -> None:
    """Replicates a random history, with restarts, and compares whenever it is said to be synced.

    With copy, the task begins by copying what the first round wrote.
    """
    rng = random.Random(seed)
    start = source.position()
    cluster.create_source(source, gtid=gtid)
    one_family = source.flavor.is_mariadb == target.flavor.is_mariadb
    with contextlib.closing(Generator(source, seed, one_family)) as generator:
        try:
            for turn in range(ROUNDS):
                for _ in range(STEPS):
                    generator.step()
                if turn == 0:
                    cluster.start_task(task_file(target, {"source-1": None if copy else start},
                                                 gtid=gtid,
                                                 block_allow_list={"own": {"do-dbs": [SCHEMA]}},
                                                 task_mode="all" if copy else "incremental"))
                elif rng.random() < 0.6:
                    # A kill while a copy catches up, and then DDL, stops it to ask about the rows.
                    wait_until(lambda: not copy or any(subtask["unit"] == "Sync"
                                                       for subtask in cluster.subtasks()),
                               "the copy to end")
                    cluster.worker.restart()
                else:
                    wait_until(lambda: _status_says_synced(cluster), "the status to say synced")
                    assert_same(source, target, [SCHEMA])
            cluster.wait_synced()
            assert_same(source, target, [SCHEMA])
        except AssertionError:
            print(";\n".join(generator.history))
            print(cluster.dmctl("check-data", "test", check=False).text)
            raise
    assert len(generator.history) > ROUNDS * STEPS
