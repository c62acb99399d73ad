"""Child processes that can all be found again, even after their parent was killed.

Launchers put ranks in sessions of their own, so a process group does not hold them. Each child
carries a mark in its environment instead, which everything that it starts inherits.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

import psutil

from hvd_ci.support.files import cache_folder, remove_tree

MARK = "HVD_CI_STARTED_BY"
SHORT_TEMPORARY = Path("/tmp")
# A socket's path holds 107 bytes, and Open MPI and multiprocessing add some 60 of their own.
_LONGEST_TEMPORARY = 44


def _start_ticks(pid: int) -> str:
    """Return when a process began, in a unit that ignores the clock, or "" if it is gone."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return "running" if not Path("/proc").is_dir() and psutil.pid_exists(pid) else ""
    return "" if state == "Z" else fields[18]


@cache
def _machine() -> str:
    with suppress(OSError):
        return f"{socket.gethostname()}-{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()


def owner() -> str:
    """Identify this process, in a form that a later one can test with `is_orphaned`."""
    return f"{_machine()}/{os.getpid()}/{_start_ticks(os.getpid())}"


def is_orphaned(mark: str) -> bool:
    """Return whether the mark's owner ran on this machine and has ended."""
    machine, pid, ticks, *_ = [*mark.split("/"), "", ""]
    return machine == _machine() and pid.isdigit() and _start_ticks(int(pid)) != ticks


def _may_be_marked(pid: int) -> bool:
    """Rule out most processes, sooner than psutil can."""
    with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as variables:  # noqa: PTH123
        return MARK.encode() in variables.read()
    return sys.platform != "linux"


def _marked(wanted: Callable[[str], bool]) -> set[psutil.Process]:
    """Find marked processes and their descendants, which may have an empty environment."""
    marked = set()
    for pid in filter(_may_be_marked, psutil.pids()):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            mark = process.environ().get(MARK)
            if mark and pid != os.getpid() and process not in marked and wanted(mark):
                marked.update([process, *process.children(recursive=True)])
    return marked


def _kill_marked(wanted: Callable[[str], bool]) -> None:
    # All are frozen first: one that forked and then died would leave a child with no trace.
    frozen: set[psutil.Process] = set()
    while running := _marked(wanted) - frozen:
        frozen |= running
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
    for process in frozen:
        with suppress(psutil.Error):
            process.kill()


def views_folder() -> Path:
    """Return the place for large scratch folders. The temporary folder may be in memory."""
    return cache_folder() / "views"


def clean_up_after_killed_runs() -> None:
    """Kill the processes and remove the scratch folders that killed runs left."""
    own = os.environ.get(MARK)
    _kill_marked(lambda mark: mark != own and is_orphaned(mark))
    for parent in {Path(tempfile.gettempdir()), SHORT_TEMPORARY, views_folder()}:
        remove_orphaned_scratch(parent)


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """Make a private temporary folder, which the next run removes if this one is killed."""
    folder = Path(tempfile.mkdtemp(prefix="hvd-ci-", dir=parent))
    try:
        (folder / MARK).write_text(owner())
        yield folder
    finally:
        _remove_scratch(folder)


@contextmanager
def private_folders() -> Iterator[dict[str, str]]:
    """Make a HOME and a TMPDIR for one command, which go when the block ends."""
    with scratch() as folder, ExitStack() as held:
        home, temporary = folder / "home", folder / "tmp"
        home.mkdir()
        temporary.mkdir()
        if len(os.fsencode(temporary)) > _LONGEST_TEMPORARY:
            # The files stay on the disk that the user chose, and only their name gets shorter.
            with suppress(OSError):
                link = held.enter_context(scratch(SHORT_TEMPORARY)) / "tmp"
                link.symlink_to(temporary)
                temporary = link
        yield {"HOME": str(home), "TMPDIR": str(temporary)}


def _remove_scratch(folder: Path) -> None:
    # The mark goes last, so that the next run finishes a removal that is cut short.
    for path in folder.glob("*"):
        if path.name != MARK:
            remove_tree(path)
    remove_tree(folder)


def remove_orphaned_scratch(parent: Path) -> None:
    for folder in parent.glob("hvd-ci-*"):
        with suppress(OSError, ValueError):
            if folder.stat().st_uid == os.getuid() and is_orphaned((folder / MARK).read_text()):
                _remove_scratch(folder)


class Child:
    """A child process that can be killed together with all that it started."""

    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path | None = None,
        output: IO[bytes] | int | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        """Start the command. With no `output`, it shares this process's terminal."""
        self._mark = f"{owner()}/{uuid.uuid4().hex}"
        self._closing = threading.Lock()
        self._closed = False
        self._detached = detached = output is not None
        self.popen = subprocess.Popen(
            argv,
            env={**env, MARK: self._mark},
            cwd=cwd,
            stdin=subprocess.DEVNULL if detached else None,
            stdout=output,
            stderr=subprocess.STDOUT if detached else None,
            start_new_session=detached,
            pass_fds=pass_fds,
        )
        # Popen's own wait with a time limit polls, and can be 50 ms late.
        self._ended = threading.Event()
        threading.Thread(target=self._await_end, daemon=True).start()

    def _await_end(self) -> None:
        self.popen.wait()
        self._ended.set()

    def wait(self, timeout: float | None = None) -> int | None:
        """Return the exit code (128 + N after signal N), or None if it outlasts `timeout`."""
        if not self._ended.wait(timeout) and self.popen.returncode is None:
            return None
        code = self.popen.returncode
        return 128 - code if code < 0 else code

    def close(self) -> None:
        with self._closing:
            if self._closed:
                return
            _kill_marked(lambda mark: mark == self._mark)
            if self._detached:
                # What is left of its group, once the marked ones have ended by themselves.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.kill()
            self.popen.wait()
            self._closed = True


@contextmanager
def terminal_handed_over() -> Iterator[None]:
    """Leave Ctrl-C to a child while the user types into it."""
    if not sys.stdin.isatty() or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
