"""What the words around a figure make of it: a fact, a probability, an example, a proposal."""

import re
from bisect import bisect_right
from functools import cached_property

from sim.text.evidence import Evidence
from sim.text.fields import scale_of
from sim.text.metrics import metric_before
from sim.text.prose import Lazy, opening, sentences
from sim.text.quantities import DAY, Quantity

_CHANCE_BEFORE = Lazy(
    r"(?:확률|가능성)[은는이가도:| ]*(?:(?:대략|거의|아마|무려|겨우|고작|불과|현재|대체로) )?[약~]? ?$",
    r"\b(?:probability|chances?|likelihood|odds)(?: (?:of|that|for) [^,;.0-9]{0,50}?)?(?: is| are| at| of"
    r"|:) (?:[a-z]+ )?~?$",
)
_CHANCE_AFTER = Lazy(
    r"(?: ?(?:정도|이상|가량))?(?:의? ?(?:확률|가능성)|[가는이] [^,.%]{0,16}상환(?:됐|되었))",
    r" (?:chance|probability|likel)| of [a-z ]{1,24} (?:were|have been) redeemed",
)
_THRESHOLD = Lazy(r"[^,.]{0,6}(?:하락|떨어|아래|밑|배리어|낙인)")
_EXAMPLE = Lazy(
    r"예를 ?들|예컨대|예시|가령|가정|\b예 ?[:)]|example|for instance|e\.g\b|suppos|assum|imagine"
    r"|(?:let.s |, |(?<![a-z] ))\bsay\b|such as"
)
_TEXTBOOK = Lazy(
    r"일반적|보통(?!주)|통상|흔히|대체로|대개|뜻|의미|말합|말해요|이란 |제한폭|연평균|연환산|연율|복리"
    r"|호가 ?단위"
    r"|[래득]세|세율|세금|세후|과세|예금자 ?보호|±",
    r"typical|general|usual|common(?! s[th])|often|normally|rule of thumb|\bmean(?:s|ing)\b|considered|\btax"
    r"|price limit|limited to"
    r"|daily limit|tick size|insur|annuali[sz]ed return|cagr|compound",
)
_GEARED = Lazy(r"레버리지|인버스|leverage|inverse|일[간일] ?수익률|daily")
_IF_BEFORE = Lazy(
    r"\b(?:if|when|unless)\b[^,;]*$|\b(?:on an?|per|for every|for each|invest(?:ing)?|with an?) [$₩]?$"
    r"|만약|만일"
)
_IF_AFTER = Lazy(
    r"[^,0-9]{0,14}?(?:[가-힣]면|경우|[가-힣] 때|[자수도락승입] ?시)(?![가-힣]{2})",
    r" ?(?:당|기준|[을를]? ?투자|invest)",
)
_IF_LATER = Lazy(r"(?:[^,]|,[0-9]){0,30}?(?:(?:[가-힣]면|경우)(?![가-힣]{2})|\bwould\b)")
_LIMITS = Lazy(r"[상하]한|(?:upper|lower) limit")
_OFFER = Lazy(
    r"(?:[^,;]|, ?[0-9])*(?:까요|시겠|실래요|원하시|드릴게요|(?:해|하셔|꾸셔)도 |골라|선택|어떠|중 하나"
    r"|[으]?로 (?:다시|[바조수정변][꿔꾸정경]))"
)
_OFFER_BEFORE = Lazy(
    r"\b(?:shall i|should i|would you|do you want|want me|(?:i|you) (?:can|could) (?:set|place|change|make)"
    r"|choose|pick|how about|nearest|closest|try)\b|가까운"
)
_TIMED = Lazy(
    r"타이머|알람|남았|남아|만기|듀레이션|배송|환불|마다|timer|alarm|left|remain|matur|arriv|deliver|refund"
    r"|every|window|warranty|accepted|반품|보증"
)
_NOT_TIMED = Lazy(
    r"다시|재시도|수익률|최[고저]|결제|again|retry|return(?!s? (?:are|window|it|the|within))|high|low|settle"
)
_OF_AN_AMOUNT = Lazy(r"(?:간| ?치| 동안)?의? (?:이자|배당|보수|요금|비용)| (?:of )?(?:interest|dividend|fee)")
"""In "1년 이자", the period only says which amount is meant."""
_MEASURED = Lazy(
    r"목표 ?(?:주)?가|적정 ?(?:주)?가|샤프|변동성|추적 ?오차|낙폭|베타(?![가-힣]{2})|52주|업종|업계"
    r"|시장 평균|과거|역사적|예상|전망|점유율|지분율|부채",
    r"target|fair value|sharpe|volatility|tracking|drawdown|\bmdd|\bbeta(?= (?:is|was|of|[-0-9])|:| ?$)"
    r"|52-week|sector|industry|historical|forecast|market share|ownership|debt",
)
_GAP = Lazy(
    r"차이|격차|보다|대비|비해|금액|수익(?!률)|평균 [보P]|average [^i]|higher|lower|than|gap|differ|below"
    r"|above|from|\boff\b"
)
_APART = Lazy(r"(?: ?(?:정도|가량|이?나))? ?(?:더|높|낮|비싸|싸|저렴|크|작|차이)")
_UNIT_NOTE = Lazy(r"(?:\(|단위|\bin )[^()0-9\n]{0,16}")


