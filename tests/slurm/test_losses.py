"""Nothing is lost or left. `finish` also waits for an empty queue."""

import json
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

pytestmark = pytest.mark.slurm

# Each run of a test is noted outside the project. The third stands still until it is let go.
TESTS = """
import os, pathlib, pytest, time
NOTES = pathlib.Path(os.environ["NOTES"])

@pytest.mark.parametrize("n", range(5))
def test_it(n):
    if os.environ["HVD_CI_RANK"] == "0":
        with (NOTES / "ran").open("a") as ran:
            ran.write(str(n))
    if n == 2 and not (NOTES / "go").exists():
        time.sleep(1)
        (NOTES / "waits").write_text(os.uname().nodename)
        time.sleep(600)
    assert n != 1
"""


@pytest.fixture
def midway(plain, project, cluster, wait_until):
    """Start a run, and give it once its third test is running."""
    notes = project.root.with_name(f"{project.root.name}-notes")
    project.as_user("mkdir", notes)

    def start(more="", under=()):
        env = json.dumps({"NOTES": str(notes)}, ensure_ascii=False)
        plain(f"suites: [{{name: unit, pytest: [test_it.py], env: {env}, {more}}}]")
        project.write("test_it.py", TESTS)
        run = project.start(under=under)
        wait_until((notes / "waits").exists)
        (notes / "go").touch()
        (job,) = cluster.queue()
        return run, job

    start.notes = notes
    yield start
    cluster.admin("scontrol", "update", "partition=main", "preemptmode=requeue", "gracetime=0")
    for node in cluster.admin("sinfo", "--noheader", "--states=down", "--format=%N").split():
        cluster.admin("scontrol", "update", f"nodename={node}", "state=resume")


def node_down(node):
    return ["scontrol", "update", f"nodename={node}", "state=down", "reason=test"]


@pytest.mark.parametrize("how", ["node", "requeue", "time limit", "one node of two"])
def test_the_rest_run_in_a_new_job_and_no_test_is_blamed(midway, project, cluster, how):
    run, job = midway("ranks: 2, hosts: 2" if how == "one node of two" else "")
    if how == "node":
        cluster.admin(*node_down((midway.notes / "waits").read_text()))
    elif how == "one node of two":
        cluster.admin(*node_down("n2"))
        cluster.admin("scontrol", "update", "nodename=n2", "state=resume")
    elif how == "requeue":
        cluster.admin("scontrol", "requeue", job)
    else:
        cluster.admin("scontrol", "update", f"jobid={job}", "endtime=now+2")

    report = project.finish(run, expect=1)
    assert {name: n for name, n in report["tests"].items() if n} == {
        "total": 5, "passed": 4, "failed": 1,
    }  # fmt: skip
    assert [each["test"] for each in report["failures"]] == ["test_it::test_it[1]"]
    assert Counter((midway.notes / "ran").read_text()) == Counter("012234")
    assert f"Slurm ended job {job}" in project.said
    assert how != "time limit" or "(time limit)" in project.said


@pytest.mark.parametrize(
    "settings", ["preemptmode=requeue", "preemptmode=cancel", "preemptmode=cancel gracetime=600"]
)
def test_a_preempted_job_is_given_up_at_once(midway, project, cluster, settings):
    cluster.admin("scontrol", "update", "partition=main", *settings.split())
    run, job = midway()
    urgent = ("--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null")
    cluster.admin("sbatch", *urgent, "--wrap=sleep 2")

    assert project.finish(run, expect=1)["tests"]["passed"] == 4
    assert Counter((midway.notes / "ran").read_text()) == Counter("012234")
    assert f"Slurm ended job {job} (preemption); the rest go to a new job" in project.said


def test_the_time_of_a_suspension_fails_no_test(midway, project, cluster):
    run, job = midway("timeout: 20")
    cluster.admin("scontrol", "suspend", job)
    with suppress(subprocess.TimeoutExpired):
        run.wait(25)
    with suppress(subprocess.CalledProcessError):  # It is gone, if all is well.
        cluster.admin("scontrol", "resume", job)

    assert project.finish(run, expect=1)["tests"]["passed"] == 4
    assert f"Slurm ended job {job} (suspension)" in project.said


@pytest.mark.parametrize(
    ("under", "seconds"),
    [
        # Here hvd-ci is stopped too, for longer than a node may be silent.
        (["sh", "-c", 'sbatch --wait --output=output.log --wrap "$*"', "sh"], 95),
        (["salloc"], 25),
    ],
    ids=["sbatch", "salloc"],
)
def test_inside_an_allocation_a_run_goes_on_after_its_suspension(
    midway, project, cluster, under, seconds
):
    run, job = midway("timeout: 20", under=under)
    cluster.admin("scontrol", "suspend", job)
    time.sleep(seconds)
    cluster.admin("scontrol", "resume", job)

    assert project.finish(run, expect=1)["tests"]["passed"] == 4
    assert Counter((midway.notes / "ran").read_text()) == Counter("012234")


def test_a_node_that_falls_silent_is_given_up_before_slurm_notices(midway, project, cluster):
    run, _ = midway("ranks: 2, hosts: 2")
    (frozen,) = (
        each for each in psutil.process_iter(["cmdline", "environ"])
        if "launch" in (each.info["cmdline"] or ())
        and str(cluster.folder) in each.info["environ"].get("SLURM_CONF", "")
        and each.info["environ"].get("SLURMD_NODENAME") == "n2"
    )  # fmt: skip
    frozen.suspend()

    assert project.finish(run, expect=1)["tests"]["passed"] == 4
    assert "the node n2 stopped answering" in project.said


