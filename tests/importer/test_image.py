"""What `import` takes from the Dockerfile that a service names."""

from pathlib import Path

import pytest

from hvd_ci.importer.convert import import_compose
from hvd_ci.importer.shell import commands
from hvd_ci.matrix.pip.setup_script import plain_requirements

COMPOSE = """\
services:
  test-cpu-gloo-py3_8-torch2_0_0:
    build: {context: ., args: {MPI_KIND: None}}
    shm_size: 8gb
  test-cpu-mpich-py3_8-torch2_0_0:
    build: {context: ., args: {MPI_KIND: MPICH}}
  test-cpu-gloo-py3_8-torch1_8_1:
    build: {context: ., args: {MPI_KIND: None, PYTORCH_PACKAGE: torch==1.8.1+cpu}}
"""
DOCKERFILE = r"""FROM ubuntu
ARG PYTHON_VERSION=3.8
ARG PYTORCH_PACKAGE=torch==2.0.0
ENV LANG=C
RUN apt-get update && apt-get install -y openjdk-17-jdk-headless \
    # A comment does not end the instruction.
    jq
RUN pip install -U pip==21.0 mock "six<1.10" gone ray==2.3.1
RUN pip install ${PYTORCH_PACKAGE} -f https://me:secret@example.com/ && pip uninstall -y gone
RUN if [[ ${MPI_KIND} != "None" ]]; then \
        CC=mpicc python -m pip install mpi4py==3.1.4; \
    elif [[ "${PYTORCH_PACKAGE/%+*/}" == torch==1.[0-8].1 ]]; then \
        pip install "Pillow<7" --no-deps; \
    fi
RUN if [[ $(uname -m) == x86_64 ]]; then pip install mkl; fi
RUN ["pip", "install", "six>=1.12,<2", "mock"]
RUN wget https://example.com/mnist.bz2
RUN bash -c "A=1 pip install $(ls /dist/horovod-*.tar.gz)[ray,computed] 'protobuf~=3.20'"
"""
SETUP = """
first = ['ray']
setup(extras_require={'ray': first + ['aioredis<2'], 'test': ['unused'], 'computed': read()})
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for name, text in {"c.yml": COMPOSE, "Dockerfile": DOCKERFILE, "setup.py": SETUP}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_cell_gets_what_its_image_installs(checkout, load, newline):
    (checkout / "Dockerfile").write_text(DOCKERFILE, newline=newline)

    plain, mpi, old = load(import_compose(Path("c.yml")).text).cells

    assert [cell.name for cell in (plain, mpi, old)] == [
        line.strip(" :") for line in COMPOSE.splitlines() if line.startswith("  test")
    ]
    assert [cell.axes["ray"] for cell in (plain, mpi, old)] == ["2.3.1"] * 3
    assert [cell.axes["mpi4py"] for cell in (plain, mpi, old)] == [None, "3.1.4", None]
    assert plain.pip == ("mock", "six<2,>=1.12", "aioredis<2", "protobuf")
    assert (plain.overrides, plain.conda) == (("protobuf~=3.20",), ("openjdk 17.*",))
    assert (old.pip, old.extra_pip, mpi.extra_pip) == (plain.pip, ("Pillow<7",), ())


@pytest.mark.parametrize(
    "said",
    [
        "c.yml:4: not carried over: shm_size 8gb (1 service)",
        "Dockerfile:4: not carried over: ENV LANG (3 services)",
        "Dockerfile:5: not carried over: apt jq ",
        "Dockerfile:8: not carried over: pip install pip==21.0 ",
        "Dockerfile:9: not carried over: pip's option -f ",
        "Dockerfile:15: not carried over: pip install mkl (3 services); its condition",
        "Dockerfile:17: not carried over: RUN wget ",
        "Dockerfile:18: not carried over: Horovod's extra computed ",
    ],
)
def test_the_rest_is_listed_with_its_line(checkout, said):
    remarks = import_compose(Path("c.yml")).remarks

    assert any(remark.startswith(said) for remark in remarks)
    assert "secret" not in "".join(remarks)


def test_a_cell_can_lack_a_pin_of_the_baseline(checkout, load):
    with (checkout / "Dockerfile").open("a") as file:
        file.write("RUN [[ $MPI_KIND == None ]] && pip install gloo-only ray\n")

    plain, mpi, _ = load(import_compose(Path("c.yml")).text).cells

    assert {*plain.pip} - {*mpi.pip} == {"gloo-only", "protobuf~=3.20"}
    assert (plain.overrides, mpi.overrides) == ((), ("protobuf~=3.20",))


def test_a_setup_script_is_read_without_running_it():
    script = SETUP.replace("setup(", "setup(install_requires=['six', f(), 'not one'], ").encode()

    assert plain_requirements(script, ["ray", "computed", ""]) == ["six", "ray", "aioredis<2"]


def test_a_missing_dockerfile_is_named():
    remarks = import_compose(Path(__file__).with_name("compose.yaml")).remarks

    assert any("Dockerfile.cpu (5 services); it cannot be read" in each for each in remarks)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("a $V '$V' \"$V\" ${NONE:-d} $NONE > file", ["a|x|y|$V|x y|d"]),
        ('if [[ $V == x* ]]; then a; elif [ -n "$V" ]; then b; else c; fi; d', ["a", "d"]),
        ('if [[ $V == "x*" ]]; then a; elif [[ -z $V ]]; then b; else c; fi', ["c"]),
        ("if [[ $V == no ]] || [[ $V != no && ! -z $V ]]; then a; fi", ["a"]),
        ("if [[ -z $V ]]; then if [[ -n $V ]]; then a; else b; fi; fi", []),
        ("if grep -q x f; then a; else b; fi; c", ["a?", "b?", "c"]),
        ("P=1; if [[ -z $V ]]; then P=2; fi; a $P", ["a|1"]),
        ("read V; if [[ $V == x* ]]; then a; fi", ["a?"]),
        ("[[ -z $V ]] && a; [[ -z $V ]] || b; c || d", ["b", "c"]),
        ("for x in 1 2; do a; done; b # c", ["a?", "b"]),
        ('a "${V/#x/z}" "${V/% */}" "${V/ /-}"', ["a|z y|x|x-y"]),
        ("if [[ $V == $V ]]; then a; else b; fi", ["a"]),
        ("for x in 1; do [[ $(x) == y ]]; done || a", ["a?"]),
        ('a "${V/#*[[]/z}" "${V/#* /z}" "${V/%?/z}"', ["a|x y|zy|x z"]),
        ("fi; else; done; 'a", ["'a"]),
        ("V=$V$V;" * 60 + "[[ $V == x ]] && a", ["a?"]),
    ],
)
def test_the_shell_is_followed(script, expected):
    found = commands(script, {"V": "x y"})

    assert ["|".join(each.words) + "?" * (not each.certain) for each in found] == expected
