"""python peer_inspect.py EPISODES: workload W on Inspect AI, with its default settings."""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import store
from workload import TURNS, move, serve


def model(messages, *_):
    step = move(sum(message.role == "assistant" for message in messages))
    output = (
        ModelOutput.from_content("w", step)
        if isinstance(step, str)
        else ModelOutput.for_tool_call("w", *step)
    )
    output.usage = ModelUsage()  # or it would download a tokenizer to count with
    return output


@tool
def get_quote():
    async def execute(symbol: str):
        """A quote.

        Args:
            symbol: The ticker.
        """
        return json.dumps(serve([], "get_quote", {"symbol": symbol}))

    return execute


@tool
def create_timer():
    async def execute(duration_seconds: int):
        """Sets a timer.

        Args:
            duration_seconds: Its length.
        """
        return json.dumps(
            serve(store().get("timers", []), "create_timer", {"duration_seconds": duration_seconds})
        )

    return execute


@solver
def conversation():
    async def solve(state, generate):
        for text, *_ in TURNS[1:]:
            state = await generate(state)
            state.messages.append(ChatMessageUser(content=text))
        return await generate(state)

    return solve


@scorer(metrics=[accuracy()])
def three_timers():
    async def score(state, target):
        return Score(value=len(state.store.get("timers")) == 3)

    return score


samples = [Sample(TURNS[0][0], id=at + 1) for at in range(int(sys.argv[1]))]
task = Task(samples, solver=[use_tools(get_quote(), create_timer()), conversation()], scorer=three_timers())
(log,) = eval(task, model=get_model("mockllm/w", custom_outputs=model))
assert log.results.scores[0].metrics["accuracy"].value == 1
