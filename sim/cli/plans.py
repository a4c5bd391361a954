from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from sim.cli import options
from sim.cli.options import Agent, AsJson, Concurrency, Model, output
from sim.cli.scoring import JudgeModel, Logging, unless_down

Tables = Annotated[list[str] | None, typer.Option("--table", help="Only this sheet, or SQL [SCHEMA.]TABLE.")]
World = Annotated[str, typer.Option(help="The world: a name, or path/to/file.py:world.")]
Out = Annotated[Path | None, typer.Option(help="The run's folder.  [default: a new one in runs/]")]


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Tables of plans, scenarios, or a folder of saved predictions."
        ),
    ],
    tables: Tables = None,
    model: Model = None,
    grader: Annotated[
        Literal["exact", "structure", "meaning"], typer.Option(help="How a step is compared.")
    ] = "structure",
    whole: Annotated[bool, typer.Option("--whole", help="Ask for the whole plan at once.")] = False,
    judge: JudgeModel = None,
    agent: Agent = None,
    world: World = "securities",
    mlflow: Logging = "auto",
    out: Out = None,
    concurrency: Concurrency = None,
    price: options.Price = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    as_json: AsJson = False,
) -> None:
    """Test a model's next decision on a fixed prompt. With --agent, run the scenarios' episodes beside it.

    Example: sim plans TIMER-001 --agent naive
    """
    from mock_mcp.errors import BadInput
    from sim.golden import plan_cases, predictions
    from sim.golden.cases import GoldenCase
    from sim.golden.plan_grading import grade, need_judge
    from sim.golden.predictions import ASKED
    from sim.judges import open_judge
    from sim.report.plans import plans_document, print_plans, roll_ups, step_documents
    from sim.report.style import Spinner
    from sim.runs.folder import Run
    from sim.runs.run import run
    from sim.scenario.load import find_scenarios
    from sim.settings import SCRIPTED

    need_judge(grader, judge)
    opened, folder = open_judge(judge) if judge else None, Path(sources[0])
    how: dict[str, Any] = {
        "concurrency": concurrency,
        "workers": 1 if workers is None and not ray else workers,
        "ray": ray,
    }
    how |= {"price": price, "max_tokens": max_tokens, "max_cost": max_cost}
    with output(as_json) as show:

        def predict(cases: list[GoldenCase], model: str | None, notes: list[str]) -> predictions.Asked:
            with Spinner(show.log) as spinner:
                return predictions.predict(
                    cases,
                    model,
                    gold_prefix=not whole,
                    out=out,
                    notes=notes,
                    watch=lambda done, of: spinner.show(f"{done:,} of {of:,} predictions"),
                    **how,
                )

        if _is_table(sources[0]):
            if agent:
                raise BadInput("--agent runs episodes, and only scenarios have those; drop it")
            cases, notes = plan_cases.table_cases(
                *sources, tables=tables or (), world=world, calls_only=grader == "structure"
            )
            if model == SCRIPTED or not (model or any(case.recorded for case in cases)):
                raise BadInput(
                    "the scripted model would only repeat the expected plans; name another with --model"
                )
            folder = predict(cases, model, notes=notes).folder
        elif (folder / ASKED).is_file():
            if model or agent or sources[1:]:
                raise BadInput(f"{folder} holds predictions that are only graded again; give it alone")
        else:
            cases, notes = plan_cases.scenario_cases(scenarios := find_scenarios(sources))
            folder, spent, interrupted = predict(cases, model or SCRIPTED, notes=notes)
            if agent and not interrupted:
                planned = {case.labels["session_id"] for case in cases}
                scenarios = [scenario for scenario in scenarios if scenario.id in planned]
                run(scenarios, agent=agent, model=model, out=folder, spent=spent, **how)
        played = Run.load(folder) if (folder / "run.json").is_file() else None
        report = grade(predictions.load_predictions(folder), grader, opened, played)
        if as_json:
            show.json(plans_document(report, folder))
        else:
            print_plans(show.console, report, folder)
        if mlflow != "off":
            from sim.tracking.records import log_records

            tags = {"level": "fixed prompt", "model": report.predictions.model, "grader": grader}
            shares = {f"plans/{level}": n["passed"] / n["total"] for level, n in roll_ups(report).items()}
            with unless_down(show):
                logged = log_records(f"plans {folder.name}", tags, shares, step_documents(report))
                show.log.print(f"MLflow: run {logged}; see `sim ui`.", style="dim")
    raise typer.Exit(report.status)


def _is_table(source: str) -> bool:
    suffix = Path(source).suffix.lower()
    if "://" in source or suffix in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm"):
        return True  # even if it is missing, so that it is not looked for among the scenarios
    return Path(source).is_file() and suffix not in (".yaml", ".yml")
