"""Asks a model for plans, and saves each prediction as it comes, so that grading can be done again."""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mock_mcp.errors import BadInput, describe
from mock_mcp.events import Json
from mock_mcp.files import append_line
from sim.episode.files import dump_record, load_record, save_record
from sim.episode.keys import safe_text
from sim.episode.record import FORMAT, Plain
from sim.golden.plan_cases import PlanCase
from sim.golden.plan_syntax import spelled
from sim.runs.folder import fresh_path
from sim.settings import SCRIPTED, name_of
from sim.text.reasoning import without_reasoning

ASKED, ANSWERED = "plans.json", "predictions.jsonl"
RECORDED = "recorded"
_FORM = (
    'Write a call as tool(name="value"), with JSON values. An argument may be another call. Write calls that '
    "are made together as one list, [a(), b()]. Write nothing else."
)


class Prediction(Plain):
    case_id: str
    conversation: str
    turn: int
    first_step: int
    request: str
    expected: list[str]
    """One step with a gold prefix; otherwise the whole plan."""
    parameters: dict[str, dict[str, Json]]
    prompt: str = ""
    text: str = ""
    error: str | None = "it was never asked"
    seconds: float | None = None
    tokens: int | None = None


class Predictions(Plain):
    format: int = FORMAT
    model: str
    gold_prefix: bool
    notes: list[str] = []
    items: list[Prediction]


def predict(
    cases: Sequence[PlanCase],
    model: Any = None,
    *,
    gold_prefix: bool = True,
    out: Path | None = None,
    concurrency: int = 4,
    notes: Sequence[str] = (),
) -> Path:
    """Returns the folder that it saved them in. With no model, the cases' recorded predictions are saved."""
    chat = None
    if model not in (None, SCRIPTED):
        from sim.models.load import load_model

        chat = load_model(model)
    gold_prefix = gold_prefix and model is not None
    items = [item for case in cases for item in _questions(case, gold_prefix, model)]
    folder = out or fresh_path(datetime.now())
    if (folder / "run.json").exists():  # its episodes would be taken for those of these plans
        raise BadInput(f"{folder} already holds a run; name a new folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        answers = (folder / ANSWERED).open("xb", buffering=0)
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}; name a new folder") from None

    def ask(item: Prediction) -> Prediction:
        assert chat
        start, answer = time.perf_counter(), item.model_copy(update={"error": None, "prompt": ""})
        try:
            reply = chat.invoke(item.prompt)
            calls = [(call["name"], call["args"]) for call in reply.tool_calls]
            answer.text = spelled(calls) if calls else without_reasoning(str(reply.text))
            answer.tokens = reply.usage_metadata["total_tokens"] if reply.usage_metadata else None
        except Exception as error:
            answer.error = safe_text(describe(error))
        answer.seconds = round(time.perf_counter() - start, 4)
        return answer

    pool = ThreadPoolExecutor(concurrency)
    with answers:
        asked = Predictions(
            model=name_of(model or RECORDED), gold_prefix=gold_prefix, notes=list(notes), items=items
        )
        save_record(asked, folder / ASKED)
        try:
            for answer in pool.map(ask, items if chat else ()):
                append_line(answers, dump_record(answer))
        except KeyboardInterrupt:  # those that were not asked are graded as errors
            pass
        finally:
            pool.shutdown(cancel_futures=True)
    return folder


def load_predictions(folder: Path) -> Predictions:
    saved = load_record(Predictions, folder / ASKED, "a predictions")
    with (folder / ANSWERED).open("rb") as lines:
        for at, line in enumerate(lines):
            try:
                saved.items[at] = Prediction.model_validate_json(line)
            except (ValidationError, IndexError):
                raise BadInput(
                    f"{folder / ANSWERED}:{at + 1}: damaged; delete it and the lines below"
                ) from None
    return saved


def _questions(case: PlanCase, gold_prefix: bool, model: Any) -> Iterator[Prediction]:
    for at in range(len(case.steps)) if gold_prefix else [0]:
        item = Prediction(
            case_id=case.id,
            conversation=case.conversation,
            turn=case.turn,
            first_step=at + 1,
            request=case.request,
            expected=case.steps[at : at + 1] if gold_prefix else case.steps,
            parameters=case.parameters,
        )
        if model is None:
            item.text = case.recorded
            item.error = None if case.recorded else "no prediction is recorded"
        elif model == SCRIPTED:
            item.text, item.error = "\n".join(item.expected), None
        else:
            item.prompt = _prompt(case, at, gold_prefix)
        yield item


def _prompt(case: PlanCase, done: int, gold_prefix: bool) -> str:
    task = "the one next step" if gold_prefix else "the whole plan, a step on each line,"
    prefix = [
        f"{step}\nresult: {case.results[at]}" if case.results else step
        for at, step in enumerate(case.steps[:done])
    ]
    parts = {
        "Tools": json.dumps(case.tools, ensure_ascii=False),
        "Context": case.context,
        "Request": case.request,
        "Steps so far": "\n".join(prefix),
    }
    sections = "".join(f"\n\n{title}:\n{text}" for title, text in parts.items() if text)
    return f"Give {task} of tool calls that serves the user's request. {_FORM}{sections}"
