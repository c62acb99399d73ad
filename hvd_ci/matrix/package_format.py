"""The keys of a package.yaml, which are also those of an entry under `packages` in a matrix."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from hvd_ci.matrix import values
from hvd_ci.matrix.fields import Env, Flag, Listed, Path, Platforms, as_mapping, or_none
from hvd_ci.matrix.rule_format import ConditionSection, RuleSection
from hvd_ci.matrix.section import Section, described, one_of, read_by

# The layer of every package that names none of its own.
COMMON_LAYER, COMMON_ORDER = "dependencies", 100


def _expression(value: object) -> str:
    try:
        return re.compile(values.text(value)).pattern
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}. Correct it.") from None


def _check(value: object) -> str:
    return "" if values.script(value).strip() == "import" else values.script(value).strip()


Word = Annotated[str, read_by(values.axis_name)]
Distribution = Annotated[str, read_by(values.distribution)]
Expression = Annotated[str, read_by(_expression)]
Order = Annotated[int, read_by(values.whole_number(1, 999), int)]


class Variant(Section):
    """Another build of the package, for some cells. The first that matches is taken."""

    required = ("when",)

    when: ConditionSection = described("The cells that get it.", None)
    platforms: Platforms = described("The architectures that have it. The default is all.")
    distribution: Distribution = described("Its name on the index.", "")
    extras: Listed[Distribution] = described("Extras to install with it.")


class Layer(Section):
    """A layer of the image. The one with the package's name holds the package itself."""

    required = ("name", "order")

    name: Word = described("Its name in locks and logs.", "")
    order: Order = described("Low lies deep, and is shared most. Small packages are at 100.", 0)
    holds: Expression = described("A pattern for other distributions that go into it.", "")


class WarmUp(Section):
    """An import while the image is built, which leaves bytecode and finds a fault early."""

    required = ("import",)

    import_: Annotated[str, read_by(values.module)] = described("The module.", "")
    when: ConditionSection = described("Only in the cells that match.", None)


class CondaEnvironment(Section):
    """Programs from conda-forge, in a folder of their own that is put on PATH."""

    required = ("specs",)

    specs: Listed[Annotated[str, read_by(values.conda)]] = described("Such as `openjdk 11.*`.")
    leave_out: Listed[Path] = described("Globs of files that no run needs.")


class Compile(Section):
    """What a package is compiled after, and with."""

    after: Listed[Word] = described("Packages, or mpi. Their versions count in its key.")
    env: Env = described("Variables for the compiler.", {})


class HorovodExtension(Section):
    """Horovod's extension for a framework."""

    required = ("switch", "target")

    switch: Annotated[str, read_by(values.variable)] = described("NAME in HOROVOD_WITH_NAME.", "")
    target: Annotated[str, read_by(values.variable)] = described("Its CMake target.", "")
    merge: Flag = described("Whether its sources can be compiled as one file.", False)


class Tests(Section):
    """How the folder's test_NAME.py is run."""

    starts_own_ranks: Flag = described("It runs as one process, and starts the ranks.", False)
    controllers: Listed[Annotated[Any, one_of(("gloo", "mpi"))]] = described("Only with these.")


class PackageKind(Section):
    """A package that is an axis of the matrix. A plain one needs no key at all."""

    distribution: Distribution = described("Its name on the index. The default is the axis's.", "")
    check: Annotated[str | None, read_by(or_none(_check), str | None)] = described(
        "A bash script that verification runs, or none. The default is to import the package.", ""
    )
    rules: Listed[RuleSection] = described("Compatibility rules that come with it.")
    aliases: Listed[Word] = described("Other spellings of the axis.")
    short_name: Word = described("What stands for it in a cell's name.", "")
    always_named: Flag = described("Name it in every cell, not only where it varies.", False)
    order: Order = described("Its place among the axes. The default is after the others.", 1000)
    needs: Word = described("A package without which its absence is not named.", "")
    moves_with: Word = described("A package that pins it, so that `outdated` moves both.", "")
    variants: Listed[Variant] = described("Other builds of it, for some cells.")
    releases: Distribution = described("The distribution that has every variant's releases.", "")
    rivals: Expression = described("A pattern for distributions that overwrite each other.", "")
    pytorch_index: Flag = described("A version such as 2.0.0+cpu is on PyTorch's index.", False)
    horovod_extra: Distribution = described("An extra of Horovod that it needs.", "")
    layers: Listed[Layer] = described("Layers of its own, for a large package.")
    warm_up: WarmUp | None = described("An import while the image is built.", None)
    conda: Annotated[dict[Word, CondaEnvironment], BeforeValidator(as_mapping)] = described(
        "Programs that it needs from conda-forge, by the name of their folder.", {}
    )
    env: Env = described("Variables of its cells. {root} stands for the image's folder.", {})
    compile: Compile | None = described("For Horovod: what it is compiled after.", None)
    extension: HorovodExtension | None = described("For a built-in framework.", None)
    tests: Tests | None = described("For a built-in package with tests.", None)
    compose_argument: Annotated[str, read_by(values.variable)] = described(
        "For a built-in package: its build argument in Horovod's compose file.", ""
    )