def test_the_idle_fork_servers_of_a_lost_job_blame_no_test(plain, cluster, wait_until):
    project = plain("suites: [{name: unit, pytest: [.], split: file}]")
    for number in range(3):
        project.write(f"test_{number}.py", "import time\ndef test_it(): time.sleep(5)")
    go = project.root.with_name("go")
    waits = f"import os, time\ndef test_it(): time.sleep(0 if os.path.exists({str(go)!r}) else 600)"
    project.write("test_waits.py", waits)
    run = project.start()
    wait_until(lambda: project.said.count(": passed in") == 3)
    go.touch()
    cluster.admin("scancel", "--user=tester")

    assert project.finish(run)["tests"]["passed"] == 4


def test_a_test_that_no_job_outlasts_ends_the_trying(plain, cluster):
    project = plain("suites: [{name: unit, pytest: [test_it.py]}]")
    project.write(
        "test_it.py",
        """
        import os, time
        def test_first(): pass
        def test_ends_its_job():
            time.sleep(1)
            os.system("CANCEL")
            time.sleep(600)
        def test_last(): pass
        """.replace("CANCEL", cluster.cancel_from_a_test),
    )
    report = project.test(expect=1)
    (failure,) = report["failures"]
    assert failure["test"] == "test_it::test_ends_its_job"
    assert "cut short 3 times in a row" in failure["occurrences"][0]["message"]
    assert report["tests"]["passed"] == 2


def test_coverage_is_whole_though_no_job_outlasts_the_suite(project, cluster):
    project.build(
        "baseline: {python: 3.11, horovod: none, pip: [pytest-cov]}\n"
        "suites: [{name: unit, pytest: [test_it.py], args: [--cov=mine, --cov-fail-under=100]}]"
    )
    project.write("mine.py", "".join(f"def f{n}():\n    return {n}\n" for n in range(4)))
    # The first job lasts for three tests, and every later one for two.
    project.write(
        "test_it.py",
        """
        import itertools, mine, os, pytest, time
        so_far, limit = itertools.count(), 2 if os.path.exists("cut") else 3

        @pytest.mark.parametrize("n", range(4))
        def test_it(n):
            if next(so_far) == limit:
                open("cut", "w").close()
                time.sleep(1)
                os.system("CANCEL")
                time.sleep(600)
            assert getattr(mine, f"f{n}")() == n
        """.replace("CANCEL", cluster.cancel_from_a_test),
    )
    report = project.test()
    assert {name: n for name, n in report["tests"].items() if n} == {"total": 4, "passed": 4}
    assert report["cells"][0]["coverage"]["unit"]["percent"] == 100
    assert project.said.count("Slurm ended job") == 2


def test_coverage_that_cannot_be_measured_again_fails_its_unit(project, cluster):
    project.build(
        "baseline: {python: 3.11, horovod: none, pip: [pytest-cov]}\n"
        "suites: [{name: unit, pytest: [test_it.py], args: [--cov=.]}]"
    )
    project.write(
        "test_it.py",
        """
        import os, time
        def end_the_job():
            open("cut", "w").close()
            time.sleep(1)
            os.system("CANCEL")
            time.sleep(600)
        def test_first():
            if os.path.exists("cut"): end_the_job()
        def test_second():
            if not os.path.exists("cut"): end_the_job()
        """.replace("CANCEL", cluster.cancel_from_a_test),
    )
    assert project.test(expect=1)["tests"]["passed"] == 2
    assert "its lost coverage was not measured again: Slurm ended job" in project.said


def test_ctrl_c_cancels_the_job_and_keeps_what_had_finished(midway, project, cluster):
    run, _ = midway()
    project.hvd_ci_of(run).send_signal(signal.SIGINT)
    project.finish(run, expect=130)

    report = project.as_user(*project.own("report", "results", "--json")[:-1]).stdout
    assert [json.loads(report)["tests"][name] for name in ("passed", "failed")] == [1, 1]
    assert not cluster.left_on_nodes()


def test_ctrl_c_cancels_a_job_that_waits(plain, cluster, wait_until):
    project = plain("runners: [{slurm: {options: [--hold]}}]\nsuites: [{name: a, run: 'true'}]")
    run = project.start()
    wait_until(lambda: "waits: JobHeldUser" in project.said)
    project.hvd_ci_of(run).send_signal(signal.SIGINT)
    project.finish(run, expect=130)


def test_after_kill_9_the_job_ends_by_itself(midway, project, cluster, wait_until):
    run, _ = midway()
    project.hvd_ci_of(run).kill()
    run.wait()
    wait_until(lambda: not cluster.queue(), seconds=30)
    assert not cluster.left_on_nodes()


def test_after_kill_9_of_every_process_the_next_run_ends_the_job(midway, project, cluster):
    run, job = midway()
    everything = psutil.Process(run.pid).children(recursive=True)
    for process in everything:
        process.suspend()
    for process in everything:
        process.kill()
    run.kill()
    run.wait()
    assert cluster.queue() == [job]

    # A plain squeue lists no job of a hidden partition.
    cluster.admin("scontrol", "update", "partition=main", "hidden=yes")
    try:
        assert project.test(expect=1)["tests"]["passed"] == 4
    finally:
        cluster.admin("scontrol", "update", "partition=main", "hidden=no")
