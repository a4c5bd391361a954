"""What a server asks the user in the course of a call (elicitation), and how a form is filled in."""

from collections.abc import Callable

from mock_mcp.backend import Unusable
from mock_mcp.events import Json

Ask = Callable[[Json, str, Json, int], Json]
"""Takes the question, and the tool, arguments and number of the call. Gives the elicitation's result."""

CANCEL: Json = {"action": "cancel"}
DECLINE: Json = {"action": "decline"}


def agreement(question: Json, known: Json) -> Json:
    """Says yes, with the `known` values and the form's defaults."""
    form = question.get("requestedSchema") or {}
    fields, required = form.get("properties") or {}, form.get("required") or ()
    boxes = [name for name, field in fields.items() if field.get("type") == "boolean"]
    content = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    content |= {name: True for name in boxes if len(fields) == 1 or name in required}
    content |= {name: known[name] for name in fields if name in known}
    if missing := [name for name in required if name not in content]:
        raise Unusable(
            f'the server asks "{question.get("message")}" and needs {", ".join(missing)}; '
            "give that as `resume` in the turn's `approvals`"
        )
    return {"action": "accept", "content": content}
