"""The files and identifiers that the guides to the code name are there."""
import re
from pathlib import Path

import pytest

from layering import LAYERS, read_sources

ROOT = Path(__file__).parents[2]


def missing(text, code):
    for name in re.findall(r"`([\w./]+)`", text):
        if name.startswith(tuple(f"{layer}/" for layer in LAYERS)):
            if "NAME" not in name and not (ROOT / name).exists():
                yield name
        elif re.fullmatch(r"[a-zA-Z]\w*(_|[a-z][A-Z])\w+", name):
            if name.removeprefix("sluice_") not in code:
                yield name


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_references(page):
    code = "".join(read_sources(ROOT).values())
    assert not list(missing((ROOT / page).read_text(), code))


def test_a_missing_file_or_function_is_seen():
    assert list(missing("`ctl/main.c` `ctl/gone.c` `is_there` `is_gone`", "is_there")) == [
        "ctl/gone.c", "is_gone"]
