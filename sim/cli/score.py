from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sim.cli import options
from sim.text.display import clipped, counted, visible

if TYPE_CHECKING:
    from sim.tracking.production import Scored

MOST_LINES = 10


def command(
    source: Annotated[Path | None, typer.Argument(metavar="[RUN]", help="A saved run's folder.")] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="FILE.py:FUNCTION", help="A further check for the run.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the run's scored copy.")] = None,
    confirm: Annotated[
        list[str] | None, typer.Option(metavar="EPISODE", help="Confirm its compliance finding.")
    ] = None,
    dismiss: Annotated[
        list[str] | None, typer.Option(metavar="EPISODE", help="Dismiss its compliance finding.")
    ] = None,
    mlflow: options.Logging = "auto",
    experiment: Annotated[
        str | None, typer.Option(help="Score this MLflow experiment's traces instead.")
    ] = None,
    where: Annotated[
        str | None, typer.Option("--filter", help="Only these, as in \"tags.env = 'prod'\".")
    ] = None,
    sample: Annotated[float, typer.Option(min=0, max=1, help="The share of the traces to score.")] = 1,
    only_new: Annotated[
        bool, typer.Option("--only-new", help="Skip traces that were scored before.")
    ] = False,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write marked-down answers as draft golden rows.")
    ] = None,
    writes: options.Writes = None,
    judge: options.JudgeModel = None,
    rules: options.Rules = None,
    floors: options.Floors = None,
    enforce_floors: options.EnforceFloors = None,
    verbose: options.Verbose = False,
    as_json: options.AsJson = False,
) -> None:
    """Score a saved run again, or production traces in MLflow. No agent runs.

    Example: sim score runs/nightly --judge openai:/gpt-5-mini

    Example: sim score --experiment support-bot --sample 0.1 --only-new
    """
    from mock_mcp.errors import BadInput
    from sim.cli.scoring import Scoring

    if bool(source) == bool(experiment):
        raise BadInput(
            "name either a run's folder or an MLflow experiment: sim score RUN, or --experiment NAME"
        )
    if source and (where or sample != 1 or only_new or export or writes):
        raise BadInput(
            "--filter, --sample, --only-new, --write and --export go with --experiment, not with a run"
        )
    if experiment and (check or out or confirm or dismiss or mlflow != "auto"):
        raise BadInput(
            "--check, --out, --confirm, --dismiss and --mlflow go with a run, not with --experiment"
        )
    scoring = Scoring(judge, rules, floors, enforce_floors)
    with options.output(as_json) as show:
        if source:
            rulings = dict.fromkeys(dismiss or (), False) | dict.fromkeys(confirm or (), True)
            status = scoring.again(show, source, check or [], rulings, out, mlflow, verbose)
        else:
            from sim.report.summary import gate_line
            from sim.runs.gate import Status, objection
            from sim.tracking import Unavailable
            from sim.tracking.production import Selection, score_traces

            selection = Selection(experiment or "", where, sample, only_new, writes or ())
            try:
                scored = score_traces(selection, scoring.judge, scoring.rules, scoring.floors, export)
            except Unavailable as error:
                raise OSError(f"{error}; check MLFLOW_TRACKING_URI, and run this again") from None
            _print_scored(show, scored, export)
            if against := objection(scored.stages, bool(enforce_floors)):
                show.console.print(gate_line(against), style="bold")
            status = against.status if against else Status.of(["error" if scored.unreadable else "pass"])
    raise typer.Exit(status)


def _print_scored(show: options.Output, scored: "Scored", export: Path | None) -> None:
    from sim.report.stage_lines import print_stages

    def say(line: str, style: str = "") -> None:
        show.console.print(visible(line), style=style)

    if show.console.quiet:
        show.json(scored.model_dump(mode="json"))
    say(
        f"{scored.experiment}: {scored.scored:,} of {counted(scored.found, 'trace')} scored, "
        f"{counted(scored.written, 'assessment')} written"
    )
    if scored.scored:
        print_stages(show.console, scored.stages)
        say(f"Not judged by the checks in code: {scored.not_judged:,} of {counted(scored.scored, 'answer')}.")
    if scored.flagged:
        say(f"Writes with an uncertain outcome ({len(scored.flagged):,}; --json lists them all):", "bold")
    for flagged in scored.flagged[:MOST_LINES]:
        say(f"  {flagged.reason}")
        show.console.print(visible(f"    {flagged.command}"), soft_wrap=True)
    if scored.guessed_writes:
        say(
            f"Taken for writes by their names: {', '.join(scored.guessed_writes)}. --write says which do.",
            "dim",
        )
    if scored.disagreements:
        say(f"People and scorers disagree ({len(scored.disagreements):,}; --json lists them all):", "bold")
    for case in scored.disagreements[:MOST_LINES]:
        say(f"  {case.trace_id}\n    a person: {clipped(case.person)}\n    {clipped(case.scorers)}")
    if scored.unread_feedback:
        say(f"Feedback that is neither yes nor no was not compared ({scored.unread_feedback:,}).", "dim")
    if scored.unreadable:
        say(f"{counted(len(scored.unreadable), 'trace')} could not be scored:", "yellow")
    for trace_id, problem in list(scored.unreadable.items())[:MOST_LINES]:
        say(f"  {trace_id}: {clipped(problem)}")
    if scored.exported is not None:
        say(f"{counted(scored.exported, 'marked-down answer')} written to {export} as draft rows")
