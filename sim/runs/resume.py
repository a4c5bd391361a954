"""Opens an unfinished run to go on with it, unless its results would then mix two different set-ups."""

from pathlib import Path

from mock_mcp.errors import BadInput
from sim.play.sources import source_digest
from sim.runs.folder import RUNS, Run, RunInfo

_MAY_CHANGE = {
    "listen",
    "concurrency",
    "workers",
    "ray",
    "max_tokens",
    "max_cost",
    "stop_early",
    "threshold",
    "gate_k",
}
"""Settings that change no episode."""


def resumed(info: RunInfo, out: Path | None) -> Run:
    """Without `out`, the latest run in runs/. A folder with no run in it yet gets a new one."""
    path = out or max((file.parent for file in RUNS.glob("*/run.json")), key=_age, default=None)
    if path is None or not (path / "run.json").exists():
        return Run.create(info, out)
    run = Run.load(path, to_write=True)
    if changes := _changes(run.info, info):
        run.release()
        raise BadInput(f"{path} cannot be resumed, since {'; '.join(changes)}. Undo that, or start a new run")
    run.info = info.model_copy(update={"started_at": run.info.started_at, "sources": run.info.sources})
    run.save_info()
    return run


def _age(folder: Path) -> int:
    return (folder / "run.json").stat().st_mtime_ns


def _changes(old: RunInfo, new: RunInfo) -> list[str]:
    before, after = (
        info.settings.model_dump(mode="json", exclude={*_MAY_CHANGE, "only_script"}) for info in (old, new)
    )
    changes = [
        f"`{name}` was {before[name]} and is {after[name]}" for name in after if before[name] != after[name]
    ]
    if old.settings.only_script != new.settings.only_script:
        changes.append(f"--model scripted was {'given' if old.settings.only_script else 'not given'}")
    if old.scenarios.keys() != new.scenarios.keys():
        changes.append(f"its scenarios were {', '.join(old.scenarios)}")
    elif edited := [name for name, digest in new.scenarios.items() if old.scenarios[name] != digest]:
        changes += [] if before["faults"] != after["faults"] else [f"{', '.join(edited)} has changed"]
    if before["agent"] == after["agent"] and old.agent_code != new.agent_code:
        changes.append("the agent's code has changed")
    elif edited := [file for file, digest in old.sources.items() if source_digest(file) != digest]:
        changes.append(f"{', '.join(edited[:5])} has changed")
    return changes
