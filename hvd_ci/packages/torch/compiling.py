"""A Python for CMake's questions that has torch loaded already.

Horovod's CMake files start Python seven times to ask about torch. Here each question is answered
by a fork of one process. It also hides a CUDA toolkit that happens to be on the machine, which
torch would find and Horovod would then build against.
"""

from __future__ import annotations

import json
import os
import shlex
import signal
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Mapping

# What CMake runs as Python: it passes a question about torch on, and runs any other itself.
_CLIENT = """\
import json, os, sys
folder, python = sys.argv[1:3]
if sys.argv[3] != "-c" or "torch" not in sys.argv[4]:
    os.execv(python, [python] + sys.argv[3:])
with open(folder + "/questions", "w") as pipe:
    json.dump(sys.argv[4], pipe)
with open(folder + "/answers") as pipe:
    code = int(pipe.read())
with open(folder + "/output") as output:
    sys.stdout.write(output.read())
sys.exit(code)
"""


def _answer(code: str, output: Path) -> int:
    child = os.fork()
    if child:
        return 1 if os.waitpid(child, 0)[1] else 0
    status = 1
    try:
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        exec(code, {"__name__": "__main__"})
        status = 0
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        if sys.__stdout__:
            sys.__stdout__.flush()
        os._exit(status)


def _serve(folder: Path, with_cuda: bool) -> None:
    try:
        from torch.utils import cpp_extension

        if not with_cuda:
            cpp_extension.CUDA_HOME = cpp_extension.ROCM_HOME = None
    except Exception:  # Each question will meet it again, where CMake shows it.
        pass
    sys.stdout.flush()
    while True:
        code = json.loads((folder / "questions").read_text())
        (folder / "answers").write_text(str(_answer(code, folder / "output")))


def _end_if_it_dies(server: int, finished: threading.Event) -> None:
    """Otherwise CMake would wait for its answer for ever."""
    status = os.waitpid(server, 0)[1]
    if not finished.is_set():
        cause = signal.Signals(os.WTERMSIG(status)).name if os.WIFSIGNALED(status) else "an exit"
        print(f"error: importing torch ended in {cause}", file=sys.stderr, flush=True)
        os._exit(1)


@contextmanager
def python_for_cmake(folder: Path, env: Mapping[str, str], with_cuda: bool) -> Iterator[Path]:
    folder.mkdir()
    os.mkfifo(folder / "questions")
    os.mkfifo(folder / "answers")
    words = [sys.executable, "-I", "-S", "-c", _CLIENT, str(folder), sys.executable]
    program = folder / "python"
    program.write_text(f'#!/bin/sh\nexec {" ".join(map(shlex.quote, words))} "$@"\n')
    program.chmod(0o755)
    server = os.fork()
    if not server:
        try:
            os.environ.update(env)
            _serve(folder, with_cuda)
        finally:
            os._exit(1)
    finished = threading.Event()
    watcher = threading.Thread(target=_end_if_it_dies, args=(server, finished))
    watcher.start()
    try:
        yield program
    finally:
        finished.set()
        os.kill(server, signal.SIGKILL)
        watcher.join()
