"""Reads what each figure of a text says: its unit, direction and exactness, or that it is only a label."""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from sim.text.numbers import Figure, figures
from sim.text.prose import Lazy

Unit = Literal["percent", "points", "money", "shares", "times", "seconds", "count", "plain", "label"]
"""`points` are percentage points. A `label` is a date, an ordinal, an id or part of a name."""

DAY = 86_400
MONTH = DAY * 365 / 12
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY, "month": MONTH}
SECONDS["year"] = 12 * MONTH

_HUNDREDTHS = {"basis": "points", "cent": "money"}
_UNIT = Lazy(
    r"[ -]?(?:(?P<points>% ?p\b|%p|% ?포인트|퍼센트 ?포인트|pp\b|p\.p\.|(?:percentage|%)[ -]points?)"
    r"|(?P<basis>bps?(?![a-z])|basis points?)|(?P<percent>%|퍼센트|프로(?![그젝필모])|per ?cent)|(?P<money>원"
    r"(?![금칙래인])|달러|유로|위안|엔(?![진비])|(?:won|krw|usd|eur|jpy|gbp|yen|dollars?|euros?)\b)"
    r"|(?P<cent>센트|cents?\b|¢)|(?P<week>주일|주간|weeks?\b)|(?P<shares>주(?![문가식요])|(?<=[0-9])주(?=가 "
    r"(?:모두 |전부 )?(?:체결|매[수도]|남|주문|접수))|좌|(?:shares?|units?)\b)|(?P<times>배(?![당송리])|x"
    r"(?![a-z0-9])(?! ?[$₩€£(]?[0-9])|×(?! ?[$₩€£(]?[0-9])|-?fold|times\b)|(?P<second>초(?![과기])|sec"
    r"(?:ond)?s?\b)|(?P<minute>분(?![기의할산석])|min(?:ute)?s?\b)|(?P<hour>시간|h(?:ou)?rs?\b)|(?P<day>"
    r"(?:영업|거래)?일(?![반부정])|(?:business |trading |working )?days?\b)|(?P<month>개월|달|months?\b)"
    r"|(?P<year>년|y(?:ea)?rs?\b)|(?P<count>개|건|명|곳|종목|점))"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_NAME = rf"\b(?:{_MONTHS})(?:[a-z]{{0,6}})\.?"
_LABEL = Lazy(
    r"(?<![0-9,.])(?:(?:19|20)[0-9]{2}(?:[-./] ?[01]?[0-9](?![0-9])(?:[-./] ?[0-3]?[0-9](?![0-9]))?(?![%원])"
    r"| ?년|[-~](?:20)?[0-9]{2}\b)|[0-9]{1,2} ?월(?: ?[0-9]{1,2}(?:일? ?[~-] ?[0-9]{1,2})? ?일)?"
    r"|[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?|[0-9]{1,2}시(?!간)(?: ?[0-9]{1,2}분)?(?: ?[0-9]{1,2}초)?"
    r"|[0-9]{1,2}/[0-9]{1,2}(?:/[0-9]{2,4})?(?![0-9/%.,])|[0-9]{2}년(?= ?[0-9]{1,2} ?(?:월|분기))|"
    r"(?:0[0-9]{1,2}-[0-9]{3,4}|1[0-9]{3}|1-[0-9]{3}-[0-9]{3}|[0-9]{3}-[0-9]{3})-[0-9]{4}(?![0-9])"
    rf"|[0-9]{{1,2}} (?=[a-z]{{3}}){_MONTH_NAME}(?= [0-9]{{4}}|[,.)]|$))",
    rf"{_MONTH_NAME} [0-9]{{1,2}}(?:[-–][0-9]{{1,2}})?(?![0-9%]|[.,][0-9])",
    r"https?://\S+|52(?:주(?= ?(?:[최신]?[고저]|범위|변동|밴드|가격|기준|동안|간|내|중))|[- ]week)",
)
_MONTH = rf"({_MONTHS})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_DATE = Lazy(
    r"(?<![\d.])(?:19|20)\d\d(?:[-./] ?|(?=\d{4}\b))(1[0-2]|0?\d)[-./]? ?([0-3]?\d)(?!\d)"
    r"|(\d\d?)월 ?(\d\d?)일",
    rf"{_MONTH} (\d\d?)(?:st|nd|rd|th)?\b(?![.,:]\d)|\b(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?{_MONTH}",
    r"(?<![\d:+])(?P<hour>[0-2]?\d)(?::(\d\d)|(?<='\d\d)([0-5]\d)[0-5]\d'|시(?!간)(?: ?(\d\d?)분)?"
    r"| ?[ap]\.?m\b)",
)
_LABEL_HINT = Lazy(r"[0-9](?:[-/:~.] ?[0-9]| ?[년월시])|http|52", _MONTH_NAME)
_LABEL_AFTER = Lazy(
    r" ?(?:분기|반기|위(?!안)|등급|순위|단계|번|호(?!가)|회|차(?!이)|가지|째|세(?![금후전])|대(?![비략]))",
    r"(?:st|nd|rd|th)\b| ?[ap]\.?m\b|(?![km][gml]\b)[a-z]{1,2}(?![a-z])|\ufe0f|(?<=: \d)\) ",
)
_LABEL_BEFORE = Lazy(r"(?:[a-z#_]|(?-i:[A-Z0-9][A-Z])[-_]|\b[a-z][-+]|\bno\. ?|(?<![가-힣])제|['’]|\[\^?)$")
_CURRENCY = Lazy(r"(?:[$₩€£¥]|(?:krw|usd|eur) ?)[-+]?$")
_LINK = Lazy(r" ?(?:[~–-]|to|and|에서) ?[-+$₩]?")
_STATED = Lazy(r"(?:\b(?:is|was|are|were|of|at)|[:|=은는이가]) ?[-+]?$")
_NAMED = Lazy(r"(?-i:[A-Z])[\w&]* $")
_MEASURED = Lazy(r" (?-i:[a-z])| ?°|[가-힣]")

