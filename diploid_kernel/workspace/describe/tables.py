"""Tables of any library, described alike: columns, statistics, and the first and last rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from ...masking import is_key_like, is_secret
from .registry import describer, short

_MOST_COLUMNS = 30
_MOST_CELLS = 60_000  # statistics on more than this come from a sample
_SAMPLE_CELLS = 15_000
_BLOCKS = 10

Columns = list[list[Any]]


def _table(names: Sequence[Any], kinds: Sequence[Any], length: int, read_raw: Callable[[int, int], Columns]) -> str:
    """`read_raw(start, stop)` gives those rows of the first columns, with None for what is missing."""
    width = min(len(names), _MOST_COLUMNS)

    def read(start: int, stop: int) -> Columns:
        columns = zip(map(str, names), read_raw(start, stop), strict=False)
        return [[_unless_secret(name, v) for v in values] if is_key_like(name) else values for name, values in columns]

    if length * width <= _MOST_CELLS:
        sample, scope = read(0, length), "Columns"
    else:
        size = _SAMPLE_CELLS // width // _BLOCKS
        blocks = [read(start, start + size) for n in range(_BLOCKS) for start in [(length - size) * n // (_BLOCKS - 1)]]
        sample = [[value for block in blocks for value in block[column]] for column in range(width)]
        scope = f"Columns (figures are from a sample of {size * _BLOCKS:,} rows, not from all)"
    lines = [f"{scope}:"]
    for name, kind, values in zip(names, kinds, sample, strict=False):
        lines.append(
            f"- {short(str(name), 50)} ({short(str(kind), 30)}): {_statistics(values, 3 if width < 16 else 1)}"
        )
    if len(names) > width:
        lines.append(short(f"- and {len(names) - width:,} more: {', '.join(map(str, names[width:200]))}", 500))

    def rows(start: int, stop: int) -> list[str]:
        return [" | ".join(map(_cell, row)) for row in zip(*read(start, stop), strict=True)]

    shown = rows(0, length) if length <= 8 else [*rows(0, 5), "…", *rows(length - 2, length)]
    return "\n".join([*lines, "Rows:", *shown])


def _unless_secret(column: str, value: Any) -> Any:
    return "[masked]" if isinstance(value, str) and is_secret(column, value) else value


def _statistics(values: list[Any], commonest: int) -> str:
    present = [value for value in values if value is not None and not (type(value) is float and value != value)]
    facts = [f"{len(values) - len(present):,} missing"] if len(present) < len(values) else []
    if not present:
        return ", ".join(facts)
    with suppress(TypeError, ValueError, ArithmeticError):
        counts = Counter(present)
        if isinstance(present[0], str | bool) or len(counts) <= 2:
            top = ", ".join(f"{_cell(value)} ×{times:,}" for value, times in counts.most_common(commonest))
            facts.append(f"{len(counts):,} distinct ({top})")
        else:
            facts.append(f"{_cell(min(present))} to {_cell(max(present))}")
            if isinstance(present[0], Real):
                facts.append(f"mean {sum(present) / len(present):.4g}")
    if len(kinds := {type(value).__name__ for value in present}) > 1:
        facts.append(f"mixes {', '.join(sorted(kinds))}")
    return ", ".join(facts)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return short(repr(value) if isinstance(value, str) else str(value), 32)


@describer("pandas.DataFrame")
def _pandas(frame: Any) -> str:
    columns = [frame.iloc[:, number] for number in range(min(frame.shape[1], _MOST_COLUMNS))]
    names, kinds = list(frame.columns), [column.dtype for column in columns]
    if type(frame.index).__name__ != "RangeIndex":
        columns, kinds = [frame.index, *columns[: _MOST_COLUMNS - 1]], [frame.index.dtype, *kinds]
        names = [f"[index {', '.join(str(name) for name in frame.index.names if name)}]", *names]

    def read(start: int, stop: int) -> Columns:
        parts = [getattr(column, "iloc", column)[start:stop] for column in columns]
        return [part.tolist() if hasattr(part, "levels") else _with_gaps(part) for part in parts]

    return _table(names, kinds, len(frame), read)


def _with_gaps(part: Any) -> list[Any]:
    return [None if gap else value for value, gap in zip(part.tolist(), part.isna().tolist(), strict=True)]


@describer("pandas.Series")
def _pandas_series(series: Any) -> str:
    return _pandas(series.to_frame())


@describer("polars.DataFrame")
def _polars(frame: Any) -> str:
    columns = frame.get_columns()[:_MOST_COLUMNS]
    return _table(frame.columns, frame.dtypes, len(frame), lambda a, b: [c[a:b].to_list() for c in columns])


@describer("polars.Series")
def _polars_series(series: Any) -> str:
    return _polars(series.to_frame())


@describer("pyarrow.Table", "pyarrow.RecordBatch")
def _arrow(table: Any) -> str:
    columns, schema = table.columns[:_MOST_COLUMNS], table.schema
    return _table(schema.names, schema.types, len(table), lambda a, b: [c[a:b].to_pylist() for c in columns])


@describer("pyarrow.Array", "pyarrow.ChunkedArray")
def _arrow_array(array: Any) -> str:
    return f"length {len(array):,}\n" + _table(
        ["values"], [array.type], len(array), lambda a, b: [array[a:b].to_pylist()]
    )
