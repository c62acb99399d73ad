"""The same units for ReFrame: a test for each file, which starts pytest in a ready environment."""

import json
import sys
from pathlib import Path

# By partition, what starts ReFrame. Its `slurm` scheduler needs `sacct`, which the cluster lacks.
PARTITIONS = {"jobs": (), "steps": ("salloc", "--nodes=2", "--exclusive")}
_SETTINGS = {
    "systems": [
        {
            "name": "test",
            "hostnames": [".*"],
            "partitions": [
                {
                    "name": name,
                    "scheduler": scheduler,
                    "launcher": launcher,
                    "environs": ["builtin"],
                }
                for name, scheduler, launcher in (
                    ("jobs", "squeue", "local"),
                    ("steps", "local", "srunalloc"),
                )
            ],
        }
    ]
}
_CHECKS = """\
from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn

ROOT = Path(__file__).parent


@rfm.simple_test
class File(rfm.RunOnlyRegressionTest):
    file = parameter(sorted(path.name for path in ROOT.glob("tests/*.py")))
    valid_systems = valid_prog_environs = ["*"]
    env_vars = {{"PYTHONPATH": str(ROOT / "src"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    executable = {python!r}

    @run_before("run")
    def choose_file(self):
        self.executable_opts = ["-m", "pytest", str(ROOT / "tests" / self.file)]
        if self.current_partition.name == "steps":
            self.job.launcher.options = ["--nodes=1", "--overlap"]

    @sanity_function
    def all_passed(self):
        return sn.assert_found(" {tests} passed in ", self.stdout)
"""


def write(root: Path, tests_a_file: int) -> None:
    (root / "settings.json").write_text(json.dumps(_SETTINGS))
    (root / "checks.py").write_text(_CHECKS.format(python=sys.executable, tests=tests_a_file))


def command(partition: str) -> tuple[str, ...]:
    """Return the command that runs every check on this partition, and fails if one does."""
    program = str(Path(sys.executable).with_name("reframe"))
    files = ("-C", "settings.json", "-c", "checks.py", "--prefix=../reframe")
    return (*PARTITIONS[partition], program, *files, f"--system=test:{partition}", "--run")
