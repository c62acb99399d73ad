"""A package that a matrix declares is an axis like any other."""

import json
from itertools import combinations

import jsonschema
import pytest
import yaml

from hvd_ci.cli.main import run
from hvd_ci.matrix.expand.vary import vary
from hvd_ci.matrix.json_schema import json_schema
from hvd_ci.matrix.select import select, suites_for

DECLARED = """
packages:
  timm: {}
  Scatter:
    distribution: torch-scatter
    aliases: [ts]
    rules: [{id: old-scatter, when: {ts: "<2.1", timm: any}, pins: numpy<1.24, reason: why}]
baseline: {python: 3.8, torch: 2.0.0, timm: 0.9.2}
cells:
  - timm: [0.9.2, 0.9.12, none]
  - scatter: [2.0.9, "torch_scatter>=2.1"]
exclude: [{timm: ">0.9.2", reason: untried}]
suites: [{name: ops, run: "true", when: {scatter: any}}]
"""


def tails(cells):
    return [cell.name.removeprefix("test-cpu-gloo-py3_8-torch2_0_0") for cell in cells]


def test_it_has_lists_names_exclusions_conditions_and_rules(load):
    matrix = load(DECLARED)
    assert tails(matrix.cells) == ["", "-timm_none", "-scatter2_0_9", "-scatter_ge2_1"]
    assert list(matrix.excluded.values()) == ["untried"]
    assert [bool(suites_for(matrix, cell)) for cell in matrix.cells] == [False, False, True, True]
    with_rule = [cell for cell in matrix.cells if "old-scatter" in [r.id for r in cell.rules]]
    assert tails(with_rule) == ["-scatter2_0_9"]
    assert not matrix.warnings


def test_it_can_be_selected_varied_and_listed(load, capsys):
    matrix = load(DECLARED)
    assert tails(select(matrix, ["ts<2.1", "TIMM=none"])) == ["-timm_none", "-scatter2_0_9"]
    assert tails([vary(matrix, matrix.cells[0], {"timm": "1.0"})]) == ["-timm1_0"]
    assert run(["list", "--json", "-f", str(load.path), "scatter=2.0.9"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["timm"], row["scatter"], row["ray"]) == ("0.9.2", "2.0.9", None)


def test_a_pairwise_cover_holds_its_pairs(load):
    cells = load("""
        packages: {a: , b: {}, c3: {}}
        cells: [{a: [1, 2, 3], b: [1, 2, 3], c3: [1, 2, 3], cover: pairwise}]
    """).cells
    assert len(cells) < 13
    assert tails(cells)[0] == "-a1-b1-c3_1"
    for first, second in combinations(("a", "b", "c3"), 2):
        assert len({(cell.axes[first], cell.axes[second]) for cell in cells}) == 9


def test_the_published_schema_takes_it_and_its_own_schema_knows_its_names(load):
    document, slip = yaml.safe_load(DECLARED), yaml.safe_load(DECLARED.replace("timm: [", "tim: ["))
    document["packages"]["scatter"] = document["packages"].pop("Scatter")
    document["packages"]["scatter"]["rules"][0]["when"].pop("ts")
    slip["packages"] = document["packages"]
    own = jsonschema.Draft202012Validator(json_schema(load(DECLARED).catalog))
    jsonschema.Draft202012Validator(json_schema()).validate(document)
    own.validate(document)
    assert not own.is_valid(slip)


def test_a_built_in_name_changes_only_the_keys_that_it_gives(load):
    (cell,) = load("""
        packages: {pyspark: {check: import}}
        baseline: {python: 3.8, torch: 2.0.0, spark: 4.0.0}
    """).cells
    assert (cell.kinds["spark"].check, cell.kinds["spark"].distribution) == ("", "pyspark")
    assert cell.name.endswith("-pyspark4_0_0")
    assert "java-for-spark-4" in [rule.id for rule in cell.rules]


def test_a_name_may_have_a_dot(load):
    matrix = load("packages: {ruamel.yaml: {}}\ncells: {ruamel.yaml: 0.17.21}")
    assert tails(select(matrix, ["ruamel.yaml=any"])) == ["-ruamel_yaml0_17_21"]


def test_a_package_that_no_cell_has_gets_a_warning(load):
    assert load("packages:\n  timm: {}").warnings == (
        f"{load.path}:2: no cell has the package timm",
    )


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("pip: {}", "a key of a cell already"),
        ("2to3: {}", "not a name"),
        ("$(x): {}", "not a name"),
        ("notes: {}", "a key of a cell already"),
        ("timm: 0.9.2", "its version in `baseline` or `cells`"),
        ("timm: [a]", "expected `key: value`"),
        ("timm: {check: import timm}", 'python -c "import timm"'),
        ("tensorflow-cpu: {}", "is the axis tensorflow already"),
        ("timm: {layers: [{name: timm, order: 5}, {name: timm, order: 6}]}", "is taken"),
        ("timm: {layers: [{name: big, order: 5}]}", "would be empty"),
        ("timm: {conda: {jq: {specs: []}}}", "the list is empty"),
        ("timm: {env: {PATH: /x}}", "would replace"),
        ("torch: {compose-argument: B}", "has no effect"),
        ("timm: {chek: x}", "Did you mean 'check'?"),
        ("timm: {distribution: Torch}", "is the axis torch already"),
        ("timm: {aliases: [tf]}", "means something else"),
        ("timm: {needs: trch}", "Did you mean 'torch'?"),
        ("timm: {rivals: '('}", "not a regular expression"),
        ("timm: {layers: [{name: torch, order: 5}]}", "layer torch is taken"),
        ("timm: {conda: {mpi: {specs: [ucx 1.*]}}}", "folder mpi is taken"),
        ("timm: {tests: {}}", "`tests` has no effect"),
        ("timm: {compile: {after: [horovod]}}", "Horovod is compiled last"),
        ("horovod: {check: x}", "`check` has no effect"),
    ],
)
def test_a_mistake_is_named_with_its_line(mistakes, entry, words):
    said = mistakes(f"packages:\n  {entry}")
    assert "matrix.yaml:2: " in said
    assert words in said


def test_an_undeclared_package_is_an_unknown_key(mistakes):
    assert "unknown key 'timm'. Did you mean 'tim'?" in mistakes(
        "packages: {tim: }\ncells: {timm: 1}"
    )
