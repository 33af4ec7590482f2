"""dmctl switchover and switchback, under an application that logs what was acknowledged."""
import contextlib
import itertools
import json
import re
import shlex
import signal

import pytest

from harness import ROOT, assert_same, task_file, wait_until
from harness.files import SOURCE, TASK, source_file
from harness.server import PASSWORD, USER
from harness.switching import Application, create_shop, sell

REVERSE = f"{TASK}-reverse"
READ_ONLY = ("--fence", "read-only")
ROOMY = ("--max-outage", "120s")  # so that no outcome depends on the machine's speed
MOVES = {"switchover": "new", "switchback": "old"}


def start_shop(cluster, source, target, **keys):
    create_shop(source)
    cluster.create_source(source, gtid=source.gtid)
    keys = {"task_mode": "all", "accounts": ["app"],
            "block_allow_list": {"shop": {"do-dbs": ["shop"]}}, **keys}
    cluster.start_task(task_file(target, {SOURCE: None}, **keys))
    cluster.wait_synced()


def words(command, app):
    return (command, TASK, *READ_ONLY, *ROOMY, "--switch-command", app.command(MOVES[command]))


def client(server, *statements):
    """A shell command that runs them as root."""
    return shlex.join([str(server.flavor.client), "--no-defaults", "-uroot", f"-h{server.host}",
                       f"-P{server.port}", "-e", "; ".join(statements)])


def is_read_only(server):
    return server.value("SELECT @@read_only") == 1


def triggers(server):
    return server.value("SELECT COUNT(*) FROM information_schema.triggers"
                        " WHERE trigger_schema = 'shop'")


def event_is_enabled(server):
    return server.sql("SELECT status FROM information_schema.events") == [("ENABLED",)]


def assert_serves(server, other):
    """The first has the applications, and the other only replicated rows."""
    assert (is_read_only(server), triggers(server), event_is_enabled(server)) == (False, 3, True)
    assert (triggers(other), event_is_enabled(other)) == (0, False)


def undone(cluster, source, target, *flags, cause):
    reply = cluster.refused("switchover", TASK, *flags)
    assert cause in reply["msg"] and reply["switched"] is False, reply.text
    assert_serves(source, target)
    assert cluster.dmctl("query-status", TASK, check=False)["msg"] == ""
    return reply


def there_and_back(cluster, old, new):
    start_shop(cluster, old, new)
    with Application(cluster.folder, old, new) as app:
        for command, serving, left in ("switchover", new, old), ("switchback", old, new), (
                "switchover", new, old):
            reply = cluster.dmctl(*words(command, app))
            assert reply["nextTask"] == (REVERSE if serving is new else TASK)
            assert reply["verified"]["tables"] == 4 and reply["verified"]["changedKeys"] > 0
            assert reply["verified"]["tablesCheckedAgain"] == 0 and reply["outageMs"] > 0
            assert_serves(serving, left)
            assert sell(left) is None
            # What replication does not carry must come along with the next switch.
            serving.sql("DROP PROCEDURE IF EXISTS shop.note",
                        f"CREATE PROCEDURE shop.note() SELECT '{command}'")
            assert command == "switchover" or serving.sql("CALL shop.note()") != left.sql(
                "CALL shop.note()")
            app.wait_for(20)
        assert old.sql("CALL shop.note()") == [("switchback",)]
    cluster.wait_synced()
    app.assert_exactly_once()


@pytest.mark.tsan
def test_over_back_and_over_again(source, target, cluster):
    there_and_back(cluster, source, target)
    assert cluster.dmctl("switchover", TASK, *READ_ONLY)["switched"]
    assert "is switched over" in cluster.refused("start-task", "task-test.yaml")["msg"]
    assert REVERSE in cluster.refused("pause-task", TASK)["msg"]
    assert cluster.subtask()["name"] == REVERSE

    source.sql("INSERT INTO shop.region VALUES (3, 'stray')")
    wait_until(lambda: "has written `shop`.`region` on the old server" in cluster.dmctl(
        "query-status")["msg"], "the alert")
    assert "the target differs" in cluster.refused("switchback", TASK, *READ_ONLY)["msg"]
    assert_serves(target, source)
    assert is_read_only(source)


def restrict_account(server):
    """To the grants of the runbook."""
    manual = (ROOT / "docs/upgrading-mysql.md").read_text()
    blocks = re.findall(rf"```sql\n-- On (?:both servers|MySQL {server.flavor.name})\n(.*?)```",
                        manual, re.DOTALL)
    assert len(blocks) == 2
    account = f"{USER}@'{server.host}'"
    server.sql("SET sql_log_bin = 0", "SET GLOBAL log_bin_trust_function_creators = ON",
               f"REVOKE ALL, GRANT OPTION FROM {account}",
               *(grant.replace("sluice@'%'", account)
                 for grant in re.findall(r"GRANT [^;]*", "".join(blocks))))


