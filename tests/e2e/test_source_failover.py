"""A primary and its real replica, and each way in which the source goes from one to the other."""
import contextlib
import shutil
import socket
import threading

import pytest

from harness import assert_same, load, source_file, task_file, wait_until
from harness.files import SOURCE, TASK
from harness.merge import Merge
from harness.process import HOST
from harness.replication import catch_up, follow, promote, steer
from relay_support import (create_table, failure, forget_primary, notes, relay_fault, relay_files,
                           relay_status, replicate_table, sub_dirs, wait_relayed, write)


class Address:
    """Leads new connections to server. Like a changed DNS name, it leaves the old ones open."""

    def __init__(self, server):
        self.server = server
        self._listener = socket.create_server((HOST, 0))
        self.host, self.port = self._listener.getsockname()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, \
                socket.create_connection((HOST, self.server.port)) as upstream:
            back = threading.Thread(target=self._pump, args=[upstream, client], daemon=True)
            back.start()
            self._pump(client, upstream)
            back.join()

    @staticmethod
    def _pump(reader, writer):
        with contextlib.suppress(OSError):
            while data := reader.recv(1 << 16):
                writer.sendall(data)
        with contextlib.suppress(OSError):
            writer.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def new_group(new_server, server_stack):
    """The primary, its replica, and an address that leads to the primary."""
    def start(flavor=None, replica_flags=("--log-slave-updates",)):
        primary = new_server(flavor, ["--log-slave-updates"])
        replica = new_server(flavor, replica_flags)
        replica.sql("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS")  # so that no position fits both
        follow(replica, primary)
        return primary, replica, server_stack.enter_context(contextlib.closing(Address(primary)))
    return start


def start_behind(cluster, address, target):
    cluster.replicate(address, target, gtid=True, start=address.server.position())
    create_table(address.server)
    write(address.server, "a", "b")
    cluster.wait_synced()


def update(cluster, server, gtid=True, check=True):
    path = cluster.write("moved.yaml", source_file(server, gtid=gtid))
    return cluster.dmctl("operate-source", "update", path, check=check)


def numbers(cluster):
    return [int(name[-6:]) for name in sub_dirs(cluster)]


@pytest.mark.parametrize("flavor", [
    pytest.param(None, id="default", marks=pytest.mark.tsan),
    *(pytest.param(name, marks=pytest.mark.long) for name in ("mariadb", "5.7", "8.0", "9")),
])
def test_each_way_to_switch_under_load(new_group, target, cluster, flavor):
    first, second, address = new_group(flavor)
    cluster.replicate(address, target, gtid=True, start=first.position())
    load.create_bank(first)
    with load.writers(first, pause=0.005) as writers:
        writers.wait_for(50)
        update(cluster, second)  # while it is still a replica
        writers.wait_for(50)
    promote(second, first)
    follow(first, second)

    with load.writers(second, pause=0.005) as writers:
        address.server = second
        update(cluster, address)
        assert numbers(cluster) == [1, 2]
        cluster.dmctl("pause-relay", "-s", SOURCE)
        writers.wait_for(50)
        address.server = first
        wait_until(lambda: cluster.dmctl("switch-relay-master", "-w", cluster.worker.address,
                                         check=False).status == 0, "the replica to be far enough")
        assert numbers(cluster) == [1, 2, 3]
        cluster.dmctl("resume-relay", "-s", SOURCE)
        writers.wait_for(50)
    promote(first, second)
    follow(second, first)

    with load.writers(first, pause=0.005) as writers:
        writers.wait_for(50)
    promote(second, first)
    first.kill()
    address.server = second
    with load.writers(second, pause=0.005) as writers:
        writers.wait_for(50)
        cluster.worker.restart()
        writers.wait_for(50)
    cluster.wait_synced()
    assert_same(second, target)
    assert numbers(cluster) == [1, 2, 3, 4]

    assert "already" in cluster.dmctl("switch-relay-master", "-s", SOURCE).text
    cluster.dmctl("purge-relay", "-s", SOURCE, "-f", second.position().file)
    assert [path.name for path in cluster.relay_dir().glob("*.0000*")] == sub_dirs(cluster)[-1:]
    cluster.worker.restart()
    second.sql("INSERT INTO bank.visit VALUES (9, 'last')")
    cluster.wait_synced()
    assert_same(second, target)


