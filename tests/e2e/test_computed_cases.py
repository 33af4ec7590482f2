"""Each file of tests/computed-cases, replayed from a backlog and copied.

A file's header may have these lines:

Right         `equal`, or also `a stop that names the cause`
Stop          a regular expression for that cause
Servers       pairs such as 5.7:8.4; by default 8.4:8.4
Target        a global setting of the target
Instance      more keys for the task's instance, as JSON
Then on both  the application's first write after the move
"""
import json
import re

import pytest

from harness import ROOT, assert_same, task_file
from harness.files import SOURCE

FOLDER = ROOT / "tests/computed-cases"


def header(case):
    return dict(re.findall(r"^-- ([A-Z][a-z ]+): (.*)$", case.read_text(), re.MULTILINE))


RUNS = [pytest.param(case, pair, id=f"{case.stem}-{pair}",
                     marks=[pytest.mark.long] if "5.7" in pair else [])
        for case in sorted(FOLDER.glob("*.sql"))
        for pair in header(case).get("Servers", "8.4:8.4").split()]


@pytest.fixture
def set_global():
    """Puts the setting back, which spares the shared server a new start."""
    undo = []

    def set_on(server, setting):
        name = setting.split("=")[0]
        undo.append((server, name, server.value(f"SELECT @@GLOBAL.{name}")))
        server.sql(f"SET GLOBAL {setting}")
    yield set_on
    for server, name, value in undo:
        server.sql(f"SET GLOBAL {name} = %s", args=[value])


@pytest.mark.parametrize("mode", ["incremental", "all"])
@pytest.mark.parametrize("case, pair", RUNS)
def test_case(shared_pair, set_global, cluster, case, pair, mode):
    facts = header(case)
    source, target = shared_pair(*pair.split(":"))
    if "Target" in facts:
        set_global(target, facts["Target"])
    start = source.position()
    source.run_script(case)
    database = "c_" + case.stem.replace("-", "_")
    task = task_file(target, {SOURCE: start if mode == "incremental" else None}, task_mode=mode,
                     block_allow_list={"case": {"do-dbs": [database]}})
    task["mysql-instances"][0].update(json.loads(facts.get("Instance", "{}")))
    cluster.create_source(source)

    reply = cluster.dmctl("start-task", cluster.write("task.yaml", task), check=False, routine=True)
    if reply.status == 0:
        reply = cluster.dmctl("wait-synced", "test", "--timeout", 60, check=False, routine=True)
    if reply.status != 0:
        told = reply.text + cluster.dmctl("query-error", "test", check=False).text
        assert "stop" in facts["Right"] and "Stop" in facts and re.search(facts["Stop"], told), told
        return
    if "Then on both" in facts:
        cluster.dmctl("stop-task", "test")
        for server in (source, target):
            server.run_script(facts["Then on both"], database)
    assert_same(source, target, [database])
