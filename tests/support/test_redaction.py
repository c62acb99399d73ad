import click
import pytest

from hvd_ci.cli.main import run
from hvd_ci.matrix.problems import quoted
from hvd_ci.support import redaction, settings
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.redaction import learn, redact, redact_terminal


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@host/a b@c", "https://***@host/a b@c"),
        ("(https://host/f?X-Amz-Signature=ab&v=2)", "(https://host/f?X-Amz-Signature=***&v=2)"),
        ("with url: /f.bin?t=MadeUp55xy: refused", "with url: /f.bin?t=***: refused"),
        ("https://host/f?MadeUp55xy#MadeUp66xy", "https://host/f?***#***"),
        ('{"a": "https://host/#access_token=abc"}', '{"a": "https://host/#access_token=***"}'),
        ("https://host/t/ab-12345678/main", "https://host/t/***/main"),
    ],
)
def test_any_url(text, shown):
    assert redact(text) == shown
    assert Unavailable(text).message == shown


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@host/a.git",
        "https://host/a.whl#sha256=0123456789abcdef0123",
        "https://host/docs/capture.html#how-to-capture-warnings",
        "https://host/issues?page=next",
        '{"url":"http://host","mail":"me@host"}',
    ],
)
def test_what_is_no_token_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("url", "text", "shown"),
    [
        ("https://host/tok3n456/simple", "url: /tok3n456/simple/six/", "url: /***/simple/six/"),
        ("https://host/tok3n456/simple", "/home/tok3n456/a.py", "/home/tok3n456/a.py"),
        ("https://host/a/MadeUpToken", "https://host/a/MadeUpToken/", "https://host/a/***/"),
        ("https://host/whl/rocm5.4.2", "https://host/whl/rocm5.4.2", "https://host/whl/rocm5.4.2"),
        ("https://host/mnist2020.npz?t=x", "/mnist2020.npz?t=x", "/mnist2020.npz?t=***"),
        ("https://me:a/b#c@host/", "https://me:a/b#c@host/", "https://***@host/"),
        ("https://me:MadeUp%2F55@host/", "bad login MadeUp/55", "bad login ***"),
        ("https://me:test@host/", "test-cpu-gloo", "test-cpu-gloo"),
        ("file:///tmp/a1b2c3d4e5/simple", "/tmp/a1b2c3d4e5/simple", "/tmp/a1b2c3d4e5/simple"),
    ],
)
def test_a_url_that_was_given(url, text, shown):
    learn(f"url: '{url}'")
    assert redact(text) == shown


def test_a_long_password_is_hidden_before_it_is_cut():
    assert quoted(f"a @ https://me:{'x' * 200}@host/a.whl") == "'a @ https://***@host/a.whl'"


def test_the_terminal_hides_what_was_given_and_keeps_a_tests_id(monkeypatch, capsys):
    monkeypatch.setenv("https_proxy", "me:pw@proxy:3128")
    monkeypatch.setenv("HVD_CI_BASE", "debian:12@sha256:ab")
    settings.learn_addresses()
    with redact_terminal():
        click.echo("me:pw@proxy:3128 debian:12@sha256:ab test_a[http://a:b@c]")
        click.echo(b"me:pw@proxy", err=True)
    assert capsys.readouterr() == (
        "***@proxy:3128 debian:12@sha256:ab test_a[http://a:b@c]\n",
        "***@proxy\n",
    )


def test_an_argument_that_click_refuses(capsys):
    assert run(["clean", "https://host/a?t=short"]) == 2
    assert "https://host/a?t=***" in capsys.readouterr().err


@pytest.mark.parametrize("unit", ["://", "://a@", "?a", "?a=", "://a/t/a"])
def test_no_text_takes_quadratic_time(unit):
    assert len(list(redaction.spans(unit.encode() * 200_000))) <= 200_000
