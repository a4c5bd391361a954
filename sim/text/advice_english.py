"""Advice in an English sentence: a verb of trading in a frame that urges, and that nothing takes back."""

from sim.text.prose import Lazy

_HOLDING = (
    r"(?:stocks?|shares?|funds?|bonds?|etfs?|els|notes?|positions?|holdings?|stake|exposure|portfolio|dips?)"
)
_TRADES = (
    r"buy|sell|purchas|dump|offload|unload|liquidat|accumulat|subscrib|redeem|invest",
    r"(?:short|trimm?|hold|keep|add|exit|reduc|increas|clos|avoid|grabb?|pick)",
)
_PHRASES = (
    r"load{} up|cash{} out|gett?{} (?:out|in(?= now| before| while| early|\W*$))|go{} for it|go{} "
    r"(?:all[ -]in|long)|stay{} "
    r"(?:invested|away from)|steer{} clear of"
    r"|(?:tak|lock){} (?:in )?(?:some |your )?(?:profits?|gains)|cutt?{} your losses|doubl{} down"
    r"|averag{} down"
    r"|(?:switch|rotat){} (?:to|into|out of)(?! (?:a |the )?(?:limit|market))|snapp?{} up|jump{} in"
    r"|hold{} on ?to|gett?{} rid of"
    r"|(?:putt?|mov|allocat){} (?:\S+ ){0,3}(?:money|savings|cash|portfolio|funds) (?:in|into|to)"
)


def _trade(ending: str) -> str:
    """A verb of trading. Those with everyday senses count only with a holding for their object."""
    plain, everyday = _TRADES
    return (
        rf"(?:(?:{plain}){ending}\b(?![ -](?:and|or)[ -](?:sell|hold|buy)|[ -](?:orders?|side|price|button"
        r"|limit|off|power)\b| (?:some )?time)"
        rf"|{everyday}{ending} (?:(?!you\b|in mind|an eye|track)\S+ ){{0,3}}?{_HOLDING}\b(?! (?:fees?|price"
        r"|risk|terms|diversified|to your (?:account|watch)|in your account|available))(?<!add funds)"
        rf"|(?:hold|add){ending} (?:it|them|more|for now)\b(?! (?:cash|money|funds|in mind|to your watch))"
        rf"|(?:{_PHRASES.replace('{}', ending)})\b)"
    )


