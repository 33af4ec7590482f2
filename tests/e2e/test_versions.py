"""What a source accepted, a target of another version gets. Each file of tests/version-cases names
its servers, and the target's settings."""
import re
from collections import defaultdict

import pymysql
import pytest

from harness import ROOT, assert_same, task_file
from harness.files import SOURCE

pytestmark = pytest.mark.mysql


def groups():
    """The cases by their source, target and settings."""
    found = defaultdict(list)
    for path in sorted((ROOT / "tests/version-cases").glob("*.sql")):
        head = dict(re.findall(r"^-- (\w+): (.*)", path.read_text(), re.MULTILINE))
        assert head["Right"] == "equal"
        for pair in head.get("Servers", "8.4:8.4").split():
            found[(*pair.split(":"), head.get("Target", ""))].append(path)
    return [pytest.param(*key, paths, id="-".join(filter(None, key))[:34])
            for key, paths in found.items()]


def views(server):
    return sorted(server.sql("SELECT table_schema, table_name FROM information_schema.views"
                             " WHERE table_schema LIKE 'c\\_%'"))


@pytest.mark.parametrize("ours, theirs, settings, paths", groups())
def test_cases_replayed_and_copied(shared_pair, cluster, ours, theirs, settings, paths):
    source, target = shared_pair(ours, theirs)
    target.sql("DO 0", *(f"SET GLOBAL {setting}" for setting in settings.split()))
    cluster.replicate(source, target)
    for path in paths:
        source.run_script(path)
    cluster.wait_synced(timeout=30)
    assert_same(source, target)
    assert views(source) == views(target)

    cluster.dmctl("stop-task", "test")
    target.sql("SET foreign_key_checks = 0",
               *(f"DROP DATABASE {name}" for name in target.databases()))
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
    cluster.wait_synced(timeout=30)
    assert_same(source, target)
    assert views(source) == views(target)
    assert not target.sql("SELECT 1 FROM information_schema.tables WHERE engine = 'MyISAM'"
                          " AND table_schema LIKE 'c\\_%'")
    assert cluster.dmctl("check-data", "test")["consistent"]


def takes_bare(cursor, word):
    try:
        cursor.execute(f"PREPARE s FROM 'CREATE TABLE d.t (k INT, {word} INT)'")
    except pymysql.MySQLError as error:
        return error.args[0] != pymysql.constants.ER.PARSE_ERROR
    return True


@pytest.mark.parametrize("ours, theirs", [("5.7", "8.4"), ("mariadb", "8.4"), ("8.4", "mariadb")])
def test_every_keyword_of_the_target_that_the_source_takes_as_a_name(shared_pair, cluster, ours,
                                                                     theirs):
    source, target = shared_pair(ours, theirs)
    with source.connect() as left, target.connect() as right:
        words = {word for word, in target.sql("SELECT word FROM information_schema.keywords")
                 if word[0].isalpha() and not takes_bare(right.cursor(), word)
                 and takes_bare(left.cursor(), word)}
    assert len(words) > 10
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, "
               + ", ".join(f"{word} INT, KEY {word} ({word})" for word in words) + ")",
               "INSERT INTO d.t (k) VALUES (1)")
    cluster.wait_synced(timeout=30)
    assert_same(source, target)


def test_a_view_keeps_the_order_of_its_groups(shared_pair, cluster):
    source, target = shared_pair("5.7", "8.4")
    queries = ["SELECT a, COUNT(*) n FROM t GROUP BY a DESC",
               "SELECT a, b FROM t GROUP BY a, b DESC HAVING a > 0 LIMIT 2",
               "SELECT a FROM t GROUP BY a LIMIT 1", "SELECT b FROM t GROUP BY b DESC ORDER BY b",
               "SELECT k, (SELECT a FROM t GROUP BY a DESC LIMIT 1) top FROM t WHERE k = 1",
               "SELECT a FROM t WHERE k = 1 GROUP BY a DESC UNION SELECT 2 FROM t GROUP BY a DESC"]
    source.sql("CREATE DATABASE d", "USE d", "CREATE TABLE t (k INT PRIMARY KEY, a INT, b INT)",
               "INSERT INTO t VALUES (1, 2, 1), (2, 1, 1), (3, 3, 2), (4, 1, 3)",
               *(f"CREATE VIEW v{n} AS {query}" for n, query in enumerate(queries)))
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
    cluster.wait_synced()
    for n, query in enumerate(queries):
        assert target.sql(f"SELECT * FROM d.v{n}") == source.sql("USE d", query), query
    assert cluster.dmctl("cutover", "test", "--quiet-time", "1s")["ready"]


