"""The probe, on stand-ins for the frameworks that load real shared libraries."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from hvd_ci.support.files import GUEST

# As in TensorFlow, a library of its own calls dlopen, and so its RUNPATH counts.
OPENER = """
#include <dlfcn.h>
const char *open_it(const char *name) { return dlopen(name, RTLD_NOW) ? 0 : dlerror(); }
"""
TENSORFLOW = """
import ctypes, os
from types import SimpleNamespace as Names
__version__ = {version!r}
_here = os.path.dirname(__file__)
_own = ctypes.CDLL(_here + "/libtensorflow_framework.so.2")
_own.open_it.restype = ctypes.c_char_p
class OpError(Exception):
    message = property(lambda self: self.args[0])
def load_op_library(name):
    if error := _own.open_it(name.encode()):
        raise OpError(error.decode())
errors = Names(OpError=OpError)
test = Names(is_built_with_cuda=lambda: {cuda})
sysconfig = Names(get_include=lambda: _here + "/include")
"""
TORCH = """
import ctypes, os
from types import SimpleNamespace as Names
ctypes.CDLL(os.path.dirname(__file__) + "/lib/libtorch_cuda.so")
version = Names(cuda="11.7")
backends = Names(cudnn=Names(version=lambda: 8500))
"""
# The versions in the cuda_config.h of TensorFlow's wheels.
CONFIGS = {
    "2.12.0": "CUDA=11.8 CUDART=11.0 CUPTI=11.8 CUBLAS=11 CUSOLVER=11 CURAND=10 CUFFT=10"
    " CUSPARSE=11 CUDNN=8",
    "2.18.1": "CUDA=12.5.1 CUDART=12 CUPTI=12 CUBLAS=12 CUSOLVER=11 CURAND=10 CUFFT=11"
    " CUSPARSE=12 CUDNN=9",
    "1.15.0": "CUDA=10.0 CUDA_LIB=10.0 CUDNN=7",
}
OPENED = {
    "2.12.0": "cudart.so.11.0 cupti.so.11.8 cublas.so.11 cublasLt.so.11 cusolver.so.11"
    " curand.so.10 cufft.so.10 cusparse.so.11",
    "2.18.1": "cudart.so.12 cupti.so.12 cublas.so.12 cublasLt.so.12 cusolver.so.11 cufft.so.11"
    " cusparse.so.12",
    "1.15.0": "cudart.so.10.0 cupti.so.10.0 cublas.so.10.0 cusolver.so.10.0 curand.so.10.0"
    " cufft.so.10.0 cusparse.so.10.0",
}
CUDNN = {"2.12.0": (8, 6), "2.18.1": (9, 3), "1.15.0": (7, 6)}


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.nvidia = folder / "nvidia"

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(textwrap.dedent(text))

    def library(self, path, source="", needs=(), runpath=""):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{path.name},--no-as-needed,--enable-new-dtags"]
        flags += [f"-Wl,-rpath,$ORIGIN/{runpath}"] if runpath else []
        flags += [str(self.folder / each) for each in needs]
        subprocess.run(["cc", *flags, "-xc", "-", "-o", path], input=source.encode(), check=True)

    def cudnn(self, major, minor, folder="nvidia"):
        source = f"int cudnnGetProperty(int p, int *v) {{ *v = p ? {minor} : {major}; return 0; }}"
        self.library(f"{folder}/libcudnn.so.{major}", source)

    def tensorflow(self, version="2.12.0", cuda=True):
        self.write("tensorflow/__init__.py", TENSORFLOW.format(version=version, cuda=cuda))
        pairs = (each.split("=") for each in CONFIGS[version].split())
        config = "".join(f'#define TF_{key}_VERSION "{value}"\n' for key, value in pairs)
        self.write("tensorflow/include/third_party/gpus/cuda/cuda_config.h", config)
        if version == "2.18.1":
            header = "tensorflow/include/third_party/gpus/cudnn/include/cudnn_version.h"
            self.write(header, "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 3\n")
        self.library("tensorflow/libtensorflow_framework.so.2", OPENER, runpath="../nvidia")
        for name in OPENED[version].split():
            self.library(f"nvidia/lib{name}")
        self.cudnn(*CUDNN[version])

    def torch(self):
        self.write("torch/__init__.py", TORCH)
        self.cudnn(8, 5, "torch/lib")
        self.library("torch/lib/libtorch_cuda.so", needs=["torch/lib/libcudnn.so.8"], runpath=".")
        late = ["driver/libcuda.so.1", "nvidia/libnvrtc.so.11.2"]
        for path in late:
            self.library(path)
        self.library("torch/lib/libcaffe2_nvrtc.so", needs=late, runpath="../../nvidia")

    def probe(self, *arguments, env=(), **expected):
        document = {"frameworks": [], "launchers": [], "boxes": {}, "horovod": False, **expected}
        self.write("expected.json", json.dumps(document))
        command = [sys.executable, GUEST / "run.py", "probe", "--expected=expected.json"]
        self.ended = subprocess.run(
            [*command, "--out=out.json", *arguments],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(self.folder), **dict(env)},
            capture_output=True,
            text=True,
        )
        checks = json.loads((self.folder / "out.json").read_text())
        assert self.ended.returncode == (0 if all(check["ok"] for check in checks) else 1)
        return {check.pop("check"): check for check in checks}

    def cuda(self, name, **options):
        return self.probe(cuda=[name], **options)[f"cuda:{name}"]


@pytest.fixture
def site(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("no C compiler on PATH")
    return Site(tmp_path)


@pytest.mark.parametrize("version", CONFIGS)
def test_tensorflow_finds_its_libraries_by_its_own_runpath(site, version):
    site.tensorflow(version)
    rand = "" if version == "2.18.1" else "libcurand, "
    found = f"libcublas, libcudart, libcudnn, libcufft, libcupti, {rand}libcusolver, libcusparse"
    detail = f"tensorflow finds {found}; nothing ran on a GPU"
    assert site.cuda("tensorflow") == {"ok": True, "detail": detail}


def test_each_missing_library_is_named_and_the_library_path_counts(site):
    site.tensorflow()
    (site.folder / "toolkit").mkdir()
    for name in ("libcudnn.so.8", "libcurand.so.10"):
        (site.nvidia / name).rename(site.folder / "toolkit" / name)

    check = site.cuda("tensorflow")
    assert (check["ok"], check["cause"]) == (False, "cuda-mismatch")
    assert check["detail"] == (
        "tensorflow does not find libcudnn.so.8; tensorflow does not find libcurand.so.10"
    )
    assert site.cuda("tensorflow", env={"LD_LIBRARY_PATH": site.folder / "toolkit"})["ok"]


def test_another_major_version_does_not_serve_even_under_the_right_name(site):
    site.tensorflow()
    (site.nvidia / "libcublas.so.11").unlink()
    site.library("nvidia/libcublas.so.12")
    assert site.cuda("tensorflow")["detail"] == "tensorflow does not find libcublas.so.11"

    (site.nvidia / "libcublas.so.11").symlink_to("libcublas.so.12")
    assert site.cuda("tensorflow")["detail"] == (
        "tensorflow asks for libcublas.so.11, and gets libcublas.so.12 under that name"
    )


def test_what_a_cuda_library_itself_lacks_is_named(site):
    site.tensorflow("2.18.1")
    site.library("elsewhere/libnvJitLink.so.12")
    site.library("nvidia/libcusparse.so.12", needs=["elsewhere/libnvJitLink.so.12"])
    assert site.cuda("tensorflow")["detail"] == "tensorflow does not find libnvJitLink.so.12"


@pytest.mark.parametrize(
    ("version", "cudnn", "built"),
    [("2.12.0", (8, 5), "8.6"), ("2.12.0", (8, 9), None), ("2.18.1", (9, 1), "9.3"),
     ("2.18.1", (9, 10), None)],
)  # fmt: skip
def test_tensorflow_refuses_an_older_cudnn(site, version, cudnn, built):
    site.tensorflow(version)
    site.cudnn(*cudnn)
    check = site.cuda("tensorflow")
    assert check["ok"] == (not built)
    if built:
        got = f"{cudnn[0]}.{cudnn[1]}"
        assert check["detail"] == (
            f"tensorflow was built with cuDNN {built}, and refuses the {got} that it gets"
        )


def test_the_profilers_library_only_warns(site):
    site.tensorflow()
    (site.nvidia / "libcupti.so.11.8").unlink()
    check = site.cuda("tensorflow")
    assert check["ok"]
    assert check["warning"] == (
        "tensorflow does not find libcupti.so.11.8, which only its profiler needs."
    )


def test_a_build_with_no_record_of_its_libraries_is_not_called_proven(site):
    site.tensorflow()
    shutil.rmtree(site.folder / "tensorflow/include")
    assert "none was checked" in site.cuda("tensorflow")["warning"]


def test_a_cpu_build_in_a_gpu_cell(site):
    site.tensorflow(cuda=False)
    check = site.cuda("tensorflow")
    assert (check["ok"], check["detail"]) == (False, "this tensorflow was built without CUDA")


def test_the_driver_is_exempt_but_hides_no_other_library(site):
    site.torch()
    assert site.cuda("torch")["ok"]
    (site.nvidia / "libnvrtc.so.11.2").unlink()
    assert site.cuda("torch")["detail"] == "torch does not find libnvrtc.so.11.2"


def test_a_linked_library_that_is_missing(site):
    site.torch()
    (site.folder / "torch/lib/libcudnn.so.8").unlink()
    check = site.cuda("torch")
    assert (check["ok"], check["cause"]) == (False, "cuda-mismatch")
    assert "libcudnn.so.8: cannot open" in check["detail"]


def test_one_frameworks_cudnn_is_too_old_for_the_other_in_one_process(site):
    site.tensorflow()
    site.torch()
    checks = site.probe(cuda=["tensorflow", "torch"], together=["tensorflow", "torch"])
    assert [check["ok"] for check in checks.values()] == [True] * 3
    warning = checks["together:tensorflow:torch"]["warning"]
    assert "cuDNN 8.6, and refuses the 8.5" in warning
    assert warning.endswith("No order works, so use tensorflow and torch in separate processes.")


ALL = ["tensorflow", "torch", "mxnet"]
ABORT = 'os.write(2, b"terminate called\\n  what():  no entropy\\n"); os.abort()'


def frameworks(site, **bodies):
    """Each notes its import, and the frameworks that came before it."""
    for name in ALL:
        head = f"""
            import os, sys, time
            before = [name for name in sys.modules if name in {ALL} and name != __name__]
            with open({str(site.folder / "imports")!r}, "a") as file:
                file.write(" ".join([*before, __name__]) + "\\n")
        """
        site.write(f"{name}.py", textwrap.dedent(head) + bodies.get(name, ""))


def warnings(checks):
    assert all(check["ok"] for check in checks.values())
    return {name: check["warning"] for name, check in checks.items() if "warning" in check}


def test_every_pair_is_imported_in_both_orders_and_each_first_one_once(site):
    frameworks(site)
    checks = site.probe(together=ALL)
    assert list(checks) == [
        "together:tensorflow:torch", "together:tensorflow:mxnet", "together:torch:mxnet",
    ]  # fmt: skip
    assert not warnings(checks)
    pairs = [f"{one} {other}" for one in ALL for other in ALL if one != other]
    assert sorted((site.folder / "imports").read_text().splitlines()) == sorted(ALL + pairs)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (ABORT, "no entropy"),
        ("raise ImportError('two protobufs')", "ImportError: two protobufs"),
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault"),
        ("time.sleep(600)", "it hangs"),
    ],
)
def test_a_clash_warns_and_names_the_order_that_works(site, fault, said):
    frameworks(site, torch=f"if before == ['tensorflow']: {fault}")
    warning = (
        f"`import tensorflow, torch` fails: {said}. "
        "Import torch before tensorflow; that order works."
    )
    timeout = 3 if "sleep" in fault else 300
    checks = site.probe(f"--timeout={timeout}", together=ALL)
    assert warnings(checks) == {"together:tensorflow:torch": warning}
    assert f"WARNING together:tensorflow:torch: {warning}\n" in site.ended.stdout


def test_what_fails_only_in_a_fork_is_no_clash(site):
    frameworks(
        site,
        tensorflow="pid = os.getpid()",
        torch="if before == ['tensorflow']: assert sys.modules['tensorflow'].pid == os.getpid()",
    )
    assert not warnings(site.probe(together=ALL))


def test_only_the_frameworks_that_a_flag_names_are_paired(site):
    frameworks(site)
    checks = site.probe("--framework=torch", "--framework=mxnet", together=ALL)
    assert list(checks) == ["together:torch:mxnet"]
    assert not site.probe("--framework=torch", together=ALL)


def pairs_then_probe(site, files=(), entry_points="", names=ALL):
    """Import the pairs, install a Horovod, and return the probe's warnings and its own imports."""
    command = [sys.executable, GUEST / "run.py", "probe.pairs", "pairs/answer.json", *ALL]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(site.folder)}
    subprocess.run(command, cwd=site.folder, env=env, check=True)
    info = "horovod-1.dist-info"
    site.write("horovod/__init__.py", "")
    site.write(f"{info}/METADATA", "Name: horovod\nVersion: 1\n")
    site.write(f"{info}/entry_points.txt", f"[console_scripts]\nhorovodrun = a:b\n{entry_points}")
    listed = ["horovod/__init__.py", f"{info}/RECORD", "../../../bin/horovodrun", *files]
    site.write(f"{info}/RECORD", "".join(f"{name},,\n" for name in listed))
    site.write("imports", "")
    checks = site.probe("--pairs=pairs/answer.json", together=names)
    return warnings(checks), (site.folder / "imports").read_text().splitlines()