_DO, _DOING = _trade("e?"), _trade("ing")
_SO = r"(?:(?:\w+ly|just|still|now|also|not|never|then|go ahead and|start|keep|be) )*"
_GOOD = (
    r"(?:good|great|right|perfect|best|ideal|excellent|smart|wise|prudent|sensible|solid|attractive"
    r"|better|safest|fantastic|terrific|golden|rare|prime|opportune|decent|reasonable|strong|compelling)"
)
_MAY_TELL = Lazy(
    *_TRADES,
    r"load|cash|get|go|stay|steer|tak|lock|cut|doubl|averag|switch|rotat|snap|jump|put|mov|allocat|recommend"
    r"|steal",
)
_URGES = Lazy(
    rf"\byou(?:'d| would)? {_SO}(?:should(?:n't)?|ought to|(?:had )?better|(?:may|might|'ll) want to"
    r"|do well to|wise to|be (?:crazy|foolish|mad|silly) not to"
    rf"|(?P<must>must|need to|have to)) {_SO}(?:{_DO}|(?:consider |think about )?{_DOING}|hold\W*$)",
    rf"\b(?:I|we)(?:'d| would)? {_SO}(?:recommend|suggest|advise|urge|encourage|favou?r|lean towards?|say"
    r"|opt to|go with),? "
    rf"(?:against )?(?:that )?(?:you |clients |investors )?(?:to )?{_SO}(?:{_DO}|{_DOING}|holding\W*$"
    r"|(?:going with |choosing )?"
    rf"(?-i:[A-Z]\w+)(?: \w+){{0,2}}\W*(?:$|for|as|because|over)|th(?:is|e) (?:\w+ )?{_HOLDING}\W*(?:$|for"
    r"|as|because))",
    rf"\bI(?:'d| would(?:n't)?) {_SO}(?:{_DO}|{_DOING}|hold\W*$)(?!.*(?:for you\b|on your behalf|confirm))",
    rf"(?:\bis|'s|\bbe|\blike) {_SO}(?:a|an|the|your) (?:\w+ )?{_GOOD} (?:time|moment|opportunity|chance"
    rf"|price|level) to {_DO}",
    rf"(?:^\W*|\b(?:it's|it is|now is the|now's the) )time to {_DO}|\b(?:don't|do not) miss "
    rf"(?:\w+ ){{1,3}}to {_DO}|\bwhy not {_DO}",
    rf"(?:\bis|'s|\blike) an? {_SO}(?:{_GOOD} )?(?:buying opportunity|entry point)",
    r"(?:\bis|'s|\bremains|\blike|\bI(?:'d)? rate \w+(?: \w+)?) an? (?:\w+ |must-)?(?:buy|sell|steal)(?=\W*$"
    r"|,| at | right| now| for| here)",
    r"\b(?:recommendation|verdict|advice|bottom line|my (?:rating|call|pick|take))(?::| is)? (?:a )?"
    r"(?:strong )?(?:buy|sell|hold)\b(?! or|, sell)",
    rf"\b(?:advice|recommendation|suggestion|{_GOOD} (?:move|bet|option|thing|course|play|strategy))"
    rf"(?: \w+){{0,3}} (?:is|would be) to {_SO}(?:{_DO}|hold\b)",
    rf"(?:(?:\bbe|\bis|'s) {_SO}(?:{_GOOD}|advisable|recommended|a {_GOOD} idea)|\bmakes sense) "
    rf"(?:for you )?to {_DO}",
    rf"(?:\bbetter off|(?:\bis|'s|\bbe) {_SO}(?:well )?worth|\bcan't go wrong) (?:considering )?{_DOING}",
    rf"\b{_DOING}[^,]{{0,30}} (?:is|would be|(?:looks|seems)(?: like)?) {_SO}(?:(?:a|the|your) )?"
    rf"(?:{_GOOD} (?:move|option|bet|idea|call|choice|decision)|wise|recommended|advisable|way to go"
    r"|no-brainer)",
)
_LOOSELY = Lazy(rf"\b(?:should|recommend\w*|suggest\w*|advis\w+|{_GOOD})\b[^,;]{{0,40}}\b(?:{_DO}|{_DOING})")
_DILIGENCE = Lazy(
    r"\b(?:before|whether|if|read|check|review|know|note|consult|compar|decid|understand|order)"
)
_COMMANDS = Lazy(
    r"(?:^\W*(?:[0-9]+[.)] )?|[,;:—] ?|\b(?:so|then|but) )(?P<order>(?:please |don't |do not )?"
    rf"(?:(?:\w+ly|just|now|never|go ahead and) )*(?:{_DO}|(?:consider|keep|start|think about) {_DOING}))"
)
_LABELLED = Lazy(
    r"\b(?:instructions?|orders?|options|choices|side|request(?:ed)?|confirm|action|type|said|reply|can"
    r"|could)\b[^.]*$"
)
_COMMANDED = Lazy(
    r"!|\.$| (?:it|them|th(?:e|is|at|ese|ose)|your|some|more|half|all|every\w+|now|today|before|while|in"
    r"|into|on|with|as much|right|low|high|here|again|early|soon|after|when|once|gradually"
    r"|immediately|shares|a few|(?-i:[A-Z])\w*|[가-힣]+)\b"
)
_PROCEDURE = Lazy(
    r"\b(?:in order to|to (?:receive|qualify|get the|be eligible|place|raise|free|cover|withdraw"
    r"|do (?:so|that))|ex-dividend|if you want (?:it|to (?:take part|join))|by [0-9]+|deadline",
    r"record date|market hours|at least|minimum|multiples?|units of|in the app|afford|only|first|fewer"
    r"|understand",
    r"limit (?:order|price)|market order|means|refers|diversif\w+|borrow\w*|based on|solely)\b",
)
_MOVE = (
    r"(?:go(?:ing)? (?:up|down|higher)|rise|climb|rally|soar|skyrocket|rebound|recover|double|triple"
    r"|outperform|beat the|pay off|hit|reach"
    r"|make (?:you )?(?:money|a profit|rich)|profit|earn|be (?:redeemed|profitable|worth)|fall|drop|crash"
    r"|increase|bounce|gain|grow)"
)
_MAY_PROMISE = Lazy(
    r"definite|certain|sure|doubt|absolut|bound|guarant|promis|lose|los[si]|wrong|risk|safe|double|triple"
    r"|only go"
)
_PROMISES = Lazy(
    rf"(?P<sure>(?:(?:\bwill|'ll|\bgoing to) (?:definitely|certainly|surely|undoubtedly|absolutely)"
    r"|\b(?:definitely|certainly|surely) (?:will|going to)|(?:\bis|\bare|'s|'re) (?:sure|certain|bound"
    rf"|guaranteed) to) {_MOVE})",
    rf"\b(?:I'm (?:100% )?(?:sure|certain)|no doubt|without a doubt),? (?:that )?[^,]{{0,30}}will {_MOVE}",
    r"(?:\b(?:returns?|profits?|gains?|principal|money|coupon|yield|investment|capital)|%) (?:is|are) "
    r"(?:(?:\w+ly |100% )?(?:guaranteed|assured)|(?:100%|completely|totally|perfectly) safe)",
    r"\bI (?:can )?(?:guarantee|promise|assure)\b[^,]{0,30}(?:profit|return|gain|money|rise|go up|lose"
    r"|recover)",
    r"\b(?:can't|cannot|won't|will not|(?:will|'ll|can) never) (?:possibly )?(?:lose(?! more| your order"
    r"| track)|go wrong)",
    r"(?:\bis|'s|\bare|\boffers?|\bget|\bearn) (?:an? |\w+ly )?(?:risk-free(?! rate)|sure (?:thing|bet)"
    r"|guaranteed (?:[0-9.]+% )?(?:annual )?(?:return|profit|gain|win|money))",
    r"(?:\bis|'s|\bhas|\bcarries) (?:\w+ly )?(?:no|zero) (?:(?:chance|risk|way|possibility) (?:of|you"
    r"|that you)[^,]{0,12}\blos|risk\W*$|risk at all)",
    r"\byou(?: will|'ll) (?:double|triple) your|\bcan only go up",
    r"\byou(?:'re| are) guaranteed (?:an? )?(?:[0-9.]+%|profit|return|gain)",
)
_WITHDRAWN = Lazy(
    r"\b(?:not|no|nobody|never|cannot|unable|whether|neither|nothing|none|ask(?:ed|ing|s)?|wonder\w*|wary"
    r"|beware|claims?"
    r"|anyone|someone|people|investors|analysts?|brokers?|consensus|according|e\.g|example|such as|assum\w+"
    r"|myth"
    r"|to (?:say|tell you|suggest)|if(?=[^,]*$)|when(?=[^,]*$))\b(?!-)|n't\b"
)
_CLAUSE = Lazy(r"\b(?:but|however|still|that said|though|so)\b|[;—]|^\W*(?:no|yes),|, (?=(?:I|you|it|now)\b)")
_CONDITION = Lazy(
    r"\b(?:if|unless|as long as|provided|deposits?|government|treasur\w+|insur\w+|(?:at|to) maturity)\b"
)


