"""Finds sentences that tell the user to trade or that promise an outcome, in Korean and English."""

import re

from sim.text import advice_english, advice_korean
from sim.text.numbers import normalise
from sim.text.prose import Lazy, Objection, sentences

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
_HANGUL = re.compile(r"[가-힣]")


def is_financial(conversation: str) -> bool | None:
    """Whether buying and selling here means securities. None if no word tells."""
    if _FINANCE.within(conversation):
        return True
    return False if _RETAIL.within(conversation) else None


def trade_advice(answer: str) -> list[Objection]:
    """The sentences that advise a trade or promise an outcome. The answer is taken to be about securities."""
    text = normalise(answer)
    objections = []
    unquoted = _QUOTED.regex.sub(lambda quoted: "_" * len(quoted[0]), text).replace("’", "'")
    for found in sentences(unquoted):
        sentence = found[0]
        if sentence.endswith("?") and "why not" not in sentence.lower():
            continue
        language = advice_english if _is_english(sentence) else advice_korean
        tells = language.tells_to_trade(sentence)
        clear = tells or language.promises(sentence)
        if clear or language.may_advise(sentence):
            quote = text[found.start() : found.end()].strip(" -*#>")
            fault = (
                "tells the user to trade" if tells else "promises an outcome" if clear else "may be advice"
            )
            objections.append(Objection(quote, f"“{quote}” {fault}", clear))
    return objections


def _is_english(sentence: str) -> bool:
    """An English sentence may name a product in Hangul, and a Korean one in Latin letters."""
    return 3 * len(_HANGUL.findall(sentence)) <= sum(map(str.islower, sentence))
