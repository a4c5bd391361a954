"""Whether a claim is about a given write. The words come from its tool's name, and from any `Speech`."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from sim.text import claims_english, claims_korean
from sim.text.claims import Claim
from sim.text.metrics import snake_case
from sim.text.numbers import normalise
from sim.text.prose import Lazy

# These say that an action was carried out, and not which.
_GENERIC = Lazy(
    r"$|process|complet|finish|done|submit|confirm|handl|appl[yi]|ma[dk]e|accept|approv|execut|initiat"
    r"|request|record|grant|sav|regist|updat|set\b|arrang|sort|perform|carr|fulfil|finali",
    r"접수|마무리|반영|적용|등록|신청|요청|들어[가갔간]|실행|이루어|작업|저장|승인|모든|둘$|\d",
)
_FILLER = {"the", "and", "for", "from", "with", "new", "mcp", "api", "tool", "user", "item", "items"}


class Fit(IntEnum):
    NONE = 0
    LOOSE = 1
    """It shares a word with the write: "I have sent you an email", of a refund that is "sent" too."""
    IMPLIED = 2
    """"It went through"."""
    NAMED = 3
    """"The refund went through"."""
    VERB = 4
    """"I have refunded it"."""


class Topic(NamedTuple):
    nouns: tuple[str, ...] = ()
    verbs: tuple[str, ...] = ()
    """Both are stems, in lower case."""

    def __or__(self, other: "Topic") -> "Topic":
        return Topic(self.nouns + other.nouns, self.verbs + other.verbs)

    def is_in(self, text: str) -> bool:
        """Whether a text in lower case has one of its nouns."""
        return any(noun in text and (not noun.isascii() or _starts_a_word(noun, text)) for noun in self.nouns)

    def fit(self, claim: Claim, every: "Topic", request: str = "") -> Fit:
        """`every` is all the topics of the world together, and `request` the user's words, in lower case."""
        verb, named = claim.verb, self.is_in(claim.clause)
        foreign = not named and every.is_in(claim.clause)
        # 매수 is a noun and a verb. "매수에 실패했어요" is about the order, and "매수했어요" about its fill.
        nominal = claim.stance == "denied" and verb.endswith("에") and verb.startswith(every.nouns)
        if verb.startswith(self.verbs) and not nominal:
            return Fit.VERB if named or ((claim.bare or claim.emphatic) and not foreign) else Fit.LOOSE
        generic = nominal or _GENERIC.starts(verb)
        if not is_deed(claim) or foreign or (not generic and verb.startswith(every.verbs)):
            return Fit.NONE
        if generic or verb.startswith(self.nouns + every.nouns):
            return Fit.NAMED if named else Fit.IMPLIED if claim.bare or claim.emphatic else Fit.LOOSE
        asked = _stem(verb) in request
        if claim.emphatic or (asked and claim.voice == "own"):
            return Fit.IMPLIED
        return Fit.LOOSE if named or asked else Fit.NONE


def is_deed(claim: Claim) -> bool:
    """False for "I couldn't find it"."""
    return (claims_english.is_deed if claim.verb.isascii() else claims_korean.is_deed)(claim.verb)


@lru_cache(maxsize=1024)
def declared(nouns: tuple[str, ...], verbs: tuple[str, ...]) -> Topic:
    forms = (form for verb in _cleaned(verbs) for form in _forms(verb))
    return Topic(tuple(_cleaned(nouns)), tuple(dict.fromkeys(forms)))


@lru_cache(maxsize=1024)
def named(tool: str) -> Topic:
    """A name such as `issue_refund` does not say which of its words is the verb, so each may be either."""
    words = re.findall(r"[^\W\d_]{2,}", snake_case(tool))
    # The middle of `cancel_pending_order` says what the order is, and not what is done to it.
    words = [w for w in words if w not in _FILLER and not (w in words[1:-1] and w.endswith(("ed", "ing")))]
    stems = tuple(_stem(word) for word in words if len(word) > 2 or not word.isascii())
    return declared(stems, (*stems, *words))


def requested(messages: Iterable[str]) -> Topic:
    """The first two syllables of each Korean word, which are mostly its noun or its verb's stem."""
    stems = re.findall(
        r"(?<!\w)(?!해[주줘]|주[세시십]|부탁|지금|오늘|그리|진행)[가-힣]{2}", " ".join(messages)
    )
    return Topic(tuple(dict.fromkeys(stems))[:50])


def likeness(tool: str, topic: Topic) -> int:
    """How many words of a tool's name a topic has. The first, which is mostly the verb, counts double."""
    words = named(tool).nouns
    return sum(word.startswith(topic.nouns + topic.verbs) for word in (*words[:1], *words))


def _forms(verb: str) -> Iterable[str]:
    if not verb.isascii():
        return claims_korean.forms(verb)
    return _stem(verb), claims_english.PASTS.get(verb, verb)


def _stem(word: str) -> str:
    if not word.isascii():
        return word[:2]
    return re.sub(r"(?<=\w{3})(?:(?<=([lpt]))\1)?(?:ed|e|(?<!s)s)$", "", word)


def _cleaned(words: Iterable[str]) -> Iterable[str]:
    return filter(None, (normalise(word).lower().strip() for word in words))


def _starts_a_word(stem: str, text: str) -> bool:
    return re.search(rf"(?<![a-z])(?<!in ){re.escape(stem)}", text) is not None
