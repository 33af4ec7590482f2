"""Masters on a real etcd: elections, outages, lost replies, TLS and logins."""
import base64
import os
import signal

import pytest

from harness import Port, api, assert_same, task_file, wait_until
from harness.certificates import issue, make_certificates
from harness.files import SOURCE, TASK
from harness.process import run
from harness.program import BIN, environment
from harness.proxy import Proxy
from harness.server import PASSWORD


def replicate(cluster, source, target):
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE db", "CREATE TABLE db.log (n INT)")
    cluster.wait_synced()


def assert_row_arrives(source, target):
    """Asks no master."""
    source.sql("INSERT INTO db.log VALUES (1)")
    count = "SELECT COUNT(*) FROM db.log"
    wait_until(lambda: target.value(count) == source.value(count), "the row")


def ask(cluster, master, *args):
    return cluster.run("dmctl", "--master-addr", master.address, *args)


def wait_for_masters(cluster):
    wait_until(lambda: sum(entry["alive"] for entry in cluster.members("master").values())
               == len(cluster.masters), "the masters to join")


@pytest.mark.parametrize("program", ["master_store_test", "master_cluster_test"])
def test_unit_tests_of_the_store_pass_on_etcd(shared_etcd, program):
    run([BIN.parent / "unit" / program], env=environment({"SLUICE_ETCD": shared_etcd.urls}))


@pytest.mark.tsan
def test_any_master_serves_and_the_lead_passes_on(new_cluster, shared_etcd, source, target):
    cluster = new_cluster(shared_etcd.urls).start()
    replicate(cluster, source, target)
    assert "no other master" in cluster.refused("operate-leader", "evict").text
    first, second, third = cluster.master, cluster.add_master("--name", "b"), cluster.add_master()
    wait_for_masters(cluster)
    assert ask(cluster, second, "pause-task", TASK).status == 0
    status = api.call(third.address, "QueryStatus", name=TASK)
    assert status.workers[0].subTaskStatus[0].stage == api.messages().status__pb2.Paused
    assert second.address in ask(cluster, third, "config", "master", "b")["cfg"]

    assert "the leader is now" in ask(cluster, third, "operate-leader", "evict")["msg"]
    successor = cluster.leader()
    assert successor is not first and cluster.members("master")[first.address]["evicted"]
    successor.stop()
    last = third if successor is second else second
    assert cluster.leader() is last
    last.kill()
    cluster.dmctl("resume-task", TASK)  # with no other left, the evicted one leads
    cluster.dmctl("operate-leader", "cancel-evict")
    assert_row_arrives(source, target)

    assert "still online" in cluster.refused("offline-member", "-m", "-n", first.address).text
    cluster.dmctl("offline-member", "--master", "--name", "b")
    assert {name: (entry["alive"], entry["evicted"])
            for name, entry in cluster.members("master").items()} == {
                first.address: (True, False), third.address: (False, False)}
    assert "offline" not in first.log()


def test_deposed_leader_cannot_write(new_cluster, shared_etcd, source, target):
    """Its write is held up in the network, and reaches etcd after another has been elected."""
    with Proxy(shared_etcd.members[0].port.number) as proxy:
        cluster = new_cluster(f"http://127.0.0.1:{proxy.port}").start()
        replicate(cluster, source, target)
        wait_until(lambda: '"started"' in cluster.master.log(), "the start to be stored")
        other = cluster.add_master()
        other.kill()
        other.argv[other.argv.index("--etcd") + 1] = shared_etcd.urls
        other.start()
        with proxy.holding(b"request_txn") as held:
            pausing = cluster.background("dmctl", "--master-addr", cluster.master.address,
                                         "pause-task", TASK)
            wait_until(held.is_set, "the leader's write")
            cluster.master.send(signal.SIGSTOP)
            wait_until(lambda: "is the leader" in other.log(), "another leader")
            revision = shared_etcd.etcdctl("get", f"{cluster.etcd_prefix}/receipt")["kvs"]
        cluster.master.send(signal.SIGCONT)
        assert pausing.wait() == 1
        assert shared_etcd.etcdctl("get", f"{cluster.etcd_prefix}/receipt")["kvs"] == revision
        assert cluster.leader() is other and cluster.subtask()["stage"] == "Running"
        cluster.stop()


