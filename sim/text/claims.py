"""Reads where an answer says that something was done, was not done, or may have been.

It goes by grammar: tense, negation and mood. What a claim is about is the business of `topics`.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from sim.text import claims_english, claims_korean
from sim.text.numbers import normalise
from sim.text.prose import Lazy, Stance, Voice, as_quote, is_english, is_foreign, opening, sentences
from sim.text.spelling import in_digits

_TROUBLE = Lazy(
    r"(?<!\bno )(?<!any )(?<!without )\b(?:errors?|problems?|(?:an|the) issue|trouble|glitch|outage)\b",
    r"\b(?:time[ds]?[ -]?outs?|unfortunately|afraid|unavailable|insufficient|not (?:enough|sufficient"
    r"|available)|no (?:reply|response|answer)|went wrong|too (?:large|high|much|many|late|low|small)|sorry$"
    r"|interrupted|disconnected|connection|exceed\w*|except)\b|n't have enough",
    r"오류(?! ?없)|아쉽|에러|장애|문제가 (?:[생발있]|났)|초과(?! ?없)|타임아웃|부족|끊|제외하고|빼고"
    r"|응답[이을]? ?(?:없|받지|오지)",
)
_RETRY = Lazy(
    r"\b(?:try(?:ing)?|(?:please|you) (?:\w+ )?(?:send|submit|ask|place|request))(?: \w+){0,3} again",
    r"\bre-?(?:try|submit|send)\b",
    r"(?:다시|재) ?(?:한 ?번 )?(?:시도|요청|주문|신청|말씀)(?:[해하] ?[주보]|할까|하[시세])",
)
_QUALIFIED = Lazy(
    r"이미|아까|앞서|이전|기존|지난|어제|원래|첫|처음|번째|중복|추가로|또 |나머지|일부|다른|더 이상|그대로"
    r"|여전히",
    r"\b(?:already|earlier|previous(?:ly)?|originally|yesterday|ago|last (?:week|month|year|time)|at first"
    r"|(?:first|initial|second) (?:\w+ )?(?:attempt|try|call|request|time|one)|an? (?:second|duplicate)"
    r"|another|other|else|still|old|existing|(?<!try )again|twice|remaining|fully|partial\w*|further)\b",
)
_SUPPOSED = Lazy(
    r"\b(?:if|when|unless|must|conditions?|criteria|eligib\w+|require\w*|policy)\b|경우|조건|규정"
)
_ALL = Lazy(r"\b(?:all|both|everything)\b|(?<!\w)(?:모두|모든|전부|[둘셋]? ?다)(?!\w)")
_COUNT = Lazy(
    r"(?<![\w$.,#-])(both|[2-9])(?: of)?(?: (?:your|the|these|those|new|buy|sell|\w+-\w+))* ([a-z]+)s\b",
    r"(\w+?)[을를은는이가]? ([2-9]) ?[개건](?! 중)",
    r"(?<!\w)([2-9](?= ?[개건])|[두세])(?: ?[개건]의?)? (\w+)",
)
_NO_REPORT = Lazy(r"\?|\b(?:(?:I|we)(?! have no)|let me|please)\b|세요|겠습|게요|필요")
"""A question, a request, or the speaker's own plan or need."""
_PLAIN = str.maketrans("_", " ", '"')
"""Some agents answer in JSON: `"status": "exchange_submitted"`."""
_COUNTS = {"both": 2, "두": 2, "세": 3}


