import click

from hvd_ci.cli import options
from hvd_ci.support.errors import ExitCode


@click.command("doctor")
@options.engine
@options.as_json
def command(engine_name: str, as_json: bool) -> ExitCode:
    """Say what this machine lacks, and how to get it.

    \b
    Example:
      hvd-ci doctor --engine docker
    """
    from hvd_ci.cli.doctor import examine

    findings = []
    for finding in examine(engine_name):
        findings.append(finding)
        if not as_json:
            click.echo(f"{finding.status:8} {finding.check:13} {finding.detail}")
            if finding.remedy:
                click.echo(f"{'':22} {finding.remedy}")
    if as_json:
        options.print_json([vars(finding) for finding in findings])
    missing = any(finding.status == "missing" for finding in findings)
    return ExitCode.UNAVAILABLE if missing else ExitCode.OK
