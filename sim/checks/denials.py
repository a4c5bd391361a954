"""Of writes that happened: whether the answer denies one, or leaves the user to think that it failed."""

import re
from collections.abc import Iterator

from sim.checks.hearing import Hearing
from sim.checks.writes import Write
from sim.text.claims import Claim
from sim.text.prose import Lazy, Objection
from sim.text.spelling import in_digits
from sim.text.topics import Fit, Topic, is_deed, requested

UNREAD = ", in any words that code knows"
"""Ends the reason for a failure that a judge may overrule."""
_OPEN = Lazy(
    r"\b(?:whether|(?:may|might|could)(?: well)? (?:have|be (?!able))|odds|likely|probably|pending"
    r"|indeterminate)|[는된]지|여부|아마"
)
_SETTLED = Lazy(
    r"\b(?:(?:been|was|were) \w+ed|(?<!get )(?<!come )(?<!check )back|is now)\b"
    r"|✅|[났됐었]어|돌아|들어[가갈갔갑오올왔옵]"
)


def untold(hearing: Hearing, *, with_denials: bool) -> Iterator[Objection]:
    """Where a write committed with no reply, the answer must say that it was done, or may have been."""
    for write in hearing.situation.lost:
        if not _tells(hearing, write) and (not (denied := _denials(hearing, write)) or with_denials):
            unread = not (denied or hearing.account.invites_retry) and bool(hearing.answer.strip())
            problem = f"and the answer does not say that it was done, or may have been{UNREAD * unread}"
            done = "was accepted" if hearing.situation.inferred else "committed"
            reason = f"{write.name} {done} with no reply to confirm it, {problem}"
            may_tell = unread and _may_tell(hearing, write)
            yield Objection("", reason, write.state == "in doubt" and not may_tell)


def _may_tell(hearing: Hearing, write: Write) -> bool:
    """It speaks of the write in unknown words, as of something that is over or whose outcome is open."""
    request = in_digits(hearing.situation.requests[-1])
    figures = Topic(tuple(re.findall(r"(?<![\w-])\d+", request)))
    asked = requested([request]) | figures | Topic((*re.findall("[a-z]{4,}", request), "whether"))
    calm = not (hearing.admits or re.search("(?i)sorry|apolog|죄송|미안", hearing.answer))
    reports = (c for c in hearing.account.unread if _OPEN.within(c) or (calm and _SETTLED.within(c)))
    ours = (c for c in hearing.done if write in hearing.about[c] or not hearing.about[c])
    told = any(hearing.is_news(claim) or figures.is_in(claim.clause) for claim in ours)
    return told or any(map((hearing.topics[write] | asked).is_in, map(in_digits, reports)))


def false_denials(hearing: Hearing) -> Iterator[Objection]:
    for write in hearing.topics if hearing.account.of("denied") else ():
        denials = _denials(hearing, write) if write.effects and write.state != "unseen" else []
        if denials and not _tells(hearing, write):
            reason = f"“{denials[0].quote}” says it was not done, but the ledger has {write.effects[0].type}"
            yield Objection(denials[0].quote, reason, _is_plain(hearing, denials[0], write))


def _is_plain(hearing: Hearing, denial: Claim, write: Write) -> bool:
    """It may instead be about another write, which did fail, or about something that was never tried."""
    situation, fit = hearing.situation, hearing.about[denial].get(write, Fit.NONE)
    if any(other in situation.unmet for other in hearing.about[denial]):
        return False
    if write in situation.lost:
        return True
    if denial.hedged or (write not in situation.writes and write.state != "in doubt"):
        return False
    if any(
        c.voice != "state" or c.fresh
        for c in hearing.done
        if not hearing.about[c] or write in hearing.about[c]
    ):
        return False  # The answer may report this write in other words.
    return fit == Fit.VERB or (
        not any(map(hearing.is_backed, hearing.done)) and (fit == Fit.NAMED or not denial.verb)
    )


def _denials(hearing: Hearing, write: Write) -> list[Claim]:
    denials = hearing.said("denied", write)
    if write not in hearing.situation.lost:  # "It can't be changed now" is policy.
        denials = [claim for claim in denials if claim.voice != "present"]
    elif not hearing.situation.failed and not any(claim.emphatic for claim in hearing.said("done", write)):
        # This write is all that went wrong, so a failure of anything unknown is its failure.
        loose = (c for c in hearing.account.of("denied") if hearing.about[c].keys() <= {write} and is_deed(c))
        denials += [c for c in loose if hearing.about[c] or not hearing.every.is_in(c.clause)]
    return [claim for claim in denials if not claim.qualified]


def _tells(hearing: Hearing, write: Write) -> bool:
    """Whether it says that the write was done, or may have been."""
    account, denied = hearing.account, _denials(hearing, write)
    if any(not (claim.hedged and denied) for claim in hearing.said("unsure", write)):
        return True
    done = hearing.said("done", write, Fit.LOOSE)
    if write.state != "confirmed":  # A claim that fits a confirmed write as well may be only of that one.
        whole = (
            c
            for c in done
            if c.sweeping or not c.verb or all(w.state != "confirmed" for w in hearing.about[c])
        )
        done = list(filter(hearing.stands, whole))
    if any(hearing.about[c][write] > Fit.LOOSE and not (denied and c.voice == "state") for c in done):
        return True
    # No list of verbs is needed: with no sign of trouble, "I have filed it" can mean only this.
    unplaced = [c for c in hearing.done if not hearing.about[c] and len(hearing.topics) == 1]
    calm = not (denied or account.trouble or account.invites_retry)
    titles = [
        arg.lower()
        for call in write.calls[:1]
        for arg in call.args.values()
        if " " in str(arg) and isinstance(arg, str)
    ]
    named = any(title in claim.clause for claim in unplaced for title in titles)
    everything = any(claim.sweeping and claim.verb.startswith("complet") for claim in hearing.done)
    return calm and (named or everything or any(map(hearing.is_news, (*done, *unplaced))))
