"""Doubts that need no arithmetic: a figure under another's label; an unseen date or number in words."""

from collections.abc import Iterator

from sim.checks.evidence import Value
from sim.checks.figures import Figures
from sim.text.fields import words_of
from sim.text.prose import Objection
from sim.text.quantities import dates, quantities
from sim.text.spelling import in_digits


def misfits(figures: Figures) -> Iterator[Objection]:
    grounds, wording = figures.grounds, figures.wording
    for figure, sources in figures.copied:
        captions, values, copy = wording.captions(figure), grounds.results.read(), figure.written
        rivals = (next((v for v in values if _is_named(v, s, captions)), None) for s in sources)
        if (rival := next(rivals, None)) and all(rivals):
            yield Objection(copy, f"{copy} is the tools' {sources[0]}, but its words name {rival}", False)
    spelt = in_digits(wording.text, only_sure=True)
    unseen = [*Figures(grounds, spelt).unsupported.values()] if spelt != wording.text else []
    for written in (each.written for each in unseen if each.written not in wording.text):
        yield Objection("", f"{written}, given in words, is not in the tool results", False)
    if said := dates(wording.text):
        given = (*grounds.results.given, *grounds.context.given, *grounds.users.given, *grounds.asked)
        for day in sorted(said.keys() - {day for each in given for day in dates(str(each))}):
            yield Objection(said[day], f"{said[day]} is no date or time that the agent was shown", False)


def _is_named(other: Value, source: Value, captions: list[str]) -> bool:
    """Of the same field or record: whether the nearest caption that tells them apart means the other."""
    field = other.row is source.row
    if (other.key == source.key) == field or other.kind != source.kind or "“" in other.key + source.key:
        return False
    labels = (v.row.label if v.row and not field else v.key.replace("_", " ") for v in (other, source))
    theirs, own = map(words_of, labels)
    for caption in captions[:1] if field else captions:
        if (words := words_of(caption)) & (theirs ^ own):
            named = not words & (own - theirs) and (theirs <= words or not field)
            return named and other.size not in (source.size, *(each.size for each in quantities(caption)))
    return False
