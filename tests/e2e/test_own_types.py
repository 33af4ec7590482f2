"""Types and character sets that a DBA has given the target, through the source's later DDL."""
import pytest

from harness import task_file
from harness.compare import tables
from harness.files import SOURCE
from test_check_live import check
from test_online_ddl import resynced
from test_recovery import DDL_FAULTS, crash_at

pytestmark = pytest.mark.mysql

PAIRS = [("8.4", "8.4"), *(pytest.param(*pair, marks=pytest.mark.long) for pair in [
    ("5.7", "8.4"), ("8.4", "5.7"), ("mariadb", "8.4"), ("8.4", "mariadb")])]


def types(server, table, schema="d"):
    """Each column's type, with its character set. Integers have no display width."""
    return {name: " ".join(filter(None, [kind if kind.endswith("int") else whole, charset]))
            for name, kind, whole, charset in server.sql(
                "SELECT column_name, data_type, column_type, character_set_name"
                " FROM information_schema.columns WHERE table_schema = %s AND table_name = %s"
                " ORDER BY ordinal_position", args=[schema, table])}


def attribute(server, table, column, field):
    return server.value(f"SELECT {field} FROM information_schema.columns WHERE table_schema = 'd'"
                        f" AND table_name = '{table}' AND column_name = '{column}'")


def start(cluster, source, target, cases):
    """Each table has the source's columns, a row, and the DBA's change."""
    for server in source, target:
        server.sql("CREATE DATABASE d CHARACTER SET latin1",
                   *(f"CREATE TABLE d.{name} (k INT PRIMARY KEY, {columns})"
                     for name, (columns, _, _) in cases.items()))
    for name, (_, row, change) in cases.items():
        source.sql(f"INSERT INTO d.{name} VALUES (1, {row})")
        target.sql(f"ALTER TABLE d.{name} {change}")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all"))
    cluster.wait_synced()


def assert_equal(cluster, source, target):
    """By value, as the bytes of the two sides differ."""
    cluster.wait_synced()
    assert tables(source, ["d"]) == tables(target, ["d"])
    for _, name in tables(source, ["d"]):
        query = f"SELECT * FROM d.{name} ORDER BY k"
        assert source.sql(query) == target.sql(query), name
    assert check(cluster, status=0)[1] == {}


WIDE = ("n INT, s VARCHAR(10), plain VARCHAR(10)", "1, 'é', 'é'",
        "MODIFY n BIGINT, MODIFY s VARCHAR(50) CHARACTER SET utf8mb4")
TABLES = {
    "kept": ("n INT, s VARCHAR(10), t VARCHAR(10), at DATETIME, plain BIGINT, bin VARCHAR(5)",
             "1, 'é', 'x', '2020-01-02 03:04:05', 5, 'b'",
             "MODIFY n BIGINT, MODIFY s VARCHAR(50) CHARACTER SET utf8mb4, MODIFY t TEXT,"
             " MODIFY at DATETIME(6), MODIFY bin VARCHAR(5) COLLATE latin1_bin"),
    "outgrown": ("m DECIMAL(6,2), s VARCHAR(10), e ENUM('a')", "1.25, 'é', 'a'",
                 "MODIFY m DECIMAL(12,2), MODIFY s VARCHAR(20) CHARACTER SET utf8mb4,"
                 " MODIFY e ENUM('a','own')"),
    "cut": ("m DECIMAL(6,2), s VARCHAR(10)", "1.25, 'abcdefgh'",
            "MODIFY m DECIMAL(12,4), MODIFY s TEXT"),
    "whole": ("s VARCHAR(10), t TEXT", "'é', 'é'", "CONVERT TO CHARACTER SET utf8mb4"),
    "mixed": ("s VARCHAR(10), plain VARCHAR(10) NOT NULL DEFAULT 'd' COMMENT 'it''s'", "'é', 'é'",
              "MODIFY s VARCHAR(10) CHARACTER SET utf8mb4"),
    "ghost": WIDE, "percona": WIDE, "rebuilt": WIDE,
}


