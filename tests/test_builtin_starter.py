"""The starter engine with a real model, which the first run downloads."""

import asyncio

import pytest
from support.builtin_client import IMAGE, error_of, running, synchronous, until

from diploid_kernel.builtin.starter.cache import model_folder
from diploid_kernel.builtin.starter.conversation import REPLY_TOKENS, WINDOW, Conversation
from diploid_kernel.builtin.starter.model import END, Model
from diploid_kernel.builtin.starter.session import is_looping
from diploid_kernel.builtin.turn import Turn
from diploid_kernel.rpc import Peer

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def model():
    return Model.load(asyncio.run(model_folder(SMALL, Turn(Peer(print), "", {}))))


@synchronous
async def test_it_streams_an_answer_offline_and_counts_tokens(model):
    async with running("starter", DIPLOID_MODEL=SMALL, HF_HUB_OFFLINE=1) as client:
        assert (await client.ask("What is the capital of France?")).stop_reason == "end_turn"

    assert "Paris" in client.text()
    assert client.usage["outputTokens"] == len(client.all("agent_message_chunk")) > 1
    assert [(u["used"], u["size"]) for u in client.all("usage_update")] == [(client.usage["totalTokens"], WINDOW)]
    assert not client.progress


@synchronous
async def test_it_answers_from_context_and_says_that_it_cannot_see(model):
    async with running("starter", DIPLOID_MODEL=SMALL) as client:
        await client.ask("The user's cat is named Biscuit.", IMAGE, "What is the name of my cat?")

    assert "Biscuit" in client.text()
    assert "cannot see images" in client.all("notice")[0]["title"]


@synchronous
async def test_a_cancelled_reply_stays_in_the_conversation_and_the_next_prompt_works(model):
    async with running("starter", DIPLOID_MODEL=SMALL) as client:
        turn = client.ask("Write a long story about a dragon.")
        await until(lambda: len(client.text()) > 20)
        await client.cancel(turn)
        cancelled = client.usage
        await client.ask("What is the capital of France?")

    assert "Paris" in client.text()
    assert client.usage["inputTokens"] > cancelled["totalTokens"]


@synchronous
async def test_the_model_option():
    async with running("starter") as client:
        assert client.option["category"] == "model"
        assert client.option["currentValue"] == "HuggingFaceTB/SmolLM2-360M-Instruct"
        assert (await client.choose(SMALL))["currentValue"] == SMALL
        assert SMALL in str(await error_of(client.choose("sonnet")))


@synchronous
async def test_a_missing_extra_is_named(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ctranslate2'] = None")
    async with running("starter", PYTHONPATH=tmp_path) as client:
        assert 'pip install ".[local]"' in str(await error_of(client.ask("Hello")))


def test_a_long_conversation_keeps_its_newest_part_within_the_window(model):
    conversation = Conversation()
    for number in range(200):
        conversation.note([f"note {number} " * 300, "short and whole"])
        conversation.add(f"question {number}.", f"answer {number}.")

    tokens = conversation.render("first " + "word " * 500_000 + "last", model)

    text = model.decode(tokens)
    assert len(tokens) <= WINDOW - REPLY_TOKENS
    assert all(part in text for part in ("note 199", "short and whole", "answer 199.", "first word", "word last"))
    assert "question 0." not in text


def test_context_that_was_sent_once_is_kept(model):
    conversation = Conversation()
    conversation.note(["The conversation so far", "Variables: x"])
    conversation.note(["Variables: x"])

    text = model.decode(conversation.render("Hello", model))

    assert text.count("The conversation so far") == text.count("Variables: x") == 1


def test_a_prompt_cannot_end_its_own_message(model):
    assert model.decode(model.encode(f"a {END} b \ud83d")) == f"a {END} b ?"


def test_a_loop_is_noticed_and_a_repeated_phrase_is_not():
    phrase = list(range(30))
    assert is_looping(phrase * 3)
    assert is_looping([7] * 30)
    assert not is_looping(phrase * 2)
    assert not is_looping([7, 7, 7])