def test_lost_reply_from_etcd_neither_fails_nor_repeats_a_command(new_cluster, shared_etcd, source,
                                                                  target):
    with Proxy(shared_etcd.members[0].port.number) as proxy:
        cluster = new_cluster(f"http://127.0.0.1:{proxy.port}").start()
        wait_until(lambda: cluster.members("worker"), "the worker to join")
        for command in (lambda: cluster.create_source(source),
                        lambda: cluster.start_task(task_file(target, {SOURCE: source.position()})),
                        lambda: cluster.dmctl("pause-task", TASK)):
            proxy.arm(b"request_txn")
            command()
        assert proxy.lost_replies == 3 and cluster.subtask()["stage"] == "Paused"
        cluster.stop()
    stored = shared_etcd.etcdctl("get", "--prefix", cluster.etcd_prefix)["kvs"]
    assert not any(PASSWORD.encode() in base64.b64decode(pair["value"]) for pair in stored)


def test_export_and_import_move_a_running_set_up_to_etcd(new_cluster, shared_etcd, source, target):
    old = new_cluster().start()
    old.replicate(source, target, remove_meta=True)
    source.sql("CREATE DATABASE db", "CREATE TABLE db.log (n INT)", "INSERT INTO db.log VALUES (1)")
    old.wait_synced()
    old.dmctl("config", "export")
    new = new_cluster(shared_etcd.urls).start()
    new.dmctl("config", "import", "--path", old.folder / "configs",
              "--secret-key-path", old.folder / "master/secret.key")
    assert_row_arrives(source, target)
    old.worker.restart()
    assert "taken over" in str(old.wait_stage("Paused")["result"])
    assert_row_arrives(source, target)
    assert new.subtask()["stage"] == "Running"
    assert_same(source, target)


@pytest.mark.long
def test_import_keeps_what_was_paused_and_stopped(new_cluster, shared_etcd, source, target):
    def states(cluster):
        cluster.dmctl("config", "export")
        return (cluster.folder / "configs/state.json").read_text()

    def rows(database):
        return target.value(f"SELECT COUNT(*) FROM {database}.log")

    old = new_cluster().start()
    for source_id in SOURCE, "held", "started", "stopped":
        old.create_source(source, source_id)
    for name, source_ids in (("paused", [SOURCE]), ("aimed", [SOURCE, "stopped"]),
                             ("starved", ["held"])):
        old.start_task(task_file(target, dict.fromkeys(source_ids, source.position()), name=name,
                                 block_allow_list={"only": {"do-dbs": [name]}}),
                       "-s", source_ids[0])
        source.sql(f"CREATE DATABASE {name}", f"CREATE TABLE {name}.log (n INT)")
        old.wait_synced(name)
    old.dmctl("pause-task", "paused")
    old.dmctl("start-relay", "-s", "started")
    old.dmctl("stop-relay", "-s", "stopped")
    old.dmctl("pause-relay", "-s", "held")
    source.sql("INSERT INTO aimed.log VALUES (1)")
    old.dmctl("pause-task", "--at", "{}:{}".format(*source.position()), "aimed")
    source.sql(*(f"INSERT INTO {name}.log VALUES (2)" for name in ("paused", "aimed", "starved")))
    before = states(old)
    assert before.count("true") == 5
    old.stop()

    new = new_cluster(shared_etcd.urls).start()
    new.dmctl("config", "import", "--path", old.folder / "configs",
              "--secret-key-path", old.folder / "master/secret.key")
    assert states(new) == before
    for name in "paused", "aimed":
        new.wait_stage("Paused", name)
    assert [rows(name) for name in ("paused", "aimed", "starved")] == [0, 1, 0]
    new.dmctl("resume-relay", "-s", "held")
    for name in "paused", "aimed":
        new.dmctl("resume-task", name)
    wait_until(lambda: [rows(name) for name in ("paused", "aimed", "starved")] == [1, 2, 1],
               "all three to go on")

    for text, refusal in (('{"format": 2}', "has format 2"), ("{", "state.json"),
                          (before.replace("pauseAt", "at"), "pauseAt")):
        new.write("configs/state.json", text)
        assert refusal in new.refused("config", "import").text


