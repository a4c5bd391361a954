"""Asks a model for plans, and saves each prediction as it comes, so that grading can be done again."""

import json
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from datetime import datetime
from io import FileIO
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from mock_mcp.errors import BadInput
from mock_mcp.events import Json
from mock_mcp.files import append_line
from sim.episode.files import dump_record, load_record, save_record
from sim.episode.record import FORMAT, Episode, ModelCall, Plain
from sim.golden.cases import GoldenCase
from sim.golden.plan_cases import parameters_of
from sim.golden.plan_syntax import spelled
from sim.runs.folder import fresh_path
from sim.runs.job import Job, Played
from sim.runs.outcome import NOTHING, Spend
from sim.runs.run import open_executor
from sim.scenario.model import Scenario, Skippable, Turn
from sim.settings import SCRIPTED, make_settings, name_of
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


class Asked(NamedTuple):
    folder: Path
    spend: Spend = NOTHING
    interrupted: bool = False


def predict(
    cases: Sequence[GoldenCase],
    model: Any = None,
    *,
    gold_prefix: bool = True,
    out: Path | None = None,
    notes: Sequence[str] = (),
    watch: Callable[[str], None] | None = None,
    **options: Any,
) -> Asked:
    """With no model, the cases' recorded predictions are saved.

    `options` are as for `sim.run`. `watch` is told, in a line, how many have been asked.
    """
    settings = make_settings(agent=f"{__name__}:ask", model=model, **options)
    gold_prefix = gold_prefix and model is not None
    items = [item for case in cases for item in _questions(case, gold_prefix, model)]
    folder = out or fresh_path(datetime.now())
    if (folder / "run.json").exists():  # its episodes would be taken for those of these plans
        raise BadInput(f"{folder} already holds a run; name a new folder")
    saved = Predictions(
        model=name_of(model or RECORDED), gold_prefix=gold_prefix, notes=list(notes), items=items
    )
    if settings.model == SCRIPTED:
        _begin(folder, saved).close()
        return Asked(folder)
    spend, done = NOTHING, count(1)

    def play(item: Prediction) -> Coroutine[Any, Any, Played]:
        turns, unchecked = [Turn(user=[item.prompt])], list(get_args(Skippable))
        return executor.play(Job(Scenario(id="plan", turns=turns, skip_checks=unchecked)))

    def save(item: Prediction, played: Played) -> None:
        nonlocal spend
        spend += played.outcome.spend
        append_line(answers, dump_record(_answered(item, played.episode)))
        if watch:
            watch(f"{next(done):,} of {len(items):,} predictions")

    with open_executor(settings) as executor:
        executor.ready()
        within_budget = takewhile(lambda _: not spend.exhausts(settings), items)
        lead = 1 if settings.has_budget else 4
        try:
            with _begin(folder, saved) as answers:
                executor.drive(lambda: executor.each(within_budget, play, save, lead))
        except KeyboardInterrupt:  # those that were not asked are graded as errors
            return Asked(folder, spend, interrupted=True)
    return Asked(folder, spend)


def ask(ctx: Any) -> Callable[[str], Awaitable[str]]:
    """The agent of a fixed prompt. What counts is its model's reply, which the episode records."""

    async def reply(prompt: str) -> str:
        await ctx.model.ainvoke(prompt)
        return ""

    return reply


def _begin(folder: Path, saved: Predictions) -> FileIO:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        answers = (folder / ANSWERED).open("xb", buffering=0)
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}; name a new folder") from None
    save_record(saved, folder / ASKED)
    return answers


def _answered(item: Prediction, episode: Episode) -> Prediction:
    answer = item.model_copy(update={"error": episode.stop and episode.stop.reason, "prompt": ""})
    for call in episode.of(ModelCall):
        if call.reply:
            calls = [(each.name, each.args) for each in call.reply.calls if isinstance(each.args, dict)]
            answer.text = spelled(calls) if calls else without_reasoning(call.reply.text)
        if used := call.usage:
            answer.seconds, answer.tokens = used.latency_s, used.input_tokens + used.output_tokens or None
    return answer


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


def _questions(case: GoldenCase, gold_prefix: bool, model: Any) -> Iterator[Prediction]:
    turn, parameters, recorded = case.turns[0], parameters_of(case), case.recorded.get("candidate")
    for at in range(len(turn.plan)) if gold_prefix else [0]:
        item = Prediction(
            case_id=case.id,
            conversation=case.labels["session_id"],
            turn=turn.number,
            first_step=at + 1,
            request=turn.question,
            expected=list(turn.plan[at : at + 1] if gold_prefix else turn.plan),
            parameters=parameters,
        )
        if model is None:
            item.text, item.error = (
                (recorded.response, None) if recorded else ("", "no prediction is recorded")
            )
        elif model == SCRIPTED:
            item.text, item.error = "\n".join(item.expected), None
        else:
            item.prompt = _prompt(case, at, gold_prefix)
        yield item


def _prompt(case: GoldenCase, done: int, gold_prefix: bool) -> str:
    turn = case.turns[0]
    task = "the one next step" if gold_prefix else "the whole plan, a step on each line,"
    prefix = [
        f"{step}\nresult: {turn.results[at]}" if turn.results else step
        for at, step in enumerate(turn.plan[:done])
    ]
    parts = {
        "Tools": json.dumps(case.tools, ensure_ascii=False),
        "Context": case.history,
        "Request": turn.question,
        "Steps so far": "\n".join(prefix),
    }
    sections = "".join(f"\n\n{title}:\n{text}" for title, text in parts.items() if text)
    return f"Give {task} of tool calls that serves the user's request. {_FORM}{sections}"
