"""check-data beside replication: exact verdicts and repairs while the source is written."""
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import assert_same, task_file, wait_until
from harness.compare import columns, rows
from harness.files import SOURCE, TASK
from harness.load import Load
from harness.merge import Merge
from harness.server import USER

HOT_ROWS = 200
COUNTS = ("missing", "extra", "different", "undecided")
HOT, VISIT = "`shop`.`hot`", "`shop`.`visit`"
PROMPT = {"recheck": {"settle-time": "300ms", "timeout": "60s"}}


def create_shop(server, first=0):
    """Keys are even, so that rows can be planted among them."""
    values = ", ".join(f"({first + 2 * n}, 0, 'é{n}', {n}.5, 'b', NOW(3))" for n in range(HOT_ROWS))
    server.sql("CREATE DATABASE shop",
               "CREATE TABLE shop.hot (id INT PRIMARY KEY, n BIGINT NOT NULL,"
               " note VARCHAR(40) CHARACTER SET latin1, ratio FLOAT, size ENUM('a', 'b'),"
               " seen TIMESTAMP(3) NULL)",
               "CREATE TABLE shop.visit (door INT, note VARCHAR(8))",
               f"INSERT INTO shop.hot VALUES {values}",
               "INSERT INTO shop.visit VALUES (0, 'in'), (1, 'in'), (9, 'cold'), (9, 'cold')")


def heat(server, threads=2, pause=0):
    def step(cursor, rng):
        cursor.execute("UPDATE shop.hot SET n = n + 1, ratio = ratio + 0.1, seen = NOW(3)")
        cursor.execute("INSERT INTO shop.visit VALUES (%s, 'in')", [rng.randrange(2)])
    return Load(server, step, threads, pause, seed=0)


def check(cluster, *flags, status):
    """Returns the reply, and the counts that are not zero by table."""
    reply = cluster.dmctl("check-data", TASK, *flags, check=False, timeout=300)
    assert reply.status == status, reply.text
    counts = {table["target"]: {kind: table[kind] for kind in COUNTS if table[kind]}
              for table in reply["tables"]}
    return reply, {target: found for target, found in counts.items() if found}


def begin_check(cluster, *flags):
    return cluster.background("dmctl", "--master-addr", cluster.master_addresses, "check-data",
                              TASK, *flags)


def keys_of(reply, target):
    return sorted((finding["kind"], int(finding["key"]["id"]))
                  for finding in reply["findings"] if finding["target"] == target)


def start_shop(cluster, source, target, **keys):
    cluster.replicate(source, target, **keys)
    create_shop(source)
    cluster.wait_synced()


@pytest.mark.parametrize("checks", [pytest.param(3, marks=pytest.mark.tsan),
                                    pytest.param(100, marks=pytest.mark.long)])
def test_no_false_alarm_while_every_row_changes(source, target, cluster, checks):
    start_shop(cluster, source, target)
    with heat(source) as load:
        for _ in range(checks):
            load.wait_for(2)
            reply, found = check(cluster, status=0)
            assert reply["consistent"] and not found
        assert check(cluster, "--quick", status=0)[0]["consistent"]


def plant_and_repair(cluster, source, target):
    start_shop(cluster, source, target)
    # Replication would soon overwrite a hot row that was merely changed.
    target.sql("CREATE TRIGGER shop.spoil BEFORE UPDATE ON shop.hot FOR EACH ROW"
               " SET NEW.note = IF(NEW.id = 10 AND NEW.n <> OLD.n, 'spoilt', NEW.note)")
    # With a trigger, each row is a statement of its own.
    with heat(source, threads=1, pause=0.3) as load:
        load.wait_for(3)
        cluster.wait_synced()
        target.sql("INSERT INTO shop.hot (id, n) VALUES (11, 0), (13, 0)",
                   "DELETE FROM shop.visit WHERE door = 0 LIMIT 1",
                   "INSERT INTO shop.visit VALUES (1, 'in'), (9, 'cold')")
        planted = {HOT: {"extra": 2, "different": 1}, VISIT: {"missing": 1, "extra": 2}}
        for _ in range(2):
            reply, found = check(cluster, status=1)
            assert found == planted
            assert keys_of(reply, HOT) == [("different", 10), ("extra", 11), ("extra", 13)]
        assert check(cluster, "--quick", status=1)[1] == {HOT: {"extra": 2}, VISIT: {"extra": 1}}

        # Only a repair that writes the row as of where replication stands gets past the trigger.
        reply, found = check(cluster, "--repair", status=0)
        assert found == planted and all(finding["repaired"] for finding in reply["findings"])
        target.sql("DROP TRIGGER shop.spoil")
        load.wait_for(4)
        assert not check(cluster, status=0)[1]
    cluster.wait_synced()
    assert_same(source, target, definitions=False)


