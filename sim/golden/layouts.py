"""The columns of each kind of table."""

from sim.golden.tables import Layout

SIDES = ("baseline", "candidate")
RECORDED = tuple(
    f"{side}_{part}" for side in SIDES for part in ("response", "tools", "tokens", "rubric_score")
)
LABELS = ("version", "product_class", "slice", "requires_non_pii")
"""What a set is filtered and broken down by."""
REFERENCE = "scripted_reference"
"""Not plain `reference`, which many sheets already have for a source or a model answer."""
KEYWORDS = ("must_include_all", "must_include_any", "must_not_include")

HYBRID = Layout(
    "hybrid cases",
    ("case_id", "match_mode", "user_input"),
    (
        *("session_id", "turn_index", "prior_turns_context", "expected_tools", "expected_intent"),
        *("hf_dataset", "hf_row", REFERENCE, *KEYWORDS, *LABELS, *RECORDED),
    ),
)
STAGE = Layout(
    "stage cases",
    ("version", "question_id", "question"),
    (
        *("turn_no", "expected_facts", "expected_response", "expected_tool_calls", "no_tool_call"),
        *("guidelines", REFERENCE, *KEYWORDS, *LABELS[1:]),
    ),
)
RULES = Layout("rules", ("version", "rule"))
RUBRIC = Layout(
    "rubric criteria",
    ("axis", "0", "1", "2"),
    ("3", "4", "5"),
    aliases=dict.fromkeys(["axes", "criterion", "criteria", "dimension", "축", "항목", "기준"], "axis")
    | dict.fromkeys(["평가 축", "평가 항목", "평가 기준", "채점 항목", "채점 기준"], "axis")
    | {
        form.format(n): str(n)
        for n in range(6)
        for form in ("score {}", "{} points", "{} point", "{} pts", "{}점")
    },
    least=3,
    annotated=True,
    title="rubric|루브릭|(평가|채점).?기준",
)
PLANS = Layout(
    "plans",
    ("case_id", "request", "expected_plan"),
    ("session_id", "turn_index", "context", "tools", "prediction"),
)
ALL = (HYBRID, STAGE, RULES, RUBRIC, PLANS)
