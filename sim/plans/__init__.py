"""Fixed-prompt plans: given this context, was the next decision right? No tool runs for a prediction.

cases, notes = table_cases("plans.csv")
folder = predict(cases, "openai:MODEL", notes=notes)
report = grade(load_predictions(folder), "structure")
"""

from sim.plans.cases import PlanCase, scenario_cases, table_cases
from sim.plans.grade import PlanReport, grade
from sim.plans.predict import Prediction, load_predictions, predict

__all__ = [
    "PlanCase",
    "PlanReport",
    "Prediction",
    "grade",
    "load_predictions",
    "predict",
    "scenario_cases",
    "table_cases",
]
