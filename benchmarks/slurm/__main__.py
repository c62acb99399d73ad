"""What Slurm adds to 500 small units: `python -m benchmarks.slurm`, as root."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.runs.projects import Project
from benchmarks.slurm import reframe
from hvd_ci.support.capacity import usable_cores

RUNS = 3
PROJECT = Project(files=500)
_SCRIPT = Path(__file__).resolve().parents[2] / "scripts/start-slurm"
_CORES_OF_A_NODE = 4


def measure(folder: Path) -> None:
    root, cores = folder / "home/project", min(usable_cores(), _CORES_OF_A_NODE)
    PROJECT.write(root)
    reframe.write(root, PROJECT.tests_a_file)
    with (root / "matrix.yaml").open("a") as matrix:
        matrix.write(f"runners: [{{slurm: {{options: [--cpus-per-task={cores}]}}}}]\n")
    subprocess.run(["chown", "-R", f"--reference={root.parent}", root], check=True)

    def run(*command: str, online: bool = False) -> str:
        how = ["--online"] if online else []
        argv = [str(_SCRIPT), "--dir", str(folder), *how, "--", "env", "-uHVD_CI_CACHE", *command]
        return subprocess.run(argv, cwd=root, capture_output=True, text=True, check=True).stdout

    def ended_jobs() -> int:
        return len((folder / "log/jobs.txt").read_text().splitlines())

    hvd_ci = (sys.executable, "-m", "hvd_ci", "test", "--engine=host", f"--jobs={cores}", "--json")
    run(*hvd_ci, "--suite=session", online=True)
    seconds: dict[str, list[float]] = {"local": [], "slurm": []}
    for _ in range(RUNS):
        for where, times in seconds.items():
            began = time.monotonic()
            report = json.loads(run(*hvd_ci, "--suite=file", f"--on={where}"))
            times.append(time.monotonic() - began)
            assert report["tests"]["passed"] == PROJECT.tests
    for where, times in seconds.items():
        print(f"{where}: {', '.join(f'{each:.1f}' for each in times)} s on {cores} cores")
    ratio = statistics.median(seconds["slurm"]) / statistics.median(seconds["local"])
    print(f"ratio of the medians: {ratio:.2f}; {ended_jobs()} allocations in {RUNS} runs")
    for partition in reframe.PARTITIONS:
        began, before = time.monotonic(), ended_jobs()
        said = run(*reframe.command(partition))
        took = time.monotonic() - began
        assert f"Ran {PROJECT.files}/{PROJECT.files} test case" in said
        print(f"ReFrame, as {partition}: {took:.1f} s; {ended_jobs() - before} allocations")


def main() -> None:
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/var/tmp"))
    folder.chmod(0o755)
    try:
        subprocess.run([_SCRIPT, "--dir", folder], check=True)
        measure(folder)
    finally:
        subprocess.run([_SCRIPT, "--dir", folder, "--stop"], check=True)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
