"""Every relative link in the docs leads to a file, and to a heading that it has."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

PROJECT = Path(__file__).resolve().parents[1]
PAGES = sorted(
    page for glob in ("*.md", "docs/**/*.md", "examples/*.md") for page in PROJECT.glob(glob)
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    parsed, seen = tokens(page), Counter()
    for at, token in enumerate(parsed):
        if token.type == "heading_open":
            text = "".join(child.content for child in parsed[at + 1].children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    children = (child for token in tokens(page) for child in token.children or ())
    for link in filter(None, (each.attrs.get("href", each.attrs.get("src")) for each in children)):
        parts = urlsplit(link)
        if not parts.scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
                yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `lock` step\n\n```sh\n# A comment\n```\n")
    (tmp_path / "page.md").write_text(
        "# Top\n\n[a](#top) [b](other.md#the-lock-step) [c](https://example.com/#x)\n"
        "[d](other.md#a-comment) ![e](gone.png)\n\n| f |\n|---|\n| [g](#bottom) |\n"
    )
    assert list(broken_links(tmp_path / "page.md")) == ["other.md#a-comment", "gone.png", "#bottom"]


def test_the_architecture_names_only_files_that_exist_and_every_folder():
    text = (PROJECT / "docs/architecture.md").read_text()
    named = set(re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", text)) - {"hvd_ci/", "tests/", "images/"}
    assert [path for path in named if not (PROJECT / "hvd_ci" / path).exists()] == []
    assert {f"{path.parent.name}/" for path in PROJECT.glob("hvd_ci/*/__init__.py")} <= named
