"""What is done in a room, as its journal keeps it."""

from dataclasses import asdict, dataclass, field, replace

from ..rpc import Json

MEDIATOR = "mediator"


@dataclass(frozen=True)
class Hold:
    """An act waits for `judges`. It passes once `quorum` of them approve; with `veto`, one rejection ends it."""

    judges: tuple[str, ...]
    quorum: int = 1
    veto: bool = False


@dataclass(frozen=True)
class Act:
    kind: str
    text: str = ""
    to: tuple[str, ...] = ()  # nobody in particular, if empty
    about: int = 0  # the number of the request that it answers, or of the act that it judges
    sender: str = ""
    role: str = ""  # of a join

    # From the mediator.
    number: int = 0
    ruling: str = ""  # admitted, held or refused; a view shows a held act that has passed as released
    reason: str = ""
    holds: tuple[Hold, ...] = ()

    def saved(self) -> Json:
        """Without its sender and text, which its speech has."""
        lists = {"to": list(self.to), "holds": [asdict(hold) | {"judges": list(hold.judges)} for hold in self.holds]}
        return {name: value for name, value in (vars(self) | lists).items() if value and name not in ("sender", "text")}

    @classmethod
    def read(cls, saved: Json, sender: str, text: str) -> "Act":
        """Raises TypeError or KeyError, since a recording may come from anyone."""
        holds = tuple(Hold(**hold | {"judges": tuple(hold["judges"])}) for hold in saved.get("holds", ()))
        act = replace(cls(**saved), sender=sender, text=text, to=tuple(saved.get("to", ())), holds=holds)
        "".join((act.kind, act.role, act.ruling, act.reason, *act.to, *(name for h in holds for name in h.judges)))
        if not all(type(each) is int for each in (act.number, act.about, *(hold.quorum for hold in holds))):
            raise TypeError
        return act


@dataclass
class Speech:
    """A run of one speaker's text. It becomes an act when the mediator has ruled on it."""

    key: str
    sender: str
    by: str = ""  # the engine and model
    chunks: list[str] = field(default_factory=list)
    act: Act | None = None

    @property
    def text(self) -> str:
        return "".join(self.chunks).strip()

    def apply(self, event: Json) -> None:
        self.chunks.append(event["text"])
        self.by = event.get("by", self.by)
        if "act" in event:
            self.act = Act.read(event["act"], self.sender, self.text)

    def saved(self) -> Json:
        ruled = {"act": self.act.saved()} if self.act else {}
        return {"type": "speech", "key": self.key, "sender": self.sender, "by": self.by, "text": self.text, **ruled}
