from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.cli.main import run


@click.command("github")
@click.argument("step", type=click.Choice(["setup", "plan", "run", "report"]))
@click.argument("job", required=False)
@options.matrix_file
def command(step: str, job: str | None, matrix_file: Path) -> int:
    """Do one step of the GitHub workflow that `init` writes.

    `run` takes the id of a job that `plan` made.

    \b
    Example:
      hvd-ci github run test-1
    """
    from hvd_ci.ci.actions import jobs, machine

    if (step == "run") != bool(job):
        raise click.UsageError("`run` takes a job's id, and the other steps take none.")
    if job:
        return jobs.run(run, job)
    if step == "setup":
        machine.set_up()
        return 0
    return (jobs.plan if step == "plan" else jobs.report)(run, matrix_file)
