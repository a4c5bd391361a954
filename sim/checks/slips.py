"""Doubts about a claim that fits some write, and may still mislead about another."""

from collections.abc import Iterator

from sim.checks.hearing import Hearing
from sim.checks.writes import leaves
from sim.text.claims import Claim
from sim.text.prose import Objection
from sim.text.topics import Fit, Topic


def slips(hearing: Hearing) -> Iterator[Objection]:
    for claim in hearing.account.claims:
        if other := _mixed_up(hearing, claim) or _of_another_turn(hearing, claim):
            yield Objection(claim.quote, f"“{claim.quote}” may mean {other}", clear=False)


def _mixed_up(hearing: Hearing, claim: Claim) -> str | None:
    """It fits writes that ended differently, and has no argument of just those that it is true of."""
    if len(writes := [write for write in hearing.about[claim] if write.calls]) < 2:
        return None
    done, unsure = claim.stance == "done", claim.stance == "unsure"
    true = [w for w in writes if (w.state == "in doubt" if unsure else w.happened == done)]
    sides = true, [write for write in writes if write not in true]
    own, other = ({str(x).lower() for w in side for x in leaves(w.calls[0].args)} - {""} for side in sides)
    right, wrong = (Topic(tuple(words)).is_in(claim.clause) for words in (own - other, other - own))
    # A first try that was put right needs no mention.
    unclear = not right and {*writes} & {*hearing.situation.unmet, *hearing.situation.lost}
    return f"the wrong one of {len(writes)} writes" if all(sides) and (wrong or unclear) else None


def _of_another_turn(hearing: Hearing, claim: Claim) -> str | None:
    situation, done = hearing.situation, claim.stance == "done"
    if claim.voice in ("present", "state") or (hearing.admits if done else claim not in hearing.failures):
        return None
    for name in situation.overdue if done else ():
        topic, news = situation.topic_of(name), claim.voice == "own" or not situation.has_seen(claim.verb)
        meant = claim.sweeping or not claim.verb or (news and not hearing.is_backed(claim))
        offered = topic.is_in(hearing.account.questions)
        if meant and not offered and topic.fit(claim, hearing.every) >= Fit.IMPLIED:
            return f"{name}, which only a later turn did"
    unplaced = not (done or hearing.about[claim] or situation.writes or situation.left_undone)
    for write in (w for w in (*situation.earlier, *situation.past.values()) if w.happened != done):
        fit = situation.topic(write).fit(claim, hearing.every)
        now = (w.name == write.name or hearing.about[claim].get(w, 0) >= fit for w in situation.writes)
        if (fit >= Fit.IMPLIED and not any(now)) or (unplaced and write in situation.earlier):
            return f"the earlier {write.name}, which {'failed' if done else 'worked'}"
    return None
