"""Each real agent, reached through python-telegram-bot and a stand-in for the Bot API."""

import os
from pathlib import Path

import pytest
from support.bot_api import TOKEN, BotApi, settings
from support.model import say, shell
from support.scripted import write_settings

from diploid_kernel import Agent

pytestmark = pytest.mark.interop


def test_a_phone_gets_an_answer_and_approves_a_command(engine):
    os.environ["TELEGRAM_BOT_TOKEN"] = TOKEN  # the sandbox puts the environment back
    with BotApi() as phone:
        write_settings(settings(phone))
        with Agent(engine=engine) as agent:
            agent.command("/bridge start telegram")
            phone.write(say("The loss is falling"))
            phone.sees("The loss is falling")

            phone.write(shell("touch proof.txt"))
            question = phone.question()
            assert "touch proof.txt" in question["text"]
            assert not Path("proof.txt").exists()
            phone.click(question, "Allow")
            phone.sees("Results:")

    assert Path("proof.txt").exists()
    assert not phone.refused
