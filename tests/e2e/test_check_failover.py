"""A full check and a validator go on after the leader and the worker are lost together."""
import signal

import pytest

from harness import wait_until
from harness.files import TASK
from test_check_live import fill, latest, rows_done
from test_validation import errors, kinds, settled, start, validation


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_checks_outlive_the_worker_and_the_leader(new_cluster, shared_etcd, source, target, fault):
    cluster = new_cluster(shared_etcd.urls).start(masters=2)
    start(cluster, source, target, {"mode": "none"})
    spare = cluster.add_worker()
    fill(source, 20000)
    cluster.wait_synced()
    validation(cluster, "start", TASK)
    settled(cluster, source)
    validation(cluster, "stop", TASK)
    source.sql("UPDATE big.t SET n = 7 WHERE id = 0")
    cluster.wait_synced()
    target.sql("UPDATE big.t SET n = 1 WHERE id IN (0, 19999)")
    validation(cluster, "start", TASK)
    (error,) = wait_until(lambda: errors(cluster), "the validator's error")

    leader = cluster.leader()
    (follower,) = (master for master in cluster.masters if master is not leader)
    waiting = cluster.background("dmctl", "--master-addr", follower.address, "check-data", TASK,
                                 "--chunk-size", 20, "--rows-per-second", 100, "--threads", 1)
    wait_until(lambda: rows_done(cluster) > 0 and target.value(
        "SELECT COUNT(*) FROM dm_meta.sluice_check_finding"), "a finding to be stored")
    victims = leader, cluster.worker
    for victim in victims:
        victim.kill() if fault == signal.SIGKILL else victim.send(fault)
    try:
        wait_until(lambda: f"has moved to worker {spare.name}" in follower.log(), "the move")
        wait_until(lambda: rows_done(cluster), "the check to resume")
    finally:
        if fault == signal.SIGSTOP:
            for victim in victims:
                victim.send(signal.SIGCONT)

    # Were this row read again, the check would count one difference fewer.
    target.sql("UPDATE big.t SET n = 7 WHERE id = 0")
    cluster.dmctl("check-limits", TASK, "--rows-per-second", 0, "--chunk-size", 5000)
    assert waiting.wait() == 1, waiting.log()
    stored = cluster.dmctl("check-status", TASK, 1, check=False)
    assert [(table["rows"], table["different"]) for table in stored["tables"]] == [(20000, 2)]
    assert stored["resumed"] and latest(cluster)["id"] == 1

    source.sql("DELETE FROM big.t WHERE id = 5")
    assert settled(cluster, source)["processedRowsStatus"] == "insert/update/delete: 0/1/1"
    assert errors(cluster) == [error] and kinds(cluster) == [(0, "Column data not matched")]