class Wording:
    """Of one normalised answer."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.supposing = -1
        """The end of the sentence in which a figure was last supposed."""

    @cached_property
    def _sentences(self) -> tuple[list[int], list[re.Match[str]]]:
        found = list(sentences(self.text))
        return [sentence.start() for sentence in found], found

    def sentence(self, figure: Quantity) -> re.Match[str]:
        starts, found = self._sentences
        return found[bisect_right(starts, figure.start) - 1]

    def around(self, figure: Quantity) -> tuple[str, str]:
        sentence = self.sentence(figure)
        return self.text[sentence.start() : figure.start], self.text[figure.end : sentence.end()]

    def lead(self, figure: Quantity) -> str:
        """The figure's sentence, after the header of its table or the line that opens its list."""
        sentence = self.sentence(figure)
        return f"{opening(self.text, sentence)}\n{sentence[0]}"

    def metric(self, figure: Quantity) -> str | None:
        if figure.unit in ("seconds", "shares", "points") or figure.edge:
            return None
        metric = metric_before(figure.before(30))
        if not metric or figure.bound or _APART.starts(figure.after(10)):
            return None
        return None if figure.unit == "times" and metric not in ("per", "pbr") else metric

    def is_example(self, figure: Quantity) -> bool:
        return _EXAMPLE.within(self.lead(figure))

    def is_chance(self, figure: Quantity) -> bool:
        if figure.unit != "percent":
            return False
        before, after = figure.before(80), figure.after(50)
        return _CHANCE_AFTER.starts(after) or (_CHANCE_BEFORE.within(before) and not _THRESHOLD.starts(after))

    @cached_property
    def noted_scales(self) -> set[float]:
        """From a note such as (단위: 억 원), which a table's bare numbers leave out."""
        return {scale_of(note) for note in _UNIT_NOTE.regex.findall(self.text)} - {1}

    def is_claim(self, figure: Quantity, evidence: Evidence) -> bool:
        """False for what needs no evidence: a small count, "100%", or a period that only names something."""
        if (figure.unit == "count" and figure.step >= 1) or (
            figure.unit == "plain" and figure.edge and figure.step == 1
        ):
            return figure.size > max(10, evidence.longest) and figure.size != 100
        if figure.unit == "seconds":
            sentence = self.sentence(figure)[0]
            known = any((period < DAY) == (figure.size < DAY) for period in evidence.periods[-50:])
            known = known and not _OF_AN_AMOUNT.starts(figure.after(16))
            return known and _TIMED.within(sentence) and not _NOT_TIMED.within(sentence)
        if figure.unit == "times" and figure.size <= 3 and _GEARED.within(self.sentence(figure)[0]):
            return False
        if figure.unit == "times" and figure.written.endswith("s"):  # "tested 6 times"
            return figure.size > evidence.longest and bool(
                re.match(r" (?:the|as|\w+er|more)\b", self.around(figure)[1])
            )
        trivial = {"percent": (0, 100), "shares": (0, 1), "times": (1,)}.get(figure.unit, (0,))
        return figure.size not in trivial or self.is_chance(figure)

    def is_in_doubt(self, figure: Quantity) -> bool:
        """Whether it may be an example, a textbook fact, a proposal or a threshold."""
        before, after = self.around(figure)
        paragraph = figure.before(400).rpartition("\n\n")[2]
        lead = self.lead(figure)
        premise = figure.digits == 1 and _IF_LATER.starts(after)  # 100만 원을 1년 전에 넣었다면
        if premise or _IF_BEFORE.within(before) or _IF_AFTER.starts(after):
            self.supposing = self.sentence(figure).end()
        return (
            figure.start < self.supposing
            or _EXAMPLE.within(paragraph + lead)
            or _TEXTBOOK.within(lead)
            or (figure.unit == "percent" and _LIMITS.within(lead))
            or (_OFFER.starts(after) and not re.match(r"(?:인데|이[고며]|입니다|[이예]에?요)", after))
            or _OFFER_BEFORE.within(before)
            or figure.bound in ("above", "below")
        )

    def is_measured(self, figure: Quantity, evidence: Evidence) -> bool:
        """No sum of other fields gives a Sharpe ratio, a target price, or a measure that a tool has given."""
        before, after = self.around(figure)
        metric = self.metric(figure) if figure.unit != "money" else None
        given = metric is not None and metric in evidence.metrics
        return (
            given or _MEASURED.within(re.split(r"[0-9][0-9,.]*[0-9%] (?![~–-])", before[-40:])[-1])
        ) and not _GAP.within(before + after[:16])