def test_the_runbook_from_5_7_to_8_4_and_back(new_server, cluster):
    old, new = new_server("5.7", gtid=False), new_server("8.4", ["--mysql-native-password=ON"])
    for server in old, new:
        restrict_account(server)
    there_and_back(cluster, old, new)


@pytest.mark.long
@pytest.mark.parametrize("flavors", [("mariadb", "mariadb"), ("8.4", "9")], ids="-".join)
def test_other_servers(new_server, cluster, flavors):
    there_and_back(cluster, *map(new_server, flavors))


@pytest.mark.long
def test_a_sequence_is_compared_behind_the_fence(shared_pair, cluster):
    source, target = shared_pair("mariadb", "mariadb")
    start_shop(cluster, source, target)
    source.sql("CREATE SEQUENCE shop.ticket NOCACHE", "DO NEXTVAL(shop.ticket)")
    cluster.wait_synced()
    target.sql("ALTER SEQUENCE shop.ticket RESTART 1")
    undone(cluster, source, target, *READ_ONLY, *ROOMY, cause="the sequence `shop`.`ticket`")
    last = source.value("SELECT NEXTVAL(shop.ticket)")
    cluster.dmctl("switchover", TASK, *READ_ONLY, *ROOMY)
    assert target.value("SELECT NEXTVAL(shop.ticket)") > last


@pytest.mark.long
@pytest.mark.mysql
def test_changes_that_are_hard_to_follow(source, target, cluster):
    """Each is made behind the fence, and lands wrong on the target."""
    start_shop(cluster, source, target)
    source.sql("CREATE TABLE shop.loose (name VARCHAR(20))")
    cluster.wait_synced()
    target.sql(*(f"CREATE TRIGGER shop.bend_{table} BEFORE INSERT ON shop.{table} FOR EACH ROW"
                 " SET NEW.name = 'bent'" for table in ("region", "loose")))
    insert = "INSERT INTO shop.region VALUES (3, 'east')"
    for statements in (
            ["XA START 'x'", insert, "XA END 'x'", "XA PREPARE 'x'", "XA COMMIT 'x'"],
            ["SET binlog_transaction_compression = ON", insert, "SET binlog_row_image = MINIMAL"],
            ["INSERT INTO shop.loose VALUES ('east')"]):
        reply = cluster.refused("switchover", TASK, *ROOMY, "--accept", "program",
                                "--fence-command", client(source, *statements))
        assert "has changed since the check differs" in reply["msg"], reply.text
        for server in source, target:
            server.sql("SET sql_log_bin = 0", "DELETE FROM shop.loose",
                       "DELETE FROM shop.region WHERE id = 3")


@pytest.mark.long
def test_a_target_with_no_binlog_is_checked_again(source, new_server, cluster):
    target = new_server(flags=["--skip-log-bin"], gtid=False)
    start_shop(cluster, source, target)
    assert "could not replicate" in cluster.refused("switchover", TASK, *READ_ONLY)["msg"]
    undone(cluster, source, target, *ROOMY, "--no-reverse", "--unfence-command", "true",
           "--fence-command", client(target, "UPDATE shop.till SET sales = 7"),
           cause="the target differs")
    target.sql("UPDATE shop.till SET sales = 0")
    reply = cluster.dmctl("switchover", TASK, *READ_ONLY, *ROOMY, "--no-reverse")
    assert reply["verified"]["tablesCheckedAgain"] == 4


@pytest.mark.long
def test_a_frozen_leader_cannot_act_on_its_switch(source, target, new_etcd, new_cluster):
    cluster = new_cluster(new_etcd().urls).start(masters=2)
    start_shop(cluster, source, target)
    leader = cluster.leader()
    with Application(cluster.folder, source, target) as app:
        reply = cluster.refused(
            "switchover", TASK, *ROOMY, "--unfence-command",
            client(source, "SET GLOBAL read_only = OFF"), "--fence-command",
            f"{client(source, 'SET GLOBAL read_only = ON')}; kill -STOP {leader.pid}")
        assert "not switched, and undone" in reply["msg"]
        finish(cluster, "switchover", app, source, target)
        leader.send(signal.SIGCONT)
        finish(cluster, "switchback", app, source, target)
    cluster.wait_synced()
    app.assert_exactly_once()


