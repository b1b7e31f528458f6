"""What replay costs: time for each turn, room in the saved notebook, and digesting a large input."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd
from support.runs import Book
from support.scripted import Scripted, python

from diploid_kernel.workspace.digests import digest

from .rig.figure import Figure
from .rig.kernel import StrictKernel, quiet_kernels
from .rig.timing import medians, milliseconds

TURNS = 200
ROWS = 10_000_000

SENTENCE = "The **March** rows were exported with another date format, so they were dropped. "
REPLIES = {
    "1 KB of prose": ([], (SENTENCE * 4 + "\n\n") * 3),
    "10 KB of prose": ([], (SENTENCE * 4 + "\n\n") * 30),
    "10 KB table": ([], "| city | month | total |\n|---|---|---|\n" + "| Oslo | 2026-03 | 1,024 |\n" * 370),
    "a step and a line": ([python("x += 1")], SENTENCE),
}


def measure(folder: Path) -> Iterator[Figure]:
    agent = Scripted(folder / "received.jsonl")
    scripts = {f"{label}?": [*steps, ("say", text)] for label, (steps, text) in REPLIES.items()}
    (folder / "replies.json").write_text(json.dumps(scripts))
    os.environ.update(DIPLOID_ENGINE=agent.command(f"--replies={folder}/replies.json"), DIPLOID_APPROVE="all")
    quiet_kernels()
    for number, (label, (_, text)) in enumerate(REPLIES.items()):
        cells = {f"n{number}-{turn}": f"%%agent\n{label}? This is question {turn}." for turn in range(TURNS)}
        book = Book(folder / f"{number}.ipynb", StrictKernel, data="x = 0", empty="pass", **cells)
        bare = book.save().path.stat().st_size
        growth = (book.run_all().path.stat().st_size - bare) / TURNS
        yield Figure(f"{label}: saved bytes a turn", round(growth), "B", at_most=round(2.5 * len(text)) + 3000)

        asked = len(agent.prompts)
        book.restart().run("load", "data")
        times = [(milliseconds(partial(book.run, name)), milliseconds(partial(book.run, "empty"))) for name in cells]
        book.kernel.stop()
        assert len(agent.prompts) == asked
        replayed, empty = zip(*times, strict=True)
        yield Figure(f"{label}: added by a replay, mean", mean(replayed) - median(empty), "ms", at_most=10)

    numbers = np.arange(ROWS)
    frame = pd.DataFrame({"a": numbers, "b": numbers / 7, "c": "customer " + pd.Series(numbers).astype("str")})
    yield Figure("digest of 10 million rows", *medians(partial(digest, frame), rounds=5), "ms")
