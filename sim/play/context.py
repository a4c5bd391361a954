"""What an agent's factory is given. It offers nothing of the scenario's faults or expectations."""

from collections.abc import Callable
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore
from mcp import Client

from mock_mcp.errors import BadInput
from sim.play.session import AgentInstance, Session, caller
from sim.play.storage import EpisodeSaver, EpisodeStore
from sim.play.tools import as_tools

F = TypeVar("F", bound=Callable[..., Any])


def compile_once(factory: F) -> F:
    """Marks a factory whose agent serves every episode of a run, which saves building it each time.

    The context's model, tools, checkpointer and store always act on the episode that calls them. The agent
    must keep nothing else between calls.
    """
    factory.compile_once = True  # type: ignore[attr-defined]
    return factory


class NeedsThread(BaseException):
    """A sync factory cannot go on while it blocks the event loop."""


class Context:
    def __init__(self, instance: AgentInstance, model: BaseChatModel) -> None:
        self.model = model
        """The chat model that `--model` names."""
        self.policy = instance.session.link.injector.backend.policy
        """The world's rules for an agent, to put in a system prompt."""
        self._home = instance
        self._listed: object = None
        self._building = True
        self._blocks_the_loop = False

    @property
    def tools(self) -> list[BaseTool]:
        """The world's tools. A timeout or a lost connection reaches the model as an error message."""
        (link := caller(self._home).session.link).connected.set()
        if (specs := link.injector.backend.tools) != self._listed:
            self._listed, self._tools = dict(specs), as_tools(specs, self._home)
        return self._tools

    @property
    def checkpointer(self) -> InMemorySaver:
        """It outlives a crash, as a database would."""
        return EpisodeSaver(self._home)

    @property
    def store(self) -> BaseStore:
        """Empty when the episode starts. It outlives a crash too."""
        return EpisodeStore(self._home)

    @property
    def mcp(self) -> Client:
        """The connected client. A timeout or a lost connection raises from it."""
        return self._episode("mcp").link.client

    @property
    def mcp_url(self) -> str:
        """The same episode over HTTP, for an agent that brings its own client."""
        if self._blocks_the_loop:  # which is what serves that address
            raise NeedsThread
        return self._episode("mcp_url").link.url()

    @property
    def model_url(self) -> str:
        """The episode's model over HTTP: the `base_url` for an OpenAI or Anthropic client."""
        return self._episode("model_url").model_url()

    @property
    def thread_id(self) -> str:
        return self._episode("thread_id").thread_id

    @property
    def message_id(self) -> str:
        """Of the user message being answered. It is the same each time that message is delivered."""
        return self._episode("message_id").message_id

    @property
    def history(self) -> list[BaseMessage]:
        """Pinned turns that came before the first. A graph is sent them; a plain function reads them here."""
        return self._episode("history").pinned()

    def _episode(self, name: str) -> Session:
        if self._home.shared and self._building:
            raise BadInput(f"ctx.{name} belongs to one episode; read it inside a node, or drop @compile_once")
        (instance := caller(self._home)).hold()
        return instance.session
