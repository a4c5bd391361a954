"""A Score as MLflow's Feedback."""

from mlflow.entities import AssessmentError, AssessmentSource, Feedback

from sim.checks.score import Score

SOURCE = "episode-sim"


def feedback_of(score: Score) -> Feedback:
    source = (
        AssessmentSource("CODE", SOURCE) if score.by == "code" else AssessmentSource("LLM_JUDGE", score.by)
    )
    if score.status == "error":
        return Feedback(score.name, error=AssessmentError("SCORER_ERROR", score.reason), source=source)
    axes = {axis: str(points) for axis, points in score.axes.items()}
    return Feedback(
        score.name,
        score.status == "pass",
        source=source,
        rationale=score.reason or None,
        metadata=axes or None,
    )


def figure(name: str, value: float) -> Feedback:
    return Feedback(name, value, source=AssessmentSource("CODE", SOURCE))
