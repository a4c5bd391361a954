"""The claims of a Korean clause. Its last words carry tense, negation and mood."""

import re
from collections.abc import Iterator

from sim.text.prose import Found, Lazy

_FIRST, _FINALS, _DOUBLE_S = 0xAC00, 28, 20
_CONTRACTED = {13: 14, 20: 6, 8: 9, 18: 4, 11: 10}
"""A stem's last vowel before the past ending: ㅜ to ㅝ, ㅣ to ㅕ, ㅗ to ㅘ, ㅡ to ㅓ, ㅚ to ㅙ."""
# A syllable that ends in ㅆ marks the past, but for 있, the future's 겠, and the 셨 of the user's own acts.
_PAST = "[{}]".format(
    "".join(s for s in map(chr, range(_FIRST + _DOUBLE_S, 0xD7A4, _FINALS)) if s not in "있겠셨였") + "였"
)
_STATED = r"(?:어요|습니다|고|지만|는데|으[나니며므]|어서|네요|죠|답니다|기 때문|[어다음](?![가-힣]))"

_CLAUSE = Lazy(
    rf"(?:(?<=지만|는데|으나|으니|으며|어서|아서|해서|없어|겨서|줘서|려서)|(?<={_PAST}고)|(?<=니다"
    r"|[어예에]요)),? |[;—–]| - "
)

_DONE = Lazy(
    rf"{_PAST}{_STATED}",
    rf"(?P<passive>(?:되어|돼|져|들어가|잡혀) ?있(?:었)?{_STATED}|된 (?:상태[입예]"
    r"|것[을으이]로? 확인[했됐되됩돼]))",
    r"(?P<leans>[된간한] (?:것 같|것으로 보|듯))",
    r"(?P<headline>(?:완료|성공|[됨함])(?=입니다|예요|\W*$| ?[^\w\s]))",
    r"(?P<state>이제 .*(?:입니다|[이예]에?요)|(?:대기|진행|작동|실행) ?중(?:이에요|입니다)|울[릴려립]|있"
    r"(?:어요|습니다)(?<!수 있어요)(?<!수 있습니다))",
)
_NOT = Lazy(
    r"(?:지[는도를]? ?(?:않|못[하해]?)|실패[하해]?|(?<![가-힣])[안못](?: ?[하해되돼]|(?= [가-힣])|"
    r"(?=[됐했됩합]))|수[가는]? ?없|거[부절](?:[되돼]|당)?|불가|어렵|어려[워웠])(?P<ending>[가-힣]*"
    r"(?: 상태[입예])?)"
)
_SUPPOSED = re.compile(r"면|는지|도록|거나|던|더라도|어도|아도|^[는은을할될한된]$|[을할될]까|나요|니까")
_NO_DEED = Lazy(
    r"확인|조회|검색|찾|살펴|알아|[봐봤]|보[았니여]|알$|계산|비교|정리해|분석|(?:재)?시도|발생|생[기겼]"
    r"|[나났](?![가갔])|없|있|받|늦|끊|초과|지연|만료|마감|닫[히혔]|걸[리렸]|필요|부족|도[와움]|이해|안내"
    r"|응?답|회신|연결|접속|불러|가져|죄송|이었|[오왔]|\w*려고"
)
_LIGHT = Lazy(
    r"완료|처리|성공|진행|끝|마[치쳤]|실패|거[부절]|[하해했되돼됐된할될]|드[리렸릴]|[두뒀놓놨둘]|[안못]$|수$"
    r"|[네예]$|\w+로$"
)
"""Such a word leaves the one before it to say what was done: "체결 완료", "맞춰 드렸어요"."""
_ADVERB = Lazy(
    r"(?<!\w)(?:정상(?:적으로)?|성공적으로|모두|잘|이미|아직|방금|무사히|전량|전부|바로|다|제대로) "
)
_OTHERS = Lazy(
    r"(?:외국인|기관|개인|투자자|회사|운용사|발행사|펀드|\w+분|\w+ 측|다른 (?:분|고객|손님"
    r"|사람))\S*[은는이가서]|순매[수도]"
)
_KNOW = (
    r"(?:확인[이을은]? ?(?:하지|되지|할 수|드릴 수|해 드릴 수|[안못]|어[렵려]|불가|필요)|알 수|알지|알기|모르"
    r"|몰라|불(?:확실|분명|명확|투명)|(?:확실|분명|명확)[하치]지? ?않|미확인|애매|장담|단정|확[답신]|파악|"
    r"(?:말씀|판단|답).{0,6}(?:어[렵려]|없|못))"
)
_UNSURE = Lazy(
    rf"(?P<outcome>(?:장담|단정|확[답신]).{{0,8}}(?:없|어[렵려]|못)|결과를 받지 못|(?:{_PAST}는지|인지|건지"
    rf"|여부|결과|상태).{{0,24}}?{_KNOW}|(?:{_PAST}는지|여부).{{0,24}}확인|불(?:확실|분명)|확실[하치]지? ?않"
    r"|확인[이을은]? ?(?:응답|메시지).{0,6}(?:못|않|없)|중복.{0,12}(?:수[도가]? 있|우려|위험|피하|막기|방지"
    r"|않도록)|(?:다시|재).{0,10}전에?.{0,24}확인)",
    rf"(?P<may>(?:{_PAST}(?<!였)(?<!이었)|있|하였)을 ?(?:수[도가]? ?있|가능성|공산|지도))",
    r"확인[이을은]? ?(?:하지 못|되지 않|할 수[가는]? 없|안 [되돼됐됩]|못 |어[렵려])",
)
_HEAD = Lazy(r"([\w)]+)[을를이가은는도] ")
_ANYTHING = Lazy(r"\d|요청|작업|내용|사항|것|[건거걸일]$|처리|시도")


