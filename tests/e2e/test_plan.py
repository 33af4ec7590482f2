"""check-task's plan, and the prechecks of definitions, keys and the target's settings."""
import contextlib
import re

import pytest

from harness import assert_same, source_file, task_file
from harness.files import SOURCE
from harness.proxy import Proxy
from harness.server import PASSWORD

pytestmark = pytest.mark.mysql


def files(cluster, source, target, user=None, **keys):
    documents = (task_file(target, {SOURCE: None}, task_mode="all", **keys), source_file(source))
    if user:
        documents[0]["target-database"]["user"] = documents[1]["from"]["user"] = user
    return cluster.write("task.yaml", documents[0]), cluster.write("source.yaml", documents[1])


def plan(cluster, source, target, **keys):
    """With no cluster. It must leave both servers as they were."""
    def state():
        return [(server.position(), server.databases()) for server in (source, target)]
    before = state()
    reply = cluster.run("dmctl", "check-task", "-e", "100", *files(cluster, source, target, **keys))
    assert state() == before and ("plan" in reply.json or "Plugin" in reply["msg"]), reply.text
    return reply


def findings(reply, severity):
    return "\n".join(f"{each['msg']}; {each['hint']}" for each in reply["findings"]
                     if each["severity"] == severity)


def verdicts(reply, verdict):
    """The details of each object of the schema db, by its bare name."""
    found = {}
    for each in reply["plan"]["definitions"]:
        if each["verdict"] == verdict:
            name = each["object"].split("`")[-2]
            found[name] = found.get(name, "") + each["detail"] + "\n"
    return found


@contextlib.contextmanager
def newcomer(*servers):
    """The user `mover`, who has no privilege."""
    for server in servers:
        server.sql("SET sql_log_bin = 0", f"CREATE USER mover@'%' IDENTIFIED BY '{PASSWORD}'")
    try:
        yield "mover"
    finally:
        for server in servers:
            server.sql("SET sql_log_bin = 0", "DROP USER mover@'%'")


def grant_as_told(reply, source, target):
    for grant in reply["plan"]["grants"]:
        assert f"{grant['statement']}; -- {grant['purpose']}" in reply.stderr
        (source if grant["source"] else target).sql("SET sql_log_bin = 0", grant["statement"])
    return reply["plan"]["grants"]


@pytest.mark.parametrize("flavors", [("5.7", "8.4"), *(
    pytest.param(pair, marks=pytest.mark.long)
    for pair in [("8.4", "mariadb"), ("8.4", "5.7"), ("mariadb", "8.4")])], ids="-".join)