def test_an_old_server_that_stays_up_is_left_without_any_command(new_group, target, cluster):
    primary, replica, address = new_group()
    start_behind(cluster, address, target)
    promote(replica, primary)
    address.server = replica
    write(replica, "c")
    wait_until(lambda: notes(target) == ["a", "b", "c"], "the relay to notice")


@pytest.mark.parametrize("flavor", [None, "mariadb"])
def test_a_server_that_is_behind_is_waited_for(new_group, target, cluster, flavor):
    primary, replica, address = new_group(flavor)
    start_behind(cluster, address, target)
    promote(replica, primary)
    write(primary, "late")
    cluster.wait_synced()
    assert "lacks transactions" in update(cluster, replica).text
    assert "lacks transactions" in relay_fault(cluster)
    steer(replica, "START")
    write(primary, "later")
    catch_up(replica, primary)
    cluster.wait_synced()
    assert_same(replica, target)


@pytest.mark.parametrize("flavor", [None, "mariadb"])
def test_a_server_that_has_lost_transactions_stops_the_task(new_group, target, cluster, flavor):
    primary, replica, address = new_group(flavor)
    start_behind(cluster, address, target)
    promote(replica, primary)
    write(primary, "lost")
    cluster.wait_synced()
    primary.kill()
    write(replica, "its own", "and more")
    address.server = replica
    assert "the source has changed from server" in failure(cluster)
    assert notes(target) == ["a", "b", "lost"]


@pytest.mark.mysql
def test_a_replica_that_does_not_log_its_updates_is_not_followed(new_group, target, cluster):
    primary, replica, address = new_group(replica_flags=["--log-slave-updates=OFF"])
    start_behind(cluster, address, target)
    catch_up(replica, primary)
    assert "without log_slave_updates" in update(cluster, replica).text
    promote(replica, primary)
    write(replica, "c")
    cluster.wait_synced()
    assert notes(target) == ["a", "b", "c"]


def test_without_gtids_a_switch_stops_until_they_are_enabled(new_group, target, cluster):
    primary, replica, _ = new_group()
    replicate_table(cluster, primary, target)
    promote(replica, primary)
    write(replica, "c")
    assert "enable-gtid" in cluster.refused("switch-relay-master", "-s", SOURCE).text
    assert "without GTIDs" in update(cluster, replica, gtid=False, check=False).text
    assert "enable-gtid" in failure(cluster)
    assert relay_status(cluster)["stage"] == "Paused" and notes(target) == ["a", "b"]
    update(cluster, replica)
    cluster.wait_synced()
    assert notes(target) == ["a", "b", "c"]


def test_damage_in_the_old_servers_files_is_read_from_the_new(new_group, target, cluster):
    primary, replica, address = new_group()
    start_behind(cluster, address, target)
    cluster.dmctl("pause-task", TASK)
    write(primary, "c")
    wait_relayed(cluster)
    old = relay_files(cluster)[-1]
    promote(replica, primary)
    address.server = replica
    write(replica, "d")
    wait_relayed(cluster)
    old.write_bytes(old.read_bytes()[:-60] + bytes(60))
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert notes(target) == ["a", "b", "c", "d"]


def test_a_switch_during_the_full_copy(new_group, target, cluster):
    primary, replica, _ = new_group()
    create_table(primary)
    write(primary, "a")
    create_table(target)
    cluster.create_source(primary, gtid=True)
    with target.connect() as blocker:
        blocker.cursor().execute("LOCK TABLES shop.log READ")
        cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
        write(primary, "b")
        promote(replica, primary)
        write(replica, "c")
        update(cluster, replica)
    cluster.wait_synced()
    assert notes(target) == ["a", "b", "c"]


