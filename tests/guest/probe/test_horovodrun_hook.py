"""With a Horovod that has only public names, and notes each import of a framework."""

import sys

import pytest

from hvd_ci.guest.probe.sandbox import Sandbox

UTIL = """
import importlib, os
EXTENSIONS = ["tensorflow", "torch", "mxnet"]

def extension_available(name, verbose=False):
    if not os.fork():
        try:
            importlib.import_module("horovod." + name)
        except ImportError:
            os._exit(1)
        os._exit(0)
    return os.wait()[1] == 0

def gloo_built(verbose=False):
    return extension_available("torch")
"""
FRAMEWORK = """
import sys
assert not {"horovod.torch", "horovod.mxnet"} - {__name__} & set(sys.modules)
print(__name__, flush=True)
"""
CHECK_BUILD = "print([extension_available(name) for name in EXTENSIONS], gloo_built())"


@pytest.mark.parametrize(
    ("hook", "question", "said"),
    [
        (None, CHECK_BUILD, ["torch", "mxnet", "torch", "[False, True, True] True"]),
        ("torch", CHECK_BUILD, ["mxnet", "torch", "[False, True, True] True"]),
        ("launch", "print(gloo_built(verbose=False))", ["True"]),
    ],
)
def test_the_answers_stay_and_imports_go(tmp_path, monkeypatch, hook, question, said):
    package = tmp_path / "theirs/horovod"
    (package / "common").mkdir(parents=True)
    (package / "common/util.py").write_text(UTIL)
    for name in ("torch", "mxnet"):
        (package / f"{name}.py").write_text(FRAMEWORK)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    argv = [sys.executable, "-c", f"from horovod.common.util import *; {question}"]
    ended = Sandbox(tmp_path, 30, True).run(argv, hook)
    assert ended.output.replace("horovod.", "").splitlines() == said
