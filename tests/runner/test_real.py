"""Two ranks of real Horovod."""

import re
import threading
import time

import pytest

from hvd_ci.build.result import BuildOptions
from hvd_ci.runner.launch import watch

pytestmark = pytest.mark.real

HEAD = """
        import ctypes, os, time
        import torch, horovod.torch as hvd
        hvd.init()

        def meet(name):
            assert hvd.allreduce(torch.ones(1), op=hvd.Sum, name=name).item() == 2

        def test_before(): meet("before")
"""
TAIL = """
        def test_after(): meet("after")
"""


def run_between_two_good_tests(project, source, **suite):
    result = project.test_file(HEAD + source + TAIL, ranks=2, **suite)
    assert not project.leftovers()
    return result


def assert_only_the_middle_test_failed(result):
    for rank in (0, 1):
        assert result.outcomes(1, rank)["test_before"] == "passed"
        assert result.outcomes(2, rank) == {"test_after": "passed"}
    assert (result.code, result.report["tests"]["passed"], result.report["tests"]["total"]) == (
        1, 2, 3,
    )  # fmt: skip


def test_a_segfault_on_one_rank(real_project):
    source = """
        def test_segfault():
            if hvd.rank() == 1:
                ctypes.string_at(0)
            meet("segfault")
    """
    result = run_between_two_good_tests(real_project, source)

    _, message, text = result.cases(rank=1)["test_segfault"]
    assert message == "rank 1 was killed by SIGSEGV"
    assert "in test_segfault" in text
    assert message in result.cases(rank=0)["test_segfault"][1]
    assert_only_the_middle_test_failed(result)


def test_a_deadlock(real_project):
    source = """
        def left(): meet("left")
        def right(): meet("right")
        def test_deadlock(): (left, right)[hvd.rank()]()
    """
    result = run_between_two_good_tests(real_project, source, timeout="25s")

    for rank, function in enumerate(("left", "right")):
        _, message, text = result.cases(rank=rank)["test_deadlock"]
        assert message == f"rank {rank} timed out after 25 s"
        assert f" in {function}\n" in text
    assert_only_the_middle_test_failed(result)


def test_a_failure_on_rank_1_only_before_a_collective(real_project, monkeypatch):
    monkeypatch.setattr(watch, "AFTER_FAILURE_SECONDS", 2)
    source = """
        def test_uneven():
            assert hvd.rank() == 0
            meet("uneven")
    """
    result = run_between_two_good_tests(real_project, source)

    assert result.cases(rank=1)["test_uneven"][0] == "failure"
    assert "left waiting after rank 1 failed" in result.cases(rank=0)["test_uneven"][1]
    assert_only_the_middle_test_failed(result)


def test_a_flaky_test(real_project):
    source = """
        def test_flaky():
            meet("flaky")
            if hvd.rank() == 1 and not os.path.exists("seen"):
                os.mkdir("seen")
                assert False
    """
    result = run_between_two_good_tests(real_project, source, retries=1)

    assert [result.outcomes(1, rank)["test_flaky"] for rank in (0, 1)] == ["passed", "failure"]
    assert result.outcomes(2, 0) == result.outcomes(2, 1) == {"test_flaky": "passed"}
    assert (result.code, len(result.report["flaky"]), result.report["runs"]["passed"]) == (0, 1, 6)


def test_a_collection_error(real_project):
    result = real_project.test_file("import no_such_module", ranks=2)

    for rank in (0, 1):
        assert "no_such_module" in result.cases(rank=rank)["test_it"][1]
    assert (result.code, result.report["runs"]["errors"]) == (1, 2)


def test_a_helper_that_outlives_its_test_holds_up_nothing(real_project):
    source = """
        def test_helper():
            import subprocess
            subprocess.Popen(["sleep", "600"], start_new_session=True)
    """
    result = run_between_two_good_tests(real_project, source, args="-s", timeout="40s")
    assert (result.code, result.report["runs"]["passed"]) == (0, 6)


def test_ctrl_c(real_project, ctrl_c):
    source = """
        def test_stuck():
            meet("stuck")
            os.makedirs("stuck", exist_ok=True)
            time.sleep(600)
    """
    seen = {}

    def interrupt():
        real_project.wait_for("stuck", 120)
        seen.update(running=real_project.leftovers(), at=time.monotonic())
        ctrl_c()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run_between_two_good_tests(real_project, source)

    assert time.monotonic() - seen["at"] < 15
    assert seen["running"]
    assert not real_project.leftovers()
    kept = [path.read_text() for path in real_project.results.rglob("rank-*.xml")]
    assert ["test_before" in text for text in kept] == [True, True]


def test_a_builtin_test_shows_the_values_that_differed(real_project):
    real_project.write(
        "lying/sitecustomize.py",
        """
        import os
        if "HOROVOD_RANK" in os.environ:
            import sys
            def lie(event, details):
                if event == "open" and hasattr(sys.modules.get("horovod.torch"), "alltoall"):
                    sys.modules["horovod.torch"].alltoall = lambda tensor: tensor * 0 + 41
            sys.addaudithook(lie)
        """,
    )
    env = {"PYTHONPATH": str(real_project.root / "lying")}
    matrix = real_project.matrix({"builtin": "torch", "env": env, "setup": "true"})
    result = real_project.test(matrix, keyword="alltoall and int32")

    assert "[41.0, 41.0]" in result.report["failures"][0]["occurrences"][0]["message"]


def test_the_builtin_suite_passes_on_the_cpu_and_fails_on_a_gpu_that_is_not_there(
    real_project, gpus
):
    # Docker would refuse a GPU that does not exist, so there the GPU unit is not run.
    on_host = real_project.engine.name == "host"
    gpus(2 if on_host else 0)
    real_project.write("pytest.ini", "[pytest]\naddopts = --no-such-flag")
    real_project.write("conftest.py", "raise SystemExit")
    result = real_project.test(real_project.matrix(device="gpu"))

    statuses = {unit["suite"]: unit["status"] for unit in result.units}
    assert statuses == {"builtin": "passed", "builtin-gpu": "failed" if on_host else "not-run"}
    assert result.outcomes()["test_distributed_optimizer[cpu]"] == "passed"
    assert ("no GPU is visible to torch" in result.log) == on_host
    assert result.code == 1


def test_forks_of_one_torch_draw_other_random_numbers(real_project):
    text = "import numpy, torch\ndef test_it():\n"
    text += "    print('DREW', numpy.random.rand(), torch.rand(1).item())"
    for name in "abc":
        real_project.write(f"tests/test_{name}.py", text)
    suite = {"name": "it", "pytest": ["tests"], "split": "file", "args": "-s"}
    result = real_project.test(real_project.matrix(suite), build=BuildOptions(jobs=1))

    assert result.code == 0 and "starting again" not in result.log, result.log
    drawn = re.findall(r"DREW (\S+) (\S+)", result.log)
    assert [len(set(each)) for each in zip(*drawn, strict=True)] == [3, 3]