@pytest.mark.parametrize("relay_is_lost", [False, True])
def test_a_switch_while_a_shard_is_parked(new_group, target, cluster, relay_is_lost):
    primary, replica, _ = new_group()
    merge = Merge(cluster, [primary], target).create().start(gtid=True)
    cluster.wait_synced()
    merge.on(0, "ALTER TABLE {} ADD extra INT", "INSERT INTO {} VALUES ({key} + 1, 1, 1)")
    merge.on(1, "INSERT INTO {} VALUES ({key} + 1, 1)")
    merge.wait_parked(1)
    promote(replica, primary)
    forget_primary(replica)
    update(cluster, replica)
    if relay_is_lost:
        cluster.worker.kill()
        shutil.rmtree(cluster.relay_dir())
        cluster.worker.start()
    merge.sources, merge.shards = [replica], [(replica, name) for _, name in merge.shards]
    merge.on(0, "INSERT INTO {} VALUES ({key} + 2, 2, 2)")
    merge.on(1, "ALTER TABLE {} ADD extra INT", "INSERT INTO {} VALUES ({key} + 2, 2, 2)")
    merge.assert_merged()


def test_an_operator_stays_with_its_server_when_the_source_moves(new_group, target, cluster):
    def skip_last_row(server, suffix):
        end = [event.end for event in server.events() if "Write_rows" in event.kind][-1]
        cluster.dmctl("sql-skip", "-w", SOURCE, "--binlog-pos",
                      end.replace("|000001", f"|{suffix:06}"), TASK)

    primary, replica, address = new_group()
    start_behind(cluster, address, target)
    first, second = cluster.worker, cluster.add_worker()
    cluster.dmctl("pause-task", TASK)
    write(primary, "meant for the old server")
    wait_relayed(cluster)
    skip_last_row(primary, 1)
    promote(replica, primary)
    forget_primary(replica)
    address.server = replica
    wait_until(lambda: len(cluster.members("worker")) == 2, "the second worker to join")
    cluster.dmctl("transfer-source", SOURCE, second.name)
    cluster.dmctl("resume-task", TASK)
    assert "but the task now reads server" in failure(cluster)
    assert notes(target) == ["a", "b"]

    (operator,) = cluster.dmctl("binlog", "list", TASK)["sources"][0]["operators"]
    assert f"`binlog revert {TASK} {operator['id']}`" in cluster.wait_error()["hint"]
    cluster.dmctl("binlog", "revert", TASK, operator["id"])
    cluster.dmctl("pause-task", TASK, check=False)
    cluster.dmctl("resume-task", TASK, check=False)
    cluster.wait_synced()

    # The new server is number 2 on one worker, and number 1 where the relay starts with it.
    cluster.dmctl("pause-task", TASK)
    write(replica, "skipped")
    wait_relayed(cluster)
    skip_last_row(replica, 2)
    target.sql("UPDATE dm_meta.sluice_progress"
               " SET binlog_name = REPLACE(binlog_name, '|000002', '|000001')")
    cluster.dmctl("transfer-source", SOURCE, first.name)
    cluster.dmctl("resume-task", TASK)
    write(replica, "c")
    cluster.wait_synced()
    assert numbers(cluster) == [1]
    assert notes(target) == ["a", "b", "c", "meant for the old server"]


def test_update_refuses_what_it_cannot_honour(source, target, cluster):
    def refusal(document):
        return cluster.refused("operate-source", "update", cluster.write("new.yaml", document)).text

    replicate_table(cluster, source, target)
    assert "not exists" in refusal(source_file(source, "stranger"))
    assert "case-sensitive" in refusal(source_file(source, case_sensitive=True))
    wrong = source_file(source)
    wrong["from"]["password"] = "wrong"
    assert "Access denied" in refusal(wrong)
    write(source, "c")
    cluster.wait_synced()
    assert notes(target) == ["a", "b", "c"]
