import re
import subprocess
import sys
import time

import psutil
import pytest
from support.model import say, stall

from diploid_kernel import Agent

pytestmark = pytest.mark.interop

DOOMED = """
import sys
from diploid_kernel import Agent

engine, first, second = sys.argv[1:]
agent = Agent(engine=engine, chat="birds")
agent.ask(first)
for text in agent.stream(second):
    print(text, flush=True)
"""


def kill_mid_reply(engine: str, *prompts: str) -> list[psutil.Process]:
    """Kills a Python process during its second turn, and returns the processes that it had started."""
    with psutil.Popen([sys.executable, "-c", DOOMED, engine, *prompts], stdout=subprocess.PIPE) as python:
        try:
            assert python.stdout.readline(), "the second reply never began"
            return python.children(recursive=True)
        finally:
            python.kill()


def test_a_conversation_goes_on_after_a_kill(engine, model):
    started = kill_mid_reply(engine, f"Name a bird. {say('Heron')}", f"Count the stars. {stall('Sirius')}")
    assert started
    assert survivors(started) == []

    with Agent(engine=engine, chat="birds") as agent:
        reply = agent.ask(say("Wren"))
        status = agent.command("/status")

    assert reply.text == "Wren"
    assert re.search("resumed|loaded", status)
    _, _, after = model.turns  # so the interrupted prompt was not sent again
    assert "Heron" in after.text_of("assistant")
    assert "Count the stars." in after.text
    assert "Sirius" in after.text


def test_closing_leaves_no_process(engine):
    with Agent(engine=engine) as agent:
        agent.ask(say("Heron"))
        started = psutil.Process().children(recursive=True)

    assert started
    assert survivors(started) == []


def survivors(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Those still running after a grace period. In a container nobody may reap the dead."""
    deadline = time.monotonic() + 10
    while (alive := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return alive


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
