from concurrent.futures import ThreadPoolExecutor

import pytest
from support.model import say, stall

from diploid_kernel import Agent

pytestmark = pytest.mark.interop


def test_a_prompt_and_its_reply_arrive_unchanged(engine, model):
    prompt = f"Is {{x}} worth $5, or 'more'? {say('It is worth far more')}"
    with Agent(engine=engine) as agent:
        pieces = list(agent.stream(prompt))

    assert "".join(pieces) == "It is worth far more"
    assert prompt in model.turns[-1].text_of("user")


def test_turns_build_on_each_other(engine, model):
    with Agent(engine=engine) as agent:
        agent.ask(f"Name a bird. {say('Heron')}")
        reply = agent.ask(f"And another. {say('Wren')}")

    assert (reply.text, reply.stop_reason) == ("Wren", "end_turn")
    assert "Heron" in model.turns[-1].text_of("assistant")


def test_text_arrives_early_and_leaving_cancels_the_turn(engine, model):
    with Agent(engine=engine) as agent:
        heard = ""
        for text in agent.stream(f"Count the stars. {stall('Sirius')}"):
            heard += text
            if heard.startswith("Sirius and on and on"):
                break
        assert model.hung_up.wait(10)
        reply = agent.ask(say("Ready again"))

    assert reply.text == "Ready again"
    assert "Count the stars." in model.turns[-1].text


def test_stop_keeps_the_partial_reply(engine, model):
    with Agent(engine=engine) as agent, ThreadPoolExecutor() as pool:
        stream = agent.stream(f"Count the stars. {stall('Sirius')}")
        for count, _ in enumerate(stream):
            if count == 2:
                pool.submit(agent.command, "/stop").result(10)
        assert model.hung_up.wait(10)
        reply = agent.ask(say("Ready again"))

    assert stream.reply.stop_reason == "cancelled"
    assert stream.reply.text.startswith("Sirius")
    assert reply.text == "Ready again"
    assert "Count the stars." in model.turns[-1].text
    assert "Sirius" in model.turns[-1].text
