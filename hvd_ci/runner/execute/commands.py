"""Make the command line, variables and folders with which a unit or a shell runs in a cell."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hvd_ci.engines.protocol import Launch
from hvd_ci.guest.harness.protocol.job import HOLDER_VARIABLE, Exchange, Job
from hvd_ci.guest.project.startup.sitecustomize import PROJECT_VARIABLE
from hvd_ci.matrix.model import Matrix, Suite
from hvd_ci.results.records import unit_place
from hvd_ci.runner.execute.project_wheels import PROJECT_PROGRAM, ProjectWheels
from hvd_ci.runner.execute.suite_resources import SuiteResources
from hvd_ci.runner.launch import hosts, machine_env
from hvd_ci.runner.launch.secret_env import passed_to
from hvd_ci.runner.launch.watch import GUEST_PROGRAM, HARNESS
from hvd_ci.runner.plan.targets import workdir_of
from hvd_ci.runner.plan.units import Unit
from hvd_ci.runner.project.folders import folders_of, outermost, sources_of
from hvd_ci.runner.reuse.reads import TRACER
from hvd_ci.support.files import GUEST

# Without the project on its path, where an .egg-info would pass for what is installed.
_INSTALL_SHIPPED = ("python", "-I", str(GUEST / "run.py"), "wheels.in_place")
_SUITES = GUEST / "suites"

# A rank is given one core. The matrix may set any of these otherwise.
_DEFAULTS = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "2",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    # A view's files are copies, which git would take for changed by their inodes and ctimes.
    "GIT_CONFIG_PARAMETERS": "'core.checkStat=minimal' 'core.trustctime=false'",
}
_ACROSS_HOSTS = {
    # Intel's MPI is otherwise kept to shared memory.
    "I_MPI_FABRICS": "shm:ofi",
    # horovodrun allows 30 s, in which every host has to import Horovod on this one machine.
    "HOROVOD_START_TIMEOUT": "300",
}
_STARTUP = GUEST / "project" / "startup"
# One shell, so that what the set-up exports reaches the tests. Its arguments are the set-up's text,
# the file that marks its end, a folder to lock meanwhile, a folder for PYTHONPATH, and the command.
_AFTER_SETUP = """
hvd_ci=("$@"); set --
[ -z "${hvd_ci[2]}" ] || { exec {hvd_ci_lock}<"${hvd_ci[2]}"; flock $hvd_ci_lock || true; }
eval "${hvd_ci[0]}"; hvd_ci_code=$?
[ "$hvd_ci_code" = 0 ] || exit "$hvd_ci_code"
[ -z "${hvd_ci[2]}" ] || { flock -u $hvd_ci_lock || true; exec {hvd_ci_lock}<&-; }
echo >>"${hvd_ci[1]}"
[[ -z ${hvd_ci[3]} || ${PYTHONPATH-} = "${hvd_ci[3]}"* ]] ||
  export PYTHONPATH=${hvd_ci[3]}${PYTHONPATH:+:$PYTHONPATH}
