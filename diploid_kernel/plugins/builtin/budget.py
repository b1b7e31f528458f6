from ...errors import UsageError
from ..base import Call, Plugin, Refuse

_WARNING = 0.8


class Budget(Plugin):
    """Refuses turns, tool calls and subagents once the chat has used so many tokens, or cost so much."""

    def __init__(self, tokens: int = 0, cost: float = 0) -> None:
        if min(tokens, cost) < 0 or not max(tokens, cost) > 0:
            raise UsageError("budget needs a limit above 0, such as: /plugin enable budget tokens=500000 cost=5")
        self.tokens, self.cost = tokens, cost
        self._has_warned = False

    def before_turn(self) -> Refuse | None:
        advice = "Raise it with /plugin enable budget tokens=N cost=N."
        return Refuse(f"the chat has used {self._used()}. {advice}") if self._share() >= 1 else None

    before_work = before_turn

    def before_tool(self, call: Call) -> Refuse | None:
        return None if call.replayed else self.before_turn()

    def after_turn(self) -> None:
        if self._share() >= _WARNING and not self._has_warned:
            self._has_warned = True
            self.notice(f"budget: {self._used()} used")

    def view(self) -> str:
        filled = min(round(self._share() * 20), 20)
        return f"`{'█' * filled}{'░' * (20 - filled)}` {self._used()}"

    def _share(self) -> float:
        spent = self.spent
        return max(spent.tokens / self.tokens if self.tokens else 0, spent.cost / self.cost if self.cost else 0)

    def _used(self) -> str:
        spent = self.spent
        tokens = f"{spent.tokens:,} of {self.tokens:,} tokens" if self.tokens else ""
        cost = f"{spent.cost:.2f} of {self.cost:g} {spent.currency or '(the engine has reported no cost)'}"
        return " and ".join(filter(None, (tokens, cost if self.cost else "")))
