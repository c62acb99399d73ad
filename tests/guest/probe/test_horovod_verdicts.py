import io

import pytest

from hvd_ci.diagnosis.findings import diagnose
from hvd_ci.guest.probe.binaries.elf import Library
from hvd_ci.guest.probe.horovod.verdicts import (
    LaunchReports,
    judge_allreduce,
    judge_load,
    judge_version,
)
from hvd_ci.guest.processes import Completed
from hvd_ci.verify.prove import check_from

LIBRARY = Library(["libmxnet.so"], [], [], [], [])
BUILT = {"MPI": True, "Gloo": True}
SYMBOL = "_Z20MXAPIHandleExceptionRKSt9exception"
HARMLESS = "W Could not load 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open it\n"


def done(rank, **changes):
    facts = {"size": 2, "enabled": True, "total": [11.0, 22.0, -33.0]}
    return {"stage": "done", "rank": rank, **facts, **changes}


def failed_load(error, **facts):
    report = {"stage": "extension", "version": "1", "missing": [], "undefined": [], **facts}
    # The other rank was killed before it got as far.
    return LaunchReports(Completed(1, ""), [{"stage": "framework"}, {**report, "error": error}])


def cause_of(result):
    """What `verify` makes of the result, which a build must also find in BuildKit's log."""
    blocked = result.blocks("load")
    printed = f"{result.line('load')}\n{blocked.line('abi')}".splitlines()
    log = "".join(f"#9 1.25 {line}\n" for line in ["No module named 'earlier'", *printed])
    found = diagnose(io.BytesIO(log.encode()))[0]
    assert found.line in log.splitlines()[found.line_number - 1]
    assert {check_from(each.to_json("load")).cause for each in (result, blocked)} == {found.cause}
    return found.cause


def test_two_ranks_with_the_right_sum_pass_and_claim_no_gpu():
    result = judge_allreduce(
        "mpi", BUILT, LaunchReports(Completed(0, ""), [done(1), done(0)]), None
    )
    assert result.ok
    assert "nothing ran on a GPU" in result.detail


@pytest.mark.parametrize(
    ("code", "reports", "words"),
    [
        (0, [], "horovodrun --mpi failed"),
        (0, [done(0)], "got rank 0 of 2"),
        (0, [done(0, size=1), done(0, size=1)], "rank 0 of 1, rank 0 of 1"),
        (0, [done(0), done(1, total=[10.0, 20.0, -30.0])], "rank 1 got [10.0"),
        (0, [done(0), done(1, enabled=False)], "did not get the MPI controller"),
        (1, [done(0), done(1)], "shutdown failed"),
        (None, [done(0), done(1)], "timed out in shutdown"),
    ],
)
def test_anything_less_fails(code, reports, words):
    result = judge_allreduce("mpi", BUILT, LaunchReports(Completed(code, ""), reports), None)
    assert not result.ok
    assert words in result.detail


def test_a_missing_mpirun_is_blamed_only_if_horovod_has_mpi():
    attempt = LaunchReports(Completed(1, "Exception: horovod does not find an installed MPI."), [])
    assert cause_of(judge_allreduce("mpi", BUILT, attempt, None)) == "mpi-missing"
    assert judge_allreduce("mpi", {"MPI": False}, attempt, None).cause == "no-controller"


@pytest.mark.parametrize(
    ("code", "output", "cause"),
    [
        (None, "", "stall"),
        (1, "what(): rp != nullptr. Unable to find address for: 5fe66b7b4df0\nAborted", "hostname"),
        (1, "what():  std::bad_alloc\nExit code: 134", "cxx-abi"),
        (1, "Exit code: 137", "oom-killed"),
        (1, HARMLESS + "[ 3] /lib/libmpi.so.40(MPI_Init+0x1)\nExit code: 139", "segfault"),
    ],
)
def test_a_crash_in_init_has_its_cause(code, output, cause):
    result = judge_allreduce(
        "gloo", BUILT, LaunchReports(Completed(code, output), [{"stage": "init"}]), None
    )
    assert (cause_of(result), result.output) == (cause, output)
    assert "init()" in result.detail


def test_the_telling_line_is_shown_however_long_the_backtrace_after_it():
    said = "what():  std::bad_alloc"
    ended = Completed(1, f"[0]<stderr>:{said}\n" + "[ 3] /lib/libc.so.6(abort+0x1)\n" * 200)
    result = judge_allreduce("mpi", BUILT, LaunchReports(ended, [{"stage": "init"}]), None)
    assert cause_of(result) == "cxx-abi"
    assert said in result.line("allreduce")
    assert said not in result.blocks("allreduce").line("other")
    assert check_from(result.to_json("allreduce")).detail.endswith(said)


def test_a_rank_s_own_error_counts_and_not_the_killing_of_the_other():
    report = {"stage": "allreduce", "error": "TypeError: no such argument"}
    attempt = LaunchReports(Completed(1, "rank 1 got signal 9\n"), [report])
    assert cause_of(judge_allreduce("gloo", BUILT, attempt, None)) == "framework-api"


def test_verify_looks_further_where_the_guess_is_vague():
    ended = Completed(1, "ValueError: Gloo support has not been built.\n")
    result = judge_allreduce("gloo", BUILT, LaunchReports(ended, [{"stage": "init"}]), None)
    assert result.cause == "segfault"
    assert check_from(result.to_json("allreduce")).cause == "no-controller"


@pytest.mark.parametrize("known", [None, "stale-build"])
def test_an_undefined_symbol_is_demangled_and_yields_to_a_known_cause(known):
    attempt = failed_load(f"OSError: x.so: undefined symbol: {SYMBOL}", undefined=["MXOther"])
    result = judge_load("mxnet", LIBRARY, attempt, known)
    assert result.cause == (known or "undefined-symbol")
    assert "MXAPIHandleException(std::exception const&), which libmxnet.so should" in result.detail
    assert "MXOther" in result.detail


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("libnccl.so.2", "nccl-missing"),
        ("libmpi.so.40", "mpi-missing"),
        ("libcudart.so.12", "cuda-mismatch"),
        ("libtensorflow_framework.so.1", "stale-build"),
    ],
)
def test_a_missing_library_has_its_cause(library, cause):
    attempt = failed_load(f"OSError: {library}: cannot open shared object file", missing=[library])
    result = judge_load("mxnet", LIBRARY, attempt, None)
    assert cause_of(result) == cause
    assert f"needs {library}" in result.detail


def test_a_framework_that_does_not_import_is_not_blamed_on_horovod():
    report = {
        "stage": "framework",
        "error": "AttributeError: module 'numpy' has no attribute 'bool'",
    }
    result = judge_load("mxnet", LIBRARY, LaunchReports(Completed(1, ""), [report]), None)
    assert cause_of(result) == "numpy"
    assert result.detail.startswith("import mxnet failed")


@pytest.mark.parametrize(
    ("metadata", "ok"),
    [
        ('{"pytorch": "2.0.0+cu117"}', True),
        ('{"pytorch": "2.0.0+cpu"}', False),
        ('{"dummy": "none"}', False),
        ('{"pytorch": ', False),
        ("[]", False),
        (None, False),
    ],
)
def test_the_compiled_for_version_must_be_exact(tmp_path, metadata, ok):
    if metadata:
        (tmp_path / "metadata.json").write_text(metadata)
    assert judge_version("torch", tmp_path, "2.0.0+cu117").cause == (None if ok else "stale-build")
