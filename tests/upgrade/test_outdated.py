import json

from hvd_ci.cli.main import run
from tests.index_server import PYTHON


def test_newer_releases_say_whether_they_resolve_and_what_the_rules_say(
    bare_project, index, capsys
):
    for torch, vision in (("2.3.0", "0.18.0"), ("2.4.0", "0.19.0"), ("2.4.1", "0.19.1")):
        index.add("torch", torch)
        index.add("torchvision", vision, requires=[f"torch=={torch}"])
    index.add("torch", "2.5.0", requires=["absent"])
    index.add("torchvision", "0.20.0", requires=["torch==2.5.0"])
    index.add("torch", "2.6.0", tag="cp399-cp399-manylinux1_x86_64")
    index.add("torch", "2.7.0rc1")
    bare_project.write(
        "matrix.yaml",
        f"""
        baseline: {{python: '{PYTHON}', torch: 2.3.0, torchvision: 0.18.0}}
        rules: [{{id: ours, when: {{torch: 2.4.*}}, refuse: Use 2.3.0., reason: It leaks.}}]
        """,
    )
    assert run(["outdated", "--axis", "torch", "--json", "-f", str(bare_project.path)]) == 0
    moved, conflict = json.loads(capsys.readouterr().out)
    assert (moved["version"], moved["resolves"], moved["refused"]) == ("2.4.1", True, True)
    assert moved["detail"] == "with torchvision 0.19.1"
    assert "It leaks." in moved["notes"][0]
    assert (conflict["resolves"], "absent" in conflict["detail"]) == (False, True)
    assert not bare_project.images.exists()


def test_what_the_cells_python_cannot_have_is_left_out_and_hides_no_older_patch(
    bare_project, index, capsys
):
    for version in ("2.3.0", "2.4.0", "2.4.1"):
        index.add("torch", version)
    index.pages["torch"][-1]["requires-python"] = ">=3.99"
    index.add("torch", "2.5.0", tag="cp399-cp399-manylinux1_x86_64")
    index.add_source("torch", "2.5.0")
    index.add("torch", "2.6.0", tag="py3-none-musllinux_1_1_x86_64.win_amd64")
    index.add_source("torch", "2.7.0")  # With no wheel at all, the source is how it is installed.
    bare_project.write("matrix.yaml", f"baseline: {{python: '{PYTHON}', torch: 2.3.0}}")
    command = ["outdated", "--axis", "torch", "-f", str(bare_project.path)]

    assert run([*command, "--json"]) == 0
    assert [each["version"] for each in json.loads(capsys.readouterr().out)] == ["2.4.0", "2.7.0"]
    assert run(command) == 0
    assert "left out: 3 newer releases of torch" in capsys.readouterr().out
