"""Imports what a run's reports will need while the command is only waiting for its workers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

FOR_REPORTS = ["scipy.special", "sim.report.html.run"]
FOR_MLFLOW = ["sim.tracking.runs", "mlflow.store.tracking.sqlalchemy_store"]


@contextmanager
def preloading(modules: list[str]) -> Iterator[None]:
    """Import nothing large inside it: two threads that enter one circular package can get it half loaded."""
    thread = ThreadPoolExecutor(1)
    for module in modules:
        thread.submit(import_module, module)  # an import that fails here fails again where it is needed
    try:
        yield
    finally:
        thread.shutdown(cancel_futures=True)
