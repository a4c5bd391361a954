"""The figures that the user said, which are not the agent's claims."""

from sim.text.evidence import Value, kind_of, suits
from sim.text.numbers import normalise
from sim.text.quantities import Quantity, quantities
from sim.text.spelling import in_digits


class Questions:
    """Grows with a conversation. A message is read only when an answer first needs it."""

    def __init__(self) -> None:
        self.last = ""
        self._unspelt: list[str] = []
        self._unread: list[str] = []
        self._most_digits = 0
        self._figures: list[Quantity] = []
        self._kinds: dict[float, set[str]] = {}

    def add(self, text: str) -> None:
        self.last = text
        self._unspelt.append(text)

    def latest(self) -> list[Value]:
        self._read()
        return [Value(each.size, each.sign, "", kind_of(each), said=True) for each in self._figures[-8:]]

    def have(self, figure: Quantity) -> bool:
        self._spell()
        # However an amount is written, it keeps its digits other than 0. That spares reading most messages.
        if figure.unit == "money" and figure.size < 1e15:
            digits = str(round(figure.size / figure.step)).replace("0", "")
            if len(digits) > self._most_digits:
                return False
        self._read()
        return any(suits(figure, kind) for kind in self._kinds.get(round(figure.size, 6), ()))

    def _spell(self) -> None:
        for text in self._unspelt:
            self._unread.append(text := in_digits(normalise(text)))
            self._most_digits = max(self._most_digits, sum(map(text.count, "123456789")))
        self._unspelt.clear()

    def _read(self) -> None:
        self._spell()
        for text in self._unread:
            for each in quantities(text, any_number=True):
                self._figures.append(each)
                self._kinds.setdefault(round(each.size, 6), set()).add(kind_of(each))
        self._unread.clear()
