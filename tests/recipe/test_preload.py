import pytest

from hvd_ci.matrix.expand.rules import note
from hvd_ci.support.errors import BadInput

CURE = "libstdcxx-before-tensorflow"
PAIR = "baseline: {python: 3.8, tensorflow: 2.12.0, torch: 2.0.0%s}\n"


def test_the_cure_is_verified_and_changes_no_lock_or_extension(project):
    (plain,) = project.recipes(PAIR % f", ignore-rules: {CURE}")
    (cured,) = project.recipes(PAIR % "")

    for check in ("import-pairs", "verify"):
        beneath = cured.needed_for(cured.step(check), compiling=False)
        assert ("build.preload", "libstdc++.so.6") in [step.command for step in beneath]
    assert not any("build.preload" in step.command for step in plain.steps)
    assert cured.key != plain.key
    assert cured.lock.inputs == plain.lock.inputs
    assert [each.key for each in cured.extensions] == [each.key for each in plain.extensions]
    assert f"{CURE}: preloads libstdc++.so.6." in "".join(map(note, cured.cell.rules))


@pytest.mark.parametrize("name", ["/usr/lib/libgomp.so.1", "gomp", "a.so'); import this"])
def test_only_a_library_can_be_preloaded(project, name):
    rule = f'rules: [{{id: own, when: {{torch: any}}, reason: r, preload: "{name}"}}]'
    with pytest.raises(BadInput, match=r"matrix\.yaml:2: .* is not a shared library's name"):
        project.matrix(PAIR % "" + rule)


@pytest.mark.parametrize(
    ("cell", "preloads"),
    [
        ("tensorflow: 2.22.1", ("libstdc++.so.6",)),
        ("tensorflow: 2.15.1, device: gpu", ("libstdc++.so.6",)),
        ("tensorflow: 2.14.1, torch: 2.0.1, device: gpu", ("libstdc++.so.6",)),
        ("torch: 2.5.1, device: gpu", ()),
    ],
)
def test_tensorflow_gets_the_cells_own_libstdcxx(project, cell, preloads):
    (found,) = project.matrix(f"baseline: {{python: '3.11', {cell}}}").cells
    assert found.preloads == preloads
