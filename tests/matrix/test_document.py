import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.matrix import document
from hvd_ci.support.errors import BadInput

CLEAN = """\
baseline:
  python: 3.10
  torch: 2.0.0
  spark: 3.4.0
  env: {CITY: Zürich}
cells:
  - {controller: openmpi-gloo, spark: none, allow-failure: true, tags: [mpi]}
  - {torch: [2.0.1, 2.1.2]}
"""

SAVED = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "comments": "---\n# hello\n" + CLEAN.replace("\n", "  # why\n\t\n") + "---\n",
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0").replace(": ", ":\xa0"),
    "None": CLEAN.replace("none", "None"),
    "null": CLEAN.replace("none", "null"),
    "tilde": CLEAN.replace("none", "~"),
    "case": CLEAN.replace("openmpi-gloo", "OpenMPI_Gloo").replace("python", "Python"),
    "synonyms": CLEAN.replace("torch", "PyTorch").replace("spark", "pyspark"),
    "underscores": CLEAN.replace("allow-failure: true", "allow_failure: Yes"),
    "one value": CLEAN.replace("[mpi]", "mpi"),
    "quoted": CLEAN.replace("3.10", '"3.10"').replace("2.0.0", "'v2.0.0'"),
    "env list": CLEAN.replace("{CITY: Zürich}", "[CITY=Zürich]"),
    "merge": "x-old: &old {python: 3.10, torch: 1.0.0}\n"
    + CLEAN.replace("python: 3.10", "<<: *old"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_as_people_save_it_gives_the_same_cells(load, saved):
    cells = load(SAVED[saved]).cells

    assert cells == load(CLEAN).cells
    assert (cells[0].python, cells[0].env) == ("3.10", (("CITY", "Zürich"),))


def test_of_two_merged_mappings_the_first_wins(load):
    text = "x-a: &a {torch: 2.0.1}\nx-b: &b {torch: 2.1.2, python: 3.9}\nbaseline: {<<: [*a, *b]}"
    assert load(text).cells[0].name == "test-cpu-gloo-py3_9-torch2_0_1"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"", ":1: the file is empty"),
        (b"# only a comment\n", ":1: the file is empty"),
        ("baseline:\n\tpython: 3.8\n\ttorch: 2.0.0", ":3: a tab in the indentation"),
        ("baseline:\n  torch: 1\n  torch: 2", ":3: duplicate key 'torch', also on line 2"),
        ("exclude:\n  - {torch: >=2}", ":2: not valid YAML"),
        ("exclude:\n  - torch: >=2", "Put quotes around"),
        ("exclude:\n  - torch: !=2", ":2: YAML reads '!=2' as a tag"),
        ("cells: &a [*a]", ":1: *a needs a finished &a"),
        ("image: a\n---\nimage: b", ":3: a second YAML document"),
        (b"a: 1\nb: \x07", ":2: control character"),
        (b"\xff\xfea", "not text, or is cut short"),
        ("```yaml\nimage: a\n```", "Remove the Markdown fence"),
        (b"- a", "a matrix is a mapping"),
        (b"services: {}", "`hvd-ci import`"),
    ],
)
def test_unreadable_files(mistakes, text, said):
    assert said in mistakes(text)


def test_limits(mistakes):
    doubling = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert "500,000 values" in mistakes("x-0: &a0 [x]\n" + doubling)
    assert "32 MiB" in mistakes(f"x-0: &a {'x' * 10**6}\nx-1: [{'*a, ' * 40}]")
    assert "32 levels" in mistakes("cells: " + "[" * 100_000)
    assert "32 levels" in mistakes("cells: " + "[" * 40 + "]" * 40)
    assert "50,000 items" in mistakes("tags: [" + "a," * 50_001 + "]")
    assert "8 MiB" in mistakes(b"#" * (document.MAX_BYTES + 1))


PIECES = st.sampled_from(
    [*"[]{}:,-#&*!|>'\"\t\n ", "<<", "none", "\\0", "\\ud800", "2024-13-45", "==", "é", "9" * 5000]
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 8), PIECES), max_size=3))
def test_a_damaged_file_loads_or_is_refused_with_a_line(load, edits):
    text = CLEAN
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    try:
        assert load(text.encode()).cells
    except BadInput as error:
        assert f"{load.path}:" in str(error)