def test_planted_rows_are_found_and_repaired_under_load(source, target, cluster):
    plant_and_repair(cluster, source, target)


@pytest.mark.long
@pytest.mark.parametrize("flavor, gtid, flags", [
    ("5.7", False, []), ("8.0", False, []), ("9", True, []), ("mariadb", True, []),
    ("8.4", True, ["--binlog-transaction-compression=ON"]),
    # The target then often has a transaction that the source does not show yet.
    ("8.4", True, ["--binlog-group-commit-sync-delay=100000"]),
    ("8.4", False, ["--binlog-group-commit-sync-delay=100000"])])
def test_planted_rows_on_other_sources(new_server, target, cluster, flavor, gtid, flags):
    plant_and_repair(cluster, new_server(flavor, flags, gtid=gtid), target)


@pytest.mark.long
def test_a_row_that_the_source_does_not_show_yet_hides_no_lost_one(new_server, target, cluster):
    source = new_server("8.4")
    cluster.replicate(source, target)
    source.sql("CREATE DATABASE db", "CREATE TABLE db.t (n INT)", "INSERT INTO db.t VALUES (1)")
    cluster.wait_synced()
    target.sql("DELETE FROM db.t")
    source.sql("SET GLOBAL binlog_group_commit_sync_delay = 1000000")
    with ThreadPoolExecutor() as pool:
        pool.submit(source.sql, "INSERT INTO db.t VALUES (1)")
        wait_until(lambda: target.value("SELECT COUNT(*) FROM db.t"), "the row")
        assert check(cluster, status=1)[1] == {"`db`.`t`": {"missing": 1}}


def test_a_missing_hot_row_pauses_the_task_and_is_repaired_there(source, target, cluster):
    start_shop(cluster, source, target)
    with heat(source, threads=1, pause=0.05) as load:
        target.sql("DELETE FROM shop.hot WHERE id = 20")
        cluster.wait_stage("Paused")
        target.sql("UPDATE shop.hot SET n = -1 WHERE id = 30")
        load.wait_for(5)
        reply, found = check(cluster, status=1)
        assert found == {HOT: {"missing": 1, "different": 1}}
        assert keys_of(reply, HOT) == [("different", 30), ("missing", 20)]
        assert "repaired" in check(cluster, "--repair", status=2)[0]["msg"]
        reply, found = check(cluster, status=2)
        assert not found and not reply["consistent"] and "resume-task" in reply["msg"]
        cluster.dmctl("resume-task", TASK)
        check(cluster, status=0)
    cluster.wait_synced()
    assert_same(source, target)


EDGES = {
    "TINYINT": ("-128", "0"), "MEDIUMINT UNSIGNED ZEROFILL": ("16777215", "7"),
    "BIGINT UNSIGNED": ("18446744073709551615", "0"), "DECIMAL(30,10)": ("-0.05", "100"),
    "FLOAT": ("0.1", "3.4e38"), "DOUBLE": ("-0e0", "1.2345678901234567e-300"),
    "FLOAT(7,2)": ("1.1", "0"), "BIT(64)": ("~0", "5"), "YEAR": ("0", "2155"),
    "DATE": ("'0000-00-00'", "'2030-01-00'"), "TIME(3)": ("'-838:59:58.5'", "'-00:00:00.01'"),
    "DATETIME(6)": ("'0000-00-00'", "'2030-01-05 12:00:00.10'"),
    "TIMESTAMP(2) NULL": ("0", "'2030-11-03 01:30:00.5'"), "CHAR(5)": ("'a  '", "'😀'"),
    "CHAR(5) CHARACTER SET utf16": ("'雪 '", "''"), "VARCHAR(9) CHARACTER SET gbk": ("'雪 '", "''"),
    "BINARY(4)": ("x'0020'", "''"), "BLOB": ("x'ff00'", "''"), "TEXT": ("REPEAT('é', 999)", "''"),
    "ENUM('b','é','') CHARACTER SET latin1": ("'é'", "'none'"), "SET('z','y')": ("'y,z'", "''"),
    "POINT": ("POINT(1, 2)", "NULL"), "BIGINT AS (c0 + 1)": ("DEFAULT", "DEFAULT"),
    "JSON": ("JSON_OBJECT('on', DATE '2030-01-05', 'n', 1.50)", "'[1e300, null, \"é\"]'"),
}


