"""The commands in a hint, and running them as a user would: pasted into a shell."""
import re
import shlex

from .cluster import Cluster, Reply
from .process import run
from .program import check_output, environment

_COMMAND_LINE = re.compile(r"^(?:[a-z]+(?:-[a-z]+)+|binlog [a-z]+) .*$", re.MULTILINE)


def commands(hint: str) -> list[str]:
    """The lines that are commands, in their order."""
    return _COMMAND_LINE.findall(hint)


def command(hint: str, name: str, flag: str = "") -> str:
    """The first such command, with no other flag than this one and those that say where."""
    for line in commands(hint):
        flags = {word.split("=")[0] for word in shlex.split(line) if word.startswith("--")}
        if line.startswith(f"{name} ") and flags - {"--worker", "--source", "--binlog-pos"} == (
                {flag} if flag else set()):
            return line
    raise AssertionError(f"no {name} {flag} in the hint:\n{hint}")


def paste(cluster: Cluster, line: str) -> Reply:
    """Runs a line in sh, after `dmctl --master-addr ..`. It must exit 0."""
    dmctl = shlex.join([str(cluster.binaries / "dmctl"), "--master-addr", cluster.master_addresses])
    done = run(["sh", "-c", f"{dmctl} {line}"], check=False, cwd=cluster.folder,
               env=environment({"HOME": str(cluster.folder)}))
    reply = Reply(done.returncode, done.stdout.decode(), done.stderr.decode())
    check_output("dmctl", reply.text)
    assert reply.status == 0, f"{line} failed:\n{reply.text}"
    return reply
