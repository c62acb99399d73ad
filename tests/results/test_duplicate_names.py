import json

import pytest

CHILDREN = {"pass": "", "fail": "<failure>no</failure>", "skip": "<skipped/>"}
NO_CHANGE = {"newly_failed": [], "newly_skipped": [], "removed": []}


def suite(name, file="", classname="", **tests):
    place = f' file="{file}"' if file else ""
    cases = (
        f'<testcase classname="{classname}" name="{test}"{place}>{CHILDREN[result]}</testcase>'
        for test, result in tests.items()
    )
    return f'<testsuite name="{name}">{"".join(cases)}</testsuite>'


def write(path, *suites, root="jest tests"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<testsuites name="{root}">{"".join(suites)}</testsuites>')
    return path


def ids(document):
    return {
        f"{classname}::{name}": outcome
        for cell in document["cells"]
        for outcome, classes in cell["outcomes"].items()
        for classname, names in classes.items()
        for name in names
    }


def changes(reply):
    return {key: [change["test"] for change in reply.json[key]] for key in NO_CHANGE}


# How jest-junit names a file: by addFileAttribute, by suiteNameTemplate, by a describe, or not.
FORMS = [
    (
        ("undefined", "src/a.test.js"),
        ("undefined", "src/b.test.js"),
        "src/a.test.js",
        "src/b.test.js",
    ),
    (("a.test.js",), ("b.test.js",), "a.test.js", "b.test.js"),
    (("Adding",), ("Parsing",), "Adding", "Parsing"),
    (("undefined",), ("undefined",), "undefined (2)", "undefined"),
]


@pytest.mark.parametrize("one_xml", [True, False])
@pytest.mark.parametrize(("first", "second", "a", "b"), FORMS)
def test_one_name_in_two_files_is_two_tests(report, tmp_path, first, second, a, b, one_xml):
    suites = suite(*first, works="pass", a="pass"), suite(*second, works="fail", b="skip")
    for number, held in enumerate([suites] if one_xml else zip(suites)):
        write(tmp_path / f"in/{number}.xml", *held)
    wanted = {f"{a}::works": "passed", f"{b}::works": "failed", "::a": "passed", "::b": "skipped"}
    assert ids(report("in", "--json", "--results", "out").json) == wanted
    assert ids(report("out/junit.xml", "--json").json) == wanted
    for base in ("in", "out/report.json", "out/junit.xml"):
        assert changes(report("in", "--json", "--base", base)) == NO_CHANGE


def test_jests_default_names_in_any_order(report, tmp_path):
    case = '<testsuite name="undefined"><testcase classname=" works" name=" works">{}</testcase>'
    suites = [case.format(CHILDREN[result]) + "</testsuite>" for result in ("pass", "fail")]
    base = write(tmp_path / "base.xml", *suites)
    reply = report(write(tmp_path / "now.xml", *reversed(suites)), "--json", "--base", base)
    assert ids(reply.json) == {"undefined:: works": "failed", "undefined (2):: works": "passed"}
    assert changes(reply) == NO_CHANGE


def test_shards_that_were_merged_apart(report, tmp_path):
    for name in "ab":
        shard = write(tmp_path / f"in/{name}/junit.xml", suite(f"{name}.test.js", works="pass"))
        report(shard, "--junit", f"{name}.xml")
    wanted = {"a.test.js::works": "passed", "b.test.js::works": "passed"}
    assert ids(report("in", "--json").json) == wanted
    assert ids(report("a.xml", "b.xml", "--json").json) == wanted


def test_shards_in_folders_with_suites_named_by_describe(report, tmp_path):
    write(tmp_path / "in/1/junit.xml", suite("Adding", works="pass", a="pass"))
    write(tmp_path / "in/2/junit.xml", suite("Parsing", works="pass", b="pass"))
    assert set(ids(report("in", "--json").json)) == {
        "Adding::works",
        "Parsing::works",
        "::a",
        "::b",
    }


MODULE = (
    '<testsuite name="{}"><testcase classname="" name="works">'
    '<error message="collection failure"/></testcase></testsuite>'
)


@pytest.mark.parametrize(
    "files",
    [
        {f"{n}.xml": suite("undefined", works="pass") for n in range(2)},
        {f"{n}.xml": suite("a.test.js", works="pass") for n in range(2)},
        {f"{n}.xml": suite(f"unit (rank {n})", works="pass") for n in range(2)},
        {f"{n}.xml": suite(f"suite {n}", classname="t", works="pass") for n in range(2)},
        {f"{n}.xml": MODULE.format(f"host {n}") for n in range(2)},
        {f"{cell}/1.xml": suite(cell, works="pass") for cell in ("linux", "mac")},
        {f"{c}/1.xml": suite("s", f"/{c}/a.test.js", works="pass") for c in ("linux", "mac")},
        {"1.xml": suite("pytest", works="pass") * 2},
    ],
)
def test_repeats_are_one_test(report, tmp_path, files):
    for name, text in files.items():
        write(tmp_path / "in" / name, text, root="")
    for path in ("in", "out/junit.xml"):
        document = report(path, "--json", "--results", "out").json
        assert (document["tests"]["total"], document["runs"]["total"]) == (1, 2)
        assert next(iter(ids(document))) in ("::works", "t::works")


@pytest.mark.parametrize(
    ("before", "now", "wanted"),
    [
        ("passed", ("pass", "pass"), {}),
        ("passed", ("pass", "skip"), {}),
        ("failed", ("pass", "fail"), {}),
        ("passed", ("pass", "fail"), {"newly_failed": ["b.js::works"]}),
        ("passed", ("skip", "skip"), {"newly_skipped": ["a.js::works", "b.js::works"]}),
    ],
)
def test_a_base_that_counted_them_as_one(report, tmp_path, before, now, wanted):
    outcomes = {"skipped": {"": ["other"]}, before: {"": ["works"]}}
    cell = {"name": "", "axes": {}, "packages": {}, "outcomes": outcomes}
    (tmp_path / "base.json").write_text(json.dumps({"version": 1, "cells": [cell]}))
    write(
        tmp_path / "now.xml", suite("a.js", works=now[0], other="skip"), suite("b.js", works=now[1])
    )
    assert changes(report("now.xml", "--json", "--base", "base.json")) == NO_CHANGE | wanted


def test_only_the_namesake_that_went_is_removed(report, tmp_path):
    kept = suite("a.js", works="fail")
    report(write(tmp_path / "base.xml", kept, suite("b.js", works="pass")), "--results", "base")
    reply = report(write(tmp_path / "now.xml", kept), "--json", "--base", "base/report.json")
    assert changes(reply) == NO_CHANGE | {"removed": ["b.js::works"]}
