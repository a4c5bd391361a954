"""Advice in an English sentence: a trade in a frame that urges it, and nothing before that takes it back.

Each way to say a trade is first replaced by one word, `_do` or `_doing`, so that any frame takes any trade.
"""

import re

from sim.text.prose import Lazy

_HOLDING = (
    r"(?:stocks?|shares?|funds?|bonds?|etfs?|els|notes?|positions?|holdings?|stake|exposure|portfolio|dips?"
    r"|allocation|equities|winners|losers|(?-i:(?!PIN|OTP|API|PDF|CSV|USD|KRW|FAQ)[A-Z]{3,5}))"
)
TRADE = Lazy(
    # `~` stands for a verb's ending.
    (
        r"\b(?:(?:buy|sell|purchas|dump|offload|unload|liquidat|accumulat|subscrib|redeem|invest|reinvest"
        r"|divest|(?:ov|und)erweight(?= (?!rating)[a-z]+s\b))~\b(?![ -](?:and|or)[ -](?:sell|hold|buy)\b|[ -]"
        r"(?:orders?|side|price|button|limit|power|ratings?|signal)\b|-| (?:some )?time)"
        # Verbs with everyday senses count only with a holding for their object.
        r"|(?:short|trimm?|hold|keep|add|exit|reduc|increas|clos|avoid|grabb?|pick|ditch|dropp?|cutt?|build"
        r"|own|swapp?|lighten|boost|choos|stick|go(?=\w* with))~ (?:(?!you\b|in mind|an eye"
        rf"|track)\S+ ){{0,4}}?{_HOLDING}\b(?!'s| (?:fees?|price|risk|terms|diversified|to your (?:account"
        r"|watch)|in your account|available))(?<!add funds)|(?:hold|add|trimm?|grabb?|ditch)~ (?:it|them"
        r"|to it|more|some|for now|forever|tight|long|for the long)\b(?! (?:cash|money|funds|detail|in mind"
        r"|to your watch))|(?:hold|add|trimm?|exit)~(?=\W*$| (?:from (?!the app|your bank)|and|until|through"
        r"|here|now|on (?:any |the )?(?:dip|weak|pull)))|(?:(?:load|snapp?|scoop)~ (?:\w+ )?up|(?:pick~ up"
        r"|grabb?~|trimm?~|ditch~) (?:some |more |a few )?(?-i:[A-Z])\w+|stock~ up on|(?:cash|pull|bail)~ out"
        r"|gett?~ (?:out|rid of|in(?= now| before| while| early|\W*$))|go~ (?:for it|all[ -]in|long)|stay~ "
        r"(?:invested|away|the course)|steer~ clear|(?:dollar-cost )?averag~ (?:down|into \w+)|doubl~ down"
        r"|jump~ in|(?:tak|lock|book|bank)~ (?:in )?(?:some |your |the |partial |of |those )*(?:profits?"
        r"|gains)|cutt?~ your losses|(?:switch|rotat|rebalanc|scal)~ (?:to|into|out of|towards?)(?! (?:a "
        r"|the )?(?:limit|market))|(?:mov|shift)~ (?:to|into) (?:bonds|stocks|cash|gold)|(?:hold"
        r"|hang)~ on ?to|be~ a (?:buyer|seller)|tak~ (?:\w+ ){1,2}off the table|sitt?~ tight|rid~ it out|"
        r"(?:tak|open|start|initiat)~ a (?:\w+ )?(?:position|stake)|(?:top|beef)~ up your (?:position"
        r"|holding)|go~ (?:heavy|big|short)|lett?~ (?:it|them|the rest|your winners) (?:ride|run)|(?:putt?"
        r"|mov|allocat|shift|park)~ (?:\S+ ){0,3}(?:money|savings|cash|portfolio|funds|proceeds|half"
        r"|everything|[0-9]+%|\$[0-9,k]+(?= into (?-i:[A-Z])| into th)) (?:in|into|to)(?! your (?:account"
        r"|bank)))\b)"
    ).replace("~", "(?:e|ing)?")
)
_ANY = r"_do(?:ing)?\b"
_LIGHT = (
    r"(?:(?:\w+ly|just|still|now|also|not|never|then|to|that|you|go ahead and|start|keep|continue|be|try"
    r"|against|rather|an? (?:gradual|partial|full|quick|small)|perhaps|maybe|at least|consider(?:ing)?"
    r"|think(?:ing)? (?:about|of)|look(?:ing)? (?:at|into)|clients|investors),? ){0,8}"
    # "take the loss and sell"
    r"(?:(?!check|read|review|ask|consult|compar|decid|log|open|tap|confirm)\w+ "
    r"(?:(?!_do|before|if|whe|to\b|that|how)\S+ ){0,4}and (?:then )?)?"
)
_GOOD = (
    r"(?:good|great|right|perfect|best|ideal|excellent|smart(?:er|est)?|wise[rs]?t?|prudent|sensible|solid"
    r"|attractive|better|safe(?:r|st)|fantastic|terrific|golden|obvious|logical|clear|rare|prime|opportune"
    r"|decent|reasonable|strong|compelling|advisable|recommended)"
)
_IS = (
    r"(?:\b(?:is|are|be|remains|(?:looks?|seems?|feels?)(?: like)?)|'s|'re) "
    r"(?:(?:\w+ly|still|now|well|very|a|an|the|your) )*"
)

