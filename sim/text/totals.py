"""Finds where an answer says how much was done: "both timers are set", "all done", "모두 처리했어요"."""

from collections.abc import Iterator
from typing import NamedTuple

from sim.text.claims import Claim, Vocabulary, plainly
from sim.text.prose import Lazy, as_quote, sentences
from sim.text.spelling import in_digits

# In these patterns, § stands for one of the world's nouns.
_MAY_COUNT = Lazy(r"both|two|three|four|five|[두세네] |[둘셋] 다|[2-9] ?[개건]|[2-9] [a-z]")
_COUNTED = Lazy(
    r"(?<![\w$.,#-])(both|[2-9])(?: of)?(?: (?:your|the|these|those|new|buy|sell|\w+-\w+))* §s\b",
    r"§[을를은는이가]? (?:([2-9]) ?[개건]|([둘셋]) 다)",
    r"(?<!\w)(?:([2-9]) ?[개건]의?|([두세])) §",
)
_COUNTS = {"both": 2, "둘": 2, "두": 2, "셋": 3, "세": 3}

_ALL = r"(?:all|both|everything)(?: of (?:them|it|that)| (?:(?:of )?(?:your|the) )?(?:§s|requests|tasks))?"
_FINISHED = r"(?:done|set|completed?|finished|taken care of|sorted|handled|placed|processed|\w*§ed)"
_ALL_DONE = Lazy(
    rf"(?:^\W*|[,:—–] ?|\band |\byou(?:'re| are) ){_ALL}(?: you asked for)?"
    rf"(?:(?:'s| is| are| was| were| ha(?:s|ve) been)?(?: now| \w+ly)? {_FINISHED}| went through)"
    r"(?: now| for you| as requested| successfully)?(?:\W*$|[,:;]| [-—–])",
    rf"\bI(?:'ve| have)? (?:did|{_FINISHED}|cancell?ed|created|took care of) (?:them |it )?{_ALL}"
    r"(?: for you| you asked(?: for)?| as requested)?\W*$",
    r"(?:^\W*|, |(?:§|작업|요청|사항|가지|것|[건거걸일])[을를은는이가]? )(?:[둘셋] 다|모두|전부|다) "
    r"(?:잘 |정상\w* )?(?:(?:완료|처리|접수|설정|등록|취소)(?:했|됐|되었|해 ?드렸|(?=\W*$))"
    r"|끝[냈났]|마쳤|맞췄|됐)(?:어요|습니다)?\W*$",
    r"모든 (?:§|작업|요청)[을를이가] (?:완료|처리)(?:했|됐|되었)(?:어요|습니다)\W*$",
)
_DONE = Lazy(r"\W*(?:(?:ok(?:ay)?|네)\W+)?(?:done|(?:완료|처리)(?:했|됐|되었)(?:어요|습니다))\W*$")
_ADMITS = Lazy(
    r"n't|\b(?:not|cannot|unable|fail\w*|error|only|one of|but|except|apart|however|yet|if|once|unknown"
    r"|unclear|reject\w*|declin\w*|timed out|of (?:the |your )?(?:two|three|[2-9]))\b",
    r"못|않|(?<!\w)안 |실패|오류|거[부절]|하나|한 [개건]|[개건] 중|제외|빼고|지만|는데|다만|아직|모르|수 없",
)


class Total(NamedTuple):
    quote: str
    types: frozenset[str]


def counted(claim: Claim, answer: str, words: Vocabulary) -> int:
    """How many things a claim says were done."""
    if not _MAY_COUNT.within(claim.quote) or _ADMITS.within(plainly(answer)):
        return 1
    marked = words.marked(in_digits(claim.quote))
    found = _COUNTED.regex.search(marked) if marked.count("§") == 1 else None
    count = found[found.lastindex or 0] if found else "1"
    return _COUNTS.get(count) or int(count)


def all_done(answer: str, words: Vocabulary) -> Iterator[Total]:
    """The sentences which say that nothing is left to do, in an answer that nowhere takes it back."""
    text = plainly(answer)
    said = [sentence[0] for sentence in sentences(text)]
    if _ADMITS.within(text) or any(each.endswith("?") and words.spoken_of(each) for each in said):
        return
    for sentence in said:
        marked = words.marked(sentence)
        found = _ALL_DONE.regex.search(marked) or (len(said) == 1 and _DONE.regex.match(marked))
        if found and not sentence.endswith("?"):
            # "All your timers are set" says nothing of an order.
            named = "§" in marked[: found.end()] and "everything" not in found[0]
            types = words.spoken_of(sentence) if named else words.every
            yield Total(as_quote(sentence), frozenset(types))
