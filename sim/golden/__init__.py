"""Golden sets: cases kept in a spreadsheet or in SQL, graded as recorded or by running an agent.

result = grade(load_set("golden.xlsx").where(slice=["orders"]))
"""

from sim.golden.cases import GoldenCase, GoldenSet, Grade
from sim.golden.grading import grade
from sim.golden.load import load_set
from sim.golden.result import Result

__all__ = ["GoldenCase", "GoldenSet", "Grade", "Result", "grade", "load_set"]