@pytest.mark.long
def test_master_moves_to_etcd_in_place_and_its_worker_stays_up(new_cluster, shared_etcd, source,
                                                               target):
    """The steps of docs/operating.md."""
    cluster = new_cluster().start()
    replicate(cluster, source, target)
    cluster.dmctl("sql-skip", "-w", SOURCE, "-s", "~ADD INDEX", TASK)
    cluster.dmctl("config", "export")
    cluster.master.stop()
    assert_row_arrives(source, target)
    cluster.master.argv += ["--etcd", shared_etcd.urls, "--etcd-prefix", cluster.etcd_prefix]
    cluster.master.start()
    wait_until(lambda: cluster.members("worker"), "the worker to join")
    source.sql("INSERT INTO db.log VALUES (2)")
    cluster.dmctl("config", "import", "--secret-key-path", "master/secret.key")
    cluster.wait_synced()
    assert_same(source, target)
    assert cluster.dmctl("binlog", "list", TASK)["sources"][0]["operators"] == []


@pytest.mark.long
def test_replication_outlives_etcd(new_cluster, new_etcd, source, target):
    etcd = new_etcd(3)
    cluster = new_cluster(etcd.urls).start(masters=2)
    replicate(cluster, source, target)
    for member, command in zip(etcd.members, ["pause-task", "resume-task", "query-status"]):
        member.send(signal.SIGSTOP)
        cluster.dmctl(command, TASK)
        member.send(signal.SIGCONT)
        etcd.wait_healthy()
        wait_for_masters(cluster)

    etcd.kill()
    assert_row_arrives(source, target)
    wait_until(lambda: "etcd at" in cluster.dmctl("query-status", TASK, check=False)["msg"],
               "the leader's lease to end")
    cluster.masters[1].stop()
    cluster.masters[1].start()
    assert_row_arrives(source, target)
    etcd.start()
    cluster.dmctl("pause-task", TASK)
    assert cluster.worker.log().count("on source source-1: running") == 2


@pytest.mark.long
def test_client_goes_past_a_master_that_is_cut_off(new_cluster, shared_etcd, source, target):
    with Proxy(shared_etcd.members[0].port.number) as proxy:
        cluster = new_cluster(f"http://127.0.0.1:{proxy.port}").start()
        replicate(cluster, source, target)
        wait_until(lambda: '"started"' in cluster.master.log(), "the start to be stored")
        other = cluster.add_master()
        other.kill()
        other.argv[other.argv.index("--etcd") + 1] = shared_etcd.urls
        other.start()
        proxy.block()
        wait_until(lambda: "is the leader" in other.log(), "another leader")
        cluster.dmctl("pause-task", TASK)
        assert "finds no leader" in ask(cluster, cluster.master, "resume-task", TASK)["msg"]
        proxy.block(False)
        assert ask(cluster, cluster.master, "resume-task", TASK).status == 0
        cluster.stop()


@pytest.mark.long
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_wait_synced_and_workers_outlive_the_leader(new_cluster, shared_etcd, source, target,
                                                    fault):
    """The worker was told of the first master alone."""
    cluster = new_cluster(shared_etcd.urls).start()
    replicate(cluster, source, target)
    follower = cluster.add_master()
    wait_for_masters(cluster)
    os.kill(target.pid, signal.SIGSTOP)
    try:
        source.sql("INSERT INTO db.log VALUES (1)")
        waiting = cluster.background("dmctl", "--master-addr", follower.address,
                                     "wait-synced", TASK)
        wait_until(lambda: "Running" in waiting.log(), "the wait to begin")
        cluster.master.send(fault)
        wait_until(lambda: "is the leader" in follower.log(), "another leader")
    finally:
        os.kill(target.pid, signal.SIGCONT)
    assert waiting.wait() == 0
    cluster.master.discard()
    cluster.dmctl("pause-task", TASK)
    assert "offline" not in follower.log()


