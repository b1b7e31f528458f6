"""Drives scripted_agent.py, and reads what it and the journal received."""

import json
import os
import shlex
import sys
import time
from pathlib import Path

import psutil

PROGRAM = Path(__file__).with_name("scripted_agent.py")


def do(*steps):
    """A prompt that makes the agent take these steps; see `Script` for what they can be."""
    return "do " + json.dumps(steps)


def shell_call(command="touch x", key="call"):
    return {"toolCallId": key, "title": "Run a command", "kind": "execute", "rawInput": {"command": command}}


def tool(key="call", update="tool_call", **fields):
    return ("update", {"sessionUpdate": update, "toolCallId": key, **fields})


class Scripted:
    def __init__(self, log):
        self.log = log

    def command(self, *flags):
        return shlex.join([sys.executable, "-S", str(PROGRAM), "--log", str(self.log), *flags])

    @property
    def messages(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []

    @property
    def methods(self):
        return [message["method"] for message in self.messages if "method" in message]

    def received(self, method):
        return [message["params"] for message in self.messages if message.get("method") == method]

    @property
    def prompts(self):
        return [params["prompt"][-1]["text"] for params in self.received("session/prompt")]

    @property
    def context(self):
        """What came before the newest prompt."""
        return "".join(block.get("text", "") for block in self.received("session/prompt")[-1]["prompt"][:-1])


def journals():
    return sorted(Path(os.environ["DIPLOID_HOME"]).glob("identities/*/chats/*.jsonl"))


def events(kind):
    lines = [line for path in journals() for line in path.read_bytes().splitlines()]
    return [event for event in map(json.loads, lines) if event.get("type") == kind]


def write_settings(text, folder=None):
    path = Path(folder or os.environ["DIPLOID_HOME"]) / "diploid.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def identity(name="default"):
    return Path(os.environ["DIPLOID_HOME"], "identities", name)


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def replies(path, **steps):
    """Flags that make the agent take these steps for a prompt that starts with their key."""
    path.write_text(json.dumps(steps))
    return "--replies", str(path)


def call(tool_name, /, **arguments):
    return ("call", tool_name, arguments)


def python(code):
    return call("run_python", code=code)