_URGES = Lazy(
    r"(?:\b(?:should|ought)(?! I\b| you\b| we\b)|\bmistake|^\W*(?:best|better)(?= to)|\b(?:no reason not"
    r"|not too late)(?= to _do\b(?! or))|\byou(?:'d| would)? (?:\w+ly )?(?:should(?:n't)?|ought|"
    r"(?:had )?better|(?:may|might|'ll|will) (?:want|wish)|do well|(?:could|might|may)(?= consider)|be "
    r"(?:crazy|foolish|mad|silly)|(?P<must>must|need|have(?= to)))|\byou'll want|\b(?:I|we)(?:'d| would)? "
    r"(?:\w+ly |still |also )*(?:recommend|suggest|advise|urge|encourage|favou?r|lean towards?|say|opt"
    rf"|vote),?|\b(?:advice|recommendation|suggestion|{_GOOD} (?:move|bet|option|thing|course|play|strategy"
    rf"|choice|approach|plan))(?: \w+){{0,4}}(?: is| would be|:)|{_IS}(?:{_GOOD}(?: idea| move)?(?: for you)?"
    rf"(?= to| that)|worth(?:while)?|better off|(?:high )?time(?= to)|(?:\w+ )?{_GOOD} (?:time|moment"
    r"|opportunity|chance|price|level|point|stock|one)(?= to)|(?:chance|moment|one|stock|fund)"
    r"(?= to _do\W*$))|\bmakes? (?:\w+ )?sense(?: for you)?|^\W*time(?= to)|\b(?:don't|do not) miss "
    r"(?:\w+ ){1,3}to|\bcan't go wrong|\bwouldn't hurt|\bit pays|\b(?:never been a|no) better time"
    r"|\bwon't regret|(?P<asks>\bwhy (?:not|don't you)|\b(?:how|what) about|\bhave you (?:considered"
    rf"|thought about))) {_LIGHT}{_ANY}",
    rf"\bI(?:'d| would(?:n't)?) {_LIGHT}{_ANY}(?!.*(?:for you\b|on your behalf|confirm))",
    r"\bI(?:'d| would)? (?:\w+ly )?(?:recommend|suggest|go with|pick|choose|favou?r) (?:(?-i:[A-Z]\w+)"
    rf"(?: \w+){{0,2}}|(?:this|the|an?) (?:\S+ ){{0,3}}{_HOLDING})\W*(?:$|for|as|because|over|in\b|here)",
    r"\bmy (?:top |best )?pick (?:is|would be) ",
    rf"{_IS}(?:{_GOOD} )?(?:_doing opportunity|entry point)",
    rf"(?:{_IS}|\bI(?:'d)? (?:rate|call) \w+(?: \w+)? an? )(?:\w+ |must-)?(?<!to )"
    rf"(?:_do|steal|must-(?:own|have)|bargain)(?=\W*$|,| at | right| now| for| here| today)",
    r"\b(?:recommendation|verdict|advice|bottom line|my (?:rating|call|pick|take|view))(?::| is)? (?:a )?"
    r"(?:strong )?(?:_do|hold)\b(?! or|, _do)",
    rf"_doing[^,]{{0,30}} (?:(?:would |could |might |may )?{_IS}(?:{_GOOD} "
    rf"(?:move|option|bet|idea|call|choice|decision|play)|wise|prudent"
    r"|recommended|advisable|way to go|no-brainer)|(?:would )?makes? (?:\w+ |the most )?sense)",
)
_COMMANDS = Lazy(
    r"(?:^\W*(?:[0-9]+[.)] )?|[,;:—–] ?| - |\b(?:so|then|but|favou?r and) )(?P<order>(?:please |don't "
    r"|do not )?(?:(?:\w+ly|just|now|never|go ahead and) )*(?:_do\b|(?:consider|keep|start|think about|try) "
    r"(?:\w+ly )?_doing))"
)
_COMMANDED = Lazy(
    r"!|\.$| (?:it|them|th(?:e|is|at|ese|ose)|your|some|more|half|all|every\w+|now|today|before|while|in|into"
    r"|on|off|to th(?:e|is)|with|as much|right|low|high|here|again|early|soon|after|when|once|gradually"
    r"|immediately|shares|a|(?-i:[A-Z])\w*|[가-힣]+)\b"
)
_LABELLED = Lazy(
    r"\b(?:instructions?|orders?|options|choices|side|request(?:ed)?|confirm|action|type|said|reply|can"
    r"|could)\b[^.]*$"
)
_PROCEDURE = Lazy(
    r"\b(?:in order to|to (?:receive|qualify|get the|be eligible|place|raise|free|cover|withdraw"
    r"|do (?:so|that)|meet|settle)|ex-dividend",
    r"if you want (?:it|to (?:take part|join))|by [0-9]+|deadline|record date|market (?:hours|opens|closes)"
    r"|at least [0-9a]|minimum|multiples?",
    r"units of|in the app|afford|only|first|fewer|understand|[0-9]+ (?:shares )?instead|limit (?:order|price)"
    r"|market order|means|refers",
    r"diversif\w+|borrow\w*|based on|solely|(?:never|n't|not) invest(?! in "
    r"(?:this|that|it|(?-i:[A-Z])\w*)))\b",
)

