"""Measures workload W beside its bare stack and the peers: python benchmarks/run.py [PART...]

The peers are installed into environments of their own under .venv/peers, on this same interpreter.
"""

import platform
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from inputs import conversation
from measure import SIM, best, measure

import sim

HERE = Path(__file__).resolve().parent / "w"
PEERS = {"inspect": ["inspect-ai==0.3.299"], "chaos": ["agent-chaos==0.1.3", "anthropic==2.25.0"]}
FEW = 10
"""A run of this many episodes is subtracted, which leaves start-up out. More than a tenth would add noise."""


def ours(*options, mlflow="off"):
    agent = [] if "--agent" in options else ["--agent", "naive"]
    return lambda k: [*SIM, "run", HERE / "W.yaml", "-k", k, "--mlflow", mlflow, *agent, *options]


def script(name, python=sys.executable):
    return lambda k: [python, HERE / f"{name}.py", k]


def peer(name):
    home = Path(sys.prefix) / "peers" / name
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *PEERS[name]], check=True)
        (home / "ready").touch()
    return script(f"peer_{name}", home / "bin/python")


def per_episode(episodes, field="cpu", **commands):
    least = min(FEW, episodes // 10)
    few = best(2, field, **{name: command(least) for name, command in commands.items()})
    many = best(1, field, **{name: command(episodes) for name, command in commands.items()})
    costs = {name: 1000 * (many[name] - few[name]) / (episodes - least) for name in commands}
    print(
        f"  {field} ms an episode, of {episodes:,}:",
        ", ".join(f"{n} {cost:.2f}" for n, cost in costs.items()),
    )
    return costs


def ratio(what, value, target, at_least=False):
    sign, met = ("≥", value >= target) if at_least else ("≤", value <= target)
    print(f"{what:<58} {value:6.2f}   target {sign} {target:.2f}   {'met' if met else 'MISSED'}")


def cpu():
    plain = ours("--agent", f"{HERE}/plain.py:make")
    chaos = {"chaos": peer("chaos")} if sys.version_info >= (3, 12) else {}
    cost = per_episode(2000, naive=ours(), bare=script("bare"), plain=plain, inspect=peer("inspect"), **chaos)
    ratio("naive / its bare stack", cost["naive"] / cost["bare"], 1.35)
    ratio("naive / Inspect AI", cost["naive"] / cost["inspect"], 1 / 3)
    ratio("plain loop / Inspect AI", cost["plain"] / cost["inspect"], 1 / 10)
    if chaos:
        ratio("plain loop / agent-chaos", cost["plain"] / cost["chaos"], 1)
    else:
        print("agent-chaos was left out: it needs Python 3.12")


def long():
    """Each model call is sent the whole history, so no agent's cost is linear in its turns."""
    with tempfile.TemporaryDirectory() as folder:
        for turns, episodes in ((10, 110), (100, 20)):
            run = [
                *SIM,
                "run",
                conversation(Path(folder), turns),
                "--agent",
                "naive",
                "--mlflow",
                "off",
                "-k",
            ]
            cost = per_episode(
                episodes,
                naive=lambda k, run=run: [*run, k],
                bare=lambda k, turns=turns: [*script("bare")(k), turns],
            )
            ratio(f"naive / its bare stack, {turns} turns", cost["naive"] / cost["bare"], 1.35)


def mlflow():
    cost = per_episode(100, logged=ours(mlflow="all"), stock=script("stock"))
    ratio("scored and logged to MLflow / the stock route", cost["logged"] / cost["stock"], 0.2)


@contextmanager
def slow_model(seconds=0.5):
    with subprocess.Popen(
        [sys.executable, HERE / "slow_model.py", str(seconds)], stdout=subprocess.PIPE, text=True
    ) as model:
        try:
            yield f"openai:w@http://127.0.0.1:{model.stdout.readline().strip()}/v1"
        finally:
            model.kill()


def search():
    with slow_model() as address, tempfile.TemporaryDirectory() as out:
        options = ["--agent", "naive", "--model", address, "--concurrency", "32", "--out", out]
        whole = measure(*SIM, "explore", HERE / "W.yaml", *options, statuses=(1,)).wall
    ratio("the search of W, 32 at once / one reply of a 500 ms model", whole / 0.5, 42)


def search_calls():
    with tempfile.TemporaryDirectory() as out:
        made = sim.explore_faults(HERE / "W.yaml", agent="naive", depth=2, out=f"{out}/shared")
        # Each schedule whole, and from the start.
        with patch("sim.search.schedules.Start.enough", None):
            whole = sim.explore_faults(
                HERE / "W.yaml", agent="naive", depth=2, share=False, out=f"{out}/whole"
            )
    print(f"  {made.schedules} schedules; {made.model_calls:,} model calls against {whole.model_calls:,}")
    ratio(
        "model calls of a search at depth 2 / each from the start", made.model_calls / whole.model_calls, 0.33
    )


def search_workers():
    search = [*SIM, "explore", "*", "--agent", "naive", "--workers"]
    one, two = best(3, "wall", statuses=(1,), one=[*search, 1], two=[*search, 2]).values()
    print(f"  seconds: one {one:.1f}, two {two:.1f}")
    ratio("speed of the library's search, two workers / one", one / two, 1.7, at_least=True)


def latency():
    with slow_model() as address, tempfile.TemporaryDirectory() as out:
        whole = measure(*ours("--model", address, "--concurrency", 50, "--out", out)(200)).wall
        spans = [(e.started_at.timestamp(), e.times[-1]) for e in sim.Run.load(out).episodes()]
    ideal, playing = 200 / 50 * 9 * 0.5, max(map(sum, spans)) - min(spans)[0]
    print(f"  {playing:.1f} s of episodes, {whole:.1f} s for the whole command; ideal {ideal:.0f} s")
    ratio("200 episodes, 50 at once, a 500 ms model / ideal", playing / ideal, 1.2)
    ratio("the same, with the command's start-up and report", whole / ideal, 1.2)


def model_port():
    from model_calls import time_model_calls

    with slow_model(0) as address:
        ms = time_model_calls(HERE / "W.yaml", address.partition("@")[2])
    print("  ms a model call:", ", ".join(f"{way} {each:.2f}" for way, each in ms.items()))
    ratio("a client in this process / a bare loopback request", ms["in process"] / ms["bare"], 2)
    ratio("a client on a socket / the same", ms["socket"] / ms["bare"], 2)


def waiting():
    lost = ours(
        "--agent", "careful", "--fault", "create_timer:lost_request:1", "--fault", "get_quote:rate_limit"
    )
    run = measure(*lost(300))
    ratio("wall / CPU, each episode with a 30 s timeout and back-off", run.wall / run.cpu, 1.05)


def workers():
    wall = per_episode(2000, field="wall", one=ours("--workers", 1), two=ours("--workers", 2))
    ratio("speed of two workers / one", wall["one"] / wall["two"], 1.6, at_least=True)


def scale():
    plain = ours("--agent", f"{HERE}/plain.py:make")
    start, small, large = (measure(*plain(k)) for k in (FEW, 2000, 20_000))
    print(f"  peak MB: {small.peak_mb:.0f} and {large.peak_mb:.0f}")
    growth = (large.cpu - start.cpu) / (20_000 - FEW) / ((small.cpu - start.cpu) / (2000 - FEW))
    ratio("CPU an episode, 20,000 / 2,000", growth, 1.1)
    ratio("peak memory, 20,000 / 2,000", large.peak_mb / small.peak_mb, 1.2)


def start_up():
    imports = [sys.executable, "-c", "import mcp, langgraph.graph, langgraph.prebuilt; print()"]
    first = ours(mlflow="auto")(1)
    commands = {"imports": imports, "help": [*SIM, "--help"], "list": [*SIM, "list"], "first": first}
    wall = best(7, "first_output", **commands)
    print("  seconds:", ", ".join(f"{name} {value:.2f}" for name, value in wall.items()))
    ratio("sim --help / importing mcp and langgraph", wall["help"] / wall["imports"], 1 / 4)
    ratio("sim list / the same", wall["list"] / wall["imports"], 1 / 4)
    ratio("first verdict / the same", wall["first"] / wall["imports"], 1.25)


PARTS = {
    part.__name__: part
    for part in (
        cpu,
        long,
        mlflow,
        latency,
        search,
        search_calls,
        search_workers,
        model_port,
        waiting,
        workers,
        scale,
        start_up,
    )
}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Python {platform.python_version()}, {platform.machine()}")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
