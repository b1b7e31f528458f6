"""The files that a piece of code, or one of the agent's own tool calls, names."""

import ast
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

from ..journal.parts import ToolCall

_LONGEST_PATH = 1000
_MOST_WORDS = 200


def in_code(tree: ast.Module, values: Iterable[Any]) -> list[str]:
    """Its string literals and the `values` of its variables, also as a folder and a name together."""
    literals = _texts(node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    held = _texts(values)
    folders = [text for text in held if os.path.isdir(text)]
    return [
        *literals,
        *held,
        *(os.path.join(folder, name.lstrip("/")) for folder in folders for name in literals + held),
    ]


def in_call(call: ToolCall) -> list[str]:
    given = call.input if isinstance(call.input, dict) else {}
    values = (each for value in given.values() for each in (value if isinstance(value, list) else [value]))
    words = re.findall(r"[^\s'\",;|&<>()\[\]=]+", str(given.get("command", "")) if given else call.title)
    return _texts([*call.paths, *values, *words])[:_MOST_WORDS]


def stamps(names: list[str], base: Path) -> dict[Path, tuple[int, int]]:
    """Those that are files, each with a stamp that changes when it is written."""
    paths = (base / os.path.expanduser(name) for name in names)
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths if os.path.isfile(path)}


def _texts(values: Iterable[Any]) -> list[str]:
    texts = (str(value) for value in values if issubclass(type(value), str | PurePath))
    return [text for text in texts if 0 < len(text) < _LONGEST_PATH]
