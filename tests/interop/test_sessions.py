"""Some agents fork at any turn, some only at the newest, some never. Users must not notice."""

import pytest
from support.model import MockModel, say

from diploid_kernel import Agent

pytestmark = pytest.mark.interop


def known(agent: Agent, model: MockModel) -> set[str]:
    """Takes a turn, and returns the birds from earlier replies that the model was shown."""
    agent.ask("What do you know?")
    return {bird for bird in ("Heron", "Wren", "Plover") if bird in model.turns[-1].text}


def test_a_branch_and_its_parent_go_their_own_ways(engine, model):
    with Agent(engine=engine) as agent:
        agent.ask(say("Heron"))
        agent.command("/branch")
        agent.ask(say("Wren"))

        agent.command("/resume 1")
        agent.ask(say("Plover"))
        assert known(agent, model) == {"Heron", "Plover"}

        agent.command("/resume 2")
        assert known(agent, model) == {"Heron", "Wren"}


def test_a_branch_from_an_earlier_turn_knows_nothing_later(engine, model):
    with Agent(engine=engine) as agent:
        agent.ask(say("Heron"))
        agent.ask(say("Wren"))
        agent.command("/branch turn 1")
        agent.ask(say("Plover"))
        assert known(agent, model) == {"Heron", "Plover"}

        agent.command("/resume 1")
        assert known(agent, model) == {"Heron", "Wren"}


def test_a_chat_can_branch_after_a_restart(engine, model):
    with Agent(engine=engine, chat="birds") as agent:
        agent.ask(say("Heron"))
        agent.ask(say("Wren"))
    with Agent(engine=engine, chat="birds") as agent:
        agent.command("/branch turn 1")
        assert known(agent, model) == {"Heron"}


def test_a_branch_first_used_after_its_parent_moved_on(engine, model):
    with Agent(engine=engine) as agent:
        agent.ask(say("Heron"))
        agent.command("/branch")
        agent.command("/resume 1")
        agent.ask(say("Wren"))

        agent.command("/resume 2")
        assert known(agent, model) == {"Heron"}


def test_a_new_session_carries_no_dialogue(engine, model):
    with Agent(engine=engine) as agent:
        agent.ask(say("Heron"))
        agent.command("/new")
        assert known(agent, model) == set()