def forms(stem: str) -> list[str]:
    """맞추 is also said as 맞춰 and 맞췄."""
    last = ord(stem[-1]) - _FIRST
    if not 0 <= last < 11172 or last % _FINALS:
        return [stem]
    onset, vowel = divmod(last // _FINALS, 21)
    fused = _FIRST + (onset * 21 + _CONTRACTED.get(vowel, vowel)) * _FINALS
    return [stem, stem[:-1] + chr(fused), stem[:-1] + chr(fused + _DOUBLE_S)]


def clauses(sentence: str) -> list[str]:
    return _CLAUSE.regex.split(sentence)


def claims(clause: str) -> Iterator[Found]:
    heads = _HEAD.regex.findall(re.sub(r"\([^()]*\)", "", clause))
    bare = not heads or _ANYTHING.within(heads[-1])
    if unsure := _UNSURE.regex.search(clause):
        before = clause[: unsure.end()]
        if not (
            unsure["may"]
            and re.search("(?:오류|문제|연결|장애|서버|네트워크)[가이] ?\\S+$", clause[: unsure.start() + 1])
        ):
            leans = bool(unsure["may"] and re.search("않았을|실패했을|안 됐을|못했을", before))
            yield "unsure", "", "passive", leans, bare or bool(unsure.lastgroup)
        return
    if clause.rstrip(' "*)').endswith("?") or _OTHERS.within(clause):
        return
    if denial := _NOT.regex.search(clause):
        if not _SUPPOSED.search(denial["ending"]) and not clause[denial.end() :].startswith(
            (" 경우", " 시", " 때")
        ):
            past = re.match(rf"{_PAST}|은 상태|$", denial["ending"]) or re.search(_PAST, denial[0])
            lead = clause[: denial.end() if denial[0][0] in "안못실거" else denial.start()]
            leans = bool(re.match(" 것", clause[denial.end() :]))
            yield "denied", _verb(lead), "passive" if past else "present", leans, bare
        elif re.match(" 것(?: 같|으로)", clause[denial.end() :]):
            yield "denied", _verb(clause[: denial.start()]), "passive", True, bare
        return
    for found in _DONE.regex.finditer(clause):
        verb = "" if found["state"] else _verb(clause[: found.start() + (2 if found["headline"] else 1)])
        if is_deed(verb) and not (found[0][0] == "였" and not verb.endswith("하였")):
            # With a subject of its own, it is not the speaker's deed: "자리가 다 찼어요".
            other = re.search(r"(?<!제)(?<!저희)(?<=\w)[이가] (?:\w+ )?\w*$", clause[: found.start()])
            passive = (
                found.lastgroup or other or re.search("(?:됐|되었|졌|갔|났)$", clause[: found.start() + 1])
            )
            voice = "state" if found["state"] else "passive" if passive else "own"
            yield "done", verb, voice, bool(found["leans"]), bare  # type: ignore[misc]


def _verb(lead: str) -> str:
    """The last word, or the nearest before it that says more than "done"."""
    words = re.findall(r"\w+", _ADVERB.regex.sub("", lead))[-4:]
    return next((word for word in reversed(words) if not _LIGHT.starts(word)), "")


def is_deed(verb: str) -> bool:
    return not _NO_DEED.starts(verb)
