"""Programs and accounts, through the script of dmctl cutover --objects-sql and its effect."""
import contextlib
import stat

import pymysql
import pytest

from harness import task_file
from harness.files import SOURCE, TASK
from harness.process import run
from harness.server import PASSWORD, USER

ROUTES = {"schema": {"schema-pattern": "shop", "target-schema": "store"},
          "table": {"schema-pattern": "shop", "table-pattern": "log", "target-schema": "store",
                    "target-table": "journal"}}
OUTWARD = {"schema-pattern": "vault", "table-pattern": "pin", "target-schema": "store",
           "target-table": "pin"}
OWNER = "DEFINER=app@'%'"
TRIGGER = f"CREATE {OWNER} TRIGGER"
PROGRAMS = [
    "SET sql_mode='PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES'",
    f"{TRIGGER} a_last BEFORE INSERT ON shop.item FOR EACH ROW SET NEW.s = NEW.s || '\\2' -- end",
    f"{TRIGGER} z_first BEFORE INSERT ON item FOR EACH ROW PRECEDES a_last SET NEW.s = 'é1'",
    f"""{TRIGGER} audit AFTER INSERT ON item FOR EACH ROW BEGIN
        DECLARE log INT DEFAULT NEW.id;
        INSERT INTO shop.log (id, log) VALUES (log, 0);
        UPDATE log SET log.id = log.id + 100 WHERE log.id = NEW.id;
        END""",
    f"""CREATE {OWNER} FUNCTION `fé`(x ENUM('é')) RETURNS VARCHAR(20) DETERMINISTIC
        COMMENT 'c\\é''' RETURN x || HEX('é') || HEX(_binary'é')""",
    "SET sql_mode='ANSI_QUOTES'",
    f"""CREATE {OWNER} PROCEDURE "tally"(n INT) SELECT COUNT(*) + n, ';;' FROM shop."log" l""",
    "SET time_zone='+03:00'",
    f"""CREATE {OWNER} EVENT nightly ON SCHEDULE EVERY '1:2' HOUR_MINUTE STARTS '2037-01-01'
        ON COMPLETION PRESERVE COMMENT 'é' DO DELETE FROM shop.log WHERE 'é' = ''""",
    f"CREATE {OWNER} EVENT idle ON SCHEDULE AT '2037-01-01' DISABLE DO DO 1",
    "SET sql_mode=''",
    f"CREATE {OWNER} FUNCTION plain() RETURNS VARCHAR(20) DETERMINISTIC RETURN shop.`fé`('é')",
    f"CREATE {OWNER} VIEW z_inner (f) AS SELECT shop.plain()",
    f"CREATE {OWNER} VIEW a_outer AS SELECT f FROM z_inner",
    f"CREATE {OWNER} PROCEDURE `lines`() SELECT HEX('a\r\nb') AS\r\ndelimiter",
]
FACTS = [
    "SELECT trigger_name, definer, action_order, character_set_client, collation_connection, "
    "sql_mode FROM information_schema.triggers WHERE trigger_schema=%s",
    "SELECT routine_name, definer, routine_comment, is_deterministic, character_set_client, "
    "collation_connection, sql_mode FROM information_schema.routines "
    "WHERE routine_schema=%s",
    "SELECT event_name, definer, time_zone, starts, execute_at, interval_value, status, sql_mode, "
    "on_completion, event_comment, character_set_client, collation_connection "
    "FROM information_schema.events WHERE event_schema=%s",
]


def run_as_latin1(server, statements):
    with contextlib.closing(server.connect(charset="latin1", database="shop")) as connection:
        for statement in ["SET sql_log_bin=0", *statements]:
            connection.cursor().execute(statement)


def start(cluster, source, target, accounts, **routes):
    source.sql("CREATE DATABASE shop COLLATE utf8mb4_general_ci",
               "CREATE TABLE shop.item (id INT PRIMARY KEY, s VARCHAR(20))",
               "CREATE TABLE shop.log (id INT PRIMARY KEY, log INT)")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all", routes=ROUTES | routes,
                                 accounts=accounts))
    cluster.wait_synced()


def write_script(cluster, path):
    reply = cluster.dmctl("cutover", TASK, "--quiet-time", "10ms", "--objects-sql", str(path),
                          "--accept", "warning", check=False)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    return reply


