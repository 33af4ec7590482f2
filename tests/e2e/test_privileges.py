"""A whole migration with exactly the grants that the manual lists."""
import re

import pytest

from harness import ROOT, assert_same, load, source_file, task_file
from harness.files import SOURCE, TASK
from harness.server import PASSWORD


def create_account(server, role, database="bank"):
    """From the manual's block for that role, whose comments say which servers need a line."""
    manual = (ROOT / "docs/reference/security.md").read_text()
    (block,) = re.findall(rf"```sql\n-- On the {role}\n(.*?)```", manual, re.DOTALL)
    name = server.flavor.name
    account = f"least@'{server.host}'"
    grants = [grant.replace("sluice@'%'", account).replace("shop.", f"{database}.")
              for grant, note in re.findall(r"(GRANT [^;]*);(.*)", block)
              if "MySQL 8" not in note or name not in ("mariadb", "5.7")]
    server.sql("SET sql_log_bin = 0", f"CREATE USER {account} IDENTIFIED BY '{PASSWORD}'", *grants)


@pytest.mark.parametrize("source_flavor, target_flavor", [
    (None, None),
    pytest.param("mariadb", "mariadb", marks=pytest.mark.long),
    pytest.param("5.7", "9", marks=pytest.mark.long)])
def test_the_least_privileges_are_enough(new_server, cluster, source_flavor, target_flavor):
    source, target = new_server(source_flavor), new_server(target_flavor)
    create_account(source, "source")
    create_account(target, "target")
    load.create_bank(source)
    source.sql("CREATE TABLE bank.card (id INT PRIMARY KEY, account INT,"
               " FOREIGN KEY (account) REFERENCES bank.account (id))",
               "INSERT INTO bank.card VALUES (1, 1)",
               f"CREATE DEFINER = least@'{source.host}' VIEW bank.rich AS SELECT * FROM bank.card")
    documents = source_file(source), task_file(target, {SOURCE: None}, task_mode="all")
    documents[0]["from"]["user"] = documents[1]["target-database"]["user"] = "least"
    cluster.dmctl("operate-source", "create", cluster.write("source.yaml", documents[0]))
    findings = cluster.dmctl("check-task", cluster.write("task.yaml", documents[1]))["findings"]
    assert [finding["item"] for finding in findings] == (
        ["primary_key", "target_privilege"] if source_flavor == "5.7" else ["primary_key"])

    with load.writers(source, pause=0.01) as writers:
        cluster.start_task(documents[1])
        cluster.wait_synced()
        cluster.worker.restart()
        writers.wait_for(50)
        cluster.dmctl("validation", "start", TASK)
        target.sql("INSERT INTO bank.visit VALUES (1, 'in')")
        reply = cluster.dmctl("check-data", TASK, "--repair")
        assert sum(table["repaired"] for table in reply["tables"]) == 1
        assert cluster.dmctl("validation", "status", TASK)["validators"][0]["result"] is None
    source.sql("CREATE TABLE bank.a (id INT PRIMARY KEY)", "CREATE TABLE bank.b LIKE bank.a",
               "INSERT INTO bank.a VALUES (1), (2)", "DELETE FROM bank.a WHERE id = 1",
               "ALTER TABLE bank.a ADD n INT", "CREATE INDEX n ON bank.a (n)",
               "RENAME TABLE bank.a TO bank.c, bank.b TO bank.a, bank.c TO bank.b",
               "TRUNCATE bank.a", "DROP TABLE bank.a",
               "XA START 'x'", "INSERT INTO bank.b VALUES (3, 3)", "XA END 'x'", "XA PREPARE 'x'",
               "XA COMMIT 'x'",
               "CREATE TABLE bank.parted (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2",
               "CREATE TABLE bank.whole (id INT PRIMARY KEY)", "INSERT INTO bank.parted VALUES (2)",
               "ALTER TABLE bank.parted EXCHANGE PARTITION p0 WITH TABLE bank.whole",
               "ALTER DATABASE bank CHARACTER SET latin1")
    cluster.wait_synced()
    assert_same(source, target, ["bank"])
    assert target.value("SELECT COUNT(*) FROM bank.rich") == 1
    assert cluster.dmctl("cutover", TASK, "--quiet-time", "1ms")["ready"]
    cluster.dmctl("stop-task", TASK)


@pytest.mark.mysql
def test_no_warning_is_lost_from_a_list_that_the_account_may_not_lengthen(source, new_server,
                                                                          cluster):
    """The target remarks on each utf8mb3 value, and reports only 1,024 warnings a statement."""
    target = new_server()
    create_account(target, "target")
    table = "CREATE TABLE bank.old (id INT PRIMARY KEY, name TEXT CHARSET {})".format
    load.create_bank(source)
    source.sql(table("utf8mb3"), "INSERT INTO bank.old SELECT id,"
               " IF(id = 1999, RPAD('é', 300, ' '), 'é') FROM bank.account")
    target.sql("CREATE DATABASE bank", table("latin1").replace("TEXT", "TINYTEXT"))
    cluster.create_source(source)
    task = task_file(target, {SOURCE: None}, task_mode="all")
    task["target-database"]["user"] = "least"
    cluster.start_task(task)
    assert "does not store a row as it is" in str(cluster.wait_stage("Paused"))
    target.sql("ALTER TABLE bank.old MODIFY name TEXT CHARSET latin1")
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    query = "SELECT * FROM bank.old ORDER BY id"
    assert target.sql(query) == source.sql(query)


@pytest.mark.mysql
@pytest.mark.parametrize("ours, theirs", [("5.7", "8.4"), ("8.4", "5.7"), ("mariadb", "8.4"),
                                          ("8.4", "mariadb")])
def test_an_application_moves_between_versions(shared_pair, cluster, ours, theirs):
    source, target = shared_pair(ours, theirs)
    create_account(source, "source", "shop")
    create_account(target, "target", "shop")
    source.sql("SET GLOBAL log_bin_trust_function_creators = 1")
    source.run_script(ROOT / "tests/e2e/rentals/schema.sql")
    documents = source_file(source), task_file(target, {SOURCE: None}, task_mode="all")
    documents[0]["from"]["user"] = documents[1]["target-database"]["user"] = "least"
    cluster.dmctl("operate-source", "create", cluster.write("source.yaml", documents[0]))
    plan = cluster.dmctl("check-task", cluster.write("task.yaml", documents[1])).text
    cluster.start_task(documents[1])
    cluster.wait_synced(timeout=30)
    assert_same(source, target)
    source.run_script(ROOT / "tests/e2e/rentals/migrations.sql")
    cluster.wait_synced(timeout=30)
    assert_same(source, target)
    assert cluster.dmctl("check-data", TASK)["consistent"]
    assert "free on the relay's disk" in plan
    has_view = target.sql("SELECT 1 FROM information_schema.views WHERE table_name = 'borrowers'")
    assert has_view or "borrowers" in plan
