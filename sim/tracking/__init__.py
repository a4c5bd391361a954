"""Logs runs to MLflow, and scores the traces that are already there. MLflow is imported at the first use."""

from typing import TYPE_CHECKING, Literal

import sim.episode.traces  # noqa: F401
from sim.tracking.place import Logged, Unavailable, tracking_uri

if TYPE_CHECKING:
    from sim.runs.folder import Run

__all__ = ["Logged", "Mode", "Unavailable", "log_run", "tracking_uri"]

Mode = Literal["auto", "all", "off"]


def log_run(run: "Run", mode: Mode = "auto") -> Logged | None:
    """Logs the run's metrics, and its episodes as traces: `all`, or with `auto` up to 100, failures first.

    Logging a run again adds only what is missing. Raises Unavailable if MLflow is down.
    """
    if mode == "off":
        return None
    from sim.tracking.runs import log

    return log(run, everything=mode == "all")