[ -n "$(trap -p EXIT)" ] || exec "${hvd_ci[@]:4}"
"${hvd_ci[@]:4}"
"""
# Under Gloo, horovodrun writes every variable that it has into each rank's command line. So it is
# not given the passed ones, and the ranks read them from this shell, which stays.
_HOLDING = f'{HOLDER_VARIABLE}=$$@$(uname -n) "$@"; exit $?'


def job_for(matrix: Matrix, unit: Unit, keyword: str | None) -> Job:
    """Return what the harness in the cell is asked to do for all of a unit."""
    suite = unit.suite
    options = [*suite.args, *(("-k", keyword) if keyword else ())]
    if tests := unit.builtin:
        options += ["-c", str(_SUITES / "pytest.ini"), f"--confcutdir={tests.parent}"]
        options += [f"--rootdir={tests.parent}", str(tests)]
    launcher: str | None = None if unit.starts_own_ranks else unit.launcher
    if launcher and not unit.cell.horovod:
        launcher = "plain"
    return Job(
        ranks=unit.reporting_ranks,
        hosts=suite.hosts,
        launcher=launcher,
        command=suite.run,
        project=None if suite.builtin else str(matrix.root.resolve()),
        pytest_arguments=[*options, *_as_arguments(unit.targets.paths)],
        globbed=_as_arguments(unit.targets.globbed),
        own_arguments=[*options, *_as_arguments(_own_targets(unit))],
        forked=suite.forked,
        builtin=bool(suite.builtin),
        passed=list(suite.pass_env),
        held=_secret_names(suite),
    )


def _secret_names(suite: Suite) -> list[str]:
    """Return the names of the variables that may hold a secret."""
    return [
        *suite.pass_env,
        *(each for each in machine_env.proxies_of(suite) if each not in dict(suite.env)),
    ]


def _own_targets(unit: Unit) -> Sequence[str]:
    """Return the arguments with which plain pytest would run only this unit."""
    if unit.suite.builtin or not unit.file:
        return unit.targets.paths
    if unit.test:
        return [unit.location]
    if unit.tests:
        return [unit_place(unit.file, test) for test in unit.tests]
    return [each for each in unit.targets.paths if each.startswith(f"{unit.file}::")] or [unit.file]


def _as_arguments(paths: Sequence[str]) -> list[str]:
    return [f"./{each}" if each.startswith(("-", "@")) else each for each in paths]


def launch_for(
    matrix: Matrix,
    unit: Unit,
    exchange: Exchange,
    gpus: tuple[str, ...],
    resources: SuiteResources,
    argv: tuple[str, ...] = (),
    traced: bool = False,
    remote: bool = False,
) -> Launch:
    """Return the launch that starts the unit's ranks, or that runs `argv` in their place."""
    suite = unit.suite
    argv = _on_all_hosts(
        suite, _under_launcher(unit, argv or (*HARNESS, "rank", str(exchange.folder)))
    )
    if suite.setup:
        # The project comes before installed packages in the set-up and the tests, and a module
        # of its own must not take the place of one that the launcher needs.
        argv = ("env", "-u", PROJECT_VARIABLE, *argv)
    # The units of a suite share a view, in which two set-ups would spoil each other's work.
    locked = exchange.folder if remote else matrix.root.resolve()
    launch = _suite_launch(matrix, unit, gpus, resources, argv, exchange.setup_done, locked)
    launch = replace(launch, setup_queue=unit.suite_run if suite.setup else None)
    if traced:
        launch = replace(launch, argv=(*TRACER, str(exchange.folder), *launch.argv))
    projects, shipped = resources.projects, resources.shipped
    if shipped:  # With -e, the source would fill the gaps of the wheel.
        compiled = sources_of(matrix, unit.cell).values()
        projects = replace(
            projects, editable=tuple(e for e in projects.editable if e not in compiled)
        )
    launch = _after_installing(launch, projects, exchange)
    if shipped:
        argv = (*_INSTALL_SHIPPED, str(shipped.folder), *launch.argv)
        launch = replace(launch, argv=argv, readable=(*launch.readable, shipped.folder))
    launch = replace(launch, exchange=exchange.folder, cores=unit.ranks)
    if not unit.uses_project:
        return replace(launch, workdir=exchange.folder, writable=(exchange.folder,))
    env = dict(launch.env)
    if not suite.setup:
        env.pop(PROJECT_VARIABLE, None)
    return replace(launch, env=env, writable=(exchange.folder, *launch.writable))


def shell_launch(
    matrix: Matrix,
    unit: Unit,
    argv: tuple[str, ...],
    gpus: tuple[str, ...],
    resources: SuiteResources,
) -> Launch:
    """Return the launch of a shell. A suite with no name stands for the cell alone."""
    argv = argv or ("bash",)
    if unit.suite.name:
        launch = _suite_launch(matrix, unit, gpus, resources, _on_all_hosts(unit.suite, argv))
        return _after_installing(launch, resources.projects, None)
    root, cell = matrix.root.resolve(), unit.cell
    env = machine_env.of_machine(unit.suite)
    env |= {"PYTHONDONTWRITEBYTECODE": "1", "HVD_CI_CELL": cell.name, **dict(cell.env)}
    env |= _project_variables(root, env)
    launch = Launch(
        argv=argv,
        workdir=root,
        env=env,
        writable=outermost([root, *resources.folders]),
        readable=_certificates(unit.suite),
        gpus=gpus,
        network=unit.suite.network,
    )
    return _after_installing(launch, resources.projects, None)


