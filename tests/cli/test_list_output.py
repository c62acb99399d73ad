import json

from hvd_ci.cli.main import run

TEXT = """
cells: [{tags: smoke}, {python: [3.9, 3.10], lightning: 2.0.0}]
exclude: {python: 3.10, reason: not shipped}
rules: {id: own, when: {python: 3.9}, refuse: Use 3.8., reason: It breaks.}
suites: {name: never, run: x, when: {mxnet: any}}
"""


def test_json_is_alone_on_standard_output(load, capsys):
    assert run(["list", "--json", "-f", str(load(TEXT).path)]) == 0

    out, err = capsys.readouterr()
    first, second = json.loads(out)
    assert (first["python"], first["torch"], first["mxnet"]) == ("3.8", "2.0.0", None)
    assert (first["refused"], second["refused"]) == (False, True)
    assert "own: refuses the cell. It breaks. Use 3.8." in second["notes"]
    assert "matches no cell" in err


def test_the_table_shows_what_varies_rules_and_exclusions(load, capsys):
    assert run(["list", "-f", str(load(TEXT).path)]) == 0

    lines = capsys.readouterr().out.splitlines()
    assert lines[0].split() == ["NAME", "LIGHTNING", "TAGS", "NOTES"]
    assert lines[2].split()[1:3] == ["2.0.0", "refused"]
    assert "excluded test-cpu-gloo-py3_10-torch2_0_0-lightning2_0_0: not shipped" in lines


def test_names_and_exit_codes(load, capsys):
    path = str(load(TEXT).path)

    assert run(["list", "smoke", "--names", "-f", path]) == 0
    assert capsys.readouterr().out == "test-cpu-gloo-py3_8-torch2_0_0\n"
    assert run(["list", "nothing", "--json", "-f", path]) == 2
    assert capsys.readouterr().out == ""
