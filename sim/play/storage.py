"""The checkpointer and the store that an agent is given. Each acts on the episode that calls it."""

from array import array
from collections.abc import Iterable
from itertools import count
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import BaseStore, Op, Result

from sim.play.session import AgentInstance, caller

_KEYS = "keys of Live.saved"
_fresh_keys = count()


class EpisodeSaver(InMemorySaver):
    """Has no tables of its own, and uses the episode's."""

    def __init__(self, home: AgentInstance) -> None:
        BaseCheckpointSaver.__init__(self, serde=_EachMessageOnce(home))
        self._home = home

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # `copy` asks before `_home` is set
            raise AttributeError(name)
        (instance := caller(self._home)).hold()
        return getattr(instance.session.checkpointer, name)


class _EachMessageOnce(JsonPlusSerializer):
    """Every checkpoint holds the whole conversation, which would take memory by the square of its length."""

    def __init__(self, home: AgentInstance) -> None:
        super().__init__()
        self._home = home

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        if (
            type(obj) is not list
            or not obj
            or not all(issubclass(kind, BaseMessage) for kind in set(map(type, obj)))
        ):
            return super().dumps_typed(obj)
        session, keys = caller(self._home).session, array("Q")
        for message in obj:
            key, copy = session.last_saved.get(message.id, (0, None))
            if not _unchanged(message, copy):
                key, saved = next(_fresh_keys), super().dumps_typed(message)
                session.saved[key], session.last_saved[message.id] = saved, (key, super().loads_typed(saved))
            keys.append(key)
        return _KEYS, keys.tobytes()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        load = super().loads_typed
        if data[0] != _KEYS:
            return load(data)
        saved = caller(self._home).session.saved
        return [load(saved[key]) for key in array("Q", data[1])]


def _unchanged(message: BaseMessage, copy: Any) -> bool:
    """An agent may edit a message in place."""
    try:
        same_kind = type(message) is type(copy)
        return same_kind and vars(message) == vars(copy) and message.model_extra == copy.model_extra
    except ValueError:  # an array in an artifact will not say whether it is equal
        return False


class EpisodeStore(BaseStore):
    def __init__(self, home: AgentInstance) -> None:
        self._home = home

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        (instance := caller(self._home)).hold()
        return instance.session.store.batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return self.batch(ops)
