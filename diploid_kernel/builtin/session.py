"""What an engine implements, and the prompt that it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from ..rpc import Json
from .turn import Turn


@dataclass
class Prompt:
    words: str
    context: list[str]
    images: list[Json]

    @classmethod
    def from_blocks(cls, blocks: list[Json]) -> Self:
        """The last text block is the user's own words; the others are context from the client."""
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        resources = [text_of(block) for block in blocks if block["type"] not in ("text", "image")]
        images = [block for block in blocks if block["type"] == "image"]
        return cls(texts[-1] if texts else "", texts[:-1] + resources, images)


def text_of(block: Json) -> str:
    """A content block of ACP or MCP, as well as it can be put in words."""
    body = block.get("resource") or block
    return str(body["text"]) if "text" in body else f"[{body.get('uri') or block.get('type')}]"


class Session(ABC):
    """One conversation, held in memory."""

    engine: ClassVar[str]
    capabilities: ClassVar[Json] = {}

    def __init__(self, model: str, offered: list[str]) -> None:
        self.model = model
        self.offered = offered

    @classmethod
    @abstractmethod
    async def open(cls, params: Json) -> Self:
        """Answer `session/new`."""

    @abstractmethod
    async def reply(self, prompt: Prompt, turn: Turn) -> str:
        """Stream the reply to `turn` and return the stop reason. A cancel arrives as `CancelledError`."""

    @abstractmethod
    async def close(self) -> None:
        """Let go of models, connections and processes."""

    def choose(self, model: str) -> None:
        self.model = model

    def options(self) -> list[Json]:
        models = dict.fromkeys([*self.offered, self.model])
        return [
            {
                "id": "model",
                "name": "Model",
                "category": "model",
                "type": "select",
                "currentValue": self.model,
                "options": [{"value": model, "name": model} for model in models if model],
            }
        ]
