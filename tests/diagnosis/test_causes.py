from pathlib import Path

import pytest

from benchmarks.diagnosis_score import main, read_table, score
from hvd_ci.diagnosis.causes import CAUSES

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/causes.md").read_text()
TABLES = sorted((ROOT / "benchmarks").glob("diagnosis_round*.tsv"))


def test_the_page_lists_each_cause_as_it_is():
    table = PAGE.partition("| Id | Meaning | Remedy |\n|---|---|---|\n")[2].partition("\n\n")[0]
    assert table.splitlines() == [
        f"| `{cause.id}` | {cause.meaning} | {cause.remedy} |" for cause in CAUSES.values()
    ]


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem)
def test_the_page_gives_each_table_s_score(table):
    rows = read_table(table)
    assert {row["label"] for row in rows} <= {*CAUSES, "none"}
    (line,) = (line for line in PAGE.splitlines() if line.startswith(f"| `{table.name}`"))
    with_cause = [row for row in rows if row["label"] != "none"]
    assert line.endswith(f"| {score(rows)} | {score(with_cause)} |")


def test_no_report_is_scored_twice():
    addresses = [row["address"] for table in TABLES for row in read_table(table)]
    assert len(set(addresses)) == len(addresses) > 0


def test_scoring_works_the_findings_out_afresh(tmp_path, capsys):
    table = tmp_path / "reports.tsv"
    table.write_text(
        "address\tlabel\tbasis\tresult\n"
        "https://example.com/a/b/issues/1\tsegfault\tthread\t\n"
        "https://example.com/a/b/issues/2\tshm\toutput\tshm\n"
    )
    (tmp_path / "a_b_issues_1.log").write_text("Segmentation fault\n")
    (tmp_path / "a_b_issues_2.log").write_text("3 passed\n")
    main(table, tmp_path)
    assert [row["result"] for row in read_table(table)] == ["segfault", "none"]
    assert "all: 1 of 2 (50%)" in capsys.readouterr().out
