"""Tracebacks for a model to read."""

import asyncio
import os
import traceback

_MACHINERY = (os.path.dirname(__file__), os.path.dirname(asyncio.__file__))
_END_FRAMES = 3


def format_error(error: BaseException) -> str:
    """The first frames, which are the user's, and the last, where it went wrong; none of ours or IPython's."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_machinery(frame.filename)]
    lines = traceback.format_list(frames)
    if len(lines) > 2 * _END_FRAMES:
        lines[_END_FRAMES:-_END_FRAMES] = [f"  [… {len(lines) - 2 * _END_FRAMES} frames cut …]\n"]
    return "".join(["Traceback:\n"] * bool(lines) + lines + traceback.format_exception_only(error)).rstrip()


def _is_machinery(path: str) -> bool:
    return path.startswith(_MACHINERY) or path.endswith("interactiveshell.py")
