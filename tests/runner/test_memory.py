import itertools

import pytest

KILLED = {
    "by its time limit": 'subprocess.run(["sleep", "5"], timeout=0.1, capture_output=True)',
    "by a program": 'subprocess.run("kill -$((3 * 3)) $$", shell=True, check=True)',
    "by itself": "signal.raise_signal(9)",
}


def report_of(project, statement):
    result = project.test_file(f"import signal, subprocess\ndef test_a(): {statement}")
    assert result.code == 1
    return (result.folder / "report.json").read_text()


@pytest.mark.parametrize("statement", KILLED.values(), ids=KILLED)
def test_a_killed_process_is_no_evidence_of_memory(project, monkeypatch, statement):
    monkeypatch.setattr("hvd_ci.runner.launch.watch._KERNEL_COUNTERS", project.root / "none")
    assert "oom-killed" not in report_of(project, statement)


def test_the_kernels_count_is(project, monkeypatch):
    monkeypatch.setattr("hvd_ci.runner.launch.watch._oom_kills", itertools.count().__next__)
    assert "oom-killed" in report_of(project, KILLED["by itself"])
