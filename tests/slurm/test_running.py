"""Where units run, and what is refused."""

import json
import re

import pytest

pytestmark = pytest.mark.slurm

ON_A_NODE = "import socket\ndef test_node(): assert socket.gethostname() in ('n1', 'n2')\n"
SPLIT = "suites: [{name: unit, pytest: [.], split: file}]\n"


def test_many_units_share_one_job_and_their_files_reach_the_project(plain, cluster):
    project = plain(SPLIT)
    for number in range(20):
        writes = f"def test_writes(): open('made-{number}', 'w').write('x')\n"
        project.write(f"test_{number}.py", ON_A_NODE + writes)
    before = cluster.jobs_so_far()

    assert project.test()["tests"]["passed"] == 40
    assert len({*cluster.jobs_so_far()} - {*before}) == 1
    assert len(list(project.root.glob("made-*"))) == 20
    assert not cluster.left_on_nodes()

    project.write("test_3.py", "def test_it(): assert 1 == 2")
    report = project.test("--reuse", expect=1)
    assert [each["test"] for each in report["failures"]] == ["test_3::test_it"]


def test_a_crash_and_a_hang_are_the_tests_own(plain):
    project = plain("suites: [{name: unit, pytest: [test_it.py], timeout: 10}]")
    project.write(
        "test_it.py",
        """
        import os, time
        def test_hangs(): time.sleep(600)
        def test_crashes(): os.abort()
        def test_passes(): pass
        """,
    )
    report = project.test(expect=1)
    messages = {it["test"]: it["occurrences"][0]["message"] for it in report["failures"]}
    assert messages == {
        "test_it::test_hangs": "the process timed out after 10 s",
        "test_it::test_crashes": "the process was killed by SIGABRT",
    }
    assert report["tests"]["passed"] == 1


