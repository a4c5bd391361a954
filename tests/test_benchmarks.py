"""The bare stack borrows the scripted model, so a change to that can break `make bench`."""

import subprocess
import sys
from pathlib import Path


def test_the_bare_stack_plays_its_workload():
    bare = Path(__file__).parents[1] / "benchmarks/w/bare.py"
    done = subprocess.run([sys.executable, bare, "1"], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
