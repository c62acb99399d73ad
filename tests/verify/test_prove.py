"""Real Horovod, broken in the ways that need no compile, in a copy that shadows the original."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from hvd_ci.engines.protocol import Launch
from hvd_ci.recipe.steps.expectation import checks_for
from hvd_ci.verify.prove import ProofOptions, prove

pytestmark = pytest.mark.real

COPY = "import horovod, shutil, sys; shutil.copytree(horovod.__path__[0], sys.argv[1])"
TORCH = ProofOptions(frameworks=("torch",), controllers=("gloo",))


@dataclass
class Shadowed:
    """An engine whose commands import Horovod from the copy."""

    smoke: object
    package: Path

    def start(self, image, launch, log):
        env = {**launch.env, "PYTHONPATH": str(self.package.parent)}
        launch = replace(launch, env=env, readable=(self.package.parent,))
        return self.smoke.engine.start(image, launch, log)

    def failures(self, options=TORCH):
        verdict = prove(self, self.smoke.image, "copy", options)
        failed = {check.check: check for check in verdict.checks if not check.ok}
        assert not verdict.ok
        assert all(check.cause and check.remedy for check in failed.values())
        return failed

    def append(self, code):
        with (self.package / "torch/__init__.py").open("a") as file:
            file.write(f"\n{code}\n")

    @property
    def extension(self):
        return next(self.package.glob("torch/mpi_lib_v2*.so"))


@pytest.fixture
def copy(smoke, tmp_path):
    package = tmp_path / "site/horovod"
    launch = Launch(("python", "-B", "-c", COPY, str(package)), writable=(tmp_path,))
    process = smoke.engine.start(smoke.image, launch, tmp_path / "copy.log")
    try:
        assert process.wait(120) == 0
    finally:
        process.close()
    return Shadowed(smoke, package)


def test_a_good_build_gets_every_check_that_its_label_names(smoke):
    verdict = prove(smoke.engine, smoke.image, "smoke", TORCH)
    assert verdict.ok, verdict.to_text()
    # HVD_CI_TEST_PYTHON names an environment with no lock.
    names = {"packages", *(check.check for check in verdict.checks)}
    assert names == set(checks_for(smoke.cell))


def test_no_torch_extension(copy):
    copy.extension.unlink()
    failed = copy.failures()
    assert {check.cause for check in failed.values()} == {"extension-not-built"}
    assert "ticked but has no extension" in failed["check-build"].detail
    assert "not run" in failed["allreduce:torch:gloo"].detail


def test_compiled_for_another_torch(copy):
    path = copy.package / "metadata.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "pytorch": "1.8.1"}))
    (check,) = copy.failures().values()
    assert (check.check, check.cause) == ("compiled-for:torch", "stale-build")
    assert "compiled for torch 1.8.1" in check.detail


def test_a_symbol_that_torch_does_not_have(copy):
    data = copy.extension.read_bytes()
    copy.extension.write_bytes(data.replace(b"14torchCheckFail", b"14torchCheckGone"))
    failed = copy.failures()
    assert {check.cause for check in failed.values()} == {"undefined-symbol"}
    assert "c10::detail::torchCheckGone(" in failed["load:torch"].detail
    assert "which libc10.so should have" in failed["load:torch"].detail


def test_a_wrong_sum(copy):
    copy.append("def allreduce(tensor, **_): return tensor")
    (check,) = copy.failures().values()
    assert "not [11.0, 22.0, -33.0]" in check.detail


def test_a_crash_in_init_with_every_box_ticked(copy):
    copy.append("def init(): import ctypes; ctypes.string_at(0)")
    (check,) = copy.failures().values()
    assert (check.check, check.cause) == ("allreduce:torch:gloo", "segfault")


def test_a_rank_that_never_joins(copy):
    copy.append(
        "import os, time\nif os.environ.get('HOROVOD_RANK') == '1': init = lambda: time.sleep(600)"
    )
    check = copy.failures(replace(TORCH, timeout_seconds=20))["allreduce:torch:gloo"]
    assert (check.cause, check.detail) == ("stall", "timed out in init()")


def test_a_controller_that_was_not_built(smoke):
    verdict = prove(smoke.engine, smoke.image, "smoke", replace(TORCH, controllers=("mpi",)))
    assert {check.cause for check in verdict.checks if not check.ok} == {"no-controller"}