_ROUGH_BEFORE = Lazy(
    r"(?:(?<![가-힣])약|대략|거의|얼추|about|around|roughly|approx(?:imately|\.)?|nearly|almost|close to|some"
    r"|[≈~])\W{0,3}(?:krw |usd )?$"
)
_ROUGH_AFTER = Lazy(r" ?(?:정도|가량|쯤|내외|안팎|수준|남짓|가까|에 가까|전후|선|여|or so|-?ish)")
_ABOVE = Lazy(r"(?:over|above|(?:more|higher|greater) than|at least|exceed\w*|최소|>=?|≥) ?[$₩]?$")
_BELOW = Lazy(r"(?:under|below|(?:less|lower|fewer) than|at most|<=?|≤) ?[$₩]?$")
_BOUND_AFTER = Lazy(
    r"(?:[을를이가도에] ?| )?(?:(?P<above>이상|넘|초과|웃|상회|돌파|or more|or higher|\+)"
    r"|(?P<below>이하|미만|밑|하회|안 되|못 미|or less|or lower)|(?P<band>대(?![비략])))"
)
_FILLER = r"(?: (?:by|of|about|around|roughly|nearly|another|just|only))*:? \(?(?:[$₩]|krw )?$"
_SINCE = r" (?:today|on the|than (?:yesterday|last|the previous|a \w+ ago))"
_TREND_BEFORE = Lazy(
    r"(?P<up>(?:[▲↑📈🔺]|상승[률폭]?[은이:]?)[ (]*$|\b(?:(?<!make )(?<!makes )(?<!made )(?<!making )"
    r"(?<!take )(?<!takes )up|rose|risen|gain(?:ed)?|climbed|jumped|grew|grown|increased?|advanced|rallied"
    rf"|surged|soared|(?<!to )(?<!must )rise|(?:edged|moved|closed|inched|trading) higher){_FILLER})",
    rf"(?P<down>(?:[▼▽↓📉🔻]|하락[률폭]?[은이:]?|마이너스)[ (]*$|\b(?:down|fell|fallen|los[ts]s?|drop(?:ped)?"
    r"|decreased?|declined?|slipped|slid|shed|plunged|dipped|tumbled|sank|shrank|minus|negative"
    rf"|(?:edged|moved|closed|inched|trading) lower){_FILLER})",
)
_TREND_AFTER = Lazy(
    r"\)?(?: ?\([^()]{1,14}\))?(?: ?(?:정도|가량|만큼|이나|[이가나의]))? ?(?:(?P<up>상승|올[랐라]|오[른름]"
    r"|증가|늘[었어]|급등|뛰었|뛴|성장|강세|반등|높아[졌진]|(?:수익|이익)(?:[을이] ?[냈났내나기거]| ?중"
    rf"|이에요|입니다)|[▲↑]|(?:gain|increase|rise|profit(?! margin)|up(?! to)|higher{_SINCE})\b)"
    r"|(?P<down>하락|내[렸린려림]|떨어|감소|줄[었어]|급락|빠[졌진]|밀[렸린]|순?손실|손해|적자|약세|낮아[졌진]"
    rf"|마이너스|[▼↓]|(?:loss|drop|decline|decrease|fall|down|lower{_SINCE}|off(?! (?:its|the)))\b))"
    r"(?![가-힣]{0,3}[면야](?![가-힣]))"
)


