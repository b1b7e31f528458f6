"""What `@name` finds, and what it says about it."""

import ast
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from sklearn.linear_model import LinearRegression

from diploid_kernel import describer
from diploid_kernel.workspace.describe import describe
from diploid_kernel.workspace.describe.files import describe_file
from diploid_kernel.workspace.mentions import mentions
from diploid_kernel.workspace.names import Names
from diploid_kernel.workspace.workspace import Workspace

SALES = {"city": ["Oslo", "Lima", "Oslo", None], "total": [1.0, 2.0, 6.0, None]}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables(make):
    text = describe(make(SALES)).text
    for words in ("shape (4, 2)", "1 missing, 2 distinct ('Oslo' ×2", "1 to 6, mean 3", "'Lima' | 2"):
        assert words in text


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (pd.Series([1, 2, 4], name="n", index=pd.date_range("2024-01-01", periods=3)), "2024-01-03"),
        (pd.DataFrame([[1, [2]], ["a", {}]], columns=["x", "x"]), "mixes int, str"),
        (pd.DataFrame(SALES).groupby(["city", "total"]).size(), "('Oslo', 6.0)"),
        (pd.DataFrame(), "shape (0, 0)"),
        (pd.DataFrame(np.zeros((100_000, 3))), "from a sample"),
        (pd.DataFrame(np.zeros((3, 5000))), "4,970 more"),
        (pd.DataFrame({f"列{n}": ["長い" * 99] * 9 for n in range(30)}), "rest is cut"),
        (np.array([[1, 5], [np.nan, 3]]), "min 1, max 5, mean 3, 1 not finite"),
        (xr.DataArray([1, 2], coords={"depth": [10, 20]}, name="heat"), "index depth: 10 to 20"),
        (xr.Dataset({"heat": ("x", [1.5])}), "variable heat ('x',) float64"),
        (LinearRegression().fit([[0], [1]], [0, 2]), "n_features_in_ = 1\ncoef_ = ["),
        (describe_file, "def describe_file(path"),
        (Names, "class Names("),
        (
            {"frame": pd.DataFrame(SALES), "n": [1, 2]},
            "'frame': <pandas.DataFrame of shape (4, 2)>\n'n': [1, 2]",
        ),
        (list(range(1_000_000)), "999,964 more"),
        (10**5000, "int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_descriptions_are_useful_and_bounded(value, words):
    text = describe(value).text
    assert words in text and len(text.encode()) < 4000


@pytest.mark.parametrize("value", [Figure(), Figure().subplots(), Image.new("CMYK", (5000, 10))])
def test_pictures_are_images(value):
    (image,) = describe(value).images
    assert image["mime"] == "image/png" and image["data"].startswith("iVBOR")


def test_nothing_is_computed_consumed_or_broken():
    class Broken:
        def __repr__(self):
            raise RuntimeError

        def __getattr__(self, name):
            raise RuntimeError

    @dataclass
    class Holder:
        inner: object

    computed = []
    lazy = pl.LazyFrame(SALES).map_batches(computed.append)
    numbers, loop = iter([1, 2]), []
    loop.append(loop)
    assert "total: Float64" in describe(lazy).text and "RuntimeError" in describe(Broken()).text
    for value in (numbers, [numbers, lazy, Broken()], Holder(lazy), loop):
        assert "cannot be described" not in describe(value).text
    assert computed == [] and list(numbers) == [1, 2]


def test_no_library_is_imported():
    code = """import sys
from diploid_kernel.workspace.describe import describe
describe([{"a": object()}, describe])
print({"numpy", "pandas", "polars", "matplotlib", "PIL", "torch"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_others_can_register_a_describer():
    class Genome: ...

    describer(Genome)(lambda genome: "ACGT")
    assert describe(type("Human", (Genome,), {})()).text.endswith("\nACGT")


def test_files(workplace):
    (workplace / "windows.csv").write_bytes("\ufeffcafé,n\r\na,1\r\n".encode() * 10_000)
    (workplace / "data.bin").write_bytes(b"PAR1\0\0")
    (workplace / ".env").write_text("DB_PASSWORD=hunter2hunter2\n")
    assert "bytes\ncafé,n\na,1\n" in describe_file(workplace / "windows.csv").text
    assert describe_file(workplace / "data.bin").text.endswith("6 bytes, not UTF-8 text")
    assert "hunter2" not in describe_file(workplace / ".env").text
    assert "windows.csv" in describe_file(workplace).text


@pytest.mark.parametrize(
    ("prompt", "found"),
    [
        ("plot @df. Then (@df), @df's and `@app`", ["df", "app"]),
        ("看看@df的形状", ["df"]),
        ("@app.real and @app.nope", ["app.real", "?app"]),
        ('@df.csv and @"my file.txt"', ["df.csv", "my file.txt"]),
        ("@DF or @ap", ["?df", "?app"]),
        ("write to me@df.csv, josé@app.org or @someone; a @ df", []),
        ("why?\n@app.route('/')\n@app\ndef f(): ...", []),
        ("```python\n@df\n```", []),
    ],
)
def test_mentions(prompt, found):
    Path("df.csv").touch()
    Path("my file.txt").touch()
    results = mentions(prompt, Workspace({"df": [], "app": 1}), Path.cwd())
    assert [f"?{m.value}" if m.kind == "near miss" else m.name for m in results] == found


@pytest.mark.parametrize(
    ("code", "reads", "rebinds", "changes"),
    [
        ("a = b; c = a", "b", "a c", ""),
        ("df = df.dropna()", "df", "df", ""),
        ("df['x'] = 1; m.a.b += n; t.drop(inplace=True)", "df m n t", "", "df m t"),
        ("import a.b, c as d; del e; a", "", "a d e", ""),
        ("def f(x):\n    global g\n    y = g = x + z", "z", "f g", ""),
        ("[x for x in x2 if (w := x)]", "x2", "w", ""),
        ("for i in r: s += i", "r s", "i s", ""),
        ("if p: q = 1\nq", "p q", "q", ""),
        ("with o as f:\n    t = f; t\nfor i in r: y: 0 = i; y", "o r", "f t i y", ""),
        ("try: a = b; a\nexcept E: c = a", "a b E", "a c", ""),
        ("def f(a=a): return b(lambda b: b, [c for c in c], [w for _ in a if (w := 1)])", "a b c", "f", ""),
        ("class A:\n    n = 1\n    def f(s): return n", "n", "A", ""),
    ],
)
def test_what_code_does_to_names(code, reads, rebinds, changes):
    names = Names.of(ast.parse(code))
    assert (names.reads, names.rebinds, names.changes) == tuple(set(s.split()) for s in (reads, rebinds, changes))