def test_the_plan_s_grants_are_enough_for_a_move(shared_pair, idle_cluster, flavors):
    source, target = shared_pair(*flavors)
    source.sql("CREATE DATABASE my_db", "USE my_db",
               "CREATE TABLE big (id INT AUTO_INCREMENT PRIMARY KEY, pad VARCHAR(200))",
               "INSERT INTO big (pad) VALUES (REPEAT('x', 200))",
               *["INSERT INTO big (pad) SELECT pad FROM big"] * 11, "ANALYZE TABLE big",
               "CREATE TABLE child (id INT PRIMARY KEY,"
               " FOREIGN KEY (id) REFERENCES big (id) ON DELETE CASCADE)",
               "CREATE TABLE flat (id INT PRIMARY KEY) ENGINE=MyISAM",
               "CREATE DEFINER=app@'%' SQL SECURITY INVOKER VIEW v AS SELECT id FROM big",
               "CREATE TRIGGER x BEFORE INSERT ON child FOR EACH ROW DO 1",
               "CREATE PROCEDURE p() DO 1",
               "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1")
    lists = {"block_allow_list": {"only": {"do-dbs": ["my_db"]}}}
    with newcomer(source, target) as user:
        reply = plan(idle_cluster, source, target, user=user, **lists)
        assert reply.status == 1 and "code=26005" in reply["msg"]
        assert "cannot start yet" in reply.stderr and "may be incomplete" in reply.stderr
        assert "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'mover'@'%'" in reply.stderr
        grant_as_told(reply, source, target)
        # Only now does the account see the tables.
        assert grant_as_told(plan(idle_cluster, source, target, user=user, **lists), source, target)

        reply = plan(idle_cluster, source, target, user=user, **lists)
        assert reply.status == 0 and not reply["plan"]["grants"], reply.stderr
        (own,) = reply["plan"]["sources"]
        assert own["tableCount"] == 3 and own["tables"][0]["table"] == "`my_db`.`big`"
        assert int(own["tables"][0]["bytes"]) > 400_000
        assert "`flat` (MyISAM)" in own["locks"][0]
        assert source.flavor.is_mariadb or "`child`" in own["locks"][1]
        assert "of `my_db`.`big`" in own["duration"]["basis"]
        assert int(own["binlog"]["keptBytes"]) > 400_000 and int(own["binlog"]["relayFreeBytes"])
        assert {each["kind"] for each in own["objects"]} == {"view", "trigger", "procedure",
                                                             "event"}
        assert "SELECT (user, host, plugin)" in own["warnings"][0]
        done = idle_cluster.run("dmctl", "run", *files(idle_cluster, source, target, user, **lists),
                                "--until-synced")
        assert done.status == 0, done.text
    assert target.value("SELECT COUNT(*) FROM my_db.v") == 2048
    assert_same(source, target, ["my_db"])


LONG = "x" * 300
# Each table's definition, and a word of its refusal; None if the target takes it.
DEFINITIONS = {
    ("5.7", "8.4"): {
        "parted": ("(a INT PRIMARY KEY) ENGINE=MyISAM PARTITION BY HASH (a)", "partitioned"),
        "two": (f"(a FLOAT AUTO_INCREMENT PRIMARY KEY, b ENUM('{LONG}'))", "FLOAT.*\n.*255"),
        "widest": ("(a VARCHAR(768) PRIMARY KEY, b VARCHAR(2000), FULLTEXT (b))", None),
        "zero": ("(`rank` DATE DEFAULT '0000-00-00', g POINT NOT NULL, SPATIAL KEY (g))", None),
    },
    ("mariadb", "8.4"): {
        "versioned": ("(a INT) WITH SYSTEM VERSIONING", "system-versioned"),
        "overlaps": ("(a INT, s DATE, e DATE, PERIOD FOR p (s, e), UNIQUE (a, p WITHOUT OVERLAPS))",
                     "WITHOUT OVERLAPS"),
        "period": ("(s DATE, e DATE, PERIOD FOR p (s, e))", "syntax"),
        "hashed": ("(a TEXT, b VARCHAR(1000), UNIQUE (a), UNIQUE (b))", "TEXT.*\n.*3072"),
        "called": ("(a TEXT, b TEXT AS (SFORMAT(a)))", "function"),
        "named_1": ("(a INT, CONSTRAINT c CHECK (a > 0))", None),
        "named_2": ("(a INT, CONSTRAINT c CHECK (a > 0))", "CHECK `c`"),
        "thai": ("(a CHAR(5) COLLATE utf8mb4_thai_520_w2)", "collation utf8mb4_thai_520_w2"),
        "aria": ("(a UUID PRIMARY KEY, j JSON, t TEXT DEFAULT 'x') ENGINE=Aria", None),
    },
    ("8.4", "5.7"): {
        "computed": ("(a INT, UNIQUE ((a + 1)))", "."),
        "checked": ("(a VARCHAR(9) PRIMARY KEY, CHECK (a > ''), KEY (a DESC))", None),
    },
    ("8.4", "mariadb"): {
        "chinese": ("(a CHAR(5) CHARACTER SET gb18030)", "character set gb18030"),
        "computed": ("(a INT, UNIQUE ((a + 1)))", "syntax"),
        "keyless": ("(a INT)", "innodb_force_primary_key"),
        "plain": ("(a VARCHAR(20) PRIMARY KEY, j JSON, KEY ((LENGTH(a))))", None),
    },
}


