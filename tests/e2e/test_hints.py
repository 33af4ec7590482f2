"""What a stop says: the safest way first, what each way costs, and commands that run as printed."""
import re
import shlex
import signal

from harness import assert_same, task_file, wait_until
from harness.hints import command, commands, paste
from harness.merge import LOCK, Merge, alters_run

ODD_NAME = "Bob's task"
ADD = "ALTER TABLE {} ADD extra INT"


def warnings(cluster, task="test"):
    return cluster.subtask(task)["sync"]["warnings"]


def test_a_missing_row_offers_the_overwrite_first_and_a_skip_counts_its_rows(cluster, source,
                                                                             target):
    def stop_at_one_of_fifty():
        cluster.wait_synced(ODD_NAME)
        target.sql("DELETE FROM d.t WHERE k = 25")
        source.sql("BEGIN", "INSERT INTO d.u VALUES (NULL)", "UPDATE d.t SET v = v + 1", "COMMIT")
        return cluster.wait_error(ODD_NAME)

    cluster.replicate(source, target, name=ODD_NAME)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, v INT)",
               "CREATE TABLE d.u (k INT AUTO_INCREMENT PRIMARY KEY)",
               "INSERT INTO d.t VALUES " + ", ".join(f"({k}, 0)" for k in range(50)))
    hint = stop_at_one_of_fifty()["hint"]
    assert "--overwrite" in commands(hint)[0]
    assert "changes to 50 rows of `d`.`t`:\nsql-skip" in hint
    assert "changes to 1 row of `d`.`u` and 50 rows of `d`.`t`:\nsql-skip" in hint
    paste(cluster, commands(hint)[0])
    cluster.wait_synced(ODD_NAME)
    assert_same(source, target)
    assert warnings(cluster, ODD_NAME) == []

    error = stop_at_one_of_fifty()
    refusal = cluster.refused("binlog", "skip", ODD_NAME, "-b", error["failedBinlogPosition"])
    assert "takes an event's start" in refusal.text
    # An injection that fails must not move the place that the commands name.
    cluster.dmctl("binlog", "inject", ODD_NAME, "DELETE FROM d.absent")
    again = cluster.wait_error(ODD_NAME)
    assert "absent" in again["msg"]
    assert command(again["hint"], "sql-skip") == command(error["hint"], "sql-skip")
    paste(cluster, command(error["hint"], "sql-skip", "--whole-transaction"))
    paste(cluster, commands(error["hint"])[-1])
    cluster.wait_synced(ODD_NAME)
    (warning,) = warnings(cluster, ODD_NAME)
    assert "skipped the changes to 1 row of `d`.`u` and 50 rows of `d`.`t`" in warning
    assert warning in cluster.worker.log()
    paste(cluster, re.search(r"`(check-data .*)`", warning)[1])
    assert_same(source, target)


def create_with_collations(source, target):
    for server, collation in (source, "utf8mb4_bin"), (target, "utf8mb4_general_ci"):
        server.sql("CREATE DATABASE d",
                   f"CREATE TABLE d.t (k VARCHAR(9) COLLATE {collation} PRIMARY KEY, v INT)")


def assert_names_the_collation(hint):
    assert "utf8mb4_bin" in hint and "utf8mb4_general_ci" in hint and "`k`" in hint
    assert not re.search("--overwrite|on-duplicate|ignore", hint)


def test_a_collision_under_the_targets_collation_names_it(cluster, source, target):
    create_with_collations(source, target)
    cluster.replicate(source, target)
    target.sql("INSERT INTO d.t VALUES ('a', 0)")
    source.sql("INSERT INTO d.t VALUES ('a', 1)")
    hint = cluster.wait_error()["hint"]
    assert "utf8mb4_bin" not in hint, "the target has that very row"
    paste(cluster, command(hint, "resume-task", "--overwrite"))
    cluster.wait_synced()

    source.sql("INSERT INTO d.t VALUES ('b', 2), ('B', 3)")
    assert_names_the_collation(cluster.wait_error()["hint"])
    cluster.dmctl("resume-task", "--overwrite", "test")
    cluster.wait_synced()
    assert "overwrote rows of `d`.`t`, which may delete another row" in warnings(cluster)[-1]

    source.sql("INSERT INTO d.t VALUES ('A', 4)")
    hint = cluster.wait_error()["hint"]
    assert_names_the_collation(hint)
    target.sql("ALTER TABLE d.t MODIFY k VARCHAR(9) COLLATE utf8mb4_bin")
    paste(cluster, commands(hint)[0])
    cluster.wait_synced()
    assert target.sql("SELECT k, v FROM d.t ORDER BY v") == [("a", 1), ("B", 3), ("A", 4)]


def test_a_collision_in_the_copy_names_the_collation(cluster, source, target):
    create_with_collations(source, target)
    source.sql("INSERT INTO d.t VALUES ('a', 1), ('A', 2)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {"source-1": None}, task_mode="all",
                                 ignore_checking_items=["table_schema"]))
    cluster.wait_stage("Paused")
    (worker,) = cluster.dmctl("query-error", "test")["workers"]
    assert_names_the_collation(worker["subTaskError"][0]["load"]["hint"])
    target.sql("ALTER TABLE d.t MODIFY k VARCHAR(9) COLLATE utf8mb4_bin")
    cluster.dmctl("resume-task", "test")
    cluster.wait_synced()
    assert_same(source, target)