def test_refusals_and_the_dry_run(source, target, cluster):
    start_shop(cluster, source, target)
    for flags, cause in [((), "give either"), (("--fence", "kill"), "takes read-only"),
                         ((*READ_ONLY, "--unfence-command", "true"), "goes with"),
                         (("--fence-command", " "), "is empty"),
                         ((*READ_ONLY, "--max-outage", "soon"), "takes a duration")]:
        assert cause in cluster.refused("switchover", TASK, *flags)["msg"]
    assert "not switched over" in cluster.refused("switchback", TASK, *READ_ONLY)["msg"]

    ends = source.position()
    reply = cluster.dmctl("switchover", TASK, *READ_ONLY, "--dry-run")
    statements = "\n".join(step["sql"] for step in reply["steps"])
    for part in "CREATE USER", "TRIGGER", "PROCEDURE", "read_only = ON", "DROP TRIGGER", "DISABLE":
        assert part in statements and part in reply.stderr
    secret = source.value("SELECT HEX(authentication_string) FROM mysql.user WHERE user = 'app'")
    assert secret[-24:] not in reply.text.upper()
    assert source.position() == ends
    assert target.value("SELECT COUNT(*) FROM mysql.user WHERE user = 'app'") == 0

    source.sql("CREATE DATABASE other", "CREATE TABLE other.beat (id INT PRIMARY KEY)")
    undone(cluster, source, target, *READ_ONLY, cause="would also stop the database `other`")
    source.sql("DROP DATABASE other")

    target.sql("ALTER TABLE shop.region MODIFY name VARCHAR(10)")
    assert "--accept" in undone(cluster, source, target, *READ_ONLY, cause="not ready")["msg"]
    target.sql("ALTER TABLE shop.region MODIFY name VARCHAR(20), ADD note INT")
    undone(cluster, source, target, *READ_ONLY, cause="only the target has some columns")
    target.sql("ALTER TABLE shop.region DROP note", "DELETE FROM shop.region WHERE id = 2")
    undone(cluster, source, target, *READ_ONLY, cause="the target differs")
    assert target.value("SELECT COUNT(*) FROM mysql.user WHERE user = 'app'") == 0


def test_what_happens_behind_the_fence(source, target, cluster):
    """A fence command runs after the check, so it can do harm that only the last steps can see."""
    start_shop(cluster, source, target)
    reopened = cluster.folder / "reopened"

    def fails(command, cause, limit=ROOMY):
        undone(cluster, source, target, "--fence-command", command, *limit, "--unfence-command",
               f"touch {reopened}", cause=cause)
        reopened.unlink()

    fails("exit 3", "the fence command has exited with status 3")
    fails(client(target, "UPDATE shop.region SET name = 'west' WHERE id = 1"), "the target differs")
    target.sql("UPDATE shop.region SET name = 'north' WHERE id = 1")

    now = target.value("SELECT NOW()")
    wait_until(lambda: target.value("SELECT NOW()") > now, "a later time of change")
    fails(client(target, "SET sql_log_bin = 0", "UPDATE shop.till SET sales = 7"),
          "the target differs")
    target.sql("UPDATE shop.till SET sales = 0")

    # The task writes the row, and the target makes another of it.
    target.sql("CREATE TRIGGER shop.bend BEFORE INSERT ON shop.region FOR EACH ROW"
               " SET NEW.name = 'bent'")
    reply = cluster.refused("switchover", TASK, *ROOMY, "--accept", "program", "--fence-command",
                            client(source, "INSERT INTO shop.region VALUES (3, 'east')"))
    assert "has changed since the check differs" in reply["msg"] and "bent" in reply["msg"]
    assert "reopen the source yourself" in cluster.dmctl("query-status", TASK)["msg"]
    target.sql("DROP TRIGGER shop.bend", "UPDATE shop.region SET name = 'east' WHERE id = 3")

    # A write that changes nothing costs only a check of its table, and DDL is followed.
    reply = cluster.dmctl("switchover", TASK, *ROOMY, "--fence-command", "; ".join([
        client(target, "UPDATE shop.till SET sales = 1", "UPDATE shop.till SET sales = 0"),
        client(source, "CREATE TABLE shop.late (id INT PRIMARY KEY)",
               "INSERT INTO shop.late VALUES (1)", "CREATE PROCEDURE shop.later() DO 1")]))
    assert reply["verified"]["tablesCheckedAgain"] == 2
    target.sql("CALL shop.later()", "INSERT INTO shop.late VALUES (2)")
    cluster.wait_synced()
    assert_same(source, target, ["shop"])


