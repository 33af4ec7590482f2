"""Fixtures. $SLUICE_BIN names the programs' folder and $SLUICE_SERVER the default server.
$SLUICE_SERVER_DIR holds the servers' data, and $SLUICE_ROUTINE_BIN the harness's own dmctl.
With SLUICE_STORE=etcd, the masters of cluster and idle_cluster keep their state in etcd.
With SLUICE_TIDB=mysql://USER:PASSWORD@HOST:PORT, that server is target. It must be empty.

source, target   two servers that all tests share, cleaned before each; a test may kill them
second_source    one more like source
shared_pair      shared_pair("5.7", "mariadb") is such a source and target, of those flavors
new_server       new_server(flavor=None, flags=(), zone="UTC", gtid=True) is one for this test
posing_tidb      posing_tidb(memory_quota=..) is a new MySQL, and a Proxy where it passes for TiDB
cluster          a running master with one worker
idle_cluster     the same with nothing started: for `dmctl run`, or to set it up by hand
new_etcd         new_etcd(size=1, flags=(), client_flags=()) starts an etcd for this test
new_cluster      new_cluster(etcd=None) is one more idle cluster; etcd is its URLs
merge, merging   a Merge of source and second_source; the same, created, started and in sync
"""
import contextlib
import functools
import os

import pytest

from harness import Cluster, MissingServer, Server
from harness.etcd import Etcd
from harness.flavors import default_flavor
from harness.merge import Merge
from harness.pool import ServerPool
from harness.process import tail
from harness.tidb import POSING_FLAGS, OutsideServer, posing_as_tidb

TARGET_ZONE = "America/New_York"


@pytest.fixture(scope="session")
def shared_source():
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def shared_target():
    url = os.environ.get("SLUICE_TIDB")
    assert not (url and "PYTEST_XDIST_WORKER" in os.environ), "with SLUICE_TIDB, pass -n 0"
    with OutsideServer(url) if url else Server(zone=TARGET_ZONE) as server:
        yield server


@pytest.fixture
def source(shared_source):
    shared_source.clean()
    return shared_source


@pytest.fixture(scope="session")
def shared_second_source():
    with Server() as server:
        yield server


@pytest.fixture
def second_source(shared_second_source):
    shared_second_source.clean()
    return shared_second_source


@pytest.fixture
def target(shared_target):
    shared_target.clean()
    return shared_target


@pytest.fixture(scope="session")
def shared_server():
    """Servers of flavors other than the default, each started when it is first asked for."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda flavor, zone: stack.enter_context(Server(flavor, zone=zone)))


@pytest.fixture
def shared_pair(shared_server, request):
    def get(flavor, role, zone):
        if flavor == default_flavor().name:
            return request.getfixturevalue(role)
        try:
            server = shared_server(flavor, zone)
        except MissingServer as missing:
            pytest.skip(str(missing))
        server.clean()
        return server
    return lambda ours, theirs: (get(ours, "source", "UTC"), get(theirs, "target", TARGET_ZONE))


@pytest.fixture
def server_stack(server_pool):
    """It asks for server_pool so that leases end before the pool does."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def server_pool():
    with contextlib.closing(ServerPool()) as pool:
        yield pool


@pytest.fixture
def new_server(server_stack, server_pool):
    def start(*args, **options):
        try:
            return server_stack.enter_context(server_pool.lease(*args, **options))
        except MissingServer as missing:
            pytest.skip(str(missing))
    return start


@pytest.fixture
def posing_tidb(new_server, server_stack):
    def start(flags=(), **options):
        server = new_server(flags=[*POSING_FLAGS, *flags])
        return server, server_stack.enter_context(posing_as_tidb(server, **options))
    return start


@pytest.fixture
def new_etcd(server_stack, tmp_path_factory):
    return lambda *args, **options: server_stack.enter_context(
        Etcd(tmp_path_factory.mktemp("etcd"), *args, **options))


@pytest.fixture(scope="session")
def shared_etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as etcd:
        yield etcd


@pytest.fixture
def clusters(server_stack):
    """What new_cluster has made, which stops before the servers do."""
    with contextlib.ExitStack() as stack:
        yield stack, []


@pytest.fixture
def new_cluster(clusters, tmp_path_factory):
    stack, made = clusters

    def make(etcd=None):
        made.append(stack.enter_context(Cluster(tmp_path_factory.mktemp("cluster"), etcd=etcd)))
        return made[-1]
    return make


@pytest.fixture
def idle_cluster(tmp_path, server_stack, request):
    """It asks for server_stack so that the programs stop before the servers do."""
    on_etcd = os.environ.get("SLUICE_STORE") == "etcd"
    etcd = request.getfixturevalue("shared_etcd").urls if on_etcd else None
    with Cluster(tmp_path, etcd=etcd) as cluster:
        yield cluster


@pytest.fixture
def cluster(idle_cluster):
    return idle_cluster.start()


def pytest_addoption(parser):
    parser.addoption("--part", default="1/1", help="K/N runs every Nth test, from the Kth on")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("part").split("/"))
    items[:] = items[part - 1::parts]


def pytest_runtest_setup(item):
    if item.get_closest_marker("mysql") and default_flavor().is_mariadb:
        pytest.skip("needs MySQL, and only MariaDB is installed")
    if item.get_closest_marker("embedded") and os.environ.get("SLUICE_STORE") == "etcd":
        pytest.skip("is about the embedded store")


@pytest.fixture
def merge(cluster, source, second_source, target):
    return Merge(cluster, [source, second_source], target)


@pytest.fixture
def merging(merge):
    merge.create().start().cluster.wait_synced()
    return merge


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if os.environ.get("SLUICE_TIDB") and call.excinfo and call.excinfo.errisinstance(MissingServer):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, str(call.excinfo.value))
    if not report.failed:
        return
    for name, value in (item.funcargs or {}).items():
        if name == "idle_cluster":
            report.sections.extend((f"log of {who}", log) for who, log in value.logs().items())
        elif name == "clusters":
            report.sections.extend((f"log of {who} in {cluster.folder.name}", log)
                                   for cluster in value[1] for who, log in cluster.logs().items())
        elif name in ("source", "target"):
            report.sections.append((f"log of the {name}", tail(value.log(), 8)))


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("skipped", []):
        terminalreporter.write_line(f"{report.nodeid}: {report.longrepr[2]}")
