"""MLflow traces as episodes (`read`), and the spans that traces are made of.

Every package that uses MLflow imports this one first, since MLflow reads these settings as it loads.
"""

import os

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")  # or it fetches a price list from GitHub
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
