"""An episode file may come from anywhere. What it names is loaded only if it is the user's own code."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

from mock_mcp.errors import BadInput
from mock_mcp.loading import file_in, registered
from sim.episode.record import Episode, UserMessage
from sim.scenario.model import Scenario
from sim.scenario.validate import problems
from sim.settings import EXEC
from sim.text.display import shown


def trusted_agent(episode: Episode, source: str) -> str:
    if not _is_own("agent", episode.agent):
        raise BadInput(
            f"{source}: its agent {shown(episode.agent)} is not registered or inside this folder, so the "
            "file's word is not enough to load it; name the agent with --agent"
        )
    return episode.agent


def trusted_scenario(episode: Episode, source: str, world: str | None = None) -> Scenario:
    """The episode's scenario, checked as one from a file is. `world` is where its mock world is now."""
    scenario = episode.scenario
    if world:
        scenario = scenario.model_copy(update={"world": world})
    elif not isinstance(scenario.world, str):
        if episode.upstream is None:
            raise BadInput(f"{source}: it holds no answers of its server; run the scenario again")
    elif not _is_own("world", scenario.world):
        raise BadInput(
            f"{source}: its world {shown(scenario.world)} is not registered or inside this folder, so the "
            "file's word is not enough to load it; name the world with --world"
        )
    for where, message in problems(scenario, needs_checks=False, needs_world=False):
        raise BadInput(f"{source}: scenario.{'.'.join(map(str, where))}: {message}")
    for said in episode.of(UserMessage):
        turn = scenario.turn(said.turn)
        if said.reaction is not None and not 0 <= said.reaction < len(turn.reactions if turn else ()):
            raise BadInput(f"{source}: its scenario has no such reaction in turn {said.turn}; fetch it again")
    return scenario


def _is_own(what: str, reference: str) -> bool:
    entries = registered(what)
    if reference in entries or any(reference == entry.value for entry in entries.values()):
        return True
    source = reference.rpartition(":")[0]
    if "\0" in reference or len(reference) > 255 or reference.startswith(EXEC):
        return False
    if file := file_in(reference):
        return _in_project(Path(file))
    # Found without importing anything, since an import runs the module.
    parts, here = source.split("."), Path.cwd()
    if not all(part.isidentifier() for part in parts) or parts[0] in sys.stdlib_module_names:
        return False
    spec = PathFinder.find_spec(parts[0], [str(here), *sys.path])
    roots = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return bool(roots) and all(_in_project(Path(root), folder=True) for root in roots)


def _in_project(path: Path, folder: bool = False) -> bool:
    """A virtual environment inside the project holds other people's code."""
    path, here = path.resolve(), Path.cwd().resolve()
    if not path.is_relative_to(here) or not (path.is_file() or (folder and path.is_dir())):
        return False
    return not {"site-packages", "dist-packages"} & set(path.parts) and not any(
        (parent / "pyvenv.cfg").exists() for parent in path.parents if here in parent.parents
    )
