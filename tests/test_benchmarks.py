"""The bare stack borrows the scripted model, so a change to that can break `make bench`."""

import subprocess
import sys
from pathlib import Path

import pytest


def test_the_bare_stack_plays_its_workload():
    bare = Path(__file__).parents[1] / "benchmarks/w/bare.py"
    done = subprocess.run([sys.executable, bare, "1"], capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_so_does_the_stock_route_to_mlflow(tmp_path):
    stock = Path(__file__).parents[1] / "benchmarks/w/stock.py"
    done = subprocess.run(
        [sys.executable, stock, "1"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