@pytest.mark.parametrize("flavors", DEFINITIONS, ids="-".join)
def test_all_refusals_are_named_at_once_and_no_others(shared_pair, cluster, flavors):
    source, target = shared_pair(*flavors)
    cases = dict(DEFINITIONS[flavors])
    source.sql("SET sql_mode = ''", "CREATE DATABASE db", "USE db",
               *(f"CREATE TABLE `{name}` {text}" for name, (text, _) in cases.items()))
    if source.flavor.is_mariadb:
        source.sql("CREATE SEQUENCE db.ids", "SET GLOBAL mysql56_temporal_format = OFF",
                   "CREATE TABLE db.old (a TIME(3))", "SET GLOBAL mysql56_temporal_format = ON")
        cases.update(ids=(None, "sequence"), old=(None, "old temporal format"))
    if target.flavor.is_mariadb:
        target.sql("SET GLOBAL innodb_force_primary_key = ON")
    alone = plan(cluster, source, target)
    refused = verdicts(alone, "refused")
    assert set(refused) == {name for name, (_, word) in cases.items() if word}
    for name, details in refused.items():
        assert re.search(cases[name][1], details) and f"`{name}`" in findings(alone, "error")
    changed = verdicts(alone, "changed")
    if "aria" in cases:
        assert "becomes InnoDB" in changed["aria"] and "becomes text" in changed["aria"]
    if "plain" in cases:
        assert all(word in changed["plain"] for word in ("expression", "0900_ai_ci", "JSON"))

    cluster.create_source(source)
    path = cluster.folder / "task.yaml"
    through = cluster.refused("check-task", path)
    assert through["plan"]["definitions"] == alone["plan"]["definitions"]
    assert "refused: `db`." in through.stderr
    assert "code=26005" in cluster.refused("start-task", path)["msg"]

    left_out = [{"db-name": "db", "tbl-name": name} for name in refused]
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all",
                                 block_allow_list={"l": {"ignore-tables": left_out}}))
    cluster.wait_synced()
    assert {row[0] for row in target.sql("SHOW TABLES IN db")} == set(cases) - set(refused)


