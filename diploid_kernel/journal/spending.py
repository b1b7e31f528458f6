"""Tokens and cost, added up."""

from dataclasses import dataclass

from ..wording import money
from .parts import Passage
from .turn import Turn

_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Spending:
    tokens: int = 0
    cost: float = 0
    currency: str = ""

    @classmethod
    def of(cls, turn: Turn) -> "Spending":
        """Where the engine has reported no tokens, they are estimated from its context or from the text."""
        usage = turn.usage
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0) or usage.context_used
        if not tokens and turn.link:
            said = sum(sum(map(len, part.chunks)) for part in turn.parts if isinstance(part, Passage))
            read = turn.characters + sum(len(call.output) for call in turn.calls.values())
            tokens = (said + read) // _CHARACTERS_A_TOKEN
        return cls(int(tokens or 0), usage.cost or 0, usage.currency or "")

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(self.tokens + other.tokens, self.cost + other.cost, self.currency or other.currency)

    def __str__(self) -> str:
        return ", ".join([f"{self.tokens:,} tokens", *[money(self.cost, self.currency)] * bool(self.cost)])
