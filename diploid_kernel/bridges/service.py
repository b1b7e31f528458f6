"""`diploid serve`: the bridges without a notebook, and an orderly end."""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from ..chat.chat import Chat
from ..home import write_private
from ..journal.journal import Journal, journal_path
from ..loop import on_loop, submit
from ..replay.store import short_digest
from ..rpc import Json
from ..settings.schema import BRIDGES
from ..tools.tool import Result, Tool
from ..views.escape import printable
from ..wording import one_line
from .hub import Hub
from .kinds import check

_RECENT = 3600  # seconds
_MOST_RECENT = 200
_NOTED_EVERY = 60  # seconds


class Service:
    def __init__(self, folder: Path, arguments: Json, drain: float) -> None:
        name = f"serve-{short_digest(str(folder))[:8]}"
        self._hub = Hub(Chat(lambda identity: Journal(journal_path(identity, name)), folder, arguments))
        self._hub.log, self._hub.restart, self._hub.on_heard = _log, self._restart, self._heard
        self._drain = drain
        self._endings: SimpleQueue[None] = SimpleQueue()  # unlike an Event, it is safe in a signal's handler
        self._signals = 0
        self._recent: dict[tuple[str, str], float] = {}
        self._reason = ""

    def run(self, http: Json, approve: str | None) -> bool:
        """Returns whether it is to be started again."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._signalled)
        try:
            submit(self._start(http, approve)).result()
            self._endings.get()
            _log("Waiting for the running turns.")
            draining = submit(self._hub.drain(self._drain))
            while not draining.done() and self._signals < 2:
                time.sleep(0.02)
            if draining.cancel():
                submit(self._hub.drain(0)).result()
        finally:
            submit(self._hub.main.close()).result()
        return not self._signals

    def _signalled(self, *_: object) -> None:
        """The first also calls off a restart, and the second ends the wait."""
        self._signals += 1
        self._endings.put(None)

    async def _start(self, http: Json, approve: str | None) -> None:
        hub, main = self._hub, self._hub.main
        main.refresh_settings()
        check(main.settings)
        self._file = main.journal.file.path.with_suffix(".recent")  # its lock also keeps out a second server
        before = self._read()
        hub.offer(self._tools)
        main.plugins.refresh()  # their tools are the only functions that twins can be offered here
        wanted = {*main.settings.bridges, *["http"] * bool(http or not main.settings.bridges)}
        for name in sorted(wanted, key=BRIDGES.index):  # Telegram before those whose messages it mirrors
            await hub.start(name, **(http if name == "http" else {}), **({"approve": approve} if approve else {}))
        reason = f" ({before['reason']})" if before["reason"] else ""
        for bridge, place, heard in before["places"]:
            if bridge in hub.bridges and time.time() - heard < _RECENT:
                self._recent.setdefault((bridge, place), heard)  # for the next restart too
                hub.bridges[bridge].restarted(place, f"diploid has restarted{reason}. The conversation is kept.")
        self._write()
        _log("Ready.")

    def _tools(self, chat: Chat) -> list[Tool]:
        def request_restart(reason: str) -> Result:
            """Ask the operator to restart this service. If they agree, it does so when the running turns have ended."""
            on_loop(lambda: self._restart(reason))
            return Result("It restarts after this turn.")

        title = "Restart diploid serve"
        return [Tool(request_restart, asks=True, each_time=True, anywhere=True, title=lambda reason: title)]

    def _restart(self, reason: str) -> None:
        self._hub.is_draining, self._reason = True, one_line(self._hub.main.masker().data(reason))
        self._write()
        self._endings.put(None)

    def _heard(self, bridge: str, place: str) -> None:
        if time.time() - self._recent.get((bridge, place), 0) > _NOTED_EVERY:
            self._recent.pop((bridge, place), None)
            self._recent = dict([*self._recent.items(), ((bridge, place), time.time())][-_MOST_RECENT:])
            self._write()

    def _read(self) -> Json:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._file.read_bytes()))
        return {"reason": "", "places": []}

    def _write(self) -> None:
        """As it goes, so that a crash is told of too."""
        places = [[*key, heard] for key, heard in self._recent.items()]
        with suppress(OSError):  # a full disk is the journal's to report
            write_private(self._file, json.dumps({"reason": self._reason, "places": places}).encode())


def _log(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
