"""The manual's reference names every key in the key tables of lib/config.

Names such as `mode` occur in several tables, so one section must name all the keys of a table,
apart from those in the list of keys that only DM uses.
"""
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
ONLY_DM = "Keys that only DM uses"


def key_tables(code):
    """Each table's name and keys. A macro's argument names a key of a nested section."""
    for name, body in re.findall(r"\bKey (\w+)\[\] = \{(.*?)^\};", code, re.DOTALL | re.MULTILINE):
        yield name, set(re.findall(r'(?:\{|_KEYS\()"([^"]+)"', body))


def sections(page):
    """The keys in backquotes under each heading; `purge.interval` names two."""
    parts = re.split(r"^#+ (.*)", page, flags=re.MULTILINE)[1:]
    return {heading: {key for span in re.findall(r"`([^`]+)`", text) for key in span.split(".")}
            for heading, text in zip(parts[::2], parts[1::2])}


def missing(keys, named):
    return min((keys - found - named[ONLY_DM] for found in named.values()), key=len)


def test_every_key_is_in_the_reference():
    named = sections((ROOT / "docs/reference/keys.md").read_text())
    tables = [(f"{path.name}: {name}", keys) for path in (ROOT / "lib/config").rglob("*.c")
              for name, keys in key_tables(path.read_text())]
    assert any("task-mode" in keys for _, keys in tables), "the key tables were not found"
    gaps = {table: gap for table, keys in tables if (gap := missing(keys, named))}
    assert not gaps, "add these keys to docs/reference/keys.md"


def test_a_key_under_another_heading_is_missing():
    code = 'const Key A[] = {\n{"host", 1},\n{"port", 1},\n{"mode", 1},\n{"old", 1},\n{0},\n};'
    ((_, keys),) = key_tables(code)
    page = f"# A\n`from.host` `port`\n# B\n`mode`\n# {ONLY_DM}\n`old`\n"
    assert missing(keys, sections(page)) == {"mode"}
