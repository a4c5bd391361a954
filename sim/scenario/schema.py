"""The JSON Schema of a scenario file, for editors. Names that depend on the world are checked on loading."""

import json

from sim.scenario.model import Scenario


def scenario_schema() -> str:
    # Draft 7 is the newest that every YAML editor reads, and nothing here needs a later one.
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **Scenario.model_json_schema()}
    return json.dumps(schema, ensure_ascii=False, indent=2) + "\n"
