"""An open journal: events go to the file and to the state together."""

import hashlib
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import JournalError, UsageError
from ..home import home
from ..rpc import Json
from .file import JournalFile
from .state import ChatState


def identity_folder(identity: str) -> Path:
    return home() / "identities" / file_name(identity)


def journal_path(identity: str, chat: str) -> Path:
    return identity_folder(identity) / "chats" / f"{file_name(chat)}.jsonl"


class Journal:
    def __init__(self, path: Path, open_file: Callable[[Path], JournalFile] = JournalFile) -> None:
        self.file = open_file(path)
        self.watchers: list[Callable[[Json], None]] = []
        self._is_held = False
        try:
            self.state = ChatState(self.file.load())
        except BaseException:
            self.file.close()
            raise
        for turn in self.state.turns.values():
            if turn.stop_reason is None:  # its writer died
                with suppress(JournalError):  # the next prompt reports it
                    self.write({"type": "end", "turn": turn.number, "stop_reason": "interrupted"})

    def append(self, event: Json) -> None:
        """Takes effect at once, and reaches the disk with the next `write`."""
        event["at"] = round(time.time(), 3)
        self.state.apply(event)
        self.file.append(event)
        for watcher in self.watchers:
            watcher(event)

    def write(self, *events: Json) -> None:
        for event in events:
            self.append(event)
        if not self._is_held:
            self.file.flush()

    @contextmanager
    def held(self) -> Iterator[None]:
        """What is written meanwhile reaches the disk only if something is written later."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False


def file_name(name: str) -> str:
    """Any name gives a file name of its own, also where the file system ignores case."""
    if not name.strip():
        raise UsageError("A chat or an identity needs a name that is not empty.")
    plain = re.sub(r"[^a-z0-9_-]", "_", name.lower())[:60]
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    return name if plain == name else f"{plain}.{digest}"
