import pytest

from hvd_ci.matrix.model import Data
from hvd_ci.matrix.select import suites_for

HASH = "ab" * 32
URL = f"url: 'https://example.com/a?raw=1', sha256: {HASH}"


def test_unless_takes_a_condition_or_a_list_of_them(load):
    matrix = load("""
        cells: [{python: [3.8, 3.9, "3.10"]}]
        suites:
          - {name: one, run: x, unless: {python: 3.8}}
          - {name: two, run: x, when: {torch: any}, unless: [{python: 3.8}, {python: "3.10"}]}
          - {name: never, run: x, when: {python: 3.9}, unless: {torch: any}}
    """)

    names = {c.python: [suite.name for suite in suites_for(matrix, c)] for c in matrix.cells}
    assert names == {"3.8": [], "3.9": ["one", "two"], "3.10": ["one"]}
    (warning,) = matrix.warnings
    assert warning.endswith(":5: the suite never will never run: its `unless` leaves no cell")


def test_data_and_passed_names_are_read(load):
    (suite,) = load(f"""
        suites:
          - name: it
            run: x
            workdir: tests
            pass-env: TOKEN
            data:
              - {{url: 'https://example.com/a', sha256: 'sha256:{HASH.upper()}', path: ../a}}
              - {{folder: /sets/b, path: b}}
    """).suites

    assert suite.pass_env == ("TOKEN",)
    assert suite.data == (Data("../a", "https://example.com/a", HASH), Data("b", folder="/sets/b"))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("data: {path: a}", "exactly one of `url` and `folder`"),
        (f"data: {{{URL}, folder: b, path: a}}", "exactly one of `url` and `folder`"),
        (f"data: {{{URL}}}", "`path` is missing"),
        ("data: {url: 'https://example.com/a', path: a}", "needs its `sha256`"),
        ("data: {url: 'https://example.com/a', sha256: abc, path: a}", "is not a hash"),
        (f"data: {{url: 'ftp://example.com/a', sha256: {HASH}, path: a}}", "is not a URL"),
        (f"data: {{url: 'https://me:hush@example.com', sha256: {HASH}, path: a}}", "credentials"),
        (f"data: {{folder: b, sha256: {HASH}, path: a}}", "is not hashed"),
        ("data: {folder: b, path: /a}", "outside the project"),
        ("data: {folder: b, path: ~/a}", "outside the project"),
        ("data: {folder: b, path: a/../../b}", "inside the project"),
        ("data: {folder: b, path: .}", "must not cover"),
        ("data: [{folder: b, path: a}, {folder: c, path: a/c}]", "overlaps"),
        ("pass-env: [TOKEN=hush]", "only names"),
        ("pass-env: [PATH]", "a PATH of its own"),
        ("unless: {}", "names no axis"),
    ],
)
def test_a_mistake_has_its_line(mistakes, keys, said):
    found = mistakes(f"suites:\n  - {{name: it, run: x, {keys}}}")

    assert found.startswith("matrix.yaml:2: ")
    assert said in found
    assert "hush" not in found
