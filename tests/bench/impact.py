"""What a copy and a check cost an application that keeps the source as busy as it can."""
import contextlib
import os
import subprocess
import time
from typing import Any, Iterable, Iterator

from harness import Server, task_file
from harness.compare import META_SCHEMA
from harness.files import SOURCE, TASK
from harness.process import kill_group, run, spawn

import workloads
from contest import Report
from servers import FLAVOR, SCHEMA, SOURCE_FLAGS, TARGET_FLAGS, TIMEOUT, idle_cluster, warm_server

TABLES = 4
ALONE_SECONDS = 5
RUNS: dict[str, dict[str, Any]] = {"default": {},
                                   "throttled": {"throttle": {"rows-per-second": 5000}}}
# The application's table is left out, since a throttled task could never catch up with it.
OTHER_TABLES = {"others": {"do-dbs": [SCHEMA],
                           "ignore-tables": [{"db-name": SCHEMA, "tbl-name": "sbtest1"}]}}


class Throughput:
    """The source's commits a second, from when it is made."""

    def __init__(self, source: Server) -> None:
        self._source = source
        self._commits, self._began = self._read(), time.monotonic()

    def _read(self) -> int:
        ((_, commits),) = self._source.sql("SHOW GLOBAL STATUS LIKE 'Com_commit'")
        return int(commits)

    def rate(self) -> float:
        return (self._read() - self._commits) / self.seconds()

    def seconds(self) -> float:
        return time.monotonic() - self._began


@contextlib.contextmanager
def _application(source: Server, rows: int) -> Iterator[None]:
    load = spawn(workloads.sysbench_command(source, 1, rows, "--time=0", "run",
                                            test="oltp_read_write"), stdout=subprocess.DEVNULL)
    try:
        yield
        assert load.poll() is None, "sysbench has stopped"
    finally:
        kill_group(load)


@contextlib.contextmanager
def _started_on(cores: list[int]) -> Iterator[None]:
    """Programs that start inside the block stay on those cores."""
    def pin(chosen: Iterable[int]) -> None:
        run(["taskset", "--all-tasks", "--cpu-list", "--pid", ",".join(map(str, chosen)),
             os.getpid()])

    usual = os.sched_getaffinity(0)
    pin(cores)
    try:
        yield
    finally:
        pin(usual)


def _alone(source: Server) -> float:
    throughput = Throughput(source)
    time.sleep(ALONE_SECONDS)
    return throughput.rate()


def _beside_sluice(source: Server, target: Server, **keys: Any) -> dict[str, tuple[float, float]]:
    """The throughput during each phase, and how long that took."""
    with idle_cluster() as cluster:
        cluster.start().create_source(source)
        copy = Throughput(source)
        cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all",
                                     block_allow_list=OTHER_TABLES, **keys))
        cluster.wait_synced(timeout=TIMEOUT)
        phases = {"copy": (copy.rate(), copy.seconds())}
        check = Throughput(source)
        reply = cluster.dmctl("check-data", TASK, timeout=TIMEOUT)
        phases["check"] = check.rate(), check.seconds()
    assert reply["consistent"] and len(reply["tables"]) == TABLES - 1, reply.text
    target.sql(f"DROP DATABASE {SCHEMA}", f"DROP DATABASE {META_SCHEMA}")
    return phases


def impact(report: Report, size: float) -> None:
    """Each run is compared with the mean of the throughputs just before it and just after.

    The source and its application have half of the cores, and Sluice and the target the others, as
    they would have machines of their own.
    """
    rows = int(250_000 * size)
    shares: dict[tuple[str, str], list[float]] = {}
    print("\nThe source's throughput", flush=True)
    data = workloads.sysbench(TABLES, rows, 0).before
    cores = sorted(os.sched_getaffinity(0))
    with contextlib.ExitStack() as stack:
        with _started_on(cores[:len(cores) // 2]):
            source = stack.enter_context(warm_server(data, SOURCE_FLAGS))
            stack.enter_context(_application(source, rows))
        stack.enter_context(_started_on(cores[len(cores) // 2:]))
        target = stack.enter_context(Server(FLAVOR, TARGET_FLAGS["relaxed"]))
        _alone(source)  # warms up
        before = _alone(source)
        for _ in range(report.rounds):
            for name, keys in RUNS.items():
                phases = _beside_sluice(source, target, **keys)
                after = _alone(source)
                for phase, (rate, seconds) in phases.items():
                    shares.setdefault((name, phase), []).append(2 * rate / (before + after))
                    print(f"  {name + ' ' + phase:24}{seconds:9.1f} s   {rate:.0f} transactions a"
                          f" second; alone {before:.0f} and {after:.0f}", flush=True)
                before = after
    for (name, phase), values in shares.items():
        report.figure(f"The source's throughput during a {name} {phase}, of that without", values,
                      at_least=0.9 if name == "throttled" else 0)
