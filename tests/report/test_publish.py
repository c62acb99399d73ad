import json
import os
import shutil

FILES = {"report.json", "report.md", "report.html", "junit.xml", ".gitignore"}


def test_a_folder_gets_four_reports_and_the_same_json_is_printed(report, now):
    now.cell().unit({"a": "pass"})
    reply = report(now, "--results", now, "--json")
    assert {path.name for path in now.folder.iterdir()} == {"cells", *FILES}
    assert (reply.code, reply.out) == (0, (now.folder / "report.json").read_text())


def test_the_folders_own_last_report_can_be_the_base(report, now, junit):
    cell = now.cell().unit([{"a": "pass", "b": "pass"}])
    report(now, "--results", now)
    junit(cell.folder / "unit-1/attempt-1/rank-0.xml", {"a": "skip", "b": "pass"})
    last = now.folder / "report.json"
    assert report(now, "--results", now, "--base", last, "--fail-on-new-skips").code == 1
    assert json.loads(last.read_text())["reasons"] == ["1 test newly skipped"]


def test_nothing_is_written_unless_asked_for(report, now, tmp_path):
    now.cell().unit({"a": "pass"})
    before = set(tmp_path.rglob("*"))
    report(now, "--html", "page.html")
    assert set(tmp_path.rglob("*")) - before == {tmp_path / "page.html"}


def test_an_output_that_cannot_be_written_is_bad_input(report, now, tmp_path):
    now.cell().unit({"a": "pass"})
    (tmp_path / "file").touch()
    reply = report(now, "--html", "file/page.html")
    assert reply.code == 2
    assert "cannot write file/page.html" in reply.err


def test_an_output_may_be_a_pipe(report, now, tmp_path):
    now.cell().unit({"a": "pass"})
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    try:
        report(now, "--markdown", "pipe")
        assert b"Passed" in os.read(reader, 4096)
    finally:
        os.close(reader)


def test_a_folder_whose_name_is_not_utf_8(report, junit, tmp_path):
    junit(tmp_path / "in" / os.fsdecode(b"caf\xe9") / "a.xml", {"a": "fail"})
    assert report("in", "--results", "out").code == 1
    assert {path.name for path in (tmp_path / "out").iterdir()} == FILES
    assert report("in", "--base", "out/report.json", "--json").json["new_cells"] == []


def test_the_last_runs_outputs_never_stand_in_for_results(report, now):
    cell = now.cell().unit({"a": "pass"})
    assert report(now, "--results", now).code == 0
    shutil.rmtree(cell.folder)
    assert report(now, "--results", now).code == 1
    now.cell(status="failed")
    for _ in range(2):
        assert report(now, "--results", now, "--json").json["reasons"] == ["1 build failed"]
