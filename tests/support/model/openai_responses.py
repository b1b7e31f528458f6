"""OpenAI's responses API."""

import json
from collections.abc import Iterator
from uuid import uuid4

from .request import Json, Part, Tool
from .script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Speech

USAGE = {
    "input_tokens": INPUT_TOKENS,
    "output_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def parts(body: Json) -> Iterator[Part]:
    yield Part("system", body.get("instructions", ""))
    for item in body["input"]:
        if "output" in item:
            yield _part("tool", item["output"])
        else:
            role = item.get("role", "assistant")  # tool calls have none
            yield _part("system" if role == "developer" else role, item.get("content") or "")


def _part(role: str, content: str | list[Json]) -> Part:
    blocks = [{"text": content}] if isinstance(content, str) else content
    text = "\n".join(block["text"] for block in blocks if "text" in block)
    urls = [block["image_url"] for block in blocks if "image_url" in block]
    return Part(role, text, tuple(url.partition(",")[2] for url in urls))


def tools(body: Json) -> Iterator[Tool]:
    for tool in body.get("tools", []):
        if tool["type"] == "namespace":
            for member in tool["tools"]:
                yield Tool(member["name"], member.get("parameters", {}), tool["name"])
        elif tool["type"] == "function":
            yield Tool(tool["name"], tool.get("parameters", {}))


def events(model: str, reply: Speech | Call) -> Iterator[Json]:
    response = {"id": f"resp_{uuid4().hex}", "model": model}
    yield {"type": "response.created", "response": response}
    if isinstance(reply, Call):
        item = {
            "type": "function_call",
            "call_id": reply.id,
            "name": reply.tool.name,
            "namespace": reply.tool.namespace,
            "arguments": json.dumps(reply.arguments),
        }
    else:
        item = {"type": "message", "id": f"msg_{uuid4().hex}", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        said = ""
        for text in reply.chunks:
            said += text
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": text}
        item = item | {"content": [{"type": "output_text", "text": said}]}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": response | {"output": [item], "usage": USAGE}}
