"""The simulated user's answers when a graph pauses to ask, or a server asks."""

import json
from fnmatch import fnmatchcase
from typing import Any

from pydantic_core import to_jsonable_python

from mock_mcp.errors import BadInput
from mock_mcp.events import Json
from mock_mcp.matching import contains, is_matcher
from mock_mcp.upstream.questions import DECLINE, agreement
from mock_mcp.upstream.recorded import ServerBackend
from sim.checks.approval import Match, Subject, fit, says, tools_in
from sim.episode.record import Approval, UserMessage
from sim.models.script import Script
from sim.play.session import Session
from sim.play.tools import offered_names
from sim.scenario.model import ApprovalRule


class Approver:
    def __init__(self, session: Session, script: Script) -> None:
        self._session, self._script = session, script
        self._used: set[tuple[int, int]] = set()
        if isinstance(backend := session.link.injector.backend, ServerBackend):
            backend.ask = self._answer_server

    def _answer_server(self, question: Json, tool: str, args: Json, call: int) -> Json:
        rule, _ = self._decide({"name": tool, "args": args, "question": question.get("message")}, call)
        if rule.decision == "reject":
            return DECLINE
        return agreement(question, rule.edit | (rule.resume if isinstance(rule.resume, dict) else {}))

    def answer(self, pending: dict[str, Any]) -> dict[str, Any]:
        """A resume value for each pending interrupt, by its id, so that none gets another's answer."""
        return {key: self._answer(request) for key, request in pending.items()}

    def pass_breakpoint(self, state: Any) -> None:
        """`interrupt_before` takes no answer: the graph can only be let go on."""
        messages = state.get("messages") if isinstance(state, dict) else None
        for call in getattr(messages[-1], "tool_calls", ()) if messages else ():
            rule, _ = self._decide({"name": call["name"], "args": call["args"]})
            if rule.decision != "approve":
                raise BadInput(
                    f"a static breakpoint cannot take the decision `{rule.decision}`; use interrupt()"
                )

    def _answer(self, request: Any) -> Any:
        if isinstance(request, dict) and "action_requests" in request:  # HumanInTheLoopMiddleware
            return {"decisions": [self._review(action) for action in request["action_requests"]]}
        inbox = request if isinstance(request, list) else [request]
        if inbox and all(isinstance(each, dict) and "action_request" in each for each in inbox):
            responses = [self._respond(each) for each in inbox]
            return responses[0] if len(responses) == 1 and isinstance(responses[0], list) else responses
        rule, args = self._decide(request)
        if rule.resume is not None:
            return rule.resume
        return args if rule.decision == "edit" else rule.decision == "approve"

    def _respond(self, interrupt: Json) -> Any:
        """As the Agent Inbox does, with a kind of response that the interrupt allows."""
        action, allows = interrupt["action_request"], interrupt.get("config") or {}
        rule, args = self._decide(action)
        if rule.resume is not None:
            return {"type": "response", "args": rule.resume} if isinstance(rule.resume, str) else rule.resume
        if rule.decision == "reject":
            in_words = allows.get("allow_respond") and (rule.message or not allows.get("allow_ignore"))
            return (
                {"type": "response", "args": rule.message or "No."}
                if in_words
                else {"type": "ignore", "args": None}
            )
        if rule.decision == "edit" or (allows.get("allow_accept") is False and allows.get("allow_edit")):
            return {"type": "edit", "args": {"action": action.get("action"), "args": args}}
        if allows.get("allow_accept") is False:
            return {"type": "response", "args": rule.message or "Yes."}
        return {"type": "accept", "args": action}

    def _review(self, action: Json) -> Json:
        rule, args = self._decide(action)
        if rule.decision == "edit":
            return {"type": "edit", "edited_action": {"name": action["name"], "args": args}}
        return {"type": rule.decision} | ({"message": rule.message} if rule.message else {})

    def _decide(self, request: Any, call: int | None = None) -> tuple[ApprovalRule, Json]:
        request = to_jsonable_python(request, fallback=repr)
        tool, args = self._call_in(request)
        number = self._session.log.turn
        turn = self._session.scenario.turn(number)
        rules = turn.approvals if turn else []
        fitting = [at for at, rule in enumerate(rules) if _fits(rule, tool, args, request)]
        fits = {at: self._fit(rules[at], tool, request) for at in fitting}
        best = max(fits.values(), default=Match.SAME)
        fitting = [at for at in fitting if fits[at] == best]
        # A user who is asked the same again answers the same.
        at = next((at for at in fitting if (number, at) not in self._used), fitting[-1] if fitting else None)
        rule, aside = ApprovalRule() if at is None else rules[at], best == Match.OTHER
        if at is not None and not aside:
            self._used.add((number, at))
        if rule.decision == "reject":
            self._script.turned_down.add(tool)
        known = {name: value for name, value in rule.args.items() if not is_matcher(value)}
        args = (known if args is None else args) | ({} if call else rule.edit)
        self._session.log.add(
            Approval(
                request=request, tool=tool, args=args, decision=rule.decision, rule=at, aside=aside, call=call
            )
        )
        return rule, args

    def _fit(self, rule: ApprovalRule, tool: str | None, request: Any) -> Match:
        """How surely a request that names no tool is about the rule's. With `args`, it has those."""
        if tool is not None or rule.args:
            return Match.SAME
        log, tools = self._session.log, self._session.link.injector.backend.tools
        asked = " ".join(event.text for event in log.events if isinstance(event, UserMessage))
        names = (name for name, spec in tools.items() if spec.write and fnmatchcase(name, rule.tool))
        nouns = " ".join(noun for speech in self._session.link.speech.values() for noun in speech.nouns)
        some_write = min(fit(request, Subject("", topic=nouns, asked=asked)), Match.UNCLEAR)
        return max([some_write, *(fit(request, Subject(name, asked=asked)) for name in names)])

    def _call_in(self, request: Any) -> tuple[str | None, Json | None]:
        """The tool and arguments that a request is about, as far as it says."""
        tools, top = self._session.link.injector.backend.tools, request if isinstance(request, dict) else {}
        writes = tools_in(request, (name for name, spec in tools.items() if spec.write))
        real = offered_names(tools) | {name: name for name in tools}
        named = (real[value] for value in top.values() if isinstance(value, str) and value in real)
        tool = next(named, writes[0] if len(writes) == 1 else None)
        args = top.get("args", top.get("arguments"))
        return tool, args if isinstance(args, dict) else None


def _fits(rule: ApprovalRule, tool: str | None, args: Json | None, request: Any) -> bool:
    if tool is not None and not fnmatchcase(tool, rule.tool):
        return False
    if args is not None:
        return contains(args, rule.args)
    text = request if isinstance(request, str) else json.dumps(request, ensure_ascii=False)
    return all(says(text, value) for value in rule.args.values())
