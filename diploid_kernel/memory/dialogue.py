"""Reads what was said out of journals, and keeps the list of turns that hold forgotten text."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..journal.file import parse
from ..journal.turn import REWRITTEN
from .files import read_list, write_list

_FORMAT = "diploid-forgotten"
_END_OF_TIME = 1e11  # which a calendar can still show
_BATCH = 64  # lines

TurnKey = tuple[str, int]  # a journal's name, and a turn's number


@dataclass
class Said:
    turn: int
    session: int
    at: float
    prompt: str
    chunks: list[str] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)  # thoughts, and speech in a room, which are not searched
    rewritten: str | None = None  # what a plugin gave the model in place of the prompt
    sent: bool = False  # else a guard may have refused it
    cwd: str = ""
    end: int = 0  # the offset after its last event, or 0 while it goes on

    @property
    def asked(self) -> str:
        return self.prompt if self.rewritten is None else self.rewritten

    @property
    def reply(self) -> str:
        return "".join(self.chunks)


def read_turns(lines: Iterable[bytes], cwd: str = "") -> Iterator[Said]:
    """The turns in part of a journal, each as soon as it is whole. `cwd` is the folder of the last link before."""
    turns: dict[int, Said] = {}
    offset = 0
    for line, event in _parsed(iter(lines)):
        offset += len(line)
        if not isinstance(event, dict):
            continue
        number, text = event.get("turn"), event.get("text")
        said = turns.get(number) if isinstance(number, int) else None
        match event.get("type"):
            case "text" if said and isinstance(text, str):
                said.chunks.append(text)
            case "thought" | "speech" if said and isinstance(text, str):
                said.asides.append(text)
            case "tool" | "retry" if said and said.chunks[-1:] != ["\n"]:
                said.chunks.append("\n")
            case "attached" if said and isinstance(text, str) and REWRITTEN in text:
                said.rewritten = text.partition(REWRITTEN)[2]
            case "sent" if said:
                said.sent = True
            case "end" if said:
                said.end = offset
                if said.cwd:
                    yield turns.pop(said.turn)
            case "prompt" if isinstance(number, int) and isinstance(text, str):
                session, at = event.get("session"), event.get("at")
                if isinstance(session, int) and isinstance(at, int | float) and 0 <= at < _END_OF_TIME:
                    turns[number] = Said(number, session, at, text, cwd=cwd)
            case "link" if isinstance(event.get("cwd"), str):
                cwd = event["cwd"]
                for said in list(turns.values()):  # a link follows the prompt that needed it
                    said.cwd = cwd
                    if said.end:
                        yield turns.pop(said.turn)
    yield from turns.values()


def _parsed(lines: Iterator[bytes]) -> Iterator[tuple[bytes, object]]:
    """Lines are parsed in half the time together, which only a damaged one prevents."""
    while batch := list(islice(lines, _BATCH)):
        try:
            events = json.loads(b"[%s]" % b",".join(batch))
        except (ValueError, RecursionError):
            events = ()
        yield from zip(batch, events if len(events) == len(batch) else map(parse, batch), strict=True)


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
        turns = list(read_turns((content := path.read_bytes()).splitlines()))
        spoken = {(path.stem, said.turn) for said in turns if holds(f"{said.asked}\n{said.reply}", texts)}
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
        lines = read_list(self._path, _FORMAT)
        return {(str(line.get("chat")), line["turn"]) for line in lines if isinstance(line.get("turn"), int)}

    def add(self, keys: set[TurnKey]) -> None:
        """Needs the store's lock."""
        if keys:
            lines = ({"chat": chat, "turn": turn} for chat, turn in sorted(self.turns() | keys))
            write_list(self._path, _FORMAT, lines)


def _as_words(text: str) -> str:
    """Only ASCII makes a boundary, since Chinese and Japanese put no spaces between words."""
    start, end = (r"\b" if edge.isascii() and edge.isalnum() else "" for edge in (text[0], text[-1]))
    return f"{start}{re.escape(text)}{end}"


def _unbroken(escaped: str) -> str:
    """The letter or digit that ends an escape must not join the next word."""
    return re.sub(r"\\(?:[nrt]|(u[0-9a-f]{4}))", lambda escape: f" {escape[1] or ''} ", escaped)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".") or text
