"""What the relay's tests share: a table in which a repeat shows, and a look at the relay."""
from pathlib import Path
from typing import Any

from harness import Cluster, Server, wait_until
from harness.files import SOURCE, Document


def create_table(server: Server, database: str = "shop") -> None:
    server.sql(f"CREATE DATABASE {database}",
               f"CREATE TABLE {database}.log (note VARCHAR(40), body LONGBLOB)")


def write(server: Server, *notes: str, database: str = "shop") -> None:
    """One transaction a note. The table has no key, so a repeat shows as an extra row."""
    server.sql(*(f"INSERT INTO {database}.log VALUES ('{note}', NULL)" for note in notes))


def notes(server: Server) -> list[str]:
    return sorted(note for note, in server.sql("SELECT note FROM shop.log"))


def replicate_table(cluster: Cluster, source: Server, target: Server, **options: Any) -> None:
    cluster.replicate(source, target, **options)
    create_table(source)
    write(source, "a", "b")
    cluster.wait_synced()


def sub_dirs(cluster: Cluster) -> list[str]:
    return (cluster.relay_dir() / "server-uuid.index").read_text().split()


def relay_files(cluster: Cluster) -> list[Path]:
    return sorted((cluster.relay_dir() / sub_dirs(cluster)[-1]).glob("mysql-bin.??????"))


def relay_status(cluster: Cluster) -> Document:
    (worker,) = cluster.dmctl("query-status", "-s", SOURCE)["workers"]
    status: Document = worker["relayStatus"]
    return status


def relay_fault(cluster: Cluster) -> str:
    (worker,) = cluster.dmctl("query-error", "-s", SOURCE)["workers"]
    return str(worker["RelayError"]["msg"])


def wait_relayed(cluster: Cluster) -> None:
    wait_until(lambda: relay_status(cluster)["relayCatchUpMaster"], "the relay to catch up")


def assert_files_are_copies(cluster: Cluster, source: Server) -> None:
    def closed(path: Path) -> bytes:
        content = path.read_bytes()
        return content[:21] + content[22:]  # without the flag that says a server has it open

    files = relay_files(cluster)
    assert files[-1].name == source.position().file
    # MariaDB adds a checkpoint event some time after a rotation.
    wait_until(lambda: all(closed(file) == closed(source.data / file.name) for file in files),
               "the relay's files to equal the source's")


def purge(server: Server) -> None:
    """Leaves one new, empty file. MariaDB keeps the one before for a moment."""
    server.sql("FLUSH BINARY LOGS")
    statement = f"PURGE BINARY LOGS TO '{server.position().file}'"
    wait_until(lambda: len(server.sql(statement, "SHOW BINARY LOGS")) == 1, "the purge")


def failure(cluster: Cluster, task: str = "test") -> str:
    cluster.wait_stage("Paused", task)
    return cluster.dmctl("query-status", task, check=False).text


def forget_primary(replica: Server) -> None:
    replica.sql(f"RESET {'REPLICA' if replica.flavor.is_mysql8 else 'SLAVE'} ALL")
