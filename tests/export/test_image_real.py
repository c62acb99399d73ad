"""Runtime images of real cells, looked at with plain `docker` and not with hvd-ci's own checks."""

import json
import shutil
import subprocess
import sys
import tarfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from hvd_ci.registry.client import remote_digest
from hvd_ci.support import settings
from tests.export.runtime_images import CLUSTER, REPOSITORY, docker, in_image, inspected, tags_of

pytestmark = pytest.mark.engine
NAME = "test-cpu-gloo-py3_8-torch1_8_1"
# Horovod's and torch's own checks take most of the time, and these cells need neither.
BARE = "horovod: none, python: 3.8"


def host_keys_in_layers(image, folder):
    docker("save", "--output", folder / "image.tar", image)
    with tarfile.open(folder / "image.tar") as saved:
        (manifest,) = json.load(saved.extractfile("manifest.json"))
        names = []
        for member in manifest["Layers"]:
            with tarfile.open(fileobj=saved.extractfile(member)) as layer:
                names += layer.getnames()
    (folder / "image.tar").unlink()
    assert any(name.endswith("usr/sbin/sshd") for name in names)
    return [name for name in names if "ssh_host_" in name]


@pytest.mark.real
def test_the_smoke_cell_becomes_a_runtime_image(shipper):
    shipper.describe()
    (image,) = shipper.export("image", shipper.repository)
    assert image == f"{shipper.repository}:{NAME}-runtime"

    cell, runtime = inspected(f"{shipper.repository}:{NAME}"), inspected(image)
    shared = cell["RootFS"]["Layers"]
    assert runtime["RootFS"]["Layers"][: len(shared)] == shared
    assert in_image(image, "find /var/cache/apt /var/lib/apt -type f -size +1M 2>&- || true") == ""
    labels = runtime["Config"]["Labels"]
    assert labels["org.opencontainers.image.title"] == NAME
    assert "torch 1.8.1" in labels["org.opencontainers.image.description"]

    script = (CLUSTER / "allreduce.py").read_text()
    said = in_image(
        image, f"whoami; cat > ~/job.py <<'END'\n{script}END\nhorovodrun -np 2 python ~/job.py"
    )
    assert said.startswith("hvd\n")
    assert said.count("of 2 on localhost: sum 3") == 2

    text = in_image(image, f"cat {labels['hvd-ci.sbom']}")
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    listed = {(it["purl"][4:7], it["name"], it["version"]) for it in json.loads(text)["components"]}
    by_pip = json.loads(in_image(image, "pip list --disable-pip-version-check --format=json"))
    by_pip = {("pyp", it["name"].lower().replace("_", "-"), it["version"]) for it in by_pip}
    by_dpkg = in_image(image, "dpkg-query -Wf 'deb ${Package} ${Version}\\n'").splitlines()
    assert {it for it in listed if it[0] != "con"} == by_pip | {tuple(it.split()) for it in by_dpkg}
    names = {name for _, name, _ in listed}
    assert names >= {"horovod", "torch", "packaging", "pip", "python", "openssh-server"}
    assert not names & {"pytest", "pluggy", "iniconfig", "tomli", "exceptiongroup"}

    assert shipper.export("image", shipper.repository) == [image]
    assert "verified already" in shipper.said and "verifying" not in shipper.said
    assert inspected(image)["Id"] == runtime["Id"]


@pytest.mark.shipping
def test_it_is_pushed_once_and_no_layer_has_a_host_key(shipper, registry):
    shipper.describe(f"{{{BARE}}}")
    repository = f"{registry.host}/team/train"
    (artifact,) = shipper.export("image", repository)
    named = f"{repository}:test-cpu-gloo-py3_8-runtime"
    assert artifact == f"{repository}@{remote_digest(named)}"
    assert host_keys_in_layers(named, shipper.root) == []

    assert shipper.export("image", repository) == [artifact]
    assert "the registry has" in shipper.said and "pushing" not in shipper.said


