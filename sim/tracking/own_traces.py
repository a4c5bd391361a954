"""Reads the tool calls of a deployed agent that has its own MCP server from the traces that it logs."""

import time

from mlflow.entities import Trace

from mock_mcp.events import ToolCall
from sim.checks.verdict import judge
from sim.episode.files import load_episode
from sim.episode.record import AnyEvent, Episode, Exchange, ModelCall, Stop
from sim.episode.traces.read import case_texts, episode_of, expected_calls
from sim.runs.folder import Run
from sim.scenario.model import TurnExpect
from sim.tracking.store import Store, connect

PATIENCE = 30
"""Seconds to wait for one more trace, as an application logs them in the background."""
CLOCK_SKEW = 300


class OwnTraces:
    """Made before the run, so that no trace of an earlier one is taken for this one's."""

    def __init__(self, experiment: str) -> None:
        self._recent = f"timestamp_ms >= {int(time.time() - CLOCK_SKEW) * 1000}"
        self._new: list[tuple[Trace, str, str]] = []
        with connect(create=False) as store:
            self._experiment = store.experiment(experiment)
            self._seen = {trace.info.trace_id for trace in store.search(self._experiment, self._recent)}

    def __call__(self, run: Run) -> None:
        """Puts each answer's tool calls and tokens into its episode, and judges that again."""
        with connect(create=False) as store:
            deadline = time.monotonic() + PATIENCE
            for at, outcome in enumerate(run.outcomes):
                episode = load_episode(outcome.path)
                if episode.of(ToolCall) or (episode.stop and not episode.unconnected):
                    continue
                traces = []
                for exchange in episode.exchanges():
                    while not (trace := self._take(exchange)) and time.monotonic() < deadline:
                        time.sleep(0 if self._fetch(store) else 0.5)
                    if trace:
                        traces.append(trace)
                        deadline = time.monotonic() + PATIENCE
                self._enter(episode, traces)
                run.replace(at, judge(episode))

    def _fetch(self, store: Store) -> bool:
        known = len(self._seen)
        for info in (trace.info for trace in store.search(self._experiment, self._recent)):
            due = info.trace_id not in self._seen and info.state != "IN_PROGRESS"
            if due and (trace := store.fetch(info.trace_id)) and trace.data.spans:
                self._seen.add(info.trace_id)
                self._new.append((trace, *case_texts(trace)))
        return len(self._seen) > known

    def _take(self, exchange: Exchange) -> Trace | None:
        for at, (_, question, answer) in enumerate(self._new):
            if (question.strip(), answer.strip()) == (
                exchange.user.text.strip(),
                (exchange.answer or "").strip(),
            ):
                return self._new.pop(at)[0]
        return None

    def _enter(self, episode: Episode, traces: list[Trace]) -> None:
        exchanges = episode.exchanges()
        episode.unconnected, episode.stop = len(traces) < len(exchanges), None
        if episode.unconnected:
            reason = f'no trace in "{self._experiment.name}" has this question and answer in its root span'
            episode.stop = Stop(by="harness", reason=f"{reason}, so the agent's tool calls are unknown")
            return
        for exchange, trace in reversed(list(zip(exchanges, traces, strict=True))):
            turn = episode.scenario.turn(exchange.user.turn)
            models = [] if exchange.of(ModelCall) else episode_of(trace).of(ModelCall)
            found: list[AnyEvent] = [*models, *expected_calls(trace, turn.expect if turn else TurnExpect())]
            after = slice(exchange.start + 1, exchange.start + 1)
            episode.events[after] = [event.model_copy(update={"turn": exchange.user.turn}) for event in found]
            episode.times[after] = [episode.times[exchange.start]] * len(found)
        for number, call in enumerate(episode.of(ToolCall), 1):
            call.call = number
        for model in episode.of(ModelCall):
            model.model = model.model or "as traced"
