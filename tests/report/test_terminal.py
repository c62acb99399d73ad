import re
import sys

import pytest


@pytest.mark.parametrize("width", [80, 120])
def test_it_fits_except_for_what_is_copied(report, eventful, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = report(*eventful).out.splitlines()
    too_long = {line.split()[0] for line in lines if len(line) > width}
    assert too_long <= {"rerun", "log"}
    assert len(lines) < 70


def test_long_names_become_differences(report, eventful):
    words = report(*eventful).words
    assert "FAIL openmpi, torch 2.1.2 13 - 1" in words
    assert "allow tensorflow 2.19.0, no keras - - - build failed" in words
    assert "in [torch 2.1.2] collectives test_it.py, rank 1 also [openmpi, torch 2.1.2]" in words


@pytest.mark.parametrize(
    ("terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour(report, now, monkeypatch, terminal, no_color, coloured):
    now.cell().unit({"a": "pass"})
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b" in report(now).out) is coloured


def test_many_failures_stay_short(report, now):
    now.cell().unit({f"same-{n}": "fail:alike" for n in range(500)})
    now.cell(torch="2.1.2").unit({f"test-{n}": f"fail:{n}" for n in range(500)})
    reply = report(now)
    assert len(reply.out.splitlines()) < 100
    assert "FAILED: 1,000 tests failed" in reply.out


def test_an_old_pytests_traceback_is_cut_to_its_error(report, now):
    now.cell().unit({"a": "fail:self = <T>\n\n>   assert 1 == 2\nE   AssertionError: no\n\nt.py:3"})
    assert "why    AssertionError: no\n" in report(now).out


@pytest.mark.parametrize("names", [["a"], ["test-cpu-gloo-py3_8-torch1_8_1"], ["a", "b" * 100]])
def test_each_figure_ends_where_its_title_does(report, now, names):
    for name in names:
        now.cell(name).unit({f"test-{n}": "pass" for n in range(33)})
    lines = report(now).out.splitlines()
    table = [line for line in lines if line.endswith("skipped  failed") or line.startswith(" ok")]

    ends = [[word.end() for word in re.finditer(r"\S+", line)][-3:] for line in table]
    assert ends == [ends[0]] * (len(names) + 1)


def test_a_failure_names_its_other_suites_in_the_same_cell(report, now):
    cell = now.cell("one")
    for suite in ("unit on 1 rank", "unit on 2 ranks"):
        cell.unit({"a": "fail"}, suite=suite, file="")
    assert "in [one] unit on 1 rank, all ranks also unit on 2 ranks" in report(now).words
