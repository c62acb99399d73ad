"""A project's own template may read files from images/."""

import pytest

from hvd_ci.recipe.images.context_paths import context_paths
from hvd_ci.support.errors import BadInput

CELL = "baseline: {python: 3.8, torch: 2.0.0}"


def with_template(project, line):
    text = (
        f'{{% extends "builtin/Dockerfile.j2" %}}\n{{% block base %}}\n{line}\n{{% endblock %}}\n'
    )
    project.write("templates/Dockerfile.j2", text)
    return project.recipes(CELL)[0]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("copy --chown=1 a ./b/../c /to/", ["a", "c"]),
        ('ADD ["a b", "/to"]', ["a b"]),
        ("COPY a \\\r\n  # why\r\n  b /to/", ["a", "b"]),
        ("ARG NAME=a\nCOPY ${NAME}.txt ${OTHER:-b} /to/", ["a.txt", "b"]),
        ("RUN --mount=type=bind,src=a,target=/a --mount=type=cache,target=/b true", ["a"]),
        ("RUN --mount=target=/all true", ["."]),
        ("COPY --from=tools a /a\nADD https://example.com/a /a\n# COPY a /a", []),
        ("RUN <<END\nCOPY a /a\nEND\nCOPY ../b /b", ["b"]),
    ],
)
def test_the_paths_that_a_dockerfile_reads(text, paths):
    assert context_paths(text) == paths


@pytest.mark.parametrize("source", ["extra/motd", "extra", "extra/m*", "."])
def test_a_copied_file_is_in_the_context_and_in_the_key(project, source, tmp_path):
    project.write("images/extra/motd", "one")
    first = with_template(project, f"COPY {source} /etc/")
    assert project.recipes()[0].key == first.key
    project.write("images/extra/motd", "two")
    (second,) = project.recipes()
    assert second.key != first.key
    assert second.extensions[0].key == first.extensions[0].key
    first.write_context(tmp_path / "context")
    assert (tmp_path / "context/extra/motd").read_text() == "one"


def test_its_mode_counts_and_its_neighbour_does_not(project):
    project.write("images/extra/tool", "")
    first = with_template(project, "COPY extra/tool /bin/")
    project.write("images/extra/other", "")
    assert project.recipes()[0].key == first.key
    (project.images / "extra/tool").chmod(0o755)
    assert project.recipes()[0].key != first.key


@pytest.mark.parametrize(("source", "says"), [("gone", "is not in"), ("$WHICH", "cannot tell")])
def test_a_file_that_cannot_be_found_is_named_with_its_line(project, source, says):
    with pytest.raises(BadInput, match=rf"Dockerfile\.j2:3: .*{says}"):
        with_template(project, f"COPY {source} /etc/")
