"""Every real agent in a room, and in the sandbox."""

import pytest
from support.model import call
from support.scripted import write_settings

from diploid_kernel import Agent, Room

pytestmark = pytest.mark.interop


def test_it_asks_another_seat_of_its_room(engine):
    with Room(max_turns=2) as room:
        room.seat("agent", engine=engine)
        room.seat("clerk", lambda act: act.text.upper())
        trace = room.ask(call(("room_request", {"to": "clerk", "text": "psst"})), to="agent")
    assert trace.answers["clerk"] == "PSST" and "agent asks clerk" in trace.answers["agent"]


def test_it_works_in_the_sandbox(engine, tmp_path):
    write_settings(f"sandbox: true\nwritable: [{tmp_path}]")  # for the tap on its input
    with Agent(engine=engine, approve="all") as agent:
        assert "42" in agent.ask(call(("run_python", {"code": "6 * 7"}))).text
        agent.command("/restart")
        assert "42" in agent.ask(call(("run_python", {"code": "6 * 7"}))).text
