"""What reached the model, in one form for every provider's API."""

from dataclasses import dataclass
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Part:
    """A piece of the conversation. The role `tool` marks the result of a tool call."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    images: tuple[str, ...] = ()  # base64


@dataclass(frozen=True)
class Tool:
    name: str
    schema: Json
    namespace: str | None = None


@dataclass(frozen=True)
class Request:
    model: str
    parts: list[Part]
    tools: list[Tool]
    body: Json
    headers: dict[str, str]  # names in lower case

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)

    @property
    def images(self) -> list[str]:
        return [image for part in self.parts for image in part.images]

    def text_of(self, role: str) -> str:
        return "\n".join(part.text for part in self.parts if part.role == role)
