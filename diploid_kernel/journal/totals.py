"""What the engines reported of many turns, added up."""

from collections import Counter
from dataclasses import dataclass, field

from .parts import Usage
from .turn import Turn

TOKENS = ("input_tokens", "output_tokens", "cached_tokens")


@dataclass
class Totals:
    turns: int = 0
    unfinished: int = 0
    tool_calls: int = 0
    seconds: Counter[float] = field(default_factory=Counter)  # rounded as they are shown, so that they are few
    tokens: dict[str, int] = field(default_factory=dict)  # only the kinds that were reported
    costs: dict[str, float] = field(default_factory=dict)  # by currency

    def add(self, turn: Turn) -> None:
        self.unfinished += turn.unfinished
        self.tool_calls += len(turn.calls)
        self.add_call(turn.usage, turn.seconds)

    def add_call(self, usage: Usage, seconds: float) -> None:
        self.turns += 1
        self.seconds[round(seconds, 1 if seconds < 10 else 0)] += 1
        for kind in TOKENS:
            if (tokens := getattr(usage, kind)) is not None:
                self.tokens[kind] = self.tokens.get(kind, 0) + tokens
        if usage.cost is not None:
            self.costs[usage.currency or ""] = self.costs.get(usage.currency or "", 0) + usage.cost