def obstacles_in(reply):
    return [text for text in reply["warnings"] if text.startswith("the script is not complete")]


def behaviour(server, schema, log):
    with contextlib.closing(server.connect(user="app", password="old-one", database=schema)) as app:
        cursor, seen = app.cursor(), []
        for statement in ["INSERT INTO item VALUES (1, '')", "SELECT s FROM item",
                          f"SELECT id FROM {log}", "CALL tally(5)", "SELECT f FROM a_outer",
                          "CALL `lines`()"]:
            cursor.execute(statement)
            seen.append(list(cursor.fetchall()))
        return seen


def move_everything(cluster, source, target, tmp_path, identified):
    target.sql("SET GLOBAL event_scheduler = ON")
    start(cluster, source, target, ["ap?@%", "locked"])
    holder = "app" if source.flavor.name == "5.7" else "clerk"
    source.sql(f"CREATE USER app {identified} WITH MAX_USER_CONNECTIONS 7",
               f"CREATE USER locked {identified} REQUIRE SSL PASSWORD EXPIRE INTERVAL 9 DAY "
               "ACCOUNT LOCK", "CREATE USER unnamed")
    if holder == "clerk":
        source.sql("CREATE ROLE clerk", "GRANT clerk TO app",
                   f"SET DEFAULT ROLE clerk {'FOR' if source.flavor.is_mariadb else 'TO'} app")
    source.sql("GRANT SELECT, TRIGGER, EXECUTE, EVENT ON shop.* TO app")
    run_as_latin1(source, PROGRAMS)
    source.sql("ALTER DATABASE shop COLLATE utf8mb4_bin",
               "GRANT SELECT ON shop.a_outer TO locked",
               "GRANT INSERT, UPDATE ON shop.log TO app", "GRANT UPDATE (s) ON shop.item TO app",
               f"GRANT INSERT ON shop.item TO {holder}",
               "GRANT REPLICATION CLIENT ON *.* TO locked",
               "GRANT EXECUTE ON PROCEDURE shop.tally TO locked WITH GRANT OPTION")
    if source.flavor.name == "5.7":
        source.sql("SET sql_log_bin=0", "CREATE PROCEDURE shop.words(rank INT) over: BEGIN "
                   "DECLARE rows INT DEFAULT 1; SELECT rank LIMIT rows OFFSET rows; "
                   "LEAVE over; END")
    cluster.wait_synced()

    script = tmp_path / "objects.sql"
    reply = write_script(cluster, script)
    assert obstacles_in(reply) == []
    hashed = source.value("SELECT HEX(authentication_string) FROM mysql.user WHERE user='app'")
    for secret in hashed.lower(), bytes.fromhex(hashed).decode()[-30:]:
        assert secret not in reply.text
    target.run_script(script)
    again = write_script(cluster, script)
    assert again["ready"] and again["toCreate"] == [], again.text
    assert b"CREATE " not in script.read_bytes() and b"\nGRANT " not in script.read_bytes()
    cluster.dmctl("stop-task", TASK)

    for query in FACTS:
        ours, theirs = ([row for row in sorted(server.sql(query, args=[schema]))
                         if row[0] != "words"]
                        for server, schema in [(source, "shop"), (target, "store")])
        assert ours == theirs
    assert target.value("SELECT default_collation_name FROM information_schema.schemata "
                        "WHERE schema_name='store'") == "utf8mb4_bin"
    expected = [[], [("é1\\2",)], [(101,)], [(6, ";;")], [("éE9E9",)], [("610D0A62",)]]
    assert behaviour(source, "shop", "log") == behaviour(target, "store", "journal") == expected
    locked = target.value("SHOW CREATE USER locked")
    assert all(part in locked for part in ["REQUIRE SSL", "INTERVAL 9 DAY", "ACCOUNT LOCK"])
    assert "MAX_USER_CONNECTIONS 7" in target.value("SHOW CREATE USER app")
    grants = str(target.sql("SHOW GRANTS FOR locked"))
    assert "`store`.`tally`" in grants and "`store`.`a_outer`" in grants
    assert not target.sql("SELECT 1 FROM mysql.user WHERE user='unnamed'")


def test_the_script_gives_the_target_all_that_replication_leaves_out(source, target, cluster,
                                                                     tmp_path):
    move_everything(cluster, source, target, tmp_path, "IDENTIFIED BY 'old-one'")


