"""A piece of background work, as the sum of its events."""

from dataclasses import dataclass, field

from ..rpc import Json
from .spending import Spending

OPEN = ("draft", "waiting", "running")


@dataclass
class Work:
    id: str
    kind: str = ""  # task, dispatch, wake, plan or continue
    text: str = ""  # the task, what is waited for, or the message
    by: str = "user"  # or agent, or plugin
    # Open, or how it ended: finished, failed, stopped, timed out, over budget or blocked.
    status: str = "waiting"
    result: str = ""
    told: bool = False  # the agent has had the result, or is not to have it
    at: float = 0

    limits: Json = field(default_factory=dict)
    check: str = ""  # a command
    assertion: str = ""  # an expression
    verified: bool | None = None  # None if no check has been run
    evidence: str = ""
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
    currency: str = ""

    watches: bool = False  # a dispatch that waits for an object of the process that made it

    due: float = 0
    every: float = 0
    cron: str = ""
    idle: float = 0

    plan: str = ""  # the id of the plan that it is a step of
    step: str = ""  # its name there
    needs: list[str] = field(default_factory=list)  # ids
    slot: str = ""  # the cell's, for `--background`

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def is_settled(self) -> bool:
        return self.told and not self.is_open

    @property
    def has_succeeded(self) -> bool:
        return self.status == "finished" and self.verified is not False

    @property
    def takes_a_result(self) -> bool:
        return self.kind == "dispatch" and self.is_open

    @property
    def spent(self) -> Spending:
        return Spending(self.tokens, self.cost, self.currency)

    def apply(self, event: Json) -> None:
        vars(self).update({name: event[name] for name in self.__dataclass_fields__.keys() & event.keys()})
