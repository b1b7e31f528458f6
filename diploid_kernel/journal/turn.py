"""A turn, as the sum of its events."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from ..rpc import Json
from .act import Act, Speech
from .parts import Image, Part, Passage, Plan, ToolCall, Usage, update

EVIDENCE = ("inputs", "results", "binds", "error", "fixes")
REWRITTEN = " has rewritten the message as: "  # after a plugin's name
UNFINISHED = ("cancelled", "interrupted", "error", "timeout", "max_tokens", "max_turn_requests")


@dataclass
class Summary:
    text: str
    turns: list[list[int]]  # those that it covers, as ranges of [first, last]
    events: list[int]  # the first and the last event of those turns

    @property
    def label(self) -> str:
        ranges = ", ".join(f"{first}-{last}" if first < last else str(first) for first, last in self.turns)
        return f"turn{'s' * (not ranges.isdecimal())} {ranges} (journal events {self.events[0]}-{self.events[1]})"


@dataclass(frozen=True)
class Trail:
    """A turn and all before it in its conversation, summed up."""

    turns: int = 0
    costs: Mapping[str, float] = field(default_factory=dict)  # by currency
    context: tuple[int, int] | None = None  # tokens used and the window's size, as last reported


@dataclass
class Turn:
    number: int
    session: int
    prompt: str
    at: float
    follows: int | None = None  # its parent's number
    earlier: Trail = field(default_factory=Trail)  # its parent's
    parts: list[Part] = field(default_factory=list)
    calls: dict[str, ToolCall] = field(default_factory=dict)
    speeches: dict[str, Speech] = field(default_factory=dict)  # in a room
    plan: Plan | None = None
    usage: Usage = field(default_factory=Usage)
    sent: bool = False
    characters: int = 0  # of all that was sent
    events: tuple[int, int] = (0, 0)  # its first and its last, counted from the journal's start
    summary: Summary | None = None  # of this turn and those before it
    engine: str = ""
    link: str = ""  # the engine's key, under which the session keeps its link
    model: str | None = None
    cursor: str | None = None
    stop_reason: str | None = None
    error: str = ""
    seconds: float = 0
    last_attempt: int = 0  # where in `parts` it begins, for a typed reply that was asked for again
    slot: str = ""  # which request of which cell
    options: Json = field(default_factory=dict)
    images: list[Json] = field(default_factory=list)  # that came with the prompt, each {"mime": …, "data": base64}
    work: str = ""  # the id of the background work that started it
    sender: str = ""  # who sent it through a bridge
    plugins: Json = field(default_factory=dict, repr=False)  # their states, as a branch from here starts with them
    plugin_changes: Json = field(default_factory=dict)  # by plugin: the keys that it `changed`, and those `gone`
    kept_in: str = ""  # the cell that a turn of the panel has become
    memories: list[Json] = field(default_factory=list)  # each {"id": …}, with its "text" only in this process
    evidence: Json = field(default_factory=dict)
    recording_id: str = ""
    forgotten: bool = False  # it holds the text of a memory that has been forgotten since
    adopted: bool = False  # from a recording or an import, not from an engine of this chat

    # These belong to this process, and are not journalled.
    among: Mapping[int, "Turn"] = field(default_factory=dict, repr=False, compare=False)
    value: Any = None
    is_current: bool = False  # what its code did has been done here
    replayed: bool = False
    remarks: list[str] = field(default_factory=list)
    recording: Json | None = None

    @property
    def parent(self) -> "Turn | None":
        return None if self.follows is None else self.among[self.follows]

    @property
    def trail(self) -> Trail:
        usage, costs, currency = self.usage, self.earlier.costs, self.usage.currency or ""
        costs = {**costs, currency: costs.get(currency, 0) + usage.cost} if usage.cost else costs
        context = (usage.context_used or 0, usage.context_size) if usage.context_size else self.earlier.context
        return Trail(self.earlier.turns + 1, costs, context)

    @property
    def text(self) -> str:
        parts = self.parts[self.last_attempt :]
        return "".join(part.text for part in parts if isinstance(part, Passage) and part.kind == "text")

    @property
    def asked(self) -> str:
        """The prompt, or what a plugin gave the model in its place. A recording has that only as this notice."""
        notices = (part.text for part in self.parts if isinstance(part, Passage) and part.kind == "attached")
        return next((text.partition(REWRITTEN)[2] for text in notices if REWRITTEN in text), self.prompt)

    @property
    def final_segment(self) -> str:
        """What it said after its last tool call: the answer, without the running commentary."""
        parts = takewhile(lambda part: not isinstance(part, ToolCall), reversed(self.parts[self.last_attempt :]))
        said = [part.text for part in parts if isinstance(part, Passage) and part.kind == "text"]
        return "".join(reversed(said)).strip() or self.text

    @property
    def acts(self) -> list[Act]:
        return sorted((each.act for each in self.speeches.values() if each.act), key=lambda act: act.number)

    @property
    def unfinished(self) -> bool:
        return self.stop_reason in UNFINISHED

    def journalled(self) -> Json:
        """The fields that a fold of the journal has set."""
        fields = vars(self) | {"memories": [{"id": memory["id"]} for memory in self.memories]}
        return {name: fields[name] for name, unset in _UNSET.items() if fields[name] != unset}

    def add_memories(self, memories: list[Json]) -> None:
        known = {memory["id"] for memory in self.memories}
        self.memories += [memory for memory in memories if memory["id"] not in known]

    def apply(self, event: Json) -> None:
        if "memories" in event:
            self.add_memories([{"id": id} for id in event["memories"]])
        match kind := event["type"]:
            case "text" | "thought" | "notice" | "attached":
                last = self.parts[-1] if self.parts else None
                if isinstance(last, Passage) and last.kind == kind and kind in ("text", "thought"):
                    last.chunks.append(str(event["text"]))
                else:
                    self.parts.append(Passage(kind, [str(event["text"])]))
            case "retry":
                self.parts.append(Passage(kind, [event["text"]]))
                self.last_attempt = len(self.parts)
            case "tool":
                if event["id"] not in self.calls:
                    self.calls[event["id"]] = ToolCall(event["id"])
                    self.parts.append(self.calls[event["id"]])
                call = self.calls[event["id"]]
                was_denied = call.status == "denied"
                update(call, event)
                if was_denied:  # agents go on to call it failed
                    call.status = "denied"
            case "speech":
                if event["key"] not in self.speeches:
                    self.speeches[event["key"]] = Speech(event["key"], event["sender"])
                    self.parts.append(self.speeches[event["key"]])
                self.speeches[event["key"]].apply(event)
            case "image":
                self.parts.append(Image(event["mime"], event["data"]))
            case "plan":
                if self.plan is None:
                    self.plan = Plan([])
                    self.parts.append(self.plan)
                self.plan.steps = event["steps"]
            case "usage":
                update(self.usage, event)
            case "evidence":
                self.evidence = {name: event[name] for name in EVIDENCE if name in event}
            case "sent":
                self.sent, self.characters = True, event.get("characters", len(self.prompt))
                self.engine, self.link, self.model = event["engine"], event["link"], event.get("model")
            case "end":
                self.stop_reason, self.seconds = event["stop_reason"], event.get("seconds", 0)
                self.error, self.cursor = event.get("error", ""), event.get("cursor")
                for call in self.calls.values():
                    if call.status in ("pending", "in_progress"):
                        call.status = "unfinished"


_OF_THIS_PROCESS = {"among", "value", "is_current", "replayed", "remarks", "recording"}
_UNSET = {name: value for name, value in vars(Turn(-1, -1, "", -1)).items() if name not in _OF_THIS_PROCESS}
_UNSET["prompt"] = None  # even an empty one is given
