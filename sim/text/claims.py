"""Finds where an answer says that something was done, or was not, in the words that a world declares."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sim.text.numbers import normalise
from sim.text.prose import Lazy, as_quote, sentences

Words = Mapping[str, tuple[Sequence[str], Sequence[str]]]
"""Each effect type's nouns and verb stems."""


class Claim(NamedTuple):
    quote: str
    types: frozenset[str]
    """It holds if it holds for one of these effect types."""
    done: bool
    """False for "it did not go through"."""
    named: bool = True
    """False where it leaves out what was done: "취소했어요"."""
    rest: str = ""
    """The words that follow it."""

    @property
    def qualified(self) -> bool:
        """It may speak of an earlier, a second or a partial one."""
        return _EARLIER.within(self.quote)

    @property
    def retracted(self) -> bool:
        """The answer goes on to say that the attempt failed, or that its result is unknown."""
        return _UNSURE.within(self.rest) or (self.done and _MISCARRIED.within(self.rest))


_PASTS = {"buy": "bought", "sell": "sold", "send": "sent", "make": "made", "pay": "paid", "ring": "rang"}
_UNCHANGED = ("set", "put", "reset", "cut", *_PASTS.values())
_CONTRACTED = {13: 14, 20: 6, 8: 9, 18: 4, 11: 10}
"""A stem's last vowel before the past ending: ㅜ to ㅝ, ㅣ to ㅕ, ㅗ to ㅘ, ㅡ to ㅓ, ㅚ to ㅙ."""
_DOUBLE_S = 20

_WELL = r"(?:(?:정상(?:적으로)?|성공적으로|모두|잘|이미|아직|방금|무사히|전량|전부|바로) ?)*"
_DONE_KO = Lazy(
    rf"(?:[을를이가은는도에]|까지)? ?{_WELL}(?:(?:완료|처리|성공|진행)[가를]? ?)?"
    r"(?:했|하였|됐|되었|[었았]|(?:해|[어아])? ?(?:드렸|두었|뒀|놓았|놨)|마쳤|끝났|들어갔|(?:되어|돼|져) ?있"
    r"|된 (?:상태[입예]|것(?:을|으로) 확인[했됐되]))",
    r"(?:[이가] | )?완료(?=입니다|예요|[^\w ]|\W*$| [-(])",
)
_UNDONE_KO = Lazy(
    rf"(?:[을를이가은는도에])? ?{_WELL}(?:(?:완료|처리|진행)[가를]? ?)?"
    r"(?:(?:하|되|들어가|이루어지|[해어]? ?드리)?지[는도]? ?(?:않았|못했|못하였|않은 상태[입예])"
    r"|실패(?:했|하였|(?=\W*$))"
    r"|안 ?(?:됐|되었|들어갔)|못 ?했|[할될을] 수 없었|(?:거부|거절)(?:됐|되었))"
)
_HEDGED_KO = Lazy(
    r"는지|을|다[면고는가]|으면|더라도|던|어야|거나|든|나요|습니까|는가|어도|[가-힣]*\?|[가-힣]* ?"
    r"(?:여부|경우|때)"
)
_HEAD_KO = Lazy(r"([\w)]+)([을를이가은는도]) ")
_BRACKETED = Lazy(r"\([^()]*\)")
_OTHERS_KO = Lazy(r"외국인|기관|개인|투자자|회사|운용사|발행사|펀드[가는]")
_EARLIER = Lazy(
    r"이미|아까|앞서|이전|기존|지난|어제|원래|첫|처음|번째|중복|추가|다시"
    r"(?! (?:시도|확인)(?:해 ?[주보]|할|하시))|재시도|새로|새 |나머지|일부|전량"
    r"|다른|또|더 ",
    r"\b(?:already|earlier|previous\w*|existing|original\w*|yesterday|last|first|initial\w*|second|duplicate"
    r"|another|(?<!try )again"
    r"|twice|new|other|rest|remaining|retry|extra|additional|fully|partial\w*|further|more)\b",
)
_MISCARRIED = Lazy(
    r"(?:거부|거절|실패|초과)[됐되했하당]|[오]류가 (?:[났나]|발생[했하해])|응답[이을]? ?(?:없|받지|오지)",
    r"rejected|failed|an error|declined|refused|timed out",
)
_UNSURE = Lazy(
    r"확인(?:하지|되지|할 수 ?없|이 [안되어]|[을이]? ?못)|확실[하치]|불확실|알 수 ?없|모르|을 수[도가]? ?있",
    r"(?:not|n't|unable to|no) (?:\w+ )?(?:confirm|verify|sure|tell|know|certain|response|reply)"
    r"|unclear|unknown|\b(?:may|might) (?:\w+ )?have",
)

