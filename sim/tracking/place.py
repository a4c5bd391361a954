"""Where runs are logged. It imports nothing of MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sim.runs.folder import RUNS


class Unavailable(Exception):
    """MLflow could not be reached, or refused what it was sent."""


@dataclass(frozen=True)
class Logged:
    uri: str
    experiment: str
    run_id: str
    episodes: int
    left_out: int


def local_store() -> Path:
    return RUNS / "mlflow.db"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(local_store())


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "episode-sim"


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + re.sub(r"[%?]", lambda found: quote(found[0]), path.resolve().as_posix())
