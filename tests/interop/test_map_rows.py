"""`Agent.map` on real agents, of which only some can close or delete a session."""

import psutil
import pytest
from support.model import say

from diploid_kernel import Agent

pytestmark = pytest.mark.interop

BIRDS = ("Heron", "Wren", "Plover")


def test_rows_share_a_process_and_nothing_else(engine, model):
    others = set(psutil.Process().children(recursive=True))
    with Agent(engine=engine) as agent:
        agent.memory.promote("The hide opens at dawn.")
        replies = agent.map(map(say, BIRDS), workers=1)
        assert set(psutil.Process().children(recursive=True)) <= others
    assert [(reply.text.strip(), reply.error) for reply in replies] == [(bird, None) for bird in BIRDS]
    seen = [[bird for bird in BIRDS if bird in turn.text or say(bird) in turn.text] for turn in model.turns]
    assert seen == [[bird] for bird in BIRDS]
    assert all("The hide opens at dawn." in turn.text for turn in model.turns)
