"""The outage of a switchover and of a switchback, as an application that keeps writing sees it."""
import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql

from harness import Cluster, Server, wait_until
from harness.files import TASK

import workloads
from contest import Report
from servers import FLAVOR, SCHEMA, TARGET_FLAGS, TIMEOUT, digest, idle_cluster, require_equal

TABLES = 4
WRITERS = 4
WRITE_SECONDS = 0.004
FLAGS = TARGET_FLAGS["durable"]
READ_ONLY = 1290


def _write(servers: dict[str, Server], side: Path, rows: int, acknowledged: list[tuple[float, str]],
           done: threading.Event) -> None:
    with contextlib.ExitStack() as stack:
        links = {name: stack.enter_context(server.connect(user="app"))
                 for name, server in servers.items()}
        while not done.wait(WRITE_SECONDS):
            name = side.read_text()
            try:
                links[name].query(f"UPDATE {SCHEMA}.sbtest{random.randint(1, TABLES)}"
                                  f" SET k = k + 1 WHERE id = {random.randint(1, rows)}")
                acknowledged.append((time.monotonic(), name))
            except pymysql.OperationalError as error:
                if error.args[0] != READ_ONLY:
                    raise


def _switch(cluster: Cluster, command: str, to: str, side: Path,
            acknowledged: list[tuple[float, str]]) -> float:
    """The time from the last write on one server to the first on the other, in ms."""
    acknowledged.clear()
    began = time.monotonic()
    reply = cluster.dmctl(command, TASK, "--fence", "read-only", "--switch-command",
                          f"printf {to} > {side}.next && mv {side}.next {side}", timeout=TIMEOUT)
    wait_until(lambda: acknowledged[-1][1] == to, "a write on the other server")
    last = max(at for at, name in list(acknowledged) if name != to)
    gap = 1000 * (min(at for at, name in list(acknowledged) if name == to) - last)
    rate = len(acknowledged) / (time.monotonic() - began)
    print(f"  {command}: {gap:.0f} ms for the writers, {reply['outageMs']} ms by the reply;"
          f" {time.monotonic() - began:.0f} s in all under {rate:.0f} writes a second;"
          f" verified {reply['verified']}", flush=True)
    return gap


def _run(rows: int, rounds: int) -> list[float]:
    data = workloads.sysbench(TABLES, rows, 0).before
    acknowledged: list[tuple[float, str]] = []
    done = threading.Event()
    with Server(FLAVOR, FLAGS, data=data) as old, Server(FLAVOR, FLAGS, data=data) as new, \
            idle_cluster() as cluster, ThreadPoolExecutor(WRITERS) as pool:
        for server in old, new:
            server.sql("CREATE USER app", f"GRANT SELECT, UPDATE ON {SCHEMA}.* TO app")
        side = cluster.folder / "side"
        side.write_text("old")
        cluster.start().replicate(old, new, gtid=True)
        writers = [pool.submit(_write, {"old": old, "new": new}, side, rows, acknowledged, done)
                   for _ in range(WRITERS)]
        try:
            gaps = [_switch(cluster, command, to, side, acknowledged) for _ in range(rounds)
                    for command, to in (("switchover", "new"), ("switchback", "old"))]
        finally:
            done.set()
        for writer in writers:
            writer.result()
        cluster.wait_synced(timeout=TIMEOUT)
        require_equal(new, digest(old))
    return gaps


def switchover(report: Report, size: float) -> None:
    for total in int(1_000_000 * size), int(10_000_000 * size):
        print(f"\nSwitching {total:,} rows", flush=True)
        report.figure(f"The outage of a switch at {total:,} rows, in ms",
                      _run(total // TABLES, report.rounds), at_most=1000)
