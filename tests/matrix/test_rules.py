import pytest

from hvd_ci import packages
from hvd_ci.matrix.expand.rules import builtin_rules, note, refuse
from hvd_ci.support.errors import BadInput

OWN = """
rules:
  - id: own
    when: [{torch: ">=2.1"}, {spark: any}]
    unless: {python: 3.9}
    pins: a<1
    conda: openjdk 17.*
    refuse: Use torch 2.0.1.
    reason: It breaks.
    source: https://example.com/why
"""


def own(cell):
    return [rule for rule in cell.rules if rule.id == "own"]


def test_where_a_rule_applies(load):
    cells = load(
        OWN + "cells: [{}, {torch: 2.1.2}, {spark: 3.4.0}, {torch: 2.1.2, python: 3.9}, "
        "{torch: 2.2.0, ignore-rules: own}]"
    ).cells

    assert [len(own(cell)) for cell in cells] == [0, 1, 1, 0, 0]
    assert note(*own(cells[1])) == (
        "own: pins a<1; uses openjdk 17.*; refuses the cell. It breaks. Use torch 2.0.1. "
        "(https://example.com/why)"
    )


def test_a_refusal_names_every_cell_what_works_and_the_override(load):
    matrix = load(OWN + "cells: {torch: [2.0.0, 2.1.2, 2.2.0]}")
    fine, *refused = matrix.cells

    refuse(matrix, [fine])
    with pytest.raises(BadInput) as raised:
        refuse(matrix, [fine, *refused])

    assert all(cell.name in raised.value.message for cell in refused)
    assert "matrix.yaml:10: Use torch 2.0.1." in raised.value.message
    assert "ignore-rules: [own]" in raised.value.remedy


@pytest.mark.parametrize(
    ("tensorflow", "refused"),
    [("tensorflow>=2.13", True), ("tensorflow~=2.14.0", True), ("tensorflow>=2", False)],
)
def test_a_range_is_refused_unlocked_only_if_both_of_its_ends_are(load, tensorflow, refused):
    (cell,) = load(f"baseline: {{horovod: 0.27.0, python: 3.9, tensorflow: '{tensorflow}'}}").cells

    assert cell.refused is refused


def test_a_rule_replaces_the_builtin_one_with_its_id(load):
    taken = builtin_rules()[0].rule.id
    (cell,) = load(f"rules: {{id: {taken}, when: {{}}, reason: mine}}").cells

    assert [rule.reason for rule in cell.rules if rule.id == taken] == ["mine"]


@pytest.mark.parametrize("entry", builtin_rules(), ids=lambda entry: entry.rule.id)
def test_a_builtin_rule_has_a_source_and_patches_only_releases(entry):
    assert entry.rule.source.startswith("https://")
    for patch in entry.rule.patches:
        assert packages.patches()[patch].is_file()
        for condition in entry.when:
            patterns = dict(condition.patterns)["horovod"]
            assert all(pattern == "release" or pattern[0] in "<>=~!" for pattern in patterns)
