import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from sim.scenario.schema import scenario_schema
from sim.scenario.yaml_reader import read_yaml

ROOT = Path(__file__).parents[3]
VALIDATOR = Draft7Validator(json.loads(scenario_schema()))


def test_it_is_a_schema_of_the_draft_that_it_declares():
    Draft7Validator.check_schema(VALIDATOR.schema)
    assert "prefixItems" not in scenario_schema()  # which draft 7 would ignore


def test_every_bundled_scenario_fits_it():
    paths = [*ROOT.glob("scenarios/**/*.yaml"), *ROOT.glob("examples/scenarios/*.yaml")]
    paths.append(ROOT / "sim/cli/templates/scenario.yaml.tmpl")
    assert len(paths) > 10
    assert [
        (path.name, e.message) for path in paths for e in VALIDATOR.iter_errors(read_yaml(path).data)
    ] == []


@pytest.mark.parametrize(
    "mistake",
    [
        {"turn": []},
        {"faults": [{"kind": "lost_reponse"}]},
        {"settings": {"keys": "off"}},
        {"turns": [{"user": "Hi", "expect": {"tool": ["x"]}}]},
        {"expect": {"effects": [{"type": "timer.created", "count": "twice"}]}},
    ],
)
def test_it_marks_a_mistake(mistake):
    scenario = {"id": "A", "turns": [{"user": "Hi"}]}
    assert (VALIDATOR.is_valid(scenario), VALIDATOR.is_valid(scenario | mistake)) == (True, False)


def test_an_editor_is_told_what_a_key_means():
    parts = json.loads(scenario_schema())["$defs"]
    assert parts["Step"]["properties"]["as"]["description"].startswith("Names the result")
    assert "repeated with the same arguments" in parts["Upstream"]["properties"]["idempotent"]["description"]
