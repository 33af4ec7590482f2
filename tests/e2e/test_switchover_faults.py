"""Switches that meet slow writers, other kinds of fences, and commands in an awkward order."""
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness import assert_same, task_file, wait_until
from harness.files import SOURCE, TASK
from harness.server import USER
from harness.switching import Application, sell
from test_switchover import READ_ONLY, ROOMY, client, is_read_only, start_shop

OPEN_FENCE = ("--fence-command", "true", "--unfence-command", "true")


def start_plain(cluster, source, target, **keys):
    source.sql("CREATE DATABASE shop", "CREATE TABLE shop.item (id INT PRIMARY KEY, n INT)",
               "INSERT INTO shop.item VALUES (1, 0)")
    cluster.create_source(source, gtid=source.gtid)
    task = task_file(target, {SOURCE: None}, task_mode="all", **keys)
    cluster.start_task(task)
    cluster.wait_synced()
    return task


def notice(cluster):
    return cluster.dmctl("query-status")["msg"]


@pytest.mark.long
@pytest.mark.parametrize("flavor", ["8.4", "5.7", "mariadb"])
def test_a_write_that_has_changed_no_row_yet_is_waited_for(shared_pair, cluster, flavor):
    source, target = shared_pair(flavor, flavor)
    start_plain(cluster, source, target)
    with ThreadPoolExecutor(1) as pool, source.connect() as gate:
        gate.cursor().execute("DO GET_LOCK('gate', 0)")
        write = pool.submit(source.sql,
                            "/* slow */ INSERT INTO shop.item VALUES (2, GET_LOCK('gate', 60))")
        wait_until(lambda: source.value("SELECT COUNT(*) FROM information_schema.processlist"
                                        " WHERE state = 'User lock'"), "the write to begin")
        reply = cluster.dmctl("switchover", TASK, *OPEN_FENCE, "--max-outage", "3s", check=False)
        gate.cursor().execute("DO RELEASE_LOCK('gate')")
        write.result()
    assert not reply["switched"] and "the running statement" in reply["msg"], reply.text
    cluster.dmctl("switchover", TASK, *OPEN_FENCE, *ROOMY)
    assert target.value("SELECT COUNT(*) FROM shop.item") == 2


@pytest.mark.parametrize("flavor", ["8.4", *(pytest.param(name, marks=pytest.mark.long)
                                             for name in ("5.7", "mariadb"))])
def test_read_only_does_not_wait_for_a_write_that_waits_for_a_row(shared_pair, cluster, flavor):
    source, target = shared_pair(flavor, flavor)
    start_plain(cluster, source, target)
    update = "UPDATE shop.item SET n = n + 1"
    with ThreadPoolExecutor(1) as pool, source.connect(autocommit=False) as holder:
        holder.cursor().execute(update)
        waiter = pool.submit(source.sql, update)
        wait_until(lambda: source.value("SELECT COUNT(*) FROM information_schema.processlist"
                                        " WHERE info = %s", [update]), "the second write")
        cluster.dmctl("switchover", TASK, *READ_ONLY, *ROOMY)
        assert waiter.exception()
    assert [server.value("SELECT n FROM shop.item") for server in (source, target)] == [0, 0]


@pytest.mark.long
def test_the_dry_run_knows_what_the_fence_must_see(source, target, cluster):
    start_plain(cluster, source, target)
    account = f"{USER}@'{source.host}'"
    source.sql("SET sql_log_bin = 0", f"REVOKE PROCESS ON *.* FROM {account}")
    try:
        reply = cluster.refused("switchover", TASK, *OPEN_FENCE, "--no-reverse", "--dry-run")
    finally:
        source.sql("SET sql_log_bin = 0", f"GRANT PROCESS ON *.* TO {account}")
    assert "lacks PROCESS" in reply["msg"]


def test_what_comes_after_a_switch(source, target, cluster):
    source.sql("CREATE DATABASE books", "CREATE TABLE books.log (id INT PRIMARY KEY)",
               "INSERT INTO books.log VALUES (1)")
    target.sql("CREATE DATABASE own")
    task = start_plain(cluster, source, target, block_allow_list={
        "all": {"ignore-tables": [{"db-name": "books", "tbl-name": "log"}]}})
    over = ("switchover", TASK, *READ_ONLY, *ROOMY)
    back = ("switchback", TASK, *OPEN_FENCE, *ROOMY)
    assert "would also stop" in cluster.refused(*over)["msg"]
    source.sql("CREATE TABLE books.page (id INT PRIMARY KEY)")
    assert cluster.refused(*over, "--switch-command", "false")["switched"]

    # A table that the task has left out is not the reverse task's to drop.
    target.sql("DROP TABLE IF EXISTS books.log", "CREATE TABLE books.log (id INT PRIMARY KEY)",
               "INSERT INTO books.log VALUES (2)", "CREATE DATABASE tenant",
               "CREATE TABLE tenant.item (id INT PRIMARY KEY)")
    cluster.wait_synced()
    assert source.sql("SELECT id FROM books.log") == [(1,)]
    target.sql("DROP TABLE books.log")

    text = cluster.refused(*back)["msg"]
    assert "`tenant` is new since the switchover" in text and "`own`" not in text

    # The applications are still at a closed server, whatever has been tried since.
    assert "switch command is not known to have succeeded" in notice(cluster)
    moved = cluster.folder / "moved"
    assert cluster.dmctl(*over, "--switch-command", f"touch {moved}")["switched"]
    assert moved.exists() and notice(cluster) == "" and is_read_only(source)

    again = cluster.write("again.yaml", {**task, "task-mode": "incremental"})
    assert "stop its reverse task" in cluster.refused(
        "start-task", again, "--remove-meta", "--start-time", "2020-01-01 00:00:00")["msg"]
    cluster.dmctl(*back, "--accept", "new-database")
    source.sql("UPDATE shop.item SET n = 1")
    cluster.wait_synced()
    assert_same(source, target, ["shop"])


