"""What the page and the metrics say of checks and validators, and of errors that hold no value."""
import json

from harness import wait_until
from harness.merge import Merge
from harness.web import HTTP, Browser, fetch, metric, promtool
from test_validation import start as start_validating

SECRET = "s3cr3t"


def wait_metric(program, name, value, **labels):
    wait_until(lambda: metric(program, name, task="test", **labels) == value, f"{name} {value}")


def test_differences_stay_on_show_and_can_be_seen(idle_cluster, source, target, tmp_path):
    idle_cluster.master.argv += [*HTTP, "--http-show-values"]
    cluster = idle_cluster.start()
    master = cluster.master
    start_validating(cluster, source, target, {})
    source.sql("CREATE DATABASE d",
               "CREATE TABLE d.t (k INT PRIMARY KEY, v VARCHAR(9), e ENUM('a'), KEY by_v (v))"
               " CHARSET utf8mb4",
               "INSERT INTO d.t (k, v) VALUES (1, 'abc'), (2, 'abc'), (3, 'abc')")
    cluster.wait_synced()
    target.sql("ALTER TABLE d.t DROP KEY by_v, MODIFY e ENUM('a', 'b')",
               "CREATE TRIGGER d.spoil BEFORE INSERT ON d.t FOR EACH ROW SET NEW.v = 'spoilt'",
               "UPDATE d.t SET v = ELT(k, 'abc ', 'a\u200bbc', '\u0430bc')")
    source.sql(f"INSERT INTO d.t (k, v) VALUES (4, '{SECRET}')")
    assert cluster.dmctl("check-data", "test", check=False).status == 1
    for _ in range(11):
        cluster.dmctl("check-data", "test", "--quick")

    with Browser(tmp_path / "chromium") as browser:
        browser.open(master)
        assert "Differencescheck 1," in browser.wait_for(".quality h3", "check ")
        assert browser.texts(".mark.good") == [] and len(browser.texts(".mark.bad")) == 12
        browser.wait_for(".tile", "Tasks going well0 of 1")
        browser.wait_for(".quality .finding tr", "abcabc␣")
        browser.wait_for(".quality .finding tr", "abca‹U+200B›bc")
        browser.wait_for(".quality .finding tr", "the source has U+0061 and the target U+0430")
        browser.wait_for(".definitions li", "only the source has the index (v)")
        browser.wait_for(".validator .finding tr", f"{SECRET}spoilt")

        wait_metric(master, "sluice_check_different_rows", 4, kind="full")
        assert [metric(master, "sluice_check_consistent", task="test", kind=kind)
                for kind in ("full", "quick")] == [0, 1]
        assert metric(master, "sluice_validator_errors", task="test", source="source-1") >= 1
        promtool("check", "metrics", stdin=fetch(master, "/metrics")[1].encode())

        cluster.dmctl("pause-relay", "-s", "source-1")
        source.sql("DELETE FROM d.t WHERE k = 1")
        check = cluster.background("dmctl", "--master-addr", master.address, "check-data", "test")
        browser.wait_for(".quality .wait", "the relay of source source-1 is paused")
        browser.screenshot(cluster.folder / "page.png")
        check.discard()

    master.stop()
    master.argv.remove("--http-show-values")
    master.start()
    wait_until(lambda: '"kind":"different"' in fetch(master, "/data/details?task=test")[1],
               "the validator's error")
    for path in ("/data/details?task=test", "/data/check?task=test&id=1"):
        body = fetch(master, path)[1]
        assert SECRET not in body and "spoilt" not in body and "abc" not in body, path
    assert "on the source and enum('a','b')" in body


def test_errors_that_hold_no_value_are_whole(idle_cluster, source, second_source, target):
    idle_cluster.master.argv += HTTP
    cluster = idle_cluster.start()

    def wait_shown(part):
        def shown():
            snapshot = json.loads(fetch(cluster.master, "/data/overview")[1])["snapshot"]
            return [subtask["error"]["text"] for each in snapshot.get("sources", [])
                    for subtask in each["subtasks"] if part in str(subtask.get("error"))]
        (text,) = wait_until(shown, part)
        assert text in [error["msg"] for error in cluster.errors()]

    merge = Merge(cluster, [source, second_source], target).create(each=1)
    source.sql("CREATE DATABASE own", "CREATE TABLE own.t (k INT PRIMARY KEY, n INT, KEY by_n (n))")
    merge.start()
    cluster.wait_synced()
    merge.on(0, "ALTER TABLE {} ADD a CHAR(1) DEFAULT 'x' COMMENT 'insert only'")
    merge.wait_parked(1)
    merge.on(1, "ALTER TABLE {} ADD b INT")
    wait_shown("inconsistent DDL")

    target.sql("ALTER TABLE own.t ADD FOREIGN KEY (n) REFERENCES own.t (k)")
    source.sql("ALTER TABLE own.t DROP KEY by_n")
    wait_shown("Error 1553")
