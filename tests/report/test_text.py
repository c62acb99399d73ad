"""Whatever a test, cell or message is called, every output shows it as text."""

import json
import tempfile
from pathlib import Path

import click
import lxml.html
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hvd_ci.report import github, json_report, pages, terminal
from hvd_ci.report.junit import to_junit
from hvd_ci.report.overview import Overview
from hvd_ci.results.collect import Collection
from hvd_ci.results.junit import read_junit
from hvd_ci.results.model import CaseId, Outcome, ReportedUnit, Run, Snapshot, Source
from hvd_ci.results.records import CellRecord, UnitRecord
from hvd_ci.results.verdict import judge
from hvd_ci.support import text

PIECES = [
    "<b>", "</pre>", "</script>", "</details>", "<!--", "]]>", '"', "'", "&amp;", "$x", "{{ 1 }}",
    "\n", "\n\n", "\r", " ", "```", "`", "|", "\\", "*a*", "_a_", "[a](b)", "# ", "- ", "1. ", "~~",
    "::error::", "##[error]", "%0A", "\x1b[31m", "\x1b", "\0", "\x85", "\u2028", "é", "a",
]  # fmt: skip
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
commonmark = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def seeded(examples):
    return settings(derandomize=True, max_examples=examples, deadline=None, database=None)


def overview_with(value):
    """The value is in every field that a user or a test can fill."""
    value = f"x{value}x"
    advice = {"cause": value, "remedy": value, "reproduce": value, "started": 1, "finished": 2}
    cell = CellRecord(
        name=value, axes={"torch": value}, status="failed", engine="host", error=value,
        patches=[value], image=value, **advice,
    )  # fmt: skip
    record = UnitRecord(
        cell=value, suite=value, file=value, status="failed", reason=value, **advice
    )
    runs = [Run(CaseId(value, f"{value}{o:d}"), o, 1, value, value, value) for o in Outcome]
    source = Source(Path("a.xml"), "digest", tuple(runs), 0)
    unit = ReportedUnit(value, value, value, (source,), record, flaky=(runs[1],))
    before = {**{run.test: Outcome.PASSED for run in runs}, CaseId(value, "gone"): Outcome.PASSED}
    base = Snapshot(value, {"torch": "1"}, {}, before)
    return Overview(judge(Collection([(cell, Path("none"))], [unit], notes=[value]), [base]))


def shape(html):
    """Less plain code spans, which backticks make in a remedy or a message."""
    nodes = ((node.tag, sorted(node.attrib)) for node in lxml.html.fromstring(html).iter())
    return [node for node in nodes if node != ("code", [])]


@seeded(40)
@given(awkward)
@example("".join(PIECES))
def test_no_value_changes_the_shape_of_an_output(value):
    plain, odd = overview_with(""), overview_with(value)
    assert shape(pages.to_html(odd, None)) == shape(pages.to_html(plain, None))
    rendered = [commonmark.render(pages.to_markdown(overview, None)) for overview in (odd, plain)]
    assert shape(rendered[0]) == shape(rendered[1])

    lines = "\n".join(github.annotations(odd)).splitlines()
    assert [line.split()[0] for line in lines] == [a.split()[0] for a in github.annotations(plain)]

    shown = click.unstyle(terminal.render(odd, 60))
    assert all(line.isprintable() for line in shown.split("\n"))
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in shown.splitlines())

    assert json.loads(json_report.to_json(odd.report))["failures"][0]["classname"] == f"x{value}x"
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(to_junit(odd.report))
        assert read_junit(Path(file.name)).runs[0].message == text.printable(f"x{value}x")


@seeded(200)
@given(awkward)
def test_markdown_shows_the_value_itself(value):
    (item,) = lxml.html.fromstring(commonmark.render(f"- {text.markdown(value)}"))
    assert (len(item), item.text or "") == (0, text.one_line(value))
    (block,) = commonmark.parse(text.fenced(value))
    assert block.content == text.printable(value).strip("\n") + "\n"


@seeded(200)
@given(awkward)
def test_prose_loses_only_the_backticks_around_code(value):
    said = text.one_line(f"x {value} x")
    for page in (
        commonmark.render(pages.prose_as_markdown(said)),
        f"<p>{pages.prose_as_html(said)}</p>",
    ):
        paragraph = lxml.html.fromstring(page)
        assert {node.tag for node in paragraph.iterdescendants()} <= {"code"}
        spans = "".join(f"`{node.text}`{node.tail}" for node in paragraph)
        assert paragraph.text + spans == said
