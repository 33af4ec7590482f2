"""Expression filters give what the source's WHERE would, and lose no row that they let through."""
import pytest

from harness import wait_until
from harness.files import SOURCE, TASK, task_file
from test_check_live import PROMPT, check

MOMENT = "'2030-05-06 09:00:00+02:00'"
COLUMNS = ("id INT PRIMARY KEY, at TIMESTAMP(1) NULL, wall DATETIME, day DATE, span TIME, y YEAR,"
           " e ENUM('b', 'a'), note VARCHAR(30)")
ROWS = f"""
    (1, '2030-05-06 07:00:00', '2030-05-06 15:00:00', '2030-05-06', '09:00', 2030, 'a', {MOMENT}),
    (2, '2030-05-06 09:00:00', '2030-05-06 09:00:00', '2030-05-07', '10:00', 1999, 'b', ''),
    (3, '2030-05-06 01:00:00', '2030-05-06 07:00:00', '0000-00-00', '-1:00', 0, NULL, NULL),
    (4, 0, 0, NULL, NULL, NULL, NULL, NULL), (5, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (6, '2030-05-06 07:00:00.5', NULL, NULL, NULL, NULL, NULL, NULL)"""
CONDITIONS = [
    f"at = {MOMENT}", f"{MOMENT} < at", f"wall = {MOMENT}", f"at IN ({MOMENT})",
    f"at BETWEEN {MOMENT} AND '2030-05-06T09:00:00.5+02:00'", f"at IN ({MOMENT}, '2000-01-01')",
    f"at = CAST({MOMENT} AS DATETIME)", f"at = {MOMENT} + INTERVAL 2 HOUR", f"note = {MOMENT}",
    f"TIMESTAMPDIFF(HOUR, at, {MOMENT}) = 0", f"UNIX_TIMESTAMP(at) = UNIX_TIMESTAMP({MOMENT})",
    "UNIX_TIMESTAMP(at) IN (0, 1904281200.5)", "at = 0", "at < '2000-01-01'", "at IS NULL",
    "HOUR(at) IN (7, 15)", "wall = 20300506090000", "day = '30-5-6'", "span > '9:30'", "y = 30",
    "y BETWEEN 70 AND 99", "y = 0", "e = 2", "e + 0 = 1", "(e) = 2", f"(at) = {MOMENT}",
    f"id > 0 AND ((at)) = ({MOMENT})", f"at <> _utf8mb4{MOMENT}", f"(_utf8mb4{MOMENT}) < at"]
TYPED_COLUMNS = ("id INT PRIMARY KEY, e ENUM('b', 'a', '7'), s SET('x', 'y'), z INT(5) ZEROFILL,"
                 " d DECIMAL(6, 2) ZEROFILL, f FLOAT, r FLOAT(5, 2), b BIT(8), y YEAR,"
                 " bin BINARY(3), day DATE NOT NULL, c CHAR(4), u BIGINT UNSIGNED")
TYPED_ROWS = """
    (1, 'a', 'x,y', 42, 1.5, 0.1, 1.1, 65, 2030, 'a', '2030-05-06', 'É', 18446744073709551615),
    (2, 'b', 'y', 7, 0, 2.5, 2, 0, 1999, 'abc', '0000-00-00', '', 0),
    (3, '7', '', 123456, 10, 1e20, 0, 49, 0, '', '2030-00-00', 'a ', 5),
    (4, 'none', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2000-01-01', NULL, NULL)"""
TYPED = [
    "e = 1 + 1", "e = id + 1", "e IN ('b', 2)", "e IN (id, 'a')", "e BETWEEN 1 AND 2", "e",
    "ABS(e) = 3", "(e, id) = (2, 1)", "CASE e WHEN 1 THEN 1 END", "s = 3", "FIND_IN_SET('y', s)",
    "CONCAT(z) = '00042'", "z LIKE '0000%'", "LENGTH(d) = 7", "CONCAT(f) = '0.1'", "r = 1.1",
    "CONCAT(r) = '2.00'", "CONCAT(b) = 'A'", "b = 65", "(y, id) = (30, 1)", "CONCAT(y) = '0000'",
    "LENGTH(bin) = 3 AND bin <> 'a'", "day IS NULL", "NOT (day IS NULL)", "c = 'é'", "u + 0 > 5",
    "_rowid > 2", "(y, id) <> (29 + 1, 1)", "ROW(1, ('99', 2)) <=> (1, (y, id))", "y IN (30, 99)",
    "(y, id) < (30, 2)", "(y, id) IN ((30, 1), (1999, 2))", "y IN ('30', '0')", "y IN ((30))"]
WITH_OFFSETS = [f"at = TIMESTAMP {MOMENT}", f"wall >= {{ts {MOMENT}}}"]


