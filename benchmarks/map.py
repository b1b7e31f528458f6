"""`Agent.map`: what 16 workers gain, what they leave behind, and how time and memory grow with the rows."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil
from support.rows import row, texts
from support.scripted import Scripted

from diploid_kernel import Agent

from .rig.figure import Figure
from .rig.timing import milliseconds

PROMPTS = 960
WORKERS = 16
SIZES = (2_000, 20_000)


def measure(folder: Path) -> Iterator[Figure]:
    yield from speed_up(folder)
    yield from growth(folder)


def speed_up(folder: Path) -> Iterator[Figure]:
    """Each time is that of the whole call, in which the engines start and end."""
    engine = Scripted(folder / "slow.jsonl")
    others = set(psutil.Process().children(recursive=True))
    with Agent(engine.command("--offer=close,delete")) as agent:
        many, one = (seconds(agent, PROMPTS, ("sleep", 0.2), workers=workers) for workers in (WORKERS, 1))
        processes = set(psutil.Process().children(recursive=True)) - others
    yield Figure(f"{PROMPTS} prompts of 200 ms, 1 worker", one, "s")
    yield Figure(f"{PROMPTS} prompts of 200 ms, {WORKERS} workers", many, "s")
    yield Figure("speed-up", one / many, "x", at_least=14)
    opened, closed, deleted = (len(engine.received(f"session/{verb}")) for verb in ("new", "close", "delete"))
    yield Figure("sessions left open or undeleted", opened - min(closed, deleted), at_most=0)
    yield Figure("processes left", len(processes), at_most=0)


def growth(folder: Path) -> Iterator[Figure]:
    with Agent(Scripted(folder / "instant.jsonl").command("--offer=close")) as agent:
        for size in SIZES:
            run = partial(seconds, agent, size, record=folder / f"{size}.jsonl")
            yield Figure(f"{size:,} instant rows, recorded: each", 1000 * run() / size, "ms")
            yield Figure(f"{size:,} rows, replayed: each", 1000 * run() / size, "ms")
            tracemalloc.start()
            run()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield Figure(f"{size:,} rows, replayed: peak memory for each", peak // size, "B")


def seconds(agent: Agent, size: int, *steps: object, **arguments: object) -> float:
    expected, replies = [str(number) for number in range(size)], []
    prompts = [row(text, *steps) for text in expected]
    taken = milliseconds(lambda: replies.extend(agent.map(prompts, **arguments)))
    assert texts(replies) == expected
    return taken / 1000