@dataclass
class Quantity:
    """The words that qualify it are read only when they matter."""

    text: str
    start: int
    end: int
    """With its unit."""
    size: float
    """Without its sign. Durations are in seconds, and basis points in points."""
    step: float
    unit: Unit
    written_sign: int = 0
    scaled: bool = False
    """Written with a word such as 억 or billion."""
    edge: Literal["low", "high", None] = None
    """Which end of a range it is."""
    low: "Quantity | None" = None
    """For the high end of a range, the other."""

    @property
    def written(self) -> str:
        return self.text[self.start : self.end]

    def before(self, length: int) -> str:
        return self.text[max(0, self.start - length) : self.start]

    def after(self, length: int) -> str:
        return self.text[self.end : self.end + length]

    @cached_property
    def sign(self) -> int:
        """From a written sign, or from a word such as 하락 or "up"."""
        if self.written_sign or self.unit in ("seconds", "label"):
            return self.written_sign
        trend = _TREND_BEFORE.regex.search(self.before(32)) or _TREND_AFTER.regex.match(self.after(32))
        return 0 if not trend else 1 if trend["up"] else -1

    @cached_property
    def rough(self) -> bool:
        return _ROUGH_BEFORE.within((self.low or self).before(20)) or _ROUGH_AFTER.starts(self.after(32))

    @cached_property
    def bound(self) -> str | None:
        """`above`, `below`, or `band` for 7만 원대."""
        if bound := _BOUND_AFTER.regex.match(self.after(32)):
            return bound.lastgroup
        before = self.before(16)
        return "above" if _ABOVE.within(before) else "below" if _BELOW.within(before) else None

    @property
    def digits(self) -> int:
        """How many significant digits it has."""
        return len(str(round(self.size / self.step)).rstrip("0"))

    @property
    def grain(self) -> float:
        """The place of its last significant digit."""
        grain = self.step
        whole = self.unit != "seconds" and not (grain < 1 and self.size % 1)  # The 0 of 483.30 is meant.
        while self.size and whole and abs(math.remainder(self.size, grain * 10)) < grain / 2:
            grain *= 10
        return grain

    def span(self) -> tuple[float, float]:
        """The sizes that it is a fair way to write."""
        size, step, coarse = self.size, self.step, self.grain
        if self.bound == "band":
            return size, size + coarse
        if self.rough or self.bound or self.edge:
            step = max(step * (2 if self.rough and size >= 20 * step else 1), min(coarse, size / 5))
        elif size / coarse >= 100:
            step = coarse
        if self.unit == "seconds":
            step = min(step, size / (4 if self.rough else 10))
        below, above = step / 2, max(step / 2, min(step * 0.999, size / 20))  # rounded, or cut short
        if self.bound == "above" or self.edge == "low":
            above = max(above, min(coarse, size / 4))
        if self.bound == "below" or self.edge == "high":
            below = max(below, min(coarse, size / 4))
        return size - below * 1.000001, size + above * 1.000001


def quantities(text: str, *, any_number: bool = False) -> list[Quantity]:
    """The quantities of a normalised text. With `any_number`, a bare one is never taken for a name."""
    found = [figure for figure in figures(text) if not figure.code]
    if not found:
        return []
    labels = bytearray(len(text))
    if _LABEL_HINT.within(text):
        for label in _LABEL.regex.finditer(text):
            labels[label.start() : label.end()] = b"\1" * len(label[0])
    read: list[Quantity] = []
    for figure in found:
        quantity = _read(text, figure, bool(labels[figure.start]))
        if not read or not _joined(text, read[-1], quantity, figure):
            read.append(quantity)
    for quantity in read:
        if quantity.unit == "plain" and not quantity.edge and not any_number:
            quantity.unit = _bare(quantity)
    return read


