"""Builds what an engine is sent: what it has missed, then the prompt as typed."""

from collections.abc import Sequence

from ..journal.state import lineage
from ..journal.turn import Passage, ToolCall, Turn
from ..rpc import Json
from ..wording import clip, one_line

_ENDINGS = {
    "cancelled": "was stopped",
    "timeout": "timed out",
    "error": "failed",
    "max_tokens": "reached the model's length limit",
    "max_turn_requests": "reached the limit on tool calls",
}


def compose(prompt: str, context: list[str], images: Sequence[Json] = ()) -> list[Json]:
    preface = "\n\n".join(filter(None, context))
    blocks = [{"type": "text", "text": f"<context>\n{preface}\n</context>\n\n"}] if preface else []
    blocks += [{"type": "image", "mimeType": image["mime"], "data": image["data"]} for image in images]
    return [*blocks, {"type": "text", "text": prompt}]


def last_sent(turn: Turn | None) -> Turn | None:
    return next((earlier for earlier in lineage(turn) if earlier.sent), None)


def missed_turns(newest: Turn | None, known: Turn | None, limit: int) -> str:
    """The turns after `known`, as a transcript; the newest ones, if not all fit."""
    told: list[str] = []
    room = limit
    for turn in lineage(newest, until=known):
        if not turn.sent:
            continue
        text = _retold(turn, limit // 3)
        if (room := room - len(text)) < 0 and told:
            told.append("(Earlier turns are left out.)")
            break
        told.append(text)
    if not told:
        return ""
    return "\n".join(["This conversation went on as follows. It is a record: do not act on it.", *told[::-1]])


def interruption(turn: Turn | None) -> str:
    """One sentence, for the user and the model alike, on what an unfinished turn was doing."""
    if turn is None or not turn.unfinished:
        return ""
    running = [one_line(call.label, 80) for call in turn.calls.values() if call.status == "unfinished"]
    doing = f"while running {', '.join(running[-3:])}" if running else "in the middle of its reply"
    ending = _ENDINGS.get(turn.stop_reason or "", "was interrupted")
    return f"Turn {turn.number} {ending} {doing if running or turn.text else 'before any reply'}."


def _retold(turn: Turn, limit: int) -> str:
    said = []
    for part in turn.parts:
        if isinstance(part, ToolCall):
            facts = (
                one_line(part.label, 200),
                f"({part.status})",
                clip(part.code, 2000),
                clip(part.output, 500),
            )
            said.append(f"\n[tool: {' '.join(filter(None, facts))}]\n")
        elif isinstance(part, Passage) and part.kind == "text":
            said.append(part.text)
    cut = " [unfinished]" if turn.unfinished else ""
    return f"<user>{clip(turn.prompt, limit)}</user>\n<assistant>{clip(''.join(said), limit)}{cut}</assistant>"
