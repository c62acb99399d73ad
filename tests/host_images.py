"""Host images that take a moment to make: a virtual environment stands where conda's Python would.

The engine is the real one. Only the programs that its steps run are stood in for.
"""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pip
import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.engines.host.engine import HostEngine
from hvd_ci.engines.protocol import Launch
from hvd_ci.support.files import GUEST

CELL = "baseline: {python: 3.8, torch: 2.0.0}"
SITE = f"python/lib/python{sysconfig.get_python_version()}/site-packages"


class Steps:
    """Stands in for guest/run.py."""

    def __init__(self):
        # The first word of each command, with its variables.
        self.ran = []
        self.hook = lambda program, env, root, log: None

    def __call__(self, log, argv, env, root):
        # What comes before only confines the step.
        argv = argv[argv.index(str(GUEST / "run.py")) - 1 :]
        program = argv[2]
        self.ran.append((program, env))
        if argv[2:4] == ["build.conda", "python"]:
            self._python(root)
        elif argv[2:4] == ["build.install", "torch"]:
            self._torch(root, Path(env["HVD_CI_DOWNLOADS"]))
        elif program == "builders.horovod.guest.compile":
            out = root / "build/extensions" / argv[3]
            out.mkdir(parents=True)
            (out / "account.json").write_text(json.dumps({"compiler_calls": 1}))
        self.hook(program, env, root, log)

    def _python(self, root):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "python"], check=True)
        (root / SITE / "pip").symlink_to(Path(pip.__file__).parent)
        script = root / "python/bin/value"
        script.write_text(f"#!{root}/python/bin/python\nimport torch; print(torch.VALUE)\n")
        script.chmod(0o755)

    def _torch(self, root, downloads):
        """As uv does: unpack once, and then link."""
        found = [path.parent for path in downloads.glob("uv/archive-v0/*/torch-2.0.0.dist-info")]
        unpacked = found[0] if found else downloads / "uv/archive-v0" / os.urandom(4).hex()
        if not found:
            for name in ("torch/__init__.py", "torch-2.0.0.dist-info/RECORD"):
                (unpacked / name).parent.mkdir(parents=True)
            (unpacked / "torch/__init__.py").write_text("VALUE = 1\n")
            (unpacked / "torch-2.0.0.dist-info/RECORD").write_text("torch/__init__.py,sha256=no,1")
        (root / SITE / "torch").mkdir()
        os.link(unpacked / "torch/__init__.py", root / SITE / "torch/__init__.py")


class Host:
    def __init__(self, project, steps):
        self.project, self.steps = project, steps
        self.engine = HostEngine()
        self._logs = 0

    def build(self, text=CELL, **options):
        """As a new run would."""
        matrix = self.project.matrix(text)
        return CellBuilder(matrix, HostEngine(), BuildOptions(**options)).build(matrix.cells[0])

    def start(self, image, script, **settings):
        self._logs += 1
        log = self.project.root / f"{self._logs}.log"
        launch = Launch(("sh", "-ec", script), **{"workdir": self.project.root, **settings})
        return self.engine.start(image, launch, log), log

    def run(self, image, script, code=0, **settings):
        process, log = self.start(image, script, **settings)
        try:
            assert process.wait(120) == code, log.read_text()
        finally:
            process.close()
        return log.read_text().strip()


def root_of(image):
    return Path(image).parents[2]


@pytest.fixture
def host(project, monkeypatch):
    steps = Steps()
    monkeypatch.setattr("hvd_ci.engines.log.BuildLog.run", lambda *arguments: steps(*arguments))
    # It would need the cell's compiler. tests/real/test_compiled.py has that.
    monkeypatch.setattr("hvd_ci.engines.host.build_sandbox._preloaded", lambda _, argv, *__: argv)
    monkeypatch.setenv("HVD_CI_SKIP_DISK_CHECK", "1")
    monkeypatch.delenv("HVD_CI_ISOLATION", raising=False)
    return Host(project, steps)
