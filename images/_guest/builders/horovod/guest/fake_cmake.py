from __future__ import annotations
import hashlib
import json
import os
import re
import shutil
import sys
from pathlib import Path, PurePosixPath
from typing import Any
from . import parts
OUTPUT = re.compile(r"-D(CMAKE_LIBRARY_OUTPUT_DIRECTORY\w*)(?::\w+)?=(.*)")
def read_calls(folder: Path) -> list[dict[str, Any]]:
    log = folder / "calls.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
def _native(tree: Path, copy_to: str | None) -> str:
    digest = hashlib.sha256()
    for relative in parts.files_in(tree):
        if not relative.startswith("build/") and parts.is_native(PurePosixPath(relative)):
            path = tree / relative
            digest.update(os.fsencode(relative) + hashlib.sha256(path.read_bytes()).digest())
            if copy_to:
                Path(copy_to, relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, Path(copy_to, relative))
    return digest.hexdigest()
def _joined(words: list[str]) -> list[str]:
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in ("-D", "-U", "-G", "-B", "-C", "-S", "--toolchain"):
            joined[-1] += f"={word}" if joined[-1].startswith("--") else word
        else:
            joined.append(word)
    return joined
def _configure(words: list[str], job: dict[str, Any]) -> dict[str, Any]:
    source = objects = str(Path.cwd())
    arguments = []
    for word in _joined(words):
        if word.startswith("-B"):
            objects = os.path.realpath(word[2:])
        elif word.startswith("-S") or not word.startswith("-"):
            source = os.path.realpath(word[2:] if word.startswith("-S") else word)
        else:
            arguments.append(word)
    return {
        "objects": objects,
        "source": source,
        "arguments": arguments,
        "env": dict(os.environ),
        "native": _native(Path(job["tree"]), job["copy_to"]),
    }
def _hand_over(library: Path, configured: dict[str, Any]) -> None:
    for output in filter(None, map(OUTPUT.fullmatch, configured["arguments"])):
        for path in filter(Path.is_file, library.rglob("*")):
            target = Path(configured["objects"], output[2], path.relative_to(library))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
def main(arguments: list[str]) -> int:
    folder, words = Path(arguments[0]), arguments[1:]
    job = json.loads((folder / "job.json").read_text())
    if words == ["--version"]:
        print(f"cmake version {job['version']}")
        return 0
    if words[:1] == ["--build"] and words[1:]:
        objects = os.path.realpath(words[1])
        configured = [call for call in read_calls(folder) if call.get("objects") == objects]
        if not configured:
            sys.exit(f"Error: CMake has not configured {words[1]}")
        if job["library"]:
            _hand_over(Path(job["library"]), configured[-1])
        call: dict[str, Any] = {"build": words[2:]}
    elif not words or words[0] in ("-E", "-P", "--install", "--preset", "--workflow"):
        sys.exit(f"Error: hvd-ci cannot follow `cmake {' '.join(words)}`")
    else:
        call = _configure(words, job)
    with (folder / "calls.jsonl").open("a") as log:
        print(json.dumps(call), file=log)
    return 0
