"""The web page, in headless Chromium. Names and values are full of markup."""
import os
import subprocess

import pytest

from harness import assert_same, wait_until
from harness.merge import Merge
from harness.program import BIN
from harness.server import quote
from harness.web import HTTP, Browser, fetch, web_port

TABLE = "<img src=x onerror=alert(1)>'\"&amp;"
NAME = quote("app", TABLE)
SECRET = "s3cr3t"
VALUE = f"<script>alert('{SECRET}')</script>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as chromium:
        yield chromium


@pytest.fixture
def served(idle_cluster):
    idle_cluster.master.argv += HTTP
    return idle_cluster.start()


def assert_no_markup_took_effect(browser, cluster):
    assert browser.texts("main img, main script, main i") == []
    loaded = browser.driver.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded and all(url.startswith(f"http://127.0.0.1:{web_port(cluster.master)}/")
                          for url in loaded)
    browser.screenshot(cluster.folder / "page.png")


def show_values(browser, cluster):
    cluster.master.stop()
    cluster.master.argv.append("--http-show-values")
    browser.open(cluster.master.start())


def test_error_with_hidden_values_and_commands_that_work(browser, served, source, target):
    browser.open(served.master)
    browser.wait_for("h2", "There is no task")
    served.replicate(source, target)
    source.sql("CREATE DATABASE app", f"CREATE TABLE {NAME} (k VARCHAR(60) PRIMARY KEY, n INT)")
    browser.wait_for(".task h2", "In sync")
    served.wait_synced()
    assert "Online" in browser.wait_for(".workers tr", served.worker.address)
    assert source.position().file in browser.wait_for(".sources tr", "worker-1")

    target.sql(f"INSERT INTO {NAME} VALUES (%s, 1)", args=[VALUE])
    source.sql(f"INSERT INTO {NAME} VALUES (%s, 1)", args=[VALUE])
    error = served.wait_error()
    assert SECRET in error["msg"]
    served.dmctl("sql-replace", "--source=source-1", "--binlog-pos=mysql-bin.000099:4", "test",
                 f"INSERT INTO app.other VALUES ('{SECRET}')")
    message = browser.wait_for(".fault pre", "Error 1062: Duplicate entry")
    assert NAME in message and error["failedBinlogPosition"] in message
    assert "INSERT INTO app.other VALUES" in browser.wait_for(".operators tr", "mysql-bin.000099:4")
    wait_until(lambda: browser.texts(".chart figcaption")[0].split()[-2] != "0", "lag on its chart")
    assert len(browser.texts(".chart polyline")) >= 2
    for path in ("/data/overview", "/data/details?task=test", "/metrics", "/status"):
        assert SECRET not in fetch(served.master, path)[1], path
    assert_no_markup_took_effect(browser, served)

    show_values(browser, served)
    assert browser.wait_for(".fault pre", "Error 1062") == error["msg"]
    assert_no_markup_took_effect(browser, served)
    browser.click(".fault .command .copy")
    command = wait_until(browser.clipboard, "the command to be copied")
    assert "--overwrite" in command
    subprocess.run(command, shell=True, check=True, env={"PATH": f"{BIN}:{os.defpath}"})
    browser.wait_for(".task h2", "In sync")
    assert browser.texts(".fault") == []
    assert_same(source, target)

    served.worker.kill()
    browser.wait_for(".task h2", "No word from its worker")
    served.master.stop()
    browser.wait_for(".banner", "The master does not answer")


