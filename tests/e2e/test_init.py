"""dmctl init: the files that it writes are run as they are."""
import os
import pty
import select
import shlex
import socket
import stat
import termios
import urllib.parse
from pathlib import Path

import pytest
import yaml

from harness import assert_same, wait_until
from harness.certificates import make_certificates
from harness.process import HOST, kill_group, spawn
from harness.program import BIN, environment
from harness.server import PASSWORD, USER, quote


def url(server, database="", password=PASSWORD, user=USER):
    account = user if password is None else f"{user}:{password}"
    return f"mysql://{account}@{HOST}:{server.port}/{urllib.parse.quote(database, safe='')}"


def init(cluster, sources, target, *flags):
    return cluster.run("dmctl", "init", *(f"--from={each}" for each in sources), "--to", target,
                       *flags)


def run_as_told(cluster, reply):
    assert reply.status == 0, reply
    done = cluster.run(*shlex.split(reply["next"]), "--until-synced")
    assert done.status == 0 and "no effect" not in done.text, done


def fill(server, database, key=1):
    table = quote(database, "t")
    server.sql(f"CREATE DATABASE {quote(database)}", f"CREATE TABLE {table} (k INT PRIMARY KEY)",
               f"INSERT INTO {table} VALUES ({key})")


def files_in(cluster):
    return sorted(path.name for path in cluster.folder.glob("**/*.yaml"))


def test_a_whole_server(idle_cluster, source, target):
    fill(source, "shop")
    fill(source, 'two\n- "lines"\u2028: #')
    reply = init(idle_cluster, [url(source)], url(target), "--dir", "my job")
    assert reply["files"] == ["my job/task.yaml", "my job/source.yaml"] and not reply["warnings"]
    assert reply["plan"]["sources"][0]["tableCount"] == 2 and "The task can start" in reply.stderr
    paths = [idle_cluster.folder / name for name in reply["files"]]
    texts = [path.read_text() for path in paths]
    assert all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in paths)
    assert PASSWORD not in "".join(texts) and '#   - "shop"  # 1 table' in texts[0]
    fill(source, "later")
    run_as_told(idle_cluster, reply)
    assert_same(source, target)

    paths[0].unlink()
    again = init(idle_cluster, [url(source)], url(target), "--dir", "my job")
    assert again.status == 1 and "my job/source.yaml exists" in again["msg"]
    assert not paths[0].exists() and paths[1].read_text() == texts[1]
    warnings = "\n".join(init(idle_cluster, [url(source)], url(target))["warnings"])
    assert "`shop` has tables" in warnings and 'progress of a task "migration"' in warnings


def test_two_databases_merged_by_their_exact_names(idle_cluster, source, second_source, target):
    for key, name in enumerate(("~a*[?]", "~A*[?]", "~ab")):
        fill(source, name, key)
    fill(second_source, "shop", 7)
    (idle_cluster.folder / "secret").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    sources = [url(source, "~a*[?]"), url(second_source, "shop", None) + "?password-file=secret"]
    reply = init(idle_cluster, sources, url(target, "whole"))
    task = yaml.safe_load((idle_cluster.folder / "task.yaml").read_text())
    assert (task["name"], task["shard-mode"]) == ("whole", "pessimistic")
    run_as_told(idle_cluster, reply)
    assert target.sql("SELECT k FROM whole.t ORDER BY k") == [(0,), (7,)]
    assert set(target.databases()) - {"dm_meta"} == {"whole"}


def test_mistakes_write_nothing(idle_cluster, source, target):
    fill(source, "shop")
    for sources, to, flags, text in (
            ([], url(target), [], "--from is missing"),
            ([url(source)], url(target), ["--to", url(target)], "one --to"),
            ([url(source)], url(target, "new"), [], "each --from must name one"),
            ([url(source), url(source)[3:]], url(target), [], "--from: the URL does not start"),
            ([url(source, "shp")], url(target), [], "no database `shp`"),
            ([url(source, password="wrong")], url(target), [], f"the source {USER}@"),
            ([url(source)], url(target, password=None), [], "password-file"),
            ([url(source)], url(source).replace(HOST, "localhost"), [], "the target's own server"),
            ([url(source)], url(target), ["--name", "a/b"], "name"),
            ([url(source)], url(target), ["--dir", "/dev/null/job"], "create directory")):
        reply = init(idle_cluster, sources, to, *flags)
        assert reply.status == 1 and text in reply.text, reply
    assert "unknown command" in idle_cluster.run("dmctl", url(source))["msg"]
    assert files_in(idle_cluster) == []
    assert init(idle_cluster, [url(source, "shop")], url(source, "copy")).status == 0


def test_the_process_list_shows_no_password(idle_cluster):
    with socket.create_server((HOST, 0)) as silent:
        silent.settimeout(60)
        address = f"mysql://{USER}:{PASSWORD}@{HOST}:{silent.getsockname()[1]}"
        program = idle_cluster.background("dmctl", "init", f"--from={address}", "--to", address)
        with silent.accept()[0]:
            listed = Path(f"/proc/{program.pid}/cmdline").read_text()
            program.discard()
    assert listed.count(f"mysql://{USER}:*") == 2 and PASSWORD not in listed


def test_a_terminal_is_asked_for_the_password(idle_cluster, source, target):
    screen, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    program = spawn([BIN / "dmctl", "init", "--from", url(source, password=None),
                     "--to", url(target)], stdin=terminal, stdout=terminal, stderr=terminal,
                    cwd=idle_cluster.folder, env=environment())
    shown = bytearray()

    def has_shown(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return text.encode() in shown

    try:
        wait_until(lambda: has_shown(f"Password of {USER}@{HOST}:{source.port}"), "a prompt")
        os.write(screen, f"{PASSWORD}\n".encode())
        assert program.wait(60) == 0 and termios.tcgetattr(terminal) == before
        assert has_shown("dmctl run") and not has_shown(PASSWORD)
    finally:
        kill_group(program)
        os.close(screen)
        os.close(terminal)
    assert files_in(idle_cluster) == ["source.yaml", "task.yaml"]


@pytest.mark.long
def test_a_source_with_tls_and_no_binlog(idle_cluster, new_server, target):
    folder = idle_cluster.folder
    make_certificates(folder)
    source = new_server(flags=["--skip-log-bin", f"--ssl-ca={folder}/ca.pem",
                               f"--ssl-cert={folder}/server.pem", f"--ssl-key={folder}/server.key"])
    fill(source, "shop")
    password = "a,b@c/d\t\"\\é#"
    source.sql(f"CREATE USER odd@'{HOST}' IDENTIFIED BY %s REQUIRE X509", args=[password])
    source.sql(f"GRANT ALL ON *.* TO odd@'{HOST}'")
    address = url(source, "shop", password, "odd") + "?ssl-cert=client.pem&ssl-key=client.key"
    assert init(idle_cluster, [address + "&ssl-ca=stranger.pem"], url(target)).status == 1
    reply = init(idle_cluster, [address + "&ssl-ca=ca.pem"], url(target))
    assert "keeps no binlog" in reply["warnings"][0]
    run_as_told(idle_cluster, reply)
    assert_same(source, target)
