"""Turns what the server writes, with its colours and telnet commands, into lines of plain text."""

import re
from collections.abc import Iterator

from ...views.escape import printable

LONGEST_LINE = 2000  # bytes; the rest is dropped
_LONGEST_NEGOTIATION = 2**16
_PROMPT = ">>>"
_GO_AHEAD = (b"\xff\xf9", b"\xff\xef")
_PIECE = re.compile(rb"[^\xff\n]+|\n|\xff\xfa.*?\xff\xf0|\xff[\xfb-\xfe].|\xff[^\xfa-\xfe]", re.S)


class Terminal:
    def __init__(self) -> None:
        self._line = self._held = b""

    def feed(self, data: bytes) -> Iterator[str | None]:
        """Lines that are not blank, and None where the server waits for a command."""
        data, position = self._held + data, 0
        while match := _PIECE.match(data, position):
            piece, position = match[0], match.end()
            if piece == b"\n" or piece in _GO_AHEAD:
                yield from self.flush()
            elif not piece.startswith(b"\xff"):
                self._line = (self._line + piece)[:LONGEST_LINE]
            if piece in _GO_AHEAD:
                yield None
        self._held = data[position:] if len(data) - position < _LONGEST_NEGOTIATION else b""

    def flush(self) -> Iterator[str]:
        """The line so far. A question such as "Password:" never gets an ending, nor a prompt."""
        line, self._line = printable(self._line.decode(errors="replace")).rstrip(), b""
        if line not in ("", _PROMPT):
            yield line
