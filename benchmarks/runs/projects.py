"""The projects that every side tests. Each is a package with a wheel, in a git repository."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TORCH = "2.6.0"
_FILES_A_FOLDER = 1000
_PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "shop"
version = "1.0"
"""
# tox is at its fastest with a wheel, and with one environment that builds it.
_TOX = """\
[testenv]
package = wheel
wheel_build_env = .pkg
deps = {}
commands = pytest tests
"""
_MATRIX = """\
baseline: {{python: "{}.{}", horovod: none, torch: {}, pip: [.]}}
image: hvd-ci-run-benchmark
output-folder: .hvd-ci
suites:
  - {{name: session, pytest: [tests]}}
  - {{name: file, pytest: [tests], split: file}}
"""


@dataclass(frozen=True)
class Project:
    files: int
    tests_a_file: int = 2
    torch: bool = False
    # Untracked, and read by no test.
    other_files: int = 0

    @property
    def tests(self) -> int:
        return self.files * self.tests_a_file

    def write(self, root: Path) -> None:
        torch = TORCH if self.torch else "none"
        texts = {
            "pyproject.toml": _PYPROJECT,
            "tox.ini": _TOX.format(f"\n pytest\n torch=={TORCH}" if self.torch else "pytest"),
            "matrix.yaml": _MATRIX.format(*sys.version_info[:2], torch),
            ".gitignore": ".tox\n__pycache__\nbuild\n*.egg-info\n",
            "src/shop/__init__.py": "def add(one, other):\n    return one + other\n",
            **{f"tests/test_{number:04}.py": self._test_file() for number in range(self.files)},
        }
        for name, text in texts.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        who = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
        for words in (("init", "-q"), ("add", "."), (*who, "commit", "-qm", "All of it")):
            subprocess.run(["git", *words], cwd=root, check=True)
        for number in range(self.other_files):
            folder = root / "data" / str(number // _FILES_A_FOLDER)
            if not number % _FILES_A_FOLDER:
                folder.mkdir(parents=True)
            (folder / f"{number}.txt").write_text(str(number))

    def _test_file(self) -> str:
        head, one = ("import torch\n", "torch.ones(3).sum()") if self.torch else ("", "3")
        tests = (
            f"\n\ndef test_{number}():\n    assert add({one}, {number}) == {3 + number}\n"
            for number in range(self.tests_a_file)
        )
        return f"{head}from shop import add\n{''.join(tests)}"


def edit_package(root: Path) -> None:
    with (root / "src/shop/__init__.py").open("a") as source:
        source.write("# Edited.\n")
