"""The checkpointer and the store that an agent is given. Each acts on the episode that calls it."""

from array import array
from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from itertools import count
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import BaseStore, Op, Result

from sim.play.session import AgentInstance, caller

_KEYS = "keys of Session.saved"
_PLAIN = {str, int, float, bool, type(None)}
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
        if type(obj) is not list or not obj or not _are_messages(frozenset(map(type, obj))):
            return super().dumps_typed(obj)
        session, keys = caller(self._home).session, array("Q")
        for message in obj:
            key, before = session.last_saved.get(message.id, (0, None))
            now = type(message), message.__dict__, message.__pydantic_extra__
            try:
                unchanged = now == before  # an agent may edit a message in place
            except ValueError:  # an array in an artifact will not say whether it is equal
                unchanged = False
            if not unchanged:
                session.saved[key := next(_fresh_keys)] = super().dumps_typed(message)
                session.last_saved[message.id] = key, (now[0], _copied(now[1]), _copied(now[2]))
            keys.append(key)
        return _KEYS, keys.tobytes()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        load = super().loads_typed
        if data[0] != _KEYS:
            return load(data)
        saved = caller(self._home).session.saved
        return [load(saved[key]) for key in array("Q", data[1])]


@cache
def _are_messages(kinds: frozenset[type]) -> bool:
    return all(issubclass(kind, BaseMessage) for kind in kinds)


def _copied(value: Any) -> Any:
    """It shares texts and numbers, which then compare at once. What it cannot copy equals nothing."""
    if type(value) is dict:
        return {key: each if type(each) in _PLAIN else _copied(each) for key, each in value.items()}
    if type(value) is list:
        return [each if type(each) in _PLAIN else _copied(each) for each in value]
    try:
        return deepcopy(value)
    except Exception:
        return object()


class EpisodeStore(BaseStore):
    def __init__(self, home: AgentInstance) -> None:
        self._home = home

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        (instance := caller(self._home)).hold()
        return instance.session.store.batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return self.batch(ops)
