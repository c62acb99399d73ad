"""Runs a workflow here: its `run:` steps in a real shell, with stand-ins for its `uses:` steps.

Each job gets a fresh checkout and temporary folder, so that only outputs, artifacts and the
cache carry anything from one to the next. The machine is a self-hosted runner that is not Ubuntu.
"""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import yaml
from uv import find_uv_bin

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|==|!|[A-Za-z_][\w.*-]*\(?|\S")
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}


def evaluate(expression, context, failed=False):
    def look_up(path):
        value = context
        for part in path.split("."):
            if part == "*":
                return [item[path.rpartition(".")[2]] for item in value.values()]
            value = value.get(part, "") if isinstance(value, dict) else ""
        return value

    def translate(token):
        is_path = token[0].isalpha() and not token.endswith("(")
        return f"look_up({token!r})" if is_path else _OPERATORS.get(token, token)

    functions = {
        "look_up": look_up,
        "always": lambda: True,
        "cancelled": lambda: False,
        "success": lambda: not failed,
        "fromJSON": json.loads,
        "contains": lambda items, item: item in items,
        "format": str.format,
    }
    return eval(" ".join(map(translate, _TOKEN.findall(expression))), functions)


def expand(value, context):
    if isinstance(value, dict):
        return {key: expand(item, context) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if value.count("${{") == 1 and (whole := _EXPRESSION.fullmatch(value)):
        return evaluate(whole[1], context)
    return _EXPRESSION.sub(lambda found: str(evaluate(found[1], context)), value)


def holds(condition, context, failed):
    condition = _EXPRESSION.sub(r"\1", condition or "success()")
    if not re.search(r"(always|cancelled|success)\(", condition):
        condition = f"success() && ({condition})"
    return bool(evaluate(condition, context, failed))


@dataclass
class JobRun:
    id: str
    runs_on: object
    failed: bool = False
    log: str = ""
    summary: str = ""
    restored: str | None = None


@dataclass
class WorkflowRun:
    text: str
    # Fills a new workspace.
    checkout: object
    folder: Path
    environment: dict
    # github, inputs, vars and secrets.
    context: dict
    # The names of `run:` steps to pass over.
    skip: tuple = ()
    # Called with a job's id: False means that its runner is lost.
    before_job: object = lambda _: True
    # The only jobs to run; empty is all.
    only: tuple = ()
    caches: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    needs: dict = field(default_factory=dict)

    def artifact(self, name):
        return self.folder / "artifacts" / name

    @property
    def results(self):
        """Of `export`, only if it ran."""
        results = {name: job["result"] for name, job in self.needs.items()}
        return {name: it for name, it in results.items() if (name, it) != ("export", "skipped")}

    @property
    def log(self):
        return "\n".join(f"--- {job.id}\n{job.log}" for job in self.jobs.values())

    def run(self):
        workflow = yaml.safe_load(self.text)
        for name, job in workflow["jobs"].items():
            wanted = job.get("needs", [])
            needs = {key: self.needs[key] for key in ([wanted] if wanted == "plan" else wanted)}
            context = {**self.context, "needs": needs}
            self.needs[name] = outcome = {"result": "skipped", "outputs": {}}
            if self.only and name not in self.only:
                continue
            if not holds(
                job.get("if"), context, any(n["result"] != "success" for n in needs.values())
            ):
                continue
            outcome["result"] = "success"
            entries = (
                expand(job["strategy"], context)["matrix"]["include"] if "strategy" in job else [{}]
            )
            assert entries, "GitHub refuses an empty matrix"
            for entry in entries:
                scope = {**context, "matrix": entry, "steps": {}}
                run = JobRun(entry.get("id", name), expand(job["runs-on"], scope))
                self.jobs[run.id] = run
                if self.before_job(run.id):
                    self._job(run, job, workflow["env"], scope)
                else:
                    run.failed = True
                outcome["outputs"] = expand(job.get("outputs", {}), scope)
                if run.failed and not expand(job.get("continue-on-error"), scope):
                    outcome["result"] = "failure"
        return self

    def _job(self, run, job, variables, scope):
        home = self.folder / run.id
        (home / "temp").mkdir(parents=True)
        # Not "github-hosted": the step that clears such a machine's disk must never run here.
        scope["runner"] = {"temp": str(home / "temp"), "environment": "self-hosted"}
        scope["env"] = {
            "HVD_CI_CACHE": str(home / "cache"),
            **self.environment,
            **expand(variables | job.get("env", {}), scope),
            "RUNNER_TEMP": str(home / "temp"),
        }
        for step in job["steps"]:
            if step.get("name") in self.skip or not holds(step.get("if"), scope, run.failed):
                continue
            if "run" in step:
                run.failed |= not self._shell(run, step, scope, home)
            else:
                action = step["uses"].partition("@")[0].removeprefix("actions/")
                given = expand(step.get("with", {}), scope)
                run.failed |= not self._use(run, action, given, home, scope["env"])

    def _shell(self, run, step, scope, home):
        assert "${{" not in step["run"] and "sudo" not in step["run"]
        files = {name: home / name for name in ("OUTPUT", "ENV", "PATH", "STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        variables = scope["env"] | expand(step.get("env", {}), scope)
        variables |= {f"GITHUB_{name}": file for name, file in files.items()}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=home / "workspace", env={name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False,
        )  # fmt: skip
        run.log += done.stdout
        run.summary += files["STEP_SUMMARY"].read_text()
        scope["steps"][step.get("id")] = {"outputs": _pairs(files["OUTPUT"])}
        scope["env"] |= _pairs(files["ENV"])
        for folder in files["PATH"].read_text().splitlines():
            scope["env"]["PATH"] = f"{folder}:{scope['env']['PATH']}"
        return done.returncode == 0

    def _use(self, run, action, given, home, variables):
        match action:
            case "checkout":
                self.checkout(home / "workspace")
            case "upload-artifact":
                self._upload(Path(given["path"]), given)
            case "download-artifact":
                assert "name" in given or given["merge-multiple"]
                pattern = given.get("name") or given["pattern"]
                found = [
                    path for path in self.artifact("").glob("*") if fnmatch(path.name, pattern)
                ]
                for path in found:
                    shutil.copytree(path, given["path"], dirs_exist_ok=True)
                return bool(found) or "pattern" in given
            case "cache/save":
                saved = self.caches[given["key"]] = home / "saved" / given["key"]
                for path in filter(Path.is_dir, map(Path, given["path"].splitlines())):
                    shutil.copytree(path, saved / path.name)
            case "cache/restore":
                prefixes = [given["key"], *given["restore-keys"].splitlines()]
                keys = (k for p in prefixes for k in reversed(self.caches) if k.startswith(p))
                run.restored = next(keys, None)
                for path in map(Path, given["path"].splitlines() if run.restored else ()):
                    if (saved := self.caches[run.restored] / path.name).is_dir():
                        shutil.copytree(saved, path, dirs_exist_ok=True)
            case "setup-python":
                run.log += f"The version '{given['python-version']}' was not found for Debian 12.\n"
                return False
            case _:
                assert action == "astral-sh/setup-uv"
                (home / "tools").mkdir()
                (home / "tools/uv").symlink_to(find_uv_bin())
                variables["PATH"] = f"{home / 'tools'}:{variables['PATH']}"
                # They would come from GitHub.
                variables.setdefault("UV_PYTHON_DOWNLOADS", "never")
        return True

    def _upload(self, source, given):
        root = source if source.is_dir() else source.parent
        for file in filter(Path.is_file, source.rglob("*") if source.is_dir() else [source]):
            inside = file.relative_to(root)
            hidden = any(part.startswith(".") for part in inside.parts)
            assert not re.search(r'[":<>|*?\r\n]', str(inside)), "GitHub refuses this name"
            if given.get("include-hidden-files") or not hidden:
                target = self.artifact(given["name"]) / inside
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)


def _pairs(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def event(name, *, fork=False, inputs=None, variables=None, secrets=None, token="", run_id=1):
    github = {
        "event_name": name, "repository": "team/project", "ref_name": "main", "token": token,
        "run_id": run_id, "run_attempt": 1, "secret_source": "None" if fork else "Actions",
    }  # fmt: skip
    if name == "pull_request":
        head = {"repo": {"full_name": "stranger/project" if fork else "team/project"}}
        github |= {"base_ref": "main", "event": {"pull_request": {"head": head}}}
    return {
        "github": github,
        "inputs": inputs or {},
        "vars": variables or {},
        "secrets": secrets or {},
    }
