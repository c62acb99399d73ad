"""Follow docs/tutorial.md as a reader would, and check that each command prints what it shows.

A `console` block holds commands after `$ `, each followed by its output. Any other block is a
file, which its first line names in a comment.
"""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from shutil import copytree

import pytest
from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).resolve().parents[2]
END = "-- exit code"
# What differs from run to run: the clock, a duration, a log's line, and what was in the cache.
VARYING = re.compile(
    r"^\[ *\d+:\d\d\]|\bin \d+ s\b|\bline \d+:|(built and verified in .*|cached)$", re.MULTILINE
)


@dataclass
class Step:
    command: str
    shown: str = ""


def read_steps(page):
    for block in MarkdownIt().parse(page):
        if block.info == "console":
            for text in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
                yield Step(*text.split("\n", 1))
        elif block.type == "fence":
            name = block.content.splitlines()[0].removeprefix("# ")
            yield Step(f"printf %s {shlex.quote(block.content)} > {name}")


def run_in_one_shell(steps, folder):
    """Return each step's output and exit code."""
    script = "".join(f"{step.command}\necho '{END}' $?\n" for step in steps)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env.pop("COLUMNS", None)
    output = subprocess.check_output(
        ["bash", "-c", script], cwd=folder, env=env, stderr=subprocess.STDOUT, text=True
    )
    return [(text, int(code)) for text, code in re.findall(rf"(?s)(.*?){END} (\d+)\n", output)]


def matches(shown, printed):
    """Tell whether the output is as shown, where a line `...` stands for any lines."""
    lines = VARYING.sub("#", shown).splitlines()
    pattern = "".join(r"(.*\n)*?" if line == "..." else f"{re.escape(line)} *\n" for line in lines)
    return bool(re.fullmatch(pattern, VARYING.sub("#", printed)))


@pytest.mark.real
def test_each_command_prints_what_the_tutorial_shows(tmp_path):
    # With these locks the cell takes the smoke cell's compiler, and so its compiled Horovod.
    copytree(REPOSITORY / "images", tmp_path / "locks")
    steps = list(read_steps((REPOSITORY / "docs/tutorial.md").read_text("utf-8")))
    first_build = [step.command for step in steps].index("hvd-ci test")
    steps.insert(first_build, Step("mv ../locks images"))

    for step, (printed, exit_code) in zip(steps, run_in_one_shell(steps, tmp_path), strict=True):
        assert matches(step.shown, printed), f"$ {step.command}\n{printed}"
        assert exit_code == (1 if "\nFAILED: " in step.shown else 0), step.command
        if "compiled nothing" in step.shown:
            assert "compiling" not in printed


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("[12:03] built in 162 s\nmore\nlines\n ok  36\n", True),
        ("[ 0:01] built in 5 s\n ok  36\n", True),
        ("[ 0:01] built in 5 s\n FAIL  36\n", False),
        ("[ 0:01] built in 5 s\n ok  37\n", False),
        ("[ 0:01] built in 5 s\n ok  36\nand more\n", False),
    ],
)
def test_only_times_and_cut_lines_may_differ(printed, expected):
    assert matches("[ 0:45] built in 29 s\n...\n ok  36\n", printed) is expected
