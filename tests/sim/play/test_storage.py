import numpy
import pytest
from desk import episode, scenario, turn
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from sim.play.session import INSTANCE

EDITS = {
    "text": lambda message: setattr(message, "content", message.content + "!"),
    "nested value": lambda message: message.additional_kwargs.setdefault("seen", []).append(1),
    "extra field": lambda message: setattr(message, "note", getattr(message, "note", "") + "x"),
    "array": lambda message: message.additional_kwargs.update(vector=numpy.arange(3)),
    "nothing": lambda message: None,
}


def histories(edit, saver):
    """Every checkpoint of an agent that edits its first message in place, on each of three turns."""
    seen = []

    def make(ctx):
        def step(state):
            edit(state["messages"][0])
            return {"messages": [AIMessage("네.")]}

        builder = StateGraph(MessagesState).add_node("step", step).add_edge(START, "step")
        graph = builder.compile(checkpointer=saver or ctx.checkpointer)
        config = {"configurable": {"thread_id": "own"}}

        def reply(text):
            graph.invoke({"messages": [HumanMessage(text)]}, config, durability="sync")
            states = [state.values["messages"] for state in graph.get_state_history(config)]
            seen[:] = [[repr(m.model_dump(exclude={"id"})) for m in state] for state in states]
            return "네."

        return reply

    assert episode(scenario(turn(), turn(), turn()), make).stop is None
    return seen


@pytest.mark.parametrize("edit", EDITS)
def test_the_checkpointer_keeps_what_langgraphs_own_would(edit):
    ours = histories(EDITS[edit], None)
    assert len(ours) == 9
    assert ours == histories(EDITS[edit], InMemorySaver())


def test_a_long_message_is_kept_once_however_many_checkpoints_hold_it():
    from sim_agents import naive

    lives = []

    def make(ctx):
        lives.append(INSTANCE.get().session)
        return naive.make(ctx)

    episode(scenario(turn(say="네" * 100_000), *[turn()] * 10), make)
    kept = [*lives[0].checkpointer.blobs.values(), *lives[0].saved.values()]
    assert 300_000 < sum(len(content) for _, content in kept) < 400_000
