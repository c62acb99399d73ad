import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import Project

REPOSITORY = Path(__file__).resolve().parents[2]


class RealProject(Project):
    def hvd_ci(self, *arguments, expect=0, engine="host"):
        """Run a command, and return its JSON."""
        done = subprocess.run(
            [sys.executable, "-m", "hvd_ci", *arguments, "--json"],
            cwd=self.root,
            env={**os.environ, "HVD_CI_ENGINE": engine},
            stdout=subprocess.PIPE,
            check=False,
        )
        assert done.returncode == expect, done.stdout.decode()
        return json.loads(done.stdout)


@pytest.fixture
def project(tmp_path):
    """It has the repository's locks, and so the compiler whose work is in the store."""
    shutil.copytree(REPOSITORY / "images", tmp_path / "images")
    return RealProject(tmp_path)
