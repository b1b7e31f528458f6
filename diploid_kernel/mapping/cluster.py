"""A pool on a Dask cluster: one task for each row."""

import asyncio
import concurrent.futures
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import cloudpickle
from distributed import Client, KilledWorker

from ..chat.request import Approve
from ..chat.typed import OutputType
from ..errors import DiploidError, EngineExited, OutputError, UsageError
from ..loop import aside, within
from ..wording import one_line
from . import worker
from .brief import Brief
from .pool import Caller
from .row import Row

T = TypeVar("T")

_POLL = 1  # seconds between looks at the cluster
_DISMISSAL = 15


def check_client(client: Any) -> None:
    if not isinstance(client, Client):
        raise UsageError(f"client must be a dask.distributed.Client, not a {type(client).__name__}.")
    if client.status != "running" or client.asynchronous:
        raise UsageError("client must be open, and made without asynchronous=True.")


class ClusterPool:
    def __init__(
        self,
        client: Client,
        brief: Brief,
        output: OutputType | None,
        approve: Approve | None,
        workers: int | None,
    ) -> None:
        self._client, self._output, self._workers = client, output, workers
        self._name = os.urandom(8).hex()
        self._threads, self._counted = 0, float("-inf")
        try:
            self._parcel: bytes = cloudpickle.dumps((brief, output, approve))
        except Exception as error:
            advice = "They must not refer to a lock, a connection or an open file."
            raise UsageError(f"output or approve cannot be sent to the cluster: {error}. {advice}") from None

    async def size(self) -> int:
        """No more than can run, so that a limit is overshot by little. A cluster can grow and shrink."""
        if not self._workers and time.monotonic() - self._counted > _POLL:
            self._counted = time.monotonic()
            with suppress(Exception):  # the rows report it
                self._threads = sum((await within(_POLL, self._on_client(self._client.nthreads))).values())
        return self._workers or self._threads or 1  # an adaptive cluster starts with no worker, until it has a task

    async def answer(self, prompt: str, caller: Caller) -> Row:
        key = f"diploid-{os.urandom(16).hex()}"
        if not (self._workers or self._threads):
            caller.tell({"type": "status", "text": "waiting for a Dask worker"})
        try:
            # As bytes, since Dask takes a string that equals a task's key for that task.
            arguments = self._name, self._parcel, prompt.encode(errors="surrogatepass")
            row: Row = await self._on_client(lambda: self._client.submit(worker.answer, *arguments, key=key))
        except KilledWorker:
            return Row.failed(EngineExited("Each Dask worker that took this row died, so Dask gave it up."))
        except Exception as error:
            cause = f"The Dask cluster cannot run a row: {type(error).__name__}: {one_line(str(error), 300)}"
            advice = "Check that it is up, and that it has this diploid-kernel and the modules of your types."
            return Row.failed(DiploidError(f"{cause}\n{advice}"), is_fatal=True)
        return await aside(lambda: self._with_value(row)) if self._output and not row.reply.error else row

    async def close(self) -> None:
        with suppress(Exception):  # a worker that cannot be reached ends its engines by itself
            dismissing = self._on_client(lambda: self._client.run(worker.dismiss, self._name, on_error="ignore"))
            await within(_DISMISSAL, dismissing)

    def _with_value(self, row: Row) -> Row:
        assert self._output
        try:
            reply = replace(row.reply, value=self._output.read(row.reply.value))
        except Exception as error:
            reply = replace(row.reply, value=None, stop_reason="error", error=OutputError(str(error), row.reply.text))
        return replace(row, reply=reply)

    async def _on_client(self, start: Callable[[], Awaitable[T]]) -> T:
        """On its own loop a client is asynchronous, so no thread is held for each row."""

        async def work() -> T:
            try:
                return await start()
            except concurrent.futures.CancelledError as error:  # asyncio would take it for our own cancelling
                raise ConnectionError(error) from None

        loop = self._client.loop and self._client.loop.asyncio_loop  # type: ignore[attr-defined]
        if not loop or self._client.status == "closed":
            raise ConnectionError("its client has closed")
        working = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work(), loop))
        try:
            while not working.done() and self._client.status != "closed":
                await asyncio.wait([working], timeout=_POLL)
            if not working.done() or working.cancelled():
                raise ConnectionError("its client has closed")
            return working.result()
        finally:
            working.cancel()
