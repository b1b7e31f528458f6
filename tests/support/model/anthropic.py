"""Anthropic's messages API."""

import json
from collections.abc import Iterator
from uuid import uuid4

from .request import Json, Part, Tool
from .script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Speech


def parts(body: Json) -> Iterator[Part]:
    yield _part("system", body.get("system", ""))
    for message in body["messages"]:
        for block in _blocks(message["content"]):
            if block["type"] == "tool_result":
                yield _part("tool", block.get("content", ""))
            else:
                yield _part(message["role"], [block])


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _part(role: str, content: str | list[Json]) -> Part:
    blocks = _blocks(content)
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    return Part(role, text, tuple(block["source"]["data"] for block in blocks if block["type"] == "image"))


def tools(body: Json) -> Iterator[Tool]:
    for tool in body.get("tools", []):
        yield Tool(tool["name"], tool.get("input_schema", {}))


def events(model: str, reply: Speech | Call) -> Iterator[Json]:
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": reply.id, "name": reply.tool.name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}]
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        deltas = ({"type": "text_delta", "text": text} for text in reply.chunks)
        stop_reason = "end_turn"

    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    usage = {"output_tokens": OUTPUT_TOKENS}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    yield {"type": "message_stop"}
