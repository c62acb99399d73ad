"""The workflow's steps that prepare a runner, with real uv, Python, Docker and a registry."""

import ensurepip
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import yaml

from hvd_ci.ci.workflow import starter_workflow
from tests.ci.actions_runner import WorkflowRun, event
from tests.registry_server import PASSWORD, USER

# Keeps a password as a desktop's keyring does, outside DOCKER_CONFIG.
KEYRING = """#!/bin/bash
case $1 in
  store) cat >> "$HOME/keyring" ;;
  list) echo '{}' ;;
  get) echo "credentials not found in native keychain"; exit 1 ;;
esac
"""


def run_job(folder, environment, script, skip=(), **context):
    """The job `plan`, with `script` in the place of its own work."""
    workflow = yaml.safe_load(starter_workflow())
    (step,) = (step for step in workflow["jobs"]["plan"]["steps"] if step.get("id") == "plan")
    step["run"] = script

    def checkout(workspace):
        workspace.mkdir()
        (workspace / ".python-version").write_text("3.7")
        (workspace / "uv.toml").write_text('required-version = "==0.1"')

    text, context = yaml.safe_dump(workflow, sort_keys=False), event("schedule", **context)
    run = WorkflowRun(text, checkout, folder / "run", environment, context, skip, only=("plan",))
    return run.run().jobs["plan"]


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def bare_machine(tmp_path):
    """As Debian without python3-venv: no `python`, pip or ensurepip, and no apt or sudo."""
    library = Path(sysconfig.get_path("stdlib"))
    (copy := tmp_path / "usr" / library.parent.name / library.name).mkdir(parents=True)
    for entry in library.iterdir():
        if entry.name not in ("ensurepip", "site-packages"):
            (copy / entry.name).symlink_to(entry)
    (programs := tmp_path / "usr/bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), programs / "python3")
    for name in ("bash", "rm"):
        (programs / name).symlink_to(shutil.which(name))

    (index := tmp_path / "index").mkdir()
    bundled = sysconfig.get_config_var("WHEEL_PKG_DIR") or Path(ensurepip.__file__).parent
    shutil.copy(next(Path(bundled).rglob("pip-*.whl")), index)
    with zipfile.ZipFile(index / "tool-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool.py", "print('installed')")
        wheel.writestr("tool-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tool\nVersion: 1")
        wheel.writestr("tool-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tool-1.dist-info/RECORD", "")
    return {
        "PATH": programs, "HOME": tmp_path, "UV_OFFLINE": 1, "UV_FIND_LINKS": index,
        "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index,
    }  # fmt: skip


def test_a_python_with_no_pip_or_venv_is_enough(tmp_path, bare_machine):
    script = 'python -m tool; python -m ensurepip --version || echo "on $HVD_CI_ENGINE"'
    variables = {"HVD_CI_REQUIREMENT": "tool", "HVD_CI_ENGINE": "docker"}
    machine = bare_machine | {"HVD_CI_ENGINE": "podman"}
    job = run_job(tmp_path, machine, script, variables=variables)
    assert not job.failed, job.log
    assert "installed\n" in job.log and "on podman\n" in job.log


def test_an_engine_with_no_containers_is_refused(tmp_path, bare_machine):
    machine = bare_machine | {"HVD_CI_ENGINE": "host"}
    job = run_job(tmp_path, machine, "", variables={"HVD_CI_REQUIREMENT": "tool"})
    assert job.failed and "to docker or podman" in job.log


@pytest.fixture
def machine(tmp_path):
    """A runner's own variables: none says where the engine or its settings are."""
    for name in ("keyring", "secretservice", "pass"):
        program(tmp_path / f"bin/docker-credential-{name}", KEYRING)
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(tmp_path), "PYTHONPATH": Path(__file__).parents[2]}


def log_in(folder, machine, registry, script):
    variables = {"HVD_CI_REGISTRY_USER": USER, "HVD_CI_IMAGE": f"{registry.host}/cells"}
    job = run_job(
        folder, machine, script, ("Install hvd-ci",),
        variables=variables, secrets={"HVD_CI_REGISTRY_PASSWORD": PASSWORD},
    )  # fmt: skip
    assert not (folder / "keyring").exists() and not (folder / "run/plan/temp/docker").exists()
    return job


ASK_THE_REGISTRY = """python -c "
from hvd_ci.registry.client import remote_digest
print('digest', remote_digest('$HVD_CI_IMAGE:1'))"
"""


@pytest.mark.engine
@pytest.mark.parametrize("keyring", ["credsStore", "credHelpers", "found by Docker"])
def test_the_context_and_plugins_stay_and_the_password_goes(
    tmp_path, machine, private_registry, keyring
):
    def docker(*arguments, **options):
        return subprocess.check_output(["docker", *arguments], text=True, **options).strip()

    address = docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
    docker("context", "create", "ours", "--docker", f"host={address}", env=machine)
    docker("context", "use", "ours", env=machine)
    about = json.dumps({"SchemaVersion": "0.1.0", "Vendor": "plugin of ours"})
    program(tmp_path / ".docker/cli-plugins/docker-ours", f"#!/bin/bash\necho '{about}'\n")
    file = tmp_path / ".docker/config.json"
    settings = json.loads(file.read_text())
    if keyring == "credsStore":
        settings |= {keyring: "keyring", "auths": {private_registry.host: {}, "example.com": {}}}
    elif keyring == "credHelpers":
        settings[keyring] = {private_registry.host: "keyring", "example.com": "keyring"}
    file.write_text(json.dumps(settings))
    digest = private_registry.put(f"{private_registry.host}/cells:1")

    script = f"""
        docker info --format 'client {{{{.ID}}}}'
        python -c "import docker; print('library', docker.from_env().info()['ID'])"
        docker ours
        cp "$DOCKER_CONFIG/config.json" "$HOME/seen.json"
        {ASK_THE_REGISTRY}
        echo "the end"; false
    """
    log = log_in(tmp_path, machine, private_registry, script).log
    engine = docker("info", "--format", "{{.ID}}")
    for text in (f"client {engine}", f"library {engine}", "plugin of ours", digest, "the end"):
        assert text in log, log
    seen = json.loads((tmp_path / "seen.json").read_text())
    others = None if keyring == "found by Docker" else {"example.com": "keyring"}
    assert (seen["currentContext"], seen.get("credHelpers")) == ("ours", others)
    assert json.loads(file.read_text()) == settings
    assert (tmp_path / ".docker/cli-plugins/docker-ours").exists()