def rule(table="t", **keys):
    return {"schema": "d", "table": table, **{k.replace("_", "-"): v for k, v in keys.items()}}


def compare_with_source(cluster, source, target, zone, typed=False):
    conditions = TYPED if typed else CONDITIONS + (WITH_OFFSETS if source.flavor.is_mysql8 else [])
    columns, rows = (TYPED_COLUMNS, TYPED_ROWS) if typed else (COLUMNS, ROWS)
    cluster.replicate(source, target, **({"timezone": zone} if zone else {}), check_data=PROMPT,
                      expression_filter={f"f{n}": rule(f"t{n}", insert_value_expr=condition)
                                         for n, condition in enumerate(conditions)})
    source.sql("CREATE DATABASE d CHARACTER SET latin1", "SET time_zone = '+00:00', sql_mode = ''",
               *(sql for n in range(len(conditions)) for sql in (
                   f"CREATE TABLE d.t{n} ({columns})", f"INSERT INTO d.t{n} VALUES {rows}")))
    keys = {k for k, in source.sql("SELECT id FROM d.t0")}
    cluster.wait_synced()
    dropped, matched = {}, {}
    for n, condition in enumerate(conditions):
        dropped[condition] = keys - {k for k, in target.sql(f"SELECT id FROM d.t{n}")}
        matched[condition] = {k for k, in source.sql(
            f"SET time_zone = '{zone or '+00:00'}', sql_mode = ''",
            f"SELECT id FROM d.t{n} WHERE {condition}")}
    assert dropped == matched
    reply, found = check(cluster, status=0)
    assert sum(table["filtered"] for table in reply["tables"]) == sum(map(len, matched.values()))


@pytest.mark.parametrize("zone", [None, "+08:00"])
def test_times_are_compared_as_on_the_source(source, target, cluster, zone):
    compare_with_source(cluster, source, target, zone)


def test_columns_have_the_types_that_they_have_on_the_source(source, target, cluster):
    compare_with_source(cluster, source, target, None, typed=True)


@pytest.mark.long
@pytest.mark.parametrize("pair", ["mariadb:mariadb", "8.4:mariadb", "mariadb:8.4"])
def test_columns_have_the_types_of_a_source_of_another_kind(new_server, cluster, pair):
    compare_with_source(cluster, *map(new_server, pair.split(":")), None, typed=True)


@pytest.mark.parametrize("pair", [None, *(pytest.param(pair, marks=pytest.mark.long) for pair in (
    "5.7:8.4", "8.4:mariadb", "mariadb:8.4"))])
def test_text_is_compared_by_the_sources_collation(source, target, shared_pair, cluster, pair):
    """Neither table names its collation: one has its database's, and the other the server's."""
    source, target = shared_pair(*pair.split(":")) if pair else (source, target)
    condition = "s IN ('a', 'ss') OR e = 'B'"
    cluster.replicate(source, target, expression_filter={
        name: {**rule(insert_value_expr=condition), "schema": name} for name in "de"})
    source.sql("CREATE DATABASE d COLLATE utf8mb4_bin", "CREATE DATABASE e CHARSET utf8mb4")
    for name in "de":
        source.sql(f"CREATE TABLE {name}.t (id INT PRIMARY KEY, s VARCHAR(9), e ENUM('a', 'b'))",
                   f"INSERT INTO {name}.t VALUES (1, 'a', 'a'), (2, 'A', 'a'), (3, 'a ', 'a'),"
                   " (4, 'ß', 'a'), (5, '', 'b')")
    cluster.wait_synced()
    for name in "de":
        assert target.sql(f"SELECT id FROM {name}.t ORDER BY id") == source.sql(
            f"SELECT id FROM {name}.t WHERE NOT ({condition}) ORDER BY id")


def test_json_is_not_compared_by_the_other_family(shared_pair, cluster):
    source, target = shared_pair("8.4", "mariadb")
    cluster.replicate(source, target,
                      expression_filter={"f": rule(insert_value_expr="JSON_EXTRACT(j, '$.a') = 1")})
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY, j JSON)",
               "INSERT INTO d.t VALUES (1, JSON_OBJECT('a', '1'))")
    assert "reads JSON" in cluster.wait_error()["msg"]


