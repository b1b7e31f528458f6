"""The chat panel in JupyterLab and Chromium, beside jupyterlab-acp and jupyter-ai."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from support.lab import CHROMIUM

from diploid_kernel import Agent

from .rig.cues import Cue, agent_reading, mixed, other_shapes
from .rig.figure import Figure
from .rig.lab import Lab, Seen, running_lab
from .rig.products import JUPYTER_AI, JUPYTERLAB_ACP, OPEN_PANEL, OURS, open_panel
from .rig.replies import PROMPT

ROUNDS = 3
WARM_TURNS = 7
HISTORY = 1000


def measure(folder: Path) -> Iterator[Figure]:
    if not CHROMIUM:
        print("  Not measured: it needs Chromium on PATH.")
        return
    with running_lab(OURS, folder) as ours:
        with running_lab(JUPYTERLAB_ACP, folder) as acp, running_lab(JUPYTER_AI, folder) as ai:
            yield from _warm_turn(ours, acp, ai)
            yield from _burst(500, {ours: ROUNDS, acp: ROUNDS, ai: 1})  # jupyter-ai's time grows with the square
            yield from _burst(5000, {ours: ROUNDS, acp: ROUNDS}, at_most=0.5)
            yield from _burst(20_000, {ours: ROUNDS, acp: ROUNDS}, at_most=0.5)
            yield from _paced({ours: ROUNDS, acp: ROUNDS, ai: 1})
        yield from _shapes(ours)
        yield from _opening(ours)
        yield from _typing(ours)


def _in_new_chats(cue: Cue, rounds: dict[Lab, int]) -> dict[Lab, list[Seen]]:
    """The products take turns, so that the machine's noise falls on all of them alike."""
    runs: dict[Lab, list[Seen]] = {lab: [] for lab in rounds}
    for number in range(max(rounds.values())):
        for lab in rounds:
            if number < rounds[lab]:
                lab.new_chat()
                runs[lab].append(lab.turn(cue))
    return runs


def _compare(label: str, values: dict[Lab, float], unit: str, at_most: float | None = None) -> Iterator[Figure]:
    for lab, value in values.items():
        yield Figure(f"{label}, {lab.product.name}", value, unit)
    (_, ours), *peers = values.items()
    for lab, theirs in peers if at_most else ():
        yield Figure(f"{label}, ours over {lab.product.name}", ours / theirs, "×", at_most)


def _warm_turn(*labs: Lab) -> Iterator[Figure]:
    for lab in labs:
        lab.new_chat()
    rounds = [{lab: lab.turn(mixed(1)).time for lab in labs} for _ in range(WARM_TURNS)]
    yield from _compare("warm turn", {lab: median(times[lab] for times in rounds) for lab in labs}, "ms")


def _burst(chunks: int, rounds: dict[Lab, int], at_most: float | None = None) -> Iterator[Figure]:
    runs = _in_new_chats(mixed(chunks), rounds)
    times = {lab: median(seen.time for seen in runs[lab]) for lab in runs}
    yield from _compare(f"{chunks:,} chunks", times, "ms", at_most)


def _paced(rounds: dict[Lab, int]) -> Iterator[Figure]:
    runs = _in_new_chats(mixed(1000, per_second=100), rounds)
    used = {lab: median(seen.cpu_seconds for seen in runs[lab]) for lab in runs}
    yield from _compare("CPU for 10 s of stream", used, "s", at_most=0.5)


def _shapes(lab: Lab) -> Iterator[Figure]:
    for shape, cue in other_shapes(chunks=5000, tool_calls=500).items():
        runs = _in_new_chats(cue, {lab: ROUNDS})[lab]
        yield Figure(f"{shape}: until shown", median(seen.time for seen in runs), "ms")
        yield Figure(f"{shape}: longest task", max(seen.longest_task for seen in runs), "ms")


def _opening(lab: Lab) -> Iterator[Figure]:
    mark, times = _write_history(lab, "long.ipynb"), []
    for _ in range(ROUNDS):
        lab.load("long.ipynb")
        times.append(lab.time_command(OPEN_PANEL, mark).time)
        lab.page.wait_for(f"document.querySelector('[aria-label=\"Turn {HISTORY}\"]')")
    yield Figure(f"opening with {HISTORY:,} turns", median(times), "ms", at_most=1000)


def _write_history(lab: Lab, notebook: str) -> str:
    """The panel starts the notebook's chat, and the Python API goes on with it. Returns the last reply's mark."""
    journals = set(lab.home.parent.glob("state/**/chats/*.jsonl"))
    lab.load(notebook)
    open_panel(lab.page)
    lab.turn(mixed(50))
    lab.leave()
    (journal,) = set(lab.home.parent.glob("state/**/chats/*.jsonl")) - journals
    with Agent(shlex.join(agent_reading(lab.cue_file)), chat=journal.stem, folder=lab.home / "work") as agent:
        for _ in range(HISTORY - 1):
            mark = mixed(50).give(lab.cue_file)
            agent.ask(PROMPT)
    return mark


def _typing(lab: Lab) -> Iterator[Figure]:
    """In the chat that `_opening` has left open."""
    lost_keys = 0
    for label, cue in {"a paced stream": mixed(300, per_second=100), "20,000 chunks": mixed(20_000)}.items():
        runs = [lab.turn(cue, typing=True) for _ in range(ROUNDS)]
        lost_keys += sum(seen.lost_keys for seen in runs)
        yield Figure(f"typing in {label}: longest task", max(seen.longest_task for seen in runs), "ms", at_most=100)
        yield Figure(f"typing in {label}: slowest key", max(seen.slowest_key for seen in runs), "ms")
    yield Figure("typed keys that were lost", lost_keys, at_most=0)
