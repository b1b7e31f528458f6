import pytest
from support.model import say

from diploid_kernel import Agent

pytestmark = pytest.mark.interop


def test_a_switch_keeps_the_conversation_and_outlives_a_restart(engine, recipe, model):
    with Agent(engine=engine, chat="birds") as agent:
        agent.ask(say("Heron"))
        agent.command(f"/model {recipe.other_model}")
        agent.ask(say("Wren"))
    with Agent(engine=engine, chat="birds") as agent:
        agent.ask(say("Plover"))

    before, switched, restarted = model.turns  # so the switch cost no turn
    assert recipe.other_model not in before.model
    assert recipe.other_model in switched.model
    assert restarted.model == switched.model
    assert "Heron" in switched.text
    assert "Wren" in restarted.text


def test_the_first_turn_uses_the_chosen_model(engine, recipe, model):
    with Agent(engine=engine, model=recipe.other_model) as agent:
        reply = agent.ask(say("Heron"))

    [turn] = model.turns
    assert recipe.other_model in turn.model
    assert recipe.other_model in reply.model
