"""Reads what was said out of journals, and keeps the list of turns that hold forgotten text."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..journal.file import encode, parse
from .files import check_header, header, replace_durably

_FORMAT = "diploid-forgotten"

TurnKey = tuple[str, int]  # a journal's name, and a turn's number


@dataclass
class Said:
    turn: int
    session: int
    at: float
    prompt: str
    chunks: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)  # thoughts, and speech in a room, which are not searched
    cwd: str = ""
    end: int = 0  # the offset after its last event, or 0 while it goes on

    @property
    def reply(self) -> str:
        return "".join(self.chunks)


def read_turns(content: bytes, cwd: str = "") -> list[Said]:
    """The turns in part of a journal. `cwd` is the folder of the last link before that part."""
    turns: dict[int, Said] = {}
    offset = 0
    for line in content.splitlines(keepends=True):
        offset += len(line)
        match parse(line):
            case {"type": "prompt", "turn": int(n), "session": int(session), "at": float(at) | int(at), "text": str(t)}:
                turns[n] = Said(n, session, at, t, cwd=cwd)
            case {"type": "link", "cwd": str(folder)}:
                cwd = folder
                for said in reversed(turns.values()):  # a link follows the prompt that needed it
                    if said.end and said.cwd:
                        break
                    said.cwd = cwd
            case {"type": "text", "turn": int(n), "text": str(text)} if n in turns:
                turns[n].chunks.append(text)
            case {"type": "thought" | "speech", "turn": int(n), "text": str(text)} if n in turns:
                turns[n].asides.append(text)
            case {"type": "tool" | "retry", "turn": int(n)} if n in turns and turns[n].chunks[-1:] != ["\n"]:
                turns[n].chunks.append("\n")
            case {"type": "end", "turn": int(n)} if n in turns:
                turns[n].end = offset
    return list(turns.values())


def holds(passage: str, texts: Iterable[str]) -> bool:
    """Case, spacing and a final full stop do not make it another text. Part of a longer word is not the text."""
    plain = _plain(passage)
    return any(text in plain and re.search(_as_words(text), plain, re.A) for text in map(_plain, texts))


def find(journals: Iterable[Path], texts: list[str]) -> tuple[list[Path], set[TurnKey]]:
    """The journals that hold any of the texts anywhere, and the turns that do in their prompt or reply."""
    paths, keys = [], set[TurnKey]()
    # As in a tool's input or output, or a recording.
    escaped = {_unbroken(json.dumps(text, ensure_ascii=only)[1:-1]) for text in texts for only in (False, True)}
    for path in journals:
        turns = read_turns(content := path.read_bytes())
        spoken = {(path.stem, said.turn) for said in turns if holds(f"{said.prompt}\n{said.reply}", texts)}
        keys |= spoken
        asides = "".join(chunk for said in turns for chunk in said.asides)
        if spoken or holds(asides, texts) or holds(_unbroken(content.decode(errors="replace")), escaped):
            paths.append(path)
    return paths, keys


class Forgotten:
    """Journals are never rewritten, so these turns are left out of every search instead."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "forgotten.jsonl"

    def turns(self) -> set[TurnKey]:
        content = self._path.read_bytes() if self._path.exists() else b""
        check_header(self._path, content, _FORMAT)
        lines = (parse(line) or {} for line in content.splitlines())
        return {(str(line.get("chat")), line["turn"]) for line in lines if isinstance(line.get("turn"), int)}

    def add(self, keys: set[TurnKey]) -> None:
        """Needs the store's lock."""
        if keys:
            lines = (encode({"chat": chat, "turn": turn}) for chat, turn in sorted(self.turns() | keys))
            replace_durably(self._path, header(_FORMAT) + b"".join(lines))


def _as_words(text: str) -> str:
    """Only ASCII makes a boundary, since Chinese and Japanese put no spaces between words."""
    start, end = (r"\b" if edge.isascii() and edge.isalnum() else "" for edge in (text[0], text[-1]))
    return f"{start}{re.escape(text)}{end}"


def _unbroken(escaped: str) -> str:
    """The letter or digit that ends an escape must not join the next word."""
    return re.sub(r"\\(?:[nrt]|(u[0-9a-f]{4}))", lambda escape: f" {escape[1] or ''} ", escaped)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".") or text
