"""Every link of the README and the manual leads to a file, and to a heading if it names one."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}


def broken_links(page):
    for path, anchor in re.findall(r"\]\(([^)#\s:]*)#?([^)\s:]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield path, anchor


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]),
                         ids=lambda page: page.name)
def test_links(page):
    assert not list(broken_links(page))


def test_a_missing_file_or_heading_is_seen(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `top`\n[a](#the-top) [b](#end) [c](other.md) [d](page.md)")
    assert list(broken_links(page)) == [("", "end"), ("other.md", "")]
