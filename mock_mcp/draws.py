"""Addressed randomness: a draw depends on its address alone, never on what was drawn before it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Draws:
    seed: int = 0
    scenario: str = ""
    trial: int = 1

    def token(self, *address: object) -> str:
        key = repr((self.seed, self.scenario, self.trial, *address)).encode()
        return hashlib.blake2b(key, digest_size=16).hexdigest()

    def uniform(self, *address: object) -> float:
        """In [0, 1)."""
        return int(self.token(*address)[:13], 16) / 16**13

    def choice(self, options: Sequence[T], *address: object) -> T:
        return options[int(self.uniform(*address) * len(options))]