@pytest.mark.long
def test_a_fence_command_that_hangs_is_undone_in_time(source, target, cluster):
    start_plain(cluster, source, target)
    reply = cluster.refused("switchover", TASK, "--max-outage", "10s", "--fence-command",
                            "sleep 60", "--unfence-command", "true")
    assert "--max-outage" in reply["msg"] and reply["outageMs"] < 10000


@pytest.mark.long
def test_an_event_that_is_gone_does_not_hold_up_the_undoing(source, target, cluster):
    start_shop(cluster, source, target)
    drop = client(source, "DROP EVENT shop.nightly")
    reply = cluster.refused("switchover", TASK, *ROOMY, "--unfence-command", "true",
                            "--fence-command", f"{drop}; false")
    assert reply["stage"] == "Undone" and notice(cluster) == ""


@pytest.mark.long
@pytest.mark.parametrize("close, reopen", [
    ("ALTER USER app ACCOUNT LOCK", "ALTER USER app ACCOUNT UNLOCK"),
    ("REVOKE EXECUTE ON shop.* FROM app", "GRANT EXECUTE ON shop.* TO app")])
def test_a_fence_made_of_accounts(source, target, cluster, close, reopen):
    """It is neither copied to the other server, nor lifted there before the switch."""
    def takes_writes(server):
        try:
            return sell(server) is not None
        except Exception as error:
            assert "denied" in str(error)
            return False

    start_shop(cluster, source, target)
    for command, left, serving in (("switchover", source, target), ("switchback", target, source),
                                   ("switchover", source, target)):
        if command == "switchback":
            grants = client(serving, "SHOW GRANTS FOR app")
            reply = cluster.refused(command, TASK, *ROOMY, "--fence-command", f"{grants}; false",
                                    "--unfence-command", "true")
            assert "GRANT SELECT" in reply.stderr and not takes_writes(serving)
            assert ("EXECUTE" in reply.stderr) == ("LOCK" in close)
        cluster.dmctl(command, TASK, *ROOMY, "--fence-command", client(left, close),
                      "--unfence-command", client(left, reopen), "--switch-command",
                      client(serving, reopen) if "LOCK" in close else "true")
        assert takes_writes(serving) and not takes_writes(left)
    cluster.wait_synced()
    Application(cluster.folder, source, target).assert_exactly_once()


@pytest.mark.long
@pytest.mark.parametrize("flavor, image", [("8.4", "MINIMAL"), ("mariadb", "FULL")])
def test_cascades_keyless_tables_and_ddl_under_way(shared_pair, cluster, flavor, image):
    """Not on 5.7, where this load loses cascades on the source itself, as of 5.7.20."""
    old, new = shared_pair(flavor, flavor)
    start_plain(cluster, old, new)
    old.sql("USE shop", "CREATE TABLE parent (id INT PRIMARY KEY)", "CREATE TABLE loose (n INT)",
            "CREATE TABLE child (id INT AUTO_INCREMENT PRIMARY KEY, parent INT,"
            " FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE)",
            "CREATE USER writer", "GRANT ALL ON shop.* TO writer")
    new.sql("CREATE USER writer", "GRANT ALL ON shop.* TO writer")
    if flavor == "8.4":
        for server in old, new:
            server.sql("GRANT SESSION_VARIABLES_ADMIN ON *.* TO writer")
    numbers, acknowledged, stop = itertools.count(1), [], threading.Event()
    side = cluster.folder / "side"
    side.write_text("old")

    def write():
        while not stop.wait(0.002):
            n = next(numbers)
            server = old if side.read_text() == "old" else new
            try:
                with server.connect(user="writer", password="", database="shop") as db:
                    run = db.cursor().execute
                    if image != "FULL":
                        run(f"SET binlog_row_image = {image}")
                    if n % 200 == 0:
                        run(f"ALTER TABLE item ADD c{n} INT")
                    for sql in ("BEGIN", f"INSERT INTO parent VALUES ({n})",
                                f"INSERT INTO child (parent) VALUES ({n}), ({n})",
                                f"UPDATE parent SET id = -id WHERE id = {n - 3}",
                                f"DELETE FROM parent WHERE id = {5 - n} AND id % 2",
                                f"INSERT INTO loose VALUES ({n})", "COMMIT"):
                        run(sql)
                acknowledged.append(n)
            except pymysql.OperationalError:
                pass
            except pymysql.InternalError as error:
                assert "read-only" in str(error)

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write) for _ in range(2)]
        try:
            for command, to in ("switchover", "new"), ("switchback", "old"), ("switchover", "new"):
                goal = len(acknowledged) + 50
                wait_until(lambda: len(acknowledged) > goal, "writes")
                cluster.dmctl(command, TASK, *READ_ONLY, *ROOMY, "--switch-command",
                              f"printf {to} > {side}.next && mv {side}.next {side}")
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    cluster.wait_synced()
    written = [n for n, in new.sql("SELECT n FROM shop.loose")]
    assert len(written) == len(set(written)) and set(acknowledged) <= set(written)
    assert_same(old, new, ["shop"], definitions=False)