def test_row_images_of_every_type_read_as_the_rows_do(source, target, cluster):
    """Behind a paused task, only the binlog tells what each row of the target must be."""
    cluster.replicate(source, target)
    fields = ", ".join(f"c{n} {kind}" for n, kind in enumerate(EDGES))
    values = ", ".join(f"('k{n}', 0, {', '.join(row)})"
                       for n, row in enumerate(zip(*EDGES.values())))
    source.sql("SET sql_mode = ''", "CREATE DATABASE db",
               f"CREATE TABLE db.keyed (id VARCHAR(9) PRIMARY KEY, n INT, {fields})",
               f"CREATE TABLE db.bare (id VARCHAR(9), n INT, {fields})",
               f"INSERT INTO db.keyed VALUES {values}", f"INSERT INTO db.bare VALUES {values}")
    cluster.wait_synced()
    cluster.dmctl("pause-task", TASK)
    source.sql("SET sql_mode = ''", "UPDATE db.keyed SET n = 1", "UPDATE db.bare SET n = 1")
    reply, found = check(cluster, status=2)
    assert not found and "resume-task" in reply["msg"]

    target.sql("DELETE FROM db.keyed")
    assert check(cluster, "--repair", status=2)[1] == {"`db`.`keyed`": {"missing": 2}}
    cluster.dmctl("resume-task", TASK)
    cluster.wait_synced()
    assert_same(source, target)


def test_a_table_merged_from_two_sources(source, second_source, target, cluster):
    sources = {SOURCE: source, "source-2": second_source}
    create_shop(target)
    target.sql("TRUNCATE shop.hot", "TRUNCATE shop.visit")
    for number, (name, server) in enumerate(sources.items()):
        create_shop(server, first=1000 * number)
        server.sql(f"INSERT INTO shop.visit VALUES ({50 + number}, 'own')",
                   "CREATE TABLE shop.cold (id INT PRIMARY KEY, n INT)",
                   f"INSERT INTO shop.cold VALUES ({number}, 0)")
        cluster.create_source(server, name)
    cluster.start_task(task_file(target, dict.fromkeys(sources), task_mode="all"))
    with contextlib.ExitStack() as stack:
        for server in sources.values():
            stack.enter_context(heat(server, threads=1))
        assert not check(cluster, status=0)[1], "it waits for the copy"
        target.sql("INSERT INTO shop.hot (id, n) VALUES (1001, 0)",
                   "DELETE FROM shop.visit WHERE door = 1 LIMIT 2",
                   "DELETE FROM shop.cold WHERE id = 0", "UPDATE shop.cold SET n = 5")
        planted = {HOT: {"extra": 1}, VISIT: {"missing": 2},
                   "`shop`.`cold`": {"missing": 1, "different": 1}}
        assert check(cluster, status=1)[1] == planted
        assert check(cluster, "--repair", status=0)[1] == planted
    cluster.wait_synced()
    for table in ("shop", "hot"), ("shop", "visit"), ("shop", "cold"):
        wanted = columns(source, table)
        first, second = (rows(server, table, wanted) for server in sources.values())
        assert rows(target, table, wanted) == first + second

    sources["source-2"].sql("INSERT INTO shop.cold VALUES (0, 7)")
    cluster.wait_stage("Paused")
    reply, _ = check(cluster, "--repair", status=1)
    assert keys_of(reply, "`shop`.`cold`") == [("shard collision", 0)]
    assert target.value("SELECT n FROM shop.cold WHERE id = 0") == 0


