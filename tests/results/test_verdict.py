import pytest

TROUBLES = {
    "1 test failed": lambda now, **cell: now.cell(**cell).unit({"a": "error"}),
    "1 build failed": lambda now, **cell: now.cell(status="failed", **cell),
    "1 unit failed": lambda now, **cell: now.cell(**cell).unit({"a": "pass"}, status="failed"),
    "1 unit not run": lambda now, **cell: now.cell(**cell).unit(status="not-run"),
    "1 file unreadable": lambda now, **cell: (
        now.cell(**cell).unit({"a": "pass"}).folder / "unit-1/attempt-1/rank-1.xml"
    ).write_text("<testsuite"),
}


@pytest.mark.parametrize("reason", TROUBLES)
@pytest.mark.parametrize("allowed", [False, True])
def test_each_trouble_fails_the_run_unless_its_cell_may_fail(report, now, reason, allowed):
    now.cell().unit({"a": "pass"})
    TROUBLES[reason](now, torch="2.1.2", allow_failure=allowed)
    reply = report(now, "--json")
    assert (reply.code, reply.json["reasons"]) == ((0, []) if allowed else (1, [reason]))
    states = [cell["state"] for cell in reply.json["cells"]]
    assert states[0] == "passed" != states[1]
    assert len(reply.json["problems"] + reply.json["failures"]) == 1


def test_an_allowed_cell_does_not_excuse_the_same_failure_elsewhere(report, now):
    now.cell(allow_failure=True).unit({"a": "fail"})
    now.cell(torch="2.1.2").unit({"a": "fail"})
    assert report(now).code == 1


def test_a_unit_that_was_allowed_not_to_run_is_never_shown_as_passed(report, now):
    now.cell(device="gpu").unit(status="not-run", allowed=True, reason="needs 2 GPUs")
    reply = report(now)
    assert reply.code == 1
    assert "FAILED: nothing ran" in reply.out
    assert "needs 2 GPUs" in reply.out


def test_a_passed_unit_whose_files_are_lost_fails(report, now):
    now.cell().unit({"a": "pass"}).unit(suite="lost", status="passed")
    assert report(now, "--json").json["reasons"] == ["1 unit failed"]


def test_nothing_to_report_fails(report, now, junit, tmp_path):
    now.cell()
    (tmp_path / "empty").mkdir()
    for path in (now, "empty", junit(tmp_path / "zero.xml", {})):
        reply = report(path, "--json")
        assert (reply.code, reply.json["reasons"]) == (1, ["nothing to report"])


@pytest.mark.parametrize(
    ("device", "gpus", "said"),
    [("gpu", [], True), ("mixed", [], True), ("gpu", ["0"], False), ("cpu", [], False)],
)
def test_a_gpu_cell_says_when_nothing_ran_on_a_gpu(report, now, tmp_path, device, gpus, said):
    now.cell(device=device).unit({"a": "pass"}, gpus=gpus)
    texts = [report(now, "--results", ".").words]
    texts += [(tmp_path / name).read_text("utf-8") for name in ("report.md", "report.html")]
    assert ["nothing ran on a GPU" in text for text in texts] == [said] * 3
    assert report(now, "--json").json["cells"][0]["state"] == ("partial" if said else "passed")


def test_every_output_shows_how_to_reproduce_and_remedy(report, now, tmp_path):
    now.cell(patches=["cxx17"]).unit({"a": "error"}, cause="shm", reproduce="again 1")
    now.cell(torch="2.1.2", status="failed", cause="cxx-standard", reproduce="again 2")
    texts = [report(now, "--results", ".").words]
    texts += [(tmp_path / f"report.{kind}").read_text("utf-8") for kind in ("md", "html", "json")]
    for text in texts:
        for part in ("cxx17", "shm", "8gb", "again 1", "cxx-standard", "older", "again 2"):
            assert part in text


def test_one_ranks_echo_does_not_hide_anothers_crash(report, now):
    now.cell().unit([{"a": "fail:peer closed"}, {"a": "error:rank 1 was killed by SIGSEGV"}])
    assert "why rank 0: peer closed; rank 1 was killed by SIGSEGV" in report(now).words


@pytest.mark.parametrize(("reason", "problems"), [("no report", 0), ("something else", 1)])
def test_a_units_reason_is_said_once(report, now, reason, problems):
    now.cell().unit({"a": "error:no report"}, reason=reason)
    reply = report(now, "--json")
    assert (reply.code, len(reply.json["problems"])) == (1, problems)


NO_GPU = {"suite": "gpu", "status": "not-run", "allowed": True}


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda now: now.cell().unit({"a": "skip"}), "every test was skipped"),
        (lambda now: now.cell(allow_failure=True).unit({"a": "skip"}), "every test was skipped"),
        (lambda now: now.cell().unit({"a": "skip"}).unit(**NO_GPU), "every test was skipped"),
        (lambda now: now.cell().unit(**NO_GPU), "nothing ran"),
        (lambda now: now.cell(allow_failure=True, status="failed"), "nothing ran"),
        (lambda now: now.cell(), "nothing to report"),
    ],
)
@pytest.mark.parametrize("stray", ["", "lint.xml", "cells/*/lint.xml"])
def test_a_run_in_which_nothing_ran_fails_whatever_lies_beside_it(
    report, now, junit, write, reason, stray
):
    cell = write(now)
    if stray:
        junit(now.folder / stray.replace("*", cell.name), {"clean": "pass"})
    reply = report(now, "--json", "--junit", "merged.xml")
    assert (reply.code, reply.json["reasons"]) == (1, [reason])
    assert report("merged.xml").code == 1


def test_another_producers_skips_alone_prove_nothing(report, junit, tmp_path):
    reply = report(junit(tmp_path / "loose.xml", {"a": "skip"}), "--json")
    assert (reply.code, reply.json["reasons"]) == (1, ["every test was skipped"])


def test_beside_a_run_a_failing_junit_file_counts_and_other_xml_does_not(report, now, junit):
    now.cell().unit({"a": "pass"})
    (now.folder / "data.xml").write_text("<samples/>")
    assert report(now).code == 0
    junit(now.folder / "lint.xml", {"clean": "fail"})
    assert report(now, "--json").json["reasons"] == ["1 test failed"]


@pytest.mark.parametrize(
    ("write", "reasons"),
    [
        (lambda cell: cell().unit({"a": "skip"}), ["1 cell skipped every test"]),
        (lambda cell: cell(allow_failure=True).unit({"a": "skip"}), []),
        (lambda cell: cell().unit({"a": "skip"}).unit(**NO_GPU), []),
        (lambda cell: cell().unit({"a": "skip"}, narrowed=True), []),
        (lambda cell: cell().unit({"a": "skip"}).unit({"b": "pass"}, suite="other"), []),
        (lambda cell: cell(), []),
    ],
)
def test_a_cell_that_only_skipped_cannot_hide_behind_another(report, now, write, reasons):
    now.cell().unit({"a": "pass"})
    write(lambda **fields: now.cell(torch="2.1.2", **fields))
    assert report(now, "--json").json["reasons"] == reasons
