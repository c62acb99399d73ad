import argparse
import sys
from pathlib import Path

from benchmarks.sweep import table
from benchmarks.sweep.cells import CELLS, baselines
from benchmarks.sweep.trial import Sweep


def main() -> int:
    parser = argparse.ArgumentParser("nox -s sweep --")
    parser.add_argument("--cells", type=Path, default=CELLS, help="what to try")
    parser.add_argument(
        "--folder", type=Path, default=Path(".sweep"), help="for reports and caches"
    )
    parser.add_argument("--disk", type=float, default=12, help="GB to keep between cells")
    parser.add_argument(
        "--table", type=Path, help="write the table into this page, and try nothing"
    )
    options = parser.parse_args()
    sweep, wanted = Sweep(options.folder, options.disk), baselines(options.cells)
    if options.table:
        table.write(options.table, [(each, sweep.earlier(each)) for each in wanted])
        return 0
    faults = 0
    for number, baseline in enumerate(wanted, 1):
        trial = sweep.earlier(baseline)
        if not trial or trial.is_fault:
            trial = sweep.run(baseline)
        named = ", ".join(f"{key} {value}" for key, value in baseline.items())
        print(f"{number}/{len(wanted)} {trial.outcome}: {named} ({trial.seconds} s)", flush=True)
        if trial.is_fault:
            faults += 1
            print(f"    {trial.error}\n    {sweep.folder_of(baseline) / 'log'}", flush=True)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
