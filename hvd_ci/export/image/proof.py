"""Verify a runtime image as a cluster would run it: alone, and across two hosts."""

import json
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.protocol import CommandRunner, ContainerEngine, Launch, Mount
from hvd_ci.export.image.plan import ImagePlan
from hvd_ci.guest import ssh
from hvd_ci.runner.launch import hosts
from hvd_ci.runner.launch.watch import tail
from hvd_ci.support import processes, progress
from hvd_ci.support.errors import Failed
from hvd_ci.support.files import GUEST, PACKAGES
from hvd_ci.verify.prove import ProofOptions, check_from, open_folder, prove
from hvd_ci.verify.verdict import Check, Verdict

ARBITRARY_UID = 4321
_HOSTS = 2
_RUN = ("python", "-B", str(GUEST / "run.py"))


def verify(engine: ContainerEngine, image: str, plan: ImagePlan, log: BuildLog) -> None:
    with processes.scratch() as scratch:
        options = ProofOptions(arbitrary_uid=ARBITRARY_UID, mounts=_readable_programs(scratch))
        log.say(f"verifying it as user {ARBITRARY_UID}, with a read-only root")
        # This goes through the entry point, as `docker run` does. The hosts skip it, as a pod may.
        checks = check_alone(engine, image, plan, replace(options, python=(ssh.AS_USER, "python")))
        require_passed("the runtime image", checks, log)
        log.say(f"verifying it across {_HOSTS} hosts")
        require_passed("the runtime image", _check_hosts(engine, image, plan, options), log)
    for check in checks:
        if check.check == "no-test-tools" and check.warning:
            progress.warn(f"{plan.recipe.cell.name}: {check.warning}")


def check_alone(
    runner: CommandRunner, image: str, plan: ImagePlan, options: ProofOptions
) -> list[Check]:
    """Check what the image holds, and repeat every check that its cell has passed."""
    with processes.scratch() as scratch:
        folder = open_folder(scratch / "out")
        (wanted := folder / "wanted.json").write_text(json.dumps(plan.wanted))
        wanted.chmod(0o644)
        argv = (*options.python, *_RUN[1:], "runtime.contents", f"{folder}/checks", str(wanted))
        contents = _run_checks(runner, image, argv, folder, options)
    return [*contents, *prove(runner, image, plan.recipe.cell.name, options).checks]


def _check_hosts(
    engine: ContainerEngine, image: str, plan: ImagePlan, options: ProofOptions
) -> list[Check]:
    cell, seconds = plan.recipe.cell, options.timeout_seconds
    # No GPU is leased, and on a busy machine one rank's import can end long after the other's.
    env = {"CUDA_VISIBLE_DEVICES": "", "HOROVOD_GLOO_TIMEOUT_SECONDS": str(int(seconds))}
    with processes.scratch() as scratch:
        folder = open_folder(scratch / "out")
        for name in hosts.names(_HOSTS):
            open_folder(folder / name)
        argv = (*hosts.JOIN, *_RUN, "runtime.two_hosts", f"{folder}/checks", str(seconds))
        launches = len(cell.launchers) * max(len(cell.frameworks), 1)
        options = replace(options, env=env, timeout_seconds=seconds * (launches + 1))
        return _run_checks(hosts.Cluster(engine, _HOSTS), image, argv, folder, options)


def require_passed(subject: str, checks: Sequence[Check], log: BuildLog) -> None:
    verdict = Verdict(subject, tuple(checks))
    log.write(f"{verdict.to_text()}\n")
    if not verdict.ok:
        failed = [check for check in checks if not check.ok]
        lines = [f"FAILED {check.check} [{check.cause}]: {check.detail}" for check in failed]
        remedies = dict.fromkeys(check.remedy for check in failed if check.remedy)
        raise Failed("\n".join([f"{subject} failed its verification", *lines]), "\n".join(remedies))


def _run_checks(
    runner: CommandRunner, image: str, argv: tuple[str, ...], folder: Path, options: ProofOptions
) -> list[Check]:
    launch = Launch(argv, env=options.env, writable=(folder,))
    launch = replace(launch, arbitrary_uid=options.arbitrary_uid, mounts=options.mounts)
    output = folder.parent / "log"
    with closing(runner.start(image, launch, output)) as process:
        code = process.wait(options.timeout_seconds)
    if code != 0:
        how = "timed out" if code is None else f"ended with exit code {code}"
        last_lines = "\n".join(tail(output).splitlines()[-10:])
        raise Failed(
            f"a check {how} before it had a result\n{last_lines}".rstrip(),
            "Any user must be able to run the cell's Python, with nothing but /tmp to write to.",
        )
    return [check_from(check) for check in json.loads((folder / "checks").read_bytes())]


def _readable_programs(scratch: Path) -> tuple[Mount, ...]:
    """Mount copies of the guest programs, which may be installed for one user alone."""
    for folder in (GUEST, PACKAGES):
        shutil.copytree(folder, scratch / folder.name, ignore=shutil.ignore_patterns("__pycache__"))
        for path in (scratch / folder.name, *(scratch / folder.name).rglob("*")):
            path.chmod(0o755)
    return tuple(Mount(scratch.resolve() / folder.name, folder) for folder in (GUEST, PACKAGES))
