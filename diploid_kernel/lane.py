"""Where jobs run for which no thread waits."""

import threading
from collections.abc import Callable, Container
from typing import Any

from . import serving
from .job import Job


class Lane:
    """Each in a thread of its own. A kernel has a lane to its main thread instead."""

    def __init__(self, chat: object) -> None:
        self.chat = chat

    def offer(self, job: Job[Any], interrupted: Callable[[], object]) -> None:
        """`interrupted` is called on the background loop, if the user interrupts the job."""
        threading.Thread(target=serving.run_for, args=(self.chat, job), name="diploid job", daemon=True).start()

    def keeps_waiting(self, jobs: Container[Job[Any]]) -> bool:
        return False
