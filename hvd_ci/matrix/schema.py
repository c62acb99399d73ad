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
        described("A release, {path: DIR} or {git: URL, ref: REF}.")
    )
    device: Choices[Annotated[Any, one_of((each.value for each in Device), Device)]] = described(
        "mixed is GPU frameworks under a Horovod without NCCL."
    )
    controller: Choices[Annotated[Any, one_of((each.value for each in Controller), Controller)]] = (
        described("What Horovod is built to coordinate ranks with.")
    )
    python: Choices[Annotated[str, read_by(values.python, str | float)]] = described(
        "Such as 3.10."
    )
    cuda: Choices[Annotated[Any, read_by(or_none(values.cuda), Scalar)]] = described(
        "The CUDA version of gpu and mixed cells."
    )
    base: Choices[Annotated[Any, read_by(or_none(values.image), str | None)]] = described(
        "The image to start from."
    )
    compile: Choices[Annotated[str, one_of(("apart", "together"))]] = described(
        "Compile each framework's extension apart, or all together as pip does."
    )
    as_of: Choices[Annotated[Any, read_by(values.as_of, str | None)]] = described(
        "Resolve with the packages that existed on this date: YYYY-MM-DD, auto or none."
    )
    cover: Annotated[str, one_of(("all", "pairwise"))] = described(
        "pairwise keeps a small subset of the product that holds every pair of values.", "all"
    )
    name: Name = described("Replaces the generated name.", "")
    tags: Listed[Name] = described("Words to select the cell by.")
    allow_failure: Flag = described("Show a failure, but do not fail the run.", False)
    pip: Requirements = described("More Python packages to install.")
    apt: Listed[Annotated[str, read_by(values.apt)]] = described("Debian packages to install.")
    constraints: Requirements = described("Limits on packages that something else brings in.")
    patches: Listed[Path] = described("Built-in patches by name, or .patch files, for Horovod.")
    env: Env = described("Environment variables.", {})
    debug_info: Flag = described("Compile with debug information.", False)
    ignore_rules: Listed[Name] = described("Ids of compatibility rules to leave out.")


class SuiteSection(Section):
    """Tests to run in each cell. Give one of builtin, pytest and run."""

    name: Name = described("Shown in reports, and given to --suite.", "")
    builtin: Choices[BuiltinSuite] = described("hvd-ci's own tests.")
    pytest: Listed[Path] = described("Files, folders, globs or test ids, relative to workdir.")
    run: Script = described("A bash script, which stops at its first failure.", None)
    args: Annotated[
        tuple[Annotated[str, read_by(values.verbatim, str | float)], ...], BeforeValidator(_words)
    ] = described("More arguments for pytest.")
    ranks: Annotated[int | None, read_by(or_none(values.whole_number(1, 1024)), int | None)] = (
        described("Processes under horovodrun. Without it, one plain process.", None)
    )
    controllers: Listed[Annotated[Any, one_of(("gloo", "mpi"))]] = described(
        "Launch only with these. The default is each that the cell has."
    )
    split: Annotated[Any, one_of(("file", "test", "none"))] = described(
        "The unit of work: each file, each test, or one pytest session.", "file"
    )
    forked: Flag = described("Run each test in a process of its own.", False)
    timeout: Annotated[float, read_by(values.seconds, str | float)] = described("Such as 15m.", 0)
    retries: Annotated[int, read_by(values.whole_number(0, 100), int)] = described(
        "How often to rerun what failed.", 0
    )
    when: ConditionSection = described("Run only in the cells that match.", None)
    gpus: Gpus = described("GPUs needed. The default is one a rank in gpu and mixed cells.", None)
    memory: Size = described("Memory that one launch needs, such as 4gb.", None)
    workdir: Annotated[str, read_by(values.folder)] = described("Relative to the matrix.", ".")
    env: Env = described("Environment variables.", {})
    setup: Script = described("A bash script to run before each launch.", None)
    shm: Size = described("The size of /dev/shm, such as 8gb.", None)
    network: Annotated[Any, one_of(("none", "bridge", "host"))] = described(
        "The container's network.", "none"
    )
    root: Flag = described("Run as root in the container.", False)
    shards: Annotated[int | None, read_by(values.whole_number(1, 256), int)] = described(
        "How many CI jobs share the suite.", None
    )


class IndexSection(Section):
    """A package index, and the packages that come from it."""

    required = ("url", "packages")

    url: Annotated[str, read_by(values.index_url)] = described("With no credentials.", "")
    packages: Choices[Annotated[str, read_by(values.distribution)]] = described("Package names.")


class RunnerSection(Section):
    """A kind of CI machine."""

    gpus: Gpus = described("How many GPUs it has.", 0)
    labels: Choices[Label] = described("Its runs-on labels in GitHub Actions.")
    queue: Label = described("Its queue in Buildkite.", "")


class MatrixSection(Section):
    """The environments that hvd-ci builds, and the tests that it runs in them."""

    required = ("baseline",)

    version: Annotated[int, read_by(values.whole_number(1, 1), int)] = described(
        "The version of this format: 1.", 1
    )
    image: Annotated[str, read_by(values.repository)] = described(
        "The image repository, with or without a registry.", "hvd-ci"
    )
    platforms: Platforms = described(
        "CPU architectures to lock for. The default is this machine's."
    )
    # The other keys cannot be read without it, so matrix/catalog.py reads it first.
    packages: Annotated[object, read_by(as_mapping, dict[str, PackageKind | None])] = described(
        "More axes: each package by its name, in the format of a built-in package.yaml.", None
    )
    baseline: CellSection = described("What every cell starts from.", None)
    cells: Listed[CellSection] = described("Each entry varies the baseline.")
    exclude: Listed[ExclusionSection] = described("Cells to drop.")
    suites: Listed[SuiteSection] = described("The default is the built-in suites.")
    rules: Listed[RuleSection] = described("Your own compatibility rules.")
    indexes: Annotated[dict[Name, IndexSection], BeforeValidator(as_mapping)] = described(
        "Package indexes by name.", {}
    )
    runners: Listed[RunnerSection] = described("The machines that CI jobs can go to.")
