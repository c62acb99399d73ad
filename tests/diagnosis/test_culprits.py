"""A finding names the package that failed, and speaks of Horovod only if that is Horovod."""

import io
import re

import pytest

from hvd_ci.diagnosis.causes import CAUSES
from hvd_ci.diagnosis.findings import describe, diagnose
from hvd_ci.diagnosis.log_reader import BLOCK_SIZE
from hvd_ci.diagnosis.rules import rule_book

SITE = "/v/lib/python3.10/site-packages"
NO_MPI = "a.c:2:10: fatal error: mpi.h: No such file or directory\n"
FAILURES = [
    ("mpi4py", "mpi-missing", "error: Cannot compile MPI programs. Check your configuration!!!"),
    ("mpi4py", "mpi-missing", "from mpi4py import MPI\nImportError: libimf.so: cannot open shared"),
    (
        "mpi4py", "mpi-missing",
        "ld: libmpi.so: undefined reference to `opal_f'\nerror: Cannot link MPI programs.\n"
        "ERROR: Failed building wheel for mpi4py",
    ),
    ("mpi4py", "undefined-symbol", f"ImportError: {SITE}/mpi4py/MPI.so: undefined symbol: ompi_f"),
    (
        "deepspeed", "cuda-mismatch",
        "deepspeed.ops.op_builder.builder.MissingCUDAException: CUDA_HOME does not exist",
    ),
    (
        "deepspeed", "compiler-version",
        "gcc: fatal error: cannot execute 'cc1plus'\n"
        "RuntimeError: Error building extension 'fused_adam'\n"
        "AttributeError: 'DeepSpeedCPUAdam' object has no attribute 'ds_opt_adam'",
    ),
    (
        "deepspeed", "extension-not-built",
        "AttributeError: 'A' object has no attribute 'ds_opt_adam'",
    ),
    (
        "deepspeed", "framework-api",
        f'File "{SITE}/deepspeed/a.py", line 1\n'
        "ModuleNotFoundError: No module named 'torch._six'",
    ),
    ("apex", "extension-not-built", "ModuleNotFoundError: No module named 'amp_C'"),
    ("apex", "framework-api", "/src/apex/csrc/a.cpp:1:2: error: 'AT_CHECK' was not declared"),
    (
        "apex", "cuda-mismatch",
        "RuntimeError: Cuda extensions are being compiled with a version of Cuda that does not "
        "match the version used to compile Pytorch binaries.",
    ),
    (
        "flash-attn", "build-env",
        'File "/tmp/pip-install-x/flash-attn/setup.py", line 9, in <module>\n'
        "ModuleNotFoundError: No module named 'torch'",
    ),
    (
        "flash-attn", "cuda-mismatch",
        'File "/src/flash-attention/setup.py", line 9, in get_cuda_bare_metal_version',
    ),
    (
        "flash-attn", "cxx-abi",
        f"{SITE}/flash_attn_2_cuda.so: undefined symbol: _ZN3c101fENSt7__cxx1112basic_stringE",
    ),
    (
        "flash-attn", "extension-not-built",
        "Failed to import a:\nNo module named 'flash_attn_2_cuda'",
    ),
    ("torch-sparse", "stale-build", "RuntimeError: No such operator torch_sparse::spmm"),
    ("acme-ops", "undefined-symbol", f"ImportError: {SITE}/acme_ops/_C.so: undefined symbol: f"),
    ("acme-ops", "oom-killed", "cicc died due to signal 9\n\u00d7 Failed to build `acme-ops==1.0`"),
    (
        "acme-ops", "build-env",
        "a.cc:1:10: fatal error: zlib.h: No such file or directory\n"
        "ERROR: Failed building wheel for acme_ops",
    ),
]  # fmt: skip


def findings_in(log):
    return diagnose(io.BytesIO(f"{log}\n".encode()))


@pytest.mark.parametrize(("package", "cause", "log"), FAILURES)
def test_another_package_is_named_and_horovod_is_not(package, cause, log):
    findings = findings_in(log)
    assert (findings[0].cause, findings[0].package) == (cause, package)
    assert f"`{package}`" in findings[0].remedy and package in findings[0].title
    assert "horovod" not in describe(findings).lower()


@pytest.mark.parametrize(
    ("log", "package"),
    [
        (f"Collecting horovod\n{NO_MPI}ERROR: Failed building wheel for mpi4py", "mpi4py"),
        (f"Collecting mpi4py\n{NO_MPI}ERROR: Failed building wheel for horovod", "horovod"),
        (f"import horovod.torch\n{SITE}/apex/amp_C.so: undefined symbol: f", "apex"),
        (f"import apex\n{SITE}/horovod/torch/mpi_lib_v2.so: undefined symbol: f", "horovod"),
        (f"Successfully installed apex-0.1\n{NO_MPI}", None),
        ('File "/home/me/envs/deepspeed/lib/a.py", line 1\nSegmentation fault', None),
        ("horovodrun -np 2 python deepspeed_job.py\nHost key verification failed.", "horovod"),
    ],
)
def test_a_package_that_is_only_mentioned_is_not_blamed(log, package):
    first = findings_in(log)[0]
    assert first.package == package
    assert package == "horovod" or "horovod" not in first.remedy.lower()


def test_the_installer_names_the_package_long_after_the_error():
    filler = "compiling\n" * (BLOCK_SIZE // 4)
    assert findings_in(f"{NO_MPI}{filler}Failed building wheel for h5py")[0].package == "h5py"


@pytest.mark.parametrize("package", ["apex", None])
def test_no_remedy_for_another_package_speaks_of_horovod(package):
    special = [(CAUSES[rule.cause], rule.remedy) for rule in rule_book().rules if rule.remedy]
    for cause, remedy in (*special, *((cause, None) for cause in CAUSES.values())):
        texts = cause.title_for(package), cause.remedy_for(package, remedy)
        assert not re.search(r"(?i)horovod|\bhvd\.|\$package", " ".join(texts)), cause.id
        assert not package or all(package in text for text in texts)


def test_a_remedy_for_horovod_has_no_word_left_to_fill():
    for rule in (rule for rule in rule_book().rules if rule.cause):
        assert "$package" not in CAUSES[rule.cause].remedy_for("horovod", rule.remedy)


@pytest.mark.parametrize(
    ("check", "package"),
    [("load:apex", "apex"), ("package:timm", "timm"), ("load:torch", "horovod")],
)
def test_a_check_is_horovod_s_unless_it_names_another_package(check, package):
    log = f"ok horovod\nFAILED {check} [undefined-symbol]: undefined symbol: f\n"
    assert diagnose(io.BytesIO(log.encode()))[0].package == package
