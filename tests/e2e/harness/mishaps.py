"""What can happen to a server: it freezes, turns read-only, or loses its last commits."""
import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Iterator, Protocol

from .process import run, wait_until
from .server import Server


class Process(Protocol):
    @property
    def pid(self) -> int: ...


def _has_stopped(pid: int) -> bool:
    try:
        threads = Path(f"/proc/{pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(") ")[2][0] in "TZ" for stat in threads)
    except (FileNotFoundError, ProcessLookupError):  # a thread has ended meanwhile
        return False


@contextlib.contextmanager
def frozen(*victims: Process) -> Iterator[None]:
    pids = [victim.pid for victim in victims]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(map(_has_stopped, pids)), "the processes to freeze")
        yield
    finally:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):  # the test may have killed it
                os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def read_only(server: Server) -> Iterator[None]:
    """For every account. MySQL only."""
    server.sql("SET GLOBAL super_read_only = ON")
    try:
        yield
    finally:
        server.sql("SET GLOBAL read_only = OFF")


def snapshot(server: Server) -> Path:
    """Its files as a crash at this moment would leave them. They go when the server is closed."""
    copy = Path(tempfile.mkdtemp(dir=server.folder)) / "data"
    with frozen(server):
        run(["cp", "-a", server.data, copy])
    return copy


def go_back(server: Server, to: Path) -> None:
    """Restarts it without all that it has committed since the snapshot, which is used up."""
    server.kill()
    shutil.rmtree(server.data)
    to.rename(server.data)
    to.parent.rmdir()
    server.start()
