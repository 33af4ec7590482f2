"""A real etcd of one or more members, on loopback."""
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any, Optional, Sequence

from .flavors import MissingServer
from .process import CACHE, Port, kill_group, run, spawn, wait_until


def find_program(name: str) -> str:
    found = shutil.which(name, path=f"{CACHE / 'etcd/bin'}:{os.environ['PATH']}")
    if not found:
        raise MissingServer(f"needs {name}; deploy/setup --tests installs it")
    return found


class EtcdMember:
    def __init__(self, name: str, folder: Path, scheme: str) -> None:
        self.name = name
        self.argv: list[object] = []
        self.port = Port()
        self.peer_port = Port()
        self.url = f"{scheme}://{self.port.address}"
        self.peer_url = f"http://{self.peer_port.address}"
        self.data = folder / name
        self._log = folder / f"{name}.log"
        self._process: Optional[subprocess.Popen[bytes]] = None

    @property
    def pid(self) -> int:
        assert self._process, f"{self.name} is not running"
        return self._process.pid

    def start(self) -> None:
        """Returns once it listens, which may be before it has a quorum."""
        with self._log.open("ab") as log:
            process = self._process = spawn(self.argv, stdout=log, stderr=log)
        wait_until(lambda: self.port.is_listening() or process.poll() is not None, "etcd's port")
        assert process.poll() is None, self._log.read_text()[-2000:]

    def send(self, number: signal.Signals) -> None:
        os.kill(self.pid, number)

    def kill(self) -> None:
        if self._process:
            kill_group(self._process)
        self._process = None


class Etcd:
    """flags go to each member, and client_flags to etcdctl. With --cert-file it speaks https."""

    def __init__(self, folder: Path, size: int = 1, flags: Sequence[object] = (),
                 client_flags: Sequence[object] = ()) -> None:
        program = find_program("etcd")
        scheme = "https" if "--cert-file" in flags else "http"
        self.client_flags = list(client_flags)
        self.members = [EtcdMember(f"etcd-{n + 1}", folder, scheme) for n in range(size)]
        peers = ",".join(f"{member.name}={member.peer_url}" for member in self.members)
        # Alone, it has no election to lose, so it may start sooner.
        timing = ["--heartbeat-interval", 50, "--election-timeout", 250] if size == 1 else []
        for member in self.members:
            member.argv = [
                program, "--name", member.name, "--data-dir", member.data, "--logger", "zap",
                "--listen-client-urls", member.url, "--advertise-client-urls", member.url,
                "--listen-peer-urls", member.peer_url, "--initial-cluster", peers,
                "--initial-advertise-peer-urls", member.peer_url, *timing, *flags]

    def __enter__(self) -> "Etcd":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        for member in self.members:
            member.port.close()
            member.peer_port.close()
            shutil.rmtree(member.data, ignore_errors=True)  # each reserves 128 MB for its log

    @property
    def urls(self) -> str:
        return ",".join(member.url for member in self.members)

    def start(self) -> "Etcd":
        for member in self.members:
            member.start()
        wait_until(lambda: self._etcdctl("endpoint", "status", check=False).returncode == 0, "etcd")
        return self

    def wait_healthy(self) -> None:
        """Until every member follows the leader, so that any one may fail."""
        wait_until(lambda: self._etcdctl("endpoint", "health", check=False).returncode == 0,
                   "all of etcd's members")

    def kill(self) -> None:
        for member in self.members:
            member.kill()

    def etcdctl(self, *args: object) -> Any:
        """Runs etcd's own client, and returns its JSON, if it prints any."""
        output = self._etcdctl("-w", "json", *args).stdout
        return json.loads(output) if output.startswith((b"{", b"[")) else None

    def _etcdctl(self, *args: object, check: bool = True) -> "subprocess.CompletedProcess[bytes]":
        return run([find_program("etcdctl"), "--endpoints", self.urls, "--command-timeout", "30s",
                    *self.client_flags, *args], check=check)
