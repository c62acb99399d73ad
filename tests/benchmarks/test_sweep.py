import json
from itertools import combinations, product

import pytest
import yaml

from benchmarks.sweep import table, trial
from benchmarks.sweep.cells import CELLS, baselines

BASELINE = {"horovod": "0.25.0", "python": "3.8", "torch": "torch>=1.11"}


def test_the_cover_holds_every_pair_that_was_published():
    def exists(framework, version, python):
        return (framework, python) != ("tensorflow", "3.9")

    plan = yaml.load(CELLS.read_text(), yaml.BaseLoader)
    frameworks = ["tensorflow", "torch", "mxnet"]
    rows = [
        (each["horovod"], each["python"], each["controller"], *(f for f in frameworks if f in each))
        for each in baselines(CELLS, exists)
        if each not in plan["also"]
    ]
    columns = [plan["releases"], plan["pythons"], plan["controllers"], frameworks]
    wanted = {pair for two in combinations(columns, 2) for pair in product(*two)}
    assert wanted - {pair for row in rows for pair in combinations(row, 2)} == {
        ("3.9", "tensorflow")
    }


def judged(tmp_path, code, refused_by=(), message=None):
    cell = {"packages": {"torch": "2.4.1"}, "patches": ["cxx17"]}
    cell["tests"] = {"passed": 33, "skipped": 2}
    problems = [{"message": message}] if message else []
    report = tmp_path / "report.json"
    report.write_text(json.dumps({"cells": [cell], "problems": problems, "failures": []}))
    return trial.judge(BASELINE, list(refused_by), code, report, 1)


@pytest.mark.parametrize(
    ("code", "refused_by", "outcome"),
    [
        (0, [], "green"),
        (1, [], "red"),
        (1, ["rule"], "refused"),
        (0, ["rule"], "refused, but works"),
        # A full disk reproduces no rule's error.
        (3, ["rule"], "red"),
    ],
)
def test_outcomes(tmp_path, code, refused_by, outcome):
    assert judged(tmp_path, code, refused_by).outcome == outcome


def test_the_table_replaces_only_its_own_part_and_shows_what_did_not_run(tmp_path):
    page = tmp_path / "cells.md"
    page.write_text(f"Before\n{table.START}\nold\n{table.END}\nAfter\n")
    refused = judged(tmp_path, 1, ["rule"], "compiling failed\n/home/me/src/a.cc:1: error: a|b")
    tried = [(BASELINE, judged(tmp_path, 0)), (BASELINE, refused), (BASELINE, None)]

    table.write(page, tried)

    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("Before", "After")
    assert "old" not in lines
    start = "| 0.25.0 | 3.8 | gloo | torch"
    assert [line for line in lines if line.startswith(start)] == [
        f"{start} 2.4.1, from `torch>=1.11` | cxx17 | 33 passed, 2 skipped |",
        f"{start} torch>=1.11 |  | **not run** |",
        f"{start} 2.4.1, from `torch>=1.11` | `rule` | `a.cc:1: error: a\\|b` |",
    ]
