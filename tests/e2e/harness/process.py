"""Child processes that cannot outlive us, reserved ports, and waiting for conditions."""
import contextlib
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Optional, Sequence, TypeVar

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluice"
HOST = "127.0.0.1"

T = TypeVar("T")

# The kernel sends the death signal when the spawning *thread* ends, so one lasting thread spawns.
_SPAWNER = ThreadPoolExecutor(max_workers=1)


def wait_until(condition: Callable[[], Optional[T]], what: str, timeout: float = 60) -> T:
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + timeout
    delay = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(delay)
        delay = min(delay * 1.5, 0.2)
    return value


def spawn(argv: Sequence[object], **options: Any) -> "subprocess.Popen[bytes]":
    """Popen, in a process group of its own, and killed when this process ends in any way."""
    command = ["setpriv", "--pdeathsig", "KILL", *map(str, argv)]
    options.setdefault("stdin", subprocess.DEVNULL)
    return _SPAWNER.submit(
        lambda: subprocess.Popen(command, start_new_session=True, **options)).result()


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """kill -9 of a spawned process and its children."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(argv: Sequence[object], stdin: bytes = b"", timeout: float = 600, check: bool = True,
        **options: Any) -> "subprocess.CompletedProcess[bytes]":
    """Runs a command to its end, capturing its output."""
    pipe = subprocess.PIPE
    with spawn(argv, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        finally:
            kill_group(process)
    if check and process.returncode:
        output = (stderr or stdout).decode(errors="replace")
        raise RuntimeError(f"{argv[0]} exited with {process.returncode}: {output}")
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def peak_rss(pid: int) -> int:
    """The most memory that a live process has held, in bytes."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def cpu_seconds(pid: int) -> float:
    """The user and system time that a live process has used."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def tail(text: str, lines: int = 60) -> str:
    return "\n".join(line[:2000] for line in text.splitlines()[-lines:])


class Port:
    """A loopback port that stays ours until close(), even while its server is down.

    The socket is bound but never listens. The kernel gives the port to nobody else, yet a server
    that sets SO_REUSEADDR, as all do, can listen on it.
    """

    def __init__(self) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind((HOST, 0))
        self.number: int = self._socket.getsockname()[1]
        self.address = f"{HOST}:{self.number}"

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.number)) == 0

    def close(self) -> None:
        self._socket.close()


def is_stopped(pid: int) -> bool:
    """Whether it is frozen by SIGSTOP."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"
