"""Collects what running code prints and displays, in order and in bounded memory."""

import builtins
import getpass
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NoReturn

from ..masking import Masker
from ..rpc import Json
from ..tools.tool import Result
from ..views.escape import printable
from ..wording import clip
from .descriptors import descriptors_diverted

TEXT_LIMIT = 16_000
MOST_OUTPUTS = 30
MOST_IMAGES = 8
_KEPT = 2 * TEXT_LIMIT  # at each end; more than is shown, so that no secret is cut before it is masked


class _Printed:
    def __init__(self) -> None:
        self.head, self.tail, self.size = "", "", 0

    def add(self, text: str) -> None:
        room = _KEPT - len(self.head)
        self.size += len(text)
        if room > 0:
            self.head += text[:room]
        if len(text) > room:
            self.tail += text[max(room, len(text) - _KEPT) :]
            if len(self.tail) > 2 * _KEPT:
                self.tail = self.tail[-_KEPT:]

    def text(self, masker: Masker) -> str:
        kept = self.head + self.tail
        # A progress bar redraws its line; only the last drawing counts.
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in kept.split("\n"))
        return clip(masker.data(printable("\n".join(lines))), TEXT_LIMIT, unseen=self.size - len(kept))


class Capture:
    def __init__(self, progress: Callable[[str], None]) -> None:
        self._items: list[_Printed | Json] = []
        self._displays: dict[str, Json] = {}
        self._progress = progress
        self._dropped = 0
        self._pid = os.getpid()
        self._collect: Callable[[], None] = lambda: None
        self._others: set[threading.Thread] | None = set(threading.enumerate()) - {threading.current_thread()}

    @property
    def applies(self) -> bool:
        """Threads that were already running keep their own output."""
        return self._others is not None and threading.current_thread() not in self._others

    def write(self, text: str) -> None:
        self._collect()
        self._write(text)

    def _write(self, text: str) -> None:
        if not self._items or not isinstance(self._items[-1], _Printed):
            self._items.append(_Printed())
        assert isinstance(self._items[-1], _Printed)
        self._items[-1].add(text)
        if not text.isspace():
            self._progress(text[-_KEPT:])

    def display(self, bundle: Json, display_id: str | None = None, *, update: bool = False) -> None:
        if update:
            self._displays.get(display_id or "", {}).update(bundle)
        elif len(self._items) >= MOST_OUTPUTS:
            self._dropped += 1
        elif "image/png" not in bundle or bundle not in self._items:  # a figure that was also the value
            self._items.append(shown := dict(bundle))
            if display_id:
                self._displays[display_id] = shown

    def clear(self) -> None:
        self._items.clear()

    def result(self, masker: Masker, *, failed: bool) -> Result:
        if self._dropped:
            self.write(f"\n[… {self._dropped:,} more outputs cut …]")
        outputs = [
            {"text/plain": item.text(masker)} if isinstance(item, _Printed) else _bounded(item, masker)
            for item in self._items
        ]
        images = [
            {"mime": mime, "data": bundle[mime]}
            for bundle in outputs
            if (mime := next((mime for mime in ("image/png", "image/jpeg") if mime in bundle), None))
        ]
        texts = [str(bundle.get("text/markdown", bundle.get("text/plain", ""))).rstrip() for bundle in outputs]
        if len(images) > MOST_IMAGES:
            texts.append(f"[only the first {MOST_IMAGES} of {len(images)} images are attached]")
        text = clip("\n".join(texts), TEXT_LIMIT + 100) or "It ran, and gave no output."
        return Result(text, images[:MOST_IMAGES], outputs, failed)

    @contextmanager
    def standard_streams(self) -> Iterator[None]:
        with ExitStack() as stack:
            self._collect = stack.enter_context(descriptors_diverted(self._write))
            for stream in {id(each): each for each in (sys.stdout, sys.stderr) if each}.values():
                # On the stream itself, since a logging handler holds it and not its name.
                stack.enter_context(replaced(stream, "write", partial(self._on_write, stream.write)))
            stack.enter_context(replaced(sys, "stdin", io.StringIO()))
            stack.enter_context(replaced(builtins, "input", _no_input))
            stack.enter_context(replaced(getpass, "getpass", _no_input))
            yield
        self._others, self._collect = None, lambda: None

    def _on_write(self, original: Callable[[str], int], text: str) -> int:
        if not self.applies or not isinstance(text, str) or os.getpid() != self._pid:
            return original(text)
        self.write(text)
        return len(text)


def _bounded(bundle: Json, masker: Masker) -> Json:
    if not isinstance(plain := bundle.get("text/plain"), str):
        return masker.bundle(bundle)
    (printed := _Printed()).add(plain)
    return masker.bundle({**bundle, "text/plain": ""}) | {"text/plain": printed.text(masker)}


@contextmanager
def replaced(owner: object, name: str, stand_in: object) -> Iterator[None]:
    was_its_own, original = name in vars(owner), getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        if was_its_own or name not in vars(owner):
            setattr(owner, name, original)
        else:
            delattr(owner, name)


def _no_input(*arguments: object, **named: object) -> NoReturn:
    raise EOFError("Nobody can type here. Ask the user in your reply instead.")