def test_refused_ddl_is_shown_as_sent_and_every_command_of_its_hint_runs(cluster, source, target):
    cluster.replicate(source, target, name=ODD_NAME)
    cluster.start_task(task_file(target, {"source-1": source.position()}, name="idle",
                                 block_allow_list={"l": {"do-dbs": ["none"]}}))
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, at DATE)")
    cluster.wait_synced(ODD_NAME)
    target.sql("ALTER TABLE d.t ADD age INT")
    clause = "add age int as (timestampdiff(day, '2020-01-01', convert(at, date)))"
    source.sql(f"ALTER TABLE d.t {clause}")
    error = cluster.wait_error(ODD_NAME)
    assert f"sent as [ALTER TABLE `d`.`t` {clause}]" in error["msg"]
    assert error["errorSQL"].startswith("[USE `d`; ALTER TABLE `d`.`t` ADD COLUMN `age` ")
    assert "TIMESTAMPDIFF(DAY, '2020-01-01', CONVERT(`at`, DATE))" in error["errorSQL"]

    cluster.dmctl("resume-task", "--source", "source-1")  # one of its two tasks is running
    resume, replace, skip, resume_again = commands(cluster.wait_error(ODD_NAME)["hint"])
    assert shlex.split(replace)[-1] == error["errorSQL"][1:-1]
    paste(cluster, resume)
    cluster.wait_error(ODD_NAME)
    for line in replace, skip, resume_again:
        paste(cluster, line)
    cluster.wait_synced(ODD_NAME)

    pattern = r"--sql-pattern=~(a+)+\d"
    cluster.dmctl("sql-skip", "--source=source-1", pattern, ODD_NAME)
    source.sql(f"ALTER TABLE d.t ADD {'a' * 60} INT")
    for line in commands(cluster.wait_error(ODD_NAME)["hint"])[:2]:
        paste(cluster, line)
    cluster.wait_synced(ODD_NAME)
    assert target.sql("SHOW COLUMNS FROM d.t LIKE 'aaa%'")

    for refused in (["query-status", "absent"], ["binlog", "revert", ODD_NAME, pattern],
                    ["unlock-ddl-lock", "absent"], ["operate-source", "stop", "source-1"]):
        text = cluster.refused(*refused).text
        assert "refresh-worker-tasks" not in text
        (line,) = re.findall(r"`([a-z][^`]*)`", text.replace("\\\\", "\\"))  # as JSON has it
        paste(cluster, line)


def wait_lock(cluster, awaited):
    return wait_until(lambda: next((lock for lock in cluster.dmctl("show-ddl-locks")["locks"]
                                    if len(lock["awaitedTables"]) == awaited), None),
                      f"a lock that awaits {awaited} tables")


def test_the_commands_that_end_a_lock_run_as_printed(cluster, source, target):
    merge = Merge(cluster, [source], target).create().start()
    cluster.wait_synced()
    merge.on(0, ADD)
    merge.on(1, "ALTER TABLE {} ADD other INT")
    unlock, resume = commands(cluster.wait_error()["hint"])[:2]
    assert shlex.split(unlock) == ["unlock-ddl-lock", LOCK]
    paste(cluster, unlock)
    paste(cluster, resume)

    lock = wait_until(lambda: next((lock for lock in cluster.dmctl("show-ddl-locks")["locks"]
                                    if "other" in lock["DDLs"][0]), None), "the next lock")
    paste(cluster, command(lock["waitsFor"], "unlock-ddl-lock"))
    assert [row[0] for row in target.sql("SHOW COLUMNS FROM shop.part")] == [
        "id", "n", "extra", "other"]

    merge.on(1, "ALTER TABLE {} ADD INDEX (n)", "DROP TABLE {}")
    wait_until(merge.warnings, "the shard to be dropped")
    (give_up,) = commands(wait_lock(cluster, 1)["waitsFor"])
    paste(cluster, give_up)
    cluster.wait_synced()


def test_a_lock_cannot_be_taken_while_its_statement_runs(cluster, source, target):
    merge = Merge(cluster, [source], target).create().start()
    cluster.wait_synced()
    with target.connect() as reader:
        reader.cursor().execute("BEGIN")
        reader.cursor().execute("SELECT * FROM shop.part")
        merge.on_all(ADD, "UPDATE {} SET extra = 1")
        wait_until(lambda: target.sql("SELECT id FROM information_schema.processlist"
                                      " WHERE info LIKE 'ALTER TABLE%'"), "the ALTER to start")
        cluster.worker.send(signal.SIGSTOP)
        for flags in [["--action=skip"], ["--force-remove"]]:
            assert f"lock {LOCK} is resolving" in cluster.refused("unlock-ddl-lock", *flags,
                                                                  LOCK)["msg"]
        cluster.worker.send(signal.SIGCONT)
    merge.assert_merged()
    assert len(alters_run(target)) == 1
