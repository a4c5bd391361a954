"""A user whom a language model plays, from a goal, a manner and facts that it tells only when asked."""

import re

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from mock_mcp.errors import describe
from sim.episode.record import Answer, Stop, UserMessage
from sim.models.port import ModelPort
from sim.play.session import Session
from sim.play.user import REPEATS, Line, asks
from sim.scenario.model import Persona
from sim.text.reasoning import without_reasoning

END = "[END]"
ASKS = 3
"""How often a model that returns no text is asked."""
_AGAIN = f"(You wrote nothing. Write your next message, or only {END} if you are done.)"
_OPENING = "(The conversation is open. Write your first message.)"
_PROMPT = """You are a customer writing to a company's assistant. Never act as the assistant.

Your goal: {goal}
Your manner: {persona}
What you know. Tell each of these only when the assistant asks for it, and make up nothing else:
{facts}

Write one short message at a time, in the language of your goal. Answer the assistant's questions.
When the assistant has finished your request, or has said that it cannot, write only {end}."""


class ModelUser:
    def __init__(self, persona: Persona, model: BaseChatModel, session: Session, port: ModelPort) -> None:
        self.persona, self.model, self.session, self.port = persona, model, session, port
        self.slip: str | None = None
        """How it ended the conversation badly, so that a missed goal is not the agent's doing."""
        self._spoken, self._ended = 0, False

    async def next_line(self) -> Line | None:
        messages = self._messages()
        if not self._ended:
            if self._spoken == self.persona.max_turns:
                return None
            if text := await self._write(messages):
                self._spoken += 1
                return Line(max(self.session.log.turn, len(self.session.scenario.turns)) + 1, text, [])
        if not self.session.log.turn:
            self._fail("left without saying anything")
        elif not self._ended:
            self.slip = f"the simulated user wrote an empty message {ASKS} times in a row"
        elif asks(messages[-1].text):
            self.slip = "the simulated user left without answering the agent's question"
        return None

    async def _write(self, messages: list[BaseMessage]) -> str:
        for again in range(ASKS):
            reply = await self._ask([*messages, HumanMessage(_AGAIN)] if again else messages)
            # "Yes, go ahead. [END]" still has to reach the agent.
            text, ends = re.subn(re.escape(END), "", reply, flags=re.IGNORECASE)
            self._ended = ends > 0
            if self._ended or text.strip():
                break
        return text.strip()

    async def _ask(self, messages: list[BaseMessage]) -> str:
        self.session.steps.clear()
        self.port.role = "user"
        try:
            return without_reasoning(str((await self.model.ainvoke(messages)).text))
        except Exception as error:
            self._fail(f"failed: {describe(error)}")
            return END
        finally:
            self.port.role = "agent"

    def _messages(self) -> list[BaseMessage]:
        """The conversation from the user's side: it sees answers only, never tool calls."""
        persona = self.persona
        facts = "\n".join(f"- {fact}" for fact in persona.facts) or "- nothing more"
        prompt = _PROMPT.format(goal=persona.goal, persona=persona.persona or "plain", facts=facts, end=END)
        messages: list[BaseMessage] = [SystemMessage(prompt), HumanMessage(_OPENING)]
        for said in (said for said in self.session.scenario.history if not said.call):
            messages.append((AIMessage if said.role == "user" else HumanMessage)(said.text))
        for event in self.session.log.events:
            if isinstance(event, UserMessage) and event.fault not in REPEATS:
                messages.append(AIMessage(event.text))
            elif isinstance(event, Answer):
                messages.append(HumanMessage(event.text or "(no answer)"))
        return messages

    def _fail(self, problem: str) -> None:
        self.session.halt(Stop(by="user", reason=f"the simulated user {problem}"))
