"""Make the cell's Python a virtual environment that sees an existing one and never writes to it."""

from __future__ import annotations

import configparser
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from ..distributions import distributions
from .common import PYTHON, ROOT, open_to_group, read_layer, run, say

_SCRIPT = """\
#!{python}
import sys
import importlib
from operator import attrgetter

if __name__ == "__main__":
    sys.exit(attrgetter({name!r})(importlib.import_module({module!r}))())
"""


def _programs(sites: list[str]) -> Iterator[tuple[str, str, str]]:
    for found in distributions(sites):
        listed = configparser.RawConfigParser(delimiters="=", strict=False)
        listed.optionxform = str  # type: ignore[assignment,method-assign]
        with suppress(configparser.Error, UnicodeError):
            listed.read(found.metadata.with_name("entry_points.txt"))
            for program, target in listed.items("console_scripts"):
                named = re.match(r"([\w.]+)\s*:\s*([\w.]+)", target)
                if named and "/" not in program:
                    yield program, named[1], named[2]


def main(arguments: list[str]) -> int:
    found = read_layer("existing")
    say(f"taking {found['program']}")
    run([found["program"], "-B", "-m", "venv", "--without-pip", ROOT / "python"])
    (site,) = ROOT.glob("python/lib/python3*/site-packages")
    # Importing must not leave bytecode there either.
    lines = ["import sys; sys.dont_write_bytecode = True"]
    lines += [f"import site; site.addsitedir({folder!a})" for folder in found["sites"]]
    (site / "hvd-ci-existing.pth").write_text("\n".join(lines) + "\n")
    # Their own `pip` would install into them, and their `pytest` would not see the cell's packages.
    for program, module, name in _programs(found["sites"]):
        script = Path(PYTHON.parent, program)
        if not script.exists():
            script.write_text(_SCRIPT.format(python=PYTHON, module=module, name=name))
            script.chmod(0o755)
    open_to_group(PYTHON.parent.parent)
    return 0
