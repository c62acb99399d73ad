"""Merge a suite's coverage, with the cell's own coverage.py and the project's settings."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import coverage

from .protocol.job import CoverageFolder

# The reports that pytest-cov can be asked for: the method, its argument and our name for the file.
_REPORTS = {
    "xml": ("xml_report", "outfile", "coverage.xml"),
    "html": ("html_report", "directory", "html"),
    "json": ("json_report", "outfile", "lines.json"),
    "lcov": ("lcov_report", "outfile", "coverage.lcov"),
    "annotate": ("annotate", "directory", "annotated"),
}


def merge(folder: CoverageFolder) -> int:
    settings = json.loads(folder.settings.read_text(encoding="ascii"))
    asked = settings["reports"]
    merged = coverage.Coverage(data_file=str(folder.data), config_file=settings["config"])
    if settings["precision"] is not None:
        merged.set_option("report:precision", settings["precision"])
    # With no source named, coverage.py has measured the harness too.
    harness = f"{Path(__file__).resolve().parent.parent}/*"
    omitted: Any = merged.get_option("report:omit")
    merged.set_option("report:omit", [*(omitted or ()), harness])
    merged.combine([str(path) for path in folder.parts.iterdir()])
    merged.save()
    summary: dict[str, Any] = {"precision": merged.get_option("report:precision"), "percent": 0}
    try:
        summary["percent"] = merged.report(show_missing=True, ignore_errors=True)
    except coverage.CoverageException as error:  # There is no data, which pytest-cov counts as 0%.
        print(error)
    else:
        for kind, (method, argument, name) in _REPORTS.items():
            places = [str(folder.path / name)] if kind in (*asked, "xml", "json") else []
            for place in filter(None, [*places, asked.get(kind)]):
                getattr(merged, method)(**{argument: place}, ignore_errors=True)
        for kind in {"markdown", "markdown-append"} & set(asked):
            _write_markdown(merged, Path(asked[kind] or folder.path / "coverage.md"), kind)
        summary["files"] = _files(folder.path / "lines.json")
    folder.summary.write_text(json.dumps(summary), encoding="ascii")
    return 0


def _write_markdown(merged: Any, path: Path, kind: str) -> None:
    with path.open("a" if kind.endswith("append") else "w", encoding="utf-8") as file:
        merged.report(ignore_errors=True, file=file, output_format="markdown")


def _files(report: Path) -> dict[str, Any]:
    """Summarise each file, so that shards can be merged with no cell and no source."""
    files = {}
    for name, file in json.loads(report.read_text(encoding="utf-8"))["files"].items():
        counts = file["summary"]
        files[name] = {
            "lines": counts["num_statements"],
            "missing_lines": file["missing_lines"],
            "branches": counts.get("num_branches", 0),
            "missed_branches": counts.get("missing_branches", 0),
        }
        if "missing_branches" in file:  # An old coverage.py only counts them.
            files[name]["missing_branches"] = file["missing_branches"]
    return files
