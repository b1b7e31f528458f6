"""Who sits in a room, and under which rules and limits."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NoReturn

from ..errors import UsageError, suggest
from ..journal.act import Act
from ..rpc import Json
from .functions import bindings, fingerprint, name_of
from .names import USER, checked_name
from .rules import RULES, Approval, Rule
from .views import VIEWS, View

MOST_SEATS = 32


@dataclass(frozen=True)
class Gone:
    """Stands for a function that an earlier process had, so that its room does not go on without it."""

    name: str

    def __call__(self, *arguments: object) -> NoReturn:
        advice = "Run the code that sets the room up again."
        raise UsageError(f"The room uses the Python function {self.name}, which this process lacks. {advice}")


@dataclass(frozen=True)
class Seat:
    name: str
    role: str = ""
    function: Callable[[Act], Any] | None = None
    person: bool = False
    engine: str | None = None
    model: str | None = None
    identity: str | None = None
    brief: str = ""
    view: str | View = "full"
    follows: tuple[str, ...] = ()  # it responds, unasked, to what those with these names or roles say

    def __post_init__(self) -> None:
        if isinstance(self.view, str) and self.view not in VIEWS:
            raise UsageError(f"There is no view {self.view}. {suggest(self.view, VIEWS)}")
        if self.function is not None and not callable(self.function):
            raise UsageError(f"A seat's function must be one, not a {type(self.function).__name__}. Use engine=.")
        if sum(map(bool, (self.function, self.person, self.engine or self.model or self.identity))) > 1:
            raise UsageError(f"{self.name} can be a person, a function or an agent, and only one of them.")
        object.__setattr__(self, "name", checked_name(self.name))
        object.__setattr__(self, "role", checked_name(self.role or self.name))
        object.__setattr__(self, "follows", tuple(map(checked_name, self.follows)))

    @property
    def nature(self) -> str:
        return "person" if self.person else "function" if self.function else "agent"

    @property
    def reads(self) -> View:
        return VIEWS[self.view] if isinstance(self.view, str) else self.view


@dataclass(frozen=True)
class Setup:
    seats: dict[str, Seat] = field(default_factory=lambda: {USER: Seat(USER, person=True)})
    rules: tuple[Rule, ...] = ()
    max_turns: int = 20  # of agents and functions, after one act of a person
    max_cost: float = 5  # likewise; 0 for no limit
    stepped: bool = False
    origin: str = ""  # of a fork: a digest of the acts that it starts with
    bound: dict[int, str] = field(default_factory=dict)  # by a function's id: its `bindings` when it was given

    def __post_init__(self) -> None:
        if len(self.seats) > MOST_SEATS:
            raise UsageError(f"A room has at most {MOST_SEATS} seats.")
        if not all(map(callable, self.rules)):
            raise UsageError("A rule is a Permission, Approval, Vote or AnswerFirst, or a function of (act, room).")
        if type(self.max_turns) is not int or self.max_turns < 1:
            raise UsageError(f"max_turns must be a whole number above 0, not {self.max_turns!r}.")
        if not isinstance(self.max_cost, int | float) or not self.max_cost >= 0:
            raise UsageError(f"max_cost must be an amount, or 0 for no limit, not {self.max_cost!r}.")
        bound = {
            id(each): self.bound[id(each)] if id(each) in self.bound else bindings(each) for each in self.functions
        }
        object.__setattr__(self, "bound", bound)

    @property
    def askable(self) -> tuple[str, ...]:
        """Whom a request goes to if it names nobody: not those who only judge or follow."""
        judging = {rule.by for rule in self.rules if isinstance(rule, Approval)}
        answering = [seat for seat in self.seats.values() if not seat.person]
        first = [seat for seat in answering if not seat.follows and not {seat.name, seat.role} & judging]
        return tuple(seat.name for seat in first or answering)

    @property
    def guarded(self) -> set[str]:
        """The seats and roles whose messages the rules are to hold or refuse."""
        rules = (vars(rule) for rule in self.rules if type(rule) in RULES.values())
        return {name for rule in rules for key in ("sender", "to") if (name := rule.get(key))}

    def seating(self, seat: Seat) -> "Setup":
        return replace(self, seats={**self.seats, seat.name: seat})

    @property
    def functions(self) -> list[Callable[..., Any]]:
        """The user's own."""
        parts = (*self.rules, *(part for seat in self.seats.values() for part in (seat.function, seat.view)))
        return [each for each in parts if callable(each) and type(each) not in RULES.values()]

    def check_functions(self) -> None:
        for each in self.functions:
            if isinstance(each, Gone):
                each()

    def saved(self) -> Json:
        seats = [{name: _saved(value) for name, value in vars(seat).items() if value} for seat in self.seats.values()]
        limits = {"max_turns": self.max_turns, "max_cost": float(self.max_cost), "stepped": self.stepped}
        origin = {"origin": self.origin} if self.origin else {}
        bound = {"bound": list(self.bound.values())} if any(self.bound.values()) else {}
        return {"seats": seats, "rules": [*map(_saved, self.rules)], **limits, **origin, **bound}

    @classmethod
    def read(cls, saved: Json) -> "Setup":
        seats = [Seat(**{name: _read(value) for name, value in seat.items()}) for seat in saved["seats"]]
        return cls(
            {seat.name: seat for seat in seats},
            tuple(map(_read, saved["rules"])),
            **{name: saved[name] for name in ("max_turns", "max_cost", "stepped", "origin") if name in saved},
        )


def _saved(value: Any) -> Any:
    if kind := next((name for name, rule in RULES.items() if type(value) is rule), None):
        return {"rule": kind, **{name: _saved(each) for name, each in asdict(value).items()}}
    if not callable(value):
        return list(value) if isinstance(value, tuple) else value
    return {"function": value.name if isinstance(value, Gone) else name_of(value), "source": fingerprint(value)}


def _read(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    fields = dict(value)
    return RULES[fields.pop("rule")](**fields) if "rule" in value else Gone(value["function"])
