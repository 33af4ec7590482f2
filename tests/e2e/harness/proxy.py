"""A TCP proxy on loopback that loses what a bad network would."""
import contextlib
import itertools
import re
import socket
import threading
from typing import Iterator, Optional

from .process import HOST, wait_until

# What Sluice says only to a server that it takes for TiDB, in words that MySQL knows.
TIDB_WORDS = {b".cluster_processlist": b".processlist", b"KILL TIDB": b"KILL",
              b"tidb_row_id_sharding_info": b"table_comment",
              b"AUTO_RANDOM_BASE": b"AUTO_INCREMENT", b"tidb_txn_mode = ": b"@tidb_txn_mode=",
              b"allow_auto_random_explicit_insert = ": b"@allow_auto_random_explicit_insert="}


class Proxy:
    """Passes connections on to a port, inside a with block. It can stand for a Server in a file."""

    host = HOST

    def __init__(self, port: int) -> None:
        self.upstream = port  # of new connections
        self.others: list[int] = []  # more ports, which get new connections in turn with upstream
        self._turns = itertools.count()
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self.lost_replies = 0
        self.stand_ins: dict[bytes, bytes] = {}  # for text in requests; padded to its length
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._marker: Optional[bytes] = None
        self._blocked = False
        self.replying = threading.Event()  # while it is clear, replies are kept back
        self.replying.set()
        self._hold: Optional[tuple[bytes, threading.Event, threading.Event]] = None

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self) -> None:
        """Breaks every connection."""
        with self._lock:
            self._shut(*self._sockets)

    def block(self, blocked: bool = True) -> None:
        """While it is blocked, it breaks new connections too."""
        self._blocked = blocked
        if blocked:
            self.cut()

    def arm(self, marker: bytes) -> None:
        """The next request that matches is delivered, and its connection is cut at the reply."""
        self._marker = marker

    def lose_reply(self, marker: bytes) -> None:
        """Arms, and waits until that has happened."""
        before = self.lost_replies
        self.arm(marker)
        wait_until(lambda: self.lost_replies > before, f"a reply to {marker!r} to lose", 120)

    @contextlib.contextmanager
    def holding(self, marker: bytes) -> Iterator[threading.Event]:
        """Keeps back the requests that match until the block ends. The event is set by one."""
        held, released = threading.Event(), threading.Event()
        self._hold = marker, held, released
        try:
            yield held
        finally:
            self._hold = None
            released.set()

    def stop_holding(self) -> None:
        """Lets later requests pass. Those that are held stay so until the block ends."""
        self._hold = None

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        ports = [self.upstream, *self.others]
        port = ports[next(self._turns) % len(ports)]
        with client, socket.socket() as server:
            if self._blocked or server.connect_ex((HOST, port)) != 0:
                return
            with self._lock:
                self._sockets |= {client, server}
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = threading.Event()
            replies = threading.Thread(target=self._pass_replies, args=[server, client, doomed],
                                       daemon=True)
            replies.start()
            self._pass_requests(client, server, doomed)
            replies.join()
            with self._lock:
                self._sockets -= {client, server}

    def _pass_requests(self, client: socket.socket, server: socket.socket,
                       doomed: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while (data := client.recv(1 << 16)) and not self._blocked:
                with self._lock:
                    if self._marker and re.search(self._marker, data):
                        self._marker = None
                        doomed.set()
                if (hold := self._hold) and re.search(hold[0], data):
                    hold[1].set()
                    hold[2].wait()
                for real, stand_in in {**TIDB_WORDS, **self.stand_ins}.items():
                    data = data.replace(real, stand_in.ljust(len(real)))
                server.sendall(data)
        self._shut(client, server)

    def _pass_replies(self, server: socket.socket, client: socket.socket,
                      doomed: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while (data := server.recv(1 << 16)) and not doomed.is_set():
                self.replying.wait()
                client.sendall(data)
        self.lost_replies += doomed.is_set()
        self._shut(client, server)

    @staticmethod
    def _shut(*ends: socket.socket) -> None:
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
