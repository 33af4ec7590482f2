"""MySQL 9.6 logs the rows that its foreign keys change."""
import pytest

from harness import assert_same

pytestmark = pytest.mark.long

CASCADES = "ON DELETE CASCADE ON UPDATE CASCADE"
PARENT = "CREATE TABLE d.p (k INT PRIMARY KEY, u INT UNIQUE, v INT)"
CHILDREN = {
    "c": f"FOREIGN KEY (p) REFERENCES d.p (k) {CASCADES}",
    "grandchild": f"FOREIGN KEY (p) REFERENCES d.c (k) {CASCADES}",
    "nulled": "FOREIGN KEY (p) REFERENCES d.p (k) ON DELETE SET NULL ON UPDATE SET NULL",
    "tree": "FOREIGN KEY (p) REFERENCES d.tree (k) ON DELETE CASCADE",
}
KEYS = range(1, 13)
CHANGES = [
    "REPLACE INTO d.p VALUES (1, 1, 1)", "REPLACE INTO d.p VALUES (2, 50, 1), (3, 3, 1)",
    "REPLACE INTO d.p VALUES (40, 4, 1)", "DELETE FROM d.p WHERE k IN (5, 6)",
    "UPDATE d.p SET k = k + 100 WHERE k IN (7, 8)",
    "INSERT INTO d.p VALUES (0, 9, 0) ON DUPLICATE KEY UPDATE k = 90",
    "DELETE p FROM d.p JOIN d.tree USING (k) WHERE k = 10",
    "UPDATE d.p JOIN d.tree USING (k) SET p.k = 111 WHERE p.k = 11",
    "DELETE FROM d.tree WHERE k = 9", "REPLACE INTO d.tree VALUES (3, 2)",
]


@pytest.mark.parametrize("keyed, safe_mode", [(True, False), (False, False), (True, True)])
def test_children_end_as_on_the_source(new_server, target, cluster, keyed, safe_mode):
    source = new_server("9")
    for server in source, target:
        server.sql("CREATE DATABASE d", PARENT, "INSERT INTO d.p VALUES "
                   + ",".join(f"({k}, {k}, 0)" for k in KEYS))
        for name, key in CHILDREN.items():
            server.sql(f"CREATE TABLE d.{name} (k INT PRIMARY KEY, p INT,"
                       f" {key if keyed or server is source else 'KEY (p)'})",
                       f"INSERT INTO d.{name} VALUES " + ",".join(
                           f"({k}, {(k - 1 or 'NULL') if name == 'tree' else k})" for k in KEYS))
    if keyed:
        target.sql("CREATE DATABASE own",
                   f"CREATE TABLE own.c (p INT, FOREIGN KEY (p) REFERENCES d.p (k) {CASCADES})",
                   "INSERT INTO own.c VALUES (1), (5), (7)")
    cluster.replicate(source, target, syncers={"s": {"safe-mode": safe_mode}})
    source.sql("USE d", *CHANGES)
    cluster.wait_synced()
    assert_same(source, target, databases=["d"], definitions=False)
    assert target.value("SELECT COUNT(*) FROM d.c WHERE p <= 3") == 3
    assert not keyed or target.sql("SELECT p FROM own.c ORDER BY p") == [(1,), (107,)]
