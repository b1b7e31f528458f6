"""Each way in which a user reaches a chat, as a function that takes a prompt or a command and waits for all of it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from support.page import Page
from support.scripted import journals
from support.service import Service

from diploid_kernel import Agent
from diploid_kernel.journal.journal import journal_path

from .kernel import running_kernel

Send = Callable[[str], object]


@contextmanager
def python(chat: str) -> Iterator[Send]:
    with Agent(chat=chat) as agent:
        yield lambda text: agent.command(text) if text.startswith("/") else agent.ask(text)


@contextmanager
def magic(chat: str) -> Iterator[Send]:
    with running_kernel() as kernel:
        yield lambda text: kernel.run(f"%%agent --chat {chat}\n{text}")


@contextmanager
def panel(chat: str) -> Iterator[Send]:
    """Up to the page, with no browser. The panel shows the notebook's own chat, so that gets a copy of the journal."""
    if journal_path("default", chat).exists():
        with running_kernel(load=False) as kernel:
            Page(kernel).call("command", line="/new")
        own = max(journals(), key=os.path.getmtime)
        for suffix in (".jsonl", ".state"):
            shutil.copy(journal_path("default", chat).with_suffix(suffix), own.with_suffix(suffix))
    with running_kernel(load=False) as kernel:
        page: Page | None = None

        def send(text: str) -> None:
            nonlocal page
            page = page or Page(kernel)
            if text.startswith("/"):
                assert isinstance(page.call("command", line=text), dict)
            else:
                newest = max(page.turns, default=0)
                page.send(text)
                page.ended(page.until(lambda: max(page.turns, default=0) > newest and max(page.turns)))

        yield send
    shutil.rmtree(journal_path("default", chat).parents[1] / "cells")  # so that the next starts a chat of its own


@contextmanager
def shell(chat: str) -> Iterator[Send]:
    command = [sys.executable, "-m", "diploid_kernel", "ask", "--session", chat]
    yield lambda text: subprocess.run([*command, text], check=True, capture_output=True)


@contextmanager
def http(chat: str) -> Iterator[Send]:
    service = Service(Path("serve.log"), "--port", "0", "--approve", "all")
    try:
        with service.ready().client as client:

            def send(text: str) -> None:
                path, field = ("/command", "command") if text.startswith("/") else ("/chat", "message")
                client.post(path, json={"chat_id": chat, field: text}).raise_for_status()

            yield send
    finally:
        service.process.terminate()
        service.process.wait()


INTERFACES = {"Python": python, "magic": magic, "panel": panel, "shell": shell, "HTTP": http}