@pytest.mark.long
@pytest.mark.parametrize("ours, theirs", [
    ("5.7", "8.4"), ("8.4", "5.7"), ("5.7", "mariadb"), ("mariadb", "5.7"), ("8.4", "mariadb"),
    ("mariadb", "8.4"), ("mariadb", "mariadb")])
def test_the_script_between_versions(new_server, cluster, tmp_path, ours, theirs):
    source, target = (new_server(name, flags=["--mysql-native-password=ON"] * (name == "8.4"))
                      for name in (ours, theirs))
    plugin = "WITH mysql_native_password " * (ours == "8.4")
    move_everything(cluster, source, target, tmp_path, f"IDENTIFIED {plugin}BY 'old-one'")


def test_what_cannot_be_moved_is_an_obstacle(source, target, cluster, tmp_path):
    start(cluster, source, target, ["nobody", "root", "sluice"])
    source.sql("CREATE USER app")
    run_as_latin1(source, [
        f"CREATE {OWNER} PROCEDURE orphan() DO 1",
        "CREATE PROCEDURE dynamic_sql() PREPARE s FROM 'SELECT 1 FROM shop.item'",
        "CREATE PROCEDURE aliased() SELECT log.id FROM item log WHERE id IN (SELECT id FROM log)"])
    script = tmp_path / "objects.sql"
    obstacles = obstacles_in(write_script(cluster, script))
    words = ["'nobody'", "'root'", "'sluice'", "`aliased`", "`dynamic_sql`", "`app`@`%`"]
    assert len(obstacles) == len(words), obstacles
    assert all(word in text for word, text in zip(words, obstacles)), obstacles
    assert script.read_text().count("-- OBSTACLE: ") == len(words)


def may_read(server, user, table):
    with contextlib.closing(server.connect(user=user, password="")) as db:
        with contextlib.suppress(pymysql.OperationalError):
            return db.cursor().execute(f"SELECT 1 FROM {table}") == 0
    return False


@pytest.mark.long
@pytest.mark.mysql
def test_grants_keep_their_reach_or_the_plan_says_so(new_server, cluster, tmp_path):
    source = new_server("8.4", ["--partial-revokes=ON", "--plugin-load-add=auth_socket.so",
                                "--activate-all-roles-on-login=ON"])
    target = new_server("8.4", ["--skip-partial-revokes"])
    for schema in "vault", "a_b", "axb":
        source.sql(f"CREATE DATABASE {schema}", f"CREATE TABLE {schema}.pin (id INT PRIMARY KEY)")
    start(cluster, source, target, ["u_*"], outward=OUTWARD)
    source.sql(
        "CREATE USER u_exact, u_most, u_leak, u_proxy, u_held",
        "CREATE USER u_two IDENTIFIED BY 'a' AND IDENTIFIED WITH auth_socket",
        "CREATE USER u_dual IDENTIFIED BY 'a'",
        "ALTER USER u_dual IDENTIFIED BY 'b' RETAIN CURRENT PASSWORD",
        "GRANT SELECT ON a_b.* TO u_exact", "GRANT SELECT ON *.* TO u_most, u_leak",
        "REVOKE SELECT ON shop.* FROM u_most", "REVOKE SELECT ON vault.* FROM u_leak",
        "GRANT PROXY ON u_exact TO u_proxy", "CREATE ROLE theirs, idle",
        "GRANT theirs, idle TO u_held", "SET DEFAULT ROLE theirs TO u_held",
        "SET GLOBAL mandatory_roles = 'idle'")
    target.sql("CREATE ROLE ours, theirs", "CREATE USER u_held DEFAULT ROLE ours ACCOUNT LOCK",
               "GRANT DELETE ON a_b.* TO theirs")
    script = tmp_path / "objects.sql"
    said = "\n".join(write_script(cluster, script)["warnings"])
    target.run_script(script)
    assert may_read(target, "u_exact", "a_b.pin") and not may_read(target, "u_exact", "axb.pin")
    assert not may_read(target, "u_most", "store.item")
    assert sorted(target.sql("SELECT default_role_user FROM mysql.default_roles")) == [
        ("ours",), ("theirs",)]
    for words in ("`u_most`@`%` has partial revokes", "`u_proxy`@`%` gets no PROXY",
                  "plugin auth_socket of the account `u_two`", "`u_dual`@`%` loses its second",
                  "activate_all_roles_on_login", "mandatory_roles",
                  "`theirs`@`%` keeps privileges", "`u_held`@`%` keeps the lock"):
        assert words in said

    target.sql("ALTER USER u_held ACCOUNT UNLOCK", "DROP USER u_exact",
               "SET GLOBAL partial_revokes = ON",
               "INSTALL PLUGIN auth_socket SONAME 'auth_socket.so'")
    (obstacle,) = obstacles_in(write_script(cluster, script))
    assert "`u_leak`@`%` would get SELECT on `store`.`pin`" in obstacle
    target.run_script(script)
    assert may_read(target, "u_most", "a_b.pin") and not may_read(target, "u_most", "store.item")
    assert not may_read(target, "u_leak", "store.pin")
    assert target.value("SHOW CREATE USER u_two") == source.value("SHOW CREATE USER u_two")

    source.sql("DROP USER u_most, u_leak", "SET GLOBAL partial_revokes = OFF",
               "GRANT SELECT ON `a\\_b`.* TO u_proxy", "GRANT SELECT ON `ax%`.* TO u_held")
    assert "that match `ax%`" in write_script(cluster, script).text
    target.run_script(script)
    assert may_read(target, "u_proxy", "a_b.pin") and may_read(target, "u_held", "axb.pin")

    source.sql("GRANT DELETE ON `sh%`.* TO u_proxy", "GRANT SELECT ON shop.* TO u_proxy")
    (obstacle,) = obstacles_in(write_script(cluster, script))
    assert "`u_proxy`@`%` has grants on several patterns that match `shop`" in obstacle


