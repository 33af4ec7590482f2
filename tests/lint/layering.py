"""Checks the layout of the C code, which docs/architecture.md describes.

- Includes are written from the project's root, and includes and calls point only down the layers.
- No folders depend on each other in a circle.
- A NAME_private.h is for its own folder, and a NAME_internal.h for its own layer.
- A folder fits on a screen.
- No two types of the product have one name.
- Only meta/ names a meta table, and only lib/db and the SQL dialects name MySQL or TiDB as a kind.
"""
import graphlib
import posixpath
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

LAYERS = ("tests", "ctl", "master", "worker", "checker", "loader", "shard", "syncer", "meta",
          "target", "stream", "relay", "lib/daemon", "lib/rpc", "lib/catalog", "lib/fit",
          "lib/throttle", "lib/config", "lib/rules", "lib/binlog", "lib/sql", "lib/db", "lib/base",
          "proto")
MOST_MODULES = 20  # in one folder; a source file and its header count as one

INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])(.+?)[">]', re.MULTILINE)
COMMENT_OR_LITERAL = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'',
                                re.DOTALL)
FUNCTION = re.compile(r"^\w[\w *]*?\b(\w+)\([^;{]*\)\s+\{", re.MULTILINE)
PUBLIC_FUNCTION = re.compile("(?!static)" + FUNCTION.pattern, re.MULTILINE)
NAME = re.compile(r"(?<![.>\w])[a-z]\w*_\w+")
TYPE = re.compile(r"^(?:\} |typedef (?:enum|struct) \{.*\} )(\w+);|^struct (\w+) \{", re.MULTILINE)
META_TABLE = re.compile(r'"[^"\n]*\bsluice_(version|progress|intent|definition|operator|kept_event|'
                        r"writer|warning|copy|chunk|late_key|join|resync|shard|check|validator)\b")
SERVER_KIND = re.compile(r"\bDB_(MYSQL|TIDB)\b")

Sources = dict[str, str]  # each file's text, by its path from the root


class Use(NamedTuple):
    user: str
    what: str  # a header, or a function
    home: str  # the file that has it


def layer(path: str) -> Optional[str]:
    if ".." in path.split("/"):
        return None
    return next((name for name in LAYERS if path.startswith(name + "/")), None)


def product_code(sources: Sources) -> Sources:
    return {path: COMMENT_OR_LITERAL.sub("", text) for path, text in sources.items()
            if layer(path) not in (None, "tests")}


def uses(sources: Sources) -> Iterator[Use]:
    code = product_code(sources)
    homes = {name: path for path, text in code.items() for name in PUBLIC_FUNCTION.findall(text)}
    for path, text in code.items():
        yield from (Use(path, header, header) for _, header in INCLUDE.findall(sources[path])
                    if layer(header))
        foreign = set(NAME.findall(text)) - set(FUNCTION.findall(text))
        if not path.endswith(".h"):  # which may declare what a folder above it implements
            yield from (Use(path, name, homes[name]) for name in sorted(foreign & homes.keys()))


def path_faults(sources: Sources) -> Iterator[str]:
    for path, text in sources.items():
        if not layer(path):
            yield f"{path}: its folder is not in the layout"
        for bracket, header in INCLUDE.findall(text):
            if bracket == '"' and not layer(header):
                yield f"{path}: {header} is not named from the project's root"


def use_faults(use: Use) -> Iterator[str]:
    own, used = layer(use.user), layer(use.home)
    if own and used and LAYERS.index(used) < LAYERS.index(own):
        yield f"{use.user}: {own} may not use {use.what}, which is above it"
    if (use.what.endswith("_internal.h") and own != used) or (
            use.what.endswith("_private.h")
            and posixpath.dirname(use.user) != posixpath.dirname(use.home)):
        yield f"{use.user}: {use.what} is not public"


def circle_faults(all_uses: list[Use]) -> Iterator[str]:
    """One circle for each layer that has any, with an example of each of its steps."""
    for name in LAYERS:
        graph: dict[str, dict[str, Use]] = defaultdict(dict)
        for use in all_uses:
            user, home = posixpath.dirname(use.user), posixpath.dirname(use.home)
            if user != home and layer(use.user) == layer(use.home) == name:
                graph[user].setdefault(home, use)
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1]
            steps = (graph[user][home] for home, user in zip(circle, circle[1:]))
            yield "folders in a circle: " + "; ".join(f"{s.user} uses {s.what}" for s in steps)


def size_faults(sources: Sources) -> Iterator[str]:
    modules = defaultdict(set)
    for path in product_code(sources):
        modules[posixpath.dirname(path)].add(posixpath.splitext(path)[0])
    for folder, names in modules.items():
        if len(names) > MOST_MODULES:
            yield f"{folder}: {len(names)} modules do not fit on a screen"


def type_faults(sources: Sources) -> Iterator[str]:
    homes = defaultdict(list)
    for path, text in product_code(sources).items():
        for name in {typedef or tag for typedef, tag in TYPE.findall(text)}:
            homes[name].append(path)
    for name, paths in sorted(homes.items()):
        if len(paths) > 1:
            yield f"{name} names a type in each of {', '.join(paths)}"


def knowledge_faults(sources: Sources) -> Iterator[str]:
    for path, code in product_code(sources).items():
        if layer(path) != "meta" and META_TABLE.search(sources[path]):
            yield f"{path}: only meta/ names the meta tables"
        if not path.startswith(("lib/db/", "lib/sql/dialect/")) and SERVER_KIND.search(code):
            yield f"{path}: ask server_can for an ability, and not for the kind of server"


def faults(sources: Sources) -> Iterator[str]:
    all_uses = list(uses(sources))
    yield from path_faults(sources)
    for use in all_uses:
        yield from use_faults(use)
    yield from circle_faults(all_uses)
    yield from size_faults(sources)
    yield from type_faults(sources)
    yield from knowledge_faults(sources)


def read_sources(root: Path) -> Sources:
    return {path.relative_to(root).as_posix(): path.read_text()
            for folder in sorted(root.iterdir()) if folder.name != "build"
            for path in sorted(folder.rglob("*")) if path.suffix in (".c", ".cc", ".h")}


def main() -> int:
    found = list(faults(read_sources(Path(sys.argv[1]))))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
