"""The keys of a suite."""

import re
import shlex
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from hvd_ci import packages
from hvd_ci.matrix import values
from hvd_ci.matrix.axes import HOSTS_SUITE
from hvd_ci.matrix.document import is_null
from hvd_ci.matrix.problems import quoted
from hvd_ci.matrix.schema.fields import (
    Choices,
    Env,
    Flag,
    Gpus,
    Name,
    OneOrMany,
    Path,
    Script,
    Size,
)
from hvd_ci.matrix.schema.rule_format import ConditionSection
from hvd_ci.matrix.schema.section import Section, as_choices, context_of, described, one_of, read_by


def _words(value: object) -> object:
    return value if isinstance(value, list) else shlex.split(values.script(value))


def _ranks(value: object) -> tuple[int, ...]:
    counts = () if is_null(value) else tuple(map(values.whole_number(1, 1024), as_choices(value)))
    for at, count in enumerate(counts):
        if count in counts[:at]:
            raise ValueError(f"{count} is in the list twice. Keep one.")
    return counts


_BUILTIN_SUITES = ("all", *packages.with_tests(), HOSTS_SUITE)


def _builtin_suite(value: object, info: ValidationInfo) -> str:
    word = context_of(info).catalog.axis_named(values.canonical(values.text(value)))
    return word if word in _BUILTIN_SUITES else values.keyword(value, _BUILTIN_SUITES)


BuiltinSuite = Annotated[
    str, PlainValidator(_builtin_suite, json_schema_input_type=Literal[_BUILTIN_SUITES])
]


# The machine's own would lead a cell away from its programs, or the harness astray.
_NOT_PASSED = re.compile(
    r"PATH|HOME|TMPDIR|PYTHON(PATH|HOME)|CUDA_VISIBLE_DEVICES"
    r"|HVD_CI_(CELL|FRAMEWORKS|HOROVOD|RANKS?|LAUNCHER|DEVICE|PROJECT|STARTED_BY|HOSTS|MEETING)"
)
_sha256 = values.shaped(
    r"(sha256:)?[0-9a-fA-F]{64}", "a hash. Write the 64 characters that `sha256sum FILE` prints"
)


def _passed_name(value: object) -> str:
    if "=" in values.text(value):  # Not quoted back: the rest may be a secret.
        raise ValueError("takes only names. A value that may be committed belongs under `env`.")
    if _NOT_PASSED.fullmatch(name := values.variable(value)):
        raise ValueError(f"a cell has a {name} of its own. Remove it here.")
    return name


def _data_url(value: object) -> str:
    if not re.fullmatch(r"(https?://[\w\[]|file:///)\S*", url := values.text(value)):
        raise ValueError("is not a URL. Write one such as https://example.com/mnist.npz")
    if "@" in urlsplit(url).netloc:
        raise ValueError("cannot hold credentials, which would be committed. Use ~/.netrc.")
    return url


def _data_path(value: object) -> str:
    if (path := values.text(value)).startswith(("/", "~")):
        raise ValueError(
            f"{quoted(path)} is outside the project. Write it relative to the suite's `workdir`, "
            "as in data/mnist.npz."
        )
    return path


class DataSection(Section):
    """A download or a folder that the suite reads. Give `url` and `sha256`, or `folder`."""

    required = ("path",)

    path: Annotated[str, read_by(_data_path)] = described(
        "Where it appears, relative to the suite's `workdir`.", ""
    )
    url: Annotated[str, read_by(_data_url)] = described("A file to fetch, once.", "")
    sha256: Annotated[str, read_by(lambda value: _sha256(value)[-64:].lower())] = described(
        "The hash of that file.", ""
    )
    folder: Annotated[str, read_by(values.text)] = described(
        "A folder of the machine: absolute, under `~`, or relative to the matrix file.", ""
    )


class SuiteSection(Section):
    """Tests to run in each cell. Give one of builtin, pytest and run."""

    name: Name = described(
        "The name in reports and for `--suite`. With `builtin: all` the default is `builtin`.", ""
    )
    builtin: Choices[BuiltinSuite] = described(
        "hvd-ci's own tests: `all`, some of the built-in packages that have tests, or `hosts`, "
        "which `all` does not include."
    )
    pytest: OneOrMany[Path] = described("Files, folders, globs or test ids, relative to `workdir`.")
    run: Script = described("A script for `bash -eo pipefail`. Every rank runs it.", None)
    args: Annotated[
        tuple[Annotated[str, read_by(values.verbatim, str | float)], ...], BeforeValidator(_words)
    ] = described("More arguments for pytest, as a list or as one line.")
    ranks: Annotated[tuple[int, ...], read_by(_ranks, int | list[int] | None)] = described(
        "The number of processes under the cell's launcher, or a list, to run the suite once for "
        "each. The default is 2 for `builtin`, one for each of several `hosts`, and otherwise one "
        "plain process."
    )
    hosts: Annotated[int, read_by(values.whole_number(1, 64), int)] = described(
        "The number of containers over which the ranks are spread evenly. The default is 1, and 2 "
        "for `builtin: hosts`.",
        1,
    )
    controllers: OneOrMany[Annotated[Any, one_of(("gloo", "mpi"))]] = described(
        "Launch with `gloo`, `mpi` or both. The default is each that the cell has."
    )
    split: Annotated[Any, one_of(("file", "test", "time", "none"))] = described(
        "The unit of work of a `pytest` suite: `none` for one session, each `file`, each `test`, "
        "or `time` to divide long files by their tests' earlier durations. The default is `none`, "
        "or `file` where the suite has `shards` or pytest's settings have xdist's `-n`.",
        None,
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
    unless: OneOrMany[ConditionSection] = described(
        "A condition, or a list of them. The suite does not run in a cell that matches one."
    )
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
    pass_env: OneOrMany[Annotated[str, read_by(_passed_name)]] = described(
        "The names of variables to hand over from the machine. Logs and reports hide their values."
    )
    data: OneOrMany[DataSection] = described(
        "Downloads and folders that appear read-only in the project: `{url, sha256, path}` or "
        "`{folder, path}`."
    )
    inputs: OneOrMany[Path] = described(
        "For `test --reuse`, files, folders or globs on which the result depends even if no test "
        "reads them, relative to the matrix file. What a test reads always counts."
    )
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