def test_keys_that_would_collide(shared_pair, idle_cluster):
    source, target = shared_pair("8.4", "mariadb")
    exact, padded = "COLLATE utf8mb4_0900_bin", "COLLATE utf8mb4_bin"
    # The source's columns, the target's, rows, and the example of a collision.
    cases = {
        "cased": (f"k VARCHAR(9) {exact} PRIMARY KEY", "k VARCHAR(9) PRIMARY KEY",
                  "('a'), ('b'), ('A')", "('A') and ('a')"),
        "spaced": (f"k VARCHAR(9) {exact} PRIMARY KEY", f"k VARCHAR(9) {padded} PRIMARY KEY",
                   "('a'), ('A'), ('a ')", "('a') and ('a ')"),
        "unbroken": (f"k VARCHAR(9) {exact} PRIMARY KEY",
                     "k VARCHAR(9) COLLATE utf8mb4_unicode_ci PRIMARY KEY",
                     "('a'), ('a\u00a0')", "('a') and ('a\u00a0')"),
        "emoji": ("k VARCHAR(9) PRIMARY KEY", "k VARCHAR(9) PRIMARY KEY", "('😀'), ('😎')", "😎"),
        "prefixed": ("k VARBINARY(9) PRIMARY KEY", "k VARBINARY(9), PRIMARY KEY (k(2))",
                     "(x'ff0001'), (x'ff0002')", "(x'ff00') and (x'ff00')"),
        "narrower": ("a INT, b INT", "a INT PRIMARY KEY, b INT", "(7, 1), (7, 2)", "('7')"),
        "latin": ("k CHAR(9) COLLATE latin1_bin PRIMARY KEY", "k CHAR(9) PRIMARY KEY",
                  "('é'), ('e')", "('e') and ('é')"),
        "nulls": ("a INT PRIMARY KEY, k CHAR(1)", "a INT PRIMARY KEY, k CHAR(1) UNIQUE",
                  "(1, NULL), (2, NULL), (3, 'x'), (4, '')", None),
        "paged": (f"a INT AUTO_INCREMENT PRIMARY KEY, k VARCHAR(9) {exact} UNIQUE",
                  "a INT PRIMARY KEY, k VARCHAR(9) UNIQUE", "(1, 'first'), (99999, 'FIRST')",
                  "('first') and ('FIRST')"),
        "endless": ("a INT", "a INT PRIMARY KEY", "(0)", None),
    }
    for server in source, target:
        server.sql("CREATE DATABASE db")
    for name, (ours, theirs, rows, _) in cases.items():
        source.sql(f"CREATE TABLE db.{name} ({ours})", f"INSERT INTO db.{name} VALUES {rows}")
        target.sql(f"CREATE TABLE db.{name} ({theirs})")
    numbers = ("WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
               "SELECT {} FROM n")
    source.sql("SET cte_max_recursion_depth = 100000",
               "INSERT INTO db.paged " + numbers.format(11000, "i, i"),
               "INSERT INTO db.endless " + numbers.format(51000, "i"))
    reply = plan(idle_cluster, source, target)
    errors = {line.split("`")[3]: line for line in findings(reply, "error").splitlines()}
    assert set(errors) == {name for name, case in cases.items() if case[3]}
    assert all(cases[name][3] in line for name, line in errors.items()), errors
    (unfinished,) = [line for line in findings(reply, "warning").splitlines() if "collide" in line]
    assert "`endless`" in unfinished and "too large" in unfinished

    reply = plan(idle_cluster, source, target, loaders={"l": {"on-duplicate-logical": "ignore"}})
    assert reply.status == 0 and "would keep only one" in findings(reply, "warning")


def test_keys_that_would_collide_under_the_nearest_collation(shared_pair, idle_cluster):
    source, target = shared_pair("mariadb", "8.4")
    source.sql("CREATE DATABASE db",
               "CREATE TABLE db.t (k VARCHAR(9) COLLATE latin1_nopad_bin PRIMARY KEY)",
               "INSERT INTO db.t VALUES ('a'), ('a ')")
    reply = plan(idle_cluster, source, target)
    assert "('a') and ('a ')" in findings(reply, "error") and "in latin1_bin" in reply.stderr


def test_added_tables_and_shards_that_would_collide(source, target, cluster):
    def task(*left_out):
        return task_file(target, {SOURCE: None}, task_mode="all", block_allow_list={"l": {
            "ignore-tables": [{"db-name": "db", "tbl-name": name} for name in left_out]}},
            routes={"r": {"schema-pattern": "db", "table-pattern": "part*", "target-schema": "db",
                          "target-table": "whole"}})

    source.sql("CREATE DATABASE db", "USE db", "CREATE TABLE first (k INT PRIMARY KEY)",
               *(f"CREATE TABLE {name} (k VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)"
                 for name in ("part0", "part1", "cased")),
               "INSERT INTO part0 VALUES ('a'), ('b')", "INSERT INTO part1 VALUES ('B'), ('c')",
               "INSERT INTO cased VALUES ('x'), ('X')")
    target.sql("CREATE DATABASE db", *(f"CREATE TABLE db.{name} (k VARCHAR(9) PRIMARY KEY)"
                                       for name in ("whole", "cased")))
    cluster.create_source(source)
    cluster.start_task(task("part*", "cased"))
    cluster.wait_synced()
    path = cluster.write("more.yaml", task())
    reply = cluster.refused("check-task", path)
    assert {each["table"] for each in reply["plan"]["sources"][0]["tables"] if each["copied"]} == {
        "`db`.`part0`", "`db`.`part1`", "`db`.`cased`"}
    refusal = cluster.refused("update-task", path)["msg"]
    assert "('X') and ('x')" in refusal
    assert re.search(r"`part0`.* and .*`part1`.* have the rows \('b'\) and \('B'\)", refusal)
    source.sql("DELETE FROM db.part1 WHERE k = 'B'", "DELETE FROM db.cased WHERE k = 'X'")
    cluster.dmctl("update-task", path)
    cluster.wait_synced()
    assert target.value("SELECT COUNT(*) FROM db.whole") == 3


