"""`diploid serve`: 50 chats at once, and a warm `POST /chat` beside diploid-agent's."""

import json
import shlex
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from support.scripted import Scripted, do, journals
from support.service import KEY, Service, events

from .rig import peer
from .rig.figure import Figure
from .rig.replies import PROMPT, SHORT, agent_saying, reply_of
from .rig.timing import medians, milliseconds

CHATS, TURNS = 50, 20


def measure(folder: Path) -> Iterator[Figure]:
    yield from _many_at_once(folder)
    if not (peer_python := peer.install()):
        print("  Not compared: diploid-agent needs Python 3.12 or newer, on PATH or installed by uv.")
    for label, reply in (("short reply", SHORT), ("1 KB reply", reply_of("prose", 1000))):
        engine = agent_saying(reply, folder)
        with _serving(shlex.join(engine), folder) as service, ExitStack() as others:
            askers = [others.enter_context(_chat(service, label))]
            askers += [others.enter_context(peer.chat(peer_python, engine, folder))] if peer_python else []
            turns = [partial(_expect, ask, reply) for ask in askers]
            medians(*turns, rounds=3)
            ours, *theirs = medians(*turns, rounds=200)
        yield Figure(f"{label}, POST /chat", ours, "ms")
        if theirs:
            yield Figure(f"{label}, diploid-agent {peer.VERSION}", theirs[0], "ms")
            yield Figure(f"{label}, ours over theirs", ours / theirs[0], "×", at_most=0.5)


def _many_at_once(folder: Path) -> Iterator[Figure]:
    """Every chunk names its chat and turn. Odd turns are streamed."""
    wrong: list[str] = []

    def talk(chat: str, turns: range) -> None:
        with service.client as client:
            for turn in turns:
                body = {"chat_id": chat, "message": do(("repeat", f"{chat}/{turn} ", 50)), "stream": bool(turn % 2)}
                with client.stream("POST", "/chat", json=body) as response:
                    seen = list(events(response)) if turn % 2 else [("done", json.loads(response.read()))]
                streamed, done = "".join(data["text"] for name, data in seen if name == "text"), seen[-1][1]
                expected = f"{chat}/{turn} " * 50
                if (done.get("reply"), done.get("turn_number"), streamed) != (expected, turn, expected * (turn % 2)):
                    wrong.append(expected)

    chats = [f"chat-{number}" for number in range(CHATS)]
    with _serving(Scripted(folder / "received.jsonl").command(), folder) as service, ThreadPoolExecutor(CHATS) as pool:
        first = milliseconds(lambda: list(pool.map(partial(talk, turns=range(1, 2)), chats)))
        rest = milliseconds(lambda: list(pool.map(partial(talk, turns=range(2, TURNS + 1)), chats)))
    kept = {path.stem: [json.loads(line) for line in path.read_text().splitlines()] for path in journals()}
    texts = {chat: "".join(event["text"] for event in kept[chat] if event.get("type") == "text") for chat in chats}
    damaged = [chat for chat in chats if texts[chat] != "".join(f"{chat}/{n} " * 50 for n in range(1, TURNS + 1))]
    yield Figure(f"{CHATS} first turns, each starting an engine", first / 1000, "s")
    yield Figure("later turns, each second", 1000 * CHATS * (TURNS - 1) / rest)
    yield Figure(f"of {CHATS * TURNS:,} replies: lost or mixed up", len(wrong), at_most=0)
    yield Figure(f"of {CHATS} journals: incomplete or mixed up", len(damaged), at_most=0)


@contextmanager
def _serving(engine: str, folder: Path) -> Iterator[Service]:
    service = Service(folder / "serve.log", "--port", "0", "--engine", engine)
    try:
        yield service.ready()
    finally:
        service.process.terminate()
        service.process.wait()


@contextmanager
def _chat(service: Service, name: str) -> Iterator[Callable[[str], str]]:
    url = service.client.base_url
    with closing(HTTPConnection(url.host, url.port, timeout=60)) as connection:

        def post(prompt: str) -> str:
            connection.request(
                "POST", "/chat", json.dumps({"chat_id": name, "message": prompt}).encode(), {"X-API-Key": KEY}
            )
            return json.load(connection.getresponse())["reply"]

        yield post


def _expect(ask: Callable[[str], str], reply: str) -> None:
    assert ask(PROMPT).strip() == reply.strip()
