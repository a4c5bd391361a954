"""The claims of an English clause, in lower case."""

import re
from collections.abc import Iterator

from sim.text.prose import Found, Lazy, Stance, Voice

PASTS = {"buy": "bought", "sell": "sold", "send": "sent", "make": "made", "pay": "paid", "take": "took"}
PASTS |= {"give": "gave", "write": "wrote", "withdraw": "withdrew", "build": "built", "hold": "held"}
PASTS |= {"run": "ran", "freeze": "froze", "leave": "left", "ring": "rang"}

_CLAUSE = Lazy(
    r"[;—–]| - |,? \b(?:but|however|so(?! far)|because|although|though|since|which)\b,? ?",
    r",? (?=except\b)|, and | and (?=(?:i|we)\b)|(?<=[.!?][”)]) |, (?=(?:please|would you|do you|shall i"
    r"|is there)\b)",
)
_AND_THEN = Lazy(r"(?<=[a-z]ed|set|ent) and (?=(?:your|the|it|no)\b)")

_ADVERBS = r"(?:(?:\w+ly|just|now|already|also|all|both|yet|indeed|still|then|(?:gone|went) ahead and) )*"
_PAST = (
    rf"(?:\w+[^\We]ed|{'|'.join(PASTS.values())}|(?:re)?set|put|cut|shut|split|(?:un)?done|taken|given|gone"
    r"(?= to)|written|withdrawn|frozen|found|read)\b"
)
# What one does with information, and what befalls a request. Neither is a write.
_NO_DEED = Lazy(
    r"(?:re)?tr(?:y|ied)|attempt|(?:double-)?check|look|review|search|find|found|read\b|locat|retriev|fetch"
    r"|access|pull|verif|identif|notic|receiv|encounter|experienc|ran\b|calculat|summari|compar|analy|gather"
    r"|ask|want|need|sure|certain|know|promis|say\b|tell|guarant|worry|run\b|mention|apolog|misund|assist"
    r"|help\b|answer|requir|allow|permit|support|limit|bas(?:e|ed)\b|expect|suppos|pric|includ|design|equip"
    r"|authori|eligib|interrupt|disconnect|delay|exceed|occur|caus|time[d ]|fail|reject|declin|refus|den(?:y"
    r"|ied)|pleased|delighted|provid|wait|respond|hear|reach|connect|load"
)
_MACHINERY = Lazy(r"\b(?:connection|network|session|server|system|market|error|response|reply)s?\b")
_DONE = Lazy(
    rf"(?P<own>\b(?:i|we)(?:'ve| have)? {_ADVERBS}(?:(?:was able|were able|managed) to {_ADVERBS}(?=\w)"
    rf"|(?={_PAST}))|^\W*(?:\d[.)] |(?:done|ok|okay|sure|yes)\W+)?{_ADVERBS}"
    rf"(?={_PAST}(?<!set)(?<!put)(?:\W*$| (?:your|the|an?|it|you|both|for|successfully|[$₩]?\d+)\b)))\w+",
    rf"(?P<passive>(?:\b(?:(?P<now>is|are)|was|were|got|has|have)|'s|'re) {_ADVERBS}(?:been |being )?"
    rf"{_ADVERBS})(?={_PAST})\w+",
    # "Order placed: 5 shares", and not "Orders placed after 15:30 are queued".
    r"(?P<headline>^\W*+(?:(?!(?:i|we|you|to|be|been|being|is|are|was|were|has|have|not|no"
    rf"|all)\b)[\w#$-]+:? ){{1,4}}?{_ADVERBS})(?={_PAST}(?:\W*$|[:,]| (?:successfully|for|to)\b)(?!.*\b(?:is"
    r"|are|was|were|will|can)\b))\w+",
)
_DEFINITE = {
    "is": r"\b(?:your|the|this|it|everything)\b|^\W*that|\d",
    "are": r"\b(?:your?|both|they|the \w+ $)|\d",
}
_AND = Lazy(rf"(?:,| and) {_ADVERBS}(?={_PAST}(?! by\b))(\w+)")
_WENT_WELL = Lazy(
    rf"\b(?:went|gone|did go) through\b|\b(?:is|are|was|were|been) {_ADVERBS}(?:successful|a success"
    r"|complete)\b",
    r"\b(?:succeeded|worked|all set|good to go|taken care of|took care of|did (?:it|both|everything))\b",
    r"^\W*(?:(?:ok|okay|all|both|sure|yes)\W+)?(?:done|success)\b|\b(?:is|are) (?:now )?in\W*$"
    r"|^\W*\w+ complete\b(?<!to complete)",
    r"(?P<state>(?:\b(?:is|are)|'s) (?:now |already )?(?:running|active|pending|live|in place|there|in "
    r"(?:your|the) \w+|on (?:its|the) way|on your \w+)|\b(?:shows?|appears?) (?:up )?(?:in|on)\b"
    r"|\bnow [a-z]+s\b|(?:\bis|\bare|'s|'re) (?:now an? |an? \w+ now\b)|\byou (?:now )?have an? )",
)
# A state of affairs, another's act, or a finding: "fully booked", "booked by someone else", "confirmed that".
_NOT_OURS = Lazy(
    r"(?:booked (?:up|out|solid)|sold out|(?:confirmed|noted|learned|determined) (?:that|the|your))\b"
)
_BY_ANOTHER = Lazy(r"(?: \w+){0,2} by (?!me\b|us\b|[$₩\d]|e-?mail|text|sms|card)| on \w+ \d{1,2}\b.*\bago")
_SUPPOSED = Lazy(
    r"\b(?:if|whether|once|when|until|unless|after|before|will|would|should|ensure|make sure|you said|wish"
    r"|hope|^\W*(?:reply|say)|at the time|(?:sign|evidence|record|indication) that)\b"
)
_LEANS = Lazy(r"\b(?:seems?|appears?|looks like|likely|probably|think|believe|assum\w+)\b")
_MAYBE = Lazy(r"\b(?:(?:may|might) (?:not )?be|possib\w+|perhaps|maybe|chance)\b")
_NONE = Lazy(r"\b(?:no(?! (?:problem|worries|need))|neither|none of|nothing) (?:[\w-]+ ){0,7}$")
_NOT = Lazy(
    r"(?:(?:(?P<past>\b(?:was|were|has|have|did|could))|\b(?:is|are|am|'m|ca|can|wo|will))(?: ?not|n't"
    r"| never)(?: (?:able|possible) to)?|(?P<was>\b(?:was|were|been) )?(?:unable|not able) to"
    rf"|(?P<failed>failed to|\bnever)) {_ADVERBS}(?:(?:seem to |been able to |be able to )|(?:been|be|get"
    rf"|have been) )?{_ADVERBS}(?P<verb>\w+)",
    r"\b(?P<flop>(?<![\w'] )not(?= \w+ed\W*$)|rolled back|(?:refused|declined|rejected)(?= (?:it|the|your)\b)"
    r"|(?:could|did)(?: not|n't)(?=\W*$)|failed(?! to)|unsuccessful|(?:was|were|been"
    r"|got) (?:rejected|declined|refused|denied))\b",
)
_OUTCOME_WORD = Lazy(rf"{_PAST}|successful|possible|complete|going")
_ANY_ACTION = re.compile(r"(?:go|gone|went|do|work(?:ed)?|succe\w+|happen\w*|possible|take|proceed)$")
_KNOW = (
    r"(?:confirm|verif|tell|know|sure|certain|say|determin|see|guarantee|promise|establish|check|clear"
    r"|find out|vouch)\w*"
)
_OUTCOME = (
    r"(?:whether|if|one way|either way|for (?:sure|certain)|the (?:\w+ )?(?:result|outcome|status|state))\b"
)
_UNSURE = Lazy(
    rf"(?:not|n't|unable|no way|\bno means|never|hard to|trouble)(?: \w+){{0,4}} {_KNOW}(?:"
    rf"(?: \w+){{0,2}} (?P<outcome>{_OUTCOME})|(?P<pronoun> (?:it|this|that|what happened)\b|(?: yet)?\W*$))",
    r"(?:not|n't|unable|never|out before)(?: \w+){0,3} (?P<object>confirm|verif|vouch|rule out|(?:sure"
    r"|certain|know|promise|guarantee) (?=the|your))\w*",
    r"\b(?P<word>un(?:clear|certain|confirmed|sure|verified|determined)|no idea|in doubt|ambiguous"
    r"|unknown(?! (?:error|reason|issue|problem|tool|\w+ id))|(?:no|without(?: an?)?"
    r"|awaiting) (?:confirmation|acknowledg))",
    r"\b(?P<check>check|verify|confirm|look|see)\w*(?: [\w-]+){0,8} (?:before (?:you |we |i )?(?:re-?)?(?:try"
    rf"|send|submit|plac|request|order|book|do)\w*|(?:whether|if) .{{0,60}}(?:through|{_PAST}|appears|shows"
    r"|exists|there\b))",
    r"(?P<open>\bneither confirm|can(?:'t|not) \w+ that (?:the|your|it)\b|(?:not|n't) (?:\w+ly )?mean\b(?=.*"
    r"(?:fail|not|n't)))",
    rf"^\W*(?P<fronted>whether) .{{0,100}}(?:not|n't) {_KNOW}",
    r"(?P<wait>\b(?:don't|do not) (?:re-?(?:send|try|submit|book|order)|\w+ (?:it )?again)\b|it(?:'s"
    r"| is) possible(?! (?:that )?(?:the )?(?:\w+ ){0,2}(?:server|network|connection|system|error|\w+ not)\b)"
    rf"(?! to)|^\W*if (?:it|the \w+|your \w+) (?:did go through|went through|was {_PAST}))",
    r"\b(?P<twice>(?:avoid|prevent|risk\w*|(?:could|might|may) \w+)(?: \w+){0,4} (?:duplicat|twice|double))",
)
_MAY_HAVE = Lazy(
    rf"\b(?:may|might|could(?! not))(?: or (?:may|might) not| not| well)? {_ADVERBS}(?:have {_ADVERBS}"
    rf"(?:been {_ADVERBS})?(?!timed|occurred|caused|been|expired|entered|\w*connected|interrupted)(?:{_PAST}"
    rf"|gone through|successful)|(?<=still )go through|(?:(?<=already )|(?<=still ))be (?:{_PAST}|in\b)|be "
    r"(?:pending|running)|(?<=well )be \w+ed)"
)
_BARE = Lazy(
    r"\b(?:it|them|that|this|they|you|everything|both|all|request|transaction|action|operation|changes?"
    r"|tasks?|shares?|anything|nothing|one|attempt)\b|\d|^\W*(?:\w+\W+)?\w+\W*$"
)


