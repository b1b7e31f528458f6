"""An open journal: events go to the file and to the state together."""

import asyncio
import hashlib
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from ..errors import JournalError, UsageError
from ..home import home
from ..rpc import Json
from .checkpoint import CODE
from .file import JournalFile
from .state import ChatState
from .turns import Named, Turns

BATCH = 100  # turns from one checkpoint to the next
_SYNC_DELAY = 0.5


def identity_folder(identity: str) -> Path:
    return home() / "identities" / file_name(identity)


def journal_path(identity: str, chat: str) -> Path:
    return identity_folder(identity) / "chats" / f"{file_name(chat)}.jsonl"


def new_chat_name() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{os.urandom(4).hex()}"


class Journal:
    def __init__(self, path: Path, open_file: Callable[[Path], JournalFile] = JournalFile) -> None:
        self.file = open_file(path)
        self.watchers: list[Callable[[Json], None]] = []
        self._is_held = self._has_ended = False
        self._batch = BATCH
        self._sync: asyncio.TimerHandle | None = None
        self.state = ChatState(checkpoint=path.with_suffix(".state"))
        try:
            self._restore()
            self.state.fold(self.file.load())
        except BaseException:
            self.close()
            raise
        with suppress(JournalError):  # the next prompt reports it
            for turn in [turn for turn in self.state.turns.changed.values() if turn.stop_reason is None]:
                self.append({"type": "end", "turn": turn.number, "stop_reason": "interrupted"})  # its writer died
            if self._has_ended:
                self.file.flush()
        self._save_if_due()

    def append(self, event: Json) -> None:
        """Takes effect at once, and reaches the disk with the next `write`."""
        event["at"] = round(time.time(), 3)
        self.state.apply(event)
        self.file.append(event)
        self._has_ended = event["type"] == "end"
        for watcher in self.watchers:
            watcher(event)

    def write(self, *events: Json) -> None:
        for event in events:
            self.append(event)
        if not self._is_held:
            self.file.flush()
            if self._has_ended:
                self._save_if_due()

    def sync_soon(self) -> None:
        """On the loop. Turns that end close together wait for the disk only once."""
        if not self._sync or self._sync.when() < asyncio.get_running_loop().time():
            self._sync = asyncio.get_running_loop().call_later(_SYNC_DELAY, self.file.sync)

    def close(self) -> None:
        self.state.turns.checkpoint.close()
        self.file.close()

    @contextmanager
    def held(self) -> Iterator[None]:
        """What is written meanwhile reaches the disk only if something is written later."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False

    def _restore(self) -> None:
        checkpoint = self.state.turns.checkpoint
        if not self.file.mark or not checkpoint.path.exists():
            return
        with suppress(JournalError, sqlite3.Error):
            checkpoint.open()
            code, mark = checkpoint.get("made from") or ("", (0, ""))
            if code == CODE and (fields := checkpoint.get("state")) and self.file.skip_to(mark):
                vars(self.state).update(fields)
                return
        checkpoint.discard()
        self.state = ChatState(checkpoint=checkpoint.path)

    def _save_if_due(self) -> None:
        turns = self.state.turns
        if len(turns.changed) < self._batch or not (mark := self.file.mark):
            return
        if all(turn.stop_reason for turn in turns.changed.values()):
            fields = {name: value for name, value in vars(self.state).items() if not isinstance(value, Turns | Named)}
            is_saved = turns.put_away({"state": fields, "made from": (CODE, mark)})
            self._batch = BATCH if is_saved else 2 * len(turns.changed)  # else they stay in memory


def file_name(name: str) -> str:
    """Any name gives a file name of its own, also where the file system ignores case."""
    if not name.strip():
        raise UsageError("A chat or an identity needs a name that is not empty.")
    plain = re.sub(r"[^a-z0-9_-]", "_", name.lower())[:60]
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    return name if plain == name else f"{plain}.{digest}"
