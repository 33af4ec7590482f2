"""check-task, and the same checks ahead of start-task."""
import contextlib

import pytest

from harness import assert_same, source_file, task_file
from harness.files import SOURCE, TASK
from harness.server import PASSWORD

KEYED = "(id INT PRIMARY KEY, note VARCHAR(20))"


def check(cluster, task, *flags):
    return cluster.dmctl("check-task", *flags, cluster.write("task.yaml", task), check=False)


def found(reply, severity, item):
    """The texts of an item's findings."""
    assert all(finding["hint"] for finding in reply["findings"])
    return "\n".join(finding["msg"] for finding in reply["findings"]
                     if (finding["severity"], finding["item"]) == (severity, item))


def copy_task(target, **keys):
    return task_file(target, {SOURCE: None}, task_mode="all", **keys)


@contextlib.contextmanager
def account(server):
    """The user `limited`, whose privileges all come through a role. Yields a way to grant them."""
    user = f"limited@'{server.host}'"
    word = "FOR" if server.flavor.is_mariadb else "TO"

    def unlogged(*statements):
        server.sql("SET sql_log_bin = 0", *statements)

    unlogged(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'", "CREATE ROLE duty",
             f"GRANT duty TO {user}", f"SET DEFAULT ROLE duty {word} {user}")
    try:
        yield lambda *grants: unlogged(*(f"GRANT {grant} TO duty" for grant in grants))
    finally:
        unlogged(f"DROP USER {user}", "DROP ROLE duty")


def test_a_sound_task_passes_and_nothing_is_written(source, target, cluster):
    source.sql("CREATE DATABASE db", f"CREATE TABLE db.t {KEYED}")
    cluster.create_source(source)
    before = source.position(), target.position()
    reply = check(cluster, copy_task(target)).json
    assert reply.pop("plan")["sources"][0]["tables"][0]["table"] == "`db`.`t`"
    assert reply == {
        "result": True, "msg": "check pass!!!", "findings": [], "connections": [
            f"target at {target.host}:{target.port}: clear text, on loopback",
            f"source {SOURCE} at {source.host}:{source.port}: clear text, on loopback"]}
    assert (source.position(), target.position()) == before
    assert target.databases() == []


def test_tables_give_warnings_that_do_not_block(source, target, cluster):
    for server in source, target:
        server.sql("CREATE DATABASE db", f"CREATE TABLE db.watched {KEYED}",
                   f"CREATE TABLE db.flat {KEYED} ENGINE=MyISAM",
                   "CREATE TABLE db.stand_in (id INT NOT NULL UNIQUE)",
                   *(f"CREATE TABLE db.keyless{n} (id INT UNIQUE)" for n in range(3)))
    target.sql("CREATE TRIGGER db.x BEFORE INSERT ON db.watched FOR EACH ROW SET @a = 1")
    cluster.create_source(source)
    task = task_file(target, {SOURCE: source.position()})
    reply = check(cluster, task, "-w", "2")
    assert (reply.status, reply["msg"]) == (0, "check pass!!!")
    keyless = found(reply, "warning", "primary_key").splitlines()
    assert "`keyless0`" in keyless[0] and keyless[2:] == ["and 1 more"]
    tables = found(reply, "warning", "table_schema")
    assert "`watched` on the target has triggers" in tables and "engine MyISAM" in tables
    assert not found(check(cluster, {**task, "ignore-checking-items": ["primary_key"]}),
                     "warning", "primary_key")
    assert "warning: primary_key: `db`.`keyless2`" in cluster.start_task(task)["checkResult"]


