"""Language-model judges, for what code cannot decide. MLflow is imported when a `Judge` is made.

judge = open_judge("openai:/MODEL")
judge.ask(rubric(Case(question="…", answer="…", intent="…")))    # one Score
judge.ask_all([same_meaning(request, expected, actual), …])      # at once, in order
judge.ask_all(stage_questions(cases_of(episode)))                # every stage judge that applies
"""

import sim.episode.traces  # noqa: F401
from sim.judges.cases import Case, Question, cases_of
from sim.judges.judge import Judge, open_judge
from sim.judges.prompts import RUBRIC, rubric, rubric_prompt, same_meaning
from sim.judges.stages import RULES, stage_questions

__all__ = [
    "RUBRIC",
    "RULES",
    "Case",
    "Judge",
    "Question",
    "cases_of",
    "open_judge",
    "rubric",
    "rubric_prompt",
    "same_meaning",
    "stage_questions",
]
