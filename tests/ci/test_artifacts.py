import json
import shutil
from types import SimpleNamespace

import pytest

from hvd_ci.ci.artifacts import fetch_base
from hvd_ci.ci.repository import client_for
from hvd_ci.support.errors import BadInput, Unavailable
from tests.ci.github_server import error, zipped


def results(mark, **facts):
    report = json.dumps({"version": 1, "ok": False, "reasons": [], "cells": [], **facts})
    return zipped({"test-1/cells/a/cell.json": "{}", "mark": mark, "report.json": report})


@pytest.fixture
def fetch(github, tmp_path):
    client = client_for(api_url=github.url)
    return lambda wanted: fetch_base(client, "hvd-ci.yml", str(wanted), tmp_path / "base")


def test_the_base_is_the_branchs_last_whole_run(github, fetch, tmp_path):
    github.add_run(archive=results("older"))
    github.add_run(archive=results("right"), conclusion="failure")
    github.add_run(archive=zipped({"report.json": "every job died"}))
    github.add_run(archive=results("filtered", whole=False))
    github.add_run(archive=results("new skips", skip_gate_failed=True), conclusion="failure")
    github.add_run(archive=results("expired"), expired=True)
    github.add_run(archive=results("cancelled"), conclusion="cancelled")
    github.add_run(archive=results("running"), polls_left=9)
    github.add_run(archive=results("a fork's main"), event="pull_request")
    github.add_run(archive=results("a few cells"), event="workflow_dispatch")
    github.add_run(archive=results("elsewhere"), head_branch="topic")
    fetch("main")
    assert (tmp_path / "base/mark").read_text() == "right"


@pytest.mark.parametrize("events", [("schedule", "push"), ("push", "schedule")])
def test_the_newer_of_a_push_and_a_scheduled_run_is_the_base(github, fetch, tmp_path, events):
    for event in events:
        github.add_run(archive=results(event), event=event)
    fetch("main")
    assert (tmp_path / "base/mark").read_text() == events[-1]


def test_a_branch_may_have_no_base_but_a_named_run_must(github, fetch, tmp_path, capsys):
    fetch("main")
    github.faults = [("/runs", error(403, "no"))]
    fetch("main")
    assert capsys.readouterr().err.count("nothing to compare with on main") == 2
    with pytest.raises(BadInput, match="expired"):
        fetch(github.add_run(archive=results("gone"), expired=True))
    assert not (tmp_path / "base").exists()


def test_results_that_would_fill_the_disk_are_refused(github, fetch, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(Unavailable, match="free disk"):
        fetch(github.add_run(archive=results("0" * 10**6)))
