import json
import shutil
from pathlib import Path

import pytest

from hvd_ci.build.result import BuildResult
from hvd_ci.cli.run_and_report import run_and_report
from hvd_ci.matrix.load import load_matrix
from hvd_ci.matrix.select import select
from hvd_ci.runner import run
from hvd_ci.runner.plan.options import RunOptions

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.real
def test_the_downstream_example_passes_on_two_real_ranks(smoke, tmp_path, monkeypatch):
    matrix = load_matrix(shutil.copytree(EXAMPLES / "downstream", tmp_path / "project"))
    (cell,) = select(matrix, ["smoke"])
    assert cell.axes == smoke.cell.axes

    class AlreadyBuilt(run.CellBuilder):
        def build_all(self, cells):
            yield from (BuildResult(each, "cached", smoke.image) for each in cells)

    monkeypatch.setattr(run, "CellBuilder", AlreadyBuilt)
    results = tmp_path / "results"

    code = run_and_report(
        matrix,
        [cell],
        smoke.engine,
        RunOptions(results),
        base=None,
        fail_on_new_skips=False,
        as_json=False,
    )

    report = json.loads((results / "report.json").read_text())
    assert code == 0
    assert report["tests"] == {"total": 5, "passed": 5, "skipped": 0, "failed": 0, "errors": 0}
