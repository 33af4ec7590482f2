"""Large values: what is left out of an update, how JSON is sent, and how packets are filled."""
import random

import pytest

from harness import assert_same, task_file
from harness.files import SOURCE

ROWS = 60
VALUES = {
    "body": "REPEAT(SHA2({0}, 256), 50)",
    "picture": "IF({0} % 5, REPEAT(UNHEX(SHA2({0}, 256)), 100), NULL)",
    "tags": "JSON_ARRAY(REPEAT(SHA2({0}, 256), 50))",
    "note": "IF({0} % 3, REPEAT('é', {0} % 300), '0')",
    "slug": "SHA2({0}, 256)",
    "views": "{0}",
}


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def start(cluster, source, target, constraint="KEY (views)"):
    values = ", ".join(VALUES.values())
    script = ["CREATE DATABASE d",
              "CREATE TABLE d.t (k INT PRIMARY KEY, body TEXT NOT NULL, picture BLOB,"
              " tags JSON NOT NULL, note VARCHAR(300) CHARSET utf16, slug TEXT NOT NULL, views INT,"
              f" UNIQUE KEY (slug(40)), {constraint}) COLLATE utf8mb4_bin",
              *(f"INSERT INTO d.t (k, {', '.join(VALUES)}) VALUES ({k}, {values.format(k)})"
                for k in range(ROWS))]
    source.sql(*script)
    target.sql(*script)
    cluster.replicate(source, target)
    cluster.wait_synced()


def status(server, name):
    return int(server.sql("SHOW GLOBAL STATUS LIKE %s", args=[name])[0][1])


@pytest.mark.parametrize("flavor", [None, long("5.7"), long("8.0"), long("9"), long("mariadb")])
def test_updates_leave_out_large_values_that_stay(source, target, new_server, cluster, flavor):
    target = new_server(flavor) if flavor else target
    start(cluster, source, target)
    received = status(target, "Bytes_received")
    source.sql("UPDATE d.t SET views = views + 1")
    cluster.wait_synced()
    assert status(target, "Bytes_received") - received < ROWS * 500  # a row has 9,000

    choice = random.Random(1)
    for number in range(1, 4):
        changes = []
        for step in range(1000 * number, 1000 * number + ROWS):
            columns = choice.sample(list(VALUES), choice.randint(1, 3))
            assignments = ", ".join(f"{name} = {VALUES[name].format(step)}" for name in columns)
            changes.append(f"UPDATE d.t SET {assignments} WHERE k = {choice.randrange(ROWS)}")
        source.sql("BEGIN", *changes, "COMMIT")
        cluster.wait_synced()
    assert_same(source, target, definitions=False)
    assert "a batch failed" not in cluster.worker.log()


@pytest.mark.parametrize("constraint", [
    "CHECK (LENGTH(body) > 9)", "size INT AS (9 DIV (LENGTH(body) - 1)) STORED"])
def test_a_table_that_computes_from_its_values_gets_them_all(source, target, cluster, constraint):
    start(cluster, source, target, constraint)
    source.sql("UPDATE d.t SET views = views + 1")
    cluster.wait_synced()
    assert "a batch failed" not in cluster.worker.log()
    assert_same(source, target)


def test_a_missing_row_is_not_made_of_stand_ins(source, target, cluster):
    start(cluster, source, target)
    target.sql("DELETE FROM d.t WHERE k = 7")
    source.sql("UPDATE d.t SET views = views + 1")
    assert "`k`=7" in cluster.wait_error()["msg"]
    assert target.sql("SELECT COUNT(*), SUM(views - k) FROM d.t") == [(ROWS - 1, 0)]
    cluster.dmctl("resume-task", "--overwrite", "test")
    cluster.wait_synced()
    assert_same(source, target)


def document(choice, depth):
    """Mostly members that text keeps, with a few that it would change."""
    kind = choice.random()
    if depth and kind < 0.3 + depth / 5:
        members = [document(choice, depth - 1) for _ in range(choice.randint(0, 5))]
        if choice.random() < 0.5:
            return f"JSON_ARRAY({', '.join(members)})"
        keys = choice.sample(["a", "B", "b", "0", "-", "last", "x_1", "long-key", "c", "d", "e",
                              "", "*", "a.b", 'q"', "é"], len(members))
        return f"JSON_OBJECT({', '.join(f'{key!r}, {m}' for key, m in zip(keys, members))})"
    if choice.random() < 0.8:
        return choice.choice(["1", "NULL", "'it''s \\\\ é'", "2.5e0", "TRUE", "'$.a'"])
    return choice.choice([f"{choice.random()!r}e0", "1.50", "CAST(5 AS UNSIGNED)", "5000000000",
                          "DATE'2030-01-05'", "TIME'01:02:03'", "x'00ff'"])


@pytest.mark.mysql
@pytest.mark.parametrize("flavor", [None, long("5.7"), long("8.0"), long("9")])
def test_json_members_keep_their_types(source, target, new_server, cluster, flavor):
    target = new_server(flavor) if flavor else target
    cluster.replicate(source, target)
    choice = random.Random(1)
    rows = ", ".join(f"({k}, JSON_ARRAY({document(choice, 3)}))" for k in range(500))
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, j JSON) CHARSET latin1",
               f"INSERT INTO d.t VALUES {rows}")
    cluster.wait_synced()
    assert_same(source, target, definitions=False)


@pytest.mark.parametrize("flavor", [None, long("5.7"), long("mariadb")])
def test_a_replacement_may_have_bare_names_in_any_alphabet(source, target, new_server, cluster,
                                                           flavor):
    target = new_server(flavor) if flavor else target
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE д COLLATE utf8mb4_bin",
               "CREATE TABLE д.т (ключ INT PRIMARY KEY, имя VARCHAR(9) CHARSET cp1251)")
    cluster.wait_synced()
    target.sql("INSERT INTO д.т VALUES (2, '')")
    source.sql("BEGIN", *(f"INSERT INTO д.т VALUES ({k}, 'я')" for k in (1, 2, 3)), "COMMIT")
    cluster.dmctl("sql-replace", "-w", cluster.worker.address, "-b",
                  cluster.wait_error()["failedBinlogPosition"], "test",
                  "UPDATE д.т SET имя = 'я' WHERE ключ = 2")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target, definitions=False)


def test_statements_are_spread_over_packets_that_the_target_takes(source, target, cluster):
    task = task_file(target, {SOURCE: source.position()})
    task["target-database"]["max-allowed-packet"] = 400_000
    source.sql("CREATE DATABASE d", *(f"CREATE TABLE d.t{n} (k INT PRIMARY KEY, v MEDIUMTEXT)"
                                      for n in range(5)), "BEGIN",
               *(f"INSERT INTO d.t{n} VALUES (1, REPEAT('x', {size}))"
                 for n, size in enumerate([90_000, 90_000, 390_000, 1, 150_000])), "COMMIT")
    cluster.create_source(source)
    cluster.start_task(task)
    cluster.wait_synced()
    assert_same(source, target)
