import os
import shlex
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from sim.cli import options, plans
from sim.text.display import visible


def command(
    ctx: typer.Context,
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Workbooks, CSV files, or a SQLAlchemy URL.")
    ] = None,
    tables: options.Tables = None,
    version: Annotated[list[str] | None, typer.Option(help="Only this version.")] = None,
    product_class: Annotated[
        list[str] | None, typer.Option("--class", help="Only this product class.")
    ] = None,
    slices: Annotated[list[str] | None, typer.Option("--slice", help="Only this slice.")] = None,
    non_pii: Annotated[
        bool | None,
        typer.Option("--non-pii/--pii", help="Only cases that need no personal data, or only the rest."),
    ] = None,
    agent: options.Agent = None,
    model: options.Model = None,
    world: options.World = "securities",
    k: Annotated[int, typer.Option("-k", help="Trials of each case; the worst counts.")] = 1,
    whole: Annotated[bool, typer.Option("--whole", help="Run each session as one conversation.")] = False,
    day: Annotated[
        datetime | None,
        typer.Option(
            "--date", formats=["%Y-%m-%d"], help="The date for {eval_date_kr} and the world's clock."
        ),
    ] = None,
    judge: options.JudgeModel = None,
    gate_only: Annotated[
        bool, typer.Option("--gate-only", help="Grade by tools and keywords alone.")
    ] = False,
    waive_tools: Annotated[
        bool, typer.Option("--waive-tools", help="Grade recorded responses whose tools were not recorded.")
    ] = False,
    traces: Annotated[
        str | None,
        typer.Option(metavar="EXPERIMENT", help="Read a deployed agent's tool calls from its traces."),
    ] = None,
    floors: options.Floors = None,
    enforce_floors: options.EnforceFloors = None,
    threshold: Annotated[float, typer.Option(help="The lowest pass rate, when there is no baseline.")] = 1,
    name: Annotated[str | None, typer.Option(help="A name for the set, in place of its path.")] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE.xlsx", help="Write verdicts beside each row.")
    ] = None,
    sample: Annotated[
        Path | None, typer.Option(metavar="FILE.xlsx", help="Write a sample workbook, and stop.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="CASE", help="Print the judge's prompt, and stop.")
    ] = None,
    mlflow: options.Logging = "auto",
    out: options.Out = None,
    concurrency: options.Concurrency = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    as_json: options.AsJson = False,
) -> None:
    """Grade a golden set: its recorded responses or, with --agent or --model, an agent's.

    Exits with 0 for KEEP or all passed, 1 for REJECT or a failure, 2 for bad input, and 3 if a case broke or
    was not judged.

    Example: sim golden --sample sample.xlsx && sim golden sample.xlsx
    """
    from mock_mcp.errors import BadInput
    from sim.golden import grade, load_set
    from sim.golden.hybrid import judge_prompt
    from sim.golden.load import IsPlans
    from sim.golden.versions import parts_of
    from sim.judges import open_judge
    from sim.report.golden import print_result, result_document
    from sim.report.terminal import progress
    from sim.runs.stages import parse_floors
    from sim.settings import is_external

    if sample or results:
        from sim.golden.tables.write import check_new
        from sim.report import workbooks
    if sample:
        workbooks.write_sample(sample)
        print(visible(f"Wrote {sample}. Its responses, tokens and scores are made up."))
        print(visible(f"Grade it: sim golden {shlex.quote(str(sample))}"))
        return
    if not sources:
        raise BadInput(
            "name a workbook, a CSV file or a database's URL; `sim golden --sample FILE.xlsx` writes one"
        )
    if traces and not is_external(agent):
        raise BadInput("--traces is for a deployed agent; give its address or command as --agent")
    if results:
        check_new(results)
    try:
        golden = load_set(*sources, tables=tables or (), name=name, today=day and day.date())
    except IsPlans:
        filtered = version or product_class or slices or non_pii is not None
        others = agent, day, judge, gate_only, name, results, prompt, waive_tools, floors, enforce_floors
        if filtered or k != 1 or threshold != 1 or any(others):
            raise  # plans have no such options, or mean something else by them
        plans.command(ctx, sources, tables, whole=whole, world=world, mlflow=mlflow, out=out, as_json=as_json)
        return
    private = None if non_pii is None else [str(non_pii).lower()]
    golden = golden.where(
        version=version, product_class=product_class, slice=slices, requires_non_pii=private
    )
    if prompt:
        print(visible(judge_prompt(golden, prompt)))
        return
    with options.output(as_json) as show:
        parts = parts_of(golden)
        # A local store knows no more than runs/ does.
        if mlflow != "off" and os.environ.get("MLFLOW_TRACKING_URI"):
            from sim.tracking.golden import check_logged

            with show.unless_down("Versions were not checked against MLflow"):
                check_logged(parts)
        if traces:
            from sim.tracking.own_traces import OwnTraces
        with progress(show.log) as watch:
            result = grade(
                golden,
                judge=open_judge(judge) if judge else None,
                gate_only=gate_only,
                world=world,
                whole=whole,
                parts=parts,
                waive_tools=waive_tools,
                floors=parse_floors(floors or ()),
                enforce_floors=enforce_floors,
                traces=OwnTraces(traces) if traces else None,
                out=out,
                watch=watch,
                **options.settings(ctx),
            )
        show.result(result, result_document, print_result)
        if results:
            workbooks.write_results(result, results)
            show.aside(f"Results: {results}", "dim")
        if mlflow != "off" and not (result.run and result.run.interrupted):
            from sim.tracking.golden import log_result

            with show.unless_down():
                show.log.print(f"MLflow: run {log_result(result, parts, mlflow)}; see `sim ui`.", style="dim")
    raise typer.Exit(result.status)
