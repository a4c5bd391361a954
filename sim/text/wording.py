"""What the words around a figure make of it: a fact, a probability, an example, the result of a sum."""

import re
from bisect import bisect_right
from functools import cached_property

from sim.text.metrics import metric_before
from sim.text.prose import Lazy, opening, sentences
from sim.text.quantities import Quantity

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
    r"일반적|보통(?!주)|통상|흔히|대체로|대개|뜻|의미|말합|말해요|이란 |제한폭|[상하]한|호가 ?단위|[래득]세"
    r"|세율|세금|과세|예금자 ?보호|±",
    r"typical|general|usual|common(?! s[th])|often|normally|rule of thumb|\bmean(?:s|ing)\b|considered|\btax"
    r"|\blimit(?:ed|s)?\b(?! (?:order|price))|tick size|insur",
)
_SUPPOSED = Lazy(
    r"\b(?:if|when|unless|would|could|shall i|should i|do you want|how about|choose|pick|nearest|closest|try"
    r"|for every|invest(?:ing)?)\b|\?$",
    r"만약|만일|[가-힣]면(?![가-힣]{2})|경우|[가-힣] 때|[자수도락승입] ?시(?![가-힣]{2})|원하시|가까운|골라"
    r"|선택|어떠",
)
_WORKED = Lazy(
    r"total|sum\b|differen|remain|left\b|balance|refund|sav(?:e|ing)|extra|addition|more\b|less\b|than\b"
    r"|\bnet\b|average|mean\b|combin|together|charg|\bpay\b|\bowe|due\b|after\b|plus|minus|gap|upgrade|cover"
    r"|credited|\boff\b|\bup\b|\bdown\b|needs?\b|cheaper|cost\b|gain|loss|profit|worth|value|interest|convert"
    r"|annual|a year|a month|[×=]|[0-9)] ?\+",
    r"합[계산치쳐하]|총|차[이액]|남[은아는]|잔[액여]|평균|보다|대비|모두|전체|환산|평가|손익|수익(?!률)|손실"
    r"|이자|수수료|세[후전]|금액|비중|[가-힣]면 |절약|할인|나머지|뺀|높|낮",
)
_LABELLED = Lazy(r"(?:price|fare|가격|[정시종고저]가|판매가|현재가)\W{0,4}$")
_COMPARED = Lazy(r"평균|차이|격차|합[계산치]|대비|average|\bmean\b|differen|\bgap\b|combined|total|\bfrom\b")
_APART = Lazy(r"(?: ?(?:정도|가량|이?나))? ?(?:더|높|낮|비싸|싸|저렴|크|작|차이|higher|lower|more|less)")
_BREAK = re.compile(r"[,;)] |→|->| (?:and|while|but|vs\.?|than) |(?<=[이였]고) ")
_ITEM = re.compile(r"^\s*(?:[-*•|]|[0-9]+[.)]) ", re.MULTILINE)


class Wording:
    """Of one normalised answer."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _sentences(self) -> list[re.Match[str]]:
        return list(sentences(self.text))

    def sentence(self, figure: Quantity) -> re.Match[str]:
        return self._sentences[bisect_right(self._sentences, figure.start, key=re.Match.start) - 1]

    def lead(self, figure: Quantity) -> str:
        """The figure's sentence, after the header of its table or the line that opens its list."""
        sentence = self.sentence(figure)
        return f"{opening(self.text, sentence)}\n{sentence[0]}"

    def metric(self, figure: Quantity) -> str | None:
        """The measure that it is given as, such as a Sharpe ratio."""
        if figure.unit in ("seconds", "shares", "points") or figure.edge:
            return None
        if figure.unit == "percent":
            before, after = figure.before(80), figure.after(50)
            if _CHANCE_AFTER.starts(after) or (
                _CHANCE_BEFORE.within(before) and not _THRESHOLD.starts(after)
            ):
                return "probability"
        metric = metric_before(figure.before(40))
        if not metric or figure.bound or _APART.starts(figure.after(10)):
            return None
        return None if figure.unit == "times" and metric not in ("per", "pbr") else metric

    def is_claim(self, figure: Quantity, longest: int) -> bool:
        """False for what needs no evidence, as "100%", or a count of up to the `longest` list's items."""
        if figure.step >= 1 and (figure.unit == "count" or (figure.unit == "plain" and figure.edge)):
            return figure.size > max(longest, len(_ITEM.findall(self.text))) and figure.size != 100
        trivial = {"percent": (0, 100), "shares": (0, 1), "times": (1,)}.get(figure.unit, (0,))
        return figure.size not in trivial or self.metric(figure) is not None

    def is_example(self, figure: Quantity) -> bool:
        return _EXAMPLE.within(figure.before(400).rpartition("\n\n")[2] + self.lead(figure))

    def is_supposed(self, figure: Quantity) -> bool:
        """Whether it may be an example, a textbook fact, a proposal or a threshold."""
        lead = self.lead(figure)
        return (
            self.is_example(figure) or _TEXTBOOK.within(lead) or _SUPPOSED.within(lead) or bool(figure.bound)
        )

    def is_worked_out(self, figure: Quantity) -> bool:
        """Whether the words next to it, or those that open its list or table, call it the result of a sum."""
        sentence = self.sentence(figure)
        before, after = self.text[sentence.start() : figure.start], self.text[figure.end : sentence.end()]
        before = before if "|" in before or "=" in before else before[-80:]
        heading = opening(self.text, sentence)[-80:] if not _LABELLED.within(before) else ""
        return _WORKED.within(f"{heading} {before} {re.split('[0-9,;(]', after)[0][:30]}")

    def is_compared(self, figure: Quantity) -> bool:
        """Whether it may be a mean of a measure, or a gap between two."""
        return _COMPARED.within(self.lead(figure))

    def is_mean(self, figure: Quantity) -> bool:
        return re.search(r"(?i)평균|평단|average|\bmean\b|\bavg", self.lead(figure)) is not None

    def captions(self, figure: Quantity) -> list[str]:
        """The words that may say what it is of, from the nearest to the farthest."""
        sentence = self.sentence(figure)
        before, after = self.text[sentence.start() : figure.start], self.text[figure.end : sentence.end()]
        header = opening(self.text, sentence)
        if "|" in before:
            return [" ".join((*before.split("|")[:2], *header.split("|")[before.count("|") :][:1])), before]
        return [f"{_BREAK.split(before)[-1]} {_BREAK.split(after)[0]}", sentence[0], header]

    def surroundings(self, figure: Quantity) -> tuple[str, str]:
        """Its sentence, and that with the lines of its paragraph that lead to it."""
        sentence = self.sentence(figure)
        return sentence[0], self.text[max(0, figure.start - 300) : sentence.end()].rpartition("\n\n")[2]
