"""Turns one turn's ACP updates into our events, evening out the differences between agents."""

import difflib
import json
from collections.abc import Callable, Iterator
from typing import Any

from ..rpc import Json
from .engine import Engine
from .fields import mapping, mappings, numbers, string

_MOST_DIFF_WORK = 1_000_000


class Translator:
    def __init__(self, traits: Engine, is_hidden: Callable[[Json], bool]) -> None:
        self._traits, self._is_hidden = traits, is_hidden
        self._shown: set[str] = set()
        self._calls: dict[str, Json] = {}
        self._message: Any = None
        self._mid_sentence = False
        self._new_paragraph = False

    def events(self, update: Json) -> Iterator[Json]:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                yield from self._message_chunk(update)
            case "agent_thought_chunk":
                if text := _text(mapping(update.get("content"))):
                    yield {"type": "thought", "text": text}
            case "tool_call" | "tool_call_update":
                yield from self.tool_events(update)
            case "plan":
                entries = mappings(update.get("entries"))
                steps = [{"text": string(e.get("content")), "status": string(e.get("status"))} for e in entries]
                yield {"type": "plan", "steps": steps}
            case "usage_update":
                yield {"type": "usage", **numbers(update, context_used="used", context_size="size")}
                if cost := numbers(update.get("cost"), session_cost="amount"):
                    yield {"type": "usage", **cost, "currency": string(update["cost"].get("currency"))}
            case "notice":
                words = (string(update.get("title")), string(update.get("description")))
                yield {"type": "notice", "text": ": ".join(filter(None, words))}

    def call(self, update: Json) -> Json:
        """All that is known of a tool call, since any one message may carry only a part."""
        return self._calls[str(update.get("toolCallId"))]

    def tool_events(self, update: Json) -> Iterator[Json]:
        key = str(update.get("toolCallId"))
        self._new_paragraph |= key not in self._calls
        call = self._calls.setdefault(key, {"id": key})
        contents = mappings(update.get("content"))
        blocks = [mapping(item.get("content")) for item in contents]
        paths = (string(place.get("path")) for place in mappings(update.get("locations")) + contents)
        fields = {
            **{name: string(update.get(name)) for name in ("title", "kind", "status")},
            "name": _tool_name(update) or call.get("name") or self._name_in_id(key),
            "input": update.get("rawInput"),
            "output": "\n".join(filter(None, map(_text, blocks))),
            "diff": "".join(_diff(item) for item in contents if item.get("type") == "diff"),
            "paths": list(dict.fromkeys(filter(None, paths))),
        }
        if not fields["output"] and not fields["diff"]:
            fields["output"] = _raw_text(update.get("rawOutput"))
        changes = {name: value for name, value in fields.items() if value and value != call.get(name)}
        call.update(changes)
        if key not in self._shown:
            # Qwen first announces its `tool_call` wrapper, and only later the tool that is inside.
            if mapping(update.get("_meta")).get("phase") == "preparing" or self._is_hidden(call):
                return
            self._shown.add(key)
            changes = dict(call)
        yield {"type": "tool", "id": key, **changes}
        for block in blocks:
            yield from _image(block)

    def _name_in_id(self, key: str) -> str:
        """Only where the agent itself puts it there: elsewhere the model may choose the id."""
        return key.partition("__")[0] if self._traits.tool_in_call_id and key.startswith("mcp_") else ""

    def _message_chunk(self, update: Json) -> Iterator[Json]:
        content = mapping(update.get("content"))
        text = _text(content)
        if not text:
            yield from _image(content)
        elif not (self._traits.mode_echo and text.startswith(self._traits.mode_echo)):
            message = update.get("messageId")
            if (self._new_paragraph or message != self._message) and self._mid_sentence:
                text = text if text[0].isspace() else "\n\n" + text
            self._message, self._mid_sentence, self._new_paragraph = message, not text[-1].isspace(), False
            yield {"type": "text", "text": text}


def _text(block: Json) -> str:
    match block.get("type"):
        case "text":
            return string(block.get("text"))
        case "resource_link":
            return f"[{string(block.get('name'))}]({string(block.get('uri'))})"
        case "resource":
            return string(mapping(block.get("resource")).get("text"))
    return ""


def _image(block: Json) -> Iterator[Json]:
    if block.get("type") == "image" and (data := string(block.get("data"))):
        yield {"type": "image", "mime": string(block.get("mimeType")), "data": data}


def _raw_text(raw: Any) -> str:
    if not raw or isinstance(raw, str):
        return string(raw)
    result = mapping(mapping(raw).get("result") or raw)
    blocks = mappings(result.get("content"))
    return "\n".join(map(_text, blocks)) or json.dumps(raw, ensure_ascii=False)


def _tool_name(update: Json) -> str:
    """An MCP tool is `mcp__SERVER__TOOL`, wherever the agent put those two names."""
    meta, given = mapping(update.get("_meta")), mapping(update.get("rawInput"))
    own_name = string(update.get("name")) or string(meta.get("toolName"))
    # Codex puts them in the input. Elsewhere the model writes the input, and could claim any name in it.
    is_envelope = not own_name and given.keys() <= {"server", "tool", "arguments"}
    for place in (mapping(mapping(meta.get("gemini-cli")).get("mcp")), given if is_envelope else {}):
        server, tool = (string(place.get(key) or place.get(f"{key}_name")) for key in ("server", "tool"))
        if server and tool:
            return f"mcp__{server}__{tool}"
    return own_name


def _diff(item: Json) -> str:
    path = string(item.get("path"))
    old, new = (string(item.get(side)).splitlines() for side in ("oldText", "newText"))
    if len(set(old) - set(new)) * len(new) > _MOST_DIFF_WORK:  # difflib would hold up every chat for seconds
        lines = [f"--- {path}", f"+++ {path}", *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    else:
        lines = list(difflib.unified_diff(old, new, path, path, lineterm=""))
    return "".join(f"{line}\n" for line in lines)
