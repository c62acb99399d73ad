"""Run a workflow under act, on this machine, with servers on loopback and nothing from GitHub.

act copies the clone in the place of actions/checkout. stand_ins/ has the other actions.
"""

import io
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

from tests.ci.github_server import REPOSITORY, TOKEN

STAND_INS = Path(__file__).with_name("stand_ins")
# The workflow clears the disk of GitHub's machines, and must never clear this one.
NO_SUDO = "#!/bin/sh\necho 'no sudo in tests' >&2; exit 1\n"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; see .ci/run")


def install_clients(folder):
    """Install the libraries of GitHub's own actions, and return their folder."""
    shutil.copy(STAND_INS / "package.json", folder)
    options = ("--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
    subprocess.run([program("npm"), "install", *options], cwd=folder, check=True)
    return folder / "node_modules"


def pull_request(source=REPOSITORY):
    head = {"ref": "topic", "repo": source and {"full_name": source}}
    return {"number": 7, "pull_request": {"number": 7, "head": head, "base": {"ref": "main"}}}


@dataclass
class Run:
    passed: bool
    # By the job's key in the workflow. A job that was skipped is in neither.
    results: dict
    logs: dict
    output: str
    folder: Path

    def archive(self, name):
        (file,) = self.folder.rglob(f"{name}/{name}.zip")
        return file.read_bytes()

    def artifact(self, name):
        return zipfile.Path(io.BytesIO(self.archive(name)))

    @property
    def report(self):
        return json.loads((self.artifact("report") / "report.json").read_text())


class Act:
    def __init__(self, folder, api_url, clients=None):
        self.folder, self._numbers = folder, count(1)
        (programs := folder / "bin").mkdir(parents=True)
        (programs / "uv").symlink_to(find_uv_bin())
        (programs / "uvx").symlink_to(Path(find_uv_bin()).with_name("uvx"))
        (programs / "sudo").write_text(NO_SUDO)
        (programs / "sudo").chmod(0o755)
        self.cache = folder / "cache"
        carried = (str(self.cache / name) for name in ("extensions", "ccache", "passes"))
        self.env = {
            "ACT_DISABLE_VERSION_CHECK": "1",
            "PATH": f"{programs}:{os.environ['PATH']}",
            "NODE_PATH": str(clients),
            "UV_PYTHON_DOWNLOADS": "never",
            "HVD_CI_CACHE": str(self.cache),
            "FORGET_LAST_JOB": shlex.join(["rm", "-rf", *carried]),
        }
        self._github = {"GITHUB_API_URL": api_url, "GITHUB_REPOSITORY": REPOSITORY}

    def run(self, clone, event, payload=None, variables=None, secrets=None, labels=()):
        number = next(self._numbers)
        (folder := self.folder / f"run-{number}").mkdir()
        payload = {"repository": {"default_branch": "main"}, **(payload or {})}
        (folder / "event.json").write_text(json.dumps(payload))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        settings = {
            "platform": dict.fromkeys(("ubuntu-latest", *labels), "-self-hosted"),
            "local-repository": self._stand_ins(clone),
            "env": {**self._github, "GITHUB_RUN_ID": number},
            "var": variables or {},
            "secret": {"GITHUB_TOKEN": TOKEN, **(secrets or {})},
        }
        command = [
            program("act"), event, "--json", "--concurrent-jobs=1",
            f"--eventpath={folder / 'event.json'}",
            "--container-daemon-socket=-", "--action-offline-mode",
            f"--action-cache-path={self.folder / 'act'}",
            "--artifact-server-addr=127.0.0.1", f"--artifact-server-port={port}",
            f"--artifact-server-path={folder}",
            "--cache-server-addr=127.0.0.1", f"--cache-server-path={self.folder / 'caches'}",
            *(f"--{flag}={k}={v}" for flag, pairs in settings.items() for k, v in pairs.items()),
        ]  # fmt: skip
        env = {name: value for name, value in os.environ.items() if not _OURS.match(name)}
        done = subprocess.run(
            command, cwd=clone, env=env | self.env, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False,
        )  # fmt: skip
        (folder / "act.log").write_text(done.stdout)
        return _read(done, folder)

    def _stand_ins(self, clone):
        """Write a local repository for each action. act would clone any other from GitHub."""
        repositories = {}
        for step in _steps_with_actions(clone):
            path, _, ref = step["uses"].partition("@")
            owner, name, *inside = path.split("/")
            if path == "actions/checkout" and not {"ref", "repository"} & {*step.get("with", ())}:
                continue
            root = repositories[f"{owner}/{name}@{ref}"] = self.folder / "actions" / name
            (folder := root.joinpath(*inside)).mkdir(parents=True, exist_ok=True)
            shutil.copy(STAND_INS / f"{'-'.join((name, *inside))}.js", folder / "main.js")
            action = {"name": path, "runs": {"using": "node20", "main": "main.js"}}
            (folder / "action.yml").write_text(yaml.safe_dump(action))
        return repositories


def _steps_with_actions(clone):
    for file in clone.glob(".github/workflows/*"):
        for job in yaml.safe_load(file.read_text())["jobs"].values():
            yield from (step for step in job["steps"] if "uses" in step)


# A job installs its own hvd-ci, and these tests may run in a workflow themselves.
_OURS = re.compile(r"PYTHONPATH|GITHUB_|GH_|RUNNER_|ACTIONS_|HVD_CI_ENGINE")


def _read(done, folder):
    results, logs, lines = {}, defaultdict(str), []
    for line in done.stdout.splitlines():
        entry = json.loads(line) if line.startswith("{") else {"msg": line}
        job, message = entry.get("jobID"), entry["msg"].rstrip("\n")
        if message.startswith("LocalRepositoryCache"):
            continue
        lines.append(f"{job}: {message}")
        if (result := entry.get("jobResult")) == "skipped":
            continue
        logs[job] += f"{message}\n"
        if result and results.get(job) != "failure":
            results[job] = result
    return Run(done.returncode == 0, results, dict(logs), "\n".join(lines), folder)
