"""What every part of one test run shares."""

import threading
from dataclasses import dataclass, field

from hvd_ci.engines.protocol import Engine
from hvd_ci.matrix.model import Matrix
from hvd_ci.runner.executors.protocol import Executor
from hvd_ci.runner.plan.options import RunOptions
from hvd_ci.runner.project.folders import ProjectFiles
from hvd_ci.runner.record.results_folder import ResultsFolder


@dataclass(frozen=True)
class RunContext:
    matrix: Matrix
    options: RunOptions
    # The engine builds and keeps images. The executor runs commands in them.
    engine: Engine
    executor: Executor
    folder: ResultsFolder
    files: ProjectFiles
    cancelled: threading.Event = field(default_factory=threading.Event)