@pytest.mark.parametrize("ours, theirs", PAIRS)
def test_own_types_outlast_the_sources_ddl(shared_pair, cluster, ours, theirs):
    source, target = shared_pair(ours, theirs)
    start(cluster, source, target, TABLES)
    source.sql(
        "USE d",
        "ALTER TABLE kept CHANGE n count MEDIUMINT NOT NULL DEFAULT 7 COMMENT 'é' AFTER s,"
        " MODIFY s VARCHAR(20), MODIFY t VARCHAR(30) DEFAULT 'x', MODIFY plain SMALLINT,"
        " MODIFY at DATETIME DEFAULT CURRENT_TIMESTAMP, MODIFY bin VARCHAR(9)",
        "ALTER TABLE kept ALTER t SET DEFAULT 'y'",
        "ALTER TABLE outgrown MODIFY m DECIMAL(8,4), MODIFY s VARCHAR(40), MODIFY e ENUM('a','b')",
        "INSERT INTO outgrown VALUES (2, 1.2345, REPEAT('é', 40), 'b')",
        "ALTER TABLE whole CONVERT TO CHARACTER SET utf8",
        "ALTER TABLE whole DEFAULT CHARSET latin1", "ALTER TABLE whole ADD later VARCHAR(5)",
        "ALTER TABLE mixed CONVERT TO CHARACTER SET utf8")
    cluster.wait_synced()
    assert resynced(cluster) == set()
    assert list(types(target, "kept").items())[1:] == [
        ("s", "varchar(50) utf8mb4"), ("count", "bigint"), ("t", "text latin1"),
        ("at", "datetime(6)"), ("plain", "smallint"), ("bin", "varchar(9) latin1")]
    assert attribute(target, "kept", "count",
                     "CONCAT(is_nullable, column_default, column_comment)") == "NO7é"
    assert attribute(target, "kept", "bin", "collation_name") == "latin1_bin"
    assert types(target, "outgrown") == {"k": "int", "m": "decimal(14,4)",
                                         "s": "varchar(40) utf8mb4",
                                         "e": "enum('a','b','own') latin1"}
    assert types(target, "whole") == {"k": "int", "s": "varchar(10) utf8mb4",
                                      "t": "mediumtext utf8mb4", "later": "varchar(5) utf8mb4"}
    assert types(target, "mixed")["s"] == "varchar(10) utf8mb4"
    assert types(target, "mixed")["plain"] in ("varchar(10) utf8mb3", "varchar(10) utf8")
    assert attribute(target, "mixed", "plain", "CONCAT(is_nullable, column_comment)") == "NOit's"

    change = "MODIFY n SMALLINT, MODIFY s VARCHAR(12), MODIFY plain VARCHAR(5)"
    source.sql(
        "USE d", "SET sql_mode = ''", "ALTER TABLE cut MODIFY m DECIMAL(6,1), MODIFY s VARCHAR(3)",
        "CREATE TABLE _ghost_gho LIKE ghost", f"ALTER TABLE _ghost_gho {change}",
        "INSERT INTO _ghost_gho SELECT * FROM ghost",
        "RENAME TABLE ghost TO _ghost_del, _ghost_gho TO ghost", "DROP TABLE _ghost_del",
        f"CREATE TABLE _percona_new (k INT PRIMARY KEY, {WIDE[0]})",
        f"ALTER TABLE _percona_new {change}", "INSERT INTO _percona_new SELECT * FROM percona",
        "RENAME TABLE percona TO _percona_old, _percona_new TO percona", "DROP TABLE _percona_old")
    # The target refuses this one for a row of its own, and so builds the table anew.
    target.sql("INSERT INTO d.rebuilt VALUES (2, 1, 'x', 'é')")
    source.sql("SET sql_mode = ''", f"ALTER TABLE d.rebuilt {change}, ADD UNIQUE (plain)")
    cluster.wait_synced()
    assert "`rebuilt` has been built anew" in cluster.worker.log()
    before = {name: types(target, name) for name in ("kept", "whole")}
    cluster.dmctl("resync-table", "test", "d.kept", "d.whole", "--rebuild")
    cluster.wait_synced()
    assert before == {name: types(target, name) for name in before}
    assert types(target, "cut") == {"k": "int", "m": "decimal(12,4)", "s": "text latin1"}
    assert target.sql("SELECT m * 10 = 13, s FROM d.cut") == [(1, "abc")]
    for table in "ghost", "percona", "rebuilt":
        assert types(target, table) == {"k": "int", "n": "bigint", "s": "varchar(50) utf8mb4",
                                        "plain": "varchar(5) latin1"}, table
    assert_equal(cluster, source, target)


