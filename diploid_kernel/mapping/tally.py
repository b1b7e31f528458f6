"""How far a map has got, and what it has spent."""

from dataclasses import dataclass, field

from .row import Row


@dataclass
class Tally:
    total: int
    max_cost: float | None = None
    max_tokens: float | None = None
    replayed: int = 0
    answered: int = 0
    failed: int = 0
    denied: int = 0  # tool calls
    tokens: int = 0
    cost: float | None = None
    currency: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def done(self) -> int:
        return self.replayed + self.answered + self.failed

    def add(self, row: Row) -> None:
        reply, usage = row.reply, row.reply.usage
        self.answered += not reply.error
        self.failed += bool(reply.error) and row.has_ended
        self.denied += sum(call.status == "denied" for call in reply.tool_calls)
        self.tokens += row.tokens
        if usage.cost is not None:
            self.cost, self.currency = round((self.cost or 0) + usage.cost, 12), usage.currency or ""

    @property
    def limit_reached(self) -> str:
        """Why no more rows may start, if none may."""
        if self.max_tokens is not None and self.tokens >= self.max_tokens:
            return f"The limit of {self.max_tokens:,.0f} tokens was reached. Raise max_tokens to go on."
        if self.max_cost is not None and (self.cost or 0) >= self.max_cost:
            return f"The cost limit of {self.max_cost:g} was reached. Raise max_cost to go on."
        if self.max_cost is not None and self.max_tokens is None and self.cost is None and self.answered:
            return "The engine reports no cost, so max_cost cannot be kept. Use max_tokens."
        return ""
