"""What memory's durable files share: a first line that names their format, and rewrites that survive a crash."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path

from ..errors import MemoryStoreError
from ..home import open_private
from ..journal.file import encode, parse
from ..rpc import Json

VERSION = 1


def header(format: str) -> bytes:
    return encode({"format": format, "version": VERSION})


def check_header(path: Path, start: bytes, format: str) -> bool:
    """Whether the file has begun. Refuses one of another format or version."""
    if not (start := start.removeprefix(BOM_UTF8).lstrip()):
        return False
    found = parse(start.partition(b"\n")[0]) or {}
    if found.get("format") != format:
        advice = f"It must be UTF-8, and its first line {header(format).decode().strip()}. Mend it, or move it away."
        raise MemoryStoreError(f"{path} is not a {format} file. {advice}")
    if found.get("version") != VERSION:
        raise MemoryStoreError(
            f"{path} has {format} version {found.get('version')!r}, and this diploid-kernel reads version "
            f"{VERSION}. The file is untouched: upgrade diploid-kernel, or use another identity."
        )
    return True


def read_list(path: Path, format: str) -> list[Json]:
    """The lines after the header, of a small file that need not exist."""
    content = path.read_bytes() if path.exists() else b""
    check_header(path, content, format)
    return [line for line in map(parse, content.splitlines()) if line and "format" not in line]


def write_list(path: Path, format: str, lines: Iterable[Json]) -> None:
    replace_durably(path, header(format) + b"".join(map(encode, lines)))


def replace_durably(path: Path, content: bytes) -> None:
    """Needs the store's lock. The draft has a fixed name, so one left by a crash cannot keep old text for long."""
    draft = path.with_suffix(".draft")
    try:
        with open(draft, "wb", opener=open_private) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