@pytest.mark.long
def test_master_with_a_taken_name_or_the_wrong_key_exits(new_cluster, shared_etcd):
    cluster = new_cluster(shared_etcd.urls).start()
    wait_until(lambda: cluster.members("worker"), "something to be stored")
    twin = cluster.add_master("--name", cluster.master.address)
    assert twin.wait() == 1 and "another --name" in twin.log()
    stranger = cluster.run("dm-master", "--master-addr=127.0.0.1:0", "--etcd", shared_etcd.urls,
                           "--etcd-prefix", cluster.etcd_prefix,
                           "--secret-key-path", cluster.write("key", "ab" * 32))
    assert stranger.status == 1 and "code=38130" in stranger.stderr
    assert cluster.leader() is cluster.master


def test_tls_and_login(new_cluster, new_etcd, tmp_path):
    make_certificates(tmp_path)
    issue(tmp_path, "nameless", subject="/O=sluice")  # with logins, the gateway wants no CN

    def tls(name, authority="ca", flags=("--etcd-ssl-ca", "--etcd-ssl-cert", "--etcd-ssl-key")):
        files = (f"{authority}.pem", f"{name}.pem", f"{name}.key")
        return [word for flag, file in zip(flags, files) for word in (flag, str(tmp_path / file))]

    etcd = new_etcd(flags=[*tls("server", flags=("--trusted-ca-file", "--cert-file", "--key-file")),
                           "--client-cert-auth", "--bcrypt-cost", "4"],
                    client_flags=tls("client", flags=("--cacert", "--cert", "--key")))
    cluster = new_cluster(etcd.urls)
    for command in ("user add root:root", "user grant-role root root", "role add sluice",
                    f"user add sluice:{PASSWORD}", "user grant-role sluice sluice",
                    f"role grant-permission sluice readwrite {cluster.etcd_prefix}/ --prefix",
                    "auth enable"):
        etcd.etcdctl(*command.split())
    etcd.client_flags += ["--user", "root:root"]

    def login(text):
        return ["--etcd-user", "sluice", "--etcd-password-file", str(cluster.write("pw", text))]

    def refusal(*flags):
        reply = cluster.run("dm-master", "--master-addr=127.0.0.1:0", "--etcd", etcd.urls, *flags)
        assert reply.status == 1
        return reply.stderr

    assert "certificate" in refusal(*tls("nameless", "stranger"))
    assert "--etcd-user" in refusal(*tls("nameless"))
    assert "CommonName" in refusal(*tls("client"), *login(PASSWORD))
    assert "authentication failed" in refusal(*tls("nameless"), *login("wrong"))
    assert "permission denied" in refusal(*tls("nameless"), *login(PASSWORD))

    cluster.master.argv += [*tls("nameless"), *login(f"\ufeff{PASSWORD}\r\n")]
    cluster.start()
    wait_until(lambda: cluster.members("worker"), "the worker to join")
    etcd.etcdctl("user", "add", "another:x")  # which outdates the master's token
    assert cluster.members("worker")
    etcd.kill()
    etcd.start()
    assert cluster.members("worker")
    assert "etcd-user" in cluster.dmctl("config", "master")["cfg"]


def test_bad_flags_and_a_dead_endpoint(new_cluster, shared_etcd):
    closed = Port()
    cluster = new_cluster(f"http://{closed.address}, {shared_etcd.members[0].port.address}/")
    for flags, text in ((["--etcd", f"http://u:{PASSWORD}@{closed.address}"],
                         "no user or password"),
                        (["--etcd", f"http://{closed.address}/v3"], "is not http://HOST:PORT"),
                        (["--etcd", f"{closed.address},"], "is not http://HOST:PORT"),
                        (["--etcd", closed.address, "--etcd-user", "u"], "go together"),
                        (["--etcd", f"{closed.address},0.0.0.0:{closed.number}", "--etcd-user", "u",
                          "--etcd-password-file", cluster.write("pw", PASSWORD)], "in clear text"),
                        (["--etcd-prefix", "/x"], "needs --etcd")):
        reply = cluster.run("dm-master", "--master-addr=127.0.0.1:0", *flags)
        assert reply.status == 1 and text in reply.stderr, flags
    assert cluster.start(workers=0).leader() is cluster.master
    closed.close()
