from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import AsJson, Junit, Markdown, output


def command(
    source: Annotated[
        Path, typer.Argument(metavar="RUN", help="A run's folder, or a task_id,trial,reward CSV.")
    ],
    junit: Junit = None,
    markdown: Markdown = None,
    as_json: AsJson = False,
) -> None:
    """Report on a saved run, or on another harness's results.

    Example: sim report runs/nightly
    """
    from mock_mcp.errors import BadInput
    from sim.report.document import run_document, stats_document
    from sim.report.files import write_reports
    from sim.report.terminal import print_run, print_stats, print_trials
    from sim.runs.folder import Run
    from sim.runs.gate import Status, decide
    from sim.runs.rewards import read_rewards
    from sim.text.display import counted

    with output(as_json) as show:
        if source.is_file() and source.suffix != ".json":
            if junit or markdown:
                raise BadInput(f"{source}: --junit and --markdown need episodes; name a run's folder")
            stats = read_rewards(source)
            trials = sum(trials for _, trials in stats.tallies.values())
            show.console.print(f"{counted(len(stats.tallies), 'task')}, {counted(trials, 'trial')}")
            print_stats(show.console, stats)
            if as_json:
                show.json({"run": str(source), **stats_document(stats)})
            raise typer.Exit(Status.INCOMPLETE if stats.errors else Status.HOLDS)
        run = Run.load(source)
        if as_json:
            show.json(run_document(run))
        else:
            print_trials(show.console, run)
            print_run(show.console, run)
        write_reports(run, junit, markdown)
    raise typer.Exit(decide(run).status)
