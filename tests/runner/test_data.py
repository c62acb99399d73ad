import gzip
import hashlib

import pytest

from hvd_ci.build.clean import clean
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder
from tests.ci.conftest import serve, slept  # noqa: F401

# ruff: noqa: F811

PACKED = gzip.compress(b"digits")
HASH = hashlib.sha256(PACKED).hexdigest()
READS = '[ "$(gunzip <data/set.gz)" = digits ]'


@pytest.fixture
def served(serve):
    """A data entry. Its server notes each request, and gives `faults` before the file."""

    class Entry(dict):
        asked, faults = [], []

    def answer(request):
        Entry.asked.append(request.path)
        return Entry.faults.pop() if Entry.faults else (200, {"Content-Encoding": "gzip"}, PACKED)

    return Entry(url=f"{serve(answer)}/set.gz", sha256=HASH, path="data/set.gz")


def suite(name, entry, **keys):
    return {"name": name, "run": READS, "data": [dict(entry)], **keys}


def test_a_file_is_fetched_once_for_all_units_and_runs(project, served):
    project.write("sub/keep")
    matrix = project.matrix(suite("a", served), suite("b", served, workdir="sub", ranks=2))

    assert [project.test(matrix).code for _ in range(2)] == [0, 0]
    assert served.asked == ["/set.gz"]
    assert {path.name for path in project.root.rglob("*")} == {"matrix.yaml", "sub", "keep"}


def test_a_broken_download_and_a_damaged_file_are_fetched_again(project, served, slept):
    served.faults.append((200, {"Content-Length": 999}, b"half"))
    matrix = project.matrix(suite("a", served))
    assert project.test(matrix).code == 0
    stored = cache_folder() / "data" / HASH
    stored.chmod(0o644)
    stored.write_bytes(bytes(len(PACKED)))

    assert project.test(matrix).code == 0
    assert len(served.asked) == 3

    clean(matrix, project.engine, everything=True, dry_run=False)
    assert not list(stored.parent.iterdir())


@pytest.mark.parametrize(
    ("answer", "said"),
    [((200, {}, b"other"), hashlib.sha256(b"other").hexdigest()), ((404, {}, b""), "answers 404")],
)
def test_a_bad_download_fails_the_suites_that_need_it(project, served, answer, said):
    served.faults.append(answer)
    result = project.test(
        project.matrix(suite("a", served), suite("b", served), {"name": "c", "run": "true"})
    )

    assert result.code == 1
    assert [unit["status"] for unit in result.units] == ["failed", "failed", "passed"]
    assert said in result.units[0]["reason"]
    assert result.units[0]["reason"].startswith("matrix.yaml:")
    assert not list((cache_folder() / "data").iterdir())


def test_a_folder_is_there_while_tests_are_listed_and_run(project, tmp_path):
    project.write("../sets/one", "1")
    for name in "ab":
        project.write(f"test_{name}.py", "ONE = open('data/one').read()\ndef test(): assert ONE")
    data = {"folder": "../sets", "path": "data"}
    suite = {"name": "it", "pytest": ["."], "split": "file", "data": [data]}
    result = project.test(project.matrix(suite))

    assert (result.code, len(result.units)) == (0, 2)
    assert not (project.root / "data").exists()


@pytest.mark.parametrize("isolation", ["auto", "copy"])
@pytest.mark.parametrize("harm", ["echo x >data/one", "rm data/one", "touch data/new"])
def test_a_suite_cannot_change_its_data(project, monkeypatch, isolation, harm):
    monkeypatch.setenv("HVD_CI_ISOLATION", isolation)
    one, data = project.write("../sets/one", "1"), {"folder": "../sets", "path": "data"}
    reads = suite("b", data, run="[ $(cat data/*) = 1 ]")
    result = project.test(project.matrix(suite("a", data, run=harm), reads))

    assert [unit["status"] for unit in result.units] == ["failed", "passed"]
    assert (list(one.parent.iterdir()), one.read_text()) == ([one], "1")


def test_a_missing_folder_or_a_path_out_of_the_project_stops_before_any_build(project, tmp_path):
    (project.root / "link").symlink_to(tmp_path)
    for entry, said in [
        ({"folder": "nowhere", "path": "data"}, "needs the folder 'nowhere'"),
        ({"folder": ".", "path": "link/data"}, "leads out of the project"),
    ]:
        with pytest.raises(BadInput, match=rf"matrix.yaml:\d+: .*{said}"):
            project.test(project.matrix(suite("a", entry)))
    assert not project.built
