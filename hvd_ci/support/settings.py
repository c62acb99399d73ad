"""Read the machine's own settings: its indexes, proxies, certificates and base image."""

import ast
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from hvd_ci.support import redaction

DEFAULT_BASE = "debian:bookworm-slim"
PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_ADDRESSES = re.compile(r"(?i)_proxy$|^(HVD_CI|PIP|UV|CONDA|DOCKER|CONTAINER)_|^GITHUB_API_URL$")


def base_image() -> str:
    return os.environ.get("HVD_CI_BASE") or DEFAULT_BASE


def _first(*names: str) -> str | None:
    return next((os.environ[name] for name in names if os.environ.get(name)), None)


def _private(url: str | None) -> str | None:
    redaction.learn(url or "")
    return url


def learn_addresses() -> None:
    """Have output hide the tokens in the variables that hold an address."""
    for name, value in os.environ.items():
        if _ADDRESSES.search(name):
            # A proxy or a registry needs no scheme.
            has_login = "://" not in value and re.search(r"@(?!sha256:)", value)
            redaction.learn(f"http://{value}" if has_login else value)


@cache
def _pip_settings() -> dict[str, str]:
    listed = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True, check=False
    )
    pairs = (line.partition("=") for line in listed.stdout.splitlines())
    return {key: ast.literal_eval(value) for key, _, value in pairs if value}


def _pip_setting(name: str) -> str | None:
    settings = _pip_settings()
    return settings.get(f"install.{name}") or settings.get(f"global.{name}")


@cache
def _uv_index() -> str | None:
    import tomli

    folder = Path(_first("XDG_CONFIG_HOME") or Path.home() / ".config")
    try:
        config = tomli.loads((folder / "uv/uv.toml").read_text())
    except (OSError, ValueError):
        return None
    defaults = [index.get("url") for index in config.get("index", []) if index.get("default")]
    url: str | None = defaults[0] if defaults else config.get("index-url")
    return url


def package_index() -> str | None:
    """Return the user's mirror of PyPI. None leaves each client on its default."""
    named = _first("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    return _private(named or _uv_index() or _pip_setting("index-url"))


@cache
def _condarc_alias() -> str | None:
    import yaml

    try:
        condarc = yaml.safe_load(Path(_first("CONDARC") or Path.home() / ".condarc").read_text())
        return str(condarc["channel_alias"])
    except (OSError, yaml.YAMLError, TypeError, KeyError):
        return None


def conda_channel() -> str | None:
    """Return the user's mirror of conda-forge. None leaves the client on its default."""
    alias = _first("CONDA_CHANNEL_ALIAS") or _condarc_alias()
    named = _first("HVD_CI_CONDA_CHANNEL")
    return _private(named or (alias and f"{alias.rstrip('/')}/conda-forge"))


def ca_bundle() -> str | None:
    named = _first("HVD_CI_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT")
    return named or _pip_setting("cert")


def netrc() -> str | None:
    path = Path(_first("NETRC") or Path.home() / ".netrc")
    return str(path) if path.is_file() else None


def mirrors() -> dict[str, str]:
    """Return the variables that name mirrors. They may hold passwords, so pass them as a secret."""
    urls = {"UV_DEFAULT_INDEX": package_index(), "HVD_CI_CONDA_CHANNEL": conda_channel()}
    return {name: value for name, value in urls.items() if value}


def network_environment() -> dict[str, str]:
    """Return the variables that a download needs from this machine, and no others."""
    bundle = ca_bundle()
    files = {"SSL_CERT_FILE": bundle, "REQUESTS_CA_BUNDLE": bundle, "NETRC": netrc()}
    passed_on = (*PROXIES, "TMPDIR", "UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES")
    return {
        **{name: os.environ[name] for name in passed_on if name in os.environ},
        **{name: value for name, value in files.items() if value},
        **mirrors(),
    }
