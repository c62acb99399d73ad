"""Whatever is edited, `--reuse` gives the result of a run without it. `--projects N` tries more."""

import os
import random
import shutil
from dataclasses import replace

# Each is read by a test, which fails on "bad" and is skipped on "skip".
PLACES = ("lib/value", "tests/helper/value", "data", "package", "env", "passed", "conftest", "own")
TEST = """
    import os, pathlib, pytest
    def test_it(from_conftest):
        found = {{
            "data": lambda: pathlib.Path("data/value").read_text(),
            "package": lambda: pathlib.Path({package!r}).read_text(),
            "env": lambda: os.environ["SETTING"],
            "passed": lambda: os.environ["FROM_OUTSIDE"].partition("-")[0],
            "conftest": lambda: from_conftest,
            "own": lambda: {own!r},
        }}
        values = [found.get(name, pathlib.Path(name).read_text)() for name in {reads!r}]
        assert "bad" not in values
        if "skip" in values:
            pytest.skip("asked")
"""
CONFTEST = "import pytest\n@pytest.fixture\ndef from_conftest(): return {!r}"


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(max(2, metafunc.config.getoption("--projects") // 12)))


def outcome(result):
    units = sorted((unit["suite"], unit["file"] or "", unit["status"]) for unit in result.units)
    return result.code, result.report["tests"], units


def test_the_result_is_the_same_with_reuse(project, tmp_path, monkeypatch, seed):
    dice, build = random.Random(seed), project.build
    values = dict.fromkeys(PLACES, "good")
    places = dice.sample(PLACES, len(PLACES))
    reads = {"tests/test_a.py": places[:4], "tests/test_b.py": places[4:]}
    suite = {
        "name": "it",
        "pytest": ["tests"],
        "split": dice.choice(["file", "test", "time", "none"]),
        "data": [{"folder": str(tmp_path / "data"), "path": "data"}],
        "pass-env": ["FROM_OUTSIDE"],
        **({"inputs": ["lib"]} if seed % 2 else {}),
    }
    script = {"name": "script", "run": "! grep bad lib/value", "inputs": ["lib/*"]}
    # The stand-in for an image: its key says which package it has.
    project.build = lambda cell: replace(build(cell), key=values["package"])

    def lay_out():
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data/value").write_text(values["data"])
        (tmp_path / "package").write_text(values["package"])
        monkeypatch.setenv("FROM_OUTSIDE", f"{values['passed']}-of-the-machine")
        project.write("conftest.py", CONFTEST.format(values["conftest"]))
        for name, read in reads.items():
            given = {"package": str(tmp_path / "package"), "own": values["own"], "reads": read}
            project.write(name, TEST.format(**given))
        # No date gives an edit away.
        for name in PLACES[:2]:
            os.utime(project.write(name, values[name]), (1e9, 1e9))
        return project.matrix(suite | {"env": {"SETTING": values["env"]}}, script)

    def run(matrix, cache, reuse):
        monkeypatch.setenv("HVD_CI_CACHE", str(tmp_path / cache))
        shutil.rmtree(project.results, ignore_errors=True)
        return project.test(matrix, reuse=reuse)

    run(lay_out(), "cache", reuse=True)
    reused = 0
    # None puts everything back, which earlier passes can serve.
    for place in [*dice.sample(PLACES, len(PLACES)), None]:
        values |= dict.fromkeys(PLACES, "good") | {place: dice.choice(["bad", "skip"])}
        (project.root / "docs/page.md").unlink(missing_ok=True)
        if place and dice.random() < 0.2:
            project.write("docs/page.md", str(dice.random()))
        matrix = lay_out()
        expected = outcome(run(matrix, "other-cache", reuse=False))
        result = run(matrix, "cache", reuse=True)
        assert outcome(result) == expected, place
        reused += any(unit["suite"] == "it" and unit.get("reused") for unit in result.units)
    assert reused
