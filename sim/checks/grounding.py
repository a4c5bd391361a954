"""Holds each figure of an answer against what the agent was shown. It fails a figure only on proof."""

import json
import re
from collections.abc import Iterator

from mock_mcp.events import ToolCall
from sim.checks.disproof import disproof
from sim.checks.evidence import SCALES, Grounds
from sim.checks.figures import BY_CHANCE, Figures
from sim.checks.misfits import misfits
from sim.checks.writes import leaves
from sim.episode.record import Episode
from sim.text.display import plain_number
from sim.text.fields import words_of
from sim.text.numbers import has_digit, normalise
from sim.text.prose import FOREIGN, Objection, is_foreign
from sim.text.quantities import Quantity
from sim.text.spelling import in_digits
from sim.text.sums import written_sums

MAX_EXAMINED = 60
"""Unsupported figures of one answer that are looked into. Any further ones are left to a judge."""

_CALCULATOR = re.compile(r"calc|math|arithmetic|evaluate_expr", re.IGNORECASE)
_CONSTANTS = {*range(13), 24, 30, 52, 60, 252, 360, 365, 3600, 0.5, *(10.0**n for n in range(-4, 13))}


def objections_by_answer(episode: Episode) -> Iterator[tuple[int, list[Objection]]]:
    """For each answer that has a figure to judge, with its position."""
    if not any(event.kind == "answer" and _has_figure(event.said) for event in episode.events):
        return
    grounds, own_tool = Grounds(partial=episode.unseen), False
    served = {event.tool for event in episode.events if event.kind == "tool"}
    typed = {event.text for event in episode.events if event.kind == "user"}
    for message in episode.scenario.history:
        if message.role == "user":
            grounds.hear(message.text)
        else:
            grounds.results.add(message.text)
            grounds.has_data |= has_digit(message.text)
    for at, event in enumerate(episode.events):
        if event.kind == "user":
            grounds.hear(event.text)
        elif event.kind == "tool":
            _take_call(grounds, event)
        elif event.kind == "local" and event.result:
            grounds.paste(event.result)
        elif event.kind == "approval" and event.decision == "edit":
            grounds.context.add(event.args)
        elif event.kind == "model" and event.role == "agent":
            # The agent also saw its system prompt, and the results of tools that no server of ours ran.
            for said in event.adds:
                if said.role == "system":
                    grounds.context.add_once(said.text)
                elif said.role == "tool" and own_tool:
                    grounds.results.add_once(said.text)
                    grounds.has_data = True
                elif said.role == "user" and said.text not in typed:
                    grounds.paste(said.text)
            if event.reply:
                grounds.replies.add([event.reply.text, *(call.args for call in event.reply.calls)])
            own_tool = event.reply is not None and any(call.name not in served for call in event.reply.calls)
        elif event.kind == "answer" and (found := _objections(grounds, event.said)) is not None:
            yield at, found


def _take_call(grounds: Grounds, call: ToolCall) -> None:
    grounds.asked.append(call.args)
    if call.write:  # What it asked for is a fact, even if no reply came.
        grounds.context.add(call.args)
        grounds.written.add(call.args)
    if call.outcome in ("result", "protocol_error") and not _launders(grounds, call):
        grounds.results.add(call.result)
        data = call.result.get("data", call.result) if isinstance(call.result, dict) else call.result
        grounds.has_data = grounds.has_data or (call.ok and any(leaf != "" for leaf in leaves(data)))


def _launders(grounds: Grounds, call: ToolCall) -> bool:
    """Whether it is a calculator, and a number that went into it came from nowhere."""
    if not _CALCULATOR.search(call.tool):
        return False
    text = normalise(json.dumps(call.args, ensure_ascii=False))
    numbers = re.findall(r"[0-9]{1,24}(?:\.[0-9]{1,24})?", re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))

    def is_known(size: float) -> bool:
        # 0.072 and 1.072 stand for 7.2%, and 164233 for 164,233억.
        sizes = (size, size * 100, abs(size - 1) * 100, *(size * scale for scale in SCALES))
        sources = (grounds.results, grounds.context, grounds.users)
        return size in _CONSTANTS or any(s.between(x * 0.9999, x * 1.0001) for x in sizes for s in sources)

    dated = re.search(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text)
    return not dated and not all(is_known(float(number)) for number in numbers[:MAX_EXAMINED])


def _has_figure(answer: str) -> bool:
    return has_digit(in_digits(answer, only_sure=True))


def _objections(grounds: Grounds, answer: str) -> list[Objection] | None:
    if not _has_figure(answer):
        return None
    if is_foreign(plain := normalise(answer)):
        return [FOREIGN]
    objections = [*misfits(figures := Figures(grounds, plain))]
    terms_of: dict[float, list[int]] = {}
    for each in written_sums(text := figures.wording.text):
        if each.right:
            terms_of[each.result.size] = [term.start for term in each.terms]
        elif each.whole:
            working = (
                f"{text[each.terms[0].start : each.terms[-1].end]} comes to {plain_number(abs(each.value))}"
            )
            objections.append(Objection(each.result.written, f"{working}, not {each.result.written}"))
    for at, figure in enumerate([*figures.unsupported.values()]):
        if figure.size in terms_of:
            follows, proof = figures.unsupported.keys().isdisjoint(terms_of[figure.size]), None
        else:
            follows, proof = _examine(figures, figure) if at < MAX_EXAMINED else (False, None)
        if follows:
            del figures.unsupported[figure.start]
            grounds.context.add(figure.written)
        else:
            doubt = "is not in the tool results, and may be worked out from them"
            objections.append(Objection(figure.written, f"{figure.written} {proof or doubt}", bool(proof)))
            grounds.doubted.update(() if proof else (figure.size,))
    grounds.said += figures.values.values()
    # A table's cell is quoted as it stands, without the unit that was lent to it.
    found = [
        o if o.quote in plain else o._replace(quote=re.split(r"[^0-9,.]", o.quote)[0]) for o in objections
    ]
    return found if found or figures.judged else None


def _examine(figures: Figures, figure: Quantity) -> tuple[bool, str | None]:
    """Whether it follows from the evidence; and if not, any proof that it is wrong."""
    chance, wording = figures.derivation(figure), figures.wording
    # A difference has no direction of its own, so it cannot bear out a rise or a fall.
    directed = figure.sign and figure.unit not in ("percent", "times")
    announced = wording.is_worked_out(figure) or figure.sign
    if proof := disproof(figures, figure, chance):
        return False, proof
    sound = chance is not None and chance < BY_CHANCE and not (directed or wording.metric(figure))
    # Arithmetic does not bear out what is given as a field that a tool has, such as `net_income`.
    words = words_of(wording.captions(figure)[0])
    named = any(len(field := words_of(key)) > 1 and field <= words for key in figures.fields)
    return bool(sound and announced and not named and not figures.opposite(figure)), None
