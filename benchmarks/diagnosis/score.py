"""Score `diagnose` on public bug reports: `python -m benchmarks.diagnosis.score [FOLDER]`.

scored.tsv has a row for each report. Its labels are model-labelled:

    label    The right cause, or `none` where no cause fits.
    basis    What the label was taken from: the `thread`'s explanation, its `title` or the `output`.
    package  The package that failed; `?` where the output does not tell, `-` where not scored.
    result   The first cause that `diagnose` named.
    named    The package that it named.

The reports' text is their authors', and is not kept here. With FOLDER, which holds each one's
output as OWNER_REPOSITORY_issues_NUMBER.log, `diagnose` runs again and the table is updated.

seen.tsv lists the reports that have shaped the rules. None of them may be scored.
"""

import csv
import sys
from pathlib import Path
from urllib.parse import urlsplit

from hvd_ci.diagnosis.findings import diagnose

SCORED = Path(__file__).with_name("scored.tsv")
SEEN = Path(__file__).with_name("seen.tsv")

Row = dict[str, str]


def read_table(table: Path) -> list[Row]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def diagnose_again(table: Path, folder: Path) -> None:
    """Update the table with what `diagnose` finds in each report's log."""
    rows = read_table(table)
    for row in rows:
        name = urlsplit(row["address"]).path.strip("/").replace("/", "_")
        first = next(iter(diagnose(folder / f"{name}.log")), None)
        row["result"] = first.cause if first else "none"
        row["named"] = first.package if first and first.package else "?"
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _score(rows: list[Row], actual: str = "result", expected: str = "label") -> str:
    right = sum(row[actual] == row[expected] for row in rows)
    return f"{right} of {len(rows)} ({right / len(rows):.0%})" if rows else "no reports"


def print_score(table: Path) -> None:
    """Print the misses, and then the scores."""
    rows = read_table(table)
    for row in rows:
        if row["result"] != row["label"]:
            print(f"{row['address']}: {row['result']}, not {row['label']}")
    with_package = [row for row in rows if row["package"] != "-"]
    for row in with_package:
        if row["named"] != row["package"]:
            print(f"{row['address']}: names {row['named']}, not {row['package']}")
    print("all:", _score(rows))
    print("with a cause:", _score([row for row in rows if row["label"] != "none"]))
    print("labelled from the thread:", _score([row for row in rows if row["basis"] == "thread"]))
    print("package named:", _score(with_package, "named", "package"))
    others = [row for row in with_package if row["package"] not in ("horovod", "?")]
    blamed = sum(row["named"] == "horovod" for row in others)
    print(f"Horovod blamed for another package: {blamed} of {len(others)}")


if __name__ == "__main__":
    if len(sys.argv) == 2 and Path(sys.argv[1]).is_dir():
        diagnose_again(SCORED, Path(sys.argv[1]))
    elif sys.argv[1:]:
        sys.exit(__doc__)
    print_score(SCORED)
