from pathlib import Path

import pytest

from benchmarks.diagnosis_score import main, read_table
from hvd_ci.diagnosis.causes import CAUSES

ROOT = Path(__file__).parents[2]
TABLES = sorted((ROOT / "benchmarks").glob("diagnosis_round*.tsv"))


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem)
def test_every_label_is_a_cause(table):
    assert {row["label"] for row in read_table(table)} <= {*CAUSES, "none"}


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


def test_scoring_counts_where_horovod_is_blamed_for_another_package(tmp_path, capsys):
    table = tmp_path / "reports.tsv"
    rows = (f"https://example.com/a/b/issues/{n}\tsegfault\toutput\t\tapex\t\n" for n in (1, 2))
    table.write_text("address\tlabel\tbasis\tresult\tpackage\tnamed\n" + "".join(rows))
    (tmp_path / "a_b_issues_1.log").write_text("import apex\nSegmentation fault\n")
    (tmp_path / "a_b_issues_2.log").write_text("import horovod\nSegmentation fault\n")
    main(table, tmp_path)
    assert [row["named"] for row in read_table(table)] == ["apex", "horovod"]
    shown = capsys.readouterr().out
    assert "package named: 1 of 2" in shown and "for another package: 1 of 2" in shown
