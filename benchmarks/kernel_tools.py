"""What it costs to describe huge tables, to call the kernel's tools, and to have many variables."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from support.scripted import Scripted, call, do, python

from diploid_kernel.workspace.describe import describe

from .rig.figure import Figure
from .rig.kernel import running_kernel
from .rig.timing import medians

ROWS = 10_000_000
VARIABLES = 10_000
TURNS = 200

CALLS = {"list_variables": call("list_variables"), "run_python": python("x + 1")}
VALUES = {"ints": "n", "10 KB strings": "f'{n:>9} ' * 1000"}
NO_CALL = f"%agent {do(('say', 'Done'))}"


def measure(folder: Path) -> Iterator[Figure]:
    yield from _descriptions()
    agent = Scripted(folder / "received.jsonl")
    os.environ.update(DIPLOID_ENGINE=agent.command(), DIPLOID_APPROVE="all")
    yield from _calls()
    for label, value in VALUES.items():
        yield from _crowded(f"{VARIABLES:,} {label}", value, agent)


def _descriptions() -> Iterator[Figure]:
    for label, table in _tables():
        text = describe(table).text
        assert "Rows:" in text, text
        yield Figure(f"{label}: time", *medians(partial(describe, table), rounds=15), "ms", at_most=100)
        yield Figure(f"{label}: size", len(text.encode()), "B", at_most=4000)


def _tables() -> Iterator[tuple[str, object]]:
    random = np.random.default_rng(0)
    numbers = np.arange(ROWS)
    frame = pd.DataFrame(
        {
            "order": numbers,
            "total": np.where(numbers % 50, random.normal(100, 20, ROWS), np.nan),
            "customer": "customer " + pd.Series(numbers).astype("str"),
            "placed": pd.date_range("2024-01-01", periods=ROWS, freq="s", tz="Europe/Oslo"),
            "city": pd.Categorical.from_codes(random.integers(3, size=ROWS), ["Oslo", "Lima", "Pune"]),
        }
    )
    # The copies share their data, so 200 columns fit in memory.
    wide = pd.concat([frame.add_suffix(f"_{n}") for n in range(40)], axis="columns")
    for label, table in {"5 columns": frame, "200 columns": wide}.items():
        yield f"pandas, {label}", table
    arrow = pa.table(frame)
    for name, narrow in {"polars": pl.from_arrow(arrow), "Arrow": arrow}.items():
        yield f"{name}, 5 columns", narrow
        columns = {label: narrow[label.partition("_")[0]] for label in wide.columns}
        yield f"{name}, 200 columns", pl.DataFrame(columns) if name == "polars" else pa.table(columns)


def _calls() -> Iterator[Figure]:
    with running_kernel() as kernel:
        kernel.run("x = 41")
        cells = [f"%agent {do(step)}" for step in CALLS.values()]
        listed, computed = (kernel.run(cell).markdown for cell in cells)
        assert "x: int" in listed and "42" in computed
        without, *with_call = medians(*(partial(kernel.run, cell) for cell in (NO_CALL, *cells)), rounds=TURNS)
    for name, time in zip(CALLS, with_call, strict=True):
        yield Figure(f"{name} adds", time - without, "ms", at_most=5)


def _crowded(label: str, value: str, agent: Scripted) -> Iterator[Figure]:
    with running_kernel() as empty, running_kernel() as crowded:
        crowded.run(f"globals().update({{f'value_{{n}}': {value} for n in range({VARIABLES})}})")
        crowded.run(NO_CALL)
        assert f"value_{VARIABLES - 1}" in agent.context
        yield Figure(f"{label}: context", len(agent.context.encode()), "B", at_most=4000)
        for turn, cell in {"a turn": NO_CALL, "a turn with run_python": f"%agent {do(python('1'))}"}.items():
            few, many = medians(partial(empty.run, cell), partial(crowded.run, cell), rounds=TURNS)
            yield Figure(f"{label}: add to {turn}", many - few, "ms", at_most=10)
