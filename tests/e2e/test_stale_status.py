"""The page, top and the metrics show as healthy only what has just been observed."""
import contextlib
import json
import os
import pty
import select
import subprocess

import pytest

from harness import wait_until
from harness.mishaps import frozen
from harness.process import kill_group, spawn
from harness.program import BIN, environment
from harness.web import HTTP, Browser, fetch, metric

SUBTASK = {"task": "test", "source": "source-1"}


@contextlib.contextmanager
def running_top(cluster):
    """Yields a function that returns the latest picture."""
    screen, terminal = pty.openpty()
    top = spawn([BIN / "dmctl", "--master-addr", cluster.master.address, "top"], stdin=terminal,
                stdout=terminal, stderr=terminal, env=environment({"TERM": "xterm"}))
    drawn = bytearray()

    def picture():
        while select.select([screen], [], [], 0)[0]:
            drawn.extend(os.read(screen, 65536))
        return drawn.rsplit(b"\x1b[1;1H", 1)[-1].decode(errors="replace")
    try:
        yield picture
    finally:
        kill_group(top)
        os.close(screen)
        os.close(terminal)


def test_a_paused_relay_and_frozen_programs_are_not_healthy(idle_cluster, source, target, tmp_path):
    idle_cluster.master.argv += HTTP
    cluster = idle_cluster.start()
    master = cluster.master
    cluster.replicate(source, target)
    with Browser(tmp_path / "chromium") as browser, running_top(cluster) as picture:
        browser.open(master)
        browser.wait_for(".tile", "Tasks going well1 of 1")

        cluster.dmctl("pause-relay", "-s", "source-1")
        assert "stalled" in cluster.dmctl("top").stdout
        browser.wait_for(".tile", "Tasks going well0 of 1")
        assert metric(master, "sluice_task_state", state="stalled", **SUBTASK) == 1
        assert metric(master, "sluice_lag_seconds", **SUBTASK) is None
        subprocess.run(browser.wait_for(".fault .command code", "resume-relay"), shell=True,
                       check=True, env={"PATH": f"{BIN}:{os.defpath}"})
        browser.wait_for(".task h2", "In sync")
        wait_until(lambda: "synced" in picture(), "top to show the task")

        with frozen(master):
            browser.wait_for(".banner", "The master does not answer")
            assert set(browser.texts(".task .badge, .members .badge, .tile strong")) == {"Unknown"}
            assert browser.texts(".badge.good") == []
            browser.screenshot(cluster.folder / "page.png")
            wait_until(lambda: "did not answer" in picture(), "top to give up")
            assert "within 7 s" in picture() and "synced" not in picture()
        browser.wait_for(".task h2", "In sync")

        with frozen(cluster.worker):
            browser.wait_for(".task h2", "No word from its worker")
            assert metric(master, "sluice_task_state", state="synced", **SUBTASK) != 1
        browser.wait_for(".task h2", "In sync")


@pytest.mark.long
def test_a_sample_that_cannot_be_renewed_is_withdrawn(new_cluster, new_etcd, source, target):
    """etcd stays frozen, so the follower's poll hangs until it gives up on finding a leader."""
    etcd = new_etcd()
    cluster = new_cluster(etcd.urls).start()
    cluster.replicate(source, target)
    follower = cluster.add_master(*HTTP)

    def snapshot():
        return json.loads(fetch(follower, "/data/overview")[1])["snapshot"]

    wait_until(lambda: "synced" in str(snapshot()), "the task")
    with frozen(etcd.members[0]):
        last = wait_until(lambda: "sources" not in (latest := snapshot()) and latest, "a problem")
        assert "still waiting" in last["problem"]
    wait_until(lambda: "synced" in str(snapshot()), "the task again")


@pytest.mark.long
def test_a_frozen_target_shows_everywhere(idle_cluster, source, target, tmp_path):
    idle_cluster.master.argv += HTTP
    cluster = idle_cluster.start()
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY)")
    cluster.dmctl("check-data", "test")
    with Browser(tmp_path / "chromium") as browser:
        browser.open(cluster.master)
        browser.wait_for(".quality .badge.good", "Equal")
        browser.wait_for(".task h2", "In sync")
        with frozen(target):
            browser.wait_for(".task h2", "Retrying")
            assert "retrying" in cluster.dmctl("top").stdout
            assert metric(cluster.master, "sluice_task_state", state="retrying", **SUBTASK) == 1
            assert metric(cluster.master, "sluice_lag_seconds", **SUBTASK) is None
            wait_until(lambda: not browser.texts(".task .badge.good"), "no verdict to be green", 20)
            assert browser.texts(".banner") == []
        browser.wait_for(".task h2", "In sync")
