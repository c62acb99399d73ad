"""Score `diagnose` on public reports: `python -m benchmarks.diagnosis_score TABLE [FOLDER]`.

TABLE has each report's address, its label (model-labelled; `none` where no cause fits) and the
top finding. The reports' text is their authors', and is not kept here. With FOLDER, which holds
each one's output as OWNER_REPOSITORY_issues_NUMBER.log, the findings are worked out afresh and
written to TABLE.
"""

import csv
import sys
from pathlib import Path
from urllib.parse import urlsplit

from hvd_ci.diagnosis.findings import diagnose

Row = dict[str, str]


def read_table(table: Path) -> list[Row]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def top_finding(address: str, folder: Path) -> str:
    name = urlsplit(address).path.strip("/").replace("/", "_")
    findings = diagnose(folder / f"{name}.log")
    return findings[0].cause if findings else "none"


def score(rows: list[Row]) -> str:
    right = sum(row["result"] == row["label"] for row in rows)
    return f"{right} of {len(rows)} ({right / len(rows):.0%})"


def main(table: Path, folder: Path | None = None) -> None:
    rows = read_table(table)
    if folder:
        rows = [{**row, "result": top_finding(row["address"], folder)} for row in rows]
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        table.write_text("".join("\t".join(line) + "\n" for line in lines))
    for row in rows:
        if row["result"] != row["label"]:
            print(f"{row['address']}: {row['result']}, not {row['label']}")
    print("all:", score(rows))
    print("with a cause:", score([row for row in rows if row["label"] != "none"]))
    print("labelled from the thread:", score([row for row in rows if row["basis"] == "thread"]))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
