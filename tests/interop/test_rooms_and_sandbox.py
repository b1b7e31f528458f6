"""Every real agent in a room, and in the sandbox."""

import json
from pathlib import Path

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


def test_it_works_in_the_sandbox(engine, node, tmp_path):
    # For the tap on its input, and since a checkout below /tmp would be hidden.
    folders = [tmp_path, Path(__file__).with_name("node_modules"), node.parents[1]]
    write_settings(json.dumps({"sandbox": True, "writable": list(map(str, folders))}))
    with Agent(engine=engine, approve="all") as agent:
        assert "42" in agent.ask(call(("run_python", {"code": "6 * 7"}))).text
        agent.command("/restart")
        assert "42" in agent.ask(call(("run_python", {"code": "6 * 7"}))).text
