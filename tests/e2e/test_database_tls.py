"""How the connections to the databases are protected: security.mode, host names and pins."""
import contextlib
import hashlib
import shlex
import socket
import ssl
import threading
from types import SimpleNamespace

import pytest
import yaml

from harness import assert_same, source_file, task_file
from harness.certificates import issue, make_certificates
from harness.files import SOURCE
from harness.postgres import Postgres
from harness.process import HOST, run
from harness.server import PASSWORD, USER

TABLE = "CREATE DATABASE db", "CREATE TABLE db.t (id INT PRIMARY KEY)"


def fingerprint(path):
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(path.read_text())).hexdigest()


def server_flags(folder, name="server"):
    return [f"--ssl-cert={folder}/{name}.pem", f"--ssl-key={folder}/{name}.key",
            f"--ssl-ca={folder}/ca.pem"]


def check(cluster, target, security, host=HOST):
    task = task_file(target, {SOURCE: None}, task_mode="all")
    task["target-database"].update(host=host, security=security)
    return cluster.dmctl("check-task", cluster.write("task.yaml", task), check=False)


def url(server, options=""):
    return f"mysql://{USER}:{PASSWORD}@{HOST}:{server.port}{options}"


@contextlib.contextmanager
def server_without_tls(plugin):
    """It greets each client and asks for that plugin. Its `heard` is all that they sent."""
    def packet(number, body):
        return len(body).to_bytes(3, "little") + bytes([number]) + body

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.sendall(packet(0, greeting))
                    if login := client.recv(4096):
                        mock.heard += login
                        client.sendall(packet(2, b"\xfe" + plugin + b"\0" + b"s" * 20 + b"\0"))
                        mock.heard += client.recv(4096)

    greeting = (b"\x0a8.0.33\0\1\0\0\0ssssssss\0\xff\xf7\x2d\2\0\x0f\0\x15" + bytes(10) +
                b"s" * 12 + b"\0" + plugin + b"\0")
    with socket.create_server((HOST, 0)) as listener:
        mock = SimpleNamespace(host=HOST, port=listener.getsockname()[1], heard=b"")
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield mock
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()


def test_each_mode_checks_what_it_says_and_the_precheck_tells(source, new_server, cluster):
    folder = cluster.folder
    make_certificates(folder)
    issue(folder, "db", host="DNS:localhost")
    target = new_server(flags=server_flags(folder, "db"))
    cluster.create_source(source)
    ca = {"ssl-ca": f"{folder}/ca.pem"}
    pin = {"cert-fingerprints": [fingerprint(folder / "db.pem")]}

    for security, refusal in (
            (ca, f"does not name the host {HOST}"),
            ({**pin, "mode": "VERIFY_IDENTITY"}, "does not name the host"),
            ({**ca, "cert-allowed-cn": ["other"]}, "not in cert-allowed-cn"),
            ({"ssl-ca": f"{folder}/stranger.pem", "mode": "VERIFY_CA"}, "does not vouch"),
            ({"cert-fingerprints": [fingerprint(folder / "server.pem")]},
             f"{fingerprint(folder / 'db.pem')}, which is not in cert-fingerprints"),
            ({"mode": "VERIFY_CA"}, "needs ssl-ca or cert-fingerprints")):
        reply = check(cluster, target, security)
        assert reply.status == 1 and refusal in reply["msg"], security

    for security, host, protection in (
            ({}, HOST, "clear text, on loopback"),
            ({**ca, "mode": "DISABLED"}, HOST, "clear text, on loopback"),
            ({"mode": "preferred"}, HOST, "TLSv1.3, but the server is not verified"),
            ({"mode": "REQUIRED"}, HOST, "TLSv1.3, but the server is not verified"),
            ({**ca, "mode": "verify-ca"}, HOST, "that ssl-ca vouches for"),
            ({**ca, "cert-allowed-cn": ["db"]}, HOST, "whose name is in cert-allowed-cn"),
            (ca, "localhost", "vouches for; the host name is checked"),
            (pin, HOST, "with a pinned certificate")):
        reply = check(cluster, target, security, host)
        assert reply.status == 0, reply
        of_target, of_source = reply["connections"]
        assert of_target.startswith(f"target at {host}:") and of_target.endswith(protection)
        assert of_source == f"source {SOURCE} at {HOST}:{source.port}: clear text, on loopback"


def test_a_server_without_tls_is_refused_before_the_login(source, cluster):
    make_certificates(cluster.folder)
    cluster.create_source(source)
    for security in {"ssl-ca": f"{cluster.folder}/ca.pem"}, {"mode": "REQUIRED"}:
        with server_without_tls(b"mysql_native_password") as server:
            reply = check(cluster, server, security)
        assert server.heard == b""
        assert "does not offer TLS" in reply["msg"] and "security.mode to DISABLED" in reply["msg"]
    for plugin in b"mysql_clear_password", b"dialog":
        with server_without_tls(plugin) as server:
            assert check(cluster, server, {}).status == 1
        assert PASSWORD.encode() not in server.heard


