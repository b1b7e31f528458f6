"""OpenAI's chat completions API."""

import json
from collections.abc import Iterator

from .request import Json, Part, Tool
from .script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Speech

USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def parts(body: Json) -> Iterator[Part]:
    for message in body["messages"]:
        content = message.get("content") or ""
        blocks = [{"text": content}] if isinstance(content, str) else content
        text = "\n".join(block["text"] for block in blocks if "text" in block)
        urls = [block["image_url"]["url"] for block in blocks if "image_url" in block]
        yield Part(message["role"], text, tuple(url.partition(",")[2] for url in urls))


def tools(body: Json) -> Iterator[Tool]:
    for tool in body.get("tools", []):
        yield Tool(tool["function"]["name"], tool["function"].get("parameters", {}))


def events(model: str, reply: Speech | Call) -> Iterator[Json | str]:
    head = {"id": "chatcmpl-mock", "object": "chat.completion.chunk", "created": 0, "model": model}

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant", "content": ""})
    if isinstance(reply, Call):
        function = {"name": reply.tool.name, "arguments": ""}
        yield chunk({"tool_calls": [{"index": 0, "id": reply.id, "type": "function", "function": function}]})
        arguments = json.dumps(reply.arguments)
        for piece in arguments[:5], arguments[5:]:  # real servers split the JSON anywhere
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
        yield chunk({}, "tool_calls")
    else:
        for text in reply.chunks:
            yield chunk({"content": text})
        yield chunk({}, "stop")
    yield head | {"choices": [], "usage": USAGE}
    yield "[DONE]"
