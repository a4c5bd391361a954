"""What the pytest plugin costs a suite that does not use it: python benchmarks/plugin_cost.py"""

import sys
import tempfile
from pathlib import Path

from measure import best

for tests in (1, 2000):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(tests)))
        pytest = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", folder]
        cpu = best(7, "cpu", without=pytest, with_it=[*pytest, "-p", "episode_sim"])
    print(f"{tests:>5} empty tests: {cpu['without']:.2f} CPU s without the plugin, {cpu['with_it']:.2f} with")