def test_init_writes_a_verified_mode(idle_cluster, new_server, monkeypatch):
    cluster, folder = idle_cluster, idle_cluster.folder
    make_certificates(folder)
    issue(folder, "db", host="DNS:elsewhere.invalid")
    source = new_server(flags=server_flags(folder, "db"))
    target = new_server(flags=server_flags(folder))
    source.sql(*TABLE, "INSERT INTO db.t VALUES (1)")
    monkeypatch.setenv("SSL_CERT_FILE", f"{folder}/ca.pem")  # it stands for a public authority

    reply = cluster.run("dmctl", "init", "--from", url(source), "--to", url(target))
    task, source_config = (yaml.safe_load((folder / name).read_text()) for name in reply["files"])
    assert source_config["from"].get("security") == {
        "mode": "VERIFY_CA", "cert-fingerprints": [fingerprint(folder / "db.pem")]}
    assert task["target-database"]["security"] == {
        "mode": "VERIFY_IDENTITY", "ssl-ca": f"{folder}/ca.pem"}
    assert "pinned certificate" in reply["connections"][1]
    command = [*shlex.split(reply["next"]), "--until-synced"]
    assert cluster.run(*command).status == 0
    assert_same(source, target)

    said = cluster.run("dmctl", "init", "--from", url(source, "?ssl-mode=disabled"),
                       "--to", url(target), "--dir", "plain")
    assert "mode: DISABLED" in (folder / said["files"][1]).read_text()

    source_config["from"]["port"] = target.port  # another server answers at the source's address
    cluster.write("source.yaml", source_config)
    assert "not in cert-fingerprints" in cluster.run(*command).text


def test_a_task_that_its_security_has_stopped_goes_on_once_updated(new_server, cluster):
    folder = cluster.folder
    make_certificates(folder)
    source, target = (new_server(flags=server_flags(folder)) for _ in range(2))
    task = task_file(target, {SOURCE: source.position()})

    def pinning(name):
        document = source_file(source)
        document["from"]["security"] = task["target-database"]["security"] = {
            "cert-fingerprints": [fingerprint(folder / f"{name}.pem")]}
        return cluster.write("source.yaml", document), cluster.write("task.yaml", task)

    source_path, task_path = pinning("server")
    cluster.dmctl("operate-source", "create", source_path)
    cluster.dmctl("start-task", task_path)
    source.sql(*TABLE)
    cluster.wait_synced()

    issue(folder, "renewed")
    for server in source, target:
        server.flags = server_flags(folder, "renewed")
        server.restart()
    source.sql("INSERT INTO db.t VALUES (1)")
    assert "not in cert-fingerprints" in str(cluster.wait_stage("Paused")["result"])
    pinning("renewed")
    cluster.dmctl("operate-source", "update", source_path)
    cluster.dmctl("update-task", task_path)
    cluster.dmctl("resume-task", task["name"], check=False)  # the update may have done that
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.long
def test_a_server_with_only_tls_1_1_is_reached_once_the_mode_allows(new_server, target, cluster):
    folder = cluster.folder
    # 5.7's own TLS library reads only RSA keys, in their old form.
    run(["openssl", "genrsa", "-traditional", "-out", "ca.key", "2048"], cwd=folder)
    run(["openssl", "req", "-x509", "-key", "ca.key", "-subj", "/CN=old", "-out", "ca.pem"],
        cwd=folder)
    source = new_server("5.7", flags=[*server_flags(folder, "ca"), "--tls-version=TLSv1.1"])
    assert source.value("SELECT @@have_ssl") == "YES"
    source.sql(*TABLE, "INSERT INTO db.t VALUES (1)")

    def operate(verb, mode):
        document = source_file(source)
        document["from"]["security"] = {"mode": mode}
        return cluster.dmctl("operate-source", verb, cluster.write("source.yaml", document),
                             check=False)

    assert "TLS 1.2 or later" in operate("create", "REQUIRED").text
    assert operate("create", "PREFERRED").status == 0
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
    cluster.wait_synced()
    assert operate("update", "DISABLED").status == 0
    source.sql("INSERT INTO db.t VALUES (2)")
    cluster.wait_synced()
    assert_same(source, target)


@pytest.mark.long
def test_postgresql_has_the_same_modes(idle_cluster, source, server_stack):
    postgres = server_stack.enter_context(Postgres())
    source.sql(*TABLE)
    postgres.sql("CREATE SCHEMA db; CREATE TABLE db.t (id int PRIMARY KEY)")
    source_path = idle_cluster.write("source.yaml", source_file(source))
    for mode, status in ("DISABLED", 0), ("PREFERRED", 0), ("REQUIRED", 2):
        task = task_file(postgres, {SOURCE: None}, check_data={"postgres-database": "postgres"})
        task["target-database"]["security"] = {"mode": mode}
        reply = idle_cluster.run("dmctl", "check-data", idle_cluster.write("task.yaml", task),
                                 source_path)
        assert (reply.status, "needs DISABLED" in reply.text) == (status, bool(status)), reply
