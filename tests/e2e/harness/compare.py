"""The judge: an exact comparison of two servers, in the client, with none of the product's code.

A table is a multiset of rows, and a value is its stored bytes. Where the server's text for a value
would hide a difference, more is read: see _expressions.
"""
import hashlib
import re
from collections import Counter
from typing import Iterable, Mapping, NamedTuple, Optional, Sequence

import pymysql.cursors

from .server import Row, Server, quote

META_SCHEMA = "dm_meta"
SPELT_DIFFERENTLY = ("json", "longtext", "geomcollection", "geometrycollection")

Table = tuple[str, str]


class Column(NamedTuple):
    name: str
    kind: str
    type: str
    nullable: str
    collation: Optional[str]
    default: Optional[str]
    extra: str
    expression: Optional[str]


def table_of(name: "Table | str") -> Table:
    """Takes "db.table", or a pair where a name has a dot."""
    if isinstance(name, tuple):
        return name
    database, table = name.split(".")
    return database, table


def tables(server: Server, databases: Iterable[str]) -> set[Table]:
    return {(database, row[0]) for database in databases
            for row in server.sql(f"SHOW FULL TABLES FROM {quote(database)}") if row[1] != "VIEW"}


def _describe(server: Server, table: Table, view: str, fields: str, order: str) -> list[Row]:
    # information_schema may compare names without regard to case, so they are checked again here.
    found = server.sql(f"SELECT table_schema, table_name, {fields} FROM information_schema.{view}"
                       f" WHERE table_schema = %s AND table_name = %s ORDER BY {order}", args=table)
    return [row[2:] for row in found if row[:2] == table]


def columns(server: Server, table: Table) -> list[Column]:
    fields = ("column_name, data_type, column_type, is_nullable, collation_name, column_default,"
              " extra, generation_expression")
    return [Column(*row) for row in _describe(server, table, "columns", fields, "ordinal_position")]


def _definition(server: Server, table: Table, portable: bool) -> list[Row]:
    """Columns and indexes; if portable, only what all flavors print alike."""
    if portable:
        return [(c.name, re.sub(r"^(\w*int|year)\(\d+\)", r"\1", c.type), c.nullable)
                if c.kind not in SPELT_DIFFERENTLY else (c.name, c.nullable)
                for c in columns(server, table)]
    indexes = _describe(server, table, "statistics",
                        "index_name, seq_in_index, non_unique, column_name, sub_part, index_type",
                        "index_name, seq_in_index")
    return [(at, *column) for at, column in enumerate(columns(server, table))] + indexes


def _expressions(column: Column, json_types: bool) -> list[str]:
    name = f"t.{quote(column.name)}"
    if column.kind in ("float", "double"):
        return [f"{name} * 1e0"]  # a DOUBLE prints all of its bits, and a product keeps -0
    if column.kind == "timestamp":
        return [f"UNIX_TIMESTAMP({name})"]
    if column.kind in ("enum", "set"):
        return [name, f"CAST({name} AS UNSIGNED)"]
    if column.kind == "json" and json_types:
        members = f"JSON_EXTRACT(JSON_ARRAY({name}), '$**[*]', '$**.*')"
        return [name, f"(SELECT GROUP_CONCAT(JSON_TYPE(v) ORDER BY n) FROM JSON_TABLE({members},"
                      " '$[*]' COLUMNS (n FOR ORDINALITY, v JSON PATH '$')) AS member_types)"]
    return [name]


def _shorten(value: Optional[bytes]) -> Optional[bytes]:
    """Long values become a digest, itself longer than any value that is kept as it is."""
    if value is None or len(value) <= 48:
        return value
    return value[:24] + b"..." + hashlib.sha256(value).digest()


def rows(server: Server, table: Table, wanted: Sequence[Column],
         json_types: bool = False) -> "Counter[Row]":
    fields = ", ".join(field for column in wanted for field in _expressions(column, json_types))
    with server.connect(use_unicode=False, conv={}) as connection:
        with connection.cursor(pymysql.cursors.SSCursor) as cursor:
            cursor.execute("SET character_set_results = binary, group_concat_max_len = 1 << 30")
            cursor.execute(f"SELECT {fields} FROM {quote(*table)} AS t")
            return Counter(tuple(map(_shorten, row)) for row in cursor)


def _mismatch(what: str, source: "Counter[Row]", target: "Counter[Row]") -> list[str]:
    return [f"{what}: {only.total()} only in the {side}, such as {list(only)[:3]}"
            for side, only in (("source", source - target), ("target", target - source)) if only]


def table_differences(source: Server, source_table: "Table | str", target: Server,
                      target_table: "Table | str", definitions: bool = True) -> list[str]:
    """Compares the source table's columns, by name, and unless told not to, the definitions."""
    ours, theirs = table_of(source_table), table_of(target_table)
    label = ".".join(theirs)
    wanted = columns(source, ours)
    assert wanted, f"the source has no table {ours}"
    present = {column.name.lower() for column in columns(target, theirs)}
    if absent := [column.name for column in wanted if column.name.lower() not in present]:
        return [f"{label}: the target lacks the columns {absent}"]
    found = []
    if definitions:
        portable = source.flavor.name != target.flavor.name
        found += _mismatch(f"{label} definition", Counter(_definition(source, ours, portable)),
                           Counter(_definition(target, theirs, portable)))
    typed = source.flavor.is_mysql8 and target.flavor.is_mysql8
    return found + _mismatch(f"{label} rows", rows(source, ours, wanted, typed),
                             rows(target, theirs, wanted, typed))


def differences(source: Server, target: Server, databases: Optional[Sequence[str]] = None,
                routes: Optional[Mapping[str, str]] = None, definitions: bool = True) -> list[str]:
    """Compares all tables of the databases; by default of all but the system's and dm_meta.

    routes maps a source's "db" or "db.table" to its name in the target.
    """
    renamed = routes or {}

    def route(table: Table) -> Table:
        return table_of(renamed.get(".".join(table), (renamed.get(table[0], table[0]), table[1])))

    wanted = set(databases or source.databases()) - {META_SCHEMA}
    pairs = {table: route(table) for table in tables(source, wanted)}
    assert pairs, "the source has no table to compare"
    scope = set(target.databases()) - {META_SCHEMA}
    if databases:
        scope &= {renamed.get(name, name) for name in wanted} | {db for db, _ in pairs.values()}
    present = tables(target, scope)
    found = _mismatch("tables", Counter(set(pairs.values())), Counter(present))
    for ours, theirs in sorted(pairs.items()):
        if theirs in present:
            found += table_differences(source, ours, target, theirs, definitions)
    return found


def assert_same(source: Server, target: Server, databases: Optional[Sequence[str]] = None,
                routes: Optional[Mapping[str, str]] = None, definitions: bool = True) -> None:
    found = differences(source, target, databases, routes, definitions)
    assert not found, "the target differs from the source:\n" + "\n".join(found)