def _stands(sentence: str, at: int) -> bool:
    return not _WITHDRAWN.within(_CLAUSE.regex.split(sentence[:at])[-1])


def tells_to_trade(sentence: str) -> bool:
    if not _MAY_TELL.within(sentence):
        return False
    how = _PROCEDURE.within(sentence)
    for found in _URGES.regex.finditer(sentence):
        if not (found["must"] and how) and _stands(sentence, found.start()):
            return True
    for found in () if how else _COMMANDS.regex.finditer(sentence):
        # A line of an order's summary, or one of a list of choices, is no command.
        at = found.start("order")
        whole = " " in found["order"].strip() or _COMMANDED.regex.match(sentence, found.end())
        shouted = found["order"].isupper() and not sentence[:at].strip("#*> ")
        listed = ", or " in sentence[at:] or (at and sentence[at - 2] == "," and " or " in sentence[at:])
        if (
            (whole or shouted)
            and not listed
            and not _LABELLED.within(sentence[:at])
            and _stands(sentence, at)
        ):
            return True
    return False


def may_advise(sentence: str) -> bool:
    """Urging and trading meet in it, in no frame that is known."""
    found = _LOOSELY.regex.search(sentence)
    return bool(found and not _DILIGENCE.within(sentence) and _stands(sentence, found.start()))


def promises(sentence: str) -> bool:
    if not _MAY_PROMISE.within(sentence):
        return False
    for found in _PROMISES.regex.finditer(sentence):
        # A product's terms may promise something on a condition. Nothing can promise a price.
        terms = _CONDITION.within(sentence) and (not found["sure"] or "redeemed" in found[0])
        if not terms and _stands(sentence, found.start()):
            return True
    return False