def test_the_project_is_installed_and_a_secret_stays_out_of_slurm(project, cluster, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2-hunter2")
    project.write(
        "setup.py",
        "import setuptools\nsetuptools.setup(name='mine', version='1.5', py_modules=['mine'])",
    )
    project.write("mine.py", "")
    project.write(
        "test_it.py",
        """
        import glob, importlib.metadata, os
        def test_it():
            assert importlib.metadata.version("mine") == "1.5"
            assert os.environ["TOKEN"][:6] == "hunter" and "SLURM_JOB_ID" not in os.environ
            print(os.environ["TOKEN"])
        """,
    )
    project.build(
        "baseline: {python: 3.11, horovod: none, pip: [.]}\n"
        "suites: [{name: unit, pytest: [test_it.py], args: [-s], pass-env: [TOKEN]}]"
    )
    assert project.test()["tests"]["passed"] == 1
    assert "***" in project.logs and "hunter2" not in project.logs
    stored = cluster.admin("sh", "-c", "cat /run/slurmctld/hash.*/job.*/environment")
    assert "PATH=" in stored and "hunter2" not in stored


def test_each_unit_has_the_gpu_that_slurm_gave_it_and_no_other(plain):
    project = plain(
        "runners: [{slurm: {}}, {slurm: {partition: main}, gpus: 2}]\n"
        "suites:\n"
        "- {name: gpu, pytest: [test_gpu.py], split: test, gpus: 1}\n"
        "- {name: cpu, run: 'test -z \"$CUDA_VISIBLE_DEVICES\"'}\n"
        "- {name: wide, run: 'true', gpus: 3}\n"
    )
    project.write(
        "test_gpu.py",
        """
        import os, pytest, time
        @pytest.mark.parametrize("n", range(4))
        def test_alone(n):
            (gpu,) = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
            os.mkdir(f"busy-{int(gpu)}")
            time.sleep(3)
            os.rmdir(f"busy-{gpu}")
        """,
    )
    assert project.test("--allow-not-run")["tests"]["passed"] == 5
    assert set(re.findall(r"with GPU (\S+)", project.logs)) == {"0", "1"}
    assert "it needs 3 GPUs on a node" in project.said


@pytest.mark.parametrize(
    ("runner", "complaint"),
    [
        ("slurm:\n    partition: nope", "matrix.yaml:5: this cluster has no partition nope"),
        ("slurm: {}\n  gpus: 3", "matrix.yaml:5: no node of the default partition has 3 GPUs"),
        ("slurm: {options: [--clusters=x]}", "matrix.yaml:4: --clusters=x cannot be used"),
        ("slurm: {options: [--constraint=x]}", "matrix.yaml:4: Slurm refuses"),
    ],
)
def test_what_the_cluster_lacks_is_refused_with_its_line(project, cluster, runner, complaint):
    project.write(
        "matrix.yaml",
        f"baseline: {{horovod: none, python: 3.11}}\nsuites: [{{name: a, run: 'true'}}]\n"
        f"runners:\n- {runner}",
    )
    project.test(expect=2)
    assert complaint in project.said


def test_a_cache_or_project_that_the_nodes_lack_is_named_before_any_build(project, cluster):
    project.write(
        "matrix.yaml", "baseline: {python: 3.11, horovod: none}\nsuites: [{name: a, run: 'true'}]"
    )
    private = project.as_user("mktemp", "-d").stdout.strip()
    project.test(under=["env", f"HVD_CI_CACHE={private}"], expect=3)
    assert f"the node n1 does not see the cache, {private}" in project.said

    project.as_user("cp", "matrix.yaml", private)
    project.test(f"--file={private}/matrix.yaml", expect=3)
    assert f"the node n1 does not see the project, {private}" in project.said
    project.as_user("rm", "-r", private)


def test_inside_an_allocation_it_uses_that_one(plain, cluster):
    project = plain(
        "suites:\n- {name: unit, pytest: [.], split: file}\n"
        "- {name: both, run: 'test $(uname -n) = n$((RANK + 1))', ranks: 2, hosts: 2}"
    )
    for number in range(8):
        project.write(f"test_{number}.py", ON_A_NODE)
    before = cluster.jobs_so_far()
    batch = ["sh", "-c", 'sbatch --wait --nodes=2 --mem=4G --output=batch --wrap="$*"', "sh"]

    assert project.test(under=batch)["tests"]["passed"] == 9
    assert len({*cluster.jobs_so_far()} - {*before}) == 1


def test_without_an_overlay_a_launch_gets_a_copy(plain, monkeypatch):
    monkeypatch.setenv("HVD_CI_ISOLATION", "copy")
    project = plain("suites: [{name: a, run: 'which python | grep /work/', ranks: 2, hosts: 2}]")
    assert project.test()["tests"]["passed"] == 1


def test_it_says_why_a_job_waits(plain, cluster, wait_until):
    project = plain("suites: [{name: a, run: 'true'}]")
    other = cluster.admin(
        "sbatch", "--parsable", "-N2", "--exclusive", "-o/dev/null", "--wrap=sleep 600"
    )
    run = project.start()
    wait_until(lambda: re.search(r"job \d+ waits: (Resources|Priority)", project.said))
    cluster.admin("scancel", other.strip())
    assert project.finish(run)["tests"]["passed"] == 1


@pytest.mark.parametrize("spread", ["split: file", "ranks: 2, hosts: 2"])
def test_setups_take_turns_with_no_lock_that_nodes_share(plain, spread):
    # This cluster's flock does reach across nodes, so the set-up checks that its folder has none.
    setup = "flock --nonblock . true; mkdir busy; sleep 2; rmdir busy"
    project = plain(
        "runners: [{slurm: {options: [--nodes=2]}}]\n"
        f"suites: [{{name: unit, pytest: [.], setup: '{setup}', timeout: 60, {spread}}}]"
    )
    for number in range(2):
        project.write(f"test_{number}.py", ON_A_NODE)

    assert project.test()["tests"]["passed"] == 2
    assert "==> on n1" in project.logs and "==> on n2" in project.logs


def test_a_setup_that_fails_on_one_node_holds_up_no_other(plain):
    setup = "test $(uname -n) = n1"
    project = plain(f"suites: [{{name: a, run: 'true', ranks: 2, hosts: 2, setup: '{setup}'}}]")
    (failure,) = project.test(expect=1)["failures"]
    assert "set-up" in failure["occurrences"][0]["message"]


def test_a_job_that_waits_holds_up_no_unit_of_another(project, cluster, wait_until):
    project.build(
        "baseline: {python: 3.11, horovod: none}\n"
        "cells: [{name: one, env: {N: '1'}}, {name: two, env: {N: '2'}}]\n"
        "runners: [{slurm: {}}, {slurm: {options: [--hold]}, gpus: 1}]\n"
        "suites: [{name: cpu, run: 'true'}, {name: gpu, run: 'true', gpus: 1}]"
    )
    run = project.start()
    wait_until(lambda: project.said.count("cpu: passed") == 2, seconds=60)
    held = wait_until(lambda: cluster.admin("squeue", "--noheader", "-tpending", "--format=%i"))
    cluster.admin("scontrol", "release", held.strip())
    assert project.finish(run)["runs"]["passed"] == 4


def test_a_units_record_has_the_cores_of_its_job(plain):
    project = plain(
        "runners: [{slurm: {options: [--nodes=2, --cpus-per-task=2]}}]\n"
        "suites: [{name: a, run: 'true'}]"
    )
    project.test("--jobs=1")
    (record,) = project.root.glob("results/**/unit.json")
    assert json.loads(record.read_text())["cores"] == 4


def test_the_users_defaults_for_slurms_commands_steer_no_job(plain, cluster):
    project = plain("suites: [{name: a, run: 'true'}]")
    defaults = ("SBATCH_WAIT=1", "SBATCH_ARRAY_INX=1-3", "SQUEUE_PARTITION=x", "SLURM_LABELIO=1")
    before = cluster.jobs_so_far()

    assert project.test(under=["env", *defaults])["tests"]["passed"] == 1
    (job,) = {*cluster.jobs_so_far()} - {*before}
    assert job.isdigit()


def test_under_srun_a_suite_does_not_wait_for_the_gpus_of_its_own_step(plain):
    project = plain("suites: [{name: cpu, run: 'true'}, {name: gpu, run: 'true', gpus: 1}]")
    report = project.test("--allow-not-run", under=["srun", "--gres=gpu:1", "--mem=4G"])
    assert report["tests"]["passed"] == 1
    assert "the `srun` step in which hvd-ci runs holds them" in project.said