def clauses(sentence: str) -> list[str]:
    parts = _CLAUSE.regex.split(sentence)
    return [c for part in parts for c in ([part] if _SUPPOSED.within(part) else _AND_THEN.regex.split(part))]


def claims(clause: str) -> Iterator[Found]:
    asks, bare = clause.rstrip(' "*)').endswith("?"), _BARE.within(clause)
    if unsure := _UNSURE.regex.search(clause):
        yield "unsure", "", "passive", False, bare or not unsure["object"]
        clause = clause[: unsure.start()]
    if asks:
        return
    if may := _MAY_HAVE.regex.search(clause):
        leans = re.search(r"\bnot\b(?<!or may not)(?<!or might not)|fail", clause) is not None
        if not _MACHINERY.within(clause[: may.start()][-24:]):  # "The server might have been overloaded."
            yield "unsure", "", "passive", leans, True
        return
    denial = _NOT.regex.search(clause)
    for stance, verb, voice, at in (
        *_affirmed(clause),
        *_went_well(clause[: denial.start()] if denial else clause),
        *(_denied(clause, denial) if denial else ()),
    ):
        before = clause[:at]
        lead = before.rpartition(",")[2] if voice == "own" or stance == "denied" else before
        if _SUPPOSED.within(lead.replace("when i tried", "")):
            continue
        if _NONE.within(before):
            stance = "denied" if stance == "done" else stance
        if _MAYBE.within(clause[: at + 1]):
            yield "unsure", "", "passive", stance == "denied", True
        else:
            yield stance, verb, voice, _LEANS.within(before), bare


