"""Finds scenarios by id, glob, tag, file or folder, and loads them."""

import glob
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from mock_mcp.errors import BadInput, unknown
from mock_mcp.loading import file_in, here, with_file
from sim.scenario.explain import explain
from sim.scenario.model import Scenario
from sim.scenario.validate import problems, unplaced
from sim.scenario.yaml_reader import Document, read_yaml

SUFFIXES = (".yaml", ".yml")
PROJECT_FOLDER = Path("scenarios")
"""Ids are looked up here, below the current folder, before the bundled scenarios."""

Selector = str | Path | Scenario
Selectors = Selector | Iterable[Selector]


def load_scenario(path: str | Path, *, needs_checks: bool = True) -> Scenario:
    return _checked(read_yaml(Path(path)), needs_checks)


def listed_selectors(selectors: Selectors) -> list[Selector]:
    return [selectors] if isinstance(selectors, Selector) else list(selectors)


def find_scenarios(selectors: Selectors, *, needs_checks: bool = True) -> list[Scenario]:
    """The scenarios that the selectors name, each once, in the order given."""
    return [scenario for scenario, _ in find_sources(selectors, needs_checks)]


def find_sources(selectors: Selectors, needs_checks: bool = True) -> list[tuple[Scenario, Document | None]]:
    """As `find_scenarios`, each with its file if it came from one."""
    found: dict[str, tuple[Scenario, Document | None]] = {}
    known: list[Document] = []
    for selector in listed_selectors(selectors):
        if isinstance(selector, Scenario):
            for where, message in problems(selector, needs_checks=needs_checks):
                raise unplaced(selector, where, message)
            picked: list[tuple[Scenario, Document | None]] = [(selector, None)]
        else:
            paths = _paths(str(selector))
            known = known or ([] if paths else list(library()))
            documents = [read_yaml(path) for path in paths] or _by_name(str(selector), known)
            picked = [(_checked(document, needs_checks), document) for document in documents]
        for scenario, source in picked:
            first, first_source = found.setdefault(scenario.id, (scenario, source))
            if first != scenario:
                here, there = (d.path if d else "a Scenario object" for d in (source, first_source))
                raise BadInput(f'{here}: the id "{scenario.id}" is also that of {there}; change one')
    if not found:
        raise BadInput("no scenario is named; give an id, a file or a folder (`sim list` shows the ids)")
    return list(found.values())


def library() -> Iterator[Document]:
    """The project's own scenarios, then the bundled ones that these do not replace. Read, but not checked."""
    bundled = Path(str(files("sim_scenarios")))
    own = (
        [] if PROJECT_FOLDER.resolve() == bundled.resolve() else list(map(read_yaml, _below(PROJECT_FOLDER)))
    )
    yield from own
    replaced = {_id(document) for document in own}
    yield from (document for document in map(read_yaml, _below(bundled)) if _id(document) not in replaced)


def parse_scenario(document: Document) -> Scenario:
    """The scenario, without loading its world to check the names in it."""
    if document.data is None:
        raise document.problem((), "the file is empty; a scenario needs `id`, `turns` and `expect`")
    try:
        scenario = Scenario.model_validate(document.data)
    except ValidationError as error:
        raise document.problem(*explain(error, Scenario)) from None
    if not isinstance(scenario.world, str):
        world = scenario.world.with_paths(lambda path: portable(document.path.parent / path))
        return scenario.model_copy(update={"world": world})
    beside = document.path.parent / (file := file_in(scenario.world))
    if file and (beside.is_file() or not Path(file).is_file()):
        return scenario.model_copy(update={"world": with_file(scenario.world, portable(beside))})
    return scenario


def portable(path: Path) -> str:
    """Relative to the current folder where it can be, so that an episode from CI finds it on a laptop."""
    path = (here() / path).resolve()
    return (path.relative_to(here()) if path.is_relative_to(here()) else path).as_posix()


def _checked(document: Document, needs_checks: bool) -> Scenario:
    scenario = parse_scenario(document)
    for where, message in problems(scenario, needs_checks=needs_checks):
        raise document.problem(where, message)
    return scenario


def _paths(selector: str) -> list[Path]:
    path = Path(selector)
    if path.is_dir():
        if not (below := _below(path)):
            raise BadInput(f"{path}: there is no .yaml file in this folder")
        return below
    if path.is_file():
        return [path]
    if "/" not in selector and not selector.endswith(SUFFIXES):
        return []
    matches = sorted(map(Path, glob.glob(selector, recursive=True)))  # noqa: PTH207 (it may be absolute)
    if not (matches := [match for match in matches if match.suffix in SUFFIXES]):
        raise BadInput(f"{selector}: no such scenario file; check the path")
    return matches


def _below(folder: Path) -> list[Path]:
    # A name that starts with a dot is an editor's or macOS's own file.
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in SUFFIXES)


def _by_name(selector: str, documents: list[Document]) -> list[Document]:
    if selector.startswith("tag:"):
        tag = selector.removeprefix("tag:")
        if tagged := [document for document in documents if tag in _tags(document)]:
            return tagged
        raise BadInput(unknown("tag", tag, {tag for document in documents for tag in _tags(document)}))
    if named := [d for d in documents if _id(d) and fnmatchcase(_id(d).casefold(), selector.casefold())]:
        return named
    raise BadInput(unknown("scenario", selector, filter(None, map(_id, documents))))


def _id(document: Document) -> str:
    return str(document.data.get("id", "")) if isinstance(document.data, dict) else ""


def _tags(document: Document) -> list[str]:
    return parse_scenario(document).tags if _id(document) else []
