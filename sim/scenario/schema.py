"""The JSON Schema of a scenario file, for editors. Names that depend on the world are checked on loading."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from mock_mcp.world import Record
from sim.scenario.model import Scenario


class _Described(GenerateJsonSchema):
    """Describes each field by its docstring. Pydantic's own option would parse our source at every start."""

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        described, model = super().model_schema(schema), schema["cls"]
        for owner in reversed(model.__mro__[: model.__mro__.index(Record)]):
            for name, text in _docstrings(owner):
                described["properties"][model.model_fields[name].alias or name]["description"] = text
        return described


def _docstrings(owner: type) -> Iterator[tuple[str, str]]:
    (definition,) = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, text


def scenario_schema() -> str:
    # Draft 7 is the newest that every YAML editor reads, and nothing here needs a later one.
    schema = Scenario.model_json_schema(schema_generator=_Described)
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **schema}
    return json.dumps(schema, ensure_ascii=False, indent=2) + "\n"
