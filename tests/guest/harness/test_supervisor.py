import fcntl
import subprocess
import sys

from hvd_ci.guest.harness.protocol.job import Exchange, Job
from hvd_ci.guest.harness.protocol.journal import Journal, Reader
from hvd_ci.runner.execute.commands import HARNESS


def test_a_rank_ends_by_itself_when_the_runner_is_killed(tmp_path):
    exchange = Exchange(tmp_path)
    exchange.write_job(Job(1, None, "echo up; sleep 60"))
    with exchange.runner_lock.open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        argv = [sys.executable, *HARNESS[1:], "rank", tmp_path]
        rank = subprocess.Popen(argv, stdout=subprocess.PIPE)
        assert rank.stdout.readline() == b"up\n"
    rank.communicate(timeout=30)

    assert Reader(exchange.journal(0)).read()[-1]["stopped"]


def test_a_journal_is_read_in_whole_lines(tmp_path):
    path = tmp_path / "journal"
    reader = Reader(path)
    Journal(path).record("start", test="a\n\udcff")
    with path.open("ab", buffering=0) as file:
        file.write(b'{"event": ')
        assert [event["test"] for event in reader.read()] == ["a\n\udcff"]
        file.write(b'"end"}\n')

    assert reader.read() == [{"event": "end"}]
