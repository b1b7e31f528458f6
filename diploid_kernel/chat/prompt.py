"""Builds what an engine is sent: its context, then the prompt as typed."""

from collections.abc import Sequence

from ..journal.session import lineage
from ..journal.turn import Turn
from ..rpc import Json
from ..wording import one_line

_ENDINGS = {
    "cancelled": "was stopped",
    "timeout": "timed out",
    "error": "failed",
    "max_tokens": "reached the model's length limit",
    "max_turn_requests": "reached the limit on tool calls",
}


def compose(prompt: str, context: list[str], images: Sequence[Json] = (), apart: Sequence[str] = ()) -> list[Json]:
    prefaces = ("\n\n".join(filter(None, texts)) for texts in (context, apart))
    blocks = [{"type": "text", "text": f"<context>\n{preface}\n</context>\n\n"} for preface in prefaces if preface]
    blocks += [{"type": "image", "mimeType": image["mime"], "data": image["data"]} for image in images]
    return [*blocks, {"type": "text", "text": prompt}]


def last_sent(turn: Turn | None) -> Turn | None:
    return next((earlier for earlier in lineage(turn) if earlier.sent), None)


def interruption(turn: Turn | None) -> str:
    """One sentence, for the user and the model alike, on what an unfinished turn was doing."""
    if turn is None or not turn.unfinished:
        return ""
    unfinished = [call for call in turn.calls.values() if call.status == "unfinished"]
    running = [call for call in unfinished if call.ran or not call.ours]  # of our own we know whether they began
    names = ", ".join(one_line(call.label, 80) for call in (running or unfinished)[-3:])
    doing = f"while running {names}" if running else f"before {names} had begun" if unfinished else ""
    ending = _ENDINGS.get(turn.stop_reason or "", "was interrupted")
    return (
        f"Turn {turn.number} {ending} {doing or ('in the middle of its reply' if turn.text else 'before any reply')}."
    )