def test_own_types_after_a_crash_at_each_step(source, target, cluster):
    names = [f"t{n}" for n in range(len(DDL_FAULTS))]
    start(cluster, source, target, dict.fromkeys(names, (
        "n INT, s VARCHAR(10), plain VARCHAR(10)", "1, 'ab    ', 'é'", WIDE[2])))
    for name, fault in zip(names, DDL_FAULTS):
        crash_at(cluster, source, fault, "SET sql_mode = ''",
                 f"ALTER TABLE d.{name} CHANGE n m SMALLINT, MODIFY s VARCHAR(3),"
                 " MODIFY plain VARCHAR(5)")
        cluster.worker.start()
    assert_equal(cluster, source, target)
    for name in names:
        assert types(target, name) == {"k": "int", "m": "bigint", "s": "varchar(50) utf8mb4",
                                       "plain": "varchar(5) latin1"}

    # With its own types kept, this leaves the target's definition as it was.
    source.sql("ALTER TABLE d.t0 ADD other INT AFTER m")
    cluster.wait_synced()
    target.sql("ALTER TABLE d.t0 MODIFY other BIGINT")
    crash_at(cluster, source, "ddl-after-statement",
             "ALTER TABLE d.t0 CHANGE other m INT AFTER k, CHANGE m other INT")
    cluster.worker.start()
    assert "whether it ran" in cluster.wait_error()["msg"]


@pytest.mark.parametrize("mode", ["pessimistic", "optimistic"])
def test_a_merged_table_keeps_its_own_types(merge, cluster, target, mode):
    merge.create(1, "id INT PRIMARY KEY, n INT, plain INT, m DECIMAL(6,2) DEFAULT 1.25,"
                    " s VARCHAR(10) CHARACTER SET latin1 DEFAULT 'é'").start(shard_mode=mode)
    cluster.wait_synced()
    target.sql("ALTER TABLE shop.part MODIFY n BIGINT, MODIFY m DECIMAL(12,2) DEFAULT 1.25,"
               " MODIFY s VARCHAR(50) CHARACTER SET utf8mb4 DEFAULT 'é'")
    for change in ["MODIFY n SMALLINT COMMENT 'c', MODIFY plain BIGINT",
                   "MODIFY plain SMALLINT, MODIFY s VARCHAR(60) CHARACTER SET latin1",
                   "CONVERT TO CHARACTER SET latin1, MODIFY m DECIMAL(6,1)"]:
        for shard in 0, 1:
            merge.on(shard, "ALTER TABLE {} " + change, "UPDATE {} SET n = 1, plain = id")
            if mode == "optimistic" and "CONVERT" not in change:
                cluster.wait_synced()
    if mode == "optimistic":  # what one shard has made wider is not the DBA's
        merge.on(1, "ALTER TABLE {} MODIFY plain BIGINT")
        cluster.wait_synced()
        merge.on(0, "ALTER TABLE {} CHANGE plain other SMALLINT")
        merge.wait_parked(1)
        merge.on(1, "ALTER TABLE {} CHANGE plain other SMALLINT")
        merge.on_all("ALTER TABLE {} CHANGE other plain SMALLINT")
    cluster.wait_synced()
    assert types(target, "part", "shop") == {"id": "int", "n": "bigint", "plain": "smallint",
                                             "m": "decimal(12,2)", "s": "varchar(60) utf8mb4"}
    assert target.sql("SELECT id, n, plain, m * 10 = 13, s FROM shop.part ORDER BY id") == [
        (0, 1, 0, 1, "é"), (1000, 1, 1000, 1, "é")]
    assert "COMMENT 'c'" in target.sql("SHOW CREATE TABLE shop.part")[0][1]
    assert check(cluster, status=0)[1] == {}


