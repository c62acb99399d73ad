from pathlib import Path

import pytest

from benchmarks.diagnosis.score import SCORED, SEEN, diagnose_again, print_score, read_table
from hvd_ci.diagnosis.causes import CAUSES

ROOT = Path(__file__).parents[2]
HEAD = "address\tlabel\tbasis\tresult\tpackage\tnamed\n"


@pytest.mark.parametrize("table", [SCORED, SEEN], ids=lambda table: table.stem)
def test_every_label_is_a_cause(table):
    assert {row["label"] for row in read_table(table)} <= {*CAUSES, "none"}


def test_no_report_is_scored_twice_or_after_it_was_seen():
    addresses = [row["address"] for table in (SCORED, SEEN) for row in read_table(table)]
    assert len(set(addresses)) == len(addresses) > 0


@pytest.mark.parametrize("page", ["README.md", "docs/performance.md"])
def test_the_docs_give_the_score_of_the_table(page):
    rows = read_table(SCORED)
    right = sum(row["result"] == row["label"] for row in rows)
    assert f"{right} of {len(rows)}" in (ROOT / page).read_text("utf-8")


def test_diagnosing_again_updates_the_table(tmp_path, capsys):
    table = tmp_path / "reports.tsv"
    table.write_text(
        f"{HEAD}https://example.com/a/b/issues/1\tsegfault\tthread\t\t-\t\n"
        "https://example.com/a/b/issues/2\tshm\toutput\tshm\t-\t\n"
    )
    (tmp_path / "a_b_issues_1.log").write_text("Segmentation fault\n")
    (tmp_path / "a_b_issues_2.log").write_text("3 passed\n")
    diagnose_again(table, tmp_path)
    assert [row["result"] for row in read_table(table)] == ["segfault", "none"]
    print_score(table)
    assert "all: 1 of 2 (50%)" in capsys.readouterr().out


def test_scoring_counts_where_horovod_is_blamed_for_another_package(tmp_path, capsys):
    table = tmp_path / "reports.tsv"
    rows = (f"https://example.com/a/b/issues/{n}\tsegfault\toutput\t\tapex\t\n" for n in (1, 2))
    table.write_text(HEAD + "".join(rows))
    (tmp_path / "a_b_issues_1.log").write_text("import apex\nSegmentation fault\n")
    (tmp_path / "a_b_issues_2.log").write_text("import horovod\nSegmentation fault\n")
    diagnose_again(table, tmp_path)
    assert [row["named"] for row in read_table(table)] == ["apex", "horovod"]
    print_score(table)
    shown = capsys.readouterr().out
    assert "package named: 1 of 2" in shown and "for another package: 1 of 2" in shown
