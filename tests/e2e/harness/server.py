"""A throw-away database server on loopback."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Optional, Sequence

import pymysql

from .flavors import Flavor, MissingServer, default_flavor
from .process import HOST, Port, is_stopped, kill_group, run, spawn, tail, wait_until

# The product's account. The harness itself is root, with no password.
USER = "sluice"
PASSWORD = "weir-and-lock-7"
SYSTEM_DATABASES = {"mysql", "sys", "information_schema", "performance_schema"}
ACCOUNT_SQL = f"""SET sql_log_bin = 0;
CREATE USER '{USER}'@'{HOST}' IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON *.* TO '{USER}'@'{HOST}' WITH GRANT OPTION;
"""

Row = tuple[Any, ...]


class Position(NamedTuple):
    file: str
    offset: int
    gtid: str


class Event(NamedTuple):
    kind: str
    end: str  # as query-error names it, while the relay is in its first sub-directory
    info: str


class Settings(NamedTuple):
    """What a test may change on a server, beside its databases."""
    variables: dict[str, str]
    accounts: dict[Row, Row]  # by host and name
    others: list[Row]  # prepared XA transactions, and replication channels

    def statements_to_restore(self, first: "Settings") -> Iterator[str]:
        for name, value in first.variables.items():
            if self.variables.get(name) != value:
                yield f"SET GLOBAL {name} = {value if value.isdigit() else repr(value)}"
        for host, name in self.accounts.keys() - first.accounts.keys():
            yield f"DROP USER {quote(name)}@{quote(host)}"


def quote(*names: str) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)


class Server:
    """start() makes its data folder from a cached template; close() removes every trace.

    flavor is one of flavors.FLAVORS. flags override the defaults. zone is the system time zone.
    data is a cleanly stopped server's folder to copy in place of the empty template.
    """

    def __init__(self, flavor: Optional[str] = None, flags: Sequence[str] = (), zone: str = "UTC",
                 gtid: bool = True, data: Optional[Path] = None) -> None:
        self.flavor = Flavor(flavor) if flavor else default_flavor()
        if not self.flavor.daemon.exists():
            raise MissingServer(f"server {self.flavor.name} is not installed")
        self.flags = list(flags)
        self.zone = zone
        self.gtid = gtid
        self._origin = data
        self._port = Port()
        self.host, self.port = HOST, self._port.number
        self.folder = Path(tempfile.mkdtemp(prefix="sluice-db-",
                                            dir=os.environ.get("SLUICE_SERVER_DIR")))
        self.data = self.folder / "data"
        self._log = self.folder / "server.log"
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._pristine: Optional[Settings] = None

    def __enter__(self) -> "Server":
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> "Server":
        """Returns once it answers. After kill() or stop() it keeps its data and its port."""
        assert not self.is_running(), "the server is running"
        fresh = not self.data.exists()
        if fresh:
            run(["cp", "-a", self._origin or self._template(), self.data])
            (self.data / "auto.cnf").unlink(missing_ok=True)  # each copy gets its own UUID
        # A killed server leaves its pid here, which by now may be another process's.
        (self.folder / "socket.lock").unlink(missing_ok=True)
        with self._log.open("ab") as log:
            self._process = spawn(self._command(), stdout=log, stderr=log,
                                  env={**os.environ, "TZ": self.zone})
        wait_until(self._answers, "the server to start", timeout=180)
        if fresh:
            self._pristine = self._settings()
        return self

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def kill(self) -> None:
        """kill -9. Commits survive it, as they have reached the kernel."""
        if self._process:
            kill_group(self._process)

    def stop(self) -> None:
        assert self._process
        self._process.terminate()
        self._process.wait(300)

    def restart(self) -> None:
        """kill -9, then start."""
        self.kill()
        self.start()

    def close(self) -> None:
        self.kill()
        self._port.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def clean(self) -> None:
        """Makes it as new: no databases, sessions or binlog, and its first settings and users."""
        if not self.try_to_clean():
            self.kill()
            shutil.rmtree(self.data)
            self.start()

    def try_to_clean(self) -> bool:
        """The same with no restart, which takes seconds. False if that cannot be done."""
        if not self._pristine or not self.is_running() or is_stopped(self.pid):
            return False
        try:
            # A replica would connect again and again.
            wait_until(self._end_sessions, "the last test's sessions to end", timeout=3)
            if (settings := self._settings()) != self._pristine:
                self.sql(*settings.statements_to_restore(self._pristine))
                if self._settings() != self._pristine:
                    return False
            self.sql("SET foreign_key_checks = 0",
                     *(f"DROP DATABASE {quote(name)}" for name in self.databases()))
            self.reset_binlog()
        except (pymysql.MySQLError, TimeoutError):
            return False
        return True

    def reset_binlog(self) -> None:
        self.sql("RESET BINARY LOGS AND GTIDS" if self._has_new_words() else "RESET MASTER")

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def connect(self, **options: Any) -> Any:
        """A PyMySQL connection as root, in autocommit; the caller closes it."""
        defaults: dict[str, Any] = dict(user="root", charset="utf8mb4", autocommit=True,
                                        read_timeout=900)
        return pymysql.connect(host=self.host, port=self.port, **{**defaults, **options})

    def sql(self, *statements: str, args: Optional[Sequence[object]] = None) -> list[Row]:
        """Runs statements in one new session and returns the last one's rows."""
        with self.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement, args)
            return list(cursor.fetchall())

    def value(self, query: str, args: Optional[Sequence[object]] = None) -> Any:
        """The first column of the only row."""
        (row,) = self.sql(query, args=args)
        return row[0]

    def run_script(self, script: "Path | str", database: Optional[str] = None) -> None:
        """Feeds a file, or text, to the server's own client, comments and all."""
        run([self.flavor.client, "--no-defaults", "--comments", "--default-character-set=utf8mb4",
             "--max-allowed-packet=1G", f"--host={self.host}", f"--port={self.port}", "--user=root",
             *([database] if database else [])],
            stdin=script.read_bytes() if isinstance(script, Path) else script.encode())

    def databases(self) -> list[str]:
        return sorted({name for name, in self.sql("SHOW DATABASES")} - SYSTEM_DATABASES)

    def position(self) -> Position:
        """The end of the binlog."""
        (row,) = self.sql(f"SHOW {'BINARY LOG' if self._has_new_words() else 'MASTER'} STATUS")
        gtid = self.value("SELECT @@gtid_binlog_pos") if self.flavor.is_mariadb else row[4]
        return Position(row[0], row[1], gtid.replace("\n", ""))

    def events(self) -> list[Event]:
        """The events of the current binlog file."""
        file = self.position().file
        name = file.replace(".", "|000001.")
        return [Event(kind, f"{name}:{end}", info) for _, _, kind, _, end, info
                in self.sql("SHOW BINLOG EVENTS IN %s", args=[file])]

    def _has_new_words(self) -> bool:
        return self.flavor.name in ("8.4", "9")

    def _command(self) -> list[object]:
        gtid = self.gtid and not self.flavor.is_mariadb
        return [self.flavor.daemon, "--no-defaults", *self.flavor.flags(), f"--datadir={self.data}",
                f"--bind-address={self.host}", f"--port={self.port}", f"--server-id={self.port}",
                f"--socket={self.folder}/socket", f"--pid-file={self.folder}/pid",
                f"--tmpdir={self.folder}", "--log-bin=mysql-bin", "--binlog-format=ROW",
                *(["--gtid-mode=ON", "--enforce-gtid-consistency=ON"] if gtid else []), *self.flags]

    def _answers(self) -> bool:
        if not self.is_running():
            raise RuntimeError(f"the server ended while starting:\n{tail(self.log())}")
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def _settings(self) -> Settings:
        moving = ("gtid_executed", "gtid_purged", "gtid_owned", "gtid_binlog_pos",
                  "gtid_binlog_state", "gtid_current_pos")
        channels = ("ALL SLAVES" if self.flavor.is_mariadb else
                    "REPLICA" if self.flavor.is_mysql8 else "SLAVE")
        return Settings(
            {name: value for name, value in self.sql("SHOW GLOBAL VARIABLES")
             if name not in moving},
            {row[:2]: row for row in self.sql("SELECT * FROM mysql.user")},
            [*self.sql("XA RECOVER"), *self.sql(f"SHOW {channels} STATUS")])

    def _end_sessions(self) -> bool:
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute("SELECT id FROM information_schema.processlist"
                           " WHERE id <> CONNECTION_ID() AND command <> 'Daemon'"
                           " AND user NOT IN ('system user', 'event_scheduler')")
            sessions = cursor.fetchall()
            for session, in sessions:
                try:
                    cursor.execute(f"KILL {session}")
                except pymysql.MySQLError as error:
                    if error.args[0] != pymysql.constants.ER.NO_SUCH_THREAD:
                        raise
        return not sessions

    def _template(self) -> Path:
        flags = [flag for flag in self.flags if flag.startswith("--lower-case-table-names")]

        def make(folder: Path) -> None:
            self.flavor.initialise(folder / "blank", flags)
            with Server(self.flavor.name, flags, data=folder / "blank") as server:
                server.run_script(ACCOUNT_SQL + self.flavor.time_zones_sql(), "mysql")
                server.reset_binlog()
                server.stop()
                shutil.move(server.data, folder / "data")
            shutil.rmtree(folder / "blank")

        return self.flavor.template((ACCOUNT_SQL, flags), make) / "data"
