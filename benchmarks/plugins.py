"""What ten plugins add to a warm turn. Each guards it, adds to its prompt, hears it, and changes its own state."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from diploid_kernel import Agent, Plugin

from .rig.figure import Figure
from .rig.replies import PROMPT, agent_saying, reply_of
from .rig.timing import medians, on_one_core

PLUGINS = 10
TURNS = 500


class Counting(Plugin):
    def __init__(self) -> None:
        self.state = {"turns": 0, "characters": 0}

    def before_turn(self, message: str) -> None:
        assert message

    def prompt(self) -> str:
        return f"There have been {self.state['turns']} turns."

    def on_stream(self, text: str) -> None:
        self.state["characters"] += len(text)

    def after_turn(self) -> None:
        self.state["turns"] += 1


def measure(folder: Path) -> Iterator[Figure]:
    engine = shlex.join(agent_saying(reply_of("prose", 1000), folder))
    with on_one_core(), Agent(engine) as plain, Agent(engine) as equipped:
        for number in range(PLUGINS):
            equipped.plugin(type(f"Counting{number}", (Counting,), {}))
        turns = (lambda: plain.ask(PROMPT), lambda: equipped.ask(PROMPT))
        medians(*turns, rounds=3)  # starts the engines
        without, with_ten = medians(*turns, rounds=TURNS)
        assert equipped.command("/state").count(str(TURNS + 3)) >= PLUGINS
    yield Figure("a turn with no plugin", without, "ms")
    yield Figure("ten plugins add", with_ten - without, "ms", at_most=1)
