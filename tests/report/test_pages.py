import json
import os
import shutil
import subprocess

import lxml.html
import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Uses the page as a person would, and leaves what was visible after each step in the title.
DRIVER = """<script>
const steps = {};
const find = (selector, text) =>
  [...document.querySelectorAll(selector)].find((node) => node.textContent.trim().startsWith(text));
const look = (name) => {
  const visible = [...document.querySelectorAll(".item, #nothing")].filter((n) => n.offsetHeight);
  steps[name] = visible.map((node) => node.dataset.kind || "nothing");
};
const enter = (id, value) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event("input", { bubbles: true }));
};
const reset = () => new Promise((done) => { find("button", "Reset").click(); setTimeout(done); });
(async () => {
  look("opened");
  enter("search", "DIFFERENT weights"); look("searched");
  enter("search", "no such words"); look("no match");
  await reset(); look("reset");
  enter("cell", find("option", "gpu").value); look("cell");
  await reset();
  enter("suite", find("option", "train").value); look("suite");
  find("label", "flaky").click(); find("label", "skipped").click(); look("kinds");
  await reset();
  find(".square", "1 failed").click(); look("red square");
  find("a", "output.log").click();
  steps.log = document.querySelector("#logs [open] pre").textContent;
  await reset();
  find(".square", "13 passed").click(); look("green square");
  steps.bars = [...document.querySelectorAll(".track i")].filter((n) => n.offsetWidth > 20).length;
  document.title = JSON.stringify(steps);
})();
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, to use the page in a browser")
def test_the_filters_in_a_browser(report, eventful, tmp_path):
    page = tmp_path / "page.html"
    report(*eventful, "--html", page)
    page.write_text(page.read_text("utf-8").replace("</body>", f"{DRIVER}</body>"), "utf-8")
    command = [
        CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0),
        "--virtual-time-budget=2000", "--dump-dom", page.as_uri(),
    ]  # fmt: skip
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    findings = ["problems", "problems", "failed", "flaky", "newly failed", "newly skipped"]
    assert json.loads(lxml.html.fromstring(dom).findtext(".//title")) == {
        "opened": findings,
        "searched": ["failed"],
        "no match": ["nothing"],
        "reset": findings,
        "cell": ["problems"],
        "suite": ["problems", "problems", "flaky", "newly skipped"],
        "kinds": ["problems", "problems", "newly skipped", "skipped"],
        "red square": ["failed", "newly failed"],
        "log": "the log of rank 1",
        "green square": ["passed"] * 13,
        "bars": 11,
    }


def test_the_page_is_self_contained_and_has_a_grid(report, eventful, tmp_path):
    report(*eventful, "--html", "page.html")
    page = lxml.html.parse(tmp_path / "page.html").getroot()
    assert {link[0] for _, _, link, _ in page.iterlinks() if link != "data:,"} == {"#"}
    assert page.xpath("//thead//th/text()") == ["Cell", "Build", "collectives", "train"]
    gpu_row = page.xpath("//tbody/tr[last()]//button/text()")
    assert gpu_row == ["built", "12 passed", "not run"]


def test_a_long_log_keeps_its_end(report, now, tmp_path):
    now.cell().unit({"a": "fail"}, log="noise\n" * 100_000 + "the last words")
    report(now, "--html", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "the last words" in page
    assert len(page) < 60_000


@pytest.fixture
def templates(tmp_path, now):
    now.cell().unit({"a": "pass"})
    (tmp_path / "matrix.yaml").touch()
    (tmp_path / "templates").mkdir()
    return tmp_path / "templates"


def test_a_project_overrides_a_file_or_a_block(report, now, templates):
    (templates / "report.md.j2").write_text("{{ report.tests.passed }} of ours")
    (templates / "report.html.j2").write_text(
        '{% extends "builtin/report.html.j2" %}{% block footer %}Our team{% endblock %}'
    )
    report(now, "--results", now)
    assert (now.folder / "report.md").read_text() == "1 of ours\n<!-- Written by hvd-ci -->\n"
    page = (now.folder / "report.html").read_text("utf-8")
    assert "Our team" in page
    assert 'id="grid"' in page


def test_a_header_copied_from_an_earlier_release_still_has_its_tone(report, now, templates):
    (templates / "report.html.j2").write_text(
        '{% extends "builtin/report.html.j2" %}{% block header %}is {{ tone }}{% endblock %}'
    )
    assert report(now, "--results", now).code == 0
    assert "is passed" in (now.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("mistake", ["{% if %}", "{{ nonsense }}", "{{ 1 + report }}"])
def test_a_mistake_in_an_override_names_its_line(report, now, templates, mistake):
    (templates / "report.md.j2").write_text(f"fine\n{mistake}")
    reply = report(now, "--markdown", "out.md")
    assert reply.code == 2
    assert "report.md.j2:2" in reply.err
