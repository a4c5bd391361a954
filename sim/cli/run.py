import shlex
from importlib import import_module
from typing import Annotated, Literal

import typer

from sim.cli import options


def command(
    ctx: typer.Context,
    scenarios: options.Scenarios,
    k: Annotated[int, typer.Option("-k", help="Trials of each scenario.")] = 1,
    agent: options.Agent = "careful",
    model: options.Model = None,
    user_model: options.UserModel = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    seed: options.Seed = 0,
    faults: options.Faults = None,
    transport: Annotated[
        Literal["memory", "stdio", "http"], typer.Option(help="The MCP transport.")
    ] = "memory",
    protocol: Annotated[
        Literal["2026-07-28", "handshake"], typer.Option(help="Which MCP protocol ctx.mcp speaks.")
    ] = "2026-07-28",
    hold: Annotated[
        float | None,
        typer.Option(
            help="Seconds that ctx.mcp_url withholds a reply.  [default: until the client times out]"
        ),
    ] = None,
    real_time: Annotated[bool, typer.Option("--real-time", help="Skip no timeout and no sleep.")] = False,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST[:PORT]", help="The address at which ctx.mcp_url is served.  [default: 127.0.0.1]"
        ),
    ] = None,
    checks: options.Checks = None,
    threshold: Annotated[float, typer.Option(help="The lowest pass^k that passes the gate.")] = 1,
    gate_k: Annotated[int | None, typer.Option(help="The k of that pass^k.  [default: -k]")] = None,
    judge: options.JudgeModel = None,
    rules: options.Rules = None,
    floors: options.Floors = None,
    enforce_floors: options.EnforceFloors = None,
    mlflow: options.Logging = "auto",
    out: options.Out = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the run in --out, or the latest run.")
    ] = False,
    stop_early: Annotated[bool, typer.Option("--stop-early", help="Stop once the gate has failed.")] = False,
    concurrency: options.Concurrency = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    verbose: options.Verbose = False,
    as_json: options.AsJson = False,
) -> None:
    """Run scenarios, k times each.

    Exits with 0 if the gate holds, 1 if the agent failed it, 2 for bad input, and 3 if episodes broke.

    Example: sim run TIMER-001 -k 5 --agent naive
    """
    settings = options.settings(ctx, start_worker=True)
    from sim.cli.scoring import Scoring, conclude
    from sim.report.document import run_document
    from sim.report.files import write_reports
    from sim.report.terminal import print_next, print_run, progress
    from sim.runs.run import run
    from sim.scenario.load import find_scenarios

    scoring = Scoring(judge, rules, floors, enforce_floors)
    with options.output(as_json) as show:
        if scoring.judge:
            scoring.judge.calibrate()
        found = find_scenarios(scenarios)
        import_module("scipy.special")  # the summary needs it, and for now we only wait for the worker
        with progress(show.log) as watch:
            result = run(found, out=out, watch=watch, resume=resume, **settings)
        scoring.score(show, result)
        show.result(result, run_document, print_run, verbose)
        given = [("--agent", agent), ("--model", model), ("--user-model", user_model)]
        given += [("--check", one) for one in checks or ()]
        same = [word for flag, value in given if value for word in (flag, value)]
        print_next(show.console, result, shlex.join(["sim", "explore", *scenarios, *same]))
        write_reports(result, junit, markdown)
        status = conclude(show, result, mlflow)
    raise typer.Exit(status)
