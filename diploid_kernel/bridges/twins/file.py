"""The shared JSON Lines file, to which others append with no lock. All of this blocks."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...errors import BridgeError
from ...journal.file import parse
from ...rpc import Json
from .lines import LONGEST_LINE

Mark = list[Any]  # how far it has been read, and a digest of what comes just before
START: Mark = [0, ""]

_BATCH = 200  # lines
_BEHIND = 256  # bytes
_MOST_TRIES = 200


class Line(NamedTuple):
    torn: bytes  # what is no JSON object
    whole: bytes = b""  # the object, which its writer may have put straight after a torn one
    value: Json | None = None


@contextmanager
def shared(path: Path, mode: str) -> Iterator[IO[bytes]]:
    """Whoever shares the folder could put a link to one of the user's files there, or a pipe."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o666)

    try:
        with open(path, mode, opener=opener) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise BridgeError(f"{path} is not a plain file. Name another.")
            yield file
    except OSError as error:
        cause = "it is a link, so name the file itself" if path.is_symlink() else error.strerror
        raise BridgeError(f"Cannot use {path}: {cause}.") from None


def append(path: Path, line: bytes) -> None:
    """In one write, and on a line of its own even if the last writer died in the middle of theirs."""
    with shared(path, "ab+") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        is_open = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * is_open + line + b"\n")


def read(path: Path, mark: Mark) -> tuple[list[Line], Mark]:
    """Some of the lines after the mark. A file that has been cut or replaced is read from its start."""
    if not os.path.lexists(path):
        return [], mark
    with shared(path, "rb") as file:
        position = mark[0] if _mark(file, mark[0]) == mark else 0
        file.seek(position)
        start, lines = position, list[bytes]()
        while len(lines) < _BATCH and position - start < LONGEST_LINE and (line := _next_line(file)):
            lines.append(line.strip())
            position = file.tell()
        return [_parsed(line) for line in lines if line], _mark(file, position)


def _parsed(line: bytes) -> Line:
    if len(line) > LONGEST_LINE:
        return Line(line)
    if (value := parse(line)) is not None:
        return Line(b"", line, value)
    for start in islice(re.finditer(rb'\{\s*"', line), 1, _MOST_TRIES):
        if (value := parse(line[start.start() :])) and "type" in value:
            return Line(line[: start.start()], line[start.start() :], value)
    return Line(line)


def _next_line(file: IO[bytes]) -> bytes:
    """Empty while its writer may still be at it. Of one that is too long, only the start."""
    line = piece = file.readline(LONGEST_LINE + 3)
    while len(line) > LONGEST_LINE and piece and not piece.endswith(b"\n"):
        piece = file.readline(LONGEST_LINE)
    return line if len(line) > LONGEST_LINE or line.endswith(b"\n") or parse(line) else b""


def _mark(file: IO[bytes], position: int) -> Mark:
    file.seek(max(position - _BEHIND, 0))
    return [position, hashlib.sha256(file.read(min(position, _BEHIND))).hexdigest()[:16]] if position else START
