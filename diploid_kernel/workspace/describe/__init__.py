"""Bounded descriptions of live objects, for a model to read. No library is imported to describe it."""

from . import arrays, objects, pictures, tables  # noqa: F401 - each adds its describers
from .pictures import picture
from .registry import Description, describe, describer, summary

__all__ = ["Description", "describe", "describer", "picture", "summary"]
