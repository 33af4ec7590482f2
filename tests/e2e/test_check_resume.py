"""A verdict rests on rows that an earlier command read only with --resume."""
from harness import wait_until
from harness.checking import check_files, counts
from harness.files import TASK
from test_check_live import PROMPT, begin_check, check, fill, latest


def test_a_check_with_no_cluster_begins_anew(idle_cluster, source, target):
    for server in (source, target):
        fill(server, 10)
        server.sql("CREATE TABLE big.u LIKE big.t")
    command = ["check-data", *check_files(idle_cluster, [source], target), "--threads", 1,
               "--data-dir", "state"]

    def interrupt():
        idle_cluster.background("dmctl", *command, SLUICE_FAULT="check-saved").wait_crash()

    interrupt()
    target.sql("UPDATE big.t SET n = 1")
    reply = idle_cluster.run("dmctl", *command)
    assert reply.status == 1 and counts(reply, "big.t") == (0, 0, 10)

    target.sql("UPDATE big.t SET n = 0")
    interrupt()
    target.sql("TRUNCATE big.t")
    assert idle_cluster.run("dmctl", *command, "--resume", "--restart").status == 2
    reply = idle_cluster.run("dmctl", *command, "--resume")
    assert reply.status == 0 and "10 rows were read before" in reply["msg"]


def test_a_check_in_a_cluster_reads_all_again_for_a_new_command(source, target, cluster):
    cluster.replicate(source, target, check_data=PROMPT)
    fill(source, 2000)

    def pass_first_rows():
        waiting = begin_check(cluster, "--chunk-size", 20, "--rows-per-second", 100, "--threads", 1)
        wait_until(lambda: latest(cluster).get("state") == "running" and target.value(
            "SELECT COUNT(*) FROM dm_meta.sluice_check_table"), "a position to be stored")
        return waiting

    fast = "--rows-per-second", 0, "--chunk-size", 5000
    waiting = pass_first_rows()
    target.sql("DELETE FROM big.t WHERE id = 0")
    assert check(cluster, *fast, status=1)[1] == {"`big`.`t`": {"missing": 1}}
    assert waiting.wait() == 1, "the first command gets that verdict too"

    target.sql("INSERT INTO big.t VALUES (0, 0)")
    pass_first_rows().kill()
    cluster.master.restart()
    target.sql("DELETE FROM big.t WHERE id = 0")
    assert check(cluster, *fast, status=1)[1] == {"`big`.`t`": {"missing": 1}}

    pass_first_rows().kill()
    number = latest(cluster)["id"]
    reply = cluster.dmctl("check-data", TASK, "--resume", *fast, check=False)
    assert (reply.status, reply["id"], reply["resumed"]) == (1, number, True)
