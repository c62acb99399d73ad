import base64

import pytest

from hvd_ci.guest.harness.protocol.masking import Mask
from hvd_ci.matrix.model import Suite
from hvd_ci.runner.launch.secret_env import mask_for
from tests.runner.conftest import HOROVODRUN

SECRET = "hf_Zq81mWx0'Lk4<Pv7&Rt2 Yb9cNd5sGh3jXe6uAo"
TELLS = """
    import os, signal, pytest
    TOKEN = os.environ["TOKEN"]

    def test_prints():
        print(TOKEN, TOKEN.encode())
        assert TOKEN == "something else"

    @pytest.mark.parametrize("value", [TOKEN, TOKEN[1:]])
    def test_named(value):
        assert value == TOKEN

    def test_skips():
        pytest.skip(TOKEN)

    def test_crashes():
        print(TOKEN, flush=True)
        os.kill(os.getpid(), signal.SIGSEGV)
"""


def shows_a_part(text):
    return any(SECRET[at : at + 8] in text for at in range(len(SECRET) - 7))


@pytest.mark.parametrize("keys", [{"ranks": 2, "retries": 1}, {"split": "test"}])
def test_a_value_reaches_the_tests_and_no_file_or_terminal(project, monkeypatch, capfd, keys):
    monkeypatch.setenv("TOKEN", SECRET)
    setup = 'echo "set-up has $TOKEN"'
    result = project.test_file(TELLS, setup=setup, **{"pass-env": ["TOKEN"]}, **keys)

    outcomes = result.outcomes()
    assert (outcomes["test_named[***]"], outcomes["test_named[***-2]"]) == ("passed", "failure")
    assert "set-up has ***\n" in result.log
    assert not shows_a_part("".join(capfd.readouterr()))
    for path in project.root.parent.rglob("*"):
        text = path.read_text(errors="replace") if path.is_file() else ""
        assert not shows_a_part(f"{path} {text}"), path


def test_the_launcher_is_not_given_it(project, monkeypatch, program):
    monkeypatch.setenv("TOKEN", SECRET)
    program("horovodrun", HOROVODRUN.replace("ranks=$2", "ranks=$2; env >launcher"))
    asks = {"name": "a", "run": 'printf %s "$TOKEN" >got', "ranks": 2, "pass-env": ["TOKEN"]}

    assert project.test(project.matrix(asks)).code == 0
    assert (project.root / "got").read_text() == SECRET
    assert not shows_a_part((project.root / "launcher").read_text())


def test_an_unset_one_is_named_and_env_is_its_default(project, monkeypatch, capsys):
    monkeypatch.delenv("TOKEN", raising=False)
    monkeypatch.setenv("LEVEL", "2")
    suite = {"name": "a", "run": '[ "$TOKEN $LEVEL" = "none 2" ]', "pass-env": ["TOKEN", "LEVEL"]}

    assert project.test(project.matrix({**suite, "env": {"TOKEN": "none", "LEVEL": 1}})).code == 0
    said = capsys.readouterr().err
    assert "TOKEN is not set" in said
    assert "LEVEL is too short to be hidden" in said


def test_a_mask_knows_parts_lines_and_encodings():
    mask = Mask([SECRET, "first line\nlast", "1"])
    header = base64.b64encode(f"user:{SECRET}".encode()).decode()

    assert mask(f"a {SECRET[:12]}...{SECRET[-13:]} b") == "a ***...*** b"
    assert mask("[0] first line\n[0] last\n1 stays") == "[0] ***\n[0] ***\n1 stays"
    assert mask(SECRET) == "***"
    assert len(mask(header)) < 20


@pytest.mark.parametrize("name", ["test_p", "test_with_a_longer_name"])
def test_tmp_path_is_named_without_it(project, monkeypatch, name):
    monkeypatch.setenv("TOKEN", "Zq7made/upSecr+et9xK2w")
    text = f"""
        import os, pytest
        @pytest.mark.parametrize("x", [os.environ["TOKEN"]])
        def {name}(x, tmp_path, request):
            assert not request.node.name.endswith(x + "]")
    """
    result = project.test_file(text, **{"pass-env": ["TOKEN"]})
    assert result.outcomes() == {f"{name}[***]": "failure"}
    assert f"/{name}_____0" in result.log
    assert "Zq7mad" not in result.log


def test_a_url_in_a_tests_id_loses_its_token_but_not_a_made_up_word(project):
    text = """
        import pytest
        @pytest.mark.parametrize("url", ["db://me:Made" + "Up4711x@host", "db://user:pass@host"])
        def test_a(url): pass
    """
    ids = set(project.test_file(text).outcomes())
    assert ids == {"test_a[db://***@host]", "test_a[db://user:pass@host]"}


def test_a_url_that_a_suite_prints_loses_its_tokens(project):
    text = 'def test_a(): raise OSError("https://me:" + "pw@host/a?token=" + "abc")'
    assert "OSError: https://***@host/a?token=***" in project.test_file(text).log


@pytest.mark.parametrize(("network", "shown"), [("host", "***"), ("none", "pr0xy")])
def test_a_suite_with_a_network_has_the_proxys_password_hidden(monkeypatch, network, shown):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:pr0xy@127.0.0.1:9")
    assert mask_for(Suite("a", network=network))("pr0xy") == shown
