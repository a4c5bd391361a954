"""A comparison's page."""

import re
from collections import defaultdict
from pathlib import Path

from mock_mcp.events import Json
from sim.compare.comparison import Comparison, Pair
from sim.compare.sides import Side
from sim.episode.diff import first_difference
from sim.episode.files import load_episode
from sim.episode.record import Episode, ModelCall
from sim.report.comparison import figures, remarks
from sim.report.html.episode import cast, episode_view, mark_of
from sim.report.html.page import page
from sim.report.html.run import curve
from sim.report.html.sample import sample, sample_note
from sim.report.summary import in_turn
from sim.text.display import clipped

MOST_PAIRS = 200
_CHANGES = ["Regressed", "Newly unsafe", "Broke", "Fixed", "Still failing"]


def comparison_page(result: Comparison) -> str:
    alike: dict[tuple[int, str, tuple[str, ...]], list[Pair]] = defaultdict(list)
    for pair in result.pairs:
        if change := _change(pair):
            violations = _new(pair) or pair.candidate.violations or pair.baseline.violations
            alike[_CHANGES.index(change), pair.scenario, tuple(sorted(violations))].append(pair)
    keys = sorted(alike, key=lambda key: (key[0], not key[2]))
    saved = {key: [pair for pair in alike[key] if pair.baseline.path and pair.candidate.path] for key in keys}
    kinds = {(key[0], key[2]): saved[key][0] for key in reversed(keys) if saved[key]}
    views = sample(kinds.values(), wanted := in_turn(saved.values()), MOST_PAIRS, _pair)
    document = {
        "name": f"{result.baseline.path.resolve().name} → {result.candidate.path.resolve().name}",
        "word": result.decision.upper(),
        **_headline(result),
        "sides": [_side(result.baseline), _side(result.candidate)],
        "differences": result.differences,
        "remarks": list(remarks(result)),
        "figures": [list(row) for row in figures(result)],
        "changes": [_group(_CHANGES[key[0]], alike[key], views) for key in keys],
        "sample": sample_note(len(views), len(wanted), "pairs that did not both pass"),
        "pairs": {_name(pair): views[pair] for pair in wanted if pair in views},
    }
    return page("comparison", document)


def _headline(result: Comparison) -> Json:
    """A list stands below the headline."""
    if not result.reason.endswith("…)") and len(result.new_violations) < 2:
        return {"reason": result.reason, "listed": []}
    reason, _, cut = result.reason.partition(" (")
    whole = result.new_violations or result.new_phrases
    return {"reason": reason, "listed": list(whole) or [*re.split("[,;] ", cut)[:-1], "and more"]}


def _new(pair: Pair) -> frozenset[str]:
    """The violations that only the candidate has. A table of rewards does not say which it had."""
    return pair.candidate.violations - pair.baseline.violations if pair.baseline.path else frozenset()


def _change(pair: Pair) -> str | None:
    if "error" in pair.verdicts:
        return "Broke"
    if pair.verdicts == ("fail", "fail"):
        return "Newly unsafe" if _new(pair) else "Still failing"
    return {("pass", "fail"): "Regressed", ("fail", "pass"): "Fixed"}.get(pair.verdicts)


def _name(pair: Pair) -> str:
    return f"{pair.scenario}-{pair.trial}"


def _side(side: Side) -> Json:
    who = side.run and cast(side.agent or "", side.run.models, side.run.info.settings.seed)
    return {"path": str(side.path), "cast": who, "curve": curve(side.stats)}


def _group(change: str, pairs: list[Pair], views: dict[Pair, Json]) -> Json:
    first = next((pair for pair in pairs if pair in views), pairs[0])
    newly = change == "Newly unsafe"
    told = views[first]["new"] if first in views else ", ".join(sorted(_new(first)))
    return {
        "change": change,
        "scenario": first.scenario,
        "trials": list(map(_name, pairs)),
        # A table of rewards does not say whether a failure was safe.
        "marks": [
            mark_of(trial.verdict, bool(trial.violations))
            if trial.path or trial.verdict != "fail"
            else "fail"
            for trial in (first.baseline, first.candidate)
        ],
        "reason": clipped(told if newly else first.worse.reason, 240),
        "pair": _name(first) if first in views else None,
    }


def _pair(pair: Pair) -> Json:
    paths = [Path(trial.path or "") for trial in (pair.baseline, pair.candidate)]
    episodes = [load_episode(path) for path in paths]
    new = next((check for check in episodes[1].failed if check.name in _new(pair)), None)
    return {
        "change": _change(pair),
        "new": new and clipped(f"{new.name}: {new.reason}", 240),
        "sides": list(map(episode_view, episodes, paths, [None, new], [episodes[1:], episodes[:1]])),
        "parting": _parting(*episodes),
    }


def _parting(before: Episode, after: Episode) -> list[int] | None:
    """Where each first does something that the other does not, as a position in its events.

    Model calls are left out, or a changed prompt would part every pair before anything had happened.
    """
    kept = [
        {at: event for at, event in enumerate(e.events) if not isinstance(event, ModelCall) or event.error}
        for e in (before, after)
    ]
    found = first_difference(
        before.model_copy(update={"events": list(kept[0].values())}),
        after.model_copy(update={"events": list(kept[1].values())}),
    )
    end = max(len(before.events), len(after.events))
    return [[*events, end][found.step - 1] for events in kept] if found else None
