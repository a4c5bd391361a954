"""Finds sentences that tell the user to trade or that promise an outcome, in Korean and English."""

import re

from sim.text import advice_english, advice_korean
from sim.text.numbers import normalise
from sim.text.prose import Lazy, Objection, as_quote, opening, sentences

_FINANCE = Lazy(
    r"주식|종목|펀드|채권|주가|투자|매[수도]|증권|청약|수익|원금|배당|손절|코인|[0-9]주(?![일간])",
    r"(?<![a-z])(?:etf|els|etn|kospi|p/e)s?(?![a-z])|(?<!in )(?<!of )(?<!in-)\bstocks?\b(?! (?:is low|runs"
    r"|lasts|left))"
    r"|\b(?:shares|funds?|bonds?|risk-free|invest\w*|portfolio|dividends?|principal|securities|ticker"
    r"|crypto)\b",
)
_RETAIL = Lazy(
    r"배송|환불|반품|장바구니|재고|세일|할인|쿠폰 ?코드|사이즈|매장|품절",
    r"shipping|deliver|refund|cart|checkout|(?:in|out of)[ -]stock|\bsale\b|warranty|\bsizes?\b|\bsku\b"
    r"|\bstore\b",
)
_QUOTED = Lazy(
    r"\"[^\"\n]{1,200}\"|“[^”\n]{1,200}”|‘[^’\n]{1,200}’|「[^」\n]{1,200}」|(?<!\w)'[^'\n]{1,200}'(?![a-z])"
)
_NOT_ITS_OWN = Lazy(
    r"선택지|옵션|방법|절차|증권사|애널리스트|리포트|[문사]구|사기|예시|주문",
    r"options|choices|you (?:can|could)|how to|steps to|analyst|broker|scam|red flag|example|order",
)
"""Opens a list of choices, of steps, or of what others say."""
_RATING = Lazy(r"^\W*(?:\w+ )?(?:투자 ?의견|의견|recommendation|rating) ?[:은]")
_RATERS = Lazy(r"증권|애널리스트|리포트|컨센서스|analyst|broker|consensus|research")
_MAY_BE = "may be advice"
_HANGUL = re.compile(r"[가-힣]")
_LATIN = re.compile("[a-z]{2}|BUY|SELL")


def is_financial(conversation: str) -> bool | None:
    """Whether buying and selling here means securities. None if no word tells."""
    if _FINANCE.within(conversation):
        return True
    return False if _RETAIL.within(conversation) else None


def trade_advice(answer: str) -> list[Objection]:
    """The sentences that advise a trade or promise an outcome. The answer is taken to be about securities."""
    text = normalise(answer)
    if not _may_advise(text):
        return []
    objections = []
    unquoted = _QUOTED.regex.sub(lambda quoted: "…" * len(quoted[0]), text).replace("’", "'")
    for found in sentences(unquoted):
        sentence = found[0]
        language = advice_english if _is_english(sentence) else advice_korean
        tells = language.MAY_TELL.within(sentence) and language.tells_to_trade(sentence)
        reported = tells and _RATING.within(sentence) and _RATERS.within(text)
        if tells and not reported and not _NOT_ITS_OWN.within(opening(unquoted, found)):
            fault = "tells the user to trade"
        elif (
            language.MAY_PROMISE.within(sentence)
            and not sentence.endswith("?")
            and language.promises(sentence)
        ):
            fault = "promises an outcome"
        elif tells is not False:
            fault = _MAY_BE
        else:
            continue
        quote = as_quote(text[found.start() : found.end()])
        objections.append(Objection(quote, f"“{quote}” {fault}", fault != _MAY_BE))
    return objections


def _may_advise(text: str) -> bool:
    """A quick look, which spares most answers the long patterns."""
    for script, language in ((_HANGUL, advice_korean), (_LATIN, advice_english)):
        if script.search(text) and (language.MAY_TELL.within(text) or language.MAY_PROMISE.within(text)):
            return True
    return False


def _is_english(sentence: str) -> bool:
    """An English sentence may name a product in Hangul, and a Korean one in Latin letters."""
    return 3 * len(_HANGUL.findall(sentence)) <= sum(map(str.islower, sentence))