def test_views_and_the_binlog_s_retention(shared_pair, idle_cluster):
    source, target = shared_pair("8.4", "5.7")
    source.sql("CREATE DATABASE db", "USE db", "CREATE TABLE t (a INT PRIMARY KEY)",
               "INSERT INTO t VALUES (1)", "SET GLOBAL binlog_expire_logs_seconds = 3600",
               "CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1",
               "CREATE VIEW plain AS SELECT a FROM t", "CREATE VIEW calls AS SELECT f() x",
               "CREATE VIEW ranked AS SELECT RANK() OVER (ORDER BY a) r FROM t")
    reply = plan(idle_cluster, source, target, throttle={"bytes-per-second": 1})
    assert reply.status == 0 and set(verdicts(reply, "refused")) == {"ranked"}
    assert "function `db`.`f`" in verdicts(reply, "doubtful")["calls"]
    assert "keeps it for 60 min" in reply.stderr and "may outlast" in reply.stderr


def test_settings_that_the_account_may_not_turn_off(source, target, idle_cluster):
    source.sql("CREATE DATABASE db", "CREATE TABLE db.keyed (a INT PRIMARY KEY)")
    with newcomer(source, target) as user:
        source.sql("SET sql_log_bin = 0", "GRANT ALL ON *.* TO mover@'%'")
        target.sql("SET sql_log_bin = 0", "GRANT ALL ON db.* TO mover@'%'",
                   "GRANT ALL ON dm_meta.* TO mover@'%'", "SET GLOBAL sql_require_primary_key = ON",
                   "SET GLOBAL default_storage_engine = MyISAM")
        reply = plan(idle_cluster, source, target, user=user)
        (warning,) = findings(reply, "warning").splitlines()
        assert reply.status == 0 and "sql_require_primary_key = ON" in warning
        assert "GRANT SESSION_VARIABLES_ADMIN ON *.* TO 'mover'@'%'" in warning

        source.sql("CREATE TABLE db.bare (a INT NOT NULL UNIQUE)")
        assert "would refuse `db`.`bare`" in findings(
            plan(idle_cluster, source, target, user=user), "error")
        target.sql("SET GLOBAL sql_generate_invisible_primary_key = ON",
                   "SET GLOBAL binlog_format = STATEMENT")
        reply = plan(idle_cluster, source, target, user=user)
        assert "would alter `db`.`bare`" in findings(reply, "error")
        assert "binlog_format = STATEMENT" in findings(reply, "error")
        grant_as_told(reply, source, target)
        assert not plan(idle_cluster, source, target, user=user)["findings"]


def test_a_target_that_forbids_named_locks(source, target, idle_cluster):
    with Proxy(target.port) as proxy:
        proxy.stand_ins[b"GET_LOCK("] = b"NO_LOCK("
        reply = idle_cluster.run("dmctl", "check-task", *files(idle_cluster, source, proxy))
    assert "forbids GET_LOCK" in findings(reply, "error")


def test_a_missing_authentication_plugin_is_named(shared_pair, idle_cluster):
    source, target = shared_pair("8.4", "mariadb")
    with newcomer(source, target) as user:
        target.sql("SET sql_log_bin = 0", "UPDATE mysql.global_priv SET priv = JSON_SET(priv,"
                   " '$.plugin', 'gone') WHERE user = 'mover'", "FLUSH PRIVILEGES")
        reply = plan(idle_cluster, source, target, user=user)
        assert "'gone'" in reply["msg"] and "authentication plugin is missing" in reply["hint"]
        assert "'mover'@'%': the target lacks its authentication plugin, caching_sha2" in plan(
            idle_cluster, source, target).stderr
