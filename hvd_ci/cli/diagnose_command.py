import sys
from pathlib import Path

import click

from hvd_ci.cli import options
from hvd_ci.support import progress


@click.command("diagnose")
@click.argument("log")
@options.as_json
def command(log: str, as_json: bool) -> None:
    """Find the cause in a build or run log.

    LOG is any log of Horovod, or of another package that compiles against torch or MPI; - is
    standard input. Causes are listed likeliest first. The exit code is 0 whether or not one is
    found.

    \b
    Example:
      hvd-ci diagnose build.log
      horovodrun -np 2 python train.py 2>&1 | hvd-ci diagnose -
    """
    from dataclasses import asdict

    from hvd_ci.diagnosis.findings import describe, diagnose

    findings = diagnose(sys.stdin.buffer if log == "-" else Path(log))
    if as_json:
        options.print_json([asdict(finding) for finding in findings])
    elif findings:
        click.echo(describe(findings))
    else:
        progress.say("No known cause in this log.")
