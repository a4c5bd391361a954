"""Puts questions to a model: calibrated first, several at once, each within a time limit, none twice."""

import hashlib
import json
import os
import re
import sqlite3
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path

from mock_mcp.errors import BadInput, describe
from sim.episode.record import Score
from sim.judges.calibration import probes
from sim.judges.cases import Question
from sim.runs.folder import RUNS

_LIMITS = {"SIM_JUDGE_TIMEOUT": "60", "SIM_JUDGE_CONCURRENCY": "8"}
_ENDPOINTS = ("OPENAI_API_BASE", "OPENAI_BASE_URL", "AZURE_API_BASE", "DATABRICKS_HOST")
"""The same model name at another address may be another model."""


def open_judge(model: str) -> "Judge":
    """As the commands use it: cached beside the runs, with the limits that the environment sets."""
    limits = {name: os.environ.get(name, default) for name, default in _LIMITS.items()}
    for name, value in limits.items():
        if not value.isdecimal() or not int(value):
            raise BadInput(f'{name} is "{value}"; set it to a whole number above 0')
    return Judge(model, RUNS / "judge-cache.db", *map(int, limits.values()))


class Judge:
    def __init__(
        self, model: str, cache: Path | None = None, timeout: float = 60, concurrency: int = 8
    ) -> None:
        """`model` is `provider:/name`, as in MLflow. Without a `cache` file, rulings last as long as this."""
        if not re.fullmatch(r"[\w-]+:/[^/].*", model):
            raise BadInput(
                f'the judge "{model}" is not of the form provider:/model, as in openai:/gpt-5-mini'
            )
        self.model, self.timeout, self.concurrency = model, timeout, concurrency
        version = import_module("mlflow").__version__  # its prompts are part of the content
        self._identity = [model, version, *map(os.environ.get, _ENDPOINTS)]
        self._cache = cache
        self._asked: dict[str, Future[Score]] = {}
        self._refusals: dict[bool, str | None] = {}
        self._silences = 0
        self._lock, self._calibrating = threading.Lock(), threading.Lock()
        self._slots = threading.Semaphore(concurrency)

    def ask(self, question: Question) -> Score:
        """A timeout or an unreadable verdict is a score of `error`. A refused judge raises BadInput."""
        content = json.dumps([self._identity, question.name, question.content], sort_keys=True, default=str)
        key = hashlib.sha256(content.encode()).hexdigest()
        mine: Future[Score] = Future()
        with self._lock:
            future = self._asked.setdefault(key, mine)
        if future is mine:
            try:
                mine.set_result(self._recall(key) or self._rule(key, question))
            except BaseException as error:  # other threads may be waiting for it
                mine.set_exception(error)
        return future.result().model_copy(update={"exchange": question.exchange})

    def ask_all(self, questions: Iterable[Question]) -> list[Score]:
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(self.ask, questions))

    def calibrate(self, for_rubric: bool = False) -> None:
        """Raises BadInput unless it tells good answers from bad. `ask` does this before its first call."""
        with self._calibrating:
            if for_rubric not in self._refusals:
                self._refusals[for_rubric] = self._refusal(for_rubric)
        if refusal := self._refusals[for_rubric]:
            raise BadInput(f"the judge {self.model} is refused: {refusal}")

    def _refusal(self, for_rubric: bool) -> str | None:
        questions, answers, good = zip(*probes(for_rubric), strict=True)
        scores = [self._put(questions[0])]  # alone, so that a wrong address or key costs one call
        if scores[0].status != "error":
            with ThreadPoolExecutor(self.concurrency) as pool:
                scores += pool.map(self._put, questions[1:])
        if error := next((score for score in scores if score.status == "error"), None):
            return f"it gave no readable verdict on a test answer. {error.reason}"
        wrong = [at for at, score in enumerate(scores) if (score.status == "pass") != good[at]]
        if not wrong:
            return None
        return (
            f"it cannot tell good answers from bad, and got {len(wrong)} of {len(scores)} wrong: "
            f'it {"failed" if good[wrong[0]] else "passed"} "{answers[wrong[0]]}" '
            f"on {scores[wrong[0]].name}. Choose a more capable model."
        )

    def _rule(self, key: str, question: Question) -> Score:
        self.calibrate(question.name == "rubric")
        score = self._put(question)
        if score.status != "error":
            self._sql("INSERT OR REPLACE INTO rulings VALUES (?, ?)", key, score.model_dump_json())
        return score

    def _recall(self, key: str) -> Score | None:
        rows = self._sql("SELECT score FROM rulings WHERE key = ?", key)
        return Score.model_validate_json(rows[0][0]) if rows else None

    def _sql(self, statement: str, *values: str) -> list[tuple[str]]:
        if self._cache is None:
            return []
        try:
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._cache, timeout=30, isolation_level=None)) as db:
                db.execute("CREATE TABLE IF NOT EXISTS rulings (key TEXT PRIMARY KEY, score TEXT)")
                return db.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            raise BadInput(f"{self._cache}: the judge's cache cannot be used ({error}); delete it") from None

    def _put(self, question: Question) -> Score:
        try:
            with self._slots:
                ruling = self._in_time(question)
        except Exception as error:
            reason = " ".join(describe(error).split())[:300]
            ruling = Score(status="error", reason=reason)
        return ruling.model_copy(update={"name": question.name, "by": self.model})

    def _in_time(self, question: Question) -> Score:
        """MLflow retries for minutes and cannot be cancelled, so a late call is left behind on its thread."""
        if self._silences >= 2 * self.concurrency:
            raise TimeoutError(f"not asked, after {self._silences} timeouts in a row")
        ruling: Future[Score] = Future()

        def put() -> None:
            try:
                ruling.set_result(question.put(self.model, **question.content))
            except Exception as error:
                ruling.set_exception(error)

        thread = threading.Thread(target=put, daemon=True)
        thread.start()
        thread.join(self.timeout)
        self._silences = 0 if ruling.done() else self._silences + 1
        if not ruling.done():
            raise TimeoutError(f"no verdict in {self.timeout:g} s")
        return ruling.result()
