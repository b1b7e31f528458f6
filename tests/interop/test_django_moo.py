"""The MOO bridge against a real django-moo server. Only the model is scripted."""

import pytest
from moo_server import running
from support.scripted import eventually
from support.world import answer, set_up

from diploid_kernel.errors import BridgeError

pytestmark = [pytest.mark.interop, pytest.mark.timeout(900)]

SOUL = """
## Rules of Engagement
- `Laboratory$` -> say a reflex got here

## Verb Mapping
- make_lamp -> @create "brass lamp" from "$thing"
"""


@pytest.fixture(scope="module")
def server():
    with running() as server:
        yield server


@pytest.fixture(autouse=True)
def sandbox(server, monkeypatch):
    """In place of the agents' one: no real agent runs here."""
    monkeypatch.setenv("MOO_PASSWORD", server.password)


def shows(agent, text):
    return eventually(lambda: text in (board := str(agent.command("/bridge moo"))) and board, 120)


def test_it_listens_on_loopback_alone(server):
    assert server.addresses() == {"127.0.0.1"}


def test_a_reflex_and_the_models_commands_reach_the_world(server, new_agent, scripted, tmp_path):
    set_up(server, SOUL, user="wizard", calls_per_day=1)
    agent = new_agent(*answer(tmp_path / "replies.json", "COMMAND: make_lamp\nCOMMAND: say héllo; say twice"))
    agent.command("/bridge start moo")
    board = shows(agent, "You: héllo;say twice")
    assert board.index("You: a reflex got here") < board.index("(brass lamp) in your inventory")
    assert "The Laboratory\n" in scripted.prompts[0] and "\x1b" not in scripted.prompts[0]

    agent.command("/bridge moo pause")
    server.crash()
    shows(agent, "Cannot reach")
    server.listen()
    shows(agent, "Connected again")
    agent.command("/bridge moo do inventory")
    eventually(lambda: "brass lamp" in shows(agent, "you> inventory").partition("you> inventory")[2])


def test_its_host_key_is_checked(server, new_agent):
    set_up(server, user="wizard", host_key="")
    with pytest.raises(BridgeError, match="not trusted yet") as refusal:
        new_agent().command("/bridge start moo")
    assert server.fingerprint in str(refusal.value)
