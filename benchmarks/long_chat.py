"""Whether a chat slows down, or fills memory, as it grows."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from diploid_kernel import Agent

from .rig.figure import Figure
from .rig.replies import PROMPT, agent_saying, reply_of
from .rig.timing import medians, on_one_core

YOUNG_CHATS = 40
WINDOW = 5
NOISE = 0.05  # two chats of the same age measure up to 0.04 apart


def measure(folder: Path) -> Iterator[Figure]:
    engine = shlex.join(agent_saying(reply_of("prose", 1000), folder))
    with on_one_core(), Agent(engine, chat="old") as old:
        _talk(old, 1000)
        before = psutil.Process().memory_info().rss
        _talk(old, 4000)
        growth = psutil.Process().memory_info().rss - before
        windows = [_beside_a_young_chat(old, engine) for _ in range(YOUNG_CHATS)]
    yield Figure("turn 5", median(early for early, _ in windows), "ms")
    yield Figure("turn 5,000", median(late for _, late in windows), "ms")
    ratio = median(late / early for early, late in windows)
    yield Figure("turn 5,000 over turn 5", ratio, "×", at_most=1 + NOISE)
    yield Figure("growth in memory for each turn, from 1,000 to 5,000", growth / 4000, "B", at_most=200)


def _talk(agent: Agent, turns: int) -> None:
    for _ in range(turns):
        agent.ask(PROMPT)


def _beside_a_young_chat(old: Agent, engine: str) -> list[float]:
    with Agent(engine) as young:
        _talk(young, 4)
        return medians(lambda: young.ask(PROMPT), lambda: old.ask(PROMPT), rounds=WINDOW)
