"""A turn's parts as the events that a recording keeps: what its output shows, and no more."""

from collections.abc import Iterator

from ..journal.act import Act, Speech
from ..journal.parts import Image, Passage, Plan, ToolCall
from ..journal.turn import Turn
from ..rpc import Json
from ..views.markdown import DIFF_LIMIT, PICTURES, detail_text
from ..wording import clip

_TOOL_TEXTS = ("id", "title", "name", "kind", "status", "output", "diff", "approval", "check")
_SAFE_TO_SHOW = ("text/plain", *PICTURES)


def parts_of(turn: Turn, *, thoughts: bool) -> list[Json]:
    return list(_events(turn, thoughts))


def _events(turn: Turn, thoughts: bool) -> Iterator[Json]:
    for part in turn.parts:
        match part:
            case Passage() if part.kind in ("text", "attached", "retry") or (part.kind == "thought" and thoughts):
                yield {"type": part.kind, "text": part.text}
            case Image():
                yield {"type": "image", "mime": part.mime, "data": part.data}
            case Plan():
                yield {"type": "plan", "steps": part.steps}
            case Speech():
                yield part.saved()
            case ToolCall():
                yield _call(part)


def _call(call: ToolCall) -> Json:
    event: Json = {name: getattr(call, name) for name in _TOOL_TEXTS} | {
        "ours": call.ours,
        "ran": call.ran and bool(call.code),
        "input": {"code": call.code} if call.code else call.input and detail_text(call.input),
        "output": "" if call.outputs else detail_text(call.output),
        "diff": clip(call.diff, DIFF_LIMIT),
        "outputs": [{mime: bundle[mime] for mime in _SAFE_TO_SHOW if mime in bundle} for bundle in call.outputs],
    }
    return {"type": "tool", **{name: value for name, value in event.items() if value}}


def check_parts(parts: list[Json]) -> None:
    """Raise unless they are as we write them. They may come from anyone, and are shown as trusted output."""
    for part in parts:
        match part:
            case {"type": "text" | "attached" | "retry" | "thought", "text": str()}:
                pass
            case {"type": "image", "mime": str(), "data": str()}:
                pass
            case {"type": "speech", "key": str(), "sender": str(), "by": str(), "text": str()}:
                Act.read(part.get("act", {"kind": ""}), "", "")
            case {"type": "plan", "steps": list(steps)}:
                "".join(step["text"] + step["status"] for step in steps)
            case {"type": "tool", "id": str()} if part.keys() <= {
                *_TOOL_TEXTS,
                "type",
                "ours",
                "ran",
                "input",
                "outputs",
            }:
                _check_call(part)
            case _:
                raise ValueError


def _check_call(call: Json) -> None:
    "".join(call.get(name, "") for name in _TOOL_TEXTS)
    for bundle in call.get("outputs", ()):
        if not bundle.keys() <= {*_SAFE_TO_SHOW}:
            raise ValueError
        "".join(bundle.values())
    if call.get("ran") and not (
        call["ours"] and call["name"] == "run_python" and isinstance(call["input"]["code"], str)
    ):
        raise ValueError
