"""What a reply is made of, and what it used."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..rpc import Json
from .act import Speech


@dataclass
class Passage:
    """A run of the reply's text, of the agent's thoughts, or one remark of ours."""

    kind: str
    chunks: list[str]

    @property
    def text(self) -> str:
        return "".join(self.chunks)


@dataclass
class ToolCall:
    id: str
    title: str = ""
    name: str = ""
    kind: str = "other"
    status: str = "pending"  # then in_progress, and one of completed, failed, denied, stopped or unfinished
    input: Any = None
    output: str = ""
    diff: str = ""
    paths: list[str] = field(default_factory=list)
    approval: str = ""  # who or what decided, if the agent asked
    ran: bool = False  # a tool of ours got as far as running
    check: str = ""  # a digest of the text that its code gave, if a replay should give the same
    ours: bool = False  # served by our own tool server
    outputs: list[Json] = field(default_factory=list)  # MIME bundles, from what ran in the kernel

    @property
    def code(self) -> str:
        is_python = self.ours and self.name == "run_python" and isinstance(self.input, dict)
        return str(self.input.get("code", "")) if is_python else ""

    @property
    def label(self) -> str:
        # Qwen's title for an MCP call is just the arguments.
        return (self.name if self.title.startswith("{") else "") or self.title or self.name or "a tool"


@dataclass
class Image:
    mime: str
    data: str


@dataclass
class Plan:
    steps: list[Json]


@dataclass
class Usage:
    """What the engine reported; None where it did not."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    context_used: int | None = None
    context_size: int | None = None
    cost: float | None = None
    currency: str | None = None


Part = Passage | ToolCall | Image | Plan | Speech
Reported = TypeVar("Reported", ToolCall, Usage)


def update(target: Reported, event: Json) -> Reported:
    for name in target.__dataclass_fields__.keys() & event.keys():
        setattr(target, name, event[name])
    return target
