import lxml.html
import pytest
from markdown_it import MarkdownIt

from hvd_ci.diagnosis.causes import CAUSES
from hvd_ci.diagnosis.origin import Origin

ORIGIN = Origin(file="ci.yaml", lines={"": 7, "pip": 9})
FILES = ("report.md", "report.html", "report.json")


def test_every_form_names_the_line_with_no_matrix_at_hand(report, now, tmp_path):
    tests = {"a": "fail:ModuleNotFoundError: No module named 'yaml'", "b": "fail:assert 1 == 2"}
    cell = now.cell(origin=ORIGIN).unit(tests)
    cell.unit(suite="big", status="failed", cause="shm", lines={"": 20, "shm": 22})
    texts = [report(now, "--results", ".").words]
    texts += [(tmp_path / name).read_text("utf-8") for name in FILES]
    texts += ["\n".join(x for x in report(now, "--github").out.splitlines() if x[:2] == "::")]
    for text in texts:
        assert "ci.yaml:9: Add the package" in text
        assert "ci.yaml:22: Give the suite more" in text
        assert "ci.yaml:7" in text
    assert "ci.yaml:22: Give the suite more" in (tmp_path / "junit.xml").read_text("utf-8")


@pytest.mark.parametrize("cause", CAUSES)
def test_results_of_an_earlier_release_get_the_matrix_remedy(report, now, cause):
    by_hand = {"cause": cause, "remedy": CAUSES[cause].remedy}
    now.cell("a", status="failed", **by_hand)
    now.cell("b").unit({"a": "fail"}, **by_hand)
    found = report(now, "--json").json
    for item in (*found["problems"], *found["failures"][0]["occurrences"]):
        assert item["remedy"].startswith("matrix.yaml: ")
        assert "pip install" not in item["remedy"]


def test_pages_show_backticks_as_code_and_cut_no_remedy(report, now, tmp_path):
    remedy = "Write `constraints: [numpy<2]`.\n" + "So on. " * 90 + "\nThen `<b>` it."
    now.cell(status="failed", origin=ORIGIN, cause="numpy", remedy=remedy)
    assert "Then `<b>` it." in report(now, "--results", ".").words
    markdown, html = ((tmp_path / name).read_text("utf-8") for name in FILES[:2])
    for page in (html, MarkdownIt().render(markdown)):
        body = lxml.html.document_fromstring(page).body
        assert {"constraints: [numpy<2]", "<b>"} <= {code.text for code in body.iter("code")}
        assert "`" not in "".join(body.xpath(".//text()[not(parent::script)]"))


@pytest.mark.parametrize(
    ("flags", "states"),
    [((), ["passed"] * 3), (("--fail-on-new-skips",), ["failed", "allowed", "passed"])],
)
def test_a_cell_whose_new_skip_fails_the_run_is_not_ok(report, now, base, tmp_path, flags, states):
    for results, result in ((base, "pass"), (now, "skip")):
        cell = results.cell("a").unit({"one": "pass", "two": result})
        cell.unit({"three": "pass"}, suite="other")
        results.cell("b", allow_failure=True).unit({"one": "pass", "two": result})
        results.cell("c").unit({"one": "pass", "two": "pass"})
    found = report(now, "--base", base, *flags, "--json", "--html", "page.html").json
    assert [cell["state"] for cell in found["cells"]] == states
    squares = lxml.html.parse(tmp_path / "page.html").xpath("//button[@class='square failed']")
    assert len(squares) == len(flags)
