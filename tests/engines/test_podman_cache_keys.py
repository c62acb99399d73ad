"""The Dockerfile that Buildah is given. No Podman is needed."""

import pytest

from hvd_ci.engines.podman.cache_keys import Rewriter
from hvd_ci.support import dockerfile

TEXT = """\
ARG BASE=debian
FROM scratch AS files
COPY copied /
FROM ${BASE}
RUN --mount=source=mounted,target=/a a
RUN --mount=from=files,target=/b \\
    b
RUN --mount=type=cache,target=/c echo --mount=source=mounted
"""


@pytest.fixture
def rewrite(tmp_path):
    for name in ("copied", "mounted", "unread"):
        (tmp_path / name).write_text("one")

    def rewrite(text=TEXT, generation="0", **arguments):
        rewriter = Rewriter(tmp_path, arguments, generation, lambda n: (f"full/{n}", n), True)
        return rewriter.rewrite(dockerfile.parse(text)).splitlines()

    return rewrite


def changed(before, after):
    return [a != b for a, b in zip(before[-3:], after[-3:], strict=True)]


@pytest.mark.parametrize(
    ("name", "runs"),
    [("mounted", [True, False, False]), ("copied", [False, True, False]), ("unread", [False] * 3)],
)
def test_a_run_changes_with_what_it_mounts(rewrite, tmp_path, name, runs):
    before = rewrite()
    (tmp_path / name).write_text("two")
    assert changed(before, rewrite()) == runs


def test_a_new_generation_changes_every_run(rewrite):
    assert changed(rewrite(), rewrite(generation="1")) == [True] * 3


def test_a_base_gets_its_full_name(rewrite):
    assert "FROM full/debian AS stage-1" in rewrite()
    assert "FROM full/ubuntu AS stage-1" in rewrite(BASE="ubuntu")


def test_a_here_document_stays_as_it_is(rewrite):
    body = ["from os import path", "FROM a", "RUN b", "END"]
    assert rewrite("\n".join(["FROM debian", "COPY <<END /file", *body]))[-4:] == body
