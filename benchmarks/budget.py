"""What 500 turns of 1 KB replies cost in extra model calls, and whether they stay within the window."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from diploid_kernel import Agent

from .rig import peer
from .rig.figure import Figure
from .rig.replies import PROMPT, agent_saying, reply_of

TURNS = 500
WINDOWS = (200_000, 32_000, 16_000)  # tokens
CHARACTERS_PER_TOKEN = 4
FACT = "The launch code word is plum."
REPLY = reply_of("prose", 1000)


def measure(folder: Path) -> Iterator[Figure]:
    for window in WINDOWS:
        yield from _ours(window, folder)
    if not (python := peer.install()):
        print("  Not compared: diploid-agent needs Python 3.12 or newer, on PATH or installed by uv.")
        return
    log = folder / "peer.jsonl"
    with peer.chat(python, [*agent_saying(REPLY, folder), str(log)], folder) as ask:
        for number in range(1, TURNS + 1):
            ask(f"{number}. {PROMPT}")
    calls = sum(map(len, _sessions(log)))
    yield Figure(f"diploid-agent {peer.VERSION}, window 200,000: extra calls", calls - TURNS)


def _ours(window: int, folder: Path) -> Iterator[Figure]:
    log = folder / f"{window}.jsonl"
    with Agent(shlex.join([*agent_saying(REPLY, folder), str(log)]), identity=f"window-{window}") as agent:
        agent.command(f"/config budget.window {window}")
        for number in range(1, TURNS + 1):
            if number == 3:
                agent.command(f"/promote {FACT}")
            agent.ask(f"{number}. {PROMPT}")
        agent.command("/restart")  # this engine cannot resume, so the last prompt is rebuilt at any window
        agent.ask(PROMPT)

    sessions = _sessions(log)
    fullest = max(sum(len(prompt) + len(REPLY) for prompt in prompts) for prompts in sessions)
    rebuilt = [prompts[0] for prompts in sessions[1:] if prompts[0].endswith(PROMPT)]
    label = f"window {window:,}"
    yield Figure(f"{label}: extra calls", sum(map(len, sessions)) - TURNS - 1, at_most=25)
    yield Figure(f"{label}: fullest session", fullest / CHARACTERS_PER_TOKEN / window, "×", at_most=1)
    yield Figure(f"{label}: rebuilt prompts", len(rebuilt), at_least=1)
    yield Figure(f"{label}: those without the fact", sum(FACT not in prompt for prompt in rebuilt), at_most=0)


def _sessions(log: Path) -> list[list[str]]:
    """The prompts that each of the engine's sessions received."""
    sessions = defaultdict(list)
    for params in map(json.loads, log.read_text().splitlines()):
        sessions[params["sessionId"]].append("".join(block["text"] for block in params["prompt"]))
    return list(sessions.values())