def test_no_writer_gets_through_unnoticed(source, target, cluster):
    start_shop(cluster, source, target)
    with Application(cluster.folder, source, target, user="root") as app:
        undone(cluster, source, target, *READ_ONLY, *ROOMY, cause="in spite of the fence")
        undone(cluster, source, target, "--fence-command", "true", "--unfence-command", "true",
               *ROOMY, cause="in spite of the fence")

    source.sql("XA START 'x'", "INSERT INTO shop.region VALUES (4, 'xa')", "XA END 'x'",
               "XA PREPARE 'x'")
    undone(cluster, source, target, *READ_ONLY, "--max-outage", "3s", cause="--max-outage")
    source.sql("XA COMMIT 'x'")

    with contextlib.closing(source.connect()) as writer:
        writer.cursor().execute("BEGIN")
        writer.cursor().execute("INSERT INTO shop.region VALUES (5, 'open')")
        reply = cluster.refused("switchover", TASK, *READ_ONLY, *ROOMY, "--switch-command", "false")
        with pytest.raises(Exception, match="Lost connection|gone away|killed"):
            writer.commit()
    assert reply["switched"] and "the switch command has exited with status 1" in reply["msg"]
    assert "not known to have succeeded" in cluster.dmctl("query-status")["msg"]
    cluster.dmctl(*words("switchover", app))
    assert app.side == "new" and cluster.dmctl("query-status")["msg"] == ""
    cluster.wait_synced()
    app.assert_exactly_once()


def test_routes_are_reversed_and_filters_are_not(source, target, cluster):
    source.sql("CREATE DATABASE `a.b`", "CREATE DATABASE solo", "USE `a.b`",
               *(f"CREATE TABLE {name} (id INT PRIMARY KEY)" for name in ("t", "u", "solo.v")))
    target.sql("CREATE DATABASE moved", "CREATE TABLE moved.own (id INT PRIMARY KEY)",
               "CREATE DATABASE shared", "CREATE DATABASE other")
    cluster.create_source(source)
    keys = dict(task_mode="all", routes={
        "schema": {"schema-pattern": "a.b", "target-schema": "moved"},
        "table": {"schema-pattern": "a.b", "table-pattern": "u", "target-schema": "moved",
                  "target-table": "u+"},
        "solo": {"schema-pattern": "solo", "table-pattern": "v", "target-schema": "shared",
                 "target-table": "v"}})
    cluster.start_task(task_file(target, {SOURCE: None}, **keys, filters={
        "archive": {"schema-pattern": "solo", "events": ["delete"], "action": "Ignore"}}))
    assert "cannot be reversed, as a filter drops changes to `solo`.`v`" in cluster.refused(
        "switchover", TASK, *READ_ONLY)["msg"]
    cluster.dmctl("update-task", cluster.write("plain.yaml", task_file(target, {SOURCE: None},
                                                                       **keys)))
    cluster.dmctl("switchover", TASK, *READ_ONLY, *ROOMY)
    target.sql(*(f"CREATE TABLE {name} (id INT PRIMARY KEY)"
                 for name in ("moved.new", "shared.own", "other.own")),
               *(f"INSERT INTO {name} VALUES (1)" for name in (
                   "moved.t", "moved.`u+`", "moved.new", "moved.own", "shared.v", "shared.own")))
    cluster.wait_synced(REVERSE)
    tables = [".".join(name) for name in source.sql(
        "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema NOT IN"
        " ('mysql', 'sys', 'information_schema', 'performance_schema', 'dm_meta')")]
    assert sorted(tables) == ["a.b.new", "a.b.t", "a.b.u", "solo.v"]
    assert [source.value(f"SELECT id FROM {name}")
            for name in ("`a.b`.t", "`a.b`.u", "`a.b`.new", "solo.v")] == [1] * 4


@pytest.mark.mysql
def test_a_merge_switches_with_no_way_back(merging):
    cluster = merging.cluster
    assert "several sources" in cluster.refused("switchover", TASK, *READ_ONLY)["msg"]
    reply = cluster.dmctl("switchover", TASK, *READ_ONLY, *ROOMY, "--no-reverse")
    assert reply["nextTask"] == "" and cluster.dmctl("query-status")["tasks"] == []
    assert all(server.value("SELECT @@super_read_only") for server, _ in merging.shards)
    assert "does not exist" in cluster.refused("switchback", TASK, *READ_ONLY)["msg"]