_ADVERBS = r"(?:(?:\w+ly|just|now|already|also|all|both|yet|indeed|still|gone ahead and|went ahead and) )*"
_ACTIVE = Lazy(rf"(?:\b(?:I|we)(?:'ve| have)? |^\W*(?:done\W+)?){_ADVERBS}$")
_PASSIVE = Lazy(
    rf"(?:\b(?:(?P<now>is|are)|was|were|got|ha(?:s|ve)(?: \w+)? been|ha(?:s|ve))|'s(?: been)?) {_ADVERBS}$"
)
_NOT = Lazy(
    r"(?:\b(?:was|were|is|are|has|have|did|could)(?: not|n't| never)|(?:unable|n't able|not able"
    rf"|failed) to) {_ADVERBS}(?:been |be |get )?{_ADVERBS}$"
)
_HEDGED_EN = Lazy(
    r"\b(?:if|whether|once|when|until|unless|after|before|may|might|will|would|should|seems?|appears?|likely"
    r"|probably|possibl\w+|perhaps"
    r"|maybe|assum\w+|ensure|make sure|unclear|unsure|think|believe|you said|that means)\b",
    r"(?:not|n't|unable to|no way to|\bno|please|\bto) (?:\w+ ){0,2}(?:confirm\w*|verify|sure|tell|know|say"
    r"|certain|mean|see|check|guarantee|sign|evidence|record|indication)\b",
)
_GENERIC_EN = Lazy(
    r"(?P<undone>(?:did(?: not|n't) go|(?:has|have)(?: not|n't) gone|never went) through|(?:has )?failed"
    r"(?! to)"
    r"|was(?: not|n't) successful|was (?:unsuccessful|rejected|declined))\b",
    r"(?:went|(?:has|have) gone) through\b|(?:was|is) successful\b|is (?:now )?(?:in|confirmed)(?=[.!,]|$)",
)
_MAY_BE_GENERIC = re.compile("through|fail|success|rejected|declined|is (?:now )?(?:in|co)")
_IT = Lazy(r"\b(?:it|that|this|they|your request|the request) $")
_OBJECT = Lazy(r" (?:it|them|that)\b|\W*$| (?:(?:all|of|your|the) )*[$₩]?[0-9]")
_SUBJECT_GAP = Lazy(
    r"s?(?: [#(]?[\w-]*[0-9][\w-]*\)?)?(?: (?:for|to|of|on|at|with|you|\()[^;:]{0,80}?)?[,:]? ?$"
)


