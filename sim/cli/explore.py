from pathlib import Path
from typing import Annotated

import typer

from sim.cli import options


def command(
    ctx: typer.Context,
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SCENARIO]...",
            help="Ids, globs, tag:NAME, files or folders; or one episode, to shrink it.",
        ),
    ] = None,
    say: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="What the user says, in place of a scenario."),
    ] = None,
    writes: options.Writes = None,
    agent: Annotated[
        str | None, typer.Option(help="As for `sim run`.  [default: careful, or the episode's]")
    ] = None,
    model: options.Model = None,
    user_model: options.UserModel = None,
    seed: Annotated[int, typer.Option(help="Seeds the choice of paraphrases.")] = 0,
    depth: Annotated[int, typer.Option(help="The most faults in one schedule, up to 3.")] = 1,
    budget: Annotated[
        int | None,
        typer.Option(help="The most schedules to try.  [default: 10000; with a language model, 100]"),
    ] = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    price: options.Price = None,
    concurrency: Annotated[
        int | None,
        typer.Option(help="Schedules at once in each process.  [default: 8 with a language model, or 1]"),
    ] = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    kinds: Annotated[list[str] | None, typer.Option("--kind", help="Only this kind of fault.")] = None,
    checks: options.Checks = None,
    world: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:NAME", help="The mock world of --say, or where an episode's is now."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each finding as a scenario.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The search's folder.  [default: a new one in runs/]")
    ] = None,
    verbose: options.Verbose = False,
    as_json: options.AsJson = False,
) -> None:
    """Try every fault at every call, and shrink what breaks.

    Exits with 0 if no safety violation is found, 1 for a finding, 2 for bad input, and 3 if episodes broke
    or no fault could strike.

    Example: sim explore TIMER-001 --agent naive --depth 2 --save found
    """
    given = options.settings(ctx, start_worker=True)
    from mock_mcp.errors import BadInput
    from sim.report.exploration import exploration_document, print_exploration, progress
    from sim.report.html.exploration import exploration_page
    from sim.search.explore import explore_faults, scenario_of, shrink_episode

    if bool(scenarios) == bool(say):
        raise BadInput('name a scenario, or say what the user says: sim explore --say "…" --write TOOL')
    if writes and (world or not say):
        raise BadInput("--write goes with --say and the agent's own tools; a world knows its writes")
    scenarios = scenarios or []
    episodes = [name for name in scenarios if name.endswith(".json")]
    if episodes and len(scenarios) > 1:
        raise BadInput(f"{episodes[0]}: an episode is shrunk by itself; name only that")
    if episodes and (depth != 1 or kinds or seed):
        raise BadInput("--depth, --kind and --seed are for a search; an episode is shrunk as it was recorded")
    if world and not episodes and not say:
        raise BadInput("--world goes with an episode or --say; a scenario names its own")
    with options.output(as_json) as show:
        with progress(show.log) as watch:
            given |= {"budget": budget, "save": save, "out": out, "watch": watch}
            if episodes:
                result = shrink_episode(episodes[0], world=world, **given)
            else:
                searched = scenario_of(say, writes or [], world) if say else scenarios
                result = explore_faults(searched, depth=depth, kinds=kinds, **given)
        show.result(result, exploration_document, print_exploration, verbose)
        show.leave_report(lambda: exploration_page(result), result.path / options.REPORT)
    raise typer.Exit(result.status)
