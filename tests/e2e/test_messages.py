"""Every command and flag that a string of the programs names exists, and is fit to be pasted."""
import re
from dataclasses import dataclass

import pytest

from harness import ROOT
from harness.process import run
from harness.program import BIN, environment

FOLDERS = "checker ctl lib loader master meta relay shard stream syncer target worker".split()
# The command table, which also lists DM's commands that are refused, and mydumper's flags.
TABLES = {"ctl/command_table.c", "lib/config/copy.c"}
# Of mysqld, mydumper, etcd and etcdctl.
FOREIGN_FLAGS = re.compile(r"--(log-bin|log-(slave|replica)-updates|binlog-.*-db|binlog-format|"
                           r"consistency|no-locks|regex|max-request-bytes|auto-compaction-.*|"
                           r"quota-backend-bytes|physical|cluster|command-timeout|comments)")
LITERAL = r'"((?:\\.|[^"\\])*)"'
FLAG = r"(?<![\w-])--[a-z][a-z-]*"
LIKE_A_COMMAND = r"(?<![\w%-])[a-z]+(?:-[a-z]+)*-(?:tasks?|relay|locks?|member|leader)(?![\w-])"


@dataclass
class Command:
    flags: set[str]
    arguments: int  # the fewest


def help_of(program, *args):
    return run([BIN / program, *args], env=environment()).stdout.decode()


class Interface:
    def __init__(self):
        reference = help_of("dmctl", "help", "--format", "markdown")
        _, general, *sections = reference.split("\n## ")
        self.commands = {}
        for section in sections:
            name = section.split("\n")[0]
            usage = re.search(rf"Usage: +dmctl {name}(.*)", section)[1]
            needed = re.sub(r"\[.*?\]|\(--.*?\)|--\S+( [A-Z]+)?", "", usage)
            self.commands[name] = Command(set(re.findall(FLAG, general + section)),
                                          len(re.sub(r"\(.*?\)", "CHOICE", needed).split()))
        self.flags = set(re.findall(FLAG, reference + help_of("dm-master", "--help")
                                    + help_of("dm-worker", "--help")))
        # Those of one plain word, such as run, are also English.
        names = sorted((name for name in self.commands if not name.isalpha()), key=len)[::-1]
        self.name = rf"(?<![\w-])({'|'.join(names)})(?![\w-])"

    def faults(self, text):
        if " " not in text:
            return
        for word in re.findall(LIKE_A_COMMAND, text):
            if word not in {name.split()[0] for name in self.commands} | {"enable-relay"}:
                yield f"there is no command {word}"
        for flag in re.findall(FLAG, text):
            if flag not in self.flags and not FOREIGN_FLAGS.fullmatch(flag):
                yield f"there is no flag {flag}"
        for found in re.finditer(self.name, text):
            yield from self.faults_of_command(found[1], text[:found.start()], text[found.end():])

    def faults_of_command(self, name, before, after):
        command = self.commands[name]
        arguments = re.match(r"( (%s|--\S+?)(?=[\s`.,;:]|$))*", after)[0]
        for flag in set(re.findall(FLAG, arguments)) - command.flags:
            yield f"{name} has no flag {flag}"
        if before.endswith("`"):
            line = after.split("`")[0]
        elif before.endswith("\n") or (not before and not re.search(" [a-z]", after)):
            line = after.split("\n")[0]
        else:
            if "%s" in arguments:
                yield f"{name} and its arguments need backquotes or a line of their own"
            return
        if line.endswith("."):
            yield f"{name} ends in a full stop"
        if len([word for word in line.split() if not word.startswith("-")]) < command.arguments:
            yield f"{name} lacks an argument"


def strings_of(source):
    """Neighbouring literals are joined, as the compiler joins them."""
    pieces = rf"/\*.*?\*/|'(?:\\.|[^'\\])'|(?P<text>(?:{LITERAL}[\s\\]*)+)"
    for found in re.finditer(pieces, source, re.DOTALL):
        if found["text"]:
            yield (source.count("\n", 0, found.start()) + 1,
                   "".join(re.findall(LITERAL, found["text"])).replace("\\n", "\n"))


@pytest.fixture(scope="module")
def interface():
    return Interface()


def test_commands_in_the_programs_strings(interface):
    paths = [path.relative_to(ROOT) for folder in FOLDERS
             for path in (ROOT / folder).rglob("*.[ch]")]
    faults = [f"{path}:{line}: {fault}" for path in sorted(paths) if str(path) not in TABLES
              for line, text in strings_of((ROOT / path).read_text())
              for fault in interface.faults(text)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("text, fault", [
    ("try `refresh-worker-tasks` first", "no command"),
    ("give --absent too", "no flag"),
    ("run `stop-task --overwrite %s`", "has no flag"),
    ("then resume-task %s, and wait", "backquotes"),
    ("to go on:\nunlock-ddl-lock %s.\n", "full stop"),
    ("`binlog list` shows them", "lacks an argument"),
])
def test_a_wrong_command_is_seen(interface, text, fault):
    (found,) = interface.faults(text)
    assert fault in found
