"""Digests see every value, and nothing of the process that made them."""

import inspect
import os
import subprocess
import sys

import pytest

from diploid_kernel.workspace.digests import VAGUE, digest


def samples(middle):
    """Each has `middle` somewhere deep inside."""
    import dataclasses
    import datetime

    import numpy as np
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import xarray as xr
    from matplotlib.figure import Figure
    from PIL import Image
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import GridSearchCV

    numbers = [*range(5000), middle, *range(5000)]
    texts = [None if n == 7 else f"é{n}" for n in numbers]
    days = pd.to_datetime(numbers, unit="D")
    figure = Figure()
    figure.subplots().bar([0, 1, 2], [0, middle, 9])
    columns = (numbers, texts, days, days.tz_localize("UTC"), pd.Categorical(texts), pd.array(numbers, "Int64"))
    return [
        *(
            numbers,
            {"a": {frozenset(texts), str(middle)}},
            np.array(numbers)[::-1],
            np.ma.masked_equal(numbers, middle),
        ),
        *(pd.DataFrame({"c": column}) for column in columns),
        pd.Series([[n] for n in numbers]),
        pd.Series(texts, dtype=object),
        pd.Series(0, index=pd.MultiIndex.from_arrays([numbers, texts])),
        *(make({"c": column}) for make in (pl.DataFrame, pa.table) for column in (numbers, texts, list(days.date))),
        xr.Dataset({"v": ("x", numbers)}),
        LinearRegression().fit([[0], [1]], [0, middle]),
        dataclasses.make_dataclass("Row", ["day"])(datetime.date(2024, 1, middle)),
        GridSearchCV(LinearRegression(), {}, cv=2).fit([[0], [1], [2], [3]], [0, 5, middle, 9]),
        Image.new("L", (9, 9), middle),
        figure,
        lambda: middle,
    ]


def test_one_changed_value_is_noticed():
    for first, again, changed in zip(samples(1), samples(1), samples(2), strict=True):
        assert digest(first) == digest(again) != digest(changed), type(first)
        assert not digest(first).startswith(VAGUE), type(first)


def test_digests_are_the_same_in_every_process(tmp_path):
    script = tmp_path / "samples.py"
    script.write_text(
        f"from diploid_kernel.workspace.digests import digest\n{inspect.getsource(samples)}\n"
        "print(*map(digest, samples(1)))"
    )
    first, second = (
        subprocess.check_output([sys.executable, script], env={**os.environ, "PYTHONHASHSEED": seed}).split()
        for seed in "12"
    )
    assert first == second


def test_text_columns_digest_alike_with_and_without_arrow():
    import pandas as pd

    columns = [
        pd.Series(["x", "a", None, "é"], dtype=kind)[1:] for kind in (object, "string[python]", "string[pyarrow]")
    ]
    assert len({digest(column) for column in columns}) == 1
    assert digest(pd.Series(["ab", "c"])) != digest(pd.Series(["a", "bc"]))


@pytest.mark.parametrize("make", ["(n for n in [1])", "__import__('polars').LazyFrame({'a': [1]})", "[open(__file__)]"])
def test_what_cannot_be_read_is_marked(make):
    assert digest(eval(make)).startswith(VAGUE)
