"""Making a runtime image once, and naming it only when it is verified."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from hvd_ci.build import history
from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.protocol import ContainerEngine, Engine
from hvd_ci.export.image.labels import SBOM, labels_of
from hvd_ci.export.image.plan import Plan, answer, name_of
from hvd_ci.export.image.proof import verify
from hvd_ci.matrix.model import Matrix
from hvd_ci.recipe.images.render import dockerfile_quoted
from hvd_ci.support import processes, progress
from hvd_ci.support.errors import BadInput
from hvd_ci.verify.sbom import sbom
from hvd_ci.verify.verdict import CondaPackage, Inventory, SystemPackage, Verdict

# Verified runtime images by key, whatever they were exported as.
VERIFIED = "hvd-ci-runtime"


def container_engine(engine: Engine, format_name: str) -> ContainerEngine:
    if not isinstance(engine, ContainerEngine):
        raise BadInput(
            f"--format {format_name} starts from a container image, "
            f"and the {engine.name} engine makes none",
            "Use --engine docker or --engine podman, or export with --format wheel.",
        )
    return engine


def runtime_image(matrix: Matrix, engine: ContainerEngine, plan: Plan, log: BuildLog) -> str:
    reference = f"{VERIFIED}:{plan.short_key}"
    with log.cancellation.holding(f"runtime-{plan.short_key}-{engine.name}"):
        if engine.configuration(reference) is None:
            with _built(matrix, engine, plan, log) as draft:
                verify(engine, draft, plan, log)
                engine.tag(draft, reference)
        else:
            log.say("its runtime image is verified already")
    # So that `clean` removes it with its cell.
    history.remember(engine.name, reference, matrix.path, plan.recipe)
    return reference


@contextmanager
def _built(matrix: Matrix, engine: ContainerEngine, plan: Plan, log: BuildLog) -> Iterator[str]:
    """In two builds, since the bill of materials lists what the first one leaves."""
    log.say("building the runtime image")
    if plan.compilers:
        progress.warn(
            f"{plan.recipe.cell.name}: the runtime image leaves out {', '.join(plan.compilers)}. "
            "Code that compiles while it runs will not work there."
        )
    with engine.derive(plan.context, {"CELL": plan.image}, log) as bare, processes.scratch() as top:
        (top / SBOM.name).write_text(_sbom(engine, bare, plan))
        (top / SBOM.name).chmod(0o644)
        lines = ["ARG BARE", "FROM ${BARE}", f"COPY {SBOM.name} {SBOM}"]
        labels = labels_of(plan, matrix.root).items()
        lines.append("LABEL " + " ".join(f"{k}={dockerfile_quoted(v)}" for k, v in labels))
        (top / "Dockerfile").write_text("\n".join(lines) + "\n", "utf-8")
        with engine.derive(top, {"BARE": bare}, log) as draft:
            yield draft


def _sbom(engine: ContainerEngine, image: str, plan: Plan) -> str:
    found, cell = answer(engine, image, "inventory"), plan.recipe.cell
    inventory = Inventory(
        found["pypi"],
        tuple(CondaPackage(**package) for package in found["conda"]),
        cell.all_patches,
        tuple(SystemPackage(**package) for package in found["system"]),
    )
    return json.dumps(sbom(Verdict(name_of(cell.name), ()), inventory), indent=2) + "\n"
