"""Note on each failed report where it failed. The runner picks the frame that is the project's."""

from __future__ import annotations

from typing import Any, Generator, Iterator

import pytest

# An attribute of a report, so that it comes back from a forked test.
FRAMES = "hvd_ci_frames"
_OF_PYTEST = ("/_pytest/", "/pluggy/")


class Frames:
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None and outcome.get_result().failed:
            file, line, _ = item.location
            definition = f"{item.config.rootdir}/{file}", 0 if line is None else line + 1
            _note(outcome.get_result(), call, definition)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None and outcome.get_result().failed:
            report, file = outcome.get_result(), getattr(collector, "path", None)
            _note(report, getattr(report, "call", None), (str(file or collector.fspath), 0))


def _note(report: Any, call: Any, last_resort: tuple[str, int]) -> None:
    doctests = getattr(report.longrepr, "reprlocation_lines", ())
    frames = [(str(place.path), place.lineno or 0) for place, _ in doctests]
    if call and call.excinfo:
        frames += _frames_of(call.excinfo.value)
    others = (frame for frame in frames if not any(part in frame[0] for part in _OF_PYTEST))
    setattr(report, FRAMES, [*dict.fromkeys(others), last_resort])


def _frames_of(error: BaseException | None) -> Iterator[tuple[str, int]]:
    """Yield an error's frames from the innermost, and then those of its causes."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, SyntaxError) and isinstance(error.lineno, int):
            yield str(error.filename), error.lineno
        frames, traceback = [], error.__traceback__
        while traceback:
            frame = traceback.tb_frame
            scopes = (frame.f_locals, frame.f_globals)
            if not any(isinstance(it, dict) and it.get("__tracebackhide__") for it in scopes):
                frames.append((frame.f_code.co_filename, traceback.tb_lineno or 0))
            traceback = traceback.tb_next
        yield from reversed(frames)
        error = error.__context__ if error.__cause__ is None else error.__cause__
