"""A CycloneDX 1.6 bill of materials. It holds no date, so equal contents give equal files."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hvd_ci.support import progress
from hvd_ci.support.files import write_atomically
from hvd_ci.verify.verdict import CondaPackage, Inventory, SystemPackage, Verdict


def write_sboms(verdicts: Sequence[Verdict], path: Path) -> None:
    """Write each SBOM. `path` is the file for one, and a folder of NAME.cdx.json for several."""
    for verdict in verdicts:
        if verdict.inventory is None:
            progress.warn(f"no SBOM for {verdict.name}, which has no image")
            continue
        in_folder = len(verdicts) > 1 or path.is_dir()
        target = path / f"{quote(verdict.name, safe='')}.cdx.json" if in_folder else path
        write_atomically(target, json.dumps(sbom(verdict, verdict.inventory), indent=2) + "\n")


def sbom(verdict: Verdict, inventory: Inventory) -> dict[str, Any]:
    components = [
        _pypi(name, release, inventory.patches if name == "horovod" else ())
        for name, releases in sorted(inventory.pypi.items())
        for release in releases
    ]
    components += map(_conda, inventory.conda)
    components += map(_system, inventory.system)
    # Two conda prefixes can hold the same package, and a reference must be unique.
    unique = {component["bom-ref"]: component for component in components}
    tool = {"type": "application", "name": "hvd-ci", "version": version("hvd-ci")}
    checks = [
        {"name": f"hvd-ci:check:{check.check}", "value": "ok" if check.ok else "failed"}
        for check in verdict.checks
    ]
    subject = {"type": "platform", "bom-ref": "subject", "name": verdict.name, "properties": checks}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}, "component": subject},
        "components": list(unique.values()),
        "dependencies": [{"ref": "subject", "dependsOn": list(unique)}],
    }


def _component(kind: str, name: str, release: str, qualifiers: str = "") -> dict[str, Any]:
    purl = f"pkg:{kind}/{quote(name, safe='')}@{quote(release, safe='')}{qualifiers}"
    return {"type": "library", "bom-ref": purl, "name": name, "version": release, "purl": purl}


def _pypi(name: str, release: str, patches: Sequence[str]) -> dict[str, Any]:
    component = _component("pypi", name, release)
    if patches:
        component["pedigree"] = {
            "patches": [{"type": "unofficial", "diff": {"url": quote(patch)}} for patch in patches]
        }
    return component


def _conda(package: CondaPackage) -> dict[str, Any]:
    build = f"?build={quote(package.build, safe='')}" if package.build else ""
    component = _component("conda", package.name, package.version, build)
    if package.sha256:
        component["hashes"] = [{"alg": "SHA-256", "content": package.sha256}]
    return component


def _system(package: SystemPackage) -> dict[str, Any]:
    """Describe a Debian package, with the `distro` by which scanners find its advisories."""
    distro = "-".join(filter(None, (package.vendor, package.release)))
    qualifiers = f"?arch={quote(package.architecture, safe='')}&distro={quote(distro, safe='')}"
    kind = f"deb/{quote(package.vendor, safe='')}"
    return _component(kind, package.name, package.version, qualifiers)
