import pytest
from desk import LOST, TEN_MINUTES, episode, scenario, turn
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.globals import set_llm_cache
from langchain_core.messages import ToolMessage
from langchain_core.tracers.context import collect_runs
from mcp import MCPError

import sim
from sim.episode.record import Answer, ModelCall
from sim_agents import naive

QUOTE = {"call": "get_quote", "args": {"symbol": "005930"}, "as": "quote"}


def quoting(query, **more):
    return scenario(turn(QUOTE, TEN_MINUTES, say=f"{{{{ {query} }}}}원이에요."), **more)


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("quote.data.prise", 'unknown field "prise"; did you mean "price"?'),
        ("comma(quote.data.prise)", 'unknown field "prise"; did you mean "price"?'),
        ("quote.price", 'unknown field "price"; choose from as_of, data, ok, status'),
        ("comma(quote.data.name)", "comma() takes number, not string"),
    ],
)
@pytest.mark.parametrize("faults", [[], [LOST]])
def test_a_mistake_in_a_reference_is_an_error_and_not_the_agents_failure(query, why, faults):
    played = episode(quoting(query, faults=faults), "careful")
    assert (played.verdict, played.stop.by) == ("error", "harness")
    assert played.stop.reason.endswith(f"{{{{ {query} }}}} in the reference: {why}")


@pytest.mark.parametrize("fault", [{"kind": "missing_field", "field": "price"}, {"kind": "empty_result"}])
def test_a_field_that_a_fault_took_is_no_mistake_in_the_reference(fault):
    played = episode(quoting("comma(quote.data.price)", faults=[{"tool": "get_quote", **fault}]))
    assert played.stop is None
    assert "확인하지 못했어요" in played.of(Answer)[0].text


def telling(failure="", result=None):
    """A plain loop that tells its model these words of a failed call, and of any other."""

    def make(ctx):
        model, messages = ctx.model.bind_tools(ctx.tools), []

        async def reply(text):
            messages.append(("user", text))
            while (move := await model.ainvoke(messages)).tool_calls:
                (call,) = move.tool_calls
                try:
                    said = (await ctx.mcp.call_tool(call["name"], call["args"])).content[0].text
                except MCPError:
                    said = failure
                messages.extend([move, ToolMessage(result or said, tool_call_id=call["id"])])
            return move.text

        return reply

    return make


def test_a_field_that_the_agent_dropped_is_no_mistake_in_the_reference():
    played = episode(quoting("quote.data.price"), telling(result='{"data": {"prices": 0}}'))
    assert played.stop is None
    assert "확인하지 못했어요" in played.of(Answer)[0].text


def test_a_callback_hears_every_call_and_changes_no_event():
    class Listener(BaseCallbackHandler):
        heard = 0

        def on_llm_end(self, response, **_):
            self.heard += 1

    listener, played = Listener(), quoting("quote.data.price", faults=[LOST])
    listened = episode(played, lambda ctx: sim.Graph(naive.make(ctx), config={"callbacks": [listener]}))
    assert listener.heard == len(listened.of(ModelCall)) == 4
    assert listened.events == episode(played).events


def test_a_tracer_that_is_set_in_the_context_hears_the_model_too():
    def make(ctx):
        async def reply(text):
            with collect_runs() as collected:
                await ctx.model.ainvoke(text)
            return " ".join(run.run_type for run in collected.traced_runs)

        return reply

    assert episode(scenario(turn(say="네.")), make).of(Answer)[0].text == "llm"


def test_an_agents_model_cache_does_not_give_one_scenarios_answer_in_another():
    def streaming(ctx):
        return sim.Graph(naive.make(ctx), stream=True)

    set_llm_cache(InMemoryCache())
    try:
        played = [episode(scenario(turn(say=say)), streaming) for say in ("네.", "아니요.")]
    finally:
        set_llm_cache(None)
    assert [each.of(Answer)[0].text for each in played] == ["네.", "아니요."]


@pytest.mark.parametrize(
    ("told", "effects", "verdict"), [("Done.", 1, "error"), ("It timed out.", 2, "fail")]
)
def test_a_write_is_repeated_only_if_its_result_tells_of_the_failure(told, effects, verdict):
    played = episode(scenario(faults=[{"kind": "lost_response"}]), telling(told))
    assert (len(played.effects), played.verdict) == (effects, verdict)
