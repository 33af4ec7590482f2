"""Who may reach the programs, what they keep on disk, and what they log."""
import json
import os
import pty
import re
import sqlite3
import stat
import subprocess
import threading
from pathlib import Path

import grpc
import pytest

from harness import Port, api, assert_same, source_file, task_file, wait_until
from harness.certificates import issue, make_certificates, tls_flags
from harness.files import SOURCE, TASK
from harness.process import spawn
from harness.program import BIN
from harness.proxy import Proxy
from harness.server import PASSWORD

TABLE = "CREATE DATABASE db", "CREATE TABLE db.t (id INT PRIMARY KEY)"
REMEDY = "needs mutual TLS (--ssl-ca, --ssl-cert and --ssl-key) or --insecure"


def as_if_remote(address):
    """The programs do not take this spelling for loopback, yet no packet leaves the machine."""
    host, port = address.split(":")
    return f"[::ffff:{host}]:{port}"


def everywhere(address):
    return address.replace("127.0.0.1", "0.0.0.0")


def files_to_run(cluster, source, target):
    return (cluster.write("task.yaml", task_file(target, {SOURCE: None}, task_mode="all")),
            cluster.write("source.yaml", source_file(source)))


def audit_lines(program):
    return re.findall(r"\[AUDIT\] (.*)", program.log())


def test_other_addresses_are_refused_without_tls_or_insecure(source, target, idle_cluster):
    cluster = idle_cluster
    own = cluster.master.address
    settings = cluster.write("master.toml", f'master-addr = ":{cluster.master.port.number}"')
    for program, *words in (
            ("dm-master", "--master-addr", everywhere(own)),
            ("dm-master", "--config", settings),
            ("dm-worker", "--worker-addr", everywhere(own), "--join", own),
            ("dm-worker", "--worker-addr", "127.0.0.1:0", "--join", as_if_remote(own)),
            ("dmctl", "--master-addr", f"{own},{as_if_remote(own)}", "query-status"),
            ("dmctl", "run", *files_to_run(cluster, source, target), "--master-addr",
             everywhere(own))):
        reply = cluster.run(program, *words)
        assert reply.status != 0 and REMEDY in reply.text, words
    assert not (cluster.folder / f"sluice-{TASK}").exists()


def test_insecure_is_asked_of_each_program_that_leaves_loopback(idle_cluster):
    cluster = idle_cluster
    cluster.master.start()
    remote = as_if_remote(cluster.master.address)
    assert cluster.run("dmctl", "--master-addr", remote, "--insecure", "query-status")["result"]

    port = Port()
    worker = cluster.background("dm-worker", "--worker-addr", as_if_remote(port.address),
                                "--join", remote, "--name", "far", "--insecure")
    wait_until(lambda: "dm-master will not connect to" in worker.log(), "the master's refusal")
    assert REMEDY in worker.log() and "anyone who can reach" in worker.log()
    cluster.master.argv += ["--config", cluster.write("master.toml", "insecure = true")]
    cluster.master.restart()
    wait_until(lambda: "joined the master" in worker.log(), "the worker to join")
    assert "insecure = true" in cluster.dmctl("config", "worker", "far")["cfg"]
    port.close()


@pytest.fixture
def guarded(idle_cluster):
    """A master on every interface, with mutual TLS from its file. dmctl.toml is let in."""
    cluster = idle_cluster
    make_certificates(cluster.folder)
    keys = 'ssl-ca = "ca.pem"\nssl-cert = "{0}.pem"\nssl-key = "{0}.key"\n'.format
    cluster.write("dmctl.toml", keys("client"))
    settings = keys("server") + 'cert-allowed-cn = ["server", "client"]\nlog-level = "warn"'
    cluster.master.argv += ["--master-addr", everywhere(cluster.master.address),
                            "--config", cluster.write("master.toml", settings)]
    cluster.master.start()
    return cluster


@pytest.mark.tsan
def test_replicates_over_mutual_tls_and_logs_who_changed_what(source, target, guarded):
    def dmctl(*words, **options):
        return guarded.dmctl("--config", "dmctl.toml", *words, **options)

    worker = guarded.add_worker(*tls_flags("server"), "--cert-allowed-cn", "server")
    wait_until(lambda: "joined the master" in worker.log(), "the worker to join")
    task, source_path = files_to_run(guarded, source, target)
    source.sql(*TABLE, "INSERT INTO db.t VALUES (1)")
    dmctl("operate-source", "create", source_path)
    dmctl("start-task", task)
    dmctl("wait-synced", TASK)
    dmctl("sql-replace", "-w", SOURCE, "--sql-pattern", "~ADD", TASK, "ALTER TABLE db.t ADD n INT")
    source.sql("ALTER TABLE db.t ADD n INT", "INSERT INTO db.t VALUES (2, 2)")
    dmctl("wait-synced", TASK)
    assert_same(source, target, ["db"])
    dmctl("query-status")
    dmctl("binlog", "list", TASK)
    dmctl("pause-task", "absent", check=False)

    caller = r'(\w+) by "client" at ipv[46]:\S+: (.*)'
    joined, *later = audit_lines(guarded.master)
    commands = [line for line in later if not line.startswith('Heartbeat by "server"')]
    assert joined.startswith('Heartbeat by "server"') and worker.address in joined
    assert re.search(f'Assign by "server".*task {TASK} on {SOURCE}', worker.log())
    lines = [re.fullmatch(caller, line).groups() for line in commands]
    assert [(method, text) for method, text in lines[1::2]] == [
        ("OperateSource", "done"), ("StartTask", "done"), ("HandleSQLs", "done"),
        ("OperateTask", "failed")]
    for (_, text), part in zip(lines[::2], (f"source {SOURCE}", f"task {TASK}",
                                            "ALTER TABLE db.t ADD n INT", '"op": "Pause"')):
        assert part in text
    assert any('by "server"' in line and "ADD n INT" in line for line in audit_lines(worker))


