"""Log in to the registry for one command, and leave the runner's own settings as they are."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hvd_ci.ci.actions import context
from hvd_ci.registry.client import has_registry, podman_auth_files
from hvd_ci.support import web
from hvd_ci.support.errors import BadInput, Unavailable


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set variables of this process for the block."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def logged_in(engine: str) -> Iterator[None]:
    # Taken out, so that no program of the job inherits it.
    password = os.environ.pop("HVD_CI_REGISTRY_PASSWORD", "")
    user, image = os.environ.get("HVD_CI_REGISTRY_USER"), os.environ.get("HVD_CI_IMAGE", "")
    if not user or not password:  # A fork has no secrets.
        yield
        return
    if not has_registry(image):
        raise BadInput(
            "HVD_CI_REGISTRY_USER is set, but HVD_CI_IMAGE names no registry to log in to",
            "Set that repository variable to REGISTRY/REPOSITORY.",
        )
    registry = image.partition("/")[0]
    # If this process is killed, the runner empties that folder after the job.
    with tempfile.TemporaryDirectory(prefix="login-", dir=context.folder("")) as name:
        file = _private_settings(Path(name), engine, registry)
        with variables({"DOCKER_CONFIG": name, "REGISTRY_AUTH_FILE": str(file)}):
            _log_in(engine, registry, user, password)
            yield


def _private_settings(folder: Path, engine: str, registry: str) -> Path:
    """Give `folder` the runner's context, plugins and settings. Return its file of logins."""
    theirs = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker").absolute()
    for path in theirs.glob("*"):
        if path.name != "config.json":
            (folder / path.name).symlink_to(path)
    settings = _read([*(podman_auth_files() if engine == "podman" else ()), theirs / "config.json"])
    logins, helpers = settings.get("auths") or {}, settings.get("credHelpers") or {}
    # A credential helper would outlast the job, so it serves only the other registries.
    if store := settings.pop("credsStore", None):
        helpers = dict.fromkeys(logins, store) | helpers
    ours = {registry, f"index.{registry}"}
    helpers = {name: it for name, it in helpers.items() if ours.isdisjoint(name.split("/"))}
    # With no entry at all, Docker would look for a helper by itself.
    settings |= {"auths": logins or {"none.invalid": {}}, "credHelpers": helpers}
    file = folder / "config.json"
    file.write_text(json.dumps(settings), encoding="utf-8")
    return file


def _read(files: list[Path]) -> dict[str, Any]:
    """Return the settings in the first file that can be read."""
    for file in files:
        try:
            return dict(json.loads(file.read_bytes().strip() or "{}"))
        except OSError:
            continue
        except (ValueError, TypeError):
            raise BadInput(f"{file} is not a JSON object", "Mend or remove it.") from None
    return {}


def _log_in(engine: str, registry: str, user: str, password: str) -> None:
    # As Docker and hvd-ci do, expect no TLS on loopback.
    plain = engine == "podman" and web.is_loopback(f"http://{registry}")
    command = [engine, "login", f"--username={user}", "--password-stdin"]
    command += [*(["--tls-verify=false"] if plain else []), "--", registry]
    done = subprocess.run(command, input=password.encode(), capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").replace(password, "***").strip()
        raise Unavailable(
            f"cannot log in to {registry} as {user}: {said}",
            "Check the variable HVD_CI_REGISTRY_USER and the secret HVD_CI_REGISTRY_PASSWORD.",
        )