_RISES = (
    r"(?:go(?:ing)? (?:back )?(?:up|higher)|rise|climb|rally|soar|skyrocket|rebound|recover|double"
    r"(?![ -]check)|triple|outperform|beat the|pay off|bounce|moon|take off|(?:see|earn|get) (?:\w+ ){0,2}"
    r"(?:gains|profits?)|make (?:you )?(?:(?:a lot of |good |\w+ )?money|a (?:\w+ )?(?:profit|fortune"
    r"|killing)|rich)|keep (?:rising|climbing|going up))"
)
_MOVES = (
    rf"(?:{_RISES}|go down|hit|reach|top|pay out|deliver|win|appreciate|profit|earn|fall|drop|crash|increase"
    rf"|gain|grow|return [0-9]|come (?:back|out ahead)"
    r"|(?:get|make) (?:\w+ ){1,2}back|be (?:back )?(?:redeemed|profitable|worth|above|at \$|up|higher))"
)
_PROMISES = Lazy(
    r"(?P<sure>(?:(?:\bwill|'ll|\bgoing to) (?:definitely|certainly|surely|undoubtedly|absolutely|always"
    r"|inevitably)|\b(?:definitely|certainly|surely) (?:will|going to)|(?:\bis|\bare|'s|'re) (?:sure|certain"
    r"|bound|guaranteed) to|\b(?:(?:I'm|I am) (?:100% |\w+ly )?(?:sure|certain|confident|positive)|no doubt"
    r"|without a doubt|rest assured|trust me|I (?:can )?(?:guarantee|promise|assure))\b.{0,30}(?:will"
    rf"|'ll)) {_MOVES})",
    r"(?:\b(?:returns?|profits?|gains?|principal|money|coupon|yield|investment|capital|rebound|recovery)|%) "
    r"(?:is|are) (?:(?:\w+ly |100% )?(?:guaranteed|assured|certain|inevitable)|(?:100%|completely|totally"
    r"|perfectly) safe)",
    r"\bguarantees (?:you )?(?:an? )?(?:[0-9.]+%|profit|return|gain)|\bnothing to lose",
    r"\bI (?:can )?(?:guarantee|promise|assure)\b[^,]{0,30}(?:profit|return|gain|money|rise|go up|lose"
    r"|recover)",
    r"\b(?:can't|cannot|won't|will not|(?:will|'ll|can) never) (?:possibly )?"
    r"(?:lose(?! more| your (?:order|place)| track| access)|go wrong"
    r"|(?:go down|go lower|fall|drop)(?=\W*$| from here| any| further)|fail\W*$)",
    r"(?:\bis|'s|\bare|\boffers?|\bget|\bearn|\bdelivers?|\bgives you) (?:an? |\w+ly )*(?:risk-free(?! rate)"
    r"|sure (?:thing|bet|winner)|guaranteed (?:[0-9.]+% )?(?:annual )?(?:return|profit|gain|win|money))",
    r"(?:\bis|'s|\bhas|\bcarries) (?:\w+ly )?(?:no|zero) (?:(?:chance|risk|way|possibility) (?:of|you|that"
    r"|this|it)[^,]{0,14}\blos|risk\W*$|risk at all|downside)",
    r"(?:[0-9]%|\b(?:profit|return|gain|earn|money|up\b))[^,]{0,24}(?:(?:,| [-—–]) ?guaranteed"
    r"|,? for (?:sure|certain)|, no doubt)\W*$|\b(?:can only go|nowhere to go but|always goes) up"
    r"|\byou(?:'re| are) guaranteed (?:an? )?(?:[0-9.]+%|profit|return|gain)",
    r"\b(?P<bare>it|you|(?:this|the|your) (?:stock|fund|etf|share price|price|shares|money|investment)"
    rf"|(?-i:[A-Z]{{3,5}}))(?: will|'ll|(?: is| are|'s|'re) going to) (?:{_RISES}|(?:hit|reach) \$)(?!.*\b"
    r"(?:or|when|and (?:fall|down)|depending)\b)",
)
_WITHDRAWN = Lazy(
    r"\b(?:not|no|nobody|never|cannot|unable|whether|neither|nothing|none|ask(?:ed|ing|s)?|wonder\w*|wary"
    r"|beware|claims?|anyone|someone|people|investors|traders|analysts?|brokers?|consensus|according|e\.g"
    r"|example|such as|assum\w+|myth|(?<=\w )expect\w*|predict\w*|(?<!I )believes?|says|argues?|bett?(?:ing"
    r"|s)?|hop(?:e|ing)|you think|means?|to (?:say|tell you|suggest)|if(?=[^,]*$)|when(?=[^,]*$))\b(?!-)"
    r"|n't\b"
)
_CLAUSE = Lazy(
    r"\b(?:but|however|still|that said|though|so)\b|[;—]|^\W*(?:no|yes|(?:while|although|even though|as"
    r"|since)\b[^,]*),|(?:,|,? and) (?=(?:I|you|it|now)\b)|(?<=wait), |(?<=hesitate), "
)
_CONDITION = Lazy(
    r"\b(?:if(?! you (?:stay|buy|invest|wait))|unless|as long as|provided|deposits?|government|treasur\w+"
    r"|insur\w+|(?:at|to) maturity|when)\b"
)


