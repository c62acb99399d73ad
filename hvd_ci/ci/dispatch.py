"""Start the GitHub workflow, find its run, and follow it to its verdict."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hvd_ci.ci.artifacts import fetch_results
from hvd_ci.ci.github import GitHub, OutcomeUnknown
from hvd_ci.guest.retry import retried
from hvd_ci.results import ownership
from hvd_ci.support import progress
from hvd_ci.support.errors import BadInput, Unavailable

POLL_SECONDS = 10
_SEARCHES = 12
_RECENT_RUNS = 300


@dataclass(frozen=True)
class FinishedRun:
    run: int
    url: str
    conclusion: str
    results: str | None


def start(github: GitHub, workflow: str, ref: str | None, inputs: Mapping[str, str]) -> int:
    """Start one run, and return its id. With no `ref` it is on the default branch."""
    marker = uuid.uuid4().hex[:12]
    path = f"/actions/workflows/{quote(workflow, safe='')}"
    ref = ref or github.get("")["default_branch"]
    body = {"ref": ref, "inputs": {**inputs, "request": marker}}
    unanswered = None
    try:
        reply = _post_dispatch(github, f"{path}/dispatches", body)
    except OutcomeUnknown as error:
        progress.step("github", f"{error.message}; looking whether the run started")
        reply, unanswered = {}, error
    progress.step("github", f"asked for {workflow} on {github.clean(ref)}")
    if "workflow_run_id" in reply:
        return int(reply["workflow_run_id"])
    for _ in range(_SEARCHES):
        time.sleep(POLL_SECONDS / 2)
        runs = github.pages(f"{path}/runs", "workflow_runs", event="workflow_dispatch")
        for run in islice(runs, _RECENT_RUNS):
            if f"[{marker}]" in run["display_title"]:
                return int(run["id"])
    raise unanswered or Unavailable(
        f"GitHub took the request, but shows no run with [{marker}] in its title",
        "Look in the Actions tab, and follow it with --run ID. "
        "The workflow's `run-name` must hold its `request` input.",
    )


def _post_dispatch(github: GitHub, path: str, body: dict[str, Any]) -> dict[str, Any]:
    try:
        return github.post(path, {**body, "return_run_details": True})
    except BadInput as error:
        # An older Enterprise server refuses keys that it does not know.
        if "return_run_details" not in error.message:
            raise
        return github.post(path, body)


def join_words(values: tuple[str, ...]) -> str:
    for value in values:
        if len(value.split()) != 1:
            raise BadInput(f"{value!r} must be one word: the workflow splits its inputs at spaces")
    return " ".join(values)


def follow(github: GitHub, run_id: int, results: Path) -> FinishedRun:
    """Wait for a run to end, and download its results."""
    try:
        run = _wait(github, run_id)
        fetched = fetch_results(github, run_id, results)
    except (KeyboardInterrupt, Unavailable):
        progress.say(f"The run is unaffected. To follow it again: hvd-ci dispatch --run {run_id}")
        raise
    if fetched:
        ownership.ignore_in_git(results)
    else:
        progress.warn("the run left no results, or they have expired")
    url, conclusion = github.clean(run["html_url"]), github.clean(run["conclusion"])
    return FinishedRun(run_id, url, conclusion, str(results) if fetched else None)


def _wait(github: GitHub, run_id: int) -> dict[str, Any]:
    path = f"/actions/runs/{run_id}"
    # A run that has just been made can be "not found" for a moment.
    run = retried(lambda: github.get(path), lambda error: isinstance(error, BadInput), attempts=4)
    progress.step("github", github.clean(run["html_url"]))
    last_states: dict[int, str] = {}
    while True:
        jobs = list(github.pages(f"{path}/jobs", "jobs"))
        ended = sum(job["status"] == "completed" for job in jobs)
        for job in jobs:
            state = job["conclusion"] or job["status"].replace("_", " ")
            if last_states.get(job["id"]) != state:
                last_states[job["id"]] = state
                where = f" {job['html_url']}" if state == "failure" else ""
                text = f"{state} ({ended} of {len(jobs)} jobs ended){where}"
                progress.step(github.clean(job["name"]), github.clean(text))
        if run["status"] == "completed":
            return run
        time.sleep(POLL_SECONDS)
        run = github.get(path)
