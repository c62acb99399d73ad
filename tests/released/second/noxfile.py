"""Run as `nox -s test-matrix -- smoke`. What follows `--` goes to hvd-ci."""

import nox

from hvd_ci.sessions import run_command


@nox.session(name="build-images", python=False, default=False)
def build_images(session: nox.Session) -> None:
    """Build and verify the selected cells."""
    run_command(session, "build")


@nox.session(name="test-matrix", python=False)
def test_matrix(session: nox.Session) -> None:
    """Build the selected cells where needed, run their suites and report."""
    run_command(session, "test")
