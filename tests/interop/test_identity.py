"""The persona reaches every agent's model: in its system prompt where the agent takes one."""

import pytest
from support.model import call
from support.scripted import identity, write_file

from diploid_kernel import Agent

pytestmark = pytest.mark.interop


def test_a_persona_its_edit_and_a_recalled_memory_reach_the_model(engine, model):
    soul = write_file(identity() / "SOUL.md", "You are Heron.")
    with Agent(engine=engine) as agent:
        agent.memory.retain("The port is 5433", ["infra"])
        reply = agent.ask(call(("memory_recall", {"query": "port", "tags": ["infra"]})))
        assert "5433" in reply.text and not any("5433" in each.output for each in reply.tool_calls)
        role = "system" if engine in ("claude", "codex") else "user"
        assert "You are Heron." in model.turns[-1].text_of(role) and model.turns[-1].text.count("Heron") == 1

        agent.command("/restart")
        agent.ask("Hello again")
        assert "You are Heron." in model.turns[-1].text_of(role)
        soul.write_text("You are Wren.")
        agent.ask("And now?")
        assert "You are Wren." in model.turns[-1].text
        assert "5433" not in agent.command("/summarize --compact")  # the mock tries the tool again, and finds none
        agent.ask("Go on")
        assert "You are Wren." in model.turns[-1].text_of(role) and "Heron" not in model.turns[-1].text
