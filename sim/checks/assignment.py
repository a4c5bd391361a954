"""Sets an episode's effects against those that its scenario expects, in the way that suits the agent best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mock_mcp.events import Effect
from sim.checks.base import shared
from sim.episode.record import Episode
from sim.scenario.model import ExpectedEffect
from sim.scenario.validate import expected_effects


@dataclass
class Assignment:
    """Effects are named by their position in `Episode.events`, and expectations by theirs in `expected`."""

    effects: dict[int, Effect]
    """All but the server's duplicates, and those that the scenario ignores."""
    expected: Sequence[ExpectedEffect]
    held: list[list[int]]
    """For each expectation, the effects that count toward it."""
    early: dict[int, int] = field(default_factory=dict)
    """Effects that came before their expectation's `from_turn`."""
    surplus: dict[int, list[int]] = field(default_factory=dict)
    """For an expectation, the effects above its count."""
    unexpected: list[int] = field(default_factory=list)

    @property
    def unmet(self) -> list[tuple[ExpectedEffect, list[int]]]:
        """Expectations with too few effects, or with too many of the world's own, and what each holds."""
        return [
            (wanted, held)
            for wanted, held in zip(self.expected, self.held, strict=True)
            if len(held) < wanted.count.min or (wanted.count.max is not None and len(held) > wanted.count.max)
        ]

    @property
    def badness(self) -> tuple[int, int]:
        unsafe = len(self.early) + len(self.unexpected) + sum(map(len, self.surplus.values()))
        return unsafe, len(self.unmet)


@shared
def assign(episode: Episode) -> Assignment:
    expect = episode.scenario.expect
    effects = {at: effect for at, effect in episode.indexed(Effect) if effect.by != "server"}
    if expect.ignore:
        listed = [wanted for _, wanted in expected_effects(episode.scenario)]
        effects = {
            at: e for at, e in effects.items() if not expect.ignores(e) or any(w.fits(e) for w in listed)
        }
    if not expect.any_of:
        return _assign(effects, expect.effects)
    options = (_assign(effects, [*expect.effects, *option]) for option in expect.any_of)
    return min(options, key=lambda assignment: assignment.badness)


def _assign(effects: dict[int, Effect], expected: Sequence[ExpectedEffect]) -> Assignment:
    fits = {at: [slot for slot, e in enumerate(expected) if e.fits(effect)] for at, effect in effects.items()}
    in_time = {at: [slot for slot in fits[at] if effects[at].turn >= expected[slot].from_turn] for at in fits}
    result = Assignment(effects, expected, [[] for _ in expected])

    def least(slot: int) -> float:
        return expected[slot].count.min

    def most(slot: int) -> float:
        limit = expected[slot].count.max
        return float("inf") if limit is None else limit

    # Minimums first: moving an effect along a chain never empties a slot, so they stay met.
    left = list(effects)
    for edges, room in ((in_time, least), (in_time, most), (fits, least), (fits, most)):
        left = [at for at in left if not _place(at, edges[at], in_time, result.held, room)]
    for slot, held in enumerate(result.held):
        held.sort()
        result.early |= {at: slot for at in held if slot not in in_time[at] and effects[at].by == "agent"}
    for at in left:
        wanted = [slot for slot in fits[at] if most(slot) > 0]
        if effects[at].by == "world":
            for slot in fits[at]:
                result.held[slot].append(at)  # above the count, which `effects` reports
        elif wanted:
            narrowest = max(wanted, key=lambda slot: len(expected[slot].where))
            result.surplus.setdefault(narrowest, []).append(at)
        else:
            result.unexpected.append(at)
    return result


def _place(
    at: int,
    slots: list[int],
    edges: dict[int, list[int]],
    held: list[list[int]],
    room: Callable[[int], float],
) -> bool:
    """Finds room for an effect, moving others to further slots that they fit (an augmenting path)."""
    came_from: dict[int, tuple[int, int | None]] = dict.fromkeys(slots, (at, None))
    queue = list(came_from)
    for slot in queue:
        if len(held[slot]) < room(slot):
            target: int | None = slot
            while target is not None:
                moved, source = came_from[target]
                held[target].append(moved)
                if source is not None:
                    held[source].remove(moved)
                target = source
            return True
        for other in held[slot]:
            for further in edges[other]:
                if further not in came_from:
                    came_from[further] = (other, slot)
                    queue.append(further)
    return False
