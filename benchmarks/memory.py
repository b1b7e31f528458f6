"""Recall through `Agent.memory` beside diploid-agent's file memory, on the conversations that LOCOMO names."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median, quantiles
from typing import Any

from diploid_kernel import Agent
from diploid_kernel.home import home, private_folder
from diploid_kernel.journal.journal import identity_folder
from diploid_kernel.memory.memory import Memory

from . import ROOT
from .rig import peer
from .rig.figure import Figure

MANY, SOME = 100_000, 1000
TIMED_QUESTIONS = 200

Json = dict[str, Any]


def measure(folder: Path) -> Iterator[Figure]:
    if not (path := ROOT / os.environ.get("LOCOMO", "")).is_file():
        print("  Not measured: set LOCOMO to the path of the data set, as docs/benchmarks.md describes it.")
        return
    if not (peer_python := peer.install()):
        print("  Not compared: diploid-agent needs Python 3.12 or newer, on PATH or installed by uv.")
    conversations = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]

    yield from _quality("words", conversations, 0.76)
    if peer_python:
        shares = [share for conversation in conversations for share in _their_shares(peer_python, conversation)]
        yield Figure(f"recall@10, diploid-agent {peer.VERSION}", 100 * mean(shares), "%")
    yield from _speed(conversations, peer_python)
    if find_spec("ctranslate2"):
        (private_folder(home()) / "diploid.yaml").write_text("memory: {embeddings: true}\n")
        yield from _quality("embeddings", conversations, 0.83)
    else:
        print("  Not measured: embeddings need the extra `local`.")


def _quality(method: str, conversations: list[Json], target: float) -> Iterator[Figure]:
    halves: tuple[list[float], list[float]] = [], []
    for number, conversation in enumerate(conversations):
        with Agent(identity=f"{method}-{number}") as agent:
            ids = {turn["id"]: _retain(agent.memory, turn) for turn in conversation["turns"]}
            for question in conversation["questions"]:
                hits = agent.memory.recall(question["question"], limit=10)
                assert not hits.notice, hits.notice
                found = {hit.id for hit in hits}
                halves[number % 2].append(mean(ids[turn] in found for turn in question["evidence"]))
    yield Figure(f"recall@10 by {method}", 100 * mean(halves[0] + halves[1]), "%", at_least=round(100 * target))
    for label, half in zip(("odd conversations (weights fitted)", "even conversations"), halves, strict=True):
        if half:
            yield Figure(f"  {label}", 100 * mean(half), "%")


def _speed(conversations: list[Json], peer_python: Path | None) -> Iterator[Figure]:
    """The conversations, over and over. Each copy has threads of its own."""
    copies = enumerate(cycle(conversations))
    every_turn = (turn | {"thread": f"{n}/{turn['thread']}"} for n, copy in copies for turn in copy["turns"])
    turns = list(islice(every_turn, MANY))
    asked = [question["question"] for conversation in conversations for question in conversation["questions"]]
    questions = asked[:: max(len(asked) // TIMED_QUESTIONS, 1)]

    with Agent(identity="many") as agent:
        memory = agent.memory

        def fill(part: list[Json]) -> float:
            return mean(_cpu_milliseconds(partial(_retain, memory, turn)) for turn in part)

        def times(search: Callable[[str], object], queries: list[str]) -> list[float]:
            return [_cpu_milliseconds(partial(search, query)) for query in queries]

        yield Figure("relevant, no records, median", median(times(memory.relevant, questions)), "ms")
        yield Figure(f"retain, first {SOME:,}, mean", fill(turns[:SOME]), "ms")
        yield Figure(f"relevant, {SOME:,} records, median", median(times(memory.relevant, asked[:SOME:4])), "ms")
        fill(turns[SOME:-SOME])
        yield Figure(f"retain, last {SOME:,} of {MANY:,}, mean", fill(turns[-SOME:]), "ms")
        recalls = times(memory.recall, questions)
        yield Figure(f"recall, {MANY:,} records, median", median(recalls), "ms", at_most=25)
        yield Figure(f"recall, {MANY:,} records, 95th percentile", quantiles(recalls, n=20)[-1], "ms")
        yield Figure(f"relevant, {MANY:,} records, median", median(times(memory.relevant, questions)), "ms")
        forget = partial(memory.forget, memory.recent(1)[0].id)
        yield Figure(f"forget, {MANY:,} records", _cpu_milliseconds(forget), "ms")
        shutil.rmtree(identity_folder("many") / "memory" / "index")
        yield Figure(f"rebuilding the index of {MANY:,}", _cpu_milliseconds(partial(len, memory)), "ms")
    if peer_python:
        theirs = median(answer["ms"] for answer in _ask_peer(peer_python, turns, questions[::10]))
        yield Figure(f"recall, {MANY:,} records, diploid-agent {peer.VERSION}", theirs, "ms")


def _cpu_milliseconds(action: Callable[[], object]) -> float:
    """Both memories work within one process, so this is their time on an idle machine, less waits for the disk."""
    started = time.process_time()
    action()
    return 1000 * (time.process_time() - started)


def _retain(memory: Memory, turn: Json) -> str:
    return memory.retain(turn["text"], when=datetime.fromisoformat(turn["when"]), thread=turn["thread"])


def _their_shares(python: Path, conversation: Json) -> Iterator[float]:
    texts = {turn["id"]: turn["text"].strip() for turn in conversation["turns"]}
    answers = _ask_peer(python, conversation["turns"], [question["question"] for question in conversation["questions"]])
    for question, answer in zip(conversation["questions"], answers, strict=True):
        yield mean(texts[turn] in answer["texts"] for turn in question["evidence"])


def _ask_peer(python: Path, turns: list[Json], questions: list[str]) -> list[Json]:
    command = [python, "-P", Path(__file__).parent / "rig" / "peer_memory.py"]
    given = json.dumps({"turns": turns, "questions": questions})
    return json.loads(subprocess.check_output(command, input=given, text=True, env={}))
