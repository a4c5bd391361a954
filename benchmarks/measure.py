"""Runs a command in a folder of its own, and measures it with the processes that it starts."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SIM = [Path(sys.executable).with_name("sim")]

# As an installed package is. Under PYTHONDONTWRITEBYTECODE, each command would compile our edits again.
for _package in ("sim", "mock_mcp", "agents"):
    compileall.compile_dir(Path(__file__).parents[1] / _package, quiet=1)


@dataclass
class Measured:
    wall: float
    cpu: float
    first_output: float
    peak_mb: float
    """Of the largest single process."""


def measure(*command, cwd=None, statuses=(0,)):
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd or scratch, stdout=subprocess.PIPE, stderr=errors
        )
        with process.stdout:
            output = process.stdout.read(1)
            first = time.perf_counter() - start
            output += process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{(output + errors.read()).decode()[-3000:]}")
    return Measured(wall, usage.ru_utime + usage.ru_stime, first, usage.ru_maxrss / 1024)


def best(repeats, field, statuses=(0,), **commands):
    """The least of each command's repeats. They take turns, so that a busy spell hits all alike."""
    rounds = [
        {name: getattr(measure(*command, statuses=statuses), field) for name, command in commands.items()}
        for _ in range(repeats)
    ]
    return {name: min(round[name] for round in rounds) for name in commands}
