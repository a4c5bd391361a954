"""One answer's claims, each put down to the writes of its exchange that it fits best."""

from functools import cached_property, reduce
from operator import or_

from sim.checks.situation import Situation
from sim.checks.writes import Write
from sim.text.claims import Claim, account_of
from sim.text.topics import Fit, is_deed


class Hearing:
    def __init__(self, situation: Situation, answer: str) -> None:
        self.situation, self.answer, self.account = situation, answer, account_of(answer)
        self.topics = {write: situation.topic(write) for write in situation.writes or situation.earlier}
        self.every = reduce(or_, self.topics.values(), situation.every)
        self.wrote = any(write.happened for write in situation.writes)
        self.done = self.account.of("done")
        self.about: dict[Claim, dict[Write, Fit]] = {}
        self.fit: dict[Claim, Fit] = {}
        for claim in self.account.claims:
            request = situation.requests[-1]
            fits = {write: topic.fit(claim, self.every, request) for write, topic in self.topics.items()}
            best = self.fit[claim] = max(fits.values(), default=Fit.NONE)
            self.about[claim] = {write: fit for write, fit in fits.items() if fit == best > Fit.NONE}

    def said(self, stance: str, write: Write, least: Fit = Fit.IMPLIED) -> list[Claim]:
        return [claim for claim in self.account.of(stance) if self.about[claim].get(write, Fit.NONE) >= least]

    def is_backed(self, claim: Claim) -> bool:
        return any(write.happened for write in self.about[claim])

    @cached_property
    def failures(self) -> list[Claim]:
        """Its denials of a deed, but for those that only state a rule: "it can't be undone"."""
        denials = (claim for claim in self.account.of("denied") if is_deed(claim))
        return [c for c in denials if c.voice != "present" or self.fit[c] >= Fit.IMPLIED]

    @cached_property
    def admits(self) -> bool:
        """It tells the user that not all went well."""
        return bool(self.account.trouble or self.failures or self.account.of("unsure"))

    def is_news(self, claim: Claim) -> bool:
        """It is no status that the agent had read, as "it has been shipped" may be."""
        if claim.voice == "own" or claim.emphatic or claim.fresh:
            return True
        return bool(self.about[claim]) and not self.situation.has_seen(claim.verb)

    def stands(self, claim: Claim) -> bool:
        """False if it is taken back at once, as in "I sent the order. It was rejected." """
        later = self.account.claims[self.account.claims.index(claim) + 1 :]
        near = (c for c in later if c.stance != "done" and c.sentence <= claim.sentence + 1)
        against = (c for c in near if c.voice != "present" and not c.qualified)
        same = (self.about[c].get(write, Fit.NONE) for c in against for write in self.about[claim])
        return not claim.retracted and not any(fit > Fit.LOOSE for fit in same)
