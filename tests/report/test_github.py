import pytest


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    return tmp_path / "summary"


def commands(text):
    return [line for line in text.splitlines() if line.lstrip().startswith("::")]


def test_annotations_are_escaped_and_leave_json_alone(report, now, summary):
    cell = now.cell("one").unit({"a,b": "fail:50%\n::error::x"}, reproduce="again")
    for path in cell.folder.rglob("*.xml"):
        path.write_text(path.read_text().replace("<testcase ", '<testcase file="a,b.py" line="3" '))
    reply = report(now, "--github", "--json")
    assert reply.json["ok"] is False
    assert commands(reply.err) == [
        "::error title=t%3A%3Aa%2Cb,file=a%2Cb.py,line=3::50%25%0A::error::x%0Aone%0Aagain"
    ]
    assert "1 test failed" in summary.read_text("utf-8")


def test_ten_annotations_of_each_level_at_most(report, now, summary):
    now.cell().unit({f"a{n}": "fail" for n in range(30)})
    now.cell(torch="2.1.2", allow_failure=True).unit({f"b{n}": "fail" for n in range(10)})
    lines = commands(report(now, "--github").out)
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning"] * 10
    assert lines[9].endswith("21 more are in the summary.")


def test_the_summary_is_appended_within_the_limit(report, now, summary):
    earlier = "x" * (2**20 - 50_000)
    summary.write_text(earlier)
    now.cell().unit([{f"a{n}": "fail:" + "é" * 2000 for n in range(120)}])
    report(now, "--github")
    text = summary.read_text("utf-8")
    assert summary.stat().st_size <= 2**20
    assert text.startswith(earlier + "\n\n## ")
    assert text.count("<details>") == text.count("</details>") == 5
    assert "and 115 more" in text


def test_outside_github_it_warns(report, now, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    now.cell().unit({"a": "pass"})
    reply = report(now, "--github")
    assert reply.code == 0
    assert "GITHUB_STEP_SUMMARY is not set" in reply.err
