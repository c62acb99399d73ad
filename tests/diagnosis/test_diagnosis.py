import io
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.diagnosis.causes import CAUSES, fault_in, is_network_fault, read_knowledge
from hvd_ci.diagnosis.findings import diagnose, first_error
from hvd_ci.diagnosis.rules import rule_book

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_bytes())
LOGS = [
    pytest.param(cause, log, id=f"{cause}-{index}")
    for cause, logs in CASES.items()
    for index, log in enumerate(logs)
]
DRESSES = (
    "[1,0]<stderr>:{}\n",
    "Thu Aug 29 21:45:08 2019[1]<stdout>:{}\n",
    "2025-09-18T21:03:31.1162437Z #44 198.9   {}\r\n",
    "\x1b[1;31m{}\x1b[0m\x1b[K\n",
    "worker-1  | [0] {}\n",
)


def stream(text):
    return io.BytesIO(text.encode())


def causes(text):
    return [finding.cause for finding in diagnose(stream(text))]


@pytest.mark.parametrize(("cause", "log"), LOGS)
def test_names_the_cause_however_the_log_is_dressed(cause, log):
    findings = diagnose(stream(log))
    assert [finding.cause for finding in findings[:1]] == ([] if cause == "healthy" else [cause])
    for finding in findings:
        assert finding.line in log.splitlines()[finding.line_number - 1]
    for dress in DRESSES:
        assert diagnose(stream("".join(map(dress.format, log.splitlines())))) == findings, dress


def test_every_cause_has_a_log_that_shows_it():
    assert set(CASES) - {"healthy"} == set(CAUSES)


def test_rules_refer_to_what_exists():
    book = rule_book()
    for rule in book.rules:
        assert set(rule.explains) <= set(CAUSES)
        assert {*rule.if_seen, *rule.unless_seen} <= set(book.signs)
    launches = read_knowledge("launches")
    assert {*launches["signs"], *launches["vague"]} <= set(CAUSES)


@pytest.mark.parametrize(
    ("output", "words", "unavailable", "anywhere"),
    [
        ("Failed to fetch a: no space left on device", "disk is full", True, True),
        ("rpc error: code = Unavailable", "engine went away", True, True),
        ("Failed to fetch a: Hash mismatch", "hash in the lock", False, False),
        ("pull access denied", "base image", True, False),
        ("Temporary failure in name resolution", "download failed", True, False),
        ("NewConnectionError", "download failed", True, False),
    ],
)
def test_a_fault_that_is_not_the_cell_s(output, words, unavailable, anywhere):
    fault = fault_in(output, downloading=True)
    assert words in fault.meaning and fault.unavailable is unavailable
    assert fault_in(output, downloading=False) == (fault if anywhere else None)


def test_a_conflict_is_not_a_network_fault():
    assert is_network_fault("Caused by: DNS error")
    assert not is_network_fault("No solution found when resolving dependencies")


def test_the_first_error_wins_and_each_cause_is_listed_once():
    numpy, shm = CASES["numpy"][0], "failed to extend /dev/shm/nccl-x to 9 bytes"
    assert causes(f"{numpy}\n{shm}\n{numpy}\n") == ["numpy", "shm"]
    assert causes(f"{shm}\n{numpy}\n") == ["shm", "numpy"]


@pytest.mark.parametrize("cause", CAUSES)
def test_a_failed_check_is_taken_at_its_word(cause):
    log = (
        "OSError: mpi_lib.so: undefined symbol: f\n"
        f"#9 1.25 FAILED torch extension [{cause}]: UserWarning: Segmentation fault\n"
        "HorovodVersionMismatchError: Framework mxnet\n"
    )
    first = diagnose(stream(log))[0]
    assert (first.cause, first.line_number) == (cause, 2)


def test_a_failed_test_is_not_a_failed_check():
    assert causes("FAILED test_a.py::test_b[shm]: no\nFAILED x [unheard-of]: no\n") == []


def test_a_harmless_line_does_not_hide_a_later_error():
    log = "-- Could NOT find MPI (missing: X)\n" * 50 + "  Could NOT find MPI (missing: X)\n"
    assert [(f.cause, f.line_number) for f in diagnose(stream(log))] == [("mpi-missing", 51)]


@pytest.mark.parametrize(
    ("name", "demangled", "owner"),
    [
        ("_ZN2at4_ops5zeros4callEv", "at::_ops::zeros::call()", "torch"),
        ("_ZNK10tensorflow8OpKernel4nameEv", "tensorflow::OpKernel::name() const", "tensorflow"),
        ("_Z11MXAPIHandlev", "MXAPIHandle()", "mxnet"),
        ("ncclBroadcast", "ncclBroadcast", "nccl"),
    ],
)
def test_a_missing_symbol_is_demangled_and_has_an_owner(name, demangled, owner):
    first = diagnose(stream(f"OSError: mpi_lib.so: undefined symbol: {name}\n"))[0]
    assert (first.cause, first.symbol.demangled) == ("undefined-symbol", demangled)
    assert owner in first.symbol.owner.lower()
    assert demangled in first.remedy
    assert first.symbol.owner in first.remedy


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (
            "  error: subprocess-exited-with-error\n"
            "ModuleNotFoundError: No module named 'mxnet'\n"
            "a.cc:1:2: warning: unused\n#8 3.14 a.cc:3:4: error: expected ';'\n"
            "make: *** [all] Error 2\n",
            "a.cc:3:4: error: expected ';'",
        ),
        ("CMake Error at CMakeLists.txt:4 (message):\n  Unknown GPU\n", "Unknown GPU"),
        (
            "[0]<stderr>:    raise KeyError(f'Error: {x}')\n[0]<stderr>:KeyError: 'x'\n"
            "RuntimeError: Horovod detected that one or more processes exited\n",
            "KeyError: 'x'",
        ),
        ("Process 1 exit with status code 139.\n", "Process 1 exit with status code 139."),
        ("error: something new\n", "error: something new"),
        ("Building CXX object error.cc.o\n3 passed\n", None),
    ],
)
def test_first_error(log, expected):
    assert first_error(stream(log)) == expected


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.binary(max_size=300), st.binary(max_size=300))
def test_junk_around_an_error_changes_nothing(before, after):
    log = b"start\n" + before + b"\n\nmpirun has detected an attempt to run as root.\n" + after
    (finding,) = diagnose(io.BytesIO(log))
    assert (finding.cause, finding.line_number) == ("mpi-as-root", before.count(b"\n") + 4)


def test_a_stranger_s_symbol_has_no_owner():
    first = diagnose(stream("ImportError: dlopen(a.so, 2): Symbol not found: __ZN4acme1fEv\n"))[0]
    assert (first.symbol.demangled, first.symbol.owner) == ("acme::f()", None)


@pytest.mark.parametrize(
    "log",
    [
        "KeyError: 'x'\nRuntimeError: Horovod has been shut down.\n",
        "RuntimeError: CUDA out of memory.\n",
        "git@example.com: Permission denied (publickey).\n"
        "fatal: Could not read from remote repository.\n",
        "RuntimeError: CUDA error: an illegal instruction was encountered\n",
        "Error: Exec format error\nmpirun was unable to start the specified application\n",
        "ModuleNotFoundError: No module named 'mpi4py'\n",
        "-- Could NOT find Mxnet (missing: X)\nCMake Error at a.txt:1 (file):\n  Denied\n",
    ],
)
def test_a_failure_of_another_kind_gets_no_cause(log):
    assert causes(log) == []
    assert first_error(stream(log))