def test_shards_and_tables_that_a_copy_cannot_start_from(source, target, cluster):
    counter = "id INT AUTO_INCREMENT PRIMARY KEY"
    source.sql("CREATE DATABASE db", f"CREATE TABLE db.s_1 ({counter}, a INT)",
               f"CREATE TABLE db.s_2 (a INT(5), {counter})",
               f"CREATE TABLE db.s_3 ({counter}, a BIGINT)",
               f"CREATE TABLE db.t {KEYED}", f"CREATE TABLE db._t_gho {KEYED}")
    target.sql("CREATE DATABASE db", "CREATE TABLE db.t (ID INT PRIMARY KEY)",
               "INSERT INTO db.t VALUES (1)")
    cluster.create_source(source)
    task = copy_task(target, routes={"merge": {"schema-pattern": "db", "table-pattern": "s_*",
                                               "target-schema": "db", "target-table": "s"}})
    reply = check(cluster, task)
    assert reply.status == 1 and "code=26005" in reply["msg"]
    assert "fail to check synchronization configuration with type" in reply["msg"]
    assert "`a` is bigint" in found(reply, "error", "schema_of_shard_tables")
    assert "another order" in found(reply, "warning", "schema_of_shard_tables")
    assert "3 shards" in found(reply, "warning", "auto_increment_ID")
    assert found(reply, "error", "table_schema").count("lacks the column") == 1
    assert not found(reply, "error", "online_ddl")
    assert "`db`.`t`" in found(reply, "warning", "downstream_table_empty")
    assert "code=26005" in cluster.refused("start-task", cluster.folder / "task.yaml")["msg"]
    assert cluster.dmctl("query-status")["tasks"] == []

    target.sql("DROP TABLE db.t", "CREATE TABLE db.s (id INT, a BIGINT)")
    reply = check(cluster, {**task, "online-ddl": True})
    assert "`_t_gho`" in found(reply, "warning", "online_ddl")
    assert reply.status == 0 and not found(reply, "warning", "auto_increment_ID")


@pytest.mark.parametrize("flavor", [None, "mariadb"])
def test_privileges_are_judged_by_what_works(source, target, cluster, new_server, flavor):
    if flavor:
        source, target = new_server(flavor), new_server(flavor)
    source.sql("CREATE DATABASE shop_1", f"CREATE TABLE shop_1.t {KEYED}")
    with account(source) as allow_source, account(target) as allow_target:
        allow_source("REPLICATION CLIENT ON *.*", "SELECT (id), INSERT ON shop_1.t")
        document = source_file(source)
        task = copy_task(target)
        document["from"]["user"] = task["target-database"]["user"] = "limited"
        wrong = {**document, "flavor": "mysql" if source.flavor.is_mariadb else "mariadb"}
        assert "flavor is" in cluster.refused("operate-source", "create",
                                              cluster.write("source.yaml", wrong))["msg"]
        cluster.dmctl("operate-source", "create", cluster.write("source.yaml", document))
        allow_target("SELECT, UPDATE ON shop_1.*")
        reply = check(cluster, task)
        assert "cannot be read" in found(reply, "error", "replication_privilege")
        assert "`shop_1`.`t`" in found(reply, "error", "dump_privilege")
        missing = found(reply, "error", "target_privilege")
        assert "SELECT, INSERT, UPDATE, DELETE on `dm_meta`.*" in missing
        assert "lacks INSERT, DELETE on `shop_1`.`t`" in missing
        assert "lacks CREATE on `shop_1`.*" in missing
        assert "ALTER, DROP, INDEX" in found(reply, "warning", "target_privilege")

        assert "every database" in found(reply, "warning", "dump_privilege")
        allow_source("REPLICATION SLAVE, SHOW DATABASES ON *.*", r"SELECT ON `shop\_%`.*")
        allow_target("ALL ON dm_meta.*", "ALL ON shop_1.*")
        before = source.position(), target.position()
        reply = check(cluster, task)
        assert (source.position(), target.position()) == before
        assert reply.status == 0 and not reply["findings"]
        assert target.databases() == []


@pytest.mark.mysql
def test_privileges_whose_lack_would_go_unnoticed(new_server, target, cluster):
    source = new_server("mariadb")
    for schema in "by_pattern", "by_table", "hidden":
        for server in source, target:
            server.sql(f"CREATE DATABASE {schema}", f"CREATE TABLE {schema}.t {KEYED}")
        target.sql(f"CREATE TRIGGER {schema}.x BEFORE INSERT ON {schema}.t FOR EACH ROW DO 1")
    cluster.create_source(source)
    task = task_file(target, {SOURCE: source.position()})
    task["target-database"]["user"] = "limited"
    with account(target) as allow:
        allow("SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX ON *.*",
              r"TRIGGER ON `by\_p%`.*", "SELECT (id), TRIGGER ON by_table.t")
        reply = check(cluster, task)
        assert found(reply, "warning", "table_schema").count("has triggers") == 2
        triggers, *variables = found(reply, "warning", "target_privilege").splitlines()
        assert "lacks TRIGGER on `hidden`.*" in triggers
        assert variables and all("lacks SESSION_VARIABLES_ADMIN" in line for line in variables)

        allow("TRIGGER, SESSION_VARIABLES_ADMIN ON *.*")
        reply = check(cluster, task)
        assert found(reply, "warning", "table_schema").count("has triggers") == 3
        assert not found(reply, "warning", "target_privilege")