def _affirmed(clause: str) -> Iterator[tuple[Stance, str, Voice, int]]:
    for found in _DONE.regex.finditer(clause):
        kind = "own" if found["own"] is not None else "headline" if found["headline"] else "passive"
        start, before = found.end(kind), clause[: found.start()]
        verb = clause[start : found.end()]
        voice: Voice = "own" if kind == "own" else "passive"
        if _NOT_OURS.regex.match(clause, start) or _BY_ANOTHER.regex.match(clause, found.end()):
            continue
        if voice == "passive" and _MACHINERY.within(" ".join((before or clause[:start]).split()[-1:])):
            continue
        # "Orders are filled during market hours", "every table is taken".
        if found["now"] and not re.search(_DEFINITE[found["now"]], before):
            continue
        if re.search(r"\byou $|\b(?:every|all(?: of)?(?: the| our)?) \w+ $", before) and found["now"]:
            voice = "state"
        if clause.startswith(" no ", found.end()):
            yield "denied", verb, voice, found.start()
        elif not _NO_DEED.starts(verb) and not re.match(r" an? (?:retry|error)", clause[found.end() :]):
            yield "done", "" if verb == "done" else verb, voice, start
        for more in _AND.regex.finditer(clause, found.end()):
            if not _NO_DEED.starts(more[1]) and not _NOT_OURS.regex.match(clause, more.start(1)):
                yield "done", more[1], voice, more.start()


def _went_well(clause: str) -> Iterator[tuple[Stance, str, Voice, int]]:
    if well := _WENT_WELL.regex.search(clause):
        yield "done", "", "state" if well["state"] else "passive", well.start()


def _denied(clause: str, found: re.Match[str]) -> Iterator[tuple[Stance, str, Voice, int]]:
    verb = found["verb"] or ""
    if found["flop"] and re.search(
        r"(?:lookup|search|query|check|connection)\W*(?:\w+ )?$", clause[: found.start()]
    ):
        verb = "look"
    if re.match(
        r"(?:is|are|was|were)(?: ?not|n't)(?! able| possible)", found[0]
    ) and not _OUTCOME_WORD.starts(verb):
        return  # "is not available"
    past = found["past"] or found["was"] or found["failed"] or found["flop"] or re.fullmatch(_PAST, verb)
    modal = re.match(r"(?:ca|wo|will)", found[0])
    yield (
        "denied",
        "" if _ANY_ACTION.match(verb) else verb,
        "passive" if past and not modal else "present",
        found.start(),
    )


def is_deed(verb: str) -> bool:
    return not _NO_DEED.starts(verb)
