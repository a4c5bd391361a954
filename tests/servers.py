"""Starts `sim serve`, `sim proxy` and the notes server as a user would, and ends them."""

import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SIM = [sys.executable, "-m", "sim"]
NOTES = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]
RAW = [sys.executable, str(Path(__file__).with_name("raw_server.py"))]
SPEC = [sys.executable, str(Path(__file__).with_name("spec_server.py"))]


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def listening(*arguments, **options):
    """A `sim` command that serves HTTP, and its URL."""
    with running([*SIM, *arguments, "--port", 0], stdout=subprocess.PIPE, **options) as process:
        yield process, re.search(r"http://\S+", process.stdout.readline())[0]


@contextmanager
def notes_over_http(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running([*NOTES, folder, port]):
        assert eventually(lambda: _accepts(port))
        yield f"http://127.0.0.1:{port}/mcp"


@contextmanager
def spec_over_http():
    with running([*SPEC, "http"], stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return holds()


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def saved(path, kind):
    return [event for event in map(json.loads, path.read_text().splitlines()) if event["kind"] == kind]
