"""An application that follows a switch command, and remembers each write that was acknowledged."""
import contextlib
import shlex
import threading
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Optional

import pymysql

from .compare import assert_same
from .process import wait_until
from .server import Server

APP_PASSWORD = "the-shop's-own"
# Read-only, a killed or lost connection, a deadlock, an account that is locked or not there yet.
_REFUSALS = {1045, 1053, 1213, 1290, 1317, 1836, 1927, 2003, 2006, 2013, 3118, 4151}


def create_shop(server: Server) -> None:
    """Each sale fires two triggers, whose order shows in the sale."""
    server.sql(
        "CREATE DATABASE shop", "USE shop",
        "CREATE TABLE sale (id INT AUTO_INCREMENT PRIMARY KEY, token CHAR(32) NOT NULL UNIQUE,"
        " trail VARCHAR(20) NOT NULL DEFAULT '')",
        "CREATE TABLE audit (id INT AUTO_INCREMENT PRIMARY KEY, token CHAR(32) NOT NULL)",
        "CREATE TABLE till (id INT PRIMARY KEY, sales INT NOT NULL)",
        "CREATE TABLE region (id INT PRIMARY KEY, name VARCHAR(20))",
        "INSERT INTO till VALUES (1, 0)", "INSERT INTO region VALUES (1, 'north'), (2, 'south')",
        "CREATE TRIGGER z_first BEFORE INSERT ON sale FOR EACH ROW"
        " SET NEW.trail = CONCAT(NEW.trail, 'a')",
        "CREATE TRIGGER a_second BEFORE INSERT ON sale FOR EACH ROW"
        " SET NEW.trail = CONCAT(NEW.trail, 'b')",
        "CREATE TRIGGER logged AFTER INSERT ON sale FOR EACH ROW"
        " INSERT INTO audit (token) VALUES (NEW.token)",
        "CREATE PROCEDURE ring() UPDATE till SET sales = sales + 1",
        "CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY DO DO 1")
    server.sql("CREATE USER app@'%%' IDENTIFIED BY %s", args=[APP_PASSWORD])
    server.sql("GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON shop.* TO app@'%'")


def sell(server: Server, user: str = "app") -> Optional[str]:
    """One sale. Its token, or None if the server has refused it."""
    token = uuid.uuid4().hex
    try:
        with contextlib.closing(server.connect(
                user=user, password=APP_PASSWORD if user == "app" else "", autocommit=False)) as db:
            db.cursor().execute("CALL shop.ring()")
            db.cursor().execute("INSERT INTO shop.sale (token) VALUES (%s)", [token])
            db.commit()
    except pymysql.MySQLError as error:
        if error.args[0] not in _REFUSALS:
            raise
        return None
    return token


class Application:
    """Sells on the server that its file names, inside a with block."""

    def __init__(self, folder: Path, old: Server, new: Server, user: str = "app",
                 writers: int = 2) -> None:
        self.acknowledged: list[str] = []
        self._servers = {"old": old, "new": new}
        self._user = user
        self._file = folder / "side"
        self._file.write_text("old")
        self._stop = threading.Event()
        self._writers = writers
        self._pool = ThreadPoolExecutor(writers)
        self._runs: list[Future[None]] = []

    def __enter__(self) -> "Application":
        self._runs = [self._pool.submit(self._run) for _ in range(self._writers)]
        self.wait_for(1)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for run in self._runs:
            run.result()

    @property
    def side(self) -> str:
        return self._file.read_text()

    def command(self, side: str) -> str:
        """The shell command that sends it to "old" or "new"."""
        file = shlex.quote(str(self._file))
        return f"printf {side} > {file}.next && mv {file}.next {file}"

    def wait_for(self, sales: int) -> None:
        goal = len(self.acknowledged) + sales

        def reached() -> bool:
            for run in self._runs:
                if run.done():
                    run.result()
            return len(self.acknowledged) >= goal

        wait_until(reached, f"{sales} more sales on the {self.side} server")

    def assert_exactly_once(self) -> None:
        """On both servers, once it has stopped and replication has caught up."""
        for server in self._servers.values():
            sales = {row[0]: row[1] for row in server.sql("SELECT token, trail FROM shop.sale")}
            assert not set(self.acknowledged) - sales.keys(), "acknowledged sales are lost"
            assert set(sales.values()) == {"ab"}, "a trigger has not fired once, in its order"
            assert sorted(token for token, in server.sql("SELECT token FROM shop.audit")) == sorted(
                sales)
            assert server.value("SELECT sales FROM shop.till") == len(sales)
        assert_same(self._servers["old"], self._servers["new"], ["shop"], definitions=False)

    def _run(self) -> None:
        while not self._stop.wait(0.005):
            if token := sell(self._servers[self.side], self._user):
                self.acknowledged.append(token)
