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
        self.unanswered: defaultdict[str, set[int]] = defaultdict(set)  # those of them to which no reply is held
        self.debtors: dict[int, set[str]] = {}  # open request → who has to answer it
        self.opened: defaultdict[str, set[int]] = defaultdict(set)  # name → its open requests
        self.votes: dict[int, dict[str, bool]] = {}  # held act → judge → whether it approved
        self.stranded: set[int] = set()  # held acts on which no person is still to vote
        self.summaries: dict[str, Act] = {}  # by seat; its `about` is how much of the log it stands for
        self._held: defaultdict[tuple[str, str, int], set[int]] = defaultdict(set)  # by sender, kind and `about`

    def role(self, name: str) -> str:
        return self.present[name].role if name in self.present else ""

    def holders(self, role: str) -> tuple[str, ...]:
        """A name counts as a role that only its owner has."""
        return tuple(name for name, join in self.present.items() if role in (name, join.role))

    def is_person(self, name: str) -> bool:
        return name in self.present and self.present[name].text == "person"

    def held(self, sender: str, kind: str, about: int = 0) -> list[int]:
        return sorted(self._held.get((sender, kind, about), ()))

    def apply(self, act: Act) -> None:
        self.acts[act.number], self.last = act, max(self.last, act.number)
        self.log.append(act)
        if act.ruling == "held":
            self.votes[act.number] = {}
            self._held[act.sender, act.kind, act.about].add(act.number)
            self._review(act.number)
        elif act.ruling != "refused":
            self._take_effect(act)

    def _take_effect(self, act: Act) -> None:
        match act.kind:
            case "join":
                self.present[act.sender] = act
                self.departed.discard(act.sender)
                self._review(*self.votes)
            case "leave" | "interrupt":
                for request in list(self.opened[act.sender]):
                    self._settle(request, *self.debtors[request])
                for request in list(self.debts[act.sender]):
                    self._settle(request, act.sender)
                if act.kind == "leave":
                    self.present.pop(act.sender, None)
                    self.departed |= set() if act.reason else {act.sender}
                    self._review(*self.votes)
            case "request" if act.to:
                self.debtors[act.number] = set(act.to)
                self.opened[act.sender].add(act.number)
                for name in act.to:
                    self.debts[name].add(act.number)
                    self.unanswered[name].add(act.number)
            case "reply":
                self._settle(act.about, act.sender)
            case "cancel":
                self._settle(act.about, *act.to)
            case "approve" | "reject" if act.about in self.votes:
                self.votes[act.about][act.sender] = act.kind == "approve"
                self._review(act.about)
            case "release" if act.about in self.votes:
                self._let_go(self.acts[act.about])
                self.log.append(released := replace(self.acts[act.about], ruling="released"))
                self._take_effect(released)
            case "rejection" if act.about in self.votes:
                self._let_go(self.acts[act.about])
            case "summary":
                self.summaries |= dict.fromkeys(act.to, act)

    def _review(self, *numbers: int) -> None:
        """Kept up to date, so that no round has to go through all that waits for people."""
        for held in map(self.acts.__getitem__, numbers):
            if held.kind == "reply":
                self.unanswered[held.sender].discard(held.about)
            to_come = {name for hold in held.holds for name in hold.judges} - self.votes[held.number].keys()
            (self.stranded.discard if any(map(self.is_person, to_come)) else self.stranded.add)(held.number)

    def _let_go(self, held: Act) -> None:
        del self.votes[held.number]
        self.stranded.discard(held.number)
        (alike := self._held[held.sender, held.kind, held.about]).discard(held.number)
        if held.kind == "reply" and not alike and held.about in self.debts[held.sender]:
            self.unanswered[held.sender].add(held.about)

    def _settle(self, request: int, *names: str) -> None:
        for name in names:
            self.debts[name].discard(request)
            self.unanswered[name].discard(request)
        if request in self.debtors:
            self.debtors[request] -= {*names}
            if not self.debtors[request]:
                del self.debtors[request]
                self.opened[self.acts[request].sender].discard(request)
