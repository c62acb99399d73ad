"""In the real smoke cell pip works as it would anywhere, and what it did is gone afterwards."""

import os
from contextlib import closing

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.protocol import Launch

pytestmark = pytest.mark.real

SETUP = """
from setuptools import setup
setup(name={0!r}, version="99", py_modules=[{0!r}],
      entry_points={{"console_scripts": ["{0}-says = {0}:main"]}})
"""
CHANGE = """
pip install ./plain ./iniconfig
pip install --user ./personal
pip install -e ./editable
pip uninstall --yes pytest
echo 'CHANGED = True' >> "$(python -c 'import torch; print(torch.__file__)')"
cd /
plain-says; editable-says; iniconfig-says; ~/.local/bin/personal-says
horovodrun -np 2 python -c 'import plain, torch, horovod.torch as h; h.init(); assert torch.CHANGED'
"""
UNCHANGED = """
import os; os.chdir("/")
import importlib.util, iniconfig, pytest, torch
assert not hasattr(torch, "CHANGED") and not hasattr(iniconfig, "main")
assert not any(map(importlib.util.find_spec, ["plain", "personal", "editable"]))
"""


@pytest.mark.parametrize(
    "way",
    [
        "overlay",
        "copy",
        pytest.param("docker", marks=pytest.mark.engine),
        pytest.param("docker as a user", marks=pytest.mark.engine),
        pytest.param(
            "podman as a user", marks=[pytest.mark.engine("podman"), pytest.mark.shipping]
        ),
    ],
)
def test_pip_changes_a_cell_for_one_launch(smoke, way, tmp_path, monkeypatch):
    engine = choose_engine("host" if way in ("overlay", "copy") else way.split()[0])
    image = CellBuilder(smoke.matrix, engine, BuildOptions()).build(smoke.cell).image
    work = tmp_path / "work"
    for name in ("plain", "iniconfig", "personal", "editable"):
        (work / name).mkdir(parents=True)
        (work / name).chmod(0o777)
        (work / name / "setup.py").write_text(SETUP.format(name))
        (work / name / f"{name}.py").write_text("def main(): pass")
    if engine.name == "host":
        monkeypatch.setenv("HVD_CI_ISOLATION", way)
    if way.endswith("as a user") and os.getuid() == 0:
        monkeypatch.setattr(os, "getuid", lambda: 1234)
        monkeypatch.setattr(os, "getgid", lambda: 1234)

    for argv in (("bash", "-exc", CHANGE), ("python", "-c", UNCHANGED)):
        launch = Launch(argv, work, {"PIP_NO_INDEX": "1"}, writable=(work,))
        with closing(engine.start(image, launch, tmp_path / "log")) as process:
            assert process.wait(300) == 0, (tmp_path / "log").read_text()
