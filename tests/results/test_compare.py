import json

import pytest


def listed(entries):
    return [(entry["name"], entry["overall"], entry["cells"]) for entry in entries]


@pytest.mark.parametrize("as_base", ["base", "base/report.json", "outputs"])
def test_a_new_skip_in_one_cell_is_caught_across_a_version_bump(report, now, base, as_base):
    for device in ("cpu", "gpu"):
        packages = {"torch": "2.0.0", "numpy": "1.23.5", "six": "1.16"}
        base.cell(device=device, packages=packages).unit({"a": "pass", "b": "skip", "c": "pass"})
    packages = {"torch": "2.1.2", "numpy": "1.26.4", "six": "1.16"}
    now.cell(torch="2.1.2", packages=packages).unit({"a": "pass", "b": "skip", "c": "pass"})
    gpu = now.cell(device="gpu", torch="2.1.2", packages=packages)
    gpu.unit({"a": "skip:no CUDA", "b": "skip", "c": "pass"})
    report(base, "--results", base)
    report(base, "--results", "outputs")

    reply = report(now, "--base", as_base, "--json")
    assert reply.code == 0
    assert reply.json["tests"]["passed"] == 2
    assert listed(reply.json["newly_skipped"]) == [("a", False, [gpu.name])]
    assert reply.json["removed"] == reply.json["new_cells"] == []

    reply = report(now, "--base", as_base, "--fail-on-new-skips")
    assert reply.code == 1
    assert "[gpu]: no CUDA changed torch 2.0.0 -> 2.1.2, numpy 1.23.5 -> 1.26.4 -" in reply.words


def test_the_lists_for_plain_files(report, junit, tmp_path):
    before = {"a": "pass", "b": "pass", "c": "pass", "d": "fail", "e": "skip", "f": "fail"}
    after = {"a": "error", "b": "skip", "d": "fail", "e": "skip", "f": "skip", "g": "fail"}
    junit(tmp_path / "old.xml", before)
    junit(tmp_path / "new.xml", {**after, "h": "skip"})
    document = report("new.xml", "--base", "old.xml", "--json").json
    assert listed(document["newly_failed"]) == [("a", True, []), ("g", True, [])]
    assert listed(document["newly_skipped"]) == [("b", True, []), ("f", True, [])]
    assert listed(document["removed"]) == [("c", True, [])]


