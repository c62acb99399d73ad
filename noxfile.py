"""`nox` runs lint, types and tests. What follows `--` goes to the session's command."""

import nox

nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "uv|virtualenv"

# nox would kill a command half a second after Ctrl-C, before it has removed its containers.
CLEAN_UP_SECONDS = 60
# The tests of one file may share an image's name, so each file stays in one process.
SIDE_BY_SIDE = ("--numprocesses=2", "--dist=loadfile")
# These compile nothing, need no engine, and start few processes.
QUICK = (
    "builders", "cli", "diagnosis", "importer", "matrix", "recipe", "registry", "released",
    "report", "results", "sources", "verify",
)  # fmt: skip
RUNS_UV = "tests/importer/project/test_adopt.py"


def run(session: nox.Session, *command: str, dev: bool = True) -> None:
    session.install("--quiet", "--editable", ".[dev]" if dev else ".")
    session.run(
        *command,
        *session.posargs,
        interrupt_timeout=CLEAN_UP_SECONDS,
        terminate_timeout=CLEAN_UP_SECONDS,
    )


@nox.session(name="build-images", default=False)
def build_images(session: nox.Session) -> None:
    """Build and verify the selected cells."""
    run(session, "hvd-ci", "build", dev=False)


@nox.session(name="test-matrix", default=False)
def test_matrix(session: nox.Session) -> None:
    """Build the selected cells where needed, run their suites and report."""
    run(session, "hvd-ci", "test", dev=False)


@nox.session
def lint(session: nox.Session) -> None:
    """Check the style of all code, its layers, and that docs/ and images/ are up to date."""
    run(session, "ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache")
    session.run("cog", "--check", "-P", "-I", "docs", "docs/reference/*.md")
    session.run("hvd-ci", "render", "--check")
    session.run("hvd-ci", "lock", "--check")


@nox.session
def types(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    run(session, "mypy")


@nox.session(default=False)
def quick(session: nox.Session) -> None:
    """Run the tests of reading, planning and reporting, in about a minute."""
    folders = (f"tests/{name}" for name in QUICK)
    left_out = ("-m", "not (engine or real or shipping or slow)", f"--ignore={RUNS_UV}")
    run(session, "pytest", *SIDE_BY_SIDE, *left_out, *folders)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that compile nothing."""
    run(session, "pytest", *SIDE_BY_SIDE)


@nox.session(default=False)
def real(session: nox.Session) -> None:
    """Run the tests that need real Horovod, on the smoke cell."""
    run(session, "pytest", "-m", "real and not shipping", *SIDE_BY_SIDE)


@nox.session(default=False)
def failures(session: nox.Session) -> None:
    """Check the causes of six public failures and of a broken checkout, with real compiles."""
    run(session, "pytest", "-m", "slow")


@nox.session(default=False)
def shipping(session: nox.Session) -> None:
    """Run the longer checks of exported wheels, images and SIF files, and of several hosts."""
    run(session, "pytest", "-m", "shipping")


@nox.session(default=False)
def slurm(session: nox.Session) -> None:
    """Run `test --on slurm` on a cluster of two nodes, which needs root to start."""
    run(session, "pytest", "-m", "slurm")


@nox.session(default=False)
def sweep(session: nox.Session) -> None:
    """Build, verify and test a pairwise cover of Horovod's releases; see docs/cells.md."""
    run(session, "python", "-m", "benchmarks.sweep")


@nox.session(default=False)
def benchmark(session: nox.Session) -> None:
    """Measure `-- runs`, `builds`, `slurm`, `listing`, `reporting` or `masking`."""
    name, *arguments = session.posargs or ["builds"]
    session.posargs[:] = arguments
    if name == "runs":
        session.install("--quiet", "tox", "tox-uv")
    if name == "slurm":
        session.install("--quiet", "reframe-hpc")
    run(session, "python", "-m", f"benchmarks.{name}")