def test_a_routed_sequence_feeds_its_routed_table(shared_pair, cluster):
    source, target = shared_pair("mariadb", "mariadb")
    source.sql("CREATE DATABASE old", "CREATE SEQUENCE old.ids CACHE 5",
               "CREATE TABLE old.a (k INT PRIMARY KEY DEFAULT NEXTVAL(old.ids))",
               "INSERT INTO old.a () VALUES ()", "CREATE SEQUENCE old.plain NOCACHE",
               "CREATE VIEW old.ticket AS SELECT NEXTVAL(old.plain) n")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all", routes={
        "r": {"schema-pattern": "old", "target-schema": "new"}}))
    cluster.wait_synced()
    cluster.worker.restart(SLUICE_FAULT="ddl-after-statement")
    source.sql("USE old", "ALTER SEQUENCE ids INCREMENT BY 2",
               "CREATE TABLE b (k INT PRIMARY KEY DEFAULT NEXTVAL(ids))",
               "INSERT INTO b () VALUES (), (), (), (), (), (), ()")
    cluster.worker.wait_crash()
    cluster.worker.start()
    cluster.wait_synced()
    assert_same(source, target, routes={"old": "new"}, definitions=False)
    assert "2 sequences are compared only once" in cluster.dmctl("check-data", "test")["msg"]
    assert cluster.dmctl("cutover", "test", "--quiet-time", "1s")["ready"]
    assert target.value("SELECT next_not_cached_value FROM new.plain") == 1
    target.sql("INSERT INTO new.a () VALUES ()", "INSERT INTO new.b () VALUES ()")
    assert target.value("SELECT MAX(k) FROM new.a") > source.value("SELECT MAX(k) FROM old.b")
    reply = cluster.refused("cutover", "test", "--quiet-time", "1s")
    assert "the sequence `old`.`ids`" in reply.text


@pytest.mark.parametrize("fault", ["copy-before-commit",
                                   pytest.param("copy-before-finish", marks=pytest.mark.long)])
def test_a_copy_that_starts_again_has_its_sequences(shared_pair, cluster, fault):
    source, target = shared_pair("mariadb", "mariadb")
    source.sql("CREATE DATABASE d", "USE d", "CREATE SEQUENCE used NOCACHE",
               "CREATE TABLE t (k INT PRIMARY KEY DEFAULT NEXTVAL(used))",
               "INSERT INTO t () VALUES ()", "CREATE SEQUENCE altered")
    cluster.worker.restart(SLUICE_FAULT=fault)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
    cluster.worker.wait_crash()
    source.sql("INSERT INTO d.t () VALUES ()", "ALTER SEQUENCE d.altered INCREMENT BY 3")
    cluster.worker.start()
    cluster.wait_synced(timeout=30)
    assert_same(source, target, definitions=False)
    for query in "SELECT * FROM d.used", "SELECT * FROM d.altered":
        assert target.sql(query) == source.sql(query)


@pytest.mark.long
def test_a_cutover_to_mysql57_asks_for_nothing_that_it_lacks(shared_pair, cluster):
    source, target = shared_pair("8.4", "5.7")
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d",
               "CREATE TABLE d.t (k INT PRIMARY KEY, CHECK (k > 0), KEY twice ((k * 2)))")
    cluster.wait_synced()
    obstacle, = cluster.refused("cutover", "test", "--quiet-time", "1s")["obstacles"]
    assert "ignores a CHECK" in obstacle["hint"]
