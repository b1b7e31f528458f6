"""Replies and commands through every interface, at a usual size and at ten times that."""

import inspect
import os
import pydoc_data.topics
import random
import shlex
import shutil
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from diploid_kernel import Agent
from diploid_kernel.journal.journal import journal_path

from .rig import cues
from .rig.figure import Figure
from .rig.interfaces import INTERFACES, Send
from .rig.timing import milliseconds

SIZES = (20_000, 200_000)  # characters, or a tool call for each 400
TURNS = (1000, 10_000)
CHATS = (100, 1000)
GROWTH = 30  # ten times the input takes ten times as long if the work is linear, and a hundred if it is quadratic

COMMANDS = {
    **{line: line for line in ("/status", "/metrics", "/sessions", "/skill", "/plugin", "/subagents")},
    "/history": "/history assignment",
    "/recall": "/recall assignment",
    "/remember": "/remember Item {} is late.",
    "/export as Markdown": "/export {}.md",
    "/export as a notebook": "/export {}.ipynb",
    "/branch": "/branch",
    "a prompt": "Go on, {}.",
}
PROSE = "\n\n".join(pydoc_data.topics.topics.values())

_numbers = count()


def measure(folder: Path) -> Iterator[Figure]:
    cue = folder / "cue"
    os.environ["DIPLOID_ENGINE"] = shlex.join(cues.agent_reading(cue))
    for name, interface in INTERFACES.items():
        with interface(f"replies-{name.lower()}") as send:
            for shape in _shapes(1):
                small, large = (_reply_time(send, _shapes(size)[shape], cue) for size in SIZES)
                yield from _pair(f"{name}, {shape}", small, large)
    small, large = (_command_times(folder, cue, turns, chats) for turns, chats in zip(TURNS, CHATS, strict=True))
    for label in small:
        yield from _pair(label, small[label], large[label])


def _pair(label: str, small: float, large: float) -> Iterator[Figure]:
    yield Figure(f"{label}: {small:,.0f} ms, then {large:,.0f} ms", large / small, "×", at_most=GROWTH)


def _shapes(size: int) -> dict[str, cues.Cue]:
    """None of it was written for a benchmark: it is Python's own manual, source and Unicode tables."""
    chance = random.Random(size)
    source = (inspect.getsource(inspect) + inspect.getsource(random) * 4)[:size].replace("```", "")
    rows = (
        f"| U+{code:04X} | {unicodedata.name(chr(code), '')} | {code:,} |\n" for code in range(256, 256 + size // 30)
    )
    table = "| Code | Name | Number |\n|---|:--|--:|\n" + "".join(rows)
    han = "".join(
        chance.choice("，。\n") if chance.random() < 0.1 else chr(chance.randint(0x4E00, 0x9FA5)) for _ in range(size)
    )
    texts = {"prose": PROSE[:size], "code block": f"```python\n{source}\n```", "table": table[:size], "CJK": han}
    return {**{name: cues.saying(text) for name, text in texts.items()}, "tool calls": cues.calling(size // 400)}


def _reply_time(send: Send, reply: cues.Cue, cue: Path) -> float:
    def once() -> float:
        send("/new")
        cues.saying("Hello.").give(cue)
        send(f"Hello, {next(_numbers)}.")
        reply.give(cue)
        return milliseconds(partial(send, f"Tell me, {next(_numbers)}."))

    return median(once() for _ in range(3))


def _command_times(folder: Path, cue: Path, turns: int, chats: int) -> dict[str, float]:
    """In a home with one long chat, many of ten turns, and as many memories as turns."""
    os.environ["DIPLOID_HOME"] = str(home := folder / f"home-{turns}")
    with Agent(chat="long") as agent:
        for turn in range(turns):
            start = turn * 613 % (len(PROSE) - 1000)
            cues.saying(PROSE[start : start + 1000]).give(cue)
            agent.ask(f"What is part {turn} about?")
            if turn == 9:
                for chat in range(chats):
                    shutil.copy(journal_path("default", "long"), journal_path("default", f"short-{chat}"))
        for turn in range(turns):
            agent.memory.retain(PROSE[(start := turn * 37) : start + 120].strip() or "blank")
        first_search = milliseconds(partial(agent.command, "/history statement"))
    times = {"first /history, which indexes": first_search}
    journal_path("default", "long").with_suffix(".state").unlink()
    with Agent(chat="long") as agent:
        times["first opening after an upgrade"] = milliseconds(partial(agent.command, "/status"))
    for name, interface in INTERFACES.items():
        os.environ["DIPLOID_HOME"] = str(shutil.copytree(home, folder / f"{name}-{turns}"))
        with interface("long") as send:
            times[f"{name}, opening"] = milliseconds(partial(send, "/status"))
            for label, line in COMMANDS.items():
                lines = [line.format(next(_numbers)) for _ in range(1 if name == "shell" else 3)]
                times[f"{name}, {label}"] = median(milliseconds(partial(send, each)) for each in lines)
    return times
