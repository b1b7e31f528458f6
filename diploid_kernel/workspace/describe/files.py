"""Files and folders."""

import base64
import os
from itertools import islice
from pathlib import Path

from .registry import LIMIT, Description, bounded

_IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_LARGEST_IMAGE = 3_500_000  # bytes; providers refuse much more
_MOST_ENTRIES = 100


def describe_file(path: Path) -> Description:
    try:
        return _describe(path)
    except OSError as error:
        return Description(f"{path} cannot be read: {error.strerror}.")


def _describe(path: Path) -> Description:
    if path.is_dir():
        with os.scandir(path) as entries:
            names = sorted(entry.name + "/" * entry.is_dir() for entry in islice(entries, _MOST_ENTRIES + 1))
        return Description(
            bounded("\n".join([f"folder {path}", *names[:_MOST_ENTRIES], *["…"][: len(names) > _MOST_ENTRIES]]))
        )
    if not path.is_file():
        return Description(f"{path} is not a regular file.")
    size = path.stat().st_size
    heading = f"file {path}, {size:,} bytes"
    if (mime := _IMAGES.get(path.suffix.lower())) and size <= _LARGEST_IMAGE:
        return Description(heading, [{"mime": mime, "data": base64.b64encode(path.read_bytes()).decode()}])
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(2 * LIMIT)
    return Description(f"{heading}, not UTF-8 text" if "\0" in start else bounded(f"{heading}\n{start}"))