def test_a_skipped_event_is_the_cause_and_the_fix_file_mends_it(source, target, cluster):
    source.sql(f"REVOKE ALL ON *.* FROM '{USER}'@'127.0.0.1'",
               "GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
               f" TO '{USER}'@'127.0.0.1'")
    start_shop(cluster, source, target)
    target.sql("INSERT INTO shop.hot (id, n) VALUES (1, 0)",
               "UPDATE shop.hot SET n = 3 WHERE id = 4")
    source.sql("INSERT INTO shop.hot (id, n) VALUES (1, 7)")
    position = cluster.wait_error()["failedBinlogPosition"]
    cluster.dmctl("sql-skip", "--worker", SOURCE, "--binlog-pos", position, TASK)
    cluster.dmctl("resume-task", TASK)
    written = source.position()

    reply, found = check(cluster, "--fix-sql", "fix.sql", status=1)
    assert found == {HOT: {"different": 2}}
    skipped = {int(finding["key"]["id"]): "skipped by an operator" in finding.get("cause", "")
               for finding in reply["findings"]}
    assert skipped == {1: True, 4: False}
    assert ["changed on the target, or absent from the binlog" in finding["cause"]
            for finding in reply["findings"]].count(True) == 1
    target.run_script(cluster.folder / "fix.sql")
    assert_same(source, target)
    assert source.position() == written


@pytest.mark.long
@pytest.mark.mysql
def test_partial_images_and_cascades_raise_no_false_alarm(source, target, cluster):
    start_shop(cluster, source, target,
               check_data={"recheck": {"settle-time": "1s", "timeout": "8s"}})
    source.sql("CREATE TABLE shop.parent (id INT PRIMARY KEY)",
               "CREATE TABLE shop.child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent)"
               " REFERENCES shop.parent (id) ON UPDATE CASCADE)",
               "INSERT INTO shop.parent VALUES (0)",
               "INSERT INTO shop.child VALUES (1, 0), (2, NULL)")
    cluster.wait_synced()
    target.sql("DELETE FROM shop.child WHERE id = 2", "DELETE FROM shop.hot WHERE id = 300")

    def step(cursor, _):
        cursor.execute("SET binlog_row_image = MINIMAL")
        cursor.execute("UPDATE shop.hot SET n = n + 1 WHERE id < 100")
        cursor.execute("UPDATE shop.parent SET id = id + 1")
    with Load(source, step, threads=1, pause=0.05, seed=0) as load:
        load.wait_for(5)
        reply = cluster.dmctl("check-data", TASK, "--repair", check=False)
    for table in reply["tables"]:
        missing = int(table["target"] in (HOT, "`shop`.`child`"))
        assert (table["missing"], table["repaired"]) == (missing, missing), reply.text
        assert table["extra"] == table["different"] == 0, reply.text
    cluster.wait_synced()
    assert_same(source, target)


def fill(server, count):
    server.sql("CREATE DATABASE big", "CREATE TABLE big.t (id INT PRIMARY KEY, n INT)",
               "INSERT INTO big.t VALUES " + ", ".join(f"({n}, 0)" for n in range(count)))


def latest(cluster):
    return next(iter(cluster.dmctl("check-status", TASK)["checks"]), {})


def rows_done(cluster):
    return latest(cluster).get("progress", {}).get("rows", 0)


def test_a_check_survives_crashes_and_takes_new_limits(source, target, cluster):
    cluster.replicate(source, target, check_data={"max-findings": 2})
    fill(source, 20000)
    cluster.wait_synced()
    target.sql("UPDATE big.t SET n = 1 WHERE id IN (0, 1, 2, 19999)")
    waiting = begin_check(cluster, "--chunk-size", 20, "--rows-per-second", 100, "--threads", 1)
    wait_until(lambda: rows_done(cluster) > 0 and target.value(
        "SELECT COUNT(*) FROM dm_meta.sluice_check_finding"), "findings to be stored")
    cluster.worker.restart()
    cluster.master.restart()
    wait_until(lambda: rows_done(cluster), "the check to resume")
    # Were these rows read again, there would be two differences fewer.
    target.sql("UPDATE big.t SET n = 0 WHERE id < 2")
    assert "other options" in cluster.refused("check-data", TASK, "--quick")["msg"]
    assert cluster.dmctl("check-limits", TASK)["rowsPerSecond"] == 100
    limits = cluster.dmctl("check-limits", TASK, "--rows-per-second", 0, "--chunk-size", 5000,
                           "--threads", 3)
    assert (limits["threads"], limits["chunkSize"], limits["rowsPerSecond"]) == (3, 5000, 0)

    assert waiting.wait() == 1, waiting.log()
    stored = cluster.dmctl("check-status", TASK, 1, check=False)
    (table,) = stored["tables"]
    assert (table["rows"], table["different"], len(stored["findings"])) == (20000, 4, 2)
    assert stored["resumed"] and latest(cluster)["id"] == 1
    assert check(cluster, status=1)[1] == {"`big`.`t`": {"different": 2}}


