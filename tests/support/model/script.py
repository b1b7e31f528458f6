"""Markers that tell the model what to do, and the replies that they stand for.

Agents make side calls (titles, summaries), so a reply depends on its request alone, never on call order.
Markers are in hex: no agent takes them for a mention or a command, and a reply's text shows up in a
later request only if the agent really kept that reply.
"""

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from .request import Json, Part, Request, Tool

MARKER = re.compile(r"\(mock (\w+) ([0-9a-f]+)\)")
SHELL_TOOLS = {"bash", "exec_command", "run_shell_command", "shell_command"}
# Codex asks only when the model wants out of the sandbox; otherwise a write just fails in there.
ESCALATION = {"sandbox_permissions": "require_escalated", "justification": "The command writes a file"}
FOUND_TOOLS = "<functions>"  # opens the result of Qwen's tool_search
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


def say(text: str) -> str:
    """Say `text`, a word to a chunk."""
    return _marker("say", text)


def stall(text: str = "Thinking") -> str:
    """Say `text`, then " and on" every so often until the client hangs up."""
    return _marker("stall", text)


def shell(command: str) -> str:
    """Call the agent's own shell tool, then say "Results: " and what came back."""
    return _marker("shell", command)


def call(*calls: tuple[str, Json]) -> str:
    """For each (name, arguments) in turn, call the tool whose name ends so; then say "Results: ..."."""
    return _marker("call", calls)


def fail(status: int) -> str:
    """Answer with an HTTP error."""
    return _marker("fail", status)


def _marker(action: str, argument: Any) -> str:
    return f"(mock {action} {json.dumps(argument).encode().hex()})"


@dataclass(frozen=True)
class Speech:
    chunks: Iterable[str]


@dataclass(frozen=True)
class Call:
    tool: Tool
    arguments: Json
    id: str = field(default_factory=lambda: f"call_{uuid4().hex[:12]}")


@dataclass(frozen=True)
class Failure:
    status: int


def reply_to(request: Request) -> Speech | Call | Failure:
    action, argument, results = _instruction(request.parts)
    answers = [result for result in results if FOUND_TOOLS not in result]
    match action:
        case "stall":
            return Speech(_endless(argument))
        case "fail":
            return Failure(argument)
        case "shell" if not results:
            return _shell_call(request.tools, argument)
        case "call" if len(answers) < len(argument):
            found = results[-1] if results and FOUND_TOOLS in results[-1] else ""
            return _named_call(request.tools, found, *argument[len(answers)])
        case "shell" | "call":
            return _speech("Results: " + "\n".join(answers))
    return _speech(argument)


def _instruction(parts: list[Part]) -> tuple[str, Any, list[str]]:
    """The last marker in the newest user message, and the tool results that have come since."""
    results: list[str] = []
    in_prompt = False
    for part in reversed(parts):
        if part.role == "user":
            if markers := MARKER.findall(part.text):
                action, argument = markers[-1]
                return action, json.loads(bytes.fromhex(argument)), results
            in_prompt = True
        elif part.role == "tool":
            results.insert(0, part.text)
            in_prompt = False  # agents follow results with reminders and images in the user's name
        elif part.role == "assistant" and in_prompt:
            break
    return "say", "OK", []


def _speech(text: str) -> Speech:
    return Speech(re.findall(r"\s*\S+|\s+", text))


def _endless(text: str) -> Iterator[str]:
    yield text
    while True:
        time.sleep(0.1)
        yield " and on"


def _named_call(tools: list[Tool], found: str, name: str, arguments: Json) -> Call | Speech:
    offered = {tool.name: tool for tool in tools}
    for tool in tools:
        if tool.name.endswith(name):
            return Call(tool, arguments)
    # Qwen offers no MCP tool directly: the model searches for it, then calls it through a wrapper.
    if not found and offered.keys() >= {"tool_search", "tool_call"}:
        return Call(offered["tool_search"], {"query": name})
    if hidden := re.search(rf'"name": ?"(\w*{name})"', found):
        return Call(offered["tool_call"], {"name": hidden[1], "arguments": arguments})
    return _speech(f"No tool is named {name}.")


def _shell_call(tools: list[Tool], command: str) -> Call | Speech:
    for tool in tools:
        if tool.name.lower() in SHELL_TOOLS:
            known = {"command": command, "cmd": command, "description": "Run a command"} | ESCALATION
            return Call(tool, {name: known[name] for name in tool.schema["properties"] if name in known})
    return _speech("There is no shell tool.")
