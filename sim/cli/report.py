from pathlib import Path
from typing import Annotated

import typer

from sim.cli.options import AsJson, Html, Junit, Markdown, Output, Verbose, output


def command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="RUN", help="A run's or an exploration's folder, or a task_id,trial,reward CSV."
        ),
    ],
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Report on a saved run or exploration, or on another harness's results.

    Example: sim report runs/nightly --html nightly.html
    """
    from mock_mcp.errors import BadInput
    from sim.report.document import run_document
    from sim.report.files import write_reports
    from sim.report.terminal import print_run
    from sim.runs.folder import Run
    from sim.runs.gate import decide, run_objection
    from sim.search.exploration import FILE

    with output(as_json) as show:
        if source.name == FILE or (source / FILE).is_file():
            if junit or markdown:
                raise BadInput(f"{source}: --junit and --markdown are for a run, not for an exploration")
            raise typer.Exit(_exploration(show, source, html, verbose))
        if source.is_file() and source.suffix != ".json":
            if html or junit or markdown:
                raise BadInput(f"{source}: --html, --junit and --markdown need episodes; name a run's folder")
            raise typer.Exit(_rewards(show, source))
        run = Run.load(source)
        show.result(run, run_document, print_run, verbose)
        write_reports(run, junit, markdown)
        if html:
            from sim.report.html.run import run_page

            show.leave_report(lambda: run_page(run, run_objection(run)), html, asked=True)
    raise typer.Exit(decide(run).status)


def _rewards(show: Output, source: Path) -> int:
    from sim.compare import Side
    from sim.report.document import stats_document
    from sim.report.terminal import print_stats
    from sim.runs.gate import Status
    from sim.text.display import counted

    stats = Side.of(source).stats
    if show.console.quiet:
        show.json({"run": str(source), **stats_document(stats)})
    else:
        trials = sum(trials for _, trials in stats.tallies.values())
        show.console.print(f"{counted(len(stats.tallies), 'task')}, {counted(trials, 'trial')}")
        print_stats(show.console, stats)
    return Status.of(["error" if stats.errors else "pass"])


def _exploration(show: Output, source: Path, html: Path | None, verbose: bool) -> int:
    from sim.report.exploration import exploration_document, print_exploration
    from sim.report.html.exploration import exploration_page
    from sim.search.exploration import Exploration

    result = Exploration.load(source)
    show.result(result, exploration_document, print_exploration, verbose)
    if html:
        show.leave_report(lambda: exploration_page(result), html, asked=True)
    return result.status
