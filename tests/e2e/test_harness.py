"""The harness can fail: its judge sees each kind of difference, and its watch each kind of end."""
import signal
import sys
from pathlib import Path

import pytest

from harness import ROOT, Program, differences, table_differences, wait_until
from harness.flavors import FLAVORS
from harness.process import run

DIFFERING = sorted((ROOT / "tests/checker-cases").glob("differs-*.sql"))


@pytest.mark.parametrize("case", DIFFERING, ids=lambda path: path.stem)
def test_judge_sees_differing_rows(source, case):
    source.sql("CREATE DATABASE d")
    source.run_script(case, "d")
    assert table_differences(source, "d.s", source, "d.t", definitions=False)
    assert not table_differences(source, "d.s", source, "d.s")


@pytest.mark.mysql
@pytest.mark.parametrize("kind, ours, theirs", [
    ("DOUBLE", "0e0", "-0e0"),
    ("DOUBLE", "0.3e0", "0.1e0 + 0.2e0"),
    ("JSON", "JSON_OBJECT('a', JSON_ARRAY(1.5))", "JSON_OBJECT('a', JSON_ARRAY(1.5e0))"),
    ("JSON", "CAST(DATE'2031-05-06' AS JSON)", "'\"2031-05-06\"'"),
    ("JSON", "NULL", "'null'"),
    ("TIMESTAMP", "'2023-11-05 05:20:00+00:00'", "'2023-11-05 06:20:00+00:00'"),
    ("POINT", "POINT(1, 2)", "ST_SRID(POINT(1, 2), 3857)"),
    ("BLOB", "REPEAT('a', 99)", "CONCAT(REPEAT('a', 98), 'b')"),
])
def test_judge_sees_values_that_print_alike(target, kind, ours, theirs):
    first = "'[1]'" if kind == "JSON" else ours
    target.sql("CREATE DATABASE d", f"CREATE TABLE d.s (v {kind})", "CREATE TABLE d.t LIKE d.s",
               f"INSERT INTO d.s VALUES ({first}), ({ours})",
               f"INSERT INTO d.t VALUES ({first}), ({theirs})")
    assert table_differences(target, "d.s", target, "d.t")


@pytest.mark.parametrize("change", [
    "ALTER TABLE d.t MODIFY v BIGINT", "ALTER TABLE d.t MODIFY v INT FIRST",
    "ALTER TABLE d.t ALTER v SET DEFAULT 1", "ALTER TABLE d.t ADD KEY (v)",
    "ALTER TABLE d.t ADD w INT", "ALTER TABLE d.t DROP v", "DROP TABLE d.t",
    "CREATE TABLE d.T (k INT)", "INSERT INTO d.t SELECT * FROM d.t",
])
def test_judge_sees_a_changed_target(source, target, change):
    for server in source, target:
        server.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT, v INT, ts TIMESTAMP NULL)",
                   "SET time_zone = '+00:00'", "INSERT INTO d.t VALUES (1, 2, '2030-01-01')")
    assert not differences(source, target)
    target.sql(change)
    assert differences(source, target)


def test_clean_undoes_what_a_test_did(source):
    limit = source.value("SELECT @@max_connections")
    pid = source.pid
    source.sql("CREATE DATABASE d", "SET GLOBAL max_connections = 77", "CREATE USER extra")
    source.clean()
    assert (source.databases(), source.value("SELECT @@max_connections")) == ([], limit)
    assert not source.sql("SELECT 1 FROM mysql.user WHERE user = 'extra'") and source.pid == pid


def test_the_pool_lends_a_server_again_only_if_it_is_as_new(server_pool):
    with server_pool.lease("mariadb") as first:
        first.sql("CREATE DATABASE d")
    with server_pool.lease("mariadb") as second:
        assert second.databases() == []
        second.sql("CHANGE MASTER TO master_host = '127.0.0.1'")
    assert not second.is_running() and (first is second or first.is_running())


@pytest.mark.long
@pytest.mark.parametrize("flavor", FLAVORS)
def test_server_keeps_commits_through_a_kill(new_server, flavor):
    server = new_server(flavor)
    server.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT)", "INSERT INTO d.t VALUES (7)")
    gtid = server.position().gtid
    server.restart()
    assert (server.sql("SELECT * FROM d.t"), server.position().gtid) == ([(7,)], gtid)


@pytest.mark.parametrize("script, complaint", [
    ("exit 0", "exited with 0"),
    ("kill -9 $$", "exited with -9"),
    ("echo '==1==ERROR: AddressSanitizer: heap-use-after-free'; exit 66", "heap-use-after-free"),
])
def test_watch_sees_a_program_end(tmp_path, script, complaint):
    program = Program("sh", ["sh", "-c", script], tmp_path).start()
    wait_until(lambda: not program.is_running(), "the script to end")
    with pytest.raises(AssertionError, match=complaint):
        program.stop()


def test_children_end_with_a_killed_parent():
    parent = run([sys.executable, "-c", "import os; from harness.process import spawn;"
                  "child = spawn(['sh', '-c', 'echo; exec sleep 600'], stdout=-1, stderr=-2);"
                  "child.stdout.readline(); print(child.pid, flush=True); os.kill(os.getpid(), 9)"],
                 check=False, cwd=Path(__file__).parent)
    assert parent.returncode == -signal.SIGKILL

    def ended():
        try:
            return "(zombie)" in Path(f"/proc/{int(parent.stdout)}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True
    wait_until(ended, "the child to end")
