"""TiDB as a target: a real one that somebody else runs, or a MySQL that passes for one."""
import contextlib
from typing import Any, Iterator, NoReturn
from urllib.parse import unquote, urlsplit

from .flavors import MissingServer, default_flavor
from .proxy import Proxy
from .server import PASSWORD, USER, Server, quote

# With no TLS, so that the proxy can read requests.
POSING_FLAGS = ["--tls-version=", "--local-infile", "--performance-schema=ON"]


@contextlib.contextmanager
def posing_as_tidb(server: Server, memory_quota: int = 1 << 30,
                   version: str = "8.5.0") -> Iterator[Proxy]:
    """The address at which a MySQL with POSING_FLAGS answers as TiDB would. Its tables tidb.jobs
    and tidb.holders stand for ddl_jobs and tidb_mdl_view. This shows that those paths run, and
    nothing about TiDB itself."""
    server.sql("CREATE DATABASE tidb", "CREATE TABLE tidb.jobs (job_id INT, db_name TEXT,"
               " table_name TEXT, state TEXT, job_type VARCHAR(64) DEFAULT 'add column')",
               "CREATE TABLE tidb.holders (db_name TEXT, table_name TEXT, session_id BIGINT)")
    with Proxy(server.port) as proxy:
        proxy.stand_ins = {
            b"/*T! , tidb_version(), GREATEST(@@tidb_mem_quota_query, 0) */":
                f", 'Release Version: v{version}', {memory_quota}".encode(),
            b"for_timestamp=OFF": b"for_timestamp=ON", b"mysql.tidb_mdl_view": b"tidb.holders",
            b"information_schema.ddl_jobs": b"tidb.jobs"}
        yield proxy


class OutsideServer(Server):
    """The server at a mysql:// URL, whose account may do everything. It must start with no
    databases, since clean() drops them all. What needs its process raises MissingServer."""

    OWN_DATABASES = {"test", "metrics_schema", "information_schema", "performance_schema"}

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "mysql" or not parts.hostname:
            raise ValueError("SLUICE_TIDB must be mysql://USER:PASSWORD@HOST:PORT")
        self.flavor = default_flavor()
        self.host, self.port = parts.hostname, parts.port or 4000
        self._login = dict(user=unquote(parts.username or "root"),
                           password=unquote(parts.password or ""))

    def start(self) -> "OutsideServer":
        if found := self.databases():
            raise RuntimeError(f"the tests would drop {found} on {self.host}; drop them first")
        self.sql(f"CREATE USER IF NOT EXISTS '{USER}'@'%' IDENTIFIED BY '{PASSWORD}'",
                 f"GRANT ALL ON *.* TO '{USER}'@'%' WITH GRANT OPTION")
        self._accounts = self.sql("SELECT user, host FROM mysql.user")
        return self

    def __enter__(self) -> "OutsideServer":
        return self.start()

    def close(self) -> None:
        self.clean()
        self.sql(f"DROP USER '{USER}'@'%'")

    def clean(self) -> None:
        accounts = set(self.sql("SELECT user, host FROM mysql.user")) - set(self._accounts)
        self.sql("SET foreign_key_checks = 0",
                 *(f"DROP DATABASE {quote(name)}" for name in self.databases()),
                 *(f"DROP USER {quote(user)}@{quote(host)}" for user, host in accounts))

    def connect(self, **options: Any) -> Any:
        return super().connect(**{**self._login, **options})

    def sql(self, *statements: str, **options: Any) -> Any:
        if any(word in statement.upper() for statement in statements
               for word in ("SET GLOBAL", "SET PERSIST")):
            self._refuse()
        return super().sql(*statements, **options)

    def databases(self) -> list[str]:
        return [name for name in super().databases() if name.lower() not in self.OWN_DATABASES]

    def is_running(self) -> bool:
        return True

    def log(self) -> str:
        return ""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise MissingServer("it must kill or configure the target, or read its binlog or files")

    kill = stop = restart = reset_binlog = position = events = run_script = _refuse
    pid = data = folder = property(_refuse)  # type: ignore[assignment]
