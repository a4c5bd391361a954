"""A scenario file as a test."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from mock_mcp.errors import BadInput
from sim.pytest_plugin.runner import Simulate
from sim.scenario.load import load_scenario
from sim.text.display import visible


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = load_scenario(self.path)
        except BadInput as error:
            raise self.CollectError(visible(str(error))) from None

        def test(simulate: Simulate) -> None:
            simulate(self.path)

        # As a function, it gets the suite's autouse fixtures like any other test.
        item = ScenarioTest.from_parent(self, name=scenario.id, callobj=test)
        item.add_marker("sim")
        item.extra_keyword_matches.update(scenario.tags)
        yield item


class ScenarioTest(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
