import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import textwrap
import threading

import pytest

from hvd_ci.runner.record.recorder import ProgressCounts
from hvd_ci.support import progress
from hvd_ci.support.progress.folded import GitHubActions

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def lines(capsys):
    out, err = capsys.readouterr()
    assert not out
    return re.sub(r"\[ *\d+:\d\d\] | after \d+:\d\d", "", err).splitlines()


def two_cells():
    with progress.following(["a", "b"]):
        progress.step("a", "compiling")
        progress.step("b", "compiling")
        progress.step("a", "built")
        progress.finish("a", False)
        progress.step("b", "FAILED\n    why", failed=True)
        progress.finish("b", True)


def test_a_pipe_gets_each_line_as_it_comes(capsys):
    two_cells()
    assert lines(capsys) == ["a: compiling", "b: compiling", "a: built", "b: FAILED", "    why"]


def test_github_gets_whole_groups_with_failures_outside(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    two_cells()
    assert lines(capsys) == [
        *("::group::a: done", "a: compiling", "a: built", "::endgroup::"),
        *("b: FAILED", "    why"),
        *("::group::b: FAILED", "b: compiling", "b: FAILED", "::endgroup::"),
    ]


def test_buildkite_folds_nothing_that_follows_a_group(capsys, monkeypatch):
    monkeypatch.setenv("BUILDKITE", "true")
    two_cells()
    assert lines(capsys) == [
        *("--- a: done", "a: compiling", "a: built"),
        *("+++ hvd-ci", "b: FAILED", "    why"),
        *("+++ b: FAILED", "b: compiling", "b: FAILED", "+++ hvd-ci"),
    ]


@pytest.mark.parametrize("ci", ["GITHUB_ACTIONS", "BUILDKITE"])
@pytest.mark.parametrize(
    "text",
    ["\n::error::x", "\n  ::endgroup::", "\r::error::x", " ##[error]x", "\n--- x", "\n+++ x"],
)
def test_text_is_no_command(capsys, monkeypatch, ci, text):
    monkeypatch.setenv(ci, "true")
    progress.warn(text)
    with progress.following(["a"]):
        progress.step("a", text)
    commands = [line for line in lines(capsys) if re.search(r"^\s*::|##\[|^(---|\+\+\+)", line)]
    assert commands in (
        ["::group::a: unfinished", "::endgroup::"],
        ["--- a: unfinished", "+++ hvd-ci"],
    )


def test_an_interruption_prints_what_was_held_back(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    with pytest.raises(KeyboardInterrupt), progress.following(["a", "b"]):
        progress.step("a", "compiling")
        raise KeyboardInterrupt
    assert lines(capsys) == ["::group::a: unfinished", "a: compiling", "::endgroup::"]


def test_a_long_step_shows_signs_of_life(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setattr(GitHubActions, "tick_seconds", 0.01)
    said, spoke = [], threading.Event()
    monkeypatch.setattr(GitHubActions, "show", lambda _, text: (said.append(text), spoke.set()))
    with progress.following(["a", "b"]):
        progress.step("a", "compiling")
        assert spoke.wait(20)
    assert {line.partition("] ")[2] for line in said} == {"a: still at work: compiling"}


def test_a_cell_ends_with_its_last_unit(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    counts = ProgressCounts()
    with progress.following(["a"]):
        progress.step("a", "running")
        counts.expect("a", 1)
        counts.expect("a", 1)
        counts.end("a", "failed")
        assert not lines(capsys)
        counts.end("a", "passed")
        assert lines(capsys)[0] == "::group::a: FAILED, 2/2 units, 1 failed"


def on_terminal(body, size=(24, 80), interrupt_at=None, **env):
    """What a script writes to a terminal as its standard error, and to a pipe as its output."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
    script = "import signal, sys; from hvd_ci.support import progress\n"
    script += "signal.signal(signal.SIGINT, signal.default_int_handler)\n" + textwrap.dedent(body)
    env = {"PYTHONPATH": os.pathsep.join(sys.path), "TERM": "xterm", "PYTHONUTF8": "1", **env}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": theirs}
    seen = b""
    with subprocess.Popen([sys.executable, "-c", script], env=env, text=True, **streams) as child:
        os.close(theirs)
        try:
            while data := os.read(ours, 65536):
                seen += data
                if interrupt_at and interrupt_at.encode() in seen:
                    interrupt_at = child.send_signal(signal.SIGINT)
        except OSError:  # Linux's way to say that the other end is closed.
            pass
        os.close(ours)
        return seen.decode(), child.stdout.read()


def screen(written):
    """The lines that are left, of a program that moves only up and erases only whole lines."""
    rows = [""]
    for piece in re.findall(r"\x1b\[[\d;?]*[A-Za-z]|\n|[^\x1b\r\n]+", written):
        if piece == "\n":
            rows.append("")
        elif piece == "\x1b[1A":
            rows.pop()
        elif piece == "\x1b[2K":
            rows[-1] = ""
        elif piece[0] != "\x1b":
            rows[-1] += piece
    return [re.sub(r"\d+:\d\d", "0:00", row).rstrip() for row in rows if row]


TWO_CELLS = """
with progress.following(["a", "b"]):
    progress.step("a", "[/bold] :smile: \\x1b[2Jcompiling")
    progress.count("a", "1/2 units")
    progress.finish("a", False)
    progress.warn("[red]mind")
    print("{}")
    progress.step("b", "FAILED\\n    why", failed=True)
    progress.finish("b", True)
progress.say("report")
print("rich" in sys.modules)
"""


def test_a_terminal_gets_a_row_for_each_cell_below_what_must_stay():
    written, out = on_terminal(TWO_CELLS)
    assert screen(written) == [
        "warning: [red]mind",
        "[ 0:00] b: FAILED",
        "    why",
        "done    a   0:00  1/2 units  [/bold] :smile: compiling",
        "failed  b   0:00             FAILED",
        "report",
    ]
    assert out == "{}\nTrue\n"
    assert "\x1b[2J" not in written
    assert "\x1b[32m" in written


def test_no_color_has_no_colour():
    written, _ = on_terminal(TWO_CELLS, NO_COLOR="1")
    assert "done" in written
    assert not re.search(r"\x1b\[(\d+;)*3\dm", written)


@pytest.mark.parametrize("env", [{"TERM": "dumb"}, {"CI": "true"}, {"BUILDKITE": "true"}])
def test_some_terminals_get_lines_and_no_rich(env):
    written, out = on_terminal(TWO_CELLS, **env)
    assert HIDE_CURSOR not in written
    assert out == "{}\nFalse\n"


@pytest.mark.parametrize("columns", [20, 44])
def test_a_small_terminal_keeps_the_running_cell_and_ctrl_c_gives_the_cursor_back(columns):
    body = """
    try:
        with progress.following(f"a-rather-long-name-of-cell-{n}" for n in range(50)):
            progress.step("a-rather-long-name-of-cell-49", "compiling " * 20)
            signal.pause()
    except KeyboardInterrupt:
        pass
    """
    written, _ = on_terminal(body, (8, columns), interrupt_at="running")
    left = screen(written)
    assert [row.split()[0] for row in left] == ["waiting"] * 4 + ["stopped", "and"]
    assert left[-1].startswith("and 45 more")
    assert max(map(len, left)) < columns
    assert written.rindex(SHOW_CURSOR) > written.rindex(HIDE_CURSOR)
