"""check-data with no cluster: shapes, filters, resuming, other stores and other files."""
import json
import subprocess
import threading

import pytest

from harness import assert_same, wait_until
from harness.checking import check_alone, check_and_repair, check_files, counts, entry, numbers
from harness.postgres import Postgres
from harness.process import peak_rss
from harness.program import OPTIMISED_BIN
from harness.server import PASSWORD, USER

MERGE = {"merge": {"schema-pattern": "app", "table-pattern": "t_*", "target-schema": "app",
                   "target-table": "t"}}


def both(source, target, *statements):
    for server in (source, target):
        server.sql("CREATE DATABASE IF NOT EXISTS app", "USE app", *statements)


def filled(rows, name="t"):
    return (f"CREATE TABLE {name} (id INT PRIMARY KEY, v VARCHAR(20))",
            f"INSERT INTO {name} SELECT n, CONCAT('row ', n) FROM {numbers(rows)}")


@pytest.mark.tsan
def test_planted_rows_are_found_under_every_kind_of_key(idle_cluster, source, target):
    keys = {"plain": "PRIMARY KEY (n)", "composite": "PRIMARY KEY (g, s)",
            "text": "PRIMARY KEY (s)", "only_unique": "UNIQUE (s)", "keyless": "KEY (g)"}
    for name, key in keys.items():
        both(source, target,
             f"CREATE TABLE {name} (n INT NOT NULL, g INT NOT NULL, s VARCHAR(9) NOT NULL, v INT,"
             f" {key}) CHARSET utf8mb4",
             f"INSERT INTO {name} SELECT n, n % 7, CONCAT(ELT(n % 3 + 1, 'a', 'B', 'é'), n), 0"
             f" FROM {numbers(6000)}")
        target.sql(f"DELETE FROM app.{name} WHERE n IN (0, 5999, 3000)",
                   f"INSERT INTO app.{name} VALUES (-1, -1, '', 0), (7000, 9, 'zz', 0)",
                   f"UPDATE app.{name} SET v = NULL WHERE n = 1500")

    reply = check_and_repair(idle_cluster, [source], target)

    for name in keys:
        keyless = name == "keyless"
        assert counts(reply, f"app.{name}") == ((4, 3, 0) if keyless else (3, 2, 1))
        item = entry(reply, f"app.{name}")
        assert (item["method"], item["rows"]) == ("rows" if keyless else "digest", 6000)
    assert {"target": "`app`.`plain`", "kind": "different", "key": {"n": "1500"}, "rows": 1,
            "sources": ["source-1:`app`.`plain`"],
            "columns": [{"name": "v", "source": "0", "target": None}]} in reply["findings"]
    assert "`app`.`plain`: 6000 rows, 3 missing, 2 extra, 1 different" in reply.stderr
    assert_same(source, target)


