"""The main job, on throw-away servers: merge, get past refused DDL, repair, and switch over."""
import contextlib
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from harness import Cluster, Reply, Server, differences, source_file, task_file, wait_until
from harness.load import create_bank, writers
from harness.merge import ROUTES, Merge
from harness.program import OPTIMISED_BIN

TASK = "demo"
SOURCES = "source-1", "source-2"


def say(text: str) -> None:
    print(f"\n== {text}", flush=True)


def sql(name: str, server: Server, statement: str) -> None:
    print(f"{name}> {statement};", flush=True)
    server.sql(statement)


def dmctl(cluster: Cluster, *args: str) -> Reply:
    print(f"$ dmctl --master-addr {cluster.master.address} {shlex.join(args)}", flush=True)
    reply = cluster.dmctl(*args)
    print(reply.stdout, end="", flush=True)
    return reply


def start_replication(merge: Merge) -> None:
    cluster = merge.cluster
    say("Starting a master and two workers")
    cluster.start(workers=2)
    for program in cluster.master, *cluster.workers:
        print("$", shlex.join(map(str, program.argv)), "&")
    say("Adding both sources, and a task that merges their shop_*.part_* into shop.part")
    for name, source in zip(SOURCES, merge.sources):
        cluster.write(f"{name}.yaml", source_file(source, name))
        dmctl(cluster, "operate-source", "create", f"{name}.yaml")
    cluster.write("task.yaml", task_file(merge.target, dict.fromkeys(SOURCES), name=TASK,
                                         task_mode="all", shard_mode="pessimistic", routes=ROUTES))
    dmctl(cluster, "start-task", "task.yaml")
    dmctl(cluster, "wait-synced", TASK, "--timeout", "60")


def break_replication(source: Server, target: Server, cluster: Cluster) -> None:
    say("A source narrows a column. The target refuses, as it alone holds a value too wide")
    sql("source-1", source, "CREATE TABLE bank.rate (id INT PRIMARY KEY, amount DECIMAL(11,3))")
    dmctl(cluster, "wait-synced", TASK, "--timeout", "60")
    sql("target", target, "INSERT INTO bank.rate VALUES (0, 99999999.999)")
    sql("source-1", source, "ALTER TABLE bank.rate CHANGE amount amount DECIMAL(10,3)")
    sql("source-1", source, "INSERT INTO bank.rate VALUES (1, 2.5)")
    cluster.wait_stage("Paused", TASK)
    dmctl(cluster, "query-status", "-s", SOURCES[0], TASK)


def skip_failed_event(cluster: Cluster) -> None:
    say("Finding the event, skipping it and resuming")
    (worker,) = dmctl(cluster, "query-error", "-s", SOURCES[0], TASK)["workers"]
    position = worker["subTaskError"][0]["sync"]["errors"][0]["failedBinlogPosition"]
    dmctl(cluster, "sql-skip", f"--worker={worker['worker']}", f"--binlog-pos={position}", TASK)
    dmctl(cluster, "resume-task", f"--worker={worker['worker']}", TASK)


def drop_column_of_shards(merge: Merge) -> None:
    cluster = merge.cluster
    say("The shards will drop a column that a column of the target's own needs: replacing the DDL")
    sql("target", merge.target, "ALTER TABLE shop.part ADD COLUMN gross INT AS (tax + n)")
    dmctl(cluster, "sql-replace", "--sharding", "--sql-pattern=~`shop`.`part` DROP COLUMN `tax`",
          TASK, "ALTER TABLE shop.part DROP COLUMN gross; ALTER TABLE shop.part DROP COLUMN tax")
    for number, (source, shard) in enumerate(merge.shards, 1):
        if number == len(merge.shards):
            say("The lock awaits the last shard. Its rows, and those of other tables, still flow")
            wait_until(lambda: any(len(lock["awaitedTables"]) == 1
                                   for lock in cluster.dmctl("show-ddl-locks")["locks"]), "a lock")
            dmctl(cluster, "show-ddl-locks", TASK)
        sql(SOURCES[merge.sources.index(source)], source, f"ALTER TABLE {shard} DROP COLUMN tax")
    dmctl(cluster, "wait-synced", TASK, "--timeout", "60")
    dmctl(cluster, "show-ddl-locks", TASK)


