"""What a runtime image says of itself."""

from datetime import datetime, timezone
from pathlib import Path

from hvd_ci.export.image.plan import Plan, name_of
from hvd_ci.spec.runtime_env import IMAGE_ROOT
from hvd_ci.support import git, settings

KEY = "hvd-ci.runtime-key"
SBOM = IMAGE_ROOT / "sbom.cdx.json"


def labels_of(plan: Plan, project: Path) -> dict[str, str]:
    recipe, cell = plan.recipe, plan.recipe.cell
    named = {axis: cell.axes[axis] for axis in ("horovod", "python", *cell.packages)}
    parts = [f"{axis} {value}" for axis, value in named.items() if value]
    oci = {
        "title": cell.name,
        "description": ", ".join([*parts, cell.controller.value, cell.device.value]),
        "version": plan.short_key,
        "ref.name": name_of(cell.name),
        "created": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "revision": _revision(project),
        "base.name": recipe.base or settings.base_image(),
    }
    return {
        **{f"org.opencontainers.image.{name}": value for name, value in oci.items() if value},
        KEY: plan.key,
        "hvd-ci.sbom": str(SBOM),
    }


def _revision(project: Path) -> str:
    """The commit, with `-dirty` after an edit. Empty outside a repository."""
    return git.ask(project, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
