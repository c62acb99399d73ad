"""Every key of matrix.yaml, with its reader and its description for editors."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from hvd_ci import packages
from hvd_ci.matrix import values
from hvd_ci.matrix.fields import (
    Choices,
    Env,
    Flag,
    Gpus,
    Label,
    Listed,
    Name,
    Path,
    Platforms,
    Requirements,
    Script,
    Size,
    as_mapping,
    or_none,
)
from hvd_ci.matrix.model import Catalog, Controller, Device, Package
from hvd_ci.matrix.package_format import PackageKind
from hvd_ci.matrix.rule_format import ConditionSection, ExclusionSection, RuleSection
from hvd_ci.matrix.section import Scalar, Section, described, one_of, read_by, reading_of


def _words(value: object) -> object:
    return value if isinstance(value, list) else shlex.split(values.script(value))


def _package(catalog: Catalog, axis: str, value: object) -> Package | None:
    return values.package(catalog.spellings(axis), value)


_BUILTIN_SUITES = ("all", *packages.with_tests())


def _builtin_suite(value: object, info: ValidationInfo) -> str:
    word = reading_of(info).catalog.axis_named(values.canonical(values.text(value)))
    return word if word in _BUILTIN_SUITES else values.keyword(value, _BUILTIN_SUITES)


BuiltinSuite = Annotated[
    str, PlainValidator(_builtin_suite, json_schema_input_type=Literal[_BUILTIN_SUITES])
]


class CellSection(Section):
    """The baseline, or an entry that varies it. Lists on axes multiply."""

    read_axis = _package

    horovod: Choices[Annotated[Any, read_by(values.horovod, Scalar | dict[str, str | int])]] = (
        described("A release, `{path: DIR}` or `{git: URL, ref: REF}`. The default is 0.28.1.")
    )
    device: Choices[Annotated[Any, one_of((each.value for each in Device), Device)]] = described(
        "`cpu` (the default), `gpu`, or `mixed`, which is GPU frameworks under a Horovod "
        "without NCCL."
    )
    controller: Choices[Annotated[Any, one_of((each.value for each in Controller), Controller)]] = (
        described(
            "What Horovod is built to coordinate ranks with: `gloo` (the default), `openmpi`, "
            "`openmpi-gloo`, `mpich` or `oneccl`."
        )
    )
    python: Choices[Annotated[str, read_by(values.python, str | float)]] = described(
        "The Python version, such as `3.10` or `3.10.14`."
    )
    cuda: Choices[Annotated[Any, read_by(or_none(values.cuda), Scalar)]] = described(
        "The CUDA version of `gpu` and `mixed` cells, 12.4 by default. In a CPU baseline it "
        "sets the default for those cells."
    )
    base: Choices[Annotated[Any, read_by(or_none(values.image), str | None)]] = described(
        "The image to start from."
    )
    compile: Choices[Annotated[str, one_of(("apart", "together"))]] = described(
        "`apart` (the default) compiles each framework's extension by itself. `together` "
        "compiles them all at once, as `pip install horovod` does."
    )
    as_of: Choices[Annotated[Any, read_by(values.as_of, str | None)]] = described(
        "Resolve with the packages that existed on this date (`2023-06-01`), or with today's "
        "(`none`). The default, `auto`, is shortly after the newest pinned release."
    )
    cover: Annotated[str, one_of(("all", "pairwise"))] = described(
        "`all` (the default) keeps every combination of the entry's lists. `pairwise` keeps a "
        "small subset that holds every pair of values.",
        "all",
    )
    name: Name = described("Replaces the generated name.", "")
    tags: Listed[Name] = described("Words to select the cell by.")
    allow_failure: Flag = described("Show a failure, but do not fail the run.", False)
    pip: Requirements = described(
        "More Python requirements to install. They take no options or URLs; use `indexes` for "
        "those."
    )
    apt: Listed[Annotated[str, read_by(values.apt)]] = described(
        "Debian packages to install, as `NAME` or `NAME=VERSION`."
    )
    constraints: Requirements = described("Limits on packages that something else brings in.")
    patches: Listed[Path] = described(
        "Patches to Horovod's source: a built-in patch's name, or a `.patch` or `.diff` file "
        "relative to the matrix."
    )
    env: Env = described("Environment variables, each with a value of one line.", {})
    debug_info: Flag = described("Compile with debug information.", False)
    ignore_rules: Listed[Name] = described("Ids of compatibility rules to leave out.")


class SuiteSection(Section):
    """Tests to run in each cell. Give one of builtin, pytest and run."""

    name: Name = described(
        "The name in reports and for `--suite`. With `builtin: all` the default is `builtin`.", ""
    )
    builtin: Choices[BuiltinSuite] = described(
        "hvd-ci's own tests: `all`, or some of the built-in packages that have tests."
    )
    pytest: Listed[Path] = described("Files, folders, globs or test ids, relative to `workdir`.")
    run: Script = described("A script for `bash -eo pipefail`. Every rank runs it.", None)
    args: Annotated[
        tuple[Annotated[str, read_by(values.verbatim, str | float)], ...], BeforeValidator(_words)
    ] = described("More arguments for pytest, as a list or as one line.")
    ranks: Annotated[int | None, read_by(or_none(values.whole_number(1, 1024)), int | None)] = (
        described(
            "The number of processes under `horovodrun`. The default is 2 for `builtin`, and "
            "otherwise one plain process.",
            None,
        )
    )
    controllers: Listed[Annotated[Any, one_of(("gloo", "mpi"))]] = described(
        "Launch with `gloo`, `mpi` or both. The default is each that the cell has."
    )
    split: Annotated[Any, one_of(("file", "test", "none"))] = described(
        "The unit of work of a `pytest` suite: each `file` (the default), each `test`, or "
        "`none` for one pytest session.",
        "file",
    )
    forked: Flag = described(
        "Run each test in a child process. The `forked` marker does so for one test.", False
    )
    timeout: Annotated[float, read_by(values.seconds, str | float)] = described(
        "The time for one launch, set-up included: `90s`, `15m` (the default), `1h30m`, or a "
        "number of seconds.",
        0,
    )
    retries: Annotated[int, read_by(values.whole_number(0, 100), int)] = described(
        "How often to rerun what failed. The default is 0.", 0
    )
    when: ConditionSection = described("Run only in the cells that match this condition.", None)
    gpus: Gpus = described(
        "The GPUs that a unit needs. The default is one for each rank in `gpu` and `mixed` cells.",
        None,
    )
    memory: Size = described(
        "What a unit is expected to use, such as `4gb`, in powers of 1,024. It is not a limit. "
        "The default is 1 GiB for each rank.",
        None,
    )
    workdir: Annotated[str, read_by(values.folder)] = described(
        "The folder to run in, inside the matrix's folder. The default is that folder itself.", "."
    )
    env: Env = described("Environment variables.", {})
    setup: Script = described(
        "A script like `run`, which runs before each launch and in the same container. What it "
        "exports is kept.",
        None,
    )
    shm: Size = described("The size of `/dev/shm`. The default is `1gb`.", None)
    network: Annotated[Any, one_of(("none", "bridge", "host"))] = described(
        "The container's network: `none` (the default), `bridge` or `host`.", "none"
    )
    root: Flag = described("Run as root in the container.", False)
    shards: Annotated[int | None, read_by(values.whole_number(1, 256), int)] = described(
        "How many CI jobs share the suite. By default `plan` decides.", None
    )


class IndexSection(Section):
    """A package index, and the packages that come from it."""

    required = ("url", "packages")

    url: Annotated[str, read_by(values.index_url)] = described(
        "The index's address, with no credentials.", ""
    )
    packages: Choices[Annotated[str, read_by(values.distribution)]] = described(
        "The names of the packages that come from it."
    )


class RunnerSection(Section):
    """A kind of CI machine."""

    gpus: Gpus = described("How many GPUs it has. The default is 0.", 0)
    labels: Choices[Label] = described("Its `runs-on` labels in GitHub Actions.")
    queue: Label = described("Its queue in Buildkite.", "")


class MatrixSection(Section):
    """The environments that hvd-ci builds, and the tests that it runs in them."""

    required = ("baseline",)

    version: Annotated[int, read_by(values.whole_number(1, 1), int)] = described(
        "The version of this format: 1.", 1
    )
    image: Annotated[str, read_by(values.repository)] = described(
        "The image repository, with or without a registry. The default is `hvd-ci`, and "
        "`HVD_CI_IMAGE` overrides it.",
        "hvd-ci",
    )
    platforms: Platforms = described(
        "The CPU architectures to lock for: `x86_64`, `aarch64` or both. The default is this "
        "machine's."
    )
    # The other keys cannot be read without it, so matrix/catalog.py reads it first.
    packages: Annotated[object, read_by(as_mapping, dict[str, PackageKind | None])] = described(
        "More axes: each package by its name, in the format of a built-in package.yaml.", None
    )
    baseline: CellSection = described("What every cell starts from.", None)
    cells: Listed[CellSection] = described(
        "Variations of the baseline. The default is the baseline alone."
    )
    exclude: Listed[ExclusionSection] = described(
        "Conditions that drop cells, each with a `reason`."
    )
    suites: Listed[SuiteSection] = described("The tests to run. The default is the built-in suite.")
    rules: Listed[RuleSection] = described("Your own compatibility rules.")
    indexes: Annotated[dict[Name, IndexSection], BeforeValidator(as_mapping)] = described(
        "Package indexes by name.", {}
    )
    runners: Listed[RunnerSection] = described("The machines that CI jobs can go to.")
