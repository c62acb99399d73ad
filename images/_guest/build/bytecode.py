from __future__ import annotations
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from .common import ON_HOST, PYTHON, ROOT, downloads, end_unless_zero, say
_SHARING_CODE = """\
import fcntl, hashlib, importlib.machinery, marshal, sys
def share(folder, loader=importlib.machinery.SourceFileLoader):
    compiled = loader.source_to_code
    def source_to_code(self, text, *more, **named):
        if not isinstance(text, bytes):
            return compiled(self, text, *more, **named)
        key = hashlib.sha256(ascii((sys.version, more, named)).encode() + text).hexdigest()
        with open(folder + "/" + key, "a+b") as kept:
            fcntl.flock(kept, fcntl.LOCK_EX)
            kept.seek(0)
            try:
                return marshal.loads(kept.read())
            except (EOFError, TypeError, ValueError):
                code = compiled(self, text, *more, **named)
                kept.truncate(0)
                kept.write(marshal.dumps(code))
                return code
    loader.source_to_code = source_to_code
share(sys.argv.pop())
"""
_PIP = ["-m", "pip", "install", "--no-index", "--no-cache-dir", "pip"]
def _python(arguments: list[str]) -> subprocess.CompletedProcess[bytes]:
    with tempfile.TemporaryDirectory() as home:
        argv, env = [str(PYTHON), "-I", *arguments], {**os.environ, "HOME": home}
        return subprocess.run(
            argv, cwd=str(ROOT), env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
def _import(modules: str) -> subprocess.CompletedProcess[bytes]:
    if ON_HOST:
        return _python(["-c", f"import {modules}"])
    downloads("bytecode").mkdir(parents=True, exist_ok=True)
    return _python(["-c", f"{_SHARING_CODE}import {modules}", str(downloads("bytecode"))])
def warm_up(imports: list[str], pip: bool) -> None:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(_import, imports)
        if pip:
            pool.submit(_python, _PIP)
        for modules, ended in zip(imports, results):
            say(f"importing {modules}\n{ended.stdout.decode(errors='replace')}".rstrip())
            end_unless_zero(ended.returncode)
def write_all(paths: list[Path]) -> None:
    command = [str(PYTHON), "-m", "compileall", "-qq", "-x", "site-packages/.*/tests?/"]
    cores = len(os.sched_getaffinity(0))
    parts = ([*command, *map(str, paths[at::cores])] for at in range(min(cores, len(paths))))
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(subprocess.call, parts))