def test_a_client_without_the_right_certificate_is_refused(guarded):
    folder, address = guarded.folder, guarded.master.address
    issue(folder, "guest")
    (folder / "other").mkdir()
    make_certificates(folder / "other")  # the allowed names, from another authority

    def credentials(name=None):
        own = [(folder / f"{name}.{kind}").read_bytes() for kind in ("key", "pem") if name]
        return grpc.ssl_channel_credentials((folder / "ca.pem").read_bytes(), *own)

    for given, code in ((None, "UNAVAILABLE"), (credentials(), "UNAVAILABLE"),
                        (credentials("other/client"), "UNAVAILABLE"),
                        (credentials("guest"), "PERMISSION_DENIED")):
        with pytest.raises(grpc.RpcError) as refusal:
            api.call(address, "OperateTask", given, op="Stop", name=TASK)
        assert refusal.value.code().name == code
    assert not audit_lines(guarded.master) and '"guest"' in guarded.master.log()
    assert api.call(address, "QueryStatus", credentials("client")).result

    for flags, text in (([], "if it uses TLS, give --ssl-ca"),
                        (["--insecure"], "cannot reach"),
                        (tls_flags("guest"), "not in cert-allowed-cn"),
                        (tls_flags("other/client"), "trust the other's authority"),
                        (tls_flags("client", "stranger"), "certificate verify failed"),
                        ([*tls_flags("client"), "--cert-allowed-cn", "x"], 'is for "server"')):
        assert text in guarded.refused(*flags, "query-status").text, flags
    shell = guarded.dmctl(*tls_flags("client"), stdin="query-status\nconfig master dm-master\n")
    assert shell.stdout.count('"result": true') == 2
    assert r'cert-allowed-cn = [\"server\", \"client\"]' in shell.stdout


def test_the_master_calls_no_worker_whose_certificate_is_for_another_host(guarded):
    (guarded.folder / "moved").mkdir()
    issue(guarded.folder / "moved", "server", "../ca", host="DNS:elsewhere.invalid")
    worker = guarded.add_worker(*tls_flags("moved/server"))
    wait_until(lambda: f"cannot reach {worker.address}" in worker.log(), "the master's refusal")
    assert "joined the master" not in worker.log()


def test_masters_share_the_default_key_and_forward_over_tls(source, new_cluster, shared_etcd):
    cluster = new_cluster(shared_etcd.urls)
    make_certificates(cluster.folder)
    cluster.master.argv += tls_flags("server")
    leader = cluster.master.start()
    worker = cluster.add_worker(*tls_flags("server"))
    wait_until(lambda: "joined the master" in worker.log(), "the worker to join")
    follower = cluster.add_master(*tls_flags("server"))

    def ask_follower(*words):
        return cluster.run("dmctl", "--master-addr", follower.address, *tls_flags("client"), *words)

    path = cluster.write("source.yaml", source_file(source))
    assert ask_follower("operate-source", "create", path).status == 0
    assert 'OperateSource by "client"' in audit_lines(follower)[0]
    assert 'OperateSource by "server"' in audit_lines(leader)[-1]
    leader.stop()
    wait_until(lambda: str(source.port) in ask_follower("config", "source", SOURCE).stdout,
               "the new leader to read the source")


def test_unusable_tls_settings_are_named(idle_cluster):
    make_certificates(idle_cluster.folder)
    good = tls_flags("server")
    for flags, text in ((["--cert-allowed-cn", "a"], "cert-allowed-cn needs mutual TLS"),
                        (good[:4], "needs all of ssl-ca, ssl-cert and ssl-key"),
                        ([*good, "--ssl-ca", "absent"], "ssl-ca: open absent"),
                        ([*good, "--ssl-ca", "ca.key"], "ca.key holds no PEM certificate"),
                        ([*good, "--ssl-key", "ca.pem"], "ca.pem holds no PEM key"),
                        ([*good, "--ssl-key", "client.key"], "is not the key of ssl-cert")):
        reply = idle_cluster.run("dm-master", "--master-addr", idle_cluster.master.address, *flags)
        assert reply.status == 2 and text in reply.text, flags


