from dataclasses import asdict
from pathlib import Path

import click

from hvd_ci.ci.workflow import EXPORT_ARTIFACT, FILE_NAME
from hvd_ci.cli import options
from hvd_ci.export.exporter import FORMATS
from hvd_ci.support.errors import ExitCode


@click.command("dispatch")
@options.selectors
@options.suites
@click.option("--push/--no-push", default=True, show_default=True, help="Push the images.")
@click.option("--compare", default="", metavar="RUN|BRANCH", help="The run to compare with.")
@click.option("--export", type=click.Choice(FORMATS), help="Export the green cells.")
@click.option("--ref", help="A pushed branch or tag. [default: the current branch]")
@click.option("--repo", metavar="OWNER/NAME", help="[default: the remote `origin`]")
@click.option("--api-url", metavar="URL", help="GitHub Enterprise. [default: GITHUB_API_URL]")
@click.option("--workflow", default=FILE_NAME, show_default=True, help="The workflow's file.")
@click.option("--run", "run_id", type=click.IntRange(min=1), help="Follow this run; start none.")
@click.option(
    "--results", type=options.PATH, metavar="DIR",
    help="A new folder for the results. [default: results-RUN]",
)  # fmt: skip
@options.as_json
def command(
    selectors: tuple[str, ...],
    suites: tuple[str, ...],
    push: bool,
    compare: str,
    export: str | None,
    ref: str | None,
    repo: str | None,
    api_url: str | None,
    workflow: str,
    run_id: int | None,
    results: Path | None,
    as_json: bool,
) -> ExitCode:
    """Start the GitHub workflow, follow it, and download its results.

    The token comes from GH_TOKEN, GITHUB_TOKEN or `gh auth token`.

    \b
    Example:
      hvd-ci dispatch device=gpu --suite builtin
    """
    from hvd_ci.ci import dispatch, handover, repository

    if run_id and (selectors or suites or compare or export or ref):
        raise click.UsageError(
            "--run follows a run as it is: it takes no selection, --export or --ref."
        )
    if export == "image" and not push:
        raise click.UsageError("--export image pushes, so it cannot go with --no-push.")
    if results:
        handover.require_empty(results)
    client = repository.client_for(repo, api_url)
    if not run_id:
        # The branch here says nothing about a repository that was named.
        ref = ref or (None if repo else repository.current_branch())
        inputs = {
            "selector": dispatch.join_words(selectors),
            "suites": dispatch.join_words(suites),
            "push": str(push).lower(),
            "compare": compare,
            "export": export or "none",
        }
        run_id = dispatch.start(client, workflow, ref, inputs)
    results = results or Path(f"results-{run_id}")
    handover.require_empty(results)
    outcome = dispatch.follow(client, run_id, results)
    if as_json:
        options.print_json(asdict(outcome))
    else:
        click.echo(f"{outcome.conclusion}: {outcome.url}")
        if outcome.results:
            click.echo(f"report: {results / 'report.html'}")
        if export:
            files = "" if export == "image" else f" and its artifact `{EXPORT_ARTIFACT}`"
            click.echo(f"export: see the run's summary{files}")
    return ExitCode.OK if outcome.conclusion == "success" else ExitCode.FAILED
