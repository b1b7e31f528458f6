"""What the Python API returns."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from .chat.report import Report
from .errors import DiploidError, UsageError
from .exchange import Exchange
from .journal.parts import ToolCall, Usage
from .journal.turn import Turn
from .views.escape import safe_blocks
from .views.markdown import report_markdown
from .views.plain import report_text


@dataclass(frozen=True)
class Reply:
    text: str
    value: Any = field(default=None, repr=False)
    tool_calls: list[ToolCall] = field(default_factory=list, repr=False)
    stop_reason: str = "end_turn"
    usage: Usage = field(default_factory=Usage, repr=False)
    model: str | None = None
    replayed: bool = False
    error: DiploidError | None = None  # only in a row of `map`; elsewhere it is raised

    @classmethod
    def of(cls, result: Turn | Report) -> "Reply":
        if isinstance(result, Report):
            return cls(report_text(result))
        calls = list(result.calls.values())
        return cls(
            result.text,
            result.value,
            calls,
            result.stop_reason or "interrupted",
            result.usage,
            result.model,
            result.replayed,
        )

    def __str__(self) -> str:
        return self.text

    def _repr_markdown_(self) -> str:
        return "\n\n".join(safe_blocks(self.text))


class Stream:
    """A reply's text as it arrives, for `for` or `async for`. Leaving early stops the turn."""

    def __init__(self, exchange: Exchange, agent: object) -> None:
        self._exchange = exchange
        self._agent = agent  # which closes when it is collected

    def __iter__(self) -> Iterator[str]:
        yield from self._exchange

    async def __aiter__(self) -> AsyncIterator[str]:
        async with aclosing(self._exchange.__aiter__()) as texts:
            async for text in texts:
                yield text

    @property
    def reply(self) -> Reply:
        """The whole reply, or what there was of it when the turn stopped."""
        if not (turn := self._exchange.turn):
            raise UsageError("The prompt is sent when you iterate over the stream. Do that first.")
        return Reply.of(turn)


class CommandText(str):
    """A command's answer: plain text, which a notebook shows as tables."""

    _markdown: str

    @classmethod
    def of(cls, result: Turn | Report) -> "CommandText":
        result = Report(*result.unsaved, *result.blocks) if isinstance(result, Report) else result
        reply = Reply.of(result)
        text = cls(reply.text)
        text._markdown = report_markdown(result) if isinstance(result, Report) else reply._repr_markdown_()
        return text

    def _repr_markdown_(self) -> str:
        return self._markdown
