"""A warm `Agent.ask` beside diploid-agent's `POST /chat`, with the same instant agent."""

import random
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path

from diploid_kernel import Agent
from diploid_kernel.journal.journal import identity_folder

from .rig import peer
from .rig.figure import Figure
from .rig.replies import PROMPT, SHORT, agent_saying, reply_of
from .rig.timing import medians

TURNS = 200
RECORDS = 1000

_MEASURES = ("revenue", "churn", "margin", "returns", "traffic", "stock", "refunds", "signups", "latency", "discounts")
_PLACES = ("Lisbon", "Osaka", "Quito", "Accra", "Perth", "Oslo", "Denver", "Hanoi", "Turin", "Leeds")
_PRODUCTS = ("kettles", "lamps", "tents", "boots", "routers", "desks", "scarves", "drills", "kayaks", "mugs")
_CAUSES = ("a price change", "a late shipment", "the holidays", "a new supplier", "a logging fault")


def measure(folder: Path) -> Iterator[Figure]:
    if not (peer_python := peer.install()):
        print("  Not compared: diploid-agent needs Python 3.12 or newer, on PATH or installed by uv.")
    for label, reply in (("short reply", SHORT), ("1 KB reply", reply_of("prose", 1000))):
        yield from _compare(label, reply, [PROMPT], [], peer_python, folder)
        yield from _compare(f"{label}, {RECORDS:,} records", reply, *_questions_and_facts(), peer_python, folder)


def _questions_and_facts() -> tuple[list[str], list[str]]:
    """No question comes twice, and each bears on some of the facts, so every turn recalls."""
    chance = random.Random(0)
    topics = [
        f"{measure} for {product} in {place}" for measure in _MEASURES for product in _PRODUCTS for place in _PLACES
    ]
    facts = [f"The {topic} rose {chance.randint(2, 40)}% after {chance.choice(_CAUSES)}." for topic in topics]
    return [f"What happened to {topic}?" for topic in chance.sample(topics, len(topics))], facts[:RECORDS]


def _compare(
    label: str, reply: str, prompts: list[str], facts: list[str], peer_python: Path | None, folder: Path
) -> Iterator[Figure]:
    engine = agent_saying(reply, folder)
    identity = f"analyst-{len(reply)}-{len(facts)}"
    identity_folder(identity).mkdir(parents=True)
    (identity_folder(identity) / "SOUL.md").write_text(peer.PERSONA)
    with Agent(shlex.join(engine), identity=identity) as agent, ExitStack() as servers:
        for fact in facts:
            agent.memory.retain(fact)
        askers = [agent.ask]
        if peer_python:
            askers.append(servers.enter_context(peer.chat(peer_python, engine, folder, facts)))

        def turn(ask: Callable[[str], object], questions: Iterator[str]) -> None:
            assert str(ask(next(questions))).strip() == reply.strip()

        turns = [partial(turn, ask, cycle(prompts)) for ask in askers]
        medians(*turns, rounds=3)  # starts the engines
        ours, *theirs = medians(*turns, rounds=TURNS)
        assert not facts or "used 0" not in agent.command("/recall")
    yield Figure(f"{label}, Agent.ask", ours, "ms")
    if theirs:
        yield Figure(f"{label}, diploid-agent {peer.VERSION}", theirs[0], "ms")
        yield Figure(f"{label}, ours over theirs", ours / theirs[0], "×", at_most=0.5)
