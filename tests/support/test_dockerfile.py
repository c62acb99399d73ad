"""The reader that the importer, the recipe and the engines share."""

import pytest

from hvd_ci.support import dockerfile

TEXT = """\
# syntax=docker/dockerfile:1
from --platform=linux/amd64 debian as base
RUN --mount=type=cache,\\
target=/c \\
    # A comment does not end it.
    echo --not-a-flag
RUN <<END cat
FROM inside
END
ENV A="x y" B=2
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_instructions_have_their_lines_flags_and_words(newline):
    start, run, heredoc, env = dockerfile.parse(TEXT.replace("\n", newline))

    assert [each.line for each in (start, run, heredoc, env)] == [2, 3, 7, 10]
    assert (start.keyword, start.stage_name, run.stage_name) == ("FROM", "base", "")
    assert (run.flags, run.words) == (["--mount=type=cache,target=/c"], ["echo", "--not-a-flag"])
    assert heredoc.heredocs == ("FROM inside", "END")
    assert env.assignments == {"A": "x y", "B": "2"}


def test_writing_keeps_directives_and_here_documents():
    assert dockerfile.write(dockerfile.parse(TEXT)).splitlines() == [
        "# syntax=docker/dockerfile:1",
        "FROM --platform=linux/amd64 debian as base",
        "RUN --mount=type=cache,target=/c     echo --not-a-flag",
        *TEXT.splitlines()[-4:],
    ]


@pytest.mark.parametrize("line", ["RUN echo $((1 <<2))", 'RUN ["cat", " <<USER"]', "RUN"])
def test_what_opens_no_here_document_hides_no_instruction(line):
    keywords = [each.keyword for each in dockerfile.parse(f"{line}\nUSER\nCOPY a \\")]
    assert keywords == ["RUN", "USER", "COPY"]


def test_a_line_with_only_a_backslash_is_no_instruction():
    (copy,) = dockerfile.parse("\\\nCOPY a b\n\\\n")
    assert (copy.keyword, copy.words) == ("COPY", ["a", "b"])


@pytest.mark.parametrize(
    ("flag", "options"),
    [
        ("--mount=SRC=a", {"type": "bind", "src": "a"}),
        ('--mount=type=cache,target="/a b"', {"type": "cache", "target": "/a b"}),
        ("--network=none", {}),
    ],
)
def test_mount_options(flag, options):
    assert dockerfile.mount_options(flag) == options
