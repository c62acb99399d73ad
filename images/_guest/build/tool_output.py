from __future__ import annotations
import posixpath
import re
import subprocess
from pathlib import Path
from typing import Mapping, Sequence
_MISSING = re.compile(
    r"No such file|No module named|[Cc]annot (find|open)|[Cc]ould not find|not exist"
    r"|not an existing|does not (appear to )?contain|missing and no known rule|By not providing"
)
_NEARBY_LINES = 3
_EXCEPTION = re.compile(r"^\s*((?:[\w.]*(?:Error|Exception)\b|error(?::| in )).*)", re.MULTILINE)
def watch(argv: Sequence[str | Path], cwd: Path, env: Mapping[str, str]) -> tuple[int, str]:
    lines = []
    words = [str(word) for word in argv]
    with subprocess.Popen(
        words, cwd=str(cwd), env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        for raw in child.stdout or ():
            lines.append(raw.decode(errors="replace"))
            print(lines[-1], end="", flush=True)
    code = child.returncode
    return (code if code >= 0 else 128 - code), "".join(lines)
def _is_module(name: str, path: str) -> bool:
    stem = name.replace(".", "/")
    return path in (f"{stem}.py", f"{stem}/__init__.py")
def _is_file(name: str, path: str) -> bool:
    folder, file = posixpath.split(path)
    if file == "CMakeLists.txt" and folder:
        return f"/{name}".endswith((f"/{path}", f"/{folder}"))
    return f"/{name}".endswith(f"/{path}") or path.endswith(f"/{name}")
def missed_file(output: str, left_out: Sequence[str]) -> str | None:
    lines = [line for line in output.splitlines() if line.strip() and "warning:" not in line]
    for at in (at for at, line in enumerate(lines) if _MISSING.search(line)):
        near = [lines[at], *lines[max(0, at - _NEARBY_LINES) : at + _NEARBY_LINES]]
        for word in re.findall(r"[\w./+-]+(?::\d+)?", "\n".join(near)):
            name = posixpath.normpath(word.rstrip(".")).replace("../", "")
            module = "No module named" in lines[at]
            for path in sorted(left_out, key=len):
                if _is_module(name, path) if module else _is_file(name, path):
                    return path
    return None
def what_failed(output: str) -> str:
    lines = re.findall(r'File "(?:<string>|(?:[^"]*/)?setup\.py)", line (\d+)', output)
    errors = [
        text for text in _EXCEPTION.findall(output) if not re.match("error: Failed to b", text)
    ]
    where = f"setup.py:{lines[-1]}" if lines else "setup.py"
    return f"{where}: {errors[-1].strip() if errors else 'it ended with an error'}"
