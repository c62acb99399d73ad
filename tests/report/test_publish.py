import json
import os
import shutil

from hvd_ci.report.publish import publish
from hvd_ci.support.errors import ExitCode

FILES = {"report.json", "report.md", "report.html", "junit.xml"}


def test_publish_writes_four_files_and_prints_the_same_json(now, capsys):
    now.cell().unit({"a": "pass"})
    assert publish(now.folder, base=None, fail_on_new_skips=False, as_json=True) is ExitCode.OK
    assert {path.name for path in now.folder.iterdir()} == {"cells", *FILES}
    assert capsys.readouterr().out == (now.folder / "report.json").read_text()


def test_the_folders_own_last_report_can_be_the_base(now, junit):
    cell = now.cell().unit([{"a": "pass"}])
    publish(now.folder, base=None, fail_on_new_skips=False, as_json=False)
    junit(cell.folder / "unit-1/attempt-1/rank-0.xml", {"a": "skip"})
    last = now.folder / "report.json"
    assert publish(now.folder, base=last, fail_on_new_skips=True, as_json=False) is ExitCode.FAILED
    assert json.loads(last.read_text())["reasons"] == ["1 test newly skipped"]


def test_a_base_that_cannot_be_read_does_not_cost_a_run_its_report(now, tmp_path, capsys):
    now.cell().unit({"a": "pass"})
    code = publish(now.folder, base=tmp_path / "gone", fail_on_new_skips=False, as_json=False)
    assert code is ExitCode.BAD_INPUT
    assert (now.folder / "report.html").is_file()
    assert "no such file or folder" in capsys.readouterr().err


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


def test_the_last_runs_outputs_never_stand_in_for_results(now):
    now.cell().unit({"a": "pass"})
    options = {"base": None, "fail_on_new_skips": False, "as_json": True}
    assert publish(now.folder, **options) is ExitCode.OK
    shutil.rmtree(now.folder / "cells")
    assert publish(now.folder, **options) is ExitCode.FAILED
    now.cell(status="failed")
    for _ in range(2):
        publish(now.folder, **options)
        assert json.loads((now.folder / "report.json").read_text())["reasons"] == ["1 build failed"]