@lru_cache(maxsize=256)  # Every episode of a run has the same system prompt.
def dates(text: str) -> dict[tuple[int, int], str]:
    """As written, by year and 0, by month and day, or by minus the hour on a 12-hour clock and the minute."""
    read = {
        (int(year), 0): year for year in re.findall(r"(?<![\d.,$])20[0-4]\d(?![\d원]|[.,]\d+(?![.\d]))", text)
    }
    for found in _DATE.regex.finditer(text):
        parts = [int(p) if p.isdigit() else _MONTHS.find(p.lower()) // 4 + 1 for p in found.groups() if p]
        first, second, *_ = *(parts[::-1] if found["day"] else parts), 0
        read[-(first % 12) if found["hour"] else first, second] = found[0]
    return read


def _read(text: str, figure: Figure, label: bool) -> Quantity:
    start, end = figure.start, figure.end
    quantity = Quantity(text, start, end, float(figure.value), float(figure.step), "plain", figure.sign)
    quantity.scaled = not text[end - 1].isdigit() or not text[start:end].isascii()
    before = quantity.before(6)
    unit = _UNIT.regex.match(text, end)
    name = unit.lastgroup if unit else None
    if label:
        quantity.unit = "label"
    elif _CURRENCY.within(before):
        quantity.unit = "money"
        quantity.end = unit.end() if unit and name == "money" else end
    elif unit and name:
        factor = SECONDS.get(name, 0.01 if name in _HUNDREDTHS else 1)
        quantity.unit = "seconds" if name in SECONDS else _HUNDREDTHS.get(name, name)  # type: ignore[assignment]
        quantity.size *= factor
        quantity.step *= factor
        quantity.end = unit.end()
        if name in ("count", "day") and _LABEL_BEFORE.within(before):
            quantity.unit = "label"
    elif _LABEL_BEFORE.within(before) or (
        not quantity.scaled and quantity.step >= 1 and _LABEL_AFTER.regex.match(text, end)
    ):
        quantity.unit = "label"
    return quantity


def _joined(text: str, first: Quantity, second: Quantity, figure: Figure) -> bool:
    """Adds `30분` to `1시간` and returns True; or marks the two as the ends of a range."""
    between = text[first.end : second.start]
    if first.unit == second.unit == "seconds" and between in ("", " ", " and ") and second.size < first.step:
        first.size, first.step, first.end = first.size + second.size, second.step, second.end
        return True
    if first.unit not in ("plain", second.unit) or not _LINK.regex.fullmatch(between):
        return False
    if first.unit == "plain" and between in (" - ", " – ") and first.step == 1:
        return False  # KODEX 200 – 12.5%
    if second.unit == "label":
        first.unit = "label"  # 1~3위
        return False
    if first.unit == "plain" and second.unit != "plain":
        factor = second.size / float(figure.value) if figure.value else 1
        first.size, first.step, first.unit = first.size * factor, first.step * factor, second.unit
    if (
        second.scaled
        and not first.scaled
        and (digits := re.match(r"[0-9,.]*", text[figure.start : figure.end]))
    ):
        scale = 10 ** (len(str(int(figure.value))) - len(digits[0].replace(",", "").partition(".")[0]))
        if first.size * scale <= second.size:  # 3~5만 원
            first.size, first.step, first.scaled = first.size * scale, first.step * scale, True
    if first.unit != "plain" or between.strip() in ("~", "-", "–"):
        first.edge, second.edge, second.low = first.edge or "low", "high", first
        second.written_sign = 0 if between == "–" else second.written_sign
    return False


def _bare(quantity: Quantity) -> Unit:
    """What a number with no unit is. A whole one is a label unless the words around it make it a figure."""
    written, before, after = quantity.written, quantity.before(16), quantity.after(20)
    if not written.isdigit():
        heading = "." in written and not before.rpartition("\n")[2].strip("# ") and "#" in before
        return "label" if heading else "plain"
    if len(written) >= 6 or 1900 <= quantity.size <= 2100:
        return "label"
    coded = re.search(r"번호|코드|code|number|\bid\b|status|error|(?:last|first|top|out of) $", before, re.I)
    measured = _MEASURED.starts(after) and not _NAMED.within(before)
    return "count" if (measured or _STATED.within(before)) and not coded else "label"
