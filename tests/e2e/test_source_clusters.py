"""Sources that are members of a Galera cluster or of a replication group."""
import os
import uuid
from pathlib import Path

import pytest

from harness import source_file, wait_until
from harness.files import TASK
from harness.process import HOST, Port
from harness.server import PASSWORD, USER
from relay_support import create_table, failure, notes, write

pytestmark = pytest.mark.long
GALERA = Path("/usr/lib/galera/libgalera_smm.so")
# The server's core package has no script for a state transfer. On one machine, a copy does it.
STATE_TRANSFER = """#!/bin/sh -e
while [ $# -gt 0 ]; do
    case $1 in --role) role=$2 ;; --datadir) data=$2 ;; esac
    shift
done
if [ "$role" = donor ]; then
    echo "flush tables"
    until grep -qs : "$data/tables_flushed"; do sleep 0.1; done
    cp -a "$data"/ib* "$data"/aria* "$data/mysql" "$0.joiner/"
    mv "$data/tables_flushed" "$0.position"
    echo continue
    echo "done $(cat "$0.position")"
else
    ln -s "$data" "$0.joiner"
    echo "ready 127.0.0.1"
    until [ -s "$0.position" ]; do sleep 0.1; done
    cat "$0.position"
fi
"""


def free_port():
    port = Port()
    port.close()
    return port.number


@pytest.fixture
def galera(new_server, tmp_path, monkeypatch):
    """Two nodes."""
    if not GALERA.exists():
        pytest.skip("galera-4 is not installed")
    script = tmp_path / "wsrep_sst_copy"
    script.write_text(STATE_TRANSFER)
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def node(port, peers):
        options = f"gmcast.listen_addr=tcp://{HOST}:{port};gcache.size=8M;" \
                  f"ist.recv_addr={HOST}:{free_port()}"
        server = new_server("mariadb")
        server.stop()
        server.flags = [
            "--wsrep-on", f"--wsrep-provider={GALERA}", f"--wsrep-cluster-address=gcomm://{peers}",
            f"--wsrep-node-address={HOST}:{port}", f"--wsrep-provider-options={options}",
            "--wsrep-sst-method=copy", "--innodb-autoinc-lock-mode=2", "--log-slave-updates"]
        server.start()
        wait_until(lambda: server.sql("SHOW STATUS LIKE 'wsrep_ready'")[0][1] == "ON", "the node",
                   timeout=20)
        return server

    port = free_port()
    return node(port, ""), node(free_port(), f"{HOST}:{port}")


def test_a_galera_node_that_is_behind_and_a_switch_to_another(galera, target, cluster):
    first, second = galera
    cluster.replicate(first, target, gtid=True)
    create_table(second)
    write(second, "a")
    cluster.wait_synced()
    assert notes(target) == ["a"]
    with first.connect() as blocker:
        blocker.cursor().execute("FLUSH TABLES WITH READ LOCK")
        write(second, "b")
        assert "Galera node" in cluster.refused("wait-synced", TASK, "--timeout", 2).text
    cluster.wait_synced()
    assert notes(target) == ["a", "b"]

    moved = cluster.write("moved.yaml", source_file(second, gtid=True))
    cluster.dmctl("operate-source", "update", moved, check=False)
    assert "wsrep_gtid_mode=OFF" in failure(cluster)
    write(second, "c")
    back = cluster.write("back.yaml", source_file(first, gtid=True))
    cluster.dmctl("operate-source", "update", back)
    cluster.wait_synced()
    assert notes(target) == ["a", "b", "c"]


@pytest.fixture
def group(new_server):
    """The primary and a secondary."""
    name, ports, members = uuid.uuid4(), [free_port(), free_port()], []
    online = "SELECT SUM(member_state = 'ONLINE') FROM performance_schema.replication_group_members"
    for port in ports:
        server = new_server("8.4", [
            "--performance-schema=ON", "--plugin-load-add=group_replication.so",
            f"--report-host={HOST}", f"--group-replication-group-name={name}",
            "--group-replication-start-on-boot=OFF", "--group-replication-recovery-use-ssl=ON",
            f"--group-replication-local-address={HOST}:{port}",
            f"--group-replication-group-seeds={HOST}:{ports[0]}"])
        server.sql(f"SET GLOBAL group_replication_bootstrap_group = {'OFF' if members else 'ON'}",
                   f"START GROUP_REPLICATION USER = '{USER}', PASSWORD = '{PASSWORD}'")
        members.append(server)
        wait_until(lambda: server.value(online) == len(members), "the member")
    return members


def test_a_member_of_a_group_that_is_behind_or_has_left(group, target, cluster):
    primary, secondary = group
    cluster.replicate(secondary, target, gtid=True)
    primary.sql("CREATE DATABASE shop",
                "CREATE TABLE shop.log (note VARCHAR(40) PRIMARY KEY, body BLOB)")
    write(primary, "a")
    cluster.wait_synced()
    assert notes(target) == ["a"]
    with secondary.connect() as blocker:
        blocker.cursor().execute("LOCK TABLES shop.log READ")
        write(primary, "b")
        assert "yet to apply" in cluster.refused("wait-synced", TASK, "--timeout", 2).text
    cluster.wait_synced()
    assert notes(target) == ["a", "b"]
    secondary.sql("STOP GROUP_REPLICATION")
    write(primary, "c")
    assert "replication group" in cluster.refused("wait-synced", TASK, "--timeout", 2).text
