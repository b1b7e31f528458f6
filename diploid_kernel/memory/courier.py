"""Empties the spool into Hindsight on a thread of its own, so that no caller waits for the network."""

import threading
from contextlib import suppress

from filelock import FileLock, Timeout

from .hindsight_api import Api, Refused, Unavailable
from .spool import Parcel, Spool

BUNDLE = 8  # turns wait until there are this many, or for a minute
_LINGER_SECONDS = 60
_MOST_ITEMS = 20
_LONGEST_PAUSE = 30


class Courier:
    def __init__(self, spool: Spool, api: Api) -> None:
        self._spool, self._api = spool, api
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._asked = self._answered = 0  # requests for a round, and how many of them a finished round has covered
        self._is_closed = False
        self.problem = ""

    def start(self) -> None:
        """See that whatever is in the spool goes within a minute."""
        with self._changed:
            self._is_closed = False
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="diploid-hindsight", daemon=True)
                self._thread.start()

    def send(self, wait: float = 0) -> None:
        """Send now, and wait for that for at most some seconds."""
        with self._changed:
            self._asked = asked = self._asked + 1
            self.start()
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._answered >= asked, wait)

    def close(self, wait: float) -> None:
        if self._thread and not self._is_closed:
            self.send(wait)
            with self._changed:
                self._is_closed = True
                self._changed.notify_all()

    def _run(self) -> None:
        pause = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._is_closed or self._asked > self._answered, pause or _LINGER_SECONDS
                )
                if self._is_closed:
                    self._thread = None
                    return
                asked = self._asked
            pause = 0 if self._round() else min(2 * pause or 0.5, _LONGEST_PAUSE)
            with self._changed:
                self._answered = asked
                self._changed.notify_all()

    def _round(self) -> bool:
        """Whether the spool was emptied."""
        try:
            if self._spool.waiting():
                # One sender at a time among all kernels, so that a deletion cannot overtake its write.
                with FileLock(self._spool.folder / "lock", 2, 0o600):
                    self._deliver()
        except Timeout:
            return False
        except (Unavailable, OSError) as error:
            self.problem = str(error) if isinstance(error, Unavailable) else f"cannot be sent to ({error})"
            return False
        self.problem = ""
        return True

    def _deliver(self) -> None:
        waiting = self._spool.waiting()
        for start in range(0, len(waiting), _MOST_ITEMS):
            for parcel in self._spool.read(self._spool.waiting("delete")):  # these never wait behind a backlog
                with suppress(Refused):
                    self._api.delete(parcel.document)
                parcel.path.unlink(missing_ok=True)
            if writes := [parcel for parcel in self._spool.read(waiting[start : start + _MOST_ITEMS]) if parcel.item]:
                self._write(writes)

    def _write(self, parcels: list[Parcel]) -> None:
        try:
            self._api.retain(list({parcel.document: parcel.item or {} for parcel in parcels}.values()))
        except Refused:
            if len(parcels) == 1:
                self._spool.set_aside(parcels[0].path)
            else:
                for parcel in parcels:
                    self._write([parcel])
        else:
            for parcel in parcels:
                parcel.path.unlink(missing_ok=True)