def test_what_cannot_be_exact_is_refused(source, target, cluster):
    target.sql("CREATE USER plain IDENTIFIED BY 'x'",
               "GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, TRIGGER ON *.* TO plain")
    try:
        conditions = {"a": f"e = 'a' AND y = 30 AND at = {MOMENT}", "b": "e IN ('b', 2)",
                      "c": f"(at, id) < ({MOMENT}, 1)"}
        task = task_file(target, {SOURCE: source.position()}, ignore_checking_items=["all"],
                         expression_filter={name: rule(name, insert_value_expr=condition)
                                            for name, condition in conditions.items()})
        task["target-database"] |= {"user": "plain", "password": "x"}
        cluster.create_source(source)
        cluster.start_task(task)
        source.sql("CREATE DATABASE d", "SET time_zone = '+00:00', sql_mode = ''",
                   *(sql for name in conditions for sql in (
                       f"CREATE TABLE d.{name} ({COLUMNS})",
                       f"INSERT INTO d.{name} VALUES {ROWS}")))
        assert "exact type of `e`" in cluster.wait_error()["msg"]
        assert target.value("SELECT MIN(id) FROM d.a") == 1 + source.flavor.is_mysql8
        target.sql("GRANT CREATE TEMPORARY TABLES ON dm_meta.* TO plain")
        cluster.dmctl("resume-task", TASK, check=False)
        wait_until(lambda: "in a row constructor" in str(cluster.errors()), "the next stop")
        assert target.value("SELECT MIN(id) FROM d.b") == 3
    finally:
        target.sql("DROP USER plain")


@pytest.mark.long
@pytest.mark.parametrize("pair", ["8.4:mariadb", "mariadb:8.4", "5.7:9", "8.0:5.7"])
def test_times_are_compared_as_on_a_source_of_another_kind(new_server, cluster, pair):
    compare_with_source(cluster, *map(new_server, pair.split(":")), "+08:00")


def test_an_update_brings_a_row_whose_insert_was_dropped(source, target, cluster):
    cluster.replicate(source, target, check_data=PROMPT, expression_filter={
        name: rule(name, insert_value_expr="state = 'draft'") for name in ("t", "bag")})
    source.sql("CREATE DATABASE d", "USE d",
               "CREATE TABLE t (id INT PRIMARY KEY, state CHAR(5), n INT)",
               "CREATE TABLE bag (state CHAR(5), n INT)",
               "INSERT INTO t VALUES (1, 'draft', 0), (2, 'draft', 0), (3, 'draft', 0),"
               " (4, 'sent', 0), (5, 'sent', 0), (6, 'draft', 0)",
               "INSERT INTO bag VALUES ('draft', 1), ('draft', 1), ('sent', 1), ('draft', 2)")
    cluster.wait_synced()
    target.sql("ALTER TABLE d.t ADD own INT", "UPDATE d.t SET own = 7",
               "DELETE FROM d.t WHERE id = 5")
    source.sql("USE d", "UPDATE t SET state = 'sent' WHERE id = 1", "UPDATE t SET n = 1",
               "UPDATE t SET state = 'sent', id = 12 WHERE id = 2", "DELETE FROM t WHERE id = 3",
               "UPDATE t SET state = 'draft' WHERE id = 4",
               "UPDATE t SET state = 'sent' WHERE id = 4",
               "UPDATE bag SET state = 'sent' WHERE n = 1")
    cluster.wait_synced()
    assert target.sql("SELECT id, n, own FROM d.t") == [
        (1, 1, None), (4, 1, 7), (5, 1, None), (12, 1, None)]
    assert target.sql("SELECT * FROM d.bag") == [("sent", 1)] * 3
    check(cluster, status=0)

    # Part of a row cannot be inserted, so the task stops if it is to arrive, and only then.
    source.sql("SET binlog_row_image = MINIMAL", "UPDATE d.t SET n = 2")
    cluster.wait_synced()
    source.sql("SET binlog_row_image = MINIMAL", "UPDATE d.t SET state = 'sent' WHERE id = 6")
    assert "`d`.`t`" in cluster.wait_error()["msg"]
    cluster.dmctl("binlog", "skip", TASK)
    assert check(cluster, "--repair", status=0)[1] == {"`d`.`t`": {"missing": 1}}


def test_a_condition_on_a_dropped_column_matches_no_row(source, target, cluster):
    cluster.replicate(source, target, check_data=PROMPT, expression_filter={
        "old": rule(insert_value_expr="d.t.flag = 1"), "kept": rule(delete_value_expr="flag = 2"),
        "odd": rule(insert_value_expr="id = 5")})
    source.sql("CREATE DATABASE d", "USE d",
               "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, flag INT)",
               "INSERT INTO t VALUES (1, 1), (2, 2)", "DELETE FROM t WHERE id = 2",
               "ALTER TABLE t DROP flag", "INSERT INTO t VALUES (3), (4), (5)",
               "DELETE FROM t WHERE id = 4")
    cluster.wait_synced()
    assert target.sql("SELECT id FROM d.t") == [(2,), (3,)]
    assert '\\"old\\" names a column' in cluster.dmctl("query-status", TASK).stdout
    reply, found = check(cluster, "--repair", status=0)
    assert not found and reply["tables"][0]["filtered"] == 3
