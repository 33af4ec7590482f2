"""Every row is in exactly one chunk of a copy and of a check, whatever its key."""
from harness import assert_same, task_file
from harness.checking import check_alone
from harness.files import SOURCE

VALUES = ["", "\t", "\0", "a", "a\t", "a\0", "a\1b", "a b", "b", "b\t", "ss", "ß", "ä", "ae"]
KEYS = {
    "nopad": "(k CHAR(4) COLLATE utf8mb4_nopad_bin PRIMARY KEY, g INT)",
    "by_default": "(k CHAR(4) PRIMARY KEY, g INT) COLLATE latin1_swedish_nopad_ci",
    "second": "(k CHAR(4) COLLATE utf8mb4_uca1400_nopad_as_cs, g INT, PRIMARY KEY (g, k))",
    "only_unique": "(k CHAR(4) COLLATE utf8mb4_general_nopad_ci NOT NULL UNIQUE, g INT)",
    "varying_size": "(k VARCHAR(4) COLLATE utf8mb4_nopad_bin PRIMARY KEY, g INT)",
    "padded": "(k CHAR(4) COLLATE latin1_german2_ci PRIMARY KEY, g INT)",
    "bytes": "(k BINARY(4) PRIMARY KEY, g INT)",
}


def test_keys_that_an_index_sorts_unlike_a_comparison(new_server, cluster):
    source, target = new_server("mariadb"), new_server("mariadb")
    source.sql("CREATE DATABASE d CHARACTER SET utf8mb4")
    for name, definition in KEYS.items():
        source.sql(f"CREATE TABLE d.{name} {definition}")
        source.sql(f"INSERT IGNORE INTO d.{name} VALUES " + ", ".join(["(%s, 1)"] * len(VALUES)),
                   args=VALUES)
    cluster.create_source(source)
    cluster.start_task(task_file(target, {SOURCE: None}, task_mode="all",
                                 mydumpers={"m": {"rows": 1}}))
    cluster.wait_synced()
    assert_same(source, target)

    for name in KEYS:
        target.sql(f"ALTER TABLE d.{name} ADD n INT DEFAULT 1")
        source.sql("SET sql_log_bin = 0", f"ALTER TABLE d.{name} ADD n INT DEFAULT 2")
    reply = check_alone(cluster, [source], target, "--chunk-size", 1)
    sizes = {f"`d`.`{name}`": source.value(f"SELECT COUNT(*) FROM d.{name}") for name in KEYS}
    assert {table["target"]: (table["rows"], table["different"]) for table in reply["tables"]} == {
        name: (size, size) for name, size in sizes.items()}
