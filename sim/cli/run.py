import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from sim.cli import options
from sim.cli.options import (
    Agent,
    AsJson,
    Concurrency,
    Faults,
    Junit,
    Markdown,
    Model,
    Scenarios,
    Seed,
    output,
)
from sim.cli.scoring import EnforceFloors, Floors, JudgeModel, Logging, Rules, Scoring


def command(
    scenarios: Scenarios,
    k: Annotated[int, typer.Option("-k", help="Trials of each scenario.")] = 1,
    agent: Agent = "careful",
    model: Model = None,
    user_model: options.UserModel = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    seed: Seed = 0,
    faults: Faults = None,
    transport: Annotated[
        Literal["memory", "stdio", "http"], typer.Option(help="The MCP transport.")
    ] = "memory",
    protocol: Annotated[
        Literal["2026-07-28", "handshake"], typer.Option(help="Which MCP protocol ctx.mcp speaks.")
    ] = "2026-07-28",
    hold: Annotated[
        float | None, typer.Option(help="Seconds that ctx.mcp_url withholds a reply.  [default: 1]")
    ] = None,
    real_time: Annotated[bool, typer.Option("--real-time", help="Skip no timeout and no sleep.")] = False,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST[:PORT]", help="The address at which ctx.mcp_url is served.  [default: 127.0.0.1]"
        ),
    ] = None,
    check: options.Checks = None,
    threshold: Annotated[float, typer.Option(help="The lowest pass^k that passes the gate.")] = 1,
    gate_k: Annotated[int | None, typer.Option(help="The k of that pass^k.  [default: -k]")] = None,
    judge: JudgeModel = None,
    rules: Rules = None,
    floors: Floors = None,
    enforce_floors: EnforceFloors = None,
    mlflow: Logging = "auto",
    out: Annotated[Path | None, typer.Option(help="The run's folder.  [default: a new one in runs/]")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the run in --out, or the latest run.")
    ] = False,
    stop_early: Annotated[bool, typer.Option("--stop-early", help="Stop once the gate has failed.")] = False,
    concurrency: Concurrency = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    junit: Junit = None,
    markdown: Markdown = None,
    verbose: options.Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Run scenarios, k times each.

    Exits with 0 if the gate holds, 1 if the agent failed it, 2 for bad input, and 3 if episodes broke.

    Example: sim run TIMER-001 -k 5 --agent naive
    """
    where = options.processes(workers, ray)
    from sim.report.document import run_document
    from sim.report.files import write_reports
    from sim.report.terminal import print_next, print_run, progress
    from sim.runs.run import run
    from sim.scenario.load import find_scenarios

    scoring = Scoring(judge, rules, floors, enforce_floors)
    with output(as_json) as show:
        if scoring.judge:
            scoring.judge.calibrate()
        found = find_scenarios(scenarios)
        with progress(show.log) as watch:
            result = run(
                found,
                out=out,
                watch=watch,
                k=k,
                agent=agent,
                model=model,
                seed=seed,
                faults=faults,
                transport=transport,
                protocol=protocol,
                hold=hold,
                real_time=real_time,
                listen=listen,
                checks=check,
                threshold=threshold,
                gate_k=gate_k,
                concurrency=concurrency,
                user_model=user_model,
                price=price,
                max_tokens=max_tokens,
                max_cost=max_cost,
                resume=resume,
                stop_early=stop_early,
                **where,
            )
        scoring.score(show, result)
        if as_json:
            show.json(run_document(result))
        else:
            print_run(show.console, result, verbose)
            given = [("--agent", agent), ("--model", model), ("--user-model", user_model)]
            given += [("--check", one) for one in check or ()]
            same = [word for flag, value in given if value for word in (flag, value)]
            print_next(show.console, result, shlex.join(["sim", "explore", *scenarios, *same]))
        write_reports(result, junit, markdown)
        status = scoring.conclude(show, result, mlflow)
    raise typer.Exit(status)
