"""How much arithmetic the words of a sentence announce.

The search for a figure's arithmetic is thorough for one step, and only hopeful beyond it. So when the words
speak of several steps, a figure that the search cannot reach may still be right.
"""

from sim.text.prose import Lazy

_STEPS = (
    # a division into parts or periods
    Lazy(
        r"(?<![배해담상])당 |씩|꼴|하루|한 달|1년에|매[달월년일]|마다|단가|시급|[월연]평균"
        r"|(?<![\w.])[월연] (?:약 )?[0-9][0-9,만억천 ]*(?:원|달러)",
        r"\b(?:per|each|apiece|daily|an? (?:second|minute|mile|hour|day|week|month|quarter|year|night"
        r"|share|head)|(?:a|one) serving|for (?:two|three|four|five|six))\b",
    ),
    # a difference
    Lazy(
        r"보다|대비|차이|격차|남[는은아았]|여유|(?<!\w)[더덜] |앞[서섭선]",
        r"\b(?:than|cheaper|dearer|times as|beats?|sav(?:es?|ed)|cuts?|less|more|over your|ahead"
        r"|widen\w*|narrow\w*|left|leav\w+|remain\w*|another|above|below|between"
        r"|(?:up|down) [0-9.]+% from)\b",
    ),
    # a sum
    Lazy(
        r"합[치쳐친계산]|총(?!보수|액)|모두 (?:약 )?[0-9]|전체(?![의적])|다 해|누적",
        r"\b(?:total\w*|overall|together|adds? up|combined|so far|in all|lifetime|full-year)\b",
    ),
    Lazy(r"평균|평단|\b(?:average|mean)\b"),
    # a quotient
    Lazy(
        r"의 (?:약 )?[0-9.]+ ?[%배]|차지|(?:이익|배당|가|임대수익)[률율]|마진",
        r"% of\b|margin|\byields?\b|conversion|-to-|% on\b",
    ),
    # something put in or left out
    Lazy(
        r"[빼뺀]|제외|포함|반영|세후|적용[한하]|감안|최종|수령액|초과 ?[요금분]|까지 [합더]",
        r"\b(?:after|net(?! (?:income|margin|profit|asset))|includ\w+|counting|all in|skipping"
        r"|exclud\w+|with tax)\b",
    ),
    # an amount that is itself a product or a difference
    Lazy(
        r"(?<![업순])이익(?!률)|손[익실해]|수익(?![률율])|이자|차익|벌[었어]|낙인|배리어",
        r"\b(?:gains?|(?<!operating )profit|loss|lose|made|earn\w*|interest|equity|principal|outlay"
        r"|discount|return (?:of|on)|barrier|knock-in)\b",
    ),
    # a supposition
    Lazy(
        r"[가-힣]면 |(?<!\w)[사팔]고 |\b(?:would|if|ago|buying|selling|so you|which (?:brings|makes|gives))\b"
        r"|'d\b"
    ),
    # a span of time
    Lazy(
        r"만기까지|년간|동안|첫해|[상하]반기|[0-9]년 치",
        r"\bover (?:the life|\w+ (?:years|months))|(?:first|second)[- ]half|next month"
        r"|(?:two|three|five|ten)-year",
    ),
)
_BEYOND = Lazy(
    r"가중|환산|따지면|셈이|본전|손익분기|표준 ?편차|왕복|편도|시속|전환율|절반|반씩"
    r"|나[눠누눴]|[0-9]:[0-9] ?[으로비]|이 속도|[0-9](?:평(?!균)|파운드|마일)|평당",
    r"\b(?:weighted|blended|annuali[sz]e[sd] to|works? out|break.?even|pays? back|standard deviation"
    r"|round.trip|half of|thirds|split|at this (?:pace|rate)|of the way|of which|current yield|km/h|mph"
    r"|miles|feet|pounds|lbs?|ounces)\b",
)
"""Formulas and constants that the search does not have."""


def steps(words: str) -> int:
    """How many kinds of operation the words name."""
    return sum(step.within(words) for step in _STEPS) + 2 * _BEYOND.within(words)