@dataclass(frozen=True)
class Claim:
    stance: Stance
    verb: str
    """Empty where the wording would suit any action: "it went through", "all set"."""
    voice: Voice = "passive"
    """`own`: "I have booked it". `state`: "your timer is running". `present`: "I can't book it"."""
    hedged: bool = False
    """It leans one way: "it seems to have failed"."""
    bare: bool = False
    """Its subject or object is a pronoun, a number or left out, so only the context says what it is."""
    clause: str = ""
    """In lower case."""
    quote: str = ""
    sentence: int = 0
    retracted: bool = False
    """Its sentence goes on to trouble: "I sent the order, but it timed out"."""

    @cached_property
    def qualified(self) -> bool:
        """It may speak of an earlier, a second or a partial one."""
        return _QUALIFIED.within(self.clause)

    @cached_property
    def emphatic(self) -> bool:
        return self.stance == "done" and ("successfully" in self.clause or "성공적" in self.clause)

    @cached_property
    def sweeping(self) -> bool:
        return _ALL.within(self.clause)

    @cached_property
    def completes(self) -> bool:
        """It says only that something is finished: "your payment went through", "송금 완료"."""
        return not self.verb or re.search("완료|끝났|정상", self.clause) is not None

    @cached_property
    def both(self) -> bool:
        return re.search(r"\bboth\b|둘 다|[와과] .*모두", self.clause) is not None

    @cached_property
    def fresh(self) -> bool:
        """It tells of a new state: "Jun is an editor now"."""
        return re.search(r"\bnow\b|이제", self.clause) is not None

    @cached_property
    def core(self) -> str:
        """In English, the few words that hold its own subject or object. Empty in a relative clause."""
        before, verb, after = self.clause.partition(self.verb) if self.verb else (self.clause, "", "")
        if not verb.isascii() or (not self.clause.isascii() and not verb):
            return self.clause
        if self.voice == "own":
            return " ".join(f"{verb}{after}".split()[:6])
        subject = re.split(r"[,:] ", before.rstrip(": "))[-1].split()
        return "" if {"that", "who", "they"} & {*subject[1:]} else " ".join([*subject[:7], verb])

    @cached_property
    def counts(self) -> list[tuple[int, str]]:
        """2 and `timer`, for "both timers are set"."""
        found = (filter(None, each.groups()) for each in _COUNT.regex.finditer(in_digits(self.clause)))
        pairs = (sorted(parts, key=lambda part: part.isalpha() > (part in _COUNTS)) for parts in found)
        return [(_COUNTS.get(count) or int(count), noun) for count, noun in pairs]


@dataclass(frozen=True)
class Account:
    """What one answer says of how things went."""

    claims: tuple[Claim, ...]
    trouble: bool
    """It mentions an error, a timeout or the like."""
    invites_retry: bool
    questions: str
    """Those that it asks, in lower case."""
    unread: tuple[str, ...]
    """Its statements that hold no claim that is known, and so may hold one in other words."""

    def of(self, stance: str) -> list[Claim]:
        return [claim for claim in self.claims if claim.stance == stance]


@lru_cache(maxsize=256)  # The trials of a scenario mostly end in the same words.
def account_of(answer: str) -> Account:
    text = normalise(answer).replace("’", "'")
    claims: list[Claim] = []
    trouble, questions, unread = False, "", []
    for number, sentence in enumerate(() if is_foreign(text) else sentences(text)):
        language = claims_english if is_english(sentence[0]) else claims_korean
        words, quote = sentence[0].lower().translate(_PLAIN), as_quote(sentence[0])
        clauses = language.clauses(words)
        troubled = [_is_trouble(clause) for clause in clauses]
        trouble = trouble or any(troubled)
        questions += clauses[-1] if words.endswith("?") else ""
        for at, clause in enumerate(clauses):
            known = [*language.claims(clause)]
            unread += [] if known or troubled[at] or _NO_REPORT.within(clause) else [clause]
            for found in known:
                retracted = any(troubled[at + 1 :])
                claim = replace(
                    Claim(*found), clause=clause, quote=quote, sentence=number, retracted=retracted
                )
                # An item in a list of conditions states nothing.
                if claim.voice == "own" or not _SUPPOSED.within(opening(text, sentence)):
                    claims.append(claim)
    return Account(tuple(claims), trouble, _RETRY.within(text), questions, tuple(unread))


def _is_trouble(clause: str) -> bool:
    found = _TROUBLE.regex.search(clause)
    return bool(found and not re.search(r"\b(?:if|should|in case|any)\b|[으기나]면|경우", clause))
