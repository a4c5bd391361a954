"""What the pytest plugin costs a suite that does not use it: python benchmarks/plugin_cost.py"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 7


def cpu_ms(folder, plugin):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (usage.ru_utime + usage.ru_stime)

    before = used()
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", *plugin]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return used() - before


for tests in (1, 2000):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(tests)))
        pairs = [(cpu_ms(folder, []), cpu_ms(folder, ["-p", "episode_sim"])) for _ in range(ROUNDS)]
    without, with_it = map(min, zip(*pairs, strict=True))
    print(f"{tests:>5} empty tests: {without:,.0f} ms of CPU without the plugin, {with_it:,.0f} ms with it")
