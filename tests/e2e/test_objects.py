"""The programs, views and accounts that switchover creates."""
import contextlib

import pytest

from harness import task_file
from harness.files import SOURCE, TASK

SWITCH = ("switchover", TASK, "--fence", "read-only", "--max-outage", "120s")
PASSWORD = "the-clerk's-own"
SETTINGS = {
    "routines": "routine_name, routine_type, definer, sql_mode, character_set_client,"
                " security_type, is_deterministic, routine_comment",
    "triggers": "trigger_name, definer, sql_mode, character_set_client, collation_connection,"
                " action_timing, action_order",
    "events": "event_name, definer, sql_mode, character_set_client, time_zone, starts, status,"
              " event_comment",
    "views": "table_name, definer, security_type",
}


def settings(server, schema):
    return {table: server.sql(f"SELECT {columns} FROM information_schema.{table}"
                              f" WHERE {columns.split('_')[0]}_schema = %s ORDER BY 1, 2",
                              args=[schema])
            for table, columns in SETTINGS.items()}


def create_store(server):
    server.sql("CREATE USER clerk@'%%' IDENTIFIED BY %s WITH MAX_USER_CONNECTIONS 7",
               args=[PASSWORD])
    server.sql(
        "CREATE DATABASE shop COLLATE utf8mb4_general_ci", "USE shop",
        "CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(40), `rank` INT)",
        "CREATE TABLE log (id INT AUTO_INCREMENT PRIMARY KEY, note VARCHAR(40))",
        "CREATE USER owner@localhost ACCOUNT LOCK", "GRANT ALL ON shop.* TO owner@localhost",
        "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT'",
        "CREATE DEFINER=owner@localhost FUNCTION tag(word VARCHAR(9)) RETURNS VARCHAR(40)"
        " DETERMINISTIC COMMENT 'it''s a \\' RETURN word || '\\'",
        'CREATE DEFINER=owner@localhost TRIGGER z_first AFTER INSERT ON item FOR EACH ROW'
        ' INSERT INTO "log" (note) VALUES (shop.tag(\'a\'))',
        "SET sql_mode = '', time_zone = '+05:30'",
        "CREATE DEFINER=owner@localhost PROCEDURE count_items(word VARCHAR(9)) BEGIN"
        " SELECT COUNT(item.id), word = 'A', ';;' FROM shop.item; END",
        "CREATE DEFINER=owner@localhost EVENT sweep ON SCHEDULE EVERY 1 DAY"
        " STARTS '2037-01-01 03:00' COMMENT 'DO it' DO DELETE FROM log",
        "CREATE DEFINER=owner@localhost EVENT idle ON SCHEDULE AT '2037-01-01' DISABLE DO DO 1",
        "CREATE DEFINER=owner@localhost VIEW z_tags AS SELECT tag('v') AS tag FROM item",
        "CREATE DEFINER=owner@localhost VIEW a_tags AS SELECT tag FROM z_tags",
        "GRANT INSERT, SELECT (id) ON shop.item TO clerk@'%'",
        "GRANT EXECUTE ON PROCEDURE shop.count_items TO clerk@'%'")
    with contextlib.closing(server.connect(charset="latin1", database="shop")) as db:
        db.cursor().execute("CREATE DEFINER=owner@localhost TRIGGER a_second AFTER INSERT ON item"
                            " FOR EACH ROW INSERT INTO log (note) VALUES ('é')")
    if server.flavor.name == "5.7":
        server.sql("GRANT SELECT ON shop.* TO clerk@'%'")
    else:
        server.sql("CREATE ROLE reader", "GRANT SELECT ON shop.* TO reader",
                   "GRANT reader TO clerk@'%'", "SET DEFAULT ROLE reader"
                   f" {'FOR' if server.flavor.name == 'mariadb' else 'TO'} clerk@'%'")


def start(cluster, source, target, **keys):
    cluster.create_source(source, gtid=source.gtid)
    routes = {"schema": {"schema-pattern": "shop", "target-schema": "store"},
              "table": {"schema-pattern": "shop", "table-pattern": "item",
                        "target-schema": "store", "target-table": "article"}}
    cluster.start_task(task_file(target, {SOURCE: None}, **{
        "task_mode": "all", "accounts": ["cl*", "owner@localhost"], "routes": routes,
        "block_allow_list": {"shop": {"do-dbs": ["shop"]}}, **keys}))
    cluster.wait_synced()


def assert_works(server, schema, table):
    with contextlib.closing(server.connect(user="clerk", password=PASSWORD)) as db:
        cursor = db.cursor()
        cursor.execute(f"INSERT INTO {schema}.{table} (id) VALUES (1)")
        cursor.execute(f"SELECT tag FROM {schema}.a_tags")
        assert cursor.fetchall() == (("v\\",),)
        cursor.execute(f"CALL {schema}.count_items('a')")
        assert cursor.fetchall() == ((1, 1, ";;"),)
    assert server.sql(f"SELECT note FROM {schema}.log ORDER BY id") == [("a\\",), ("é",)]
    assert server.value("SELECT max_user_connections FROM mysql.user WHERE user = 'clerk'") == 7


def hash_of_clerk(server):
    stored = server.value("SELECT HEX(authentication_string) FROM mysql.user WHERE user = 'clerk'")
    return [stored[-40:], bytes.fromhex(stored)[-20:].decode()]


