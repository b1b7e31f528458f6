"""The mesh bridge against diploid-mesh and mesh-peer-registry."""

import shlex

import httpx
import pytest
import real_mesh
from support.peers import start
from support.scripted import Scripted, eventually

from diploid_kernel import DiploidError

pytestmark = [pytest.mark.interop, pytest.mark.timeout(600)]


@pytest.fixture(autouse=True)
def sandbox():
    """In place of the agents' one: none of them runs here."""


@pytest.fixture(scope="module")
def programs():
    return real_mesh.programs()


@pytest.fixture
def registry(programs, tmp_path):
    with real_mesh.registry(programs, tmp_path / "registry") as url:
        yield url


def test_a_message_goes_each_way_between_peers_that_met_in_the_registry(agent, scripted, programs, registry, tmp_path):
    dip, theirs = real_mesh.DiploidAgent(programs, tmp_path / "dip", registry), Scripted(tmp_path / "theirs.jsonl")
    with dip.running(shlex.split(theirs.command())):
        start(agent, "mesh", port=0, registry=registry, description="Zoë's notebook")
        agent.command("/bridge mesh join")
        assert '"notebook"' in dip.tool("mesh_join")
        assert "dip: pinned" in agent.command("/bridge mesh sync")

        assert "Delivered" in dip.tool("mesh_send", agent="notebook", message="How many rows, Zoë?")
        eventually(lambda: "You said: [dip] How many rows, Zoë?" in "".join(theirs.prompts), 90)
        assert scripted.prompts == ["[dip] How many rows, Zoë?"]

        assert "Delivered" in agent.command("/bridge mesh send dip Is März complete?")
        eventually(lambda: "Is März complete?" in "".join(theirs.prompts), 90)

        id = dip.tool("mesh_send", agent="notebook", message="Bye.", reply="end").split()[1]
        assert "Delivery failed" in dip.tool("mesh_send", agent="notebook", message="More.", ref=id)
        assert f"THREAD_CLOSED: {id}" in agent.command("/bridge mesh")


def test_the_registry_cannot_change_a_pinned_key(new_agent, registry):
    ours, first, second = (new_agent(identity=name) for name in ("ours", "first", "second"))
    for agent, name in (ours, "ours"), (first, "peer"), (second, "peer"):
        start(agent, "mesh", port=0, registry=registry, name=name)
    first.command("/bridge mesh join")
    assert "lists us" in first.command("/bridge mesh health")
    assert "pinned" in ours.command("/bridge mesh sync peer")
    with pytest.raises(DiploidError, match="has peer with another key"):
        second.command("/bridge mesh join")

    first.command("/bridge mesh leave")
    assert httpx.get(f"{registry}/peers", trust_env=False).json()["peers"] == []
    second.command("/bridge mesh join")
    assert "left out. The vault has another key for peer" in ours.command("/bridge mesh sync")
