"""Reads an agent's JSON, in which any field may be missing, null or of another type."""

from typing import Any

from ..rpc import Json, is_amount


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def numbers(source: Any, **names: str) -> Json:
    """The numeric fields of `source`, each under our name for it."""
    found = {ours: mapping(source).get(theirs) for ours, theirs in names.items()}
    return {name: value for name, value in found.items() if is_amount(value)}
