"""Containers, functions, classes, estimators and all other objects."""

import dataclasses
import inspect
import linecache
import types
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .registry import LIMIT, describer, for_class, short, summary

_MOST_ITEMS = 12
_PLAIN = (int, float, complex, bool, type(None))
_CONTAINERS = (list, tuple, set, frozenset, dict, deque)
_SMALL_VALUES = ("datetime", "decimal", "fractions", "pathlib", "uuid")

# Showing one of these would run its query.
LAZY = dict.fromkeys(
    (
        *("polars.LazyFrame", "dask.DataFrame", "dask.Series", "dask.Array", "dask.Bag", "dask.Delayed"),
        *("dask_expr.FrameBase", "pyspark.DataFrame", "ibis.Expr", "django.QuerySet", "pyarrow.Dataset"),
        *("duckdb.DuckDBPyRelation", "_duckdb.DuckDBPyRelation", "pyarrow.RecordBatchReader"),
    ),
    True,
)


def brief(value: Any, depth: int = 0) -> str:
    """A value inside another: in full if it is small and plain, else by type and shape."""
    cls = type(value)
    if issubclass(cls, str | bytes):
        return short(repr(value[:1000]), 100)
    if (
        cls in _PLAIN
        or cls.__module__.partition(".")[0] in _SMALL_VALUES
        or any(for_class({"numpy.generic": 1}, value))
    ):
        return short(repr(value), 100) if cls is not int or value.bit_length() < 300 else "a huge int"
    if depth < 3 and issubclass(cls, _CONTAINERS):
        items = ", ".join(_items(value, depth + 1, _MOST_ITEMS // 2))
        return f"{{{items}}}" if issubclass(cls, dict | set | frozenset) else f"[{items}]"
    if depth < 3 and dataclasses.is_dataclass(cls):
        return f"{cls.__name__}({', '.join(f'{k}={brief(v, depth + 1)}' for k, v in _attributes(value).items())})"
    return f"<{summary(value)}>"


def _items(container: Any, depth: int, limit: int) -> Iterator[str]:
    for item in islice(container, limit):
        yield brief(item, depth) + (f": {brief(container[item], depth)}" if isinstance(container, dict) else "")
    if len(container) > limit:
        yield f"… {len(container) - limit:,} more"


def _attributes(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(type(value)):
        stored = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value) if field.repr}
    else:
        stored = object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}
    return dict(islice(((k, v) for k, v in stored.items() if not str(k).startswith("_")), 3 * _MOST_ITEMS))


@describer(*_CONTAINERS)
def _container(value: Any) -> str:
    members = islice(value.values() if isinstance(value, dict) else value, 1000)
    kinds = Counter(type(member).__name__ for member in members)
    header = f"holds: {', '.join(name for name, _ in kinds.most_common(5))}" if kinds else "empty"
    return "\n".join([header, *_items(value, 1, 3 * _MOST_ITEMS)])


@describer(str, bytes)
def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else repr(value[:LIMIT])


@describer(*LAZY)
def _lazy(value: Any) -> str:
    if hasattr(type(value), "collect_schema"):
        columns = [f"{name}: {kind}" for name, kind in value.collect_schema().items()]
    elif hasattr(type(value), "chunks"):
        columns = [f"shape {value.shape}, dtype {value.dtype}"]
    else:
        known = next((name for name in ("dtypes", "schema", "dtype") if hasattr(type(value), name)), None)
        columns = [f"{known}: {found}" for found in [getattr(value, known)] if not callable(found)] if known else []
    return "\n".join(["It is lazy, and has not been computed.", *columns])


@describer(types.FunctionType, types.MethodType)
def _function(value: Any) -> str:
    try:
        return inspect.getsource(value)
    except OSError:
        return f"{value.__name__}{inspect.signature(value)}\n{inspect.getdoc(value) or ''}"


@describer(type)
def class_source(cls: type) -> str:
    try:
        return inspect.getsource(cls)
    except (OSError, TypeError):
        return (cls.__module__ == "__main__" and _class_in_a_cell(cls)) or inspect.getdoc(cls) or ""


def _class_in_a_cell(cls: type) -> str:
    """`inspect` looks for a class in its module's file, and a notebook has none; but it has cached its cells."""
    for entry in reversed(list(linecache.cache.values())):
        lines = entry[2] if len(entry) == 4 and entry[1] is None else []
        for number, line in enumerate(lines):
            if line.lstrip().startswith((f"class {cls.__name__}:", f"class {cls.__name__}(")):
                start = number
                while start and lines[start - 1].lstrip().startswith("@"):
                    start -= 1
                return "".join(lines[start:number] + inspect.getblock(lines[number:]))
    return ""


@describer("sklearn.BaseEstimator")
def _estimator(value: Any) -> str:
    learned = {name: item for name, item in vars(value).items() if name.endswith("_") and name[0] != "_"}
    lines = [f"{name} = {_small_array(item)}" for name, item in learned.items()]
    return "\n".join([repr(value), *(["Learned:", *lines] if lines else [])])


def _small_array(value: Any) -> str:
    is_small = hasattr(type(value), "tolist") and value.size <= 40
    return short(str(value.tolist()), 600) if is_small else brief(value)


@describer(object)
def _anything(value: Any) -> str:
    if isinstance(value, Iterator):
        return "An iterator, which has not been advanced."
    fields = [f".{name} = {brief(item, 1)}" for name, item in _attributes(value).items()]
    # A generated repr would show, and so compute, whatever the object holds.
    cls: Any = type(value)
    if cls.__repr__ is object.__repr__ or dataclasses.is_dataclass(cls):
        return "\n".join(fields)
    try:
        return repr(value)
    except Exception as error:
        return "\n".join([f"(Its repr raises {type(error).__name__}.)", *fields])
