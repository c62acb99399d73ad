"""Score `diagnose` on public reports: `python -m benchmarks.diagnosis_score TABLE [FOLDER]`.

TABLE has each report's address, its label (model-labelled; `none` where no cause fits) and the
top finding. The reports' text is their authors', and is not kept here. With FOLDER, which holds
each one's output as OWNER_REPOSITORY_issues_NUMBER.log, the findings are worked out afresh and
written to TABLE.

A table may also have `package`, the one that failed (`?` where the output does not tell, and `-`
where it is not scored), and `named`, the one that the top finding names.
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


def rescored(row: Row, folder: Path) -> Row:
    name = urlsplit(row["address"]).path.strip("/").replace("/", "_")
    findings = diagnose(folder / f"{name}.log")
    row = {**row, "result": findings[0].cause if findings else "none"}
    if "package" in row:
        row["named"] = (findings[0].package if findings else None) or "?"
    return row


def score(rows: list[Row], found: str = "result", wanted: str = "label") -> str:
    right = sum(row[found] == row[wanted] for row in rows)
    return f"{right} of {len(rows)} ({right / len(rows):.0%})" if rows else "no reports"


def main(table: Path, folder: Path | None = None) -> None:
    rows = read_table(table)
    if folder:
        rows = [rescored(row, folder) for row in rows]
        lines = [list(rows[0]), *(list(row.values()) for row in rows)]
        table.write_text("".join("\t".join(line) + "\n" for line in lines))
    for row in rows:
        if row["result"] != row["label"]:
            print(f"{row['address']}: {row['result']}, not {row['label']}")
    packaged = [row for row in rows if row.get("package", "-") != "-" and row.get("named")]
    for row in packaged:
        if row["named"] != row["package"]:
            print(f"{row['address']}: names {row['named']}, not {row['package']}")
    print("all:", score(rows))
    print("with a cause:", score([row for row in rows if row["label"] != "none"]))
    print("labelled from the thread:", score([row for row in rows if row["basis"] == "thread"]))
    if packaged:
        print("package named:", score(packaged, "named", "package"))
        others = [row for row in packaged if row["package"] not in ("horovod", "?")]
        blamed = sum(row["named"] == "horovod" for row in others)
        print(f"Horovod blamed for another package: {blamed} of {len(others)}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
