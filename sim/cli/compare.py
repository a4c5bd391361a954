from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sim.cli.options import REPORT, AsJson, Html, Logging, Output, output

if TYPE_CHECKING:
    from sim.runs.folder import Run


def command(
    baseline: Annotated[Path, typer.Argument(metavar="A", help="The run before the change.")],
    candidate: Annotated[Path, typer.Argument(metavar="B", help="The run after it.")],
    margin: Annotated[float, typer.Option(help="The largest fall in pass rate that is acceptable.")] = 0.05,
    html: Html = None,
    mlflow: Annotated[
        Literal["auto", "off"], typer.Option(help="auto reads people's rulings on findings.")
    ] = "auto",
    as_json: AsJson = False,
) -> None:
    """Compare two runs, trial by trial, and say whether to keep the change.

    Each is a run's folder or a task_id,trial,reward table. Exits with 0 for keep, 1 for reject, 2 for bad
    input, and 3 for a hold, too little evidence or broken trials.

    Example: sim compare runs/before runs/after
    """
    from sim.compare import compare
    from sim.report.comparison import comparison_document, print_comparison
    from sim.report.html.comparison import comparison_page
    from sim.runs.folder import RUNS, Run

    with output(as_json) as show:
        paths = (baseline, candidate)
        before, after = (Run.load(p) if p.is_dir() or p.name == "run.json" else p for p in paths)
        for run in (side for side in (before, after) if isinstance(side, Run)):
            fetch_rulings(show, run, mlflow)
        result = compare(before, after, margin)
        show.result(result, comparison_document, print_comparison)
        names = (side.path.resolve().name[:60] for side in (result.baseline, result.candidate))
        path = html or RUNS / "-vs-".join(names) / REPORT
        show.leave_report(lambda: comparison_page(result), path, asked=bool(html))
    raise typer.Exit(result.status)


def fetch_rulings(show: Output, run: "Run", mode: Logging) -> None:
    """Saves what people have said in MLflow of the run's compliance findings."""
    from sim.runs.judged import flags_of

    if mode != "off" and flags_of(run):
        from sim.tracking.runs import fetch_rulings

        with show.unless_down("People's rulings were not read"):
            fetch_rulings(run)
