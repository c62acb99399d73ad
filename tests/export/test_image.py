import pytest

from hvd_ci.engines.choose import choose_engine
from hvd_ci.export.exporter import exporter_for
from hvd_ci.export.image.plan import dockerfile, name_of
from hvd_ci.support.errors import BadInput, Unavailable

CELL = {"Env": ["PATH=/bin", 'NOTE=a "$b"=c'], "Labels": {"hvd-ci.cell": "one"}, "User": "app:app"}


def test_tags_are_apart_from_a_cells_and_fit_a_registry():
    assert name_of("test-cpu") == "test-cpu-runtime"
    long = [name_of("x" * 127 + end) for end in "ab"]
    assert [len(name) for name in set(long)] == [128, 128]


def test_the_cells_layers_and_user_are_kept():
    text = dockerfile(CELL, flatten=False)
    assert "FROM scratch" not in text
    assert [line for line in text.splitlines() if line.startswith("USER")][-1] == "USER app:app"


def test_a_flattened_image_keeps_its_settings_as_text():
    rest = dockerfile(CELL, flatten=True).partition("FROM scratch")[2].splitlines()
    assert r'ENV NOTE="a \"\$b\"=c"' in rest
    assert 'LABEL "hvd-ci.cell"="one"' in rest


@pytest.mark.parametrize("destination", ["Team/Name", "name:latest", "./out", "/out", "a b"])
def test_what_is_no_repository_is_refused(destination):
    with pytest.raises(BadInput, match=r"--to: .* an image repository"):
        exporter_for("image", None, None, destination)


@pytest.mark.parametrize("kind", ["image", "sif"])
def test_the_host_engine_is_refused(kind):
    with pytest.raises(BadInput, match="the host engine makes none"):
        exporter_for(kind, None, choose_engine("host"), "out")


@pytest.mark.engine
def test_a_missing_login_is_met_before_any_build(private_registry):
    asked = ("image", None, choose_engine("docker"), f"{private_registry.host}/team/train")
    with pytest.raises(Unavailable, match="needs a login"):
        exporter_for(*asked)
    private_registry.log_in()
    assert exporter_for(*asked).repository == asked[-1]


@pytest.mark.engine
def test_a_sif_needs_a_folder_and_apptainer(tmp_path, monkeypatch):
    engine = choose_engine("docker")
    (tmp_path / "file").touch()
    for destination, said in (("one.sif", "names a file"), ("file/below", "file is no folder")):
        with pytest.raises(BadInput, match=said):
            exporter_for("sif", None, engine, str(tmp_path / destination))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="no `apptainer`"):
        exporter_for("sif", None, engine, str(tmp_path / "out"))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