@pytest.mark.shipping
def test_a_base_with_a_compiler_host_keys_and_a_user(shipper):
    base = f"{shipper.repository}:base"
    shipper.write(
        "base/Dockerfile",
        f"""\
        FROM {settings.base_image()}
        RUN apt-get update && apt-get install -y --no-install-recommends gcc openssh-server \
            python3-venv python3-pytest && useradd --create-home app
        ENV VENDOR='costs $5'
        USER app
        """,
    )
    docker("build", "--network=host", "--tag", base, shipper.root / "base")
    shipper.describe(f"{{horovod: none, python: existing, base: '{base}', apt: [g++]}}")
    (image,) = shipper.export("image", shipper.repository)

    assert "leaves out c++, cc, " in shipper.said
    assert "pytest stays" in shipper.said
    assert in_image(image, "type -p cc gcc g++ || true; find /usr -name 'cc1*'") == ""
    # A library that came with the compiler, and that compiled code loads.
    assert "libgomp.so.1" in in_image(image, "ls /usr/lib/*-linux-gnu")
    assert docker("run", "--rm", image, "sh", "-c", "whoami; printenv VENDOR") == "app\ncosts $5\n"
    assert host_keys_in_layers(base, shipper.root) != []
    assert host_keys_in_layers(image, shipper.root) == []


@pytest.mark.shipping
def test_a_project_is_in_it_and_an_edit_makes_another(shipper):
    shipper.write(
        "pyproject.toml",
        """\
        [project]
        name = "My.Job"
        version = "1.0"
        optional-dependencies.plugins = ["pluggy"]
        [tool.setuptools]
        py-modules = ["job"]
        """,
    )
    shipper.describe(f"{{{BARE}, pip: ['.[plugins]']}}")
    for answer in ("first", "second"):
        shipper.write("job.py", f"import pluggy; print({answer!r})")
        (image,) = shipper.export("image", shipper.repository)
        assert in_image(image, "python -m job; type -p pytest || true") == f"{answer}\n"
    shipper.write("notes.txt", "No part of the wheel.")
    shipper.export("image", shipper.repository)
    assert "verified already" in shipper.said
    # The image's lock has the project and no pytest, so `verify` still holds it to that.
    subprocess.run([sys.executable, "-m", "hvd_ci", "verify", "--image", image], check=True)


@pytest.mark.shipping
@pytest.mark.parametrize(
    ("step", "failed"),
    [
        ("ENV TMPDIR=/var/tmp", "FAILED user "),
        ("RUN chmod 700 /opt/hvd/python/lib/python3.8/site-packages/yaml", "FAILED package:pyyaml"),
        (
            "RUN mkdir -p /etc/ssh && echo 'ssh: ALL\\nsshd: ALL' > /etc/hosts.deny",
            "FAILED hosts:gloo",
        ),
    ],
    ids=["writes to the root", "only root can import", "refuses ssh"],
)
def test_an_image_that_fails_gets_no_name(shipper, step, failed):
    block = f"{{% block before_verify %}}\n{step}\n{{% endblock %}}\n"
    shipper.write("templates/Dockerfile.j2", '{% extends "builtin/Dockerfile.j2" %}\n' + block)
    shipper.describe(
        f"{{{BARE}, pyyaml: 6.0.1}}",
        "packages: {pyyaml: {check: python -c 'from yaml import load'}}",
    )
    before = tags_of("hvd-ci-runtime")
    assert shipper.export("image", f"{shipper.repository}/out", expect=1) == []
    assert failed in shipper.said
    assert tags_of(f"{shipper.repository}/out") == []
    assert tags_of("hvd-ci-runtime") == before


@pytest.mark.shipping
@pytest.mark.parametrize("controller", ["gloo", "openmpi", "mpich"])
def test_ranks_without_horovod_meet_across_hosts(shipper, controller):
    shipper.describe(f"{{{BARE}, torch: 1.8.1, controller: {controller}}}")
    (image,) = shipper.export("image", shipper.repository)
    assert in_image(image, "type -p mpicc pytest || true") == ""


@pytest.mark.shipping
def test_tensorflow_and_mxnet_under_open_mpi(shipper):
    shutil.copy(REPOSITORY / "matrix.yaml", shipper.root)
    (image,) = shipper.export("image", shipper.repository, "small")
    # Keras writes its settings into the home folder.
    assert "keras.json" in in_image(image, "python -c 'import tensorflow.keras'; ls ~/.keras")