def test_a_switch_moves_them_routed(source, target, cluster):
    create_store(source)
    before = settings(source, "shop")
    start(cluster, source, target)
    target.sql("ALTER DATABASE store COLLATE utf8mb4_bin")
    replies = [cluster.dmctl(*SWITCH, "--dry-run").text, cluster.dmctl(*SWITCH).text]
    assert settings(target, "store") == before
    assert_works(target, "store", "article")
    assert target.value("SELECT default_collation_name FROM information_schema.schemata"
                        " WHERE schema_name = 'store'") == "utf8mb4_bin"
    assert "CREATE USER `clerk`" in replies[0]
    for text in *replies, *cluster.logs().values():
        assert not any(secret.lower() in text.lower() for secret in hash_of_clerk(source))

    target.sql("DELETE FROM store.article", "TRUNCATE store.log")
    cluster.dmctl("switchback", *SWITCH[1:])
    assert settings(source, "shop") == before
    assert_works(source, "shop", "item")


@pytest.mark.parametrize("flavors", [
    ("5.7", "8.4"), *(pytest.param(pair, marks=pytest.mark.long) for pair in [
        ("8.4", "5.7"), ("mariadb", "8.4"), ("8.4", "mariadb"), ("mariadb", "mariadb")])],
    ids="-".join)
def test_they_are_respelt_for_another_server(new_server, cluster, flavors):
    native = ["--mysql-native-password=ON", "--authentication-policy=mysql_native_password"]
    source, target = (new_server(name, native if name == "8.4" else []) for name in flavors)
    create_store(source)
    if flavors[0] == "5.7":
        source.sql("USE shop", "CREATE PROCEDURE ranks() SELECT rank FROM item",
                   "CREATE PROCEDURE sealed() SELECT ENCODE('a', 'b')")
    source.sql("CREATE PROCEDURE shop.alike(a CHAR(2) CHARSET utf8mb4) BEGIN"
               " DECLARE b VARCHAR(2) CHARACTER SET utf8mb4 DEFAULT 'ß';"
               " SELECT a = 'ss', b = 'ss'; END",
               "CREATE PROCEDURE shop.converts() SELECT CONVERT('a' USING utf8mb4)")
    target.sql("SET GLOBAL event_scheduler = ON")
    start(cluster, source, target)
    if flavors[0] == "5.7":
        assert "calls ENCODE(), which the target lacks" in cluster.refused(*SWITCH)["msg"]
        source.sql("DROP PROCEDURE shop.sealed")
    reply = cluster.dmctl(*SWITCH, "--no-reverse")
    assert target.sql("CALL store.alike('ß')") == source.sql("CALL shop.alike('ß')")
    assert flavors != ("5.7", "8.4") or "`converts` converts text" in reply.text
    assert_works(target, "store", "article")
    assert flavors[0] != "5.7" or target.sql("CALL store.ranks()") == [(None,)]


@pytest.mark.long
def test_the_way_back_leaves_a_default_collation_alone(new_server, cluster):
    source, target = new_server("8.4"), new_server("5.7")
    source.sql("CREATE DATABASE shop COLLATE utf8mb4_general_ci",
               "CREATE TABLE shop.item (id INT PRIMARY KEY)",
               "CREATE PROCEDURE shop.kept(a TEXT CHARSET utf8mb4) SELECT COLLATION(a)")
    start(cluster, source, target, accounts=[])
    cluster.dmctl(*SWITCH)
    assert target.value("CALL store.kept('')") == "utf8mb4_unicode_520_ci"
    cluster.dmctl("switchback", *SWITCH[1:])
    assert source.value("CALL shop.kept('')") == "utf8mb4_0900_ai_ci"


@pytest.mark.mysql
def test_what_would_fail_later_stops_the_switch(new_server, target, cluster):
    source = new_server("8.4", ["--mysql-native-password=ON"])
    create_store(source)
    source.sql(
        "CREATE USER old@'%' IDENTIFIED WITH mysql_native_password BY 'old'",
        "CREATE DATABASE other", "CREATE TABLE other.log (id INT PRIMARY KEY)", "USE shop",
        "CREATE TRIGGER outside AFTER DELETE ON item FOR EACH ROW DELETE FROM other.log",
        "CREATE PROCEDURE built() PREPARE it FROM 'SELECT * FROM item'")
    start(cluster, source, target, accounts=["old"])
    refusal = cluster.refused("switchover", TASK, "--fence-command", "true", "--dry-run")["msg"]
    for cause in ("lacks the plugin mysql_native_password of the account `old`",
                  "lacks the definer `owner`@`localhost`",
                  "uses `other`.`log`, which the target lacks", "in a string that may become SQL"):
        assert cause in refusal


def test_init_lists_the_accounts(source, target, idle_cluster):
    create_store(source)
    source.sql("CREATE USER stranger@'%'", "CREATE DATABASE other",
               "GRANT SELECT ON other.* TO stranger@'%'")
    reply = idle_cluster.run("dmctl", "init", *(
        word for flag, server, path in (("--from", source, "/shop"), ("--to", target, ""))
        for word in (flag, f"mysql://root@{server.host}:{server.port}{path}")))
    listed = [name for name in reply["accounts"] if not name.startswith("sluice@")]
    assert listed == ["clerk@%", "owner@localhost"]
    assert '- "clerk@%"' in (idle_cluster.folder / "task.yaml").read_text()