def test_pairs_that_were_imported_before_horovod_give_the_same_checks_with_no_import(site):
    frameworks(site, torch=f"if before == ['tensorflow']: {ABORT}")
    found, imports = pairs_then_probe(site)
    assert (list(found), imports) == (["together:tensorflow:torch"], [])
    assert found == warnings(site.probe(together=ALL))


@pytest.mark.parametrize(
    ("change", "imports"),
    [
        ({"files": ["horovod.pth"]}, 9),
        ({"files": ["typing_extensions.py"]}, 9),
        ({"entry_points": "[torch.backends]\nhvd = horovod:load\n"}, 9),
        ({"names": ["torch", "mxnet"]}, 4),
    ],
)
def test_pairs_are_imported_again_if_the_answer_may_not_hold(site, change, imports):
    frameworks(site)
    assert len(pairs_then_probe(site, **change)[1]) == imports


def test_a_clash_that_comes_only_with_horovod_is_found(site):
    seeks = "import importlib.util; assert not importlib.util.find_spec('horovod'), 'met'"
    frameworks(site, torch=f"if before == ['mxnet']: {seeks}")
    assert "AssertionError: met" in pairs_then_probe(site)[0]["together:torch:mxnet"]


def test_an_import_that_was_killed_before_horovod_is_tried_again(site):
    early = "not os.path.exists(os.path.dirname(__file__) + '/horovod')"
    frameworks(site, torch=f"if before == ['mxnet'] and {early}: os.kill(os.getpid(), 9)")
    assert pairs_then_probe(site) == ({}, ["mxnet", "mxnet tensorflow", "mxnet torch"])
