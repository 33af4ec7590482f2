"""Servers that a test has finished with, kept for the next that asks for the same."""
import contextlib
from typing import Iterator, Optional, Sequence

from .flavors import default_flavor
from .server import Server

MOST_IDLE = 4  # each takes about 300 MiB, and as much again for its data


def kind_of(server: Server) -> object:
    return server.flavor.name, list(server.flags), server.zone, server.gtid


class ServerPool:
    def __init__(self) -> None:
        self._idle: list[Server] = []  # the longest unused first

    @contextlib.contextmanager
    def lease(self, flavor: Optional[str] = None, flags: Sequence[str] = (), zone: str = "UTC",
              gtid: bool = True) -> Iterator[Server]:
        """A server as new. The test may do anything to it: one that cannot be cleaned is closed."""
        kind = flavor or default_flavor().name, list(flags), zone, gtid
        server = next((idle for idle in self._idle if kind_of(idle) == kind), None)
        if server:
            self._idle.remove(server)
        else:
            server = Server(flavor, flags, zone, gtid).__enter__()
        try:
            yield server
        finally:
            if kind_of(server) == kind and server.try_to_clean():
                self._idle.append(server)
            else:
                server.close()
            if len(self._idle) > MOST_IDLE:
                self._idle.pop(0).close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
