"""Replies as values of a type."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field
from support.scripted import do

from diploid_kernel.errors import OutputError, UsageError


class Score(BaseModel):
    value: int = Field(le=10)


@dataclass
class Point:
    x: float


class Row(TypedDict):
    name: str
    note: NotRequired[str]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (
            Score,
            'A draft:\n```json\n{"value": 1}\n```\nFinal:\n```json\n{"value": 7}\n```\nDone.',
            Score(value=7),
        ),
        (list[Point], '```python\nx = [1]\n```\nHere they are: [{"x": 1.5}]', [Point(1.5)]),
        (dict[str, list[Row]] | None, '{\n"a": [\n{"name": "n"}\n]}', {"a": [{"name": "n"}]}),
        (Literal["spam", "ham"], "ham\n", "ham"),
        (int, "42", 42),
        (bool, "```\nfalse\n```", False),
        (str, "plain words", "plain words"),
    ],
)
def test_values(agent, scripted, kind, text, value):
    assert agent.ask(do(("say", text)), output=kind).value == value
    assert "JSON Schema" in scripted.context and len(scripted.prompts) == 1


def test_an_invalid_reply_goes_back_with_the_error(agent, scripted):
    reply = agent.ask(do(("attempts", '{"value": 11}', "no idea", '{"value": 10}')), output=Score)
    assert (reply.value, reply.text) == (Score(value=10), '{"value": 10}')
    assert "less than or equal to 10" in scripted.prompts[1]


def test_after_two_retries_it_raises_with_the_text(agent, scripted):
    with pytest.raises(OutputError, match="does not fit") as failure:
        agent.ask(do(("attempts", "one", "two", '[\n[1, 2],\n[3, "cut of', "4")), output=list[int])
    assert failure.value.text == '[\n[1, 2],\n[3, "cut of' and len(scripted.prompts) == 3


@pytest.mark.parametrize("text", ["", "Say:\n```json\n[1]\n```\nSo:\n```json\n[2, 3"])
def test_an_example_or_nothing_never_passes_for_the_value(agent, text):
    assert agent.ask(do(("attempts", text, "Corrected: ```json\n[2]\n```")), output=list[int] | str).value == [2]


def test_a_reply_that_was_cut_off_is_no_value(agent):
    with pytest.raises(OutputError, match="max_tokens"):
        agent.ask(do(("say", "12"), ("respond", {"stopReason": "max_tokens"})), output=int)


def test_a_type_that_json_cannot_hold_sends_nothing(agent, scripted):
    with pytest.raises(UsageError, match="cannot be read as"):
        agent.ask("hi", output=type("Opaque", (), {}))
    assert scripted.prompts == []
