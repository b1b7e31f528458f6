"""Delivers posts in order, at Telegram's pace. Each is a file until it is delivered, so a restart loses none."""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from telegram import Bot
from telegram.error import BadRequest, ChatMigrated, Forbidden, TelegramError

from ...home import private_folder, write_private
from .client import delay
from .post import Post
from .wire import Flood

if TYPE_CHECKING:
    from .bridge import Telegram

_SLOWER_IN_GROUPS = 3  # they take 20 messages a minute
_LAST_ANSWER = 5  # seconds


class Outbox:
    def __init__(self, bridge: "Telegram", folder: Path) -> None:
        self._bridge, self._folder = bridge, private_folder(folder)
        self._due: defaultdict[int, dict[str, Post]] = defaultdict(dict)  # by place, oldest first
        self._workers: dict[int, asyncio.Task[None]] = {}
        self._not_before = 0.0
        self._unconfirmed = 0  # calls that Telegram may have carried out, and has not answered
        self.is_open = False

    @property
    def waiting(self) -> int:
        return sum(map(len, self._due.values()))

    def open(self) -> None:
        self.is_open = True
        with suppress(OSError, ValueError):
            self._not_before = float((self._folder / "not-before").read_text())
        for path in sorted(self._folder.glob("*.json")):
            try:
                self.put(Post(**json.loads(path.read_bytes())))
            except (ValueError, TypeError):
                self._bridge.note(f"{path.replace(path.with_suffix('.damaged'))} cannot be read, and is set aside.")

    async def close(self, seconds: float) -> None:
        """What cannot be delivered in that time waits for the next start."""
        deadline = time.time() + seconds
        while self.waiting and self._not_before < deadline and time.time() < deadline:
            await asyncio.sleep(0.02)
        self.is_open = False
        deadline = time.time() + _LAST_ANSWER
        while self._unconfirmed and time.time() < deadline:  # cut off, it would be sent a second time
            await asyncio.sleep(0.02)

    def put(self, post: Post) -> None:
        """Again after each change. Changes that come faster than the pace are sent as one."""
        self._due[post.place][post.key] = post
        self._save(post)
        if self.is_open and (post.place not in self._workers or self._workers[post.place].done()):
            self._workers[post.place] = self._bridge.spawn(self._work(post.place))

    def try_once(self, call: Callable[[Bot], Coroutine[Any, Any, Any]]) -> None:
        """For what is of no use later."""

        async def attempt() -> None:
            try:
                await client.quietly(call(client.bot))
            except Flood as error:
                self._hold(error)
            except TelegramError:
                pass

        client = self._bridge.client
        if self.is_open and time.time() >= self._not_before:
            self._bridge.spawn(attempt())

    async def _work(self, place: int) -> None:
        due, client, failures = self._due[place], self._bridge.client, 0
        while due and self.is_open:
            if (wait := self._not_before - time.time()) > 0:
                await asyncio.sleep(wait)
                continue
            post = next(iter(due.values()))
            content = post.text, post.entities, post.buttons
            try:
                if self._bridge.reaches(place):
                    await self._deliver(post)
            except Flood as error:
                self._hold(error)
                continue
            except (BadRequest, Forbidden, ChatMigrated, ValueError) as error:
                self._bridge.note(f"A message for {place} was refused, and is dropped. {client.explain(error)}")
            except TelegramError as error:
                if not failures:
                    self._bridge.note(f"{client.explain(error)} The message is kept, and tried again.")
                await asyncio.sleep(delay(error, failures))
                failures += 1
                continue
            failures = 0
            del due[post.key]
            if content == (post.text, post.entities, post.buttons):
                self._path(post).unlink(missing_ok=True)
            else:  # it has changed meanwhile, and goes last so that a stream of edits holds up nothing
                self.put(post)
            self._bridge.hub.main.boards.changed()  # the status counts what waits
            await asyncio.sleep(self._bridge.options["pace"] * (_SLOWER_IN_GROUPS if place < 0 else 1))

    async def _deliver(self, post: Post) -> None:
        client = self._bridge.client
        self._unconfirmed += 1
        try:
            await client.quietly(post.deliver(client.bot))
        finally:
            self._unconfirmed -= 1

    def _hold(self, flood: Flood) -> None:
        self._not_before = max(self._not_before, time.time() + flood.seconds)
        self._write(self._folder / "not-before", str(self._not_before))
        self._bridge.note(str(flood))

    def _save(self, post: Post) -> None:
        if post.is_kept:
            self._write(self._path(post), json.dumps(asdict(post)))

    def _write(self, path: Path, text: str) -> None:
        try:
            write_private(path, text.encode())
        except OSError as error:  # it can still be sent
            self._bridge.note(f"The outbox cannot be saved: {error}")

    def _path(self, post: Post) -> Path:
        return self._folder / f"{post.key}.json"
