"""Checks what `map` was given, before anything is spent."""

import os
from collections.abc import Iterable, Mapping, Set
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..wording import one_line


def read_prompts(prompts: Any) -> list[str]:
    is_table = getattr(prompts, "ndim", 1) != 1 or hasattr(type(prompts), "columns")
    if is_table or isinstance(prompts, str | bytes | Mapping | Set) or not isinstance(prompts, Iterable):
        advice = "For one prompt, use ask." if isinstance(prompts, str) else "Give a list, a generator or one column."
        raise UsageError(f"map takes a sequence of prompts, not a {type(prompts).__name__}. {advice}")
    texts = list(prompts)
    for position, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            problem = "empty" if isinstance(text, str) else f"{one_line(repr(text), 40)}, not text"
            raise UsageError(f"The prompt at position {position} is {problem}. Drop or fill such rows first.")
    return list(map(str, texts))


def whole_number(name: str, value: Any) -> int | None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1):
        raise UsageError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return None if value is None else int(value)


def limit(name: str, value: Any) -> float | None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0):
        raise UsageError(f"{name} must be a number, 0 or more, not {value!r}.")
    return None if value is None else float(value)


def record_path(record: Any) -> Path | None:
    if record is not None and (not isinstance(record, str | os.PathLike) or not str(record).strip()):
        raise UsageError(f'record must name a file, such as "labels.jsonl", not {record!r}.')
    return None if record is None else Path(record).expanduser().absolute()
