from typing import Annotated

import typer


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on loopback.")] = 5000,
) -> None:
    """Open the logged runs in MLflow's UI.

    Example: sim ui --port 5001
    """
    import os
    import socket
    import sys

    from mock_mcp.errors import BadInput
    from sim.episode.keys import safe_text
    from sim.tracking.place import exists, local_store, tracking_uri

    uri = tracking_uri()
    if uri.startswith(("http:", "https:", "databricks")):
        typer.echo(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {safe_text(uri)}")
        return
    if not exists():
        raise BadInput(f"{local_store()}: nothing has been logged here; start with `sim run TIMER-001`")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise BadInput(f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port") from None
    typer.echo(f"MLflow will be at http://127.0.0.1:{port} in a few seconds. Ctrl-C stops it.")
    # Left to itself, the server starts four workers and a job runner, each of which loads all of MLflow.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    os.environ["MLFLOW_BACKEND_STORE_URI"] = uri
    options = ["--host=127.0.0.1", f"--port={port}", "--workers=1", "--uvicorn-opts=--log-level=warning"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])
