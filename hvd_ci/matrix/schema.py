"""Every key of matrix.yaml, with its reader and its description for editors."""

import shlex
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from hvd_ci.matrix import values
from hvd_ci.matrix.conditions import read_pattern
from hvd_ci.matrix.document import is_null
from hvd_ci.matrix.model import BUILTIN_SUITES, Condition, Controller, Device
from hvd_ci.matrix.section import CHOICES, LISTED, Scalar, Section, described, one_of, read_by

T = TypeVar("T")
# In both, one value stands for a list of one. `none` is an empty setting, but a value of an axis.
Listed = Annotated[tuple[T, ...], LISTED]
Choices = Annotated[tuple[T, ...], CHOICES]


def _or_none(reader: Any) -> Any:
    return lambda value: None if is_null(value) else reader(value)


def _pattern(value: object, info: ValidationInfo) -> str:
    return read_pattern((info.field_name or "").replace("_", "-"), value)


def _mapping(value: object) -> object:
    return {} if is_null(value) else value


def _env(value: object) -> object:
    """Compose's list of NAME=VALUE is as good as a mapping."""
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, str) and "=" in item for item in items):
        return dict(str(item).split("=", 1) for item in items)
    return _mapping(value)


def _words(value: object) -> object:
    return value if isinstance(value, list) else shlex.split(values.script(value))


def _package(axis: str) -> PlainValidator:
    return read_by(partial(values.package, axis), Scalar)


Name = Annotated[str, read_by(values.name, str | float)]
Flag = Annotated[bool, read_by(values.boolean, bool)]
Prose = Annotated[str, read_by(values.prose)]
Path = Annotated[str, read_by(values.path)]
Script = Annotated[str | None, read_by(values.script)]
Size = Annotated[int | None, read_by(values.size, str | int)]
Gpus = Annotated[int | None, read_by(values.whole_number(0, 1024), int)]
Label = Annotated[str, read_by(values.label)]
Requirements = Listed[Annotated[str, read_by(values.requirement)]]
Patterns = Choices[Annotated[str, PlainValidator(_pattern, json_schema_input_type=Scalar)]]
Env = Annotated[
    dict[
        Annotated[str, read_by(values.variable)],
        Annotated[str, read_by(values.verbatim, Scalar | bool)],
    ],
    BeforeValidator(_env),
]
_PACKAGE = "A release, nightly, none, or a whole requirement."


class CellSection(Section):
    """The baseline, or an entry that varies it. Lists on axes multiply."""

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
    tensorflow: Choices[Annotated[Any, _package("tensorflow")]] = described(_PACKAGE)
    keras: Choices[Annotated[Any, _package("keras")]] = described(_PACKAGE)
    torch: Choices[Annotated[Any, _package("torch")]] = described(_PACKAGE)
    torchvision: Choices[Annotated[Any, _package("torchvision")]] = described(_PACKAGE)
    lightning: Choices[Annotated[Any, _package("lightning")]] = described(_PACKAGE)
    mxnet: Choices[Annotated[Any, _package("mxnet")]] = described(_PACKAGE)
    spark: Choices[Annotated[Any, _package("spark")]] = described(_PACKAGE)
    cuda: Choices[Annotated[Any, read_by(_or_none(values.cuda), Scalar)]] = described(
        "The CUDA version of gpu and mixed cells."
    )
    base: Choices[Annotated[Any, read_by(_or_none(values.image), str | None)]] = described(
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


class ConditionSection(Section):
    """Every key must match: a value, a range, any, none, or a list of those."""

    horovod: Patterns = ()
    device: Patterns = ()
    controller: Patterns = ()
    python: Patterns = ()
    tensorflow: Patterns = ()
    keras: Patterns = ()
    torch: Patterns = ()
    torchvision: Patterns = ()
    lightning: Patterns = ()
    mxnet: Patterns = ()
    spark: Patterns = ()
    cuda: Patterns = ()
    base: Patterns = ()
    compile: Patterns = ()
    as_of: Patterns = ()
    tags: Patterns = ()

    @property
    def condition(self) -> Condition:
        given = (item for item in self.given.items() if item[0] != "reason")
        return Condition(tuple((field.replace("_", "-"), patterns) for field, patterns in given))


class ExclusionSection(ConditionSection):
    """Drops the cells that match every key."""

    reason: Prose = described("Shown wherever a dropped cell is asked for.", "no reason given")


class RuleSection(Section):
    """A compatibility rule. It pins, patches, refuses or only leaves a note."""

    required = ("id", "when", "reason")

    id: Name = described("A rule with a built-in rule's id replaces it.", "")
    when: Choices[ConditionSection] = described("A condition, or a list of which one must match.")
    unless: Listed[ConditionSection] = described("Conditions under which the rule is left out.")
    reason: Prose = described("What goes wrong without the rule.", "")
    source: Prose = described("Where that can be read.", "")
    pins: Requirements = described("Constraints on Python packages.")
    conda: Listed[Annotated[str, read_by(values.conda)]] = described("Such as `openjdk 8.*`.")
    patches: Listed[Path] = described("Built-in patches by name, or .patch files.")
    refuse: Prose = described("Refuses the cell, and says the nearest thing that works.", "")


class SuiteSection(Section):
    """Tests to run in each cell. Give one of builtin, pytest and run."""

    name: Name = described("Shown in reports, and given to --suite.", "")
    builtin: Choices[Annotated[str, one_of(("all", *BUILTIN_SUITES))]] = described(
        "hvd-ci's own tests."
    )
    pytest: Listed[Path] = described("Files, folders, globs or test ids, relative to workdir.")
    run: Script = described("A bash script, which stops at its first failure.", None)
    args: Annotated[
        tuple[Annotated[str, read_by(values.verbatim, str | float)], ...], BeforeValidator(_words)
    ] = described("More arguments for pytest.")
    ranks: Annotated[int | None, read_by(_or_none(values.whole_number(1, 1024)), int | None)] = (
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
    platforms: Listed[Annotated[Any, one_of(("x86_64", "aarch64"))]] = described(
        "CPU architectures to lock for. The default is this machine's."
    )
    baseline: CellSection = described("What every cell starts from.", None)
    cells: Listed[CellSection] = described("Each entry varies the baseline.")
    exclude: Listed[ExclusionSection] = described("Cells to drop.")
    suites: Listed[SuiteSection] = described("The default is the built-in suites.")
    rules: Listed[RuleSection] = described("Your own compatibility rules.")
    indexes: Annotated[dict[Name, IndexSection], BeforeValidator(_mapping)] = described(
        "Package indexes by name.", {}
    )
    runners: Listed[RunnerSection] = described("The machines that CI jobs can go to.")