def test_what_was_fixed_is_in_every_output(report, now, base, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    base.cell("one").unit({"a": "fail", "b": "error", "c": "fail", "d": "pass", "e": "fail"})
    base.cell("two").unit({"a": "fail", "b": "pass"})
    now.cell("one").unit({"a": "pass", "b": "pass", "c": "skip", "d": "pass"})
    now.cell("two").unit({"a": "fail", "b": "pass"})
    reply = report(now, "--base", base, "--results", "out", "--github")
    document = json.loads((tmp_path / "out/report.json").read_text())
    assert listed(document["fixed"]) == [("a", False, ["one"]), ("b", True, ["one"])]
    assert "Fixed (2) 2 tests in [one] - t::a - t::b" in reply.words
    assert "::notice title=2 tests fixed::t::a%0At::b" in reply.out
    assert "#### 2 tests fixed" in (tmp_path / "out/report.md").read_text()
    assert 'data-kind="fixed" data-count="2"' in (tmp_path / "out/report.html").read_text()


def test_a_pass_elsewhere_fixes_nothing(report, now, base):
    base.cell("built").unit({"a": "pass"}).unit({"a": "fail"}, launcher="mpi")
    base.cell("broken").unit({"a": "fail"})
    base.cell("gone", device="gpu").unit({"a": "fail"})
    now.cell("built").unit({"a": "pass"}).unit({"a": "skip"}, launcher="mpi")
    now.cell("broken", status="failed")
    assert report(now, "--base", base, "--json").json["fixed"] == []


def test_a_file_that_can_be_collected_again_is_fixed_and_not_removed(report, tmp_path):
    cases = {
        "old": '<testcase name="t.a"><error/></testcase>',
        "new": '<testcase classname="t.a.T" name="b"/>',
    }
    for name, case in cases.items():
        (tmp_path / f"{name}.xml").write_text(f"<testsuite>{case}</testsuite>")
    document = report("new.xml", "--base", "old.xml", "--json").json
    assert (listed(document["fixed"]), document["removed"]) == ([("t.a", True, [])], [])


def test_a_change_in_two_cells_is_one_entry_and_one_cell_is_enough(report, now, base):
    for controller in ("gloo", "mpich"):
        base.cell(controller=controller).unit({"a": "pass", "b": "pass", "c": "pass"})
    gloo = now.cell().unit({"a": "fail", "b": "pass", "c": "pass"})
    mpich = now.cell(controller="mpich").unit({"a": "fail", "b": "pass"})
    document = report(now, "--base", base, "--json").json
    assert listed(document["newly_failed"]) == [("a", True, [gloo.name, mpich.name])]
    assert listed(document["removed"]) == [("c", False, [mpich.name])]


def test_cells_pair_with_their_nearest_and_never_across_devices(report, now, base):
    def cells(results, tensorflow, torches):
        found = [results.cell(tensorflow=tensorflow, torch=torch) for torch in torches]
        return [cell.unit({"a": "pass"}).name for cell in found]

    before = cells(base, "2.12.0", ["1.9.0", "1.10.0", "2.0.0"])
    after = cells(now, "2.13.0", ["1.9.1", "1.10.1", "2.0.0"])
    gone, new = base.cell(device="gpu"), now.cell(device="mixed")
    document = report(now, "--base", base, "--json").json
    pairs = {cell["name"]: cell["base"] for cell in document["cells"]}
    assert pairs == {**dict(zip(after, before, strict=True)), new.name: None}
    assert (document["new_cells"], document["gone_cells"]) == ([new.name], [gone.name])


@pytest.mark.parametrize(
    "folder", ["Unit Test Results - test-{}-gloo-py3_8-torch{}/artifacts", "{}-torch{}"]
)
def test_folders_of_other_producers_stand_for_cells(report, junit, tmp_path, folder):
    for device in ("cpu", "gpu"):
        junit(tmp_path / "old" / folder.format(device, "2_0_0") / "j.xml", {"a": "pass"})
        result = "skip" if device == "gpu" else "pass"
        junit(tmp_path / "new" / folder.format(device, "2_1_2") / "j.xml", {"a": result})
    (entry,) = report("new", "--base", "old", "--json").json["newly_skipped"]
    assert ["gpu" in cell for cell in entry["cells"]] == [True]


def test_a_test_that_moves_between_plain_shards_is_not_removed(report, junit, tmp_path):
    for run, order in (("old", "ab"), ("new", "ba")):
        for shard, name in enumerate(order):
            junit(tmp_path / run / f"shard-{shard}/j.xml", {name: "pass"})
    assert report("new", "--base", "old", "--json").json["removed"] == []


def test_a_module_that_now_skips_itself_is_a_new_skip(report, junit, tmp_path):
    junit(tmp_path / "old.xml", {"a": "pass"})
    (tmp_path / "new.xml").write_text(
        '<testsuite><testcase classname="" name="t"><skipped message="no torch"/></testcase>'
        '<testcase classname="" name="other"><skipped/></testcase></testsuite>'
    )
    reply = report("new.xml", "--base", "old.xml", "--fail-on-new-skips", "--json")
    assert (reply.code, listed(reply.json["newly_skipped"])) == (1, [("t", True, [])])


def test_new_skips_are_grouped_by_reason(report, junit, tmp_path):
    junit(tmp_path / "old.xml", dict.fromkeys("abc", "pass"))
    junit(tmp_path / "new.xml", {"a": "skip:old", "b": "skip:no GPU", "c": "skip:no GPU"})
    words = report("new.xml", "--base", "old.xml").words
    assert "2 tests: no GPU - t::b - t::c 1 test: old - t::a" in words


def test_a_new_skip_in_a_cell_that_may_fail_does_not_fail(report, now, base):
    base.cell(allow_failure=True).unit({"a": "pass", "b": "pass"})
    now.cell(allow_failure=True).unit({"a": "skip", "b": "pass"})
    reply = report(now, "--base", base, "--fail-on-new-skips", "--json")
    assert (reply.code, len(reply.json["newly_skipped"])) == (0, 1)
