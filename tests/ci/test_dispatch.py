import gzip
import json
import stat
import time
import zipfile

import pytest

from hvd_ci.cli.main import run
from tests.ci.github_server import TOKEN, error, zipped


@pytest.fixture
def dispatch(github, slept, tmp_path, monkeypatch, capsys):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def invoke(*arguments):
        code = run(["dispatch", "--api-url", github.url, "--repo", "team/project", *arguments])
        out, err = capsys.readouterr()
        assert "must-stay-secret" not in out + err
        return code, out, err

    return invoke


@pytest.mark.parametrize("reply", ["details", "empty", "refuses", "drops"])
def test_it_starts_one_run_and_follows_its_own(dispatch, github, tmp_path, reply):
    github.reply = reply
    code, out, err = dispatch("smoke", "torch>=2", "--suite", "a", "--no-push", "--json")
    assert code == 0, err
    assert json.loads(out) == {
        "run": 100,
        "url": "https://example.com/runs/100",
        "conclusion": "success",
        "results": "results-100",
    }
    (sent,) = github.dispatches
    assert sent["ref"] == "trunk"
    wanted = {"selector": "smoke torch>=2", "push": "false", "export": "none"}
    assert sent["inputs"].items() >= wanted.items()
    assert (tmp_path / "project/results-100/report.json").read_text() == "{}"
    searched = any(request.path.endswith("yml/runs") for request in github.requests)
    assert searched is (reply != "details")


def test_an_export_is_passed_on(dispatch, github):
    code, out, _ = dispatch("--export", "wheel")
    assert (code, github.dispatches[0]["inputs"]["export"]) == (0, "wheel")
    assert "its artifact `export`" in out
    assert dispatch("--export", "image", "--no-push")[0] == 2
    assert dispatch("--export", "sif", "--run", "100")[0] == 2
    assert len(github.dispatches) == 1


def test_an_input_that_the_workflow_lacks_is_named(dispatch, github):
    github.inputs = {"selector", "suites", "push", "compare", "request"}
    code, _, err = dispatch()
    assert code == 2 and 'Unexpected inputs provided: ["export"]' in err


def test_progress_shows_each_change_once_over_every_page(dispatch, github):
    _, _, err = dispatch()
    assert err.count("report: in progress") == err.count("report: success (4 of 4") == 1
    assert "\x1b" not in err
    assert any(request.headers["If-None-Match"] for request in github.requests)


@pytest.mark.parametrize("conclusion", ["failure", "cancelled", "startup_failure", "skipped"])
def test_only_success_exits_with_zero(dispatch, github, conclusion):
    github.next_run = {"conclusion": conclusion}
    code, out, err = dispatch()
    assert (code, out) == (1, f"{conclusion}: https://example.com/runs/100\n")
    assert "left no results" in err


@pytest.mark.parametrize("path", ["/dispatches", "/jobs", "/zip"])
@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (lambda: error(429, "slow down", retry_after=77), 77),
        (lambda: error(403, "You have exceeded a secondary rate limit"), 60),
        (
            lambda: error(
                403, "", x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time()) + 900
            ),
            900,
        ),
    ],
)
def test_rate_limits_are_obeyed(dispatch, github, slept, path, refusal, seconds):
    github.faults = [(path, refusal())]
    assert dispatch()[0] == 0
    assert max(slept) == pytest.approx(seconds, abs=10)
    assert len(github.dispatches) == 1


def test_passing_faults_do_not_end_the_watch(dispatch, github):
    github.next_run["breaks_off"] = True
    github.faults = [("/100", error(404, "Not Found")), ("/jobs", error(502, "")), ("/jobs", None)]
    assert dispatch()[0] == 0
    assert (github.faults, len(github.storage_requests)) == ([], 2)


@pytest.mark.parametrize("fault", [None, error(502, ""), (200, {"Content-Length": 99}, b"{")])
def test_a_dispatch_that_may_have_happened_is_not_repeated(dispatch, github, fault):
    github.faults = [("/dispatches", fault)]
    code, _, err = dispatch()
    assert code == 3 and "looking whether the run started" in err
    assert [request.method for request in github.requests].count("POST") == 1


def test_a_limit_that_outlasts_the_hour_is_not_waited_for(dispatch, github, slept):
    github.faults = [("/dispatches", error(429, "", retry_after=4000))]
    code, _, err = dispatch()
    assert (code, slept) == (3, []) and "limits requests" in err


@pytest.mark.parametrize(("message", "code"), [("secondary rate limit", 0), ("Not for you", 3)])
def test_a_compressed_refusal_is_read(dispatch, github, message, code):
    body = gzip.compress(json.dumps({"message": message}).encode())
    github.faults = [("/dispatches", (403, {"Content-Encoding": "gzip"}, body))]
    exit_code, _, err = dispatch()
    assert exit_code == code and (message if code else "trying again in 60 s") in err


def test_an_outage_says_how_to_follow_the_run_again(dispatch, github):
    github.faults = [("/jobs", error(503, ""))] * 6
    code, _, err = dispatch()
    assert code == 3 and "hvd-ci dispatch --run 100" in err
    assert dispatch("--run", "100")[0] == 0
    assert len(github.dispatches) == 1


def test_an_interruption_says_how_to_follow_the_run_again(dispatch, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(time, "sleep", interrupt)
    code, _, err = dispatch()
    assert code == 130 and "--run 100" in err


def test_a_run_that_never_shows_is_not_mistaken_for_another(dispatch, github):
    github.reply = "empty"
    github.next_run["display_title"] = "renamed"
    code, _, err = dispatch()
    assert code == 3 and "run-name" in err


@pytest.mark.parametrize(
    ("token", "code", "words"),
    [("old-must-stay-secret", 3, "has expired"), (f"{TOKEN}\nx", 2, "unusual character")],
)
def test_a_bad_token_is_named_and_never_shown(dispatch, monkeypatch, token, code, words):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    exit_code, _, err = dispatch()
    assert exit_code == code and words in err


def test_a_missing_permission_is_not_taken_for_a_rate_limit(dispatch, github, slept):
    github.faults = [("/dispatches", error(403, "Resource not accessible by integration"))]
    code, _, err = dispatch()
    assert (code, slept) == (3, []) and "Actions permission" in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--ref", "unpushed"], "No ref found"),
        (["--workflow", "other.yml"], "default branch"),
        (["torch >= 2"], "one word"),
        (["--run", "100", "smoke"], "takes no selection"),
        (["--results", ".."], "not an empty folder"),
    ],
)
def test_bad_input_starts_nothing(dispatch, github, arguments, words):
    code, _, err = dispatch(*arguments)
    assert (code, github.dispatches) == (2, []) and words in err


def test_the_token_goes_to_no_other_host(dispatch, github):
    assert dispatch()[0] == 0
    github.links_to = github.storage_url
    code, _, err = dispatch()
    assert code == 3 and "another host" in err
    assert [request.headers["Authorization"] for request in github.storage_requests] == [None]


def link():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"archive": zipped({"fine": "", "../../../escaped": "x"})}, "unsafe entry"),
        ({"archive": zipped({link(): ".."})}, "unsafe entry"),
        ({"archive": b"not a zip"}, "cannot be unpacked"),
        ({"digest": "sha256:" + "0" * 64}, "damaged"),
    ],
)
def test_a_bad_artifact_leaves_nothing(dispatch, github, tmp_path, fields, words):
    github.next_run |= fields
    code, _, err = dispatch()
    assert code == 3 and words in err
    assert list(tmp_path.rglob("*")) == [tmp_path / "project"]
