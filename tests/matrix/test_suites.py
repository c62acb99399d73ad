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


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("name: it, run: x", [("it", None, 1)]),
        ("name: it, run: x, hosts: 3", [("it", 3, 3)]),
        ("name: it, run: x, hosts: 2, ranks: 4", [("it", 4, 2)]),
        ("builtin: all", [("builtin", 2, 1)]),
        ("builtin: Hosts", [("builtin-hosts", 2, 2)]),
        ("builtin: hosts, hosts: 3, name: it", [("it", 3, 3)]),
        ("builtin: [all, hosts], ranks: 4", [("builtin", 4, 1), ("builtin-hosts", 4, 2)]),
        ("builtin: [torch, hosts], name: it", [("it", 2, 1), ("it-hosts", 2, 2)]),
    ],
)
def test_hosts_and_their_ranks(load, keys, expected):
    matrix = load(f"suites: [{{{keys}}}]")

    assert [(suite.name, suite.ranks, suite.hosts) for suite in matrix.suites] == expected
    assert not matrix.warnings


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("run: x, hosts: 2, ranks: 3", "3 ranks cannot be spread evenly over 2 hosts"),
        ("run: x, hosts: 4, ranks: 2", "2 ranks cannot be spread evenly over 4 hosts"),
        ("run: x, hosts: 0", "1 to 64"),
        ("run: x, hosts: 2, network: host", "no addresses of their own"),
        ("builtin: hosts, hosts: 1", "at least two hosts"),
        ("builtin: hosts, ranks: 3", "a multiple of 2"),
    ],
)
def test_a_mistake_about_hosts(mistakes, keys, said):
    found = mistakes(f"suites:\n  - {{name: it, {keys}}}")

    assert found.startswith("matrix.yaml:2: ")
    assert said in found


def test_tests_that_cannot_span_hosts_are_named(load):
    matrix = load("""
        cells: [{spark: 3.4.0}]
        suites:
          - {builtin: all, hosts: 2}
          - {builtin: spark, hosts: 2}
    """)

    assert [warning.partition("yaml:")[2] for warning in matrix.warnings] == [
        "3: the tests of spark need all ranks on one host, so builtin leaves them out",
        "4: the suite builtin-spark will never run: its tests need all ranks on one host",
    ]