def bytes_sent(server):
    return int(server.sql("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[0][1])


def test_bisection_fetches_only_the_range_that_differs(idle_cluster, source, target):
    both(source, target, *filled(40000))
    target.sql("UPDATE app.t SET v = 'row 3l415' WHERE id = 31415")
    before = bytes_sent(source)

    reply = check_alone(idle_cluster, [source], target, "--chunk-size", 50000)

    assert counts(reply, "app.t") == (0, 0, 1)
    assert bytes_sent(source) - before < 40000 * len("row 12345") / 4


def test_a_keyless_table_is_not_read_again_for_each_batch_of_suspects(idle_cluster, source, target):
    rows, width = 600, 100 * 1000  # so wide that a batch has few
    both(source, target, "CREATE TABLE t (n INT, v MEDIUMBLOB)", "INSERT INTO t VALUES (-1, '')")
    source.sql(f"INSERT INTO app.t SELECT n, 'x' FROM {numbers(rows)}")
    target.sql("INSERT INTO app.t VALUES (-1, ''), (-1, '')")
    check = {"tables": [{"match": ["app.t"], "transforms": {"v": f"REPEAT(v, {width})"}}]}
    before = bytes_sent(source)

    reply = check_alone(idle_cluster, [source], target, check=check)

    assert counts(reply, "app.t") == (rows, 2, 0)
    assert sorted(int(found["key"]["n"]) for found in reply["findings"]) == [*range(-1, rows)]
    assert bytes_sent(source) - before < 5 * rows * width


def test_a_repair_keeps_what_is_not_compared_and_frees_unique_values(idle_cluster, source, target):
    both(source, target, "CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, v INT, at TIMESTAMP"
         " DEFAULT '2020-01-01' ON UPDATE NOW())",
         "CREATE TABLE child (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id)"
         " ON DELETE CASCADE)", "SET time_zone = '+00:00'")
    source.sql("INSERT INTO app.t VALUES (1, 1, 0, FROM_UNIXTIME(9)), (2, 2, 0, FROM_UNIXTIME(9)),"
               " (3, 3, 0, FROM_UNIXTIME(9)), (4, 4, 0, FROM_UNIXTIME(9))",
               "INSERT INTO app.child VALUES (1, 1)")
    target.sql("ALTER TABLE app.t ADD own INT", "INSERT INTO app.t VALUES"
               " (1, 2, 0, FROM_UNIXTIME(9), 11), (2, 1, 0, FROM_UNIXTIME(9), 22),"
               " (3, 3, 5, FROM_UNIXTIME(9), 33), (4, 4, 0, FROM_UNIXTIME(9 + 8 * 3600), 44)",
               "INSERT INTO app.child VALUES (1, 1)")

    reply = check_and_repair(idle_cluster, [source], target)

    assert "a constant time shift of +08:00" in reply.stderr
    assert "`own` is not compared" in " ".join(reply["warnings"])
    assert target.sql("SELECT own FROM app.t ORDER BY id") == [(11,), (22,), (33,), (44,)]
    assert_same(source, target, definitions=False)


def test_shards_to_one_table_and_a_collision(idle_cluster, source, target):
    both(source, target, *filled(9000))
    source.sql("USE app", *(sql for shard in range(3) for sql in (
        f"CREATE TABLE t_{shard} LIKE t",
        f"INSERT INTO t_{shard} SELECT * FROM t WHERE id % 3 = {shard}")), "DROP TABLE t",
        "INSERT INTO t_1 VALUES (3, 'again')")
    target.sql("DELETE FROM app.t WHERE id = 8000", "UPDATE app.t SET v = '' WHERE id = 4000")
    fix = idle_cluster.folder / "fix.sql"

    reply = check_alone(idle_cluster, [source], target, "--fix-sql", fix, routes=MERGE)

    item = entry(reply, "app.t")
    assert (item["method"], item["rows"], item["collisions"]) == ("digest", 9001, 1)
    assert counts(reply, "app.t") == (1, 0, 2)
    (collision,) = [found for found in reply["findings"] if found["kind"] == "shard collision"]
    assert collision["sources"] == ["source-1:`app`.`t_0`", "source-1:`app`.`t_1`"]
    target.run_script(fix)
    assert target.sql("SELECT v FROM app.t WHERE id IN (3, 4000, 8000) ORDER BY id") == [
        ("row 3",), ("row 4000",), ("row 8000",)]


def test_a_column_that_only_some_shards_have(idle_cluster, source, target):
    both(source, target)
    source.sql("USE app", *filled(2, "t_1"), "CREATE TABLE t_2 (id INT PRIMARY KEY)",
               "INSERT INTO t_2 VALUES (2), (3)")
    target.sql("USE app", *filled(3), "ALTER TABLE t MODIFY v VARCHAR(20) NOT NULL DEFAULT 'none'",
               "UPDATE t SET v = '' WHERE id = 1")

    reply = check_and_repair(idle_cluster, [source], target, routes=MERGE)

    assert counts(reply, "app.t") == (1, 0, 1)
    assert target.sql("SELECT v FROM app.t") == [("row 0",), ("row 1",), ("row 2",), ("none",)]
    target.sql("ALTER TABLE app.t DROP PRIMARY KEY")
    reply = check_alone(idle_cluster, [source], target, routes=MERGE)
    assert reply.status == 2 and "ignore-columns" in reply["msg"]


def test_a_repair_in_a_range_keeps_the_rows_outside_it(idle_cluster, source, target):
    both(source, target, *filled(2, "stale"))
    source.sql("USE app", "UPDATE stale SET v = 'closed' WHERE id = 1", *filled(1, "shared"))
    target.sql("CREATE TABLE app.shared (tenant INT, id INT, v TEXT, PRIMARY KEY (tenant, id))",
               "INSERT INTO app.shared VALUES (1, 0, ''), (1, 1, ''), (2, 0, 'own'), (2, 1, 'own')")
    check = {"tables": [
        {"match": ["app.stale"], "range": "v <> 'closed'", "target-range": "v LIKE 'row%'"},
        {"match": ["app.shared"], "target-range": "tenant = 1 -- ours"}]}

    check_and_repair(idle_cluster, [source], target, check)

    assert target.sql("SELECT * FROM app.stale") == [(0, "row 0"), (1, "closed")]
    assert target.sql("SELECT * FROM app.shared") == [(1, 0, "row 0"), (2, 0, "own"), (2, 1, "own")]


def test_column_mappings_and_extracted_columns(idle_cluster, source, target):
    both(source, target)
    source.sql("USE app", *filled(3, "t_1"), *filled(3, "t_2"))
    target.sql("CREATE TABLE app.t (id BIGINT PRIMARY KEY, v VARCHAR(20), origin CHAR(1))",
               f"INSERT INTO app.t VALUES ({1 << 55}, 'row 0', '1'), (5, 'stray', '')")
    routes = {"merge": {**MERGE["merge"], "extract-table": {"table-regexp": "t_(.*)",
                                                            "target-column": "origin"}}}
    mappings = {"id": {"schema-pattern": "app", "table-pattern": "t_*", "target-column": "id",
                       "expression": "partition id", "arguments": ["", "", "t_"]}}

    reply = check_and_repair(idle_cluster, [source], target, routes=routes,
                             column_mappings=mappings)

    assert counts(reply, "app.t") == (5, 1, 0) and entry(reply, "app.t")["method"] == "rows"
    assert target.sql("SELECT * FROM app.t ORDER BY id") == [
        ((shard << 55) + n, f"row {n}", str(shard)) for shard in (1, 2) for n in range(3)]


def test_shards_to_other_shards(idle_cluster, source, target):
    both(source, target, *filled(300, "whole"))
    for server, name, count in ((source, "t_", 2), (target, "part", 3)):
        server.sql("USE app", *(sql for shard in range(count) for sql in (
            f"CREATE TABLE {name}{shard} LIKE whole",
            f"INSERT INTO {name}{shard} SELECT * FROM whole WHERE id % {count} = {shard}")))
    target.sql("USE app", "DELETE FROM part1 WHERE id IN (1, 4)",
               "INSERT INTO part2 VALUES (4, 'row 4'), (6, 'row 6')")
    check = {"only": ["app.t"], "tables": [{
        "match": ["app.t"], "shard-index": "id % 3",
        "shards": [{"schema": "app", "table": f"part{shard}"} for shard in range(3)]}]}

    reply = check_and_repair(idle_cluster, [source], target, check, routes=MERGE)

    assert counts(reply, "app.t") == (1, 1, 1) and "wrong shard" in reply.stderr
    for shard in range(3):
        assert target.sql(f"SELECT * FROM app.part{shard}") == target.sql(
            f"SELECT * FROM app.whole WHERE id % 3 = {shard}")


def test_renamed_ignored_and_transformed_columns_in_a_range(idle_cluster, source, target):
    both(source, target)
    source.sql("CREATE TABLE app.t (id INT PRIMARY KEY, old INT, note TEXT, cents INT, at"
               " TIMESTAMP NULL)", "SET time_zone = '+08:00'", "INSERT INTO app.t VALUES"
               " (1, 1, 'a', 150, '2030-01-01'), (2, 2, 'b', 250, '2030-01-01'),"
               " (3, 3, 'c', 350, '2030-01-01'), (4, 4, 'd', 0, '2029-12-31 23:59:59')")
    target.sql("CREATE TABLE app.t (id INT PRIMARY KEY, new INT, note TEXT, price DECIMAL(5,2), at"
               " TIMESTAMP NULL)", "SET time_zone = '+08:00'", "INSERT INTO app.t VALUES"
               " (1, 1, 'other', 1.5, '2030-01-01'), (2, 0, 'b', 2.5, '2020-01-01')")
    check = {"tables": [{"match": ["app.*"], "rename-columns": {"old": "new"},
                         "ignore-columns": ["note"], "transforms": {"price": "cents / 100 -- $"},
                         "range": "at >= '2030-01-01'"}]}

    reply = check_and_repair(idle_cluster, [source], target, check, timezone="+08:00")

    assert counts(reply, "app.t") == (1, 0, 1)
    assert target.sql("SELECT id, new, note, price * 100, UNIX_TIMESTAMP(at) FROM app.t") == [
        (n, n, note, n * 100 + 50, 1893427200) for n, note in ((1, "other"), (2, "b"), (3, "c"))]


def test_filters_excuse_only_what_they_can_cause(idle_cluster, source, target):
    both(source, target, *filled(10, "kept"), *filled(10, "sifted"), *filled(1, "blocked"))
    source.sql("DELETE FROM app.kept WHERE id < 3", "DELETE FROM app.blocked",
               "CREATE TABLE app.sink (id INT) ENGINE BLACKHOLE")
    target.sql("DELETE FROM app.kept WHERE id = 9", "DELETE FROM app.sifted WHERE id IN (1, 2, 4)")

    reply = check_alone(
        idle_cluster, [source], target,
        block_allow_list={"b": {"ignore-tables": [{"db-name": "app", "tbl-name": "blocked"}]}},
        filters={"f": {"schema-pattern": "app", "table-pattern": "kept", "events": ["delete"],
                       "action": "Ignore"}},
        expression_filter={"e": {"schema": "app", "table": "sifted",
                                 "insert-value-expr": "id % 2 = 0"}})

    assert [(item["missing"], item["extra"], item["filtered"]) for item in reply["tables"]] == [
        (1, 0, 3), (1, 0, 2)]
    assert "`sink` is not checked" in reply.stderr


def test_quick_excuses_no_more_rows_than_a_filter_matches(idle_cluster, source, target):
    both(source, target, *filled(10, "inserts"), *filled(10, "updates"))
    target.sql("DELETE FROM app.inserts", "DELETE FROM app.updates")

    reply = check_alone(idle_cluster, [source], target, "--quick", expression_filter={
        "i": {"schema": "app", "table": "inserts", "insert-value-expr": "id < 3"},
        "u": {"schema": "app", "table": "updates", "update-new-value-expr": "id >= 0"}})

    assert [(item["missing"], item["filtered"]) for item in reply["tables"]] == [(7, 3), (10, 0)]


def test_a_repair_does_not_undo_a_filter(idle_cluster, source, target):
    both(source, target, *filled(2), "CREATE TABLE bag (v INT)", "INSERT INTO bag VALUES (1)")
    source.sql("TRUNCATE app.t", "UPDATE app.bag SET v = 2")
    filters = {name: {"schema-pattern": "app", "table-pattern": name, "events": [event],
                      "action": "Ignore"}
               for name, event in (("t", "truncate table"), ("bag", "update"))}
    fix = idle_cluster.folder / "fix.sql"

    reply = check_alone(idle_cluster, [source], target, "--fix-sql", fix, filters=filters)

    assert counts(reply, "app.t") == (0, 2, 0) and entry(reply, "app.bag")["filtered"] == 2
    assert "--delete-kept" in fix.read_text()
    target.run_script(fix)
    assert target.sql("SELECT COUNT(*), (SELECT v FROM app.bag) FROM app.t") == [(2, 1)]


def test_quick_and_definitions_with_only_select(idle_cluster, new_server):
    server = new_server()
    server.sql("CREATE DATABASE app", "CREATE DATABASE copy", "USE app", *filled(5), "USE copy",
               *filled(5), "ALTER TABLE t MODIFY id BIGINT, ADD KEY (v)",
               f"REVOKE ALL ON *.* FROM {USER}@'127.0.0.1'",
               f"GRANT SELECT ON *.* TO {USER}@'127.0.0.1'", "SET GLOBAL read_only = 1")
    keys = {"routes": {"r": {"schema-pattern": "app", "target-schema": "copy"}},
            "block_allow_list": {"b": {"do-dbs": ["app"]}}}

    def check(*flags):
        return check_alone(idle_cluster, [server], server, *flags, **keys)

    reply = check()
    assert reply.status == 0 and len(reply["warnings"]) == 2, reply.text
    assert list(reply.json)[:4] == ["result", "msg", "consistent", "tables"]
    server.sql("UPDATE copy.t SET v = ''")
    reply = check("--quick")
    assert reply.status == 0 and "only row counts" in reply["msg"]
    server.sql("DELETE FROM copy.t WHERE id < 2")
    assert counts(check("--quick"), "copy.t") == (2, 0, 0)
    server.sql("CREATE TABLE copy.unfed (id INT)")
    assert "read them: `copy`.`unfed`" in check("--quick").stderr
    server.sql("DELETE FROM app.t WHERE id < 2", "ALTER TABLE copy.t DROP v")
    reply = check()
    assert reply.status == 1 and "lacks the column `v`" in reply.stderr
    server.sql("DROP TABLE copy.t")
    reply = check()
    assert reply.status == 1 and counts(reply, "copy.t") == (3, 0, 0)


def test_every_error_exits_with_2(idle_cluster, source, target):
    assert "no source table" in check_alone(idle_cluster, [source], target)["msg"]
    both(source, target, *filled(1), *filled(1, "u"))
    broken = check_alone(idle_cluster, [source], target,
                         check={"tables": [{"match": ["app.u"], "range": "nothing > 1"}]})
    assert "Unknown column" in entry(broken, "app.u")["error"]
    assert counts(broken, "app.t") == (0, 0, 0)
    for reply in (broken, check_alone(idle_cluster, [source], target, "--fix-sql", "no/such.sql"),
                  check_alone(idle_cluster, [source], target, "--threads", "0"),
                  check_alone(idle_cluster, [source], target, "--no-such-flag"),
                  check_alone(idle_cluster, [source], target, check={"only": ["app"]})):
        assert (reply.status, reply["result"]) == (2, False), reply.text


def test_a_check_goes_on_after_a_crash_and_caps_its_findings(idle_cluster, source, target):
    both(source, target, *filled(1000))
    target.sql("UPDATE app.t SET v = '' WHERE id % 10 = 0")
    command = ["check-data", *check_files(idle_cluster, [source], target, {"max-findings": 15}),
               "--chunk-size", 100, "--threads", 1, "--data-dir", "state"]
    idle_cluster.background("dmctl", *command, SLUICE_FAULT="check-saved").wait_crash()
    target.sql("UPDATE app.t SET v = '' WHERE id IN (1, 999)")

    reply = idle_cluster.run("dmctl", *command, "--resume")

    assert entry(reply, "app.t")["resumed"] and entry(reply, "app.t")["rows"] == 1000
    assert "--restart" in reply["msg"]
    assert counts(reply, "app.t") == (0, 0, 101)  # the first chunk was not read again
    assert len({found["key"]["id"] for found in reply["findings"]}) == 15
    assert counts(idle_cluster.run("dmctl", *command), "app.t") == (0, 0, 102)


def test_the_pace_follows_edits_to_the_file(idle_cluster, source, target):
    both(source, target, *filled(20000))
    files = check_files(idle_cluster, [source], target, {"rows-per-second": 1, "every": "1h"})
    check = idle_cluster.background("dmctl", "check-data", *files, "--threads", 1,
                                    "--data-dir", ".")
    wait_until(lambda: "0 of 1 tables" in check.log(), "the check to start")
    idle_cluster.write("check.yaml", "check-data: [")
    wait_until(lambda: "the pace stays as it is" in check.log(), "a warning")

    check_files(idle_cluster, [source], target, {"chunk-size": 5000})

    assert check.wait() == 0
    assert "threads 1, chunk-size 5000, rows-per-second 0" in check.log()
    assert "every: no effect" in check.log()


def test_a_lost_connection_changes_no_count(idle_cluster, source, target):
    both(source, target, *filled(1000))
    target.sql("UPDATE app.t SET v = '' WHERE id % 10 = 0")
    files = check_files(idle_cluster, [source], target)
    with source.connect() as holder:
        holder.query("LOCK TABLES app.t WRITE")
        check = idle_cluster.background("dmctl", "check-data", *files, "--chunk-size", 100,
                                        "--data-dir", ".")
        waiting = "SELECT id FROM information_schema.processlist WHERE state LIKE '%metadata lock'"
        wait_until(lambda: source.sql(waiting), "the check to wait for the table")
        source.sql(f"KILL {source.sql(waiting)[0][0]}")
    assert check.wait() == 1
    assert "`app`.`t`: 1000 rows, 100 different" in check.log()


def test_a_row_that_never_settles_is_undecided(idle_cluster, source, target):
    """A transform that gives another value at each look stands for writes that never pause."""
    both(source, target, *filled(1))
    check = {"recheck": {"first-delay": "1ms", "timeout": "50ms", "settle-time": "1ms"},
             "tables": [{"match": ["app.t"], "transforms": {"v": "UUID()"}}]}

    reply = check_alone(idle_cluster, [source], target, check=check)

    assert (reply.status, reply["consistent"]) == (2, False)
    assert (entry(reply, "app.t")["undecided"], entry(reply, "app.t")["different"]) == (1, 0)


def test_a_check_gives_way_and_waits_for_a_late_row(idle_cluster, source, target):
    both(source, target, *filled(2))
    target.sql("DELETE FROM app.t WHERE id = 1")
    files = check_files(idle_cluster, [source], target,
                        {"busy-threads": 4, "recheck": {"settle-time": "1h"}})
    with target.connect() as holder:
        holder.query("DO GET_LOCK('busy', 0)")
        waiters = [threading.Thread(target=target.sql, args=["DO GET_LOCK('busy', 600)"])
                   for _ in range(5)]
        for waiter in waiters:
            waiter.start()
        wait_until(lambda: target.value("SELECT COUNT(*) = 5 FROM information_schema.processlist"
                                        " WHERE state = 'User lock'"), "the target to be busy")
        check = idle_cluster.background("dmctl", "check-data", *files, "--data-dir", "state")
        wait_until(lambda: "target is busy" in check.log(), "the check to give way")
    wait_until(lambda: "1 to recheck" in check.log(), "a suspect")
    target.sql("INSERT INTO app.t VALUES (1, 'row 1')")
    assert check.wait() == 0


@pytest.mark.mysql
def test_only_tables_that_have_long_been_still_need_no_wait(idle_cluster, source, target):
    """A rebuilt table has no time of a last write, so it is as old as its session says."""
    for server, rows in ((source, 2), (target, 1)):
        server.sql("CREATE DATABASE app", "USE app", "SET timestamp = 1000000000", *filled(rows),
                   "ALTER TABLE t FORCE")
    files = check_files(idle_cluster, [source], target, {"recheck": {"settle-time": "1h"}})
    assert counts(idle_cluster.run("dmctl", "check-data", *files), "app.t") == (1, 0, 0)
    source.sql("SET timestamp = 1000000000", "INSERT INTO app.t VALUES (2, 'row 2')")

    check = idle_cluster.background("dmctl", "check-data", *files, "--data-dir", ".")

    wait_until(lambda: "2 to recheck" in check.log(), "suspects")
    target.sql("INSERT INTO app.t VALUES (1, 'row 1'), (2, 'row 2')")
    assert check.wait() == 0


def test_a_lost_copy_is_not_made_up_by_further_alike_rows(idle_cluster, source, target):
    both(source, target, "CREATE TABLE t (v INT)", "INSERT INTO t VALUES (0)")
    source.sql("INSERT INTO app.t VALUES (0)")
    files = check_files(idle_cluster, [source], target, {"recheck": {"settle-time": "1h"}})
    check = idle_cluster.background("dmctl", "check-data", *files, "--data-dir", ".")
    wait_until(lambda: "1 to recheck" in check.log(), "a suspect")

    def reads():
        return int(target.sql("SHOW GLOBAL STATUS LIKE 'Com_select'")[0][1])

    both(source, target, "INSERT INTO t VALUES (0)")  # the target now has the count first seen

    before = reads()
    wait_until(lambda: reads() >= before + 2 or "are equal" in check.log(), "further looks")
    assert "are equal" not in check.log()
    both(source, target, "DELETE FROM t")
    assert check.wait() == 0


def test_sync_diff_inspectors_file(idle_cluster, source, target):
    both(source, target, *filled(1, "skipped"))
    source.sql("USE app", *filled(10, "t_1"), "DELETE FROM skipped")
    target.sql("USE app", *filled(9), "UPDATE t SET v = ''", "DELETE FROM t WHERE id = 0")
    servers = "".join(f'[data-sources.{name}]\nhost = "127.0.0.1"\nport = {server.port}\n'
                      f'user = "{USER}"\npassword = "{PASSWORD}"\n'
                      for name, server in (("down", target), ("up", source)))
    idle_cluster.write("diff.toml", f"""check-thread-count = 2\n{servers}route-rules = ["r"]
        [routes.r]\nschema-pattern = "app"\ntable-pattern = "t_*"\ntarget-schema = "app"
        target-table = "t"
        [task]\noutput-dir = "out"\nsource-instances = ["up"]\ntarget-instance = "down"
        target-check-tables = ["app.*", "!app.skip*"]\ntarget-configs = ["c"]
        [table-configs.c]\ntarget-tables = ["app.t"]\nrange = "id > 0"\nignore-columns = ["v"]
        index-fields = ["id"]""")

    reply = idle_cluster.run("dmctl", "check-data", "--config", "diff.toml")

    assert reply.status == 1 and len(reply["tables"]) == 1, reply.text
    assert counts(reply, "app.t") == (1, 0, 0) and "index-fields: no effect" in reply.stderr
    target.run_script(idle_cluster.folder / "out/fix-on-down/fix.sql")
    assert idle_cluster.run("dmctl", "check-data", "--config", "diff.toml").status == 0


def test_postgresql_as_the_target(idle_cluster, source):
    source.sql("CREATE DATABASE App", "USE App", *filled(3000), "CREATE TABLE Kinds (name"
               " VARCHAR(9) PRIMARY KEY, yes BOOL, f FLOAT, d DECIMAL(9,3), bits BIT(64), at"
               " TIMESTAMP(3) NULL, day DATE, span TIME, c CHAR(5), b BLOB, j JSON, e ENUM('x'),"
               " u BINARY(16))", "CREATE TABLE bag (v TEXT, n DOUBLE)",
               "SET time_zone = '+00:00'", "INSERT INTO Kinds VALUES ('é''\\\\', 1, 0.1, 2.5, ~0,"
               " '2030-01-05 12:00:00.5', '2030-01-05', '-100:00:01', 'c', x'00ff',"
               " '{\"bb\": 1.0, \"c\": [\"é\"]}', 'x', REPEAT(x'ab', 16))",
               "INSERT INTO bag VALUES ('a', 1e300), ('a', 1e300), ('b', NULL)")
    with Postgres() as target:
        target.sql("""CREATE SCHEMA app; SET search_path = app; CREATE TYPE e AS ENUM ('x');
            CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v text);
            INSERT INTO t OVERRIDING SYSTEM VALUE SELECT n, 'row ' || n
                FROM generate_series(1, 3001) n;
            UPDATE t SET v = 'ROW 1700' WHERE id = 1700;
            CREATE TABLE kinds (name varchar(9) PRIMARY KEY, yes boolean, f real, d numeric,
                bits bit(64), at timestamptz, day date, span interval, c char(5), b bytea, j jsonb,
                e e, u uuid);
            INSERT INTO kinds (name) VALUES ('stray');
            CREATE TABLE bag (v text, n float8);
            INSERT INTO bag VALUES ('b', NULL), ('b', NULL), ('b', NULL), ('B', 0.1)""")
        fix = idle_cluster.folder / "fix.sql"
        check = {"postgres-database": "postgres"}

        reply = check_alone(idle_cluster, [source], target, "--fix-sql", fix, check=check)

        assert [counts(reply, f"App.{name}") for name in ("t", "Kinds", "bag")] == [
            (1, 2, 1), (1, 1, 0), (2, 3, 0)]
        target.sql(fix)
        assert target.sql("SET timezone = 'UTC'; SELECT name, yes, f, d, bits::bigint, at, span, b,"
                          " j, u FROM app.kinds; SELECT * FROM app.bag ORDER BY v") == [
            "é'\\|t|0.1|2.5|-1|2030-01-05 12:00:00.5+00|-100:00:01|\\x00ff|"
            + target.sql(f"SELECT '{source.value('SELECT j FROM App.Kinds')}'::jsonb")[0]
            + "|abababab-abab-abab-abab-abababababab", "a|1e+300", "a|1e+300", "b|"]
        again = check_alone(idle_cluster, [source], target, check=check)
        assert again.status == 0, again.text


def check_measured(cluster, args):
    """The optimised program's reply, which must outgrow a pipe, and its peak memory."""
    with subprocess.Popen([OPTIMISED_BIN / "dmctl", "check-data", *args, "--data-dir",
                           cluster.folder], stdout=subprocess.PIPE) as check:
        check.stdout.peek()  # the program is still there, writing
        peak = peak_rss(check.pid)
        return json.load(check.stdout), peak


@pytest.mark.long
def test_memory_when_ten_million_rows_all_differ(idle_cluster, new_server):
    rows = 10 * 1000 * 1000
    server = new_server(flags=["--skip-log-bin", "--innodb-buffer-pool-size=256M",
                               "--innodb-redo-log-capacity=256M"])
    for name, sign in (("app", ""), ("copy", "-")):
        server.sql(f"CREATE DATABASE {name}", f"USE {name}",
                   "CREATE TABLE t (id INT PRIMARY KEY, v INT)",
                   f"CREATE TEMPORARY TABLE n (n INT PRIMARY KEY) SELECT n FROM"
                   f" {numbers(rows // 100)}",
                   *(f"INSERT INTO t SELECT {first} + n, {sign}({first} + n) FROM n"
                     for first in range(1, rows, rows // 100)))
    fix = idle_cluster.folder / "fix.sql"
    for shape, options, expected in (
            ("ranges", {}, (0, 0, rows)),
            ("a computed key", {"transforms": {"id": "id + 0"}}, (0, 0, rows)),
            ("no key", {"ignore-columns": ["id"]}, (rows, rows, 0))):
        files = check_files(idle_cluster, [server], server,
                            {"recheck": {}, "tables": [{"match": ["copy.t"], **options}]},
                            routes={"r": {"schema-pattern": "app", "target-schema": "copy"}},
                            block_allow_list={"b": {"do-dbs": ["app"]}})

        reply, peak = check_measured(idle_cluster, [*files, "--fix-sql", fix])

        (item,) = reply["tables"]
        assert (item["missing"], item["extra"], item["different"]) == expected, item
        assert len(reply["findings"]) == 1000
        with fix.open() as lines:
            assert sum(line.startswith(("UPDATE", "INSERT")) for line in lines) == rows
        fix.unlink()
        print(f"peak memory with {shape}: {peak >> 20} MiB")
        assert peak < 128 << 20


@pytest.mark.long
def test_memory_with_a_wide_column_that_is_ignored(idle_cluster, source, target):
    both(source, target, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), wide MEDIUMBLOB)")
    source.sql(f"INSERT INTO app.t SELECT n, '', REPEAT('x', 150000) FROM {numbers(1000)}")
    files = check_files(idle_cluster, [source], target,
                        {"tables": [{"match": ["app.t"], "ignore-columns": ["wide"]}]})

    reply, peak = check_measured(idle_cluster, files)

    assert reply["tables"][0]["missing"] == 1000 and peak < 128 << 20
