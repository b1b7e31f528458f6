"""No recipe makes its agent ask, so these pass only if we start it in a mode that does."""

from pathlib import Path

import pytest
from support.model import say, shell

from diploid_kernel import Agent

pytestmark = pytest.mark.interop

PROOF = Path("proof.txt")
COMMAND = f"touch {PROOF}"


class Person:
    def __init__(self, allows: bool) -> None:
        self.allows = allows
        self.asked = []

    def __call__(self, request) -> bool:
        self.asked.append(request)
        return self.allows


def test_an_allowed_command_runs(engine):
    person = Person(allows=True)
    with Agent(engine=engine, approve=person) as agent:
        reply = agent.ask(shell(COMMAND))

    [request] = person.asked
    assert request.kind == "execute"
    assert COMMAND in f"{request.title}\n{request.detail}"
    assert PROOF.exists()
    assert [call.status for call in reply.tool_calls] == ["completed"]
    assert reply.text.startswith("Results:")


def test_a_denied_command_does_not_run(engine):
    person = Person(allows=False)
    with Agent(engine=engine, approve=person) as agent:
        agent.ask(shell(COMMAND))
        assert agent.ask(say("As you wish")).text == "As you wish"

    assert len(person.asked) == 1
    assert not PROOF.exists()


def test_with_nobody_to_ask_a_command_does_not_run(engine):
    with Agent(engine=engine) as agent:
        reply = agent.ask(shell(COMMAND))

    assert [call.status for call in reply.tool_calls] == ["denied"]
    assert not PROOF.exists()


@pytest.mark.parametrize("command", ["/restart", "/branch", "/new"])
def test_the_agent_still_asks_after(command, engine):
    person = Person(allows=False)
    with Agent(engine=engine, approve=person) as agent:
        agent.ask(say("Hello"))
        agent.command(command)
        agent.ask(shell(COMMAND))

    assert len(person.asked) == 1
    assert not PROOF.exists()
