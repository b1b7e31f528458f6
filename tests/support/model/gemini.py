"""Google's generateContent API."""

import json
from collections.abc import Iterator

from .request import Json, Part, Tool
from .script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Speech

USAGE = {
    "promptTokenCount": INPUT_TOKENS,
    "candidatesTokenCount": OUTPUT_TOKENS,
    "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
}


def parts(body: Json) -> Iterator[Part]:
    for part in body.get("systemInstruction", {}).get("parts", []):
        yield Part("system", part["text"])
    for content in body["contents"]:
        role = "assistant" if content["role"] == "model" else "user"
        for part in content["parts"]:
            if "functionResponse" in part:
                yield Part("tool", json.dumps(part["functionResponse"]["response"]))
            elif "inlineData" in part:
                yield Part(role, "", (part["inlineData"]["data"],))
            else:
                yield Part(role, part.get("text", ""))


def tools(body: Json) -> Iterator[Tool]:
    for group in body.get("tools", []):
        for function in group.get("functionDeclarations", []):
            yield Tool(function["name"], function.get("parametersJsonSchema", {}))


def events(model: str, reply: Speech | Call) -> Iterator[Json]:
    def candidate(part: Json, **fields: str) -> Json:
        content = {"role": "model", "parts": [part]}
        return {"candidates": [{"index": 0, "content": content, **fields}], "modelVersion": model}

    if isinstance(reply, Call):
        last = {"functionCall": {"name": reply.tool.name, "args": reply.arguments}}
    else:
        for text in reply.chunks:
            yield candidate({"text": text})
        last = {"text": ""}
    yield candidate(last, finishReason="STOP") | {"usageMetadata": USAGE}
