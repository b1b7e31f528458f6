"""Merges the sources of settings, holding back what an untrusted project may not set."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..acp.engine import presets
from .files import project_files, user_file
from .schema import APPROVALS, Settings, parse
from .values import combined

_FROM_ENVIRONMENT = ("engine", "model", "identity", "approve", "replay")
ARGUMENT = "argument"


def load_settings(folder: Path, arguments: Mapping[str, Any]) -> Settings:
    """Read afresh for each turn, so that an edit takes effect at once. `arguments` are already parsed."""
    merged: dict[str, Any] = {}
    origins: dict[str, str] = {}

    def add(values: Mapping[str, Any], origin: str) -> None:
        for name, value in values.items():
            if name == "plugins" and origin != ARGUMENT:  # a file is found beside the settings that name it
                value = {_beside(origin, source): options for source, options in value.items()}
            if name in ("memory", "budget", "work"):
                value = combined(merged, {name: value})[name]
            elif name in merged and isinstance(value, tuple | dict):  # rules and named things add up
                value = merged[name] + value if isinstance(value, tuple) else merged[name] | value
            merged[name], origins[name] = value, origin

    if user := user_file():
        add(user.values, str(user.path))
    withheld = []
    project = next(files := project_files(folder), None)
    for outer in files:  # or a confined engine could free itself, by writing a nearer file
        if b"sandbox" in outer.content.lower() and outer.values.get("sandbox"):
            add({"sandbox": True}, str(outer.path))
    if project and project != user:
        withheld = [name for name, value in project.values.items() if _needs_trust(name, value, merged, folder)]
        if withheld and project.trusted:
            withheld = []
        add({name: value for name, value in project.values.items() if name not in withheld}, str(project.path))
    overridden = arguments.keys() - {"memory", "plugins", "work"}
    for name in _FROM_ENVIRONMENT:
        if value := os.environ.get(variable := f"DIPLOID_{name.upper()}", "").strip():
            add(parse({name: value}, variable), variable)
            overridden.add(name)
    add(arguments, ARGUMENT)
    return Settings(
        **merged,
        origins=origins,
        project_file=project.path if project else None,
        withheld=tuple(name for name in withheld if name not in overridden),
    )


def _beside(settings_file: str, source: str) -> str:
    is_file = ".py:" in f"{source.lower()}:"
    return os.path.join(os.path.dirname(settings_file), os.path.expanduser(source)) if is_file else source


def _needs_trust(name: str, value: Any, own: Mapping[str, Any], folder: Path) -> bool:
    if name == "engine":
        return value.lower() not in {*presets(), *own.get("engines", {})}
    if name == "record":  # a file that we write to, and a clone can bring a link that leads anywhere
        target = Path(os.path.realpath(folder / value))
        return not (target.is_relative_to(os.path.realpath(folder)) and target.suffix.lower() == ".jsonl")
    if name == "approve":
        return APPROVALS.index(value) > APPROVALS.index(own.get("approve", Settings.approve))
    if name == "memory":  # all but these send memories somewhere, or fetch a model of the file's choosing
        return not value.items() <= {("backend", "local"), ("embeddings", True), ("embeddings", False)}
    if name == "learning":
        return bool(value and not own.get(name))
    if name == "sandbox":
        return bool(own.get(name) and not value)
    return name in ("allow", "bridges", "engines", "mcp", "mode", "plugins", "work", "writable")
