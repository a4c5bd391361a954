from pathlib import Path
from typing import Annotated

import typer

from sim.cli import options
from sim.cli.options import AsJson, output


def command(
    episode: Annotated[Path, typer.Argument(metavar="EPISODE", help="An episode's JSON file.")],
    agent: Annotated[str | None, typer.Option(help="Run this agent in place of the recorded one.")] = None,
    model: Annotated[str | None, typer.Option(help="The model to ask when no reply is recorded.")] = None,
    user_model: Annotated[str | None, typer.Option(help="The same, for a simulated user.")] = None,
    from_step: Annotated[
        int | None, typer.Option("--from", metavar="STEP", help="Use no recorded reply from this step on.")
    ] = None,
    world: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Where the recorded mock world is now.")
    ] = None,
    check: options.Checks = None,
    out: Annotated[
        Path | None, typer.Option(help="A file for the new episode.  [default: in runs/, if it differs]")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(max=1, help="0 plays in this process.  [default: 0 in a terminal, or 1]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run today's agent code on a recorded episode, with no key and no network.

    Exits with 0 if it passes, 1 if it fails, 2 for bad input, and 3 if it cannot go on without a model.

    Example: sim replay runs/nightly/episodes/TIMER-001-1.json --agent careful
    """
    from mock_mcp.errors import BadInput
    from sim.episode.files import save_record
    from sim.report.document import episode_document
    from sim.report.replayed import print_replay
    from sim.report.style import plain
    from sim.runs.folder import RUNS
    from sim.runs.gate import Status
    from sim.runs.outcome import Outcome
    from sim.runs.replay import is_attended, replay_episode

    if out and (out.is_dir() or out.resolve() == episode.resolve()):
        raise BadInput(f"{out}: --out takes a file other than the recording")
    with output(as_json) as show:
        result = replay_episode(
            episode,
            agent=agent,
            model=model,
            user_model=user_model,
            world=world,
            checks=check,
            from_step=from_step,
            workers=int(not is_attended()) if workers is None else workers,
        )
        now = result.episode
        print_replay(show.console, result)
        if not out and (result.difference or now.verdict != result.recorded.verdict):
            out = RUNS / "replays" / f"{now.name}-{now.started_at:%Y%m%d-%H%M%S-%f}.json"
        if out:
            out.parent.mkdir(parents=True, exist_ok=True)
            save_record(now, out)
            show.console.print(plain(f"New episode: {out}"), soft_wrap=True)
        if as_json:
            diff = result.difference.diff if result.difference else []
            calls = {"model_calls": result.asked, "model_calls_reused": result.reused}
            document = episode_document(now, Outcome.of(now, out or episode))
            show.json(document | {"diverged_at": result.diverged_at, "diff": diff} | calls)
    raise typer.Exit(Status.of([now.verdict]))
