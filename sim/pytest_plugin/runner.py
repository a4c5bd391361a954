"""Runs scenarios for one test, with the options of the test, the command line and the configuration."""

import os
import re
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Unpack

import pytest

from mock_mcp.errors import BadInput
from mock_mcp.loading import file_in, with_file
from sim.pytest_plugin import NOT_JUDGED, OPTIONS, PROPERTY
from sim.report.summary import agent_and_model
from sim.report.text import GateFailed, assert_gate
from sim.runs.folder import Run
from sim.runs.run import run
from sim.scenario.load import Selector, Selectors, find_scenarios, listed_selectors
from sim.scenario.model import Scenario
from sim.settings import Options
from sim.text.display import visible


class Simulate:
    """What the `simulate` fixture gives."""

    def __init__(self, item: pytest.Item, temporary: pytest.TempPathFactory) -> None:
        self._item, self._config, self._temporary = item, item.config, temporary

    def __call__(
        self,
        scenarios: Selectors,
        *,
        gate: bool | None = None,
        **options: Unpack[Options],
    ) -> Run:
        try:
            result = self._run(listed_selectors(scenarios), dict(options))
        except BadInput as error:
            raise pytest.fail.Exception(visible(str(error)), pytrace=False) from None
        if result.interrupted:
            raise KeyboardInterrupt
        self._item.user_properties.append((PROPERTY, visible(agent_and_model(result))))
        self._item.user_properties.append((NOT_JUDGED, result.not_judged))
        if marked_options(self._item).get("gate", True) if gate is None else gate:
            fail_unless_gate_holds(result)
        return result

    def _run(self, selectors: Iterable[Selector], own: dict[str, Any]) -> Run:
        options = {name: value for name in OPTIONS if (value := self._configured(name))}
        options |= marked_options(self._item) | own
        options.pop("gate", None)
        if not options.get("agent"):  # the default, a bundled agent, would pass in the user's place
            raise BadInput("no agent is named; set sim_agent in the configuration, or give --sim-agent")
        if file := file_in(options["agent"]):
            options["agent"] = with_file(options["agent"], self._located(file))
        out = self._new_folder(options.pop("out", None))
        return run([self._selected(selector) for selector in selectors], out=out, **options)

    def _configured(self, name: str) -> Any:
        given, written = self._config.getoption(f"sim_{name}"), self._config.getini(f"sim_{name}")
        if name == "out" and (given or written):
            return self._config.invocation_params.dir / given if given else self._config.rootpath / written
        return given or written

    def _located(self, path: str | Path) -> str:
        """A path counts from pytest's root folder, wherever pytest starts. It stays relative, for replay."""
        rooted = self._config.rootpath / path
        return os.path.relpath(rooted) if rooted.exists() and not Path(path).is_absolute() else str(path)

    def _selected(self, selector: Selector) -> Selector:
        if isinstance(selector, Scenario):
            return selector
        if (self._config.rootpath / selector).exists():
            return self._located(selector)
        return _by_id(tuple(self._config.getini("sim_scenarios")), Path.cwd()).get(str(selector), selector)

    def _new_folder(self, parent: str | Path | None) -> str:
        parent = Path(os.path.relpath(parent)) if parent else self._temporary.getbasetemp()
        parent.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"[^\w.-]+", "_", self._item.name)[:40]
        return str(parent / Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent)).name)


@cache
def _by_id(folders: tuple[Path, ...], cwd: Path) -> dict[str, Scenario]:
    """Kept for each current folder, since a loaded scenario names its world's file from there."""
    return {scenario.id: scenario for scenario in find_scenarios(folders)} if folders else {}


def marked_scenarios(item: pytest.Item) -> list[Selector]:
    if not (scenarios := next((mark.args for mark in item.iter_markers("sim") if mark.args), None)):
        pytest.fail('no scenario is named; mark the test with @pytest.mark.sim("SCENARIO")', pytrace=False)
    return list(scenarios)


def marked_options(item: pytest.Item) -> dict[str, Any]:
    """A test's own win over its class's or module's."""
    marks = reversed(list(item.iter_markers("sim")))
    return {name: value for mark in marks for name, value in mark.kwargs.items()}


def fail_unless_gate_holds(result: Run) -> None:
    try:
        assert_gate(result)
    except GateFailed as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