def finish(cluster, command, app, old, new):
    """Whatever has been cut short, the same command ends it."""
    serving, left = (new, old) if command == "switchover" else (old, new)
    cluster.dmctl(*words(command, app))
    assert app.side == MOVES[command] and is_read_only(left)
    assert_serves(serving, left)
    app.wait_for(5)


def cut_short(cluster, victim, step, command, app):
    """Runs the command with a kill at that step. False if it has fewer steps."""
    fault = {"SLUICE_FAULT": f"switch-step:{step}"}
    if victim == "master":
        cluster.master.restart(**fault)
    running = cluster.background("dmctl", "--master-addr", cluster.master_addresses,
                                 *words(command, app), **(fault if victim == "dmctl" else {}))
    wait_until(lambda: not (running.is_running() and cluster.master.is_running()), "an end", 120)
    master_died = not cluster.master.is_running()
    if victim == "master":
        cluster.master.restart()
    status = running.wait(120)
    assert status == 0 or master_died or status == -signal.SIGKILL, running.log()
    # With nobody's help the applications can write again, or the status says that they cannot.
    if "switch command" not in cluster.dmctl("query-status", check=False)["msg"]:
        sold = len(app.acknowledged)
        wait_until(lambda: len(app.acknowledged) > sold + 2 or "switch command" in cluster.dmctl(
            "query-status", check=False)["msg"], "a sale, or a warning")
    return master_died or status != 0


@pytest.mark.parametrize("victim, steps", [
    ("master", [17, 22]), ("dmctl", [2]),
    pytest.param("master", None, marks=pytest.mark.long),
    pytest.param("dmctl", None, marks=pytest.mark.long)])
def test_a_kill_at_a_step(source, target, cluster, victim, steps):
    """With no steps given, at each step of both directions."""
    start_shop(cluster, source, target)
    with Application(cluster.folder, source, target) as app:
        commands = itertools.cycle(MOVES)
        for step in steps or (number // 2 for number in itertools.count(2)):
            command = next(commands)
            was_cut = cut_short(cluster, victim, step, command, app)
            finish(cluster, command, app, source, target)
            assert was_cut or not steps
            if not was_cut and command == "switchback":
                break
    cluster.wait_synced()
    app.assert_exactly_once()


def test_a_fence_command_is_undone_after_any_death(source, target, cluster):
    start_shop(cluster, source, target)
    fence, unfence = (client(source, f"SET GLOBAL read_only = {value}") for value in ("ON", "OFF"))

    def flags(also, limit=ROOMY):
        return ("--fence-command", f"{fence}; {also}", "--unfence-command", unfence, *limit)

    # With two, this fence could wait for one writer, who waits for the row that the other holds.
    with Application(cluster.folder, source, target, writers=1) as app:
        undone(cluster, source, target, *flags(f"kill -STOP {cluster.worker.pid}",
                                               ("--max-outage", "3s")), cause="--max-outage")
        cluster.worker.restart()
        app.wait_for(5)

        running = cluster.background("dmctl", "--master-addr", cluster.master_addresses,
                                     "switchover", TASK,
                                     *flags("kill -9 $PPID", ("--max-outage", "3s")),
                                     SLUICE_FAULT="none")
        running.wait_crash()
        wait_until(lambda: "stays fenced" in cluster.dmctl("query-status")["msg"], "the warning")
        reply = cluster.dmctl("switchover", TASK, *flags("true"), "--switch-command",
                              app.command("new"))
        assert "running the unfence command" in reply.stderr
        app.wait_for(5)
    cluster.wait_synced()
    app.assert_exactly_once()


def test_run_goes_on_with_the_reverse_task(source, target, idle_cluster):
    cluster = idle_cluster
    create_shop(source)
    task = task_file(target, {SOURCE: None}, task_mode="all", accounts=["app"])
    files = [cluster.write("task.yaml", task), cluster.write("source.yaml", source_file(source))]

    def run():
        running = cluster.background("dmctl", "run", *files, "--master-addr",
                                     cluster.master_addresses)
        wait_until(lambda: "Ctrl-C" in running.log() or running.check(), "run to start")
        return running

    running = run()
    with Application(cluster.folder, source, target) as app:
        cluster.dmctl(*words("switchover", app))
        running.stop()
        cluster.write("task.yaml", {**task, "timezone": "+01:00"})
        assert "is switched over" in json.loads(cluster.run("dmctl", "run", *files).stdout)["msg"]
        cluster.write("task.yaml", task)
        running = run()
        app.wait_for(5)
    assert "its reverse task runs" in running.log() and PASSWORD not in running.log()
    cluster.wait_synced()
    app.assert_exactly_once()
