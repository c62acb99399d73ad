import json

import pytest
import yaml

from hvd_ci.cli.main import run
from hvd_ci.lock.locker import this_platform
from hvd_ci.lock.lockfile import lock_name
from hvd_ci.recipe.images import images_dir
from hvd_ci.support.errors import BadInput
from tests.projects import recipes_for

TWO = "baseline: {python: 3.8, torch: 2.0.0}\ncells: [{}, {torch: 2.1.2, device: gpu}]"
CPU, GPU = "test-cpu-gloo-py3_8-torch2_0_0", "test-gpu-gloo-py3_8-torch2_1_2"


def rendered(project, text=TWO):
    project.recipes(text)
    images_dir.update(project.matrix())


def contents(project):
    return {p: p.read_bytes() for p in project.images.rglob("*") if p.is_file()}


def test_compose_has_a_service_for_each_cell_and_reserves_gpus(project):
    rendered(project)
    services = yaml.safe_load((project.images / "compose.yaml").read_text())["services"]
    assert list(services) == [CPU, GPU]
    assert (project.images / services[CPU]["build"]["dockerfile"]).is_file()
    assert "deploy" not in services[CPU]
    assert services[GPU]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == [
        "gpu"
    ]
    assert not any(service.get("privileged") for service in services.values())


def test_images_is_the_same_on_every_machine(project, monkeypatch):
    rendered(project)
    for name in ("HVD_CI_BASE", "HVD_CI_IMAGE", "HVD_CI_BUILD_NETWORK", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, "mirror.example.com/secret")
    assert images_dir.differences(project.matrix()) == {}
    assert not any(str(project.root).encode() in text for text in contents(project).values())


def test_check_fails_and_writes_nothing(project, capsys):
    rendered(project)
    assert run(["render", "--check", "-f", str(project.path)]) == 0
    assert run(["lock", "--check", "-f", str(project.path)]) == 0
    before = contents(project)
    project.write("matrix.yaml", TWO.replace("2.1.2", "2.2.0"))
    assert run(["render", "--check", "-f", str(project.path)]) == 1
    assert run(["lock", "--check", "-f", str(project.path)]) == 1
    with pytest.raises(BadInput, match="out of date"):
        recipes_for(project.matrix(), project.matrix().cells, locked=True)
    assert f"unneeded  images/{GPU}/Dockerfile" in capsys.readouterr().out
    assert contents(project) == before


def test_lock_prints_what_a_bump_changed_and_leaves_other_cells_alone(project, capsys):
    rendered(project)
    (other,) = (project.images / CPU).glob("lock.*")
    inode = other.stat().st_ino
    project.write("matrix.yaml", TWO.replace("2.1.2", "2.1.1"))
    assert run(["lock", "--json", "-f", str(project.path)]) == 0
    kept, bumped = json.loads(capsys.readouterr().out)
    assert (kept["status"], other.stat().st_ino) == ("current", inode)
    assert bumped["changes"] == [{"package": "torch", "before": "2.1.2", "after": "2.1.1"}]


def test_only_files_that_hvd_ci_made_are_removed(project):
    rendered(project)
    for name in (f"{GPU}/lock.aarch64.json", "mine/Dockerfile", "_patches/mine.patch"):
        project.write(f"images/{name}", "mine")
    project.recipes("baseline: {python: 3.8, torch: 2.0.0}")
    assert [path.name for path in (project.images / GPU).iterdir()] == ["lock.aarch64.json"]
    patches = {path.name for path in (project.images / "_patches").iterdir()}
    assert patches == {"gloo-interface.patch", "mine.patch"}
    assert (project.images / "mine/Dockerfile").exists()


@pytest.mark.parametrize(
    "name", ["compose.yaml", "_copies.txt", "_guest/run.py", f"{CPU}/expected.json"]
)
def test_a_users_file_is_not_overwritten(project, name):
    project.write(f"images/{name}", "mine")
    with pytest.raises(BadInput, match=f"{name} was not written by hvd-ci"):
        images_dir.update(project.matrix(TWO))
    assert list(contents(project).values()) == [b"mine"]


@pytest.mark.parametrize(
    ("command", "name"),
    [("render", "compose.yaml"), ("lock", f"{CPU}/{lock_name(this_platform())}")],
)
def test_a_users_link_is_not_replaced(project, command, name, capsys):
    project.matrix(TWO)
    (project.images / CPU).mkdir(parents=True)
    (project.images / name).symlink_to("nowhere")
    assert run([command, "-f", str(project.path)]) == 2
    assert "was not written by hvd-ci" in capsys.readouterr().err
    assert (project.images / name).is_symlink()


def test_a_project_overrides_one_block(project):
    project.write(
        "templates/Dockerfile.j2",
        '{% extends "builtin/Dockerfile.j2" %}{% block base %}ENV OURS=1\n{% endblock %}',
    )
    recipe, _ = project.recipes(TWO)
    assert b"AS base\nUSER 0\nENV OURS=1\n" in recipe.files[f"{CPU}/Dockerfile"]


def test_a_broken_template_names_its_line_and_leaves_the_old_files(project):
    rendered(project)
    before = contents(project)
    project.write("templates/compose.yaml.j2", "fine\n{% if %}")
    images_dir.render._templates.cache_clear()
    with pytest.raises(BadInput, match=r"compose\.yaml\.j2:2"):
        images_dir.update(project.matrix(TWO.replace("2.1.2", "2.2.0")))
    assert contents(project) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [('{\n"version": 1,\n<<<<', r"json:3: .*damaged"), ('{"version": 2}', "format 2")],
)
def test_a_lock_that_cannot_be_read_is_named_and_kept(project, text, message):
    recipe, _ = project.recipes(TWO)
    recipe.lock_path.write_text(text)
    with pytest.raises(BadInput, match=message):
        project.recipes()
    assert recipe.lock_path.read_text() == text