def test_nothing_is_taken_for_the_dbas_in_tables_that_were_left_alone(source, target, cluster):
    """The source shows these tables as they are after the backlog, or not at all."""
    backlog = {
        "collated": ("VARCHAR(9)", "'a'", "MODIFY c VARCHAR(9) COLLATE utf8mb4_bin"),
        "shorter": ("TEXT", "REPEAT('a', 300)", "MODIFY c TINYTEXT"),
        "rounded": ("FLOAT(6,2)", "1.26", "MODIFY c FLOAT(6,1)"),
        "defaults": ("VARCHAR(9)", "'a'", "DEFAULT CHARSET latin1"),
    }
    for server in source, target:
        server.sql("CREATE DATABASE d CHARACTER SET utf8mb4",
                   *(f"CREATE TABLE d.{name} (k INT PRIMARY KEY, c {kind})"
                     for name, (kind, _, _) in backlog.items()))
    position = source.position()
    for name, (_, value, change) in backlog.items():
        source.sql("SET sql_mode = ''", f"INSERT INTO d.{name} VALUES (1, {value})",
                   f"ALTER TABLE d.{name} {change}")
    source.sql(
        "CREATE DATABASE e COLLATE utf8mb4_unicode_ci", "USE e",
        *(f"CREATE TABLE {name} (c VARCHAR(9) PRIMARY KEY)" for name in "tuv"),
        "ALTER DATABASE e COLLATE utf8mb4_bin",
        "ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
        "ALTER TABLE u CONVERT TO CHARACTER SET utf8mb4",
        "ALTER TABLE v COLLATE utf8mb4_bin", "ALTER TABLE v MODIFY c VARCHAR(9)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: position}))
    cluster.wait_synced()
    query = ("SELECT table_name, column_type, collation_name, table_collation"
             " FROM information_schema.columns JOIN information_schema.tables"
             " USING (table_schema, table_name)"
             " WHERE table_schema IN ('d', 'e') AND column_name = 'c'")
    assert set(target.sql(query)) - set(source.sql(query)) == set()
    assert_equal(cluster, source, target)


def test_own_types_in_an_incremental_task(source, target, cluster):
    for server in source, target:
        server.sql("CREATE DATABASE d CHARACTER SET utf8mb4",
                   *(f"CREATE TABLE d.{name} (k INT PRIMARY KEY, n INT, s VARCHAR(10))"
                     for name in ("idle", "late", "logged", "backlog", "after_rows")))
    target.sql("ALTER TABLE d.idle MODIFY n BIGINT", "ALTER TABLE d.backlog MODIFY n BIGINT",
               "ALTER TABLE d.after_rows MODIFY s VARCHAR(30)")
    position = source.position()
    source.sql("ALTER TABLE d.backlog MODIFY n SMALLINT, MODIFY s VARCHAR(20)",
               "INSERT INTO d.after_rows VALUES (1, 1, 'é')",
               "ALTER TABLE d.after_rows MODIFY n SMALLINT, MODIFY s VARCHAR(12)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: position}))
    cluster.wait_synced()
    target.sql("ALTER TABLE d.logged MODIFY s VARCHAR(30)", "ALTER TABLE d.late MODIFY n BIGINT")
    before = source.value("SELECT @@GLOBAL.binlog_row_metadata")
    source.sql("SET GLOBAL binlog_row_metadata = FULL")
    try:  # which gives lengths in bytes
        source.sql("INSERT INTO d.logged VALUES (1, 1, 'é')")
    finally:
        source.sql(f"SET GLOBAL binlog_row_metadata = {before}")
    source.sql("ALTER TABLE d.idle MODIFY n SMALLINT, MODIFY s VARCHAR(5)",
               "ALTER TABLE d.late MODIFY n SMALLINT, MODIFY s VARCHAR(5)",
               "INSERT INTO d.idle VALUES (1, 1, 'é')", "ALTER TABLE d.logged MODIFY s VARCHAR(12)")
    assert_equal(cluster, source, target)
    for name in "idle", "late":
        assert types(target, name) == {"k": "int", "n": "bigint", "s": "varchar(5) utf8mb4"}
    assert types(target, "logged")["s"] == "varchar(30) utf8mb4"
    assert types(target, "backlog") == {"k": "int", "n": "bigint", "s": "varchar(20) utf8mb4"}
    assert types(target, "after_rows") == {"k": "int", "n": "smallint", "s": "varchar(30) utf8mb4"}
    assert sum("type is not known" in text for text in cluster.subtask()["sync"]["warnings"]) == 2
    assert resynced(cluster) == {"d.after_rows"}


@pytest.mark.parametrize("mode", [pytest.param("pessimistic", marks=pytest.mark.long),
                                  "optimistic"])
def test_own_types_of_a_merged_table_in_an_incremental_task(source, target, cluster, mode):
    source.sql("CREATE DATABASE d", *(f"CREATE TABLE d.t{n} (k INT PRIMARY KEY, n INT, plain INT)"
                                      for n in (0, 1)))
    target.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT PRIMARY KEY, n BIGINT, plain INT)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: source.position()}, shard_mode=mode, routes={
        "all": {"schema-pattern": "d", "table-pattern": "t*", "target-schema": "d",
                "target-table": "t"}}))
    cluster.wait_synced()
    for n in 0, 1:
        source.sql(f"ALTER TABLE d.t{n} MODIFY n SMALLINT, MODIFY plain SMALLINT",
                   f"INSERT INTO d.t{n} VALUES ({n}, 1, 2)")
    cluster.wait_synced()
    # Optimistic shards begin with the target's definition, so either type may be the DBA's.
    assert types(target, "t") == {"k": "int", "n": "bigint",
                                  "plain": "int" if mode == "optimistic" else "smallint"}
    assert target.sql("SELECT * FROM d.t ORDER BY k") == [(0, 1, 2), (1, 1, 2)]
