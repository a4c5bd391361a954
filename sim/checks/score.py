"""What a stage scorer says of one answer, or of one conversation."""

from typing import Literal

from pydantic import Field

from sim.episode.record import Plain


class Score(Plain):
    name: str
    status: Literal["pass", "fail", "error"]
    """An `error` is the scorer's own failure, such as a judge's timeout."""
    reason: str = ""
    by: str = "code"
    """`code`, or the judge's model."""
    exchange: int | None = None
    """Its position in `Episode.exchanges()`. None for the conversation as a whole."""
    axes: dict[str, int] = Field(default_factory=dict)
    """For the rubric: the points on each axis."""

    @property
    def points(self) -> int | None:
        """The rubric's total."""
        return sum(self.axes.values()) if self.axes else None
