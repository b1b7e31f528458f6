"""Turns as the page gets them: whole, or as what has changed since."""

from collections.abc import Iterator

from ..chat.recall import POINTER
from ..journal.act import Speech
from ..journal.parts import Image, Part, Passage, Plan, ToolCall
from ..journal.turn import Turn
from ..rpc import Json
from ..views.escape import printable
from ..views.markdown import DIFF_LIMIT, PICTURES, detail_text, is_undecided
from ..views.plain import footer
from ..wording import clip, one_line


def whole(turn: Turn) -> Json:
    prompt = {"number": turn.number, "prompt": turn.prompt, "images": turn.images}
    return {
        **prompt,
        "work": turn.work,
        "sender": turn.sender,
        "facts": facts(turn),
        "parts": [_part(part) for part in turn.parts],
    }


def facts(turn: Turn) -> Json:
    is_over = turn.stop_reason is not None
    return {
        "over": is_over,
        "footer": footer(turn) if is_over else "",
        "error": turn.error,
        "unfinished": turn.unfinished,
        "ranCode": any(call.code and call.ran for call in turn.calls.values()),
        "canKeep": can_keep(turn),
        "keptIn": turn.kept_in,
        "memories": list(turn.memories),
    }


def can_keep(turn: Turn) -> bool:
    """Not a cell's turn, nor an imported one, whose code we would sign as ours."""
    return turn.sent and turn.stop_reason is not None and not turn.adopted and (not turn.slot or bool(turn.kept_in))


class Progress:
    """How much of a running turn the page has."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.touched: set[str] = set()  # ids of tool calls, and "plan"
        self._chunks = [_size(part) for part in turn.parts]
        self._facts = facts(turn)

    def news(self) -> Json | None:
        parts, now = list(self._changed_parts()), facts(self.turn)
        is_news = parts or now != self._facts
        self._facts, self._chunks = now, [_size(part) for part in self.turn.parts]
        self.touched.clear()
        return {"number": self.turn.number, "parts": parts, "facts": now} if is_news else None

    def _changed_parts(self) -> Iterator[Json]:
        for index, part in enumerate(self.turn.parts):
            key = part.id if isinstance(part, ToolCall) else "plan" if isinstance(part, Plan) else None
            if index >= len(self._chunks) or key in self.touched or (key and self.turn.stop_reason):
                yield {"index": index, "part": _part(part)}
            elif isinstance(part, Passage) and (more := part.chunks[self._chunks[index] :]):
                yield {"index": index, "more": "".join(more)}


def _size(part: Part) -> int:
    return len(part.chunks) if isinstance(part, Passage) else 0


def _part(part: Part) -> Json:
    match part:
        case Passage(kind="attached") if part.text.endswith(POINTER):  # the panel lists the memories themselves
            return {"kind": "text", "text": ""}
        case Passage():
            return {"kind": part.kind if part.kind in ("text", "thought") else "notice", "text": part.text}
        case Speech():  # only rooms have them, and the panel shows a notebook's own chat
            return {"kind": "text", "text": part.text}
        case Plan():
            return {"kind": "plan", "steps": part.steps}
        case Image():
            return _output({part.mime: part.data, "text/plain": f"[{part.mime[:40]}]"})
        case ToolCall():
            is_told = part.code or part.diff or (part.ours and part.kind == "read")
            is_silent = not part.output or (part.code and part.status == "completed")
            plain = [] if is_silent else [{"text/plain": detail_text(part.output)}]
            return {
                "kind": "tool",
                "title": one_line(part.label, 200),
                "status": part.status,
                "approval": part.approval,
                "undecided": is_undecided(part),
                "code": part.code,
                "input": detail_text(part.input) if part.input and not is_told else "",
                "diff": printable(clip(part.diff, DIFF_LIMIT)),
                "outputs": [_output(bundle) for bundle in part.outputs or plain],
            }


def _output(bundle: Json) -> Json:
    if mime := next((mime for mime in PICTURES if mime in bundle), None):
        return {"kind": "image", "mime": mime, "data": str(bundle[mime])}
    if "text/markdown" in bundle:
        return {"kind": "text", "text": str(bundle["text/markdown"])}
    return {"kind": "printed", "text": printable(str(bundle.get("text/plain", "")))}