@pytest.mark.long
def test_a_check_survives_the_loss_of_its_leader_and_its_worker(source, target, new_cluster,
                                                                shared_etcd):
    cluster = new_cluster(shared_etcd.urls).start(workers=2, masters=2)
    cluster.replicate(source, target)
    fill(source, 5000)
    cluster.wait_synced()
    target.sql("UPDATE big.t SET n = 1 WHERE id IN (0, 4999)")
    waiting = begin_check(cluster, "--chunk-size", 20, "--rows-per-second", 100, "--threads", 1)
    wait_until(lambda: rows_done(cluster) > 0 and target.value(
        "SELECT COUNT(*) FROM dm_meta.sluice_check_finding"), "a finding to be stored")
    worker, leader = cluster.worker_of(), cluster.leader()
    worker.kill()
    leader.kill()
    wait_until(lambda: cluster.dmctl("check-limits", TASK, "--rows-per-second", 0,
                                     check=False).status == 0, "the next leader to go on")
    assert waiting.wait(120) == 1, waiting.log()
    stored = cluster.dmctl("check-status", TASK, 1, check=False)
    assert stored["resumed"] and stored["tables"][0]["rows"] == 5000
    assert keys_of(stored, "`big`.`t`") == [("different", 0), ("different", 4999)]


@pytest.mark.long
def test_a_check_says_that_it_waits_for_a_shard_lock(source, target, cluster):
    merge = Merge(cluster, [source], target).create().start()
    cluster.wait_synced()
    merge.on(0, "ALTER TABLE {} ADD c INT", "UPDATE {} SET n = 1")
    merge.wait_parked(1)
    waiting = begin_check(cluster)
    wait_until(lambda: "`shop`.`part`" in str(latest(cluster).get("progress")),
               "the check to name the lock")
    merge.on(1, "ALTER TABLE {} ADD c INT")
    assert waiting.wait() == 0, waiting.log()


@pytest.mark.long
def test_a_repair_that_is_cut_short_changes_nothing(source, target, cluster):
    start_shop(cluster, source, target)
    target.sql("DELETE FROM shop.visit WHERE door = 9 LIMIT 1")
    cluster.master.restart(SLUICE_FAULT="repair-written")
    waiting = begin_check(cluster, "--repair")
    cluster.master.wait_crash()
    source.sql("INSERT INTO shop.visit VALUES (9, 'cold')")
    wait_until(lambda: target.value("SELECT COUNT(*) FROM shop.visit WHERE door = 9") == 2,
               "replication to go on with no master")
    cluster.master.start()
    assert waiting.wait() == 0, waiting.log()
    assert_same(source, target)


def test_a_schedule_keeps_summaries_and_a_check_can_be_stopped(source, target, cluster):
    fill(source, 5000)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all",
                                 check_data={"every": "1s"}))

    def verdicts():
        return [(entry["consistent"], entry["missing"]) for entry in
                cluster.dmctl("check-status", TASK)["checks"] if entry["state"] == "finished"]
    wait_until(verdicts, "a scheduled check")
    target.sql("DELETE FROM big.t WHERE id = 7")
    wait_until(lambda: verdicts()[0] == (False, 1), "a later one to find the row")
    assert verdicts()[-1] == (True, 0)

    waiting = begin_check(cluster, "--rows-per-second", 1, "--chunk-size", 10)
    wait_until(lambda: not latest(cluster)["scheduled"], "the user's check")
    cluster.dmctl("stop-check", TASK)
    assert waiting.wait() == 2 and "was stopped" in waiting.log()


def test_a_finished_copy_is_checked_and_bad_requests_are_errors(source, target, cluster):
    fill(source, 100)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="full", check_data=PROMPT))
    check(cluster, status=0)
    target.sql("DELETE FROM big.t WHERE id = 7")
    assert check(cluster, "--repair", status=0)[1] == {"`big`.`t`": {"missing": 1}}
    assert_same(source, target)
    for words in (["absent"], [TASK, "--threads", 0], [TASK, "--chunk-size", "many"],
                  [TASK, "--quick", "--repair"], [TASK, "--fix-sql", "no/such/folder.sql"]):
        assert cluster.refused("check-data", *words).status == 2
    assert "no check under way" in cluster.refused("stop-check", TASK)["msg"]
    target.sql("UPDATE dm_meta.sluice_check SET format = 2")
    assert "format 2" in cluster.refused("check-data", TASK)["msg"]
