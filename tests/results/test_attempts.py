import pytest


@pytest.mark.parametrize(
    ("attempts", "outcomes", "runs", "flaky"),
    [
        pytest.param(
            [[{"a": "pass", "b": "pass"}, {"a": "fail", "b": "pass"}], {"a": "pass"}],
            {"passed": ["a", "b"]}, 4, ["a"], id="rank 1 failed, then passed",
        ),
        pytest.param(
            [{"a": "error"}, [{"a": "pass"}, {"a": "fail"}]],
            {"failed": ["a"]}, 2, [], id="a pass on one rank hides nothing",
        ),
        pytest.param(
            [[{"a": "pass", "b": "error"}, {"a": "pass"}], {"c": "pass"}],
            {"passed": ["a", "c"], "error": ["b"]}, 5, [], id="a relaunch after a crash",
        ),
        pytest.param(
            [{"a": "fail"}, {"a": "skip"}], {"failed": ["a"]}, 2, [], id="a skip is no pass"
        ),
        pytest.param(
            [*[{"a": "fail"}] * 9, {"a": "pass"}], {"passed": ["a"]}, 2, ["a"], id="ten attempts"
        ),
    ],
)  # fmt: skip
def test_the_last_attempt_counts_unless_it_only_skips_a_failure(
    report, now, attempts, outcomes, runs, flaky
):
    now.cell().unit(*attempts)
    reply = report(now, "--json")
    found = reply.json["cells"][0]["outcomes"]
    assert {outcome: sorted(tests["t"]) for outcome, tests in found.items()} == outcomes
    assert reply.json["runs"]["total"] == runs
    assert [test["name"] for test in reply.json["flaky"]] == flaky
    assert reply.code == ("failed" in outcomes or "error" in outcomes or "passed" not in outcomes)


def test_a_test_that_is_flaky_in_two_cells_is_one_entry(report, now):
    cells = [now.cell(torch=torch).unit({"a": "fail"}, {"a": "pass"}) for torch in ("2.0", "2.1")]
    (entry,) = report(now, "--json").json["flaky"]
    assert entry["cells"] == [cell.name for cell in cells]


def test_another_units_pass_is_no_retry(report, now):
    now.cell().unit({"a": "fail"}, launcher="gloo").unit({"a": "pass"}, launcher="mpi")
    reply = report(now, "--json")
    assert (reply.code, reply.json["flaky"]) == (1, [])


@pytest.mark.parametrize(
    ("message", "fields", "flaky"),
    [
        pytest.param("its turn never came", {"not_run": {1: ["t::a"]}}, [], id="by the record"),
        pytest.param("not run: a test's own words", {"not_run": {}}, ["a"], id="not by its text"),
        pytest.param("not run: the launch died", {}, [], id="an earlier release"),
    ],
)
def test_a_test_whose_turn_never_came_is_not_flaky(report, now, message, fields, flaky):
    now.cell().unit({"a": f"error:{message}"}, {"a": "pass"}, **fields)
    assert [test["name"] for test in report(now, "--json").json["flaky"]] == flaky


@pytest.mark.parametrize("other_rank", ["skip:not run: no GPU", "error:not run: no GPU"])
def test_in_an_old_record_one_ranks_words_hide_no_failure_of_another(report, now, other_rank):
    now.cell().unit([{"a": other_rank}, {"a": "fail:wrong sum"}], {"a": "skip", "b": "pass"})
    reply = report(now, "--json")
    assert (reply.code, reply.json["reasons"]) == (1, ["1 test failed"])


def test_a_retry_that_never_reached_a_test_leaves_its_failure(report, now):
    now.cell().unit({"a": "fail:wrong sum"}, {"a": "error:never came"}, not_run={2: ["t::a"]})
    (failure,) = report(now, "--json").json["failures"]
    assert failure["occurrences"][0]["message"] == "wrong sum"


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"none_called": True, "not_run": {}}, id="by the record"),
        pytest.param({"reason": "pytest called none of its tests"}, id="an earlier release"),
    ],
)
def test_a_skipped_file_does_not_excuse_a_suite_in_which_no_test_is_called(report, now, fields):
    empty = {"status": "not-run", "allowed": True, "empty_in": {"name": "unit", "units": 2}}
    cell = now.cell().unit({"a": "pass"}, suite="other")
    cell.unit({"b": "skip"}, file="test_b.py", status="skipped")
    cell.unit({"c": "skip"}, file="test_c.py", **empty, **fields)
    assert report(now, "--json").json["reasons"] == ["1 unit failed"]
