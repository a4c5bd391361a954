"""Where runs are logged. It imports nothing of MLflow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from sim.runs.folder import RUNS


class Unavailable(OSError):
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


def exists() -> bool:
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or local_store().exists()


def on_databricks() -> bool:
    return tracking_uri().startswith("databricks")


def experiment_name() -> str:
    """On Databricks, a name is an absolute path in the workspace."""
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "episode-sim"
    return f"/Shared/{name}" if on_databricks() and not name.startswith("/") else name


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + re.sub(r"[%?]", lambda found: quote(found[0]), path.resolve().as_posix())
