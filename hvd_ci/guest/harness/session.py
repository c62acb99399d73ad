"""Run pytest as one rank."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from typing import Any, Generator

import pytest

from .plugins.builtin_suites import BuiltinSuites
from .plugins.collection import CollectOnly, GlobMatches, KindOnlyMarker, NodePaths, UnitFilter
from .plugins.coverage_data import CoverageData
from .plugins.crash_output import NamedCapture, StackDumps
from .plugins.forked import Forked
from .plugins.frames import Frames
from .plugins.lockstep import Lockstep
from .plugins.masked_ids import MaskedIds
from .plugins.recorder import Recorder
from .plugins.session_exit_code import SessionExitCode
from .plugins.shortcuts import Handover, Shortcuts, Survey
from .preload import Preloaded
from .protocol.job import Exchange, Job
from .protocol.journal import Journal
from .protocol.masking import Mask, secrets_of


def run_pytest(
    exchange: Exchange,
    job: Job,
    rank: int,
    journal: Journal,
    temporary: Path,
    preloaded: Preloaded | None,
) -> int:
    if job.builtin:
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        os.environ.pop("PYTEST_ADDOPTS", None)
        os.environ.pop("PYTEST_PLUGINS", None)
    arguments = [
        *(["--collect-only"] if job.listing else []),
        "--continue-on-collection-errors",
        *("-o", f"cache_dir={temporary / 'cache'}"),
        f"--basetemp={temporary / 'tmp'}",
        *job.pytest_arguments,
    ]
    stacks, places = StackDumps(exchange.stack(rank)), NodePaths()
    mask = Mask(secrets_of(os.environ, job.passed))
    shortcuts = Shortcuts(job, journal, places)
    if preloaded and job.imports:
        shortcuts.handover = Handover(job, exchange, preloaded, shortcuts.refuse)
    plugins = [
        stacks,
        OptionOverrides(job, journal),
        KindOnlyMarker(),
        NamedCapture(exchange, rank),
        Forked(stacks, job.forked, temporary / "forked"),
        Frames(),
        Recorder(journal, places),
        CoverageData(journal, exchange.coverage(rank)),
        UnitFilter(job, places, journal),
        CollectOnly(journal, places) if job.listing else Lockstep(exchange, job, journal),
        *([Survey(journal, places)] if job.listing else []),
        shortcuts,
        *([GlobMatches(job, places)] if job.globbed else []),
        *([SessionExitCode(journal)] if job.will_retry else []),
        *([BuiltinSuites()] if job.builtin else []),
        MaskedIds(mask),
    ]
    become_python_m_pytest(job.own_arguments)
    code = int(pytest.main(arguments, plugins=plugins))
    stacks.arm()  # Shutting down can crash or hang too.
    journal.record("done", code=code)
    return code


def become_python_m_pytest(arguments: list[str]) -> None:
    """Make `__main__` and `sys.argv` those of `python -m pytest`.

    Lightning and multiprocessing start the main module again, and must not get the harness.
    """
    spec = importlib.util.find_spec("pytest.__main__") or pytest.__spec__
    module = importlib.util.module_from_spec(spec)
    module.__name__ = "__main__"
    sys.modules["__main__"] = module
    sys.argv = [str(spec.origin), *arguments]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv = [sys.executable, "-m", "pytest", *arguments]


class OptionOverrides:
    """Override the pytest options that would lose results, or make the ranks collide."""

    def __init__(self, job: Job, journal: Journal) -> None:
        self._job = job
        self._journal = journal

    def pytest_addoption(self, parser: Any) -> None:
        parser.addini("cache_dir", "hvd-ci sets it, even where the cache is turned off")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        config.option.xmlpath = None
        # Set here, since `-p no:terminal` would refuse -v.
        if hasattr(config.option, "verbose") and not self._job.listing:
            config.option.verbose += 1
        if hasattr(config.option, "numprocesses"):  # pytest-xdist
            if config.option.numprocesses and self._job.unless_parallel:
                self._journal.record("parallel")
                os._exit(0)
            config.option.numprocesses = 0
            config.option.dist = "no"
        yield