def test_binlog_settings(new_server, target, cluster):
    source = new_server(flags=["--binlog-ignore-db=hidden", "--binlog-format=MIXED",
                               "--binlog-row-image=MINIMAL"])
    source.sql("CREATE DATABASE hidden", "CREATE DATABASE db")
    cluster.create_source(source)
    task = task_file(target, {SOURCE: source.position()})
    reply = check(cluster, task)
    assert [finding["item"] for finding in reply["findings"]] == ["binlog_format", "binlog_db"]
    assert "`hidden`" in found(reply, "error", "binlog_db")
    assert check(cluster, {**task, "ignore-checking-items": ["all"]}).status == 0
    assert check(cluster, task_file(target, {SOURCE: None}, task_mode="full")).status == 0

    source.sql("SET GLOBAL binlog_format = ROW", "SET GLOBAL read_only = ON")
    task = task_file(source, {SOURCE: source.position()},
                     block_allow_list={"only": {"do-dbs": ["db"]}})
    assert "TRUNCATE" in found(check(cluster, task), "error", "binlog_db")
    cluster.dmctl("operate-source", "update",
                  cluster.write("new.yaml", source_file(source, accept_server_filters=True)))
    if not source.flavor.is_mariadb:
        source.sql("SET GLOBAL super_read_only = ON")
        assert [finding["msg"] for finding in check(cluster, task)["findings"]] == [
            "the target is read-only"]


def test_a_purged_start_blocks_only_a_task_that_cannot_continue(source, target, cluster):
    never_fetched = source.position()
    source.sql("FLUSH BINARY LOGS")
    start = source.position()
    source.sql("CREATE DATABASE db", f"CREATE TABLE db.t {KEYED}", "FLUSH BINARY LOGS")
    cluster.replicate(source, target, start=start)
    cluster.wait_synced()
    cluster.dmctl("stop-task", TASK)
    source.sql(f"PURGE BINARY LOGS TO '{source.position().file}'",
               "INSERT INTO db.t VALUES (1, 'a')")

    assert check(cluster, task_file(target, {SOURCE: start}, name="held")).status == 0
    lost = check(cluster, task_file(target, {SOURCE: never_fetched}, name="lost"))
    assert f"purged {never_fetched.file}" in found(lost, "error", "meta_position")
    path = cluster.write("again.yaml", task_file(target, {SOURCE: never_fetched}))
    for flags in ["--remove-meta"], ["--start-time", "2001-01-01 00:00:00"]:
        assert "meta_position" in cluster.refused("start-task", *flags, path)["msg"]
    cluster.dmctl("start-task", path)
    cluster.wait_synced()
    assert_same(source, target, ["db"])


def test_cascades_that_the_target_would_miss(source, target, cluster):
    def child(name, parent):
        return (f"CREATE TABLE db.{name} (id INT PRIMARY KEY,"
                f" FOREIGN KEY (id) REFERENCES db.{parent} (id) ON DELETE CASCADE)")
    for server in source, target:
        server.sql("CREATE DATABASE db", f"CREATE TABLE db.up {KEYED}",
                   f"CREATE TABLE db.outside {KEYED}", child("sound", "up"),
                   child("orphan", "outside"))
    source.sql(child("loose", "up"), child("coming", "up"))
    target.sql("CREATE TABLE db.loose (id INT PRIMARY KEY)")
    cluster.create_source(source)
    reply = check(cluster, copy_task(target, block_allow_list={
        "l": {"ignore-tables": [{"db-name": "db", "tbl-name": "outside"}]}}))
    (loose,) = found(reply, "warning", "lost_cascade").splitlines()
    (orphan,) = found(reply, "error", "lost_cascade").splitlines()
    assert "`loose`" in loose and "no such foreign key" in loose
    assert "`orphan`" in orphan and "not replicated" in orphan