@pytest.mark.long
@pytest.mark.mysql
def test_grants_to_public_are_named(new_server, cluster, tmp_path):
    source, target = new_server("mariadb"), new_server("mariadb")
    start(cluster, source, target, ["app"])
    source.sql("CREATE USER app", "GRANT SELECT ON shop.* TO PUBLIC")
    (warning,) = [text for text in write_script(cluster, tmp_path / "objects.sql")["warnings"]
                  if "PUBLIC" in text]
    assert warning.endswith("GRANT SELECT ON `shop`.* TO PUBLIC")


@pytest.mark.long
def test_shards_give_a_program_once_or_disagree(source, target, cluster, tmp_path):
    for shard, number in ("s1", 1), ("s2", 2):
        source.sql(f"CREATE DATABASE {shard}", f"CREATE TABLE {shard}.t (id INT PRIMARY KEY)",
                   f"CREATE PROCEDURE {shard}.alike() DELETE FROM {shard}.t",
                   f"CREATE PROCEDURE {shard}.unlike() DO {number}",
                   f"CREATE TRIGGER {shard}.{shard}_t BEFORE INSERT ON {shard}.t FOR EACH ROW DO 1")
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all", routes={
        "all": {"schema-pattern": "s?", "target-schema": "whole"}}))
    cluster.wait_synced()
    script = tmp_path / "objects.sql"
    (obstacle,) = obstacles_in(write_script(cluster, script))
    assert "differ in the procedure `whole`.`unlike`" in obstacle
    text = script.read_text()
    assert text.count("DELETE FROM `whole`.`t`") == text.count("FOR EACH ROW") == 1


@pytest.mark.long
def test_the_grants_that_obstacles_name_are_enough(source, new_server, cluster, tmp_path):
    target = new_server()
    start(cluster, source, target, ["app"])
    source.sql("CREATE USER app", "GRANT SELECT, TRIGGER, EXECUTE, EVENT ON shop.* TO app")
    run_as_latin1(source, PROGRAMS)
    login = f"{USER}@'{target.host}'"
    target.sql(f"REVOKE ALL, GRANT OPTION FROM {login}", f"GRANT SELECT ON *.* TO {login}",
               f"GRANT ALL ON dm_meta.* TO {login}")
    script = tmp_path / "objects.sql"
    while obstacles := obstacles_in(write_script(cluster, script)):
        remedies = [text.split("run there: ")[1] for text in obstacles if "run there: " in text]
        assert remedies, obstacles
        target.sql(*remedies)
    run([target.flavor.client, "--no-defaults", f"--host={target.host}", f"--port={target.port}",
         f"--user={USER}", f"--password={PASSWORD}"], stdin=script.read_bytes())