def test_run_hands_tls_to_its_children(source, target, idle_cluster):
    cluster = idle_cluster
    make_certificates(cluster.folder)
    source.sql(*TABLE, "INSERT INTO db.t VALUES (1)")
    running = cluster.background("dmctl", "run", *files_to_run(cluster, source, target),
                                 "--master-addr", everywhere(cluster.master.address),
                                 *tls_flags("server"))
    wait_until(lambda: running.check() or "has started" in running.log(), "the task to start")
    cluster.refused("query-status")
    cluster.dmctl(*tls_flags("client"), "wait-synced", TASK)
    assert_same(source, target, ["db"])


@pytest.mark.embedded
def test_nothing_on_disk_gives_a_password_away(source, target, idle_cluster):
    cluster = idle_cluster
    folders = cluster.folder / "master", cluster.folder / "worker-1-relay"
    for folder in folders:
        folder.mkdir()
        folder.chmod(0o755)
    cluster.start().replicate(source, target)
    source.sql(*TABLE)
    cluster.wait_synced()
    cluster.master.kill()
    for path in (path for folder in folders for path in (folder, *folder.rglob("*"))):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        # Nor the key's name, after which a password could stand in some other form.
        for text in PASSWORD, "password:":
            assert path.is_dir() or text.encode() not in path.read_bytes(), path
    store = sqlite3.connect(folders[0] / "master.db")
    assert store.execute("SELECT 1 FROM entry WHERE key LIKE 'source/%'").fetchall()
    store.close()

    wrong = cluster.write("wrong.key", "5a" * 32)
    reply = cluster.run("dm-master", *cluster.master.argv[1:], "--secret-key-path", wrong)
    assert reply.status == 1 and "wrong.key does not open" in reply.text
    moved = (folders[0] / "secret.key").rename(cluster.folder / "moved.key")
    cluster.master.argv += ["--secret-key-path", moved]
    cluster.master.start()
    cluster.worker.restart()
    source.sql("INSERT INTO db.t VALUES (1)")
    cluster.wait_synced()
    assert_same(source, target, ["db"])


@pytest.mark.embedded
def test_a_shared_directory_is_left_open_with_a_warning(idle_cluster):
    folder = idle_cluster.folder / "master"
    (folder / "website").mkdir(parents=True)
    for path in folder, folder / "website":
        path.chmod(0o755)
    idle_cluster.master.start()
    assert "open to other users" in idle_cluster.master.log()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o755
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*.*")} == {0o600}


def test_requests_past_the_limits_are_refused(idle_cluster):
    address = idle_cluster.master.start().address
    with pytest.raises(grpc.RpcError) as refusal:
        api.call(address, "StartTask", task="#" * (16 << 20))
    assert refusal.value.code().name == "RESOURCE_EXHAUSTED"
    reply = api.call(address, "StartTask", task="#" * (3 << 20))
    assert not reply.result and "limit" in reply.msg
    api.call(address, "HandleSQLs", args=["SELECT 1"] * 100_000)
    assert max(map(len, audit_lines(idle_cluster.master))) < 17 << 10
    assert idle_cluster.dmctl("query-status")["result"]


def test_a_call_is_refused_before_its_request_is_read(idle_cluster):
    over = threading.Event()

    def never_sent():
        over.wait()
        yield b""

    with grpc.insecure_channel(idle_cluster.master.start().address,
                               [("grpc.enable_http_proxy", 0)]) as channel:
        with pytest.raises(grpc.RpcError) as refusal:
            channel.stream_unary("/pb.Master/Absent")(never_sent(), timeout=30)
        over.set()
    assert refusal.value.code().name == "UNIMPLEMENTED"


def test_encrypt_keeps_its_password_out_of_sight(source, cluster):
    def works(sealed):
        document = source_file(source)
        document["from"]["password"] = sealed
        cluster.dmctl("operate-source", "update", cluster.write("sealed.yaml", document))

    cluster.create_source(source)
    works(cluster.dmctl("encrypt", stdin=f"{PASSWORD}\r\n")["ciphertext"])
    works(cluster.run("dmctl", "-encrypt", "-", stdin=PASSWORD).stdout.strip())
    assert "stdin has no password" in cluster.refused("encrypt").text

    ours, theirs = pty.openpty()
    command = [BIN / "dmctl", "--master-addr", cluster.master.address, "encrypt"]
    with spawn(command, stdin=theirs, stdout=subprocess.PIPE, stderr=theirs) as asking:
        assert b"Password" in os.read(ours, 100)
        os.write(ours, f"{PASSWORD}\n".encode())
        works(json.load(asking.stdout)["ciphertext"])
    assert PASSWORD.encode() not in os.read(ours, 100)
    os.close(ours)
    os.close(theirs)

    with Proxy(cluster.master.port.number) as proxy, proxy.holding(b"") as held:
        waiting = cluster.background("dmctl", "--master-addr", f"{proxy.host}:{proxy.port}",
                                     "encrypt", PASSWORD)
        wait_until(held.is_set, "the call")
        words = Path(f"/proc/{waiting.pid}/cmdline").read_text()
        waiting.discard()
    assert "encrypt" in words and PASSWORD not in words
