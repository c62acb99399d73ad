"""Check the requirements of the packages that were built from source against the lock."""

from __future__ import annotations

import argparse
import json
import sys

from ..distributions import distributions
from ..requirements import misfits
from .common import ROOT, say

# The line that hvd-ci looks for in the log.
STALE = "FAILED requirements:"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("built", nargs="+", metavar="DISTRIBUTION[EXTRAS]")
    parser.add_argument("--root", action="append", default=[], help="what a file asks for")
    parser.add_argument("--override", action="append", default=[])
    parser.add_argument("--no-others", action="store_true", help="all that is locked is needed")
    options = parser.parse_args(arguments)
    say("comparing the built packages' requirements with the lock")
    lock = json.loads((ROOT / "lock.json").read_text()) if options.no_others else None
    present = {each.name: each for each in distributions(sys.path)}
    faults = misfits(options.built, options.root, options.override, present, lock)
    if faults:
        sys.exit(f"{STALE} {'; '.join(faults)}")
    return 0
