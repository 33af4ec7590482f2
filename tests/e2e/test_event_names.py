"""DM's names for events, and the messages about rules."""
from harness import assert_same, task_file
from harness.files import SOURCE, TASK


def guard(*events):
    return {"guard": {"schema-pattern": "d", "events": list(events), "action": "Error"}}


def test_a_guard_stops_where_dm_stops(source, target, cluster):
    cluster.replicate(source, target, filters=guard("incompatible ddl changes"))
    source.sql("CREATE DATABASE d", "USE d",
               "CREATE TABLE t (id INT NOT NULL, n INT, m DECIMAL(5, 2) DEFAULT 1, x TEXT,"
               " CONSTRAINT c CHECK (n > 0))", "ALTER TABLE t ADD c INT, MODIFY n BIGINT",
               "CREATE INDEX i ON t (c)", "ALTER TABLE t MODIFY m DECIMAL(5, 2) DEFAULT '1.00'")
    cluster.wait_synced()
    assert_same(source, target)
    for clause in ("ADD UNIQUE", "ADD INDEX", "ADD PRIMARY KEY"):
        source.sql(f"ALTER TABLE d.t {clause} (id)")
        assert clause in cluster.wait_error()["msg"]
        cluster.dmctl("binlog", "skip", TASK)
        cluster.wait_synced()
    source.sql("ALTER TABLE d.t DROP CONSTRAINT c", "ALTER TABLE d.t MODIFY x TINYTEXT")
    assert "`x`" in cluster.wait_error()["msg"]
    assert len(target.sql("SHOW INDEX IN d.t")) == 1


def test_mistakes_in_rules_are_named_before_the_start(source, target, cluster):
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t_1 (id INT PRIMARY KEY)",
               "INSERT INTO d.t_1 VALUES (1)")
    cluster.create_source(source)

    def task(**keys):
        return cluster.write("t.yaml", task_file(target, {SOURCE: None}, task_mode="all", **keys))

    assert 'mean "truncate table"' in cluster.refused(
        "check-task", task(filters=guard("truncate")))["msg"]
    routes = {"r": {"schema-pattern": "d", "table-pattern": "t_*", "target-schema": "d",
                    "target-table": "t",
                    "extract-table": {"table-regexp": "t_(.*)", "target-column": "shard"}}}
    refusal = cluster.refused("check-task", task(routes=routes))
    assert "would lack the column `shard`" in refusal.text
    target.sql("CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY)")
    assert "lacks the column `shard`" in cluster.refused("check-task", task(routes=routes)).text

    cluster.dmctl("start-task", task(routes=routes, ignore_checking_items=["table_schema"]))
    assert "varchar(64)" in str(cluster.wait_stage("Paused"))