def check_data(cluster: Cluster, *flags: str, status: int) -> None:
    """Shows the summary, which is on stderr."""
    print(f"$ dmctl --master-addr {cluster.master.address} check-data", TASK, *flags, ">/dev/null",
          flush=True)
    reply = cluster.dmctl("check-data", TASK, *flags, check=False)
    print(f"{reply.stderr}exit status {reply.status}", flush=True)
    assert reply.status == status, reply.text


def plant_and_repair(merge: Merge) -> None:
    cluster = merge.cluster
    say("With the writers still at work: the target's own row goes, and the data is checked")
    sql("target", merge.target, "DELETE FROM bank.rate WHERE id = 0")
    check_data(cluster, status=0)
    say("Planting a missing, an extra and a changed row, and finding them")
    sql("target", merge.target, "DELETE FROM shop.part WHERE id = 0")
    sql("target", merge.target, "INSERT INTO bank.visit VALUES (1, 'in')")
    sql("target", merge.target, "UPDATE bank.rate SET amount = 3 WHERE id = 1")
    check_data(cluster, status=1)
    say("Repairing them beside replication, and checking again")
    check_data(cluster, "--repair", status=0)
    check_data(cluster, status=0)


def switch_over(merge: Merge) -> None:
    say("Switching over: the sources are fenced, and the last changes applied and verified")
    dmctl(merge.cluster, "switchover", TASK, "--fence", "read-only", "--no-reverse",
          "--switch-command", "echo the applications would now be pointed at the target")


def compare(merge: Merge) -> bool:
    source, target = merge.sources[0], merge.target
    say("Comparing all rows without Sluice")
    found = differences(source, target, ["bank"], definitions=False)
    for table in "account", "visit", "rate":
        count = f"SELECT COUNT(*) FROM bank.{table}"
        print(f"bank.{table}: {source.value(count)} rows in source-1,"
              f" {target.value(count)} in the target")
    union = sorted(row for server, shard in merge.shards
                   for row in server.sql(f"SELECT * FROM {shard}"))
    merged = target.sql("SELECT * FROM shop.part ORDER BY id")
    print(f"shop.part: {len(union)} rows in {len(merge.shards)} shards,"
          f" {len(merged)} in the target")
    if merged != union:
        found.append("shop.part is not the union of its shards")
    print("\n".join(found) or "Every row of the target equals its source's.")
    return not found


def show(merge: Merge) -> bool:
    cluster, source, target = merge.cluster, merge.sources[0], merge.target
    merge.create(definition="id INT PRIMARY KEY, n INT, tax INT")
    create_bank(source)
    start_replication(merge)
    say("Writers now change all four shards and, on source-1, the tables of a bank")
    with (writers(source, pause=0.002) as load, merge.writers(source) as first,
          merge.writers(merge.sources[1]) as second):
        load.wait_for(500)
        break_replication(source, target, cluster)
        load.wait_for(500)
        skip_failed_event(cluster)
        drop_column_of_shards(merge)
        plant_and_repair(merge)
    say(f"The writers have stopped, after {load.count + first.count + second.count} transactions")
    switch_over(merge)
    return compare(merge)


def main() -> int:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    say("Starting two sources and a target on loopback")
    with contextlib.ExitStack() as stack:
        sources = [stack.enter_context(Server()) for _ in SOURCES]
        target = stack.enter_context(Server(zone="America/New_York"))
        for name, server in *zip(SOURCES, sources), ("target", target):
            print(f"{name}: {server.value('SELECT VERSION()')} on {server.host}:{server.port}")
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sluice-demo-"))
        cluster = stack.enter_context(Cluster(Path(folder), OPTIMISED_BIN))
        equal = show(Merge(cluster, sources, target))
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