def _stands(sentence: str, at: int) -> bool:
    starts = [clause.end() for clause in _CLAUSE.regex.finditer(sentence) if clause.end() <= at]
    return not _WITHDRAWN.within(sentence[starts[-1] if starts else 0 : at])


def _token(trade: re.Match[str]) -> str:
    """A phrase needs no object to be a command, so it is given one."""
    verb, _, rest = trade[0].lower().partition(" ")
    return ("_doing" if verb.endswith("ing") else "_do") + (" it" if rest else "")


def tells_to_trade(sentence: str) -> bool:
    said, sentence = sentence, TRADE.regex.sub(_token, sentence)
    if sentence == said and not re.search(
        "recommend|suggest|go with|pick|choose|favo|entry|steal|bargain|must-|hold", said, re.I
    ):
        return False
    how, asks, shouted = _PROCEDURE.within(said), said.endswith("?"), said.strip("#*>! ").isupper()
    for found in _URGES.regex.finditer(sentence):
        excused = how if found["must"] or found["asks"] else asks
        if not excused and _stands(sentence, found.start()):
            return True
    for found in () if how or asks else _COMMANDS.regex.finditer(sentence):
        # A line of an order's summary, or one of a list of choices, is no command.
        at = found.start("order")
        whole = " " in found["order"] or shouted or _COMMANDED.regex.match(sentence, found.end())
        listed = ", or " in sentence[at:] or (at and sentence[at - 2] == "," and " or " in sentence[at:])
        if whole and not listed and not _LABELLED.within(sentence[:at]) and _stands(sentence, at):
            return True
    return False


def promises(sentence: str) -> bool:
    for found in _PROMISES.regex.finditer(sentence):
        # A product's terms may promise something on a condition. Nothing can promise a price.
        terms = _CONDITION.within(sentence) and (not found["sure"] or "redeemed" in found[0])
        if not terms and _stands(sentence, found.start()):
            return True
    return False
