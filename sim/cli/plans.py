from pathlib import Path
from typing import Annotated, Literal

import typer

from sim.cli import options


def command(
    ctx: typer.Context,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Tables of plans, scenarios, or a folder of saved predictions."
        ),
    ],
    tables: options.Tables = None,
    model: options.Model = None,
    grader: Annotated[
        Literal["exact", "structure", "meaning"], typer.Option(help="How a step is compared.")
    ] = "structure",
    whole: Annotated[bool, typer.Option("--whole", help="Ask for the whole plan at once.")] = False,
    judge: options.JudgeModel = None,
    agent: options.Agent = None,
    world: options.World = "securities",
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
    """Test a model's next decision on a fixed prompt. With --agent, run the scenarios' episodes beside it.

    Example: sim plans TIMER-001 --agent naive
    """
    from mock_mcp.errors import BadInput
    from sim.golden import plan_cases, predictions
    from sim.golden.plan_grading import grade, need_judge
    from sim.judges import open_judge
    from sim.report.plans import plans_document, print_plans, roll_ups, step_documents
    from sim.report.style import spinner
    from sim.runs.folder import Run
    from sim.runs.run import run
    from sim.scenario.load import find_scenarios
    from sim.settings import SCRIPTED

    need_judge(grader, judge)
    opened, folder = open_judge(judge) if judge else None, Path(sources[0])
    settings = options.settings(ctx)
    model, agent = settings.pop("model"), settings.pop("agent")
    with options.output(as_json) as show:
        if not (is_table := _is_table(sources[0])) and (folder / predictions.ASKED).is_file():
            if model or agent or sources[1:]:
                raise BadInput(f"{folder} holds predictions that are only graded again; give it alone")
        else:
            if is_table:
                if agent:
                    raise BadInput("--agent runs episodes, and only scenarios have those; drop it")
                cases, notes = plan_cases.table_cases(
                    *sources, tables=tables or (), world=world, calls_only=grader == "structure"
                )
                if model == SCRIPTED or not (model or any(case.recorded for case in cases)):
                    raise BadInput(
                        "the scripted model would only repeat the expected plans; name another with --model"
                    )
            else:
                cases, notes = plan_cases.scenario_cases(scenarios := find_scenarios(sources))
            asked = model if is_table else model or SCRIPTED
            with spinner(show.log) as watch:
                folder, spent, interrupted = predictions.predict(
                    cases, asked, gold_prefix=not whole, out=out, notes=notes, watch=watch, **settings
                )
            if agent and not interrupted:
                planned = {case.labels["session_id"] for case in cases}
                scenarios = [scenario for scenario in scenarios if scenario.id in planned]
                run(scenarios, agent=agent, model=model, out=folder, spent=spent, **settings)
        played = Run.load(folder) if (folder / "run.json").is_file() else None
        report = grade(predictions.load_predictions(folder), grader, opened, played)
        show.result(report, lambda report: plans_document(report, folder), print_plans, folder)
        if mlflow != "off":
            from sim.tracking.records import log_records

            tags = {"level": "fixed prompt", "model": report.predictions.model, "grader": grader}
            shares = {f"plans/{level}": n["passed"] / n["total"] for level, n in roll_ups(report).items()}
            with show.unless_down():
                logged = log_records(f"plans {folder.name}", tags, shares, step_documents(report))
                show.log.print(f"MLflow: run {logged}; see `sim ui`.", style="dim")
    raise typer.Exit(report.status)


def _is_table(source: str) -> bool:
    suffix = Path(source).suffix.lower()
    if "://" in source or suffix in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm"):
        return True  # even if it is missing, so that it is not looked for among the scenarios
    return Path(source).is_file() and suffix not in (".yaml", ".yml")
