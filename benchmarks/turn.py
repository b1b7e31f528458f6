"""A warm `Agent.ask` beside diploid-agent's `POST /chat`, with the same instant agent."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from diploid_kernel import Agent

from .rig import peer
from .rig.figure import Figure
from .rig.replies import PROMPT, SHORT, agent_saying, reply_of
from .rig.timing import medians

TURNS = 200


def measure(folder: Path) -> Iterator[Figure]:
    if not (peer_python := peer.install()):
        print("  Not compared: diploid-agent needs Python 3.12 or newer, on PATH or installed by uv.")
    yield from _compare("short reply", SHORT, peer_python, folder)
    yield from _compare("1 KB reply", reply_of("prose", 1000), peer_python, folder)


def _compare(label: str, reply: str, peer_python: Path | None, folder: Path) -> Iterator[Figure]:
    engine = agent_saying(reply, folder)
    with Agent(shlex.join(engine)) as agent, ExitStack() as servers:
        askers = [agent.ask]
        if peer_python:
            askers.append(servers.enter_context(peer.chat(peer_python, engine, folder)))

        def turn(ask: Callable[[str], object]) -> None:
            assert str(ask(PROMPT)).strip() == reply.strip()

        turns = [partial(turn, ask) for ask in askers]
        medians(*turns, rounds=3)  # starts the engines
        ours, *theirs = medians(*turns, rounds=TURNS)
    yield Figure(f"{label}, Agent.ask", ours, "ms")
    if theirs:
        yield Figure(f"{label}, diploid-agent {peer.VERSION}", theirs[0], "ms")
        yield Figure(f"{label}, ours over theirs", ours / theirs[0], "×", at_most=0.5)
