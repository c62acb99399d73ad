"""Build a runtime image once, label it, and name it only when it is verified."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path

from hvd_ci.build import history
from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.protocol import ContainerEngine, Engine
from hvd_ci.export.image.plan import ImagePlan, answer, name_of
from hvd_ci.export.image.proof import verify
from hvd_ci.matrix.model import Matrix
from hvd_ci.recipe.images.render import dockerfile_quoted
from hvd_ci.spec.runtime_env import IMAGE_ROOT
from hvd_ci.support import git, processes, progress, settings
from hvd_ci.support.errors import BadInput
from hvd_ci.verify.sbom import sbom
from hvd_ci.verify.verdict import CondaPackage, Inventory, SystemPackage, Verdict

KEY_LABEL = "hvd-ci.runtime-key"
_SBOM = IMAGE_ROOT / "sbom.cdx.json"
# The repository of verified runtime images by key, whatever they were exported as.
_VERIFIED = "hvd-ci-runtime"


def container_engine(engine: Engine, format_name: str) -> ContainerEngine:
    if not isinstance(engine, ContainerEngine):
        raise BadInput(
            f"--format {format_name} starts from a container image, "
            f"and the {engine.name} engine makes none",
            "Use --engine docker or --engine podman, or export with --format wheel.",
        )
    return engine


def runtime_image(matrix: Matrix, engine: ContainerEngine, plan: ImagePlan, log: BuildLog) -> str:
    reference = f"{_VERIFIED}:{plan.short_key}"
    with log.cancellation.key_lock(f"runtime-{plan.short_key}-{engine.name}"):
        if engine.image_config(reference) is None:
            with _build_draft(matrix, engine, plan, log) as draft:
                verify(engine, draft, plan, log)
                engine.tag(draft, reference)
        else:
            log.say("its runtime image is verified already")
    # So that `clean` removes it with its cell.
    history.remember(engine.name, reference, matrix.path, plan.recipe)
    return reference


@contextmanager
def _build_draft(
    matrix: Matrix, engine: ContainerEngine, plan: ImagePlan, log: BuildLog
) -> Iterator[str]:
    """Build the image in two steps, since its bill of materials lists what the first leaves."""
    log.say("building the runtime image")
    if plan.compilers:
        progress.warn(
            f"{plan.recipe.cell.name}: the runtime image leaves out {', '.join(plan.compilers)}. "
            "Code that compiles while it runs will not work there."
        )
    with (
        engine.build_dockerfile(plan.context, {"CELL": plan.image}, log) as bare,
        processes.scratch() as context,
    ):
        (context / _SBOM.name).write_text(_sbom(engine, bare, plan))
        (context / _SBOM.name).chmod(0o644)
        lines = ["ARG BARE", "FROM ${BARE}", f"COPY {_SBOM.name} {_SBOM}"]
        labels = _labels(plan, matrix.root).items()
        lines.append("LABEL " + " ".join(f"{k}={dockerfile_quoted(v)}" for k, v in labels))
        (context / "Dockerfile").write_text("\n".join(lines) + "\n", "utf-8")
        with engine.build_dockerfile(context, {"BARE": bare}, log) as draft:
            yield draft


def _labels(plan: ImagePlan, project: Path) -> dict[str, str]:
    recipe, cell = plan.recipe, plan.recipe.cell
    axes = ("horovod", "python", *cell.packages)
    parts = [f"{axis} {cell.axes[axis]}" for axis in axes if cell.axes[axis]]
    # The commit, with `-dirty` after an edit. It is empty outside a repository.
    revision = git.ask(project, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
    oci = {
        "title": cell.name,
        "description": ", ".join([*parts, cell.controller.value, cell.device.value]),
        "version": plan.short_key,
        "ref.name": name_of(cell.name),
        "created": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "revision": revision,
        "source": git.origin_page(project),
        "base.name": recipe.base or settings.base_image(),
    }
    labels = {f"org.opencontainers.image.{name}": value for name, value in oci.items() if value}
    return {**labels, KEY_LABEL: plan.key, "hvd-ci.sbom": str(_SBOM)}


def _sbom(engine: ContainerEngine, image: str, plan: ImagePlan) -> str:
    installed, cell = answer(engine, image, "inventory"), plan.recipe.cell
    inventory = Inventory(
        installed["pypi"],
        tuple(CondaPackage(**package) for package in installed["conda"]),
        cell.all_patches,
        tuple(SystemPackage(**package) for package in installed["system"]),
    )
    return json.dumps(sbom(Verdict(name_of(cell.name), ()), inventory), indent=2) + "\n"