def test_data_quality_over_time_with_findings(browser, served, source, target):
    served.replicate(source, target)
    source.sql("CREATE DATABASE app", "CREATE TABLE app.sound (k INT PRIMARY KEY)",
               "CREATE TABLE app.gone (k INT PRIMARY KEY)",
               f"CREATE TABLE {NAME} (k VARCHAR(60) PRIMARY KEY, `<i>v</i>` VARCHAR(60))")
    source.sql(f"INSERT INTO {NAME} VALUES (%s, %s), ('lost', NULL)", args=[VALUE, VALUE])
    served.dmctl("check-data", "test")
    target.sql(f"UPDATE {NAME} SET `<i>v</i>` = LEFT(`<i>v</i>`, 22)", "DROP TABLE app.gone",
               f"DELETE FROM {NAME} WHERE k = 'lost'")
    assert served.dmctl("check-data", "test", check=False).status == 1

    def marks():
        return {row[0]: row[1:] for row in browser.driver.execute_script(
            "return [...document.querySelectorAll('.quality tr:has(.mark)')].map(row => "
            "[row.cells[0].textContent, ...[...row.querySelectorAll('.mark')].map("
            "mark => mark.classList[1])])")}

    browser.open(served.master)
    browser.wait_for(".quality h3", "Differences")
    assert marks() == {NAME: ["good", "bad"], "`app`.`gone`": ["good", "bad"],
                       "`app`.`sound`": ["good", "good"]}
    assert "truncation" in browser.wait_for(".finding .cause")
    browser.wait_for(".quality .panel", "`app`.`gone`")
    assert set(browser.texts(".finding .value")) == {"‹hidden›"}
    for path in ("/data/checks?task=test", "/data/check?task=test&id=2"):
        status, body = fetch(served.master, path)
        assert status == 200 and SECRET not in body and "lost" not in body, path

    show_values(browser, served)
    browser.wait_for(".finding tr", f"<i>v</i>{VALUE}{VALUE[:22]}")
    browser.wait_for(".finding tr", "<i>v</i>NULLno row")
    assert_no_markup_took_effect(browser, served)

    for flag in ("--repair", "--quick"):
        served.dmctl("check-data", "test", flag, check=False)
    browser.wait_for(".finding .badge", "missing, repaired")
    wait_until(lambda: marks()[NAME] == ["good", "bad", "busy", "good"], "the later checks")
    assert len(browser.texts(".mark.quick")) == 3


def test_copy_progress_and_a_lock_with_its_shards(browser, served, source, second_source, target):
    merge = Merge(served, [source, second_source], target).create(each=1)
    second_source.sql("CREATE TABLE shop_2.`part_<i>late</i>` LIKE shop_2.part_0")
    target.sql("CREATE DATABASE shop", "CREATE TABLE shop.part (id INT PRIMARY KEY, n INT)")
    with target.connect() as obstacle:
        obstacle.begin()
        obstacle.cursor().execute("INSERT INTO shop.part VALUES (0, 0)")
        merge.start()
        browser.open(served.master)
        assert "0 of 1 table" in browser.wait_for(".task tr", "Copying")
        assert browser.texts("progress")
        obstacle.rollback()
    served.wait_synced()

    merge.on_all("ALTER TABLE {} ADD COLUMN `<i>c</i>` INT")
    merge.wait_parked(2)
    wait_until(lambda: len(browser.texts(".lock .name.warn")) == 1, "one shard to be awaited")
    assert "`shop_2`.`part_<i>late</i>`" in browser.texts(".lock .name.warn")[0]
    assert "ADD COLUMN `<i>c</i>`" in browser.wait_for(".lock pre")
    assert browser.wait_for(".lock .command code", "unlock-ddl-lock").endswith("`part`'")
    assert_no_markup_took_effect(browser, served)
    second_source.sql("ALTER TABLE shop_2.`part_<i>late</i>` ADD COLUMN `<i>c</i>` INT")
    wait_until(lambda: not browser.texts(".lock"), "the lock to go")


def test_the_stages_of_a_switch(browser, served, source, target):
    served.replicate(source, target)
    source.sql("CREATE DATABASE app", f"CREATE TABLE {NAME} (id INT PRIMARY KEY)")
    browser.open(served.master)
    switch = ("switchover", "test", "--fence", "read-only", "--max-outage", "120s")
    served.refused(*switch, "--switch-command", "false")
    browser.wait_for(".switch .panel", "switch command")
    assert 'sluice_switch_needs_attention{task="test"} 1' in fetch(served.master, "/metrics")[1]
    served.dmctl(*switch, "--switch-command", "true")
    browser.wait_for(".switch .note", "Task test-reverse keeps the old server current")
    assert "Fencing" in browser.wait_for(".switch .names", "Switched")
    assert_no_markup_took_effect(browser, served)