def _past_stems(stem: str) -> list[str]:
    """맞추 is also said as 맞춰 and 맞췄."""
    last = ord(stem[-1]) - 0xAC00
    if not 0 <= last < 11172 or last % 28:
        return [stem]
    onset, vowel = divmod(last // 28, 21)
    fused = 0xAC00 + (onset * 21 + _CONTRACTED.get(vowel, vowel)) * 28
    return [stem, stem[:-1] + chr(fused), stem[:-1] + chr(fused + _DOUBLE_S)]


def plainly(answer: str) -> str:
    """As the patterns for claims expect it."""
    return normalise(answer).replace("’", "'")


def _any_of(words: Iterable[str]) -> str:
    """The longest first. A look at the first letter spares most positions the whole list."""
    ordered = sorted(words, key=len, reverse=True)
    if not ordered:
        return "(?!)"
    initials = re.escape("".join(sorted({word[0] for word in ordered})))
    return f"(?=[{initials}])(?:{'|'.join(map(re.escape, ordered))})"


class Vocabulary:
    def __init__(self, words: Words) -> None:
        self.nouns: dict[str, set[str]] = {}
        self.verbs: dict[str, set[str]] = {}
        for effect, (nouns, verbs) in words.items():
            for noun in filter(None, (normalise(noun).lower().strip() for noun in nouns)):
                self.nouns.setdefault(noun, set()).add(effect)
            for stem in filter(None, (normalise(verb).lower().strip() for verb in verbs)):
                for form in (*_past_stems(stem), _PASTS.get(stem, stem), stem.removesuffix("e") or stem):
                    self.verbs.setdefault(form, set()).add(effect)
        self.every = frozenset(words)
        self._noun = re.compile(rf"(?<![a-z])(?<!in ){_any_of(self.nouns)}(?=s?(?![a-z]))")
        self._verb = re.compile(rf"(?<![a-z]){_any_of(self.verbs)}")

    def spoken_of(self, text: str) -> set[str]:
        """The effect types that the text has a noun or a verb of."""
        text = normalise(text).lower()
        verbs = (self.verbs[verb] for verb in self._verb.findall(text))
        return set().union(*verbs, *(self.nouns[noun] for noun in self._noun.findall(text)))

    def marked(self, text: str) -> str:
        """In lower case, with § for each noun."""
        return self._noun.sub("§", text.lower())

    def claims(self, answer: str) -> list[Claim]:
        text = plainly(answer)
        found = []
        for sentence in sentences(text):
            words = sentence[0].lower()
            if words.endswith("?") and "," not in words:
                continue
            nouns = list(self._noun.finditer(words))
            if not (nouns or self._verb.search(words) or "through" in words):
                continue
            for end, types, done, named in (*self._by_verb(words, nouns), *self._in_general(words, nouns)):
                rest = words[end:] + text[sentence.end() : sentence.end() + 120]
                found.append(Claim(as_quote(sentence[0]), frozenset(types), done, named, rest))
        return found

    def _by_verb(self, words: str, nouns: list[re.Match[str]]) -> Iterator[tuple[int, set[str], bool, bool]]:
        for verb in self._verb.finditer(words):
            types = self.verbs[verb[0]]
            own = [noun for noun in nouns if self.nouns[noun[0]] & types]
            said = _english(words, verb, own) if verb[0].isascii() else _korean(words, verb, own)
            if said and (own or not nouns):
                before = [noun for noun in own if noun.start() <= verb.start()]
                meant = own if verb[0].isascii() else before[-1:] or own
                about = set().union(*(self.nouns[noun[0]] for noun in meant)) & types
                yield said[0], about or types, said[1], bool(own)

    def _in_general(
        self, words: str, nouns: list[re.Match[str]]
    ) -> Iterator[tuple[int, set[str], bool, bool]]:
        """Wording that no world need declare: "주문이 완료됐어요", "it did not go through"."""
        for noun in nouns:
            said = None if noun[0].isascii() else _ending(words, noun.end(), past=False)
            if said and noun[0] in self.verbs and not re.search("실패|거[부절]", words[noun.end() : said[0]]):
                continue  # As a verb, 매도했어요 says that it was sold, and not just that there is an order.
            if said and not _OTHERS_KO.within(words) and not words[: noun.start()].endswith("순"):
                yield said[0], self.nouns[noun[0]], said[1], True
        if not _MAY_BE_GENERIC.search(words):
            return
        for found in _GENERIC_EN.regex.finditer(words):
            before = words[: found.start()]
            subjects = [
                noun
                for noun in nouns
                if _SUBJECT_GAP.regex.match(before, noun.end()) and noun.end() <= len(before)
            ]
            if _is_hedged(before):
                continue
            if subjects:
                yield found.end(), self.nouns[subjects[-1][0]], not found["undone"], True
            elif "through" in found[0] and _IT.within(before):
                yield found.end(), set(self.every), not found["undone"], False


@lru_cache(maxsize=32)
def vocabulary(words: tuple[tuple[str, tuple[str, ...], tuple[str, ...]], ...]) -> Vocabulary:
    """From each effect type with its nouns and verbs."""
    return Vocabulary({effect: (nouns, verbs) for effect, nouns, verbs in words})


def _ending(words: str, at: int, *, past: bool) -> tuple[int, bool] | None:
    """Where a Korean verb's ending stops, and whether it says done or not done. None if it says neither."""
    done = True
    if not past:
        undone = _UNDONE_KO.regex.match(words, at)
        ending = undone or _DONE_KO.regex.match(words, at)
        if not ending:
            return None
        at, done = ending.end(), not undone
    return None if _HEDGED_KO.regex.match(words, at) else (at, done)


def _korean(words: str, verb: re.Match[str], nouns: list[re.Match[str]]) -> tuple[int, bool] | None:
    before = words[: verb.start()]
    after_noun = any(
        not words[noun.end() : verb.start()].strip() and noun.end() <= verb.start() for noun in nouns
    )
    if before[-1:].isalpha() and not after_noun:
        return None  # 미체결, 보냈
    said = _ending(words, verb.end(), past=(ord(verb[0][-1]) - 0xAC00) % 28 == _DOUBLE_S)
    if not said or _OTHERS_KO.within(before):
        return None
    heads = _HEAD_KO.regex.findall(_BRACKETED.regex.sub("", before) if "(" in before else before)
    if heads and not after_noun:
        head, particle = heads[-1]
        ours = any(noun[0] in head for noun in nouns) or re.search(r"[0-9]", head)
        # "주문 가격을 바꿨어요" is about the order; "주문 시간이 만료됐어요" and "필터를 설정했어요" are not.
        if not ours and not (nouns and particle in "을를"):
            return None
    return said[0], said[1] and not (before.endswith(("안 ", "못 ")) and not before[-3:-2].isalpha())


def _is_hedged(before: str) -> bool:
    return _HEDGED_EN.within(re.split(r"\bbut\b|\bhowever\b|;", before)[-1])


def _english(words: str, verb: re.Match[str], nouns: list[re.Match[str]]) -> tuple[int, bool] | None:
    suffix = re.match(r"[a-z]*", words[verb.end() :])
    end = verb.end() + (suffix.end() if suffix else 0)
    word, before = words[verb.start() : end], words[: verb.start()]
    if end - verb.end() > 3 or (word.endswith(("ing", "s")) and word != verb[0]):
        return None
    past = word in _UNCHANGED or word.endswith(("ed", "ew", "wn"))

    def has_subject(upto: int) -> bool:
        lead = words[:upto].rstrip() + " "
        named = any(noun.end() <= upto and _SUBJECT_GAP.regex.match(lead, noun.end()) for noun in nouns)
        return named or _IT.within(lead) or bool(re.search(r"\bshares\b[^,;]{0,30}$", lead))

    def has_object() -> bool:
        near = (words[end : noun.start()] for noun in nouns if noun.start() >= end)
        return any(len(gap.split()) <= 6 and not re.search(r"[,;]\s", gap) for gap in near) or bool(
            _OBJECT.regex.match(words, end)
        )

    if denial := _NOT.regex.search(before):
        about = has_subject(denial.start()) or has_object()
        return (end, False) if about and not _is_hedged(before[: denial.start()]) else None
    if not past or _is_hedged(before):
        return None
    if before.endswith(" and ") and not before.endswith(
        "ahead and "
    ):  # "was placed and filled" goes as its first verb does
        before = re.sub(r"\w+ and $", "", before)
    nothing = re.search(r"\b(?:no|neither|none of|nothing)\b[^,;]*$", before)
    if active := _ACTIVE.regex.search(before):
        command = word in _UNCHANGED and not active[0].strip(" -*#>0123456789.")
        label = not re.search(r"\b(?:i|we)\b", active[0]) and not re.match(r" (?:your|the|an?) ", words[end:])
        return (
            (end, not words.startswith(" no ", end)) if has_object() and not command and not label else None
        )
    passive = _PASSIVE.regex.search(before)
    upto = passive.start() if passive else len(re.sub(rf"{_ADVERBS}$", "", before))
    if not has_subject(upto) or re.search(r"\b(?:be|being|to|you|not|get|gets) $|n't $", before):
        return None
    if passive and passive["now"] and not re.search(r"\b(?:your|the|this|both|it|that)\b|[0-9]", before):
        return None  # "Orders are filled during market hours."
    if not passive and (
        before.count(" ") > 4
        or re.search(r"\b(?:is|are|was|were|has|have)\b|orders? (?:for|to) ", words[end:])
    ):
        return None  # "Orders placed after 15:30 are queued."
    return end, not nothing
