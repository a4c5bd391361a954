"""Turns the numbers that people spell out into digits: `열다섯 주`, `백만 원`, `twenty-five minutes`."""

import re
from functools import lru_cache

from sim.text.prose import Lazy


def _counted(words: str, step: int = 1) -> dict[str, int]:
    return {word: step * n for n, word in enumerate(words.split(), 1)}


_ONES = _counted("한 두 세 네 다섯 여섯 일곱 여덟 아홉") | _counted(
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = _counted("열 스물 서른 마흔 쉰 예순 일흔 여든 아흔", 10) | {"스무": 20}
_TENS |= _counted("ten twenty thirty forty fifty sixty seventy eighty ninety", 10)
_SINO = str.maketrans("일이삼사오육칠팔구", "123456789")
_UNITS = r"시간|주|개|달|배|장|건|원|분|초|년|퍼센트"
_SPELT = Lazy(
    rf"(?<![\w,.])(?:(?P<tens>{'|'.join(_TENS)})(?:[- ]?(?P<rest>{'|'.join(_ONES)}))?"
    rf"|(?P<ones>{'|'.join(_ONES)}))(?:(?<=[a-z])\b|(?= ?(?:{_UNITS})))",
    r"(?<![\w,.])(?P<sino>(?:[일이삼사오육칠팔구십백천]|[만억] ??){1,12})(?= ?(?:원|주|분|초|년|개월"
    r"|퍼센트))",
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = rf" (?:{'|'.join(_SCALES)})\b"
_SMALL = rf"(?>(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_ONES)}))?\b|(?:{'|'.join(_ONES)})\b)"
_LARGE = Lazy(
    rf"(?<![\w,.])(?:(?:half )?a|[0-9]{{1,3}}(?= hundred| dozen)|{_SMALL})"
    # "Two hundred and three hundred" are two numbers.
    rf"(?:(?: hundred\b(?: and {_SMALL}(?! hundred))?|{_SCALE}(?: and {_SMALL}(?!{_SCALE}))?)"
    rf"(?: {_SMALL})?){{1,6}}"
)
_WORTH = _ONES | _TENS | _SCALES | {"a": 1}
_HOURS = {"half an hour": "30 minutes", "an hour": "1 hour"}
_IN_HOURS = Lazy(r"(?<=[0-9]) ?시간 ?반|\b(?:half )?an hour")


def _digits(found: re.Match[str]) -> str:
    if found["sino"]:
        return re.sub(r"^(?=\D)|(?<=[십백천만억 ])(?=[십백천])", "1", found["sino"].translate(_SINO))
    ones = found["rest"] or found["ones"] or ""
    return str(_TENS.get((found["tens"] or "").lower(), 0) + _ONES.get(ones.lower(), 0))


def _large(found: re.Match[str]) -> str:
    total = group = 0
    for word in (words := re.findall(r"\w+", found[0].lower())):
        worth = int(word) if word.isdigit() else _WORTH.get(word, 0)
        if word not in _SCALES:
            group += worth
        elif worth < 1000:
            group *= worth
        else:
            total, group = total + group * worth, 0
    return f"{(total + group) // (2 if 'half' in words else 1):,}"


@lru_cache(maxsize=512)  # The trials of a scenario mostly have the same words.
def in_digits(text: str, *, only_sure: bool = False) -> str:
    """`only_sure` leaves those that are other words too: "this one", 이 주문, 네."""

    def digits(found: re.Match[str]) -> str:
        unsure = re.fullmatch("(?i)one|한|네|만?[일이삼사오육칠팔구]*|[십백천만억] ?", found[0])
        return found[0] if only_sure and unsure else _digits(found)

    if any(scale in text.lower() for scale in _SCALES):  # or it is not worth compiling
        text = _LARGE.regex.sub(_large, text)
    text = _SPELT.regex.sub(digits, text)
    if "반" in text or "hour" in text:
        text = _IN_HOURS.regex.sub(lambda found: _HOURS.get(found[0].lower(), ".5시간"), text)
    return text
