"""What can happen to a server: it freezes, turns read-only, or loses its last commits."""
import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Iterator

from .process import run, wait_until
from .server import Server


@contextlib.contextmanager
def frozen(server: Server) -> Iterator[None]:
    def has_stopped() -> bool:
        threads = Path(f"/proc/{server.pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(") ")[2][0] in "TZ" for stat in threads)

    os.kill(server.pid, signal.SIGSTOP)
    try:
        wait_until(has_stopped, "the server to freeze")
        yield
    finally:
        if server.is_running():
            os.kill(server.pid, signal.SIGCONT)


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
