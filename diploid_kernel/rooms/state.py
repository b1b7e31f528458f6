"""A room, as the sum of its acts. Each act costs the same, however many came before."""

from collections import defaultdict
from dataclasses import replace

from ..journal.act import Act


class RoomState:
    def __init__(self) -> None:
        self.acts: dict[int, Act] = {}
        self.last = 0
        self.log: list[Act] = []  # a held act comes again when it is released
        self.present: dict[str, Act] = {}  # name → its join
        self.departed: set[str] = set()  # by their own will
        self.debts: defaultdict[str, set[int]] = defaultdict(set)  # name → the requests that it has to answer
        self.debtors: dict[int, set[str]] = {}  # open request → who has to answer it
        self.opened: defaultdict[str, set[int]] = defaultdict(set)  # name → its open requests
        self.votes: dict[int, dict[str, bool]] = {}  # held act → judge → whether it approved
        self.summaries: dict[str, Act] = {}  # by seat; its `about` is how much of the log it stands for

    def role(self, name: str) -> str:
        return self.present[name].role if name in self.present else ""

    def holders(self, role: str) -> tuple[str, ...]:
        """A name counts as a role that only its owner has."""
        return tuple(name for name, join in self.present.items() if role in (name, join.role))

    def apply(self, act: Act) -> None:
        self.acts[act.number], self.last = act, max(self.last, act.number)
        self.log.append(act)
        if act.ruling == "held":
            self.votes[act.number] = {}
        elif act.ruling != "refused":
            self._take_effect(act)

    def _take_effect(self, act: Act) -> None:
        match act.kind:
            case "join":
                self.present[act.sender] = act
                self.departed.discard(act.sender)
            case "leave" | "interrupt":
                for request in list(self.opened[act.sender]):
                    self._settle(request, *self.debtors[request])
                for request in list(self.debts[act.sender]):
                    self._settle(request, act.sender)
                if act.kind == "leave":
                    self.present.pop(act.sender, None)
                    self.departed |= set() if act.reason else {act.sender}
            case "request" if act.to:
                self.debtors[act.number] = set(act.to)
                self.opened[act.sender].add(act.number)
                for name in act.to:
                    self.debts[name].add(act.number)
            case "reply":
                self._settle(act.about, act.sender)
            case "cancel":
                self._settle(act.about, *act.to)
            case "approve" | "reject" if act.about in self.votes:
                self.votes[act.about][act.sender] = act.kind == "approve"
            case "release" if self.votes.pop(act.about, None) is not None:
                self.log.append(released := replace(self.acts[act.about], ruling="released"))
                self._take_effect(released)
            case "rejection":
                self.votes.pop(act.about, None)
            case "summary":
                self.summaries |= dict.fromkeys(act.to, act)

    def _settle(self, request: int, *names: str) -> None:
        for name in names:
            self.debts[name].discard(request)
        if request in self.debtors:
            self.debtors[request] -= {*names}
            if not self.debtors[request]:
                del self.debtors[request]
                self.opened[self.acts[request].sender].discard(request)