def _after_installing(launch: Launch, projects: ProjectWheels, exchange: Exchange | None) -> Launch:
    """Return the launch, with the project's wheels installed before its command."""
    wheels, sources = projects.wheels, projects.sources
    if not sources:
        return launch
    mark = str(exchange.installing) if exchange else ""
    request = (str(wheels or ""), json.dumps([sources, projects.editable], default=str), mark)
    return replace(
        launch,
        argv=(*PROJECT_PROGRAM, "install", *request, *launch.argv),
        readable=(*launch.readable, *([wheels] if wheels else [])),
        writable=outermost([*launch.writable, *sources.values()]),
    )


def _on_all_hosts(suite: Suite, argv: tuple[str, ...]) -> tuple[str, ...]:
    return (*hosts.JOIN, *argv) if suite.hosts > 1 else argv


def _under_launcher(unit: Unit, argv: tuple[str, ...]) -> tuple[str, ...]:
    """Return the command that starts `argv` once for each rank."""
    if not unit.launcher or unit.starts_own_ranks:
        return argv
    slots = hosts.slots(unit.suite.hosts, unit.ranks)
    if not unit.cell.horovod:
        argv = (*GUEST_PROGRAM, "ranks", unit.launcher, slots, *argv)
    else:
        where = ("-np", str(unit.ranks), "-H", slots)
        argv = ("horovodrun", *where, f"--{unit.launcher}", "--disable-cache", *argv)
    # The cell was verified on one host, and with its own mpirun.
    if unit.launcher == "mpi" and (unit.suite.hosts > 1 or unit.suite.setup):
        argv = (*GUEST_PROGRAM, "one_world", slots, *argv)
    if unit.cell.horovod and unit.launcher == "gloo" and (held := _secret_names(unit.suite)):
        unset = (word for name in held for word in ("-u", name))
        argv = ("bash", "-c", _HOLDING, "holder", "env", *unset, *argv)
    return argv


def _suite_launch(
    matrix: Matrix,
    unit: Unit,
    gpus: tuple[str, ...],
    resources: SuiteResources,
    argv: tuple[str, ...],
    setup_done: Path = Path(os.devnull),
    locked: Path | None = None,
) -> Launch:
    """Return a launch with the suite's set-up, variables, folders and network."""
    suite, root = unit.suite, matrix.root.resolve()
    if suite.setup:
        startup = "" if suite.builtin else str(_STARTUP)
        argv = (suite.setup, str(setup_done), str(locked or ""), startup, *argv)
        argv = ("bash", "-eo", "pipefail", "-c", _AFTER_SETUP, "setup", *argv)
    env = {
        **machine_env.of_machine(suite),
        **_DEFAULTS,
        # An id from one process must mean the same test in the next, if a set made the parameters.
        **({"PYTHONHASHSEED": "1"} if suite.split in ("test", "time") or suite.retries else {}),
        **(_ACROSS_HOSTS if suite.hosts > 1 else {}),
        **dict(unit.cell.env),
        **dict(suite.env),
        **passed_to(suite),
        "HVD_CI_CELL": unit.cell.name,
        "HVD_CI_FRAMEWORKS": ",".join(unit.cell.frameworks),
        "HVD_CI_HOROVOD": unit.cell.axes["horovod"] or "none",
        "HVD_CI_RANKS": str(unit.ranks),
        "HVD_CI_LAUNCHER": unit.launcher or "",
        "HVD_CI_DEVICE": "gpu" if gpus else "cpu",
    }
    workdir = root if suite.builtin else workdir_of(matrix, suite)
    if not suite.builtin:
        env |= _project_variables(root, env)
    return Launch(
        argv=argv,
        workdir=workdir,
        env=env,
        writable=outermost([root, *resources.folders, *folders_of(matrix, unit)]),
        readable=_certificates(suite),
        gpus=gpus,
        shm_bytes=suite.shm_bytes,
        network=suite.network,
        root=suite.root,
        mounts=resources.mounts,
    )


def _certificates(suite: Suite) -> tuple[Path, ...]:
    bundle = machine_env.certificates_of(suite)
    return (Path(bundle),) if bundle else ()


def _project_variables(root: Path, env: Mapping[str, str]) -> dict[str, str]:
    paths = [str(_STARTUP), env.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths)), PROJECT_VARIABLE: str(root)}
