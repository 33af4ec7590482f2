"""etcd's history, and its NOSPACE alarm."""
import os
import re
import subprocess

import pytest

from harness import wait_until
from harness.etcd import find_program
from harness.process import run


def etcdctl(etcd, *args, stdin=b""):
    done = run([find_program("etcdctl"), "--endpoints", etcd.urls, *args], stdin, check=False)
    return (done.stdout + done.stderr).decode()


def test_a_master_waits_for_a_full_etcd_and_says_how_to_free_it(new_cluster, new_etcd):
    etcd = new_etcd(flags=["--quota-backend-bytes", 2 << 20])
    cluster = new_cluster(etcd.urls).start()
    wait_until(lambda: "space exceeded" in etcdctl(etcd, "put", "other", stdin=b"x" * 300_000),
               "etcd to fill up")
    cluster.master.stop()
    cluster.master.start()
    wait_until(lambda: "NOSPACE" in cluster.master.log() or not cluster.master.is_running(),
               "the master to notice")
    commands = re.findall(r"^etcdctl .*", cluster.refused("list-member")["hint"], re.MULTILINE)
    assert len(commands) == 3
    path = f"{os.path.dirname(find_program('etcdctl'))}:{os.defpath}"
    for command in commands:
        subprocess.run(command, shell=True, check=True, env={"PATH": path})
    wait_until(lambda: cluster.dmctl("list-member", check=False).status == 0, "a leader", 15)
    assert list(cluster.members("worker")) == ["worker-1"]


@pytest.mark.long
def test_only_an_etcd_with_no_other_user_is_compacted(new_cluster, new_etcd):
    own, shared = new_etcd(), new_etcd()
    shared.etcdctl("put", "/another/user", "1")
    clusters = [new_cluster(etcd.urls).start() for etcd in (shared, own)]

    def is_compacted(etcd):
        return "has been compacted" in etcdctl(etcd, "get", "any", "--rev", "2")

    wait_until(lambda: is_compacted(own), "a compaction", 40)
    wait_until(lambda: "does not compact it" in clusters[0].master.log(), "the other to decline")
    assert not is_compacted(shared)
    clusters[1].master.restart()
    assert list(clusters[1].members("worker")) == ["worker-1"]
