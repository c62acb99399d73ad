"""Projects, source packages and repositories whose backend is their own, and so needs no index."""

import json
import subprocess

OWN_BACKEND = '[build-system]\nrequires = {}\nbuild-backend = "own"\nbackend-path = ["."]\n'
_BACKEND = """\
from pathlib import Path

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    {first}
    info = Path(folder, "{name}-{version}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text({metadata!r})
    return info.name
"""


def static(name, requires=(), more="", to_build=()):
    """Return the files of a project that lists its requirements."""
    table = f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps([*requires])}\n'
    return {
        "pyproject.toml": OWN_BACKEND.format(json.dumps([*to_build])) + table + more,
        "own.py": "",
    }


def computed(name, requires=(), more="", first="pass", version="1", to_build=()):
    """Return the files of a project that has to be built to tell its requirements."""
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Provides-Extra: dev"]
    metadata = "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires)])
    return {
        "pyproject.toml": OWN_BACKEND.format(json.dumps([*to_build])) + more,
        "own.py": _BACKEND.format(name=name, version=version, metadata=metadata, first=first),
    }


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def write(project, files):
    for name, text in files.items():
        project.write(name, text)


def repository(project, files, name="fork"):
    """Commit these files beside the project, with the tag v1, and return the repository's URL."""
    write(project, inside(f"../{name}", files))
    folder = project.root.parent / name
    for words in ("init -qb main", "add .", "commit -qm one", "tag v1"):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run([*git, *words.split()], cwd=folder, check=True)
    return f"file://{folder}"
