"""Personas, and switching between identities."""

import json
import os
from pathlib import Path

import pytest
from support.scripted import call, do, identity, journals, write_file

from diploid_kernel.errors import ChatBusy, SettingsError, UsageError
from diploid_kernel.identity.persona import read_persona

SOUL = """\
# Name
Mason

# Mission
Build **rooms**.

# Persona
Terse.

## Context
See [the map](notes/map.md) and [a site](https://example.com/a.md).

## Rules of Engagement
- `^You are hungry` -> eat
  bread
- Be polite, always
* `a->b` → c

```
# Verb Mapping
- in a fence -> ignored
```

## Verb Mapping
1. **go north** –> `go n`

# Notes
- outside -> any list
"""
PATCH = "## Verb Mapping\n- look -> l\n## Lessons Learned\n- Doors stick.\n## Rules of Engagement\n- late -> rule\n"


def on_windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def in_powershell(text):
    return text.replace("\n", "\r\n").encode("utf-16")


def files_in(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("save, spell", [(str.encode, str), (on_windows, str.lower), (in_powershell, str)])
def test_a_moo_soul_is_read_as_text_and_as_data(tmp_path, save, spell):
    soul = SOUL.replace("## Rules of Engagement", spell("## RULES OF Engagement")).replace("# Name", spell("# Name"))
    files = {"SOUL.md": soul, "SOUL.patch.md": PATCH, "notes/map.md": "North is a lake."}
    for name, text in (files | {"../baseline.md": "Stay calm.\n## Verb Mapping\n- wait -> z"}).items():
        write_file(tmp_path / "mason" / spell(name), save(text))
    persona = read_persona(tmp_path / "mason")
    assert persona.name == "Mason"
    assert persona.rules == (("^You are hungry", "eat bread"), ("a", "b → c"), ("late", "rule"))
    assert persona.verbs == (("go north", "go n"), ("wait", "z"), ("look", "l"))
    assert "See North is a lake. and [a site](https://example.com/a.md)." in persona.text
    assert "Stay calm." in persona.text and "Doors stick." in persona.text
    assert "\r" not in persona.text and "\ufeff" not in persona.text


def test_a_linked_file_is_read_once_and_all_of_them_within_a_limit(workplace):
    write_file(workplace / "SOUL.md", "## Context\n[self](SOUL.md) [a](a.md) [b](b.md)\n" * 2000)
    write_file(workplace / "a.md", "plum " * 300_000)
    text = read_persona(workplace).text
    assert (text.count("plum"), text.count("## Context")) == (300_000, 2000)
    write_file(workplace / "b.md", "pear " * 300_000)
    with pytest.raises(SettingsError, match="links to are over 2 MB"):
        read_persona(workplace)


def test_a_diploid_agent_folder_works_where_it_is_and_is_never_written(agent, scripted, workplace, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "canary-1234567")
    fleet = workplace / "personas"
    files = {"ada/SOUL.md": "Dry wit. canary-1234567", "ada/AGENTS.md": "Cite sources.", "ada/MEMORY.md": "Likes tea."}
    for name, text in (files | {"shared/AGENTS.md": "House style.", "bob/SOUL.md": "Bob's own."}).items():
        write_file(fleet / name, text)
    before = files_in(fleet)
    agent.command("/identity create ada personas/ada")
    agent.command("/identity ada")
    agent.ask(do(call("memory_retain", text="a fact")))
    assert all(words in scripted.context for words in ("Dry wit.", "Cite sources.", "Likes tea.", "House style."))
    assert "canary" not in scripted.context and "Bob" not in scripted.context
    assert files_in(fleet) == before

    (fleet / "ada").rename(fleet / "gone")
    with pytest.raises(SettingsError, match="which is gone.*identity.json"):
        agent.ask("hi")


def test_an_edit_shows_on_the_next_turn_and_only_then(agent, scripted):
    soul = write_file(identity() / "SOUL.md", "Speak French.")
    agent.ask("one")
    agent.ask("two")
    assert scripted.context == ""
    stamp = soul.stat()
    soul.write_text("Speak German.")
    os.utime(soul, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    agent.ask("three")
    assert "replaces the earlier identity" in scripted.context and "Speak German." in scripted.context
    soul.unlink()
    agent.ask("four")
    assert "The earlier identity no longer applies" in scripted.context
    assert scripted.methods.count("session/new") == 1


def test_the_persona_is_the_system_prompt_where_that_is_offered(new_agent, scripted):
    agent = new_agent("--offer=resume,systemPrompt")
    soul = write_file(identity() / "SOUL.md", "Speak French.")
    expected = {"mode": "append", "content": [{"type": "text", "text": "Speak French."}]}
    for method in ("session/new", "session/resume"):
        agent.ask("hi")
        assert scripted.received(method)[0]["systemPrompt"] == expected and "French" not in scripted.context
        agent.command("/restart")
    for language in ("German", "French"):  # an agent may keep its first system prompt, and it keeps the dialogue
        soul.write_text(f"Speak {language}.")
        agent.ask("hi")
        assert language in scripted.context
        agent.command("/restart")


def test_no_system_prompt_goes_to_an_agent_that_does_not_offer_one(agent, scripted):
    write_file(identity() / "SOUL.md", "Speak French.")
    agent.ask("hi")
    assert "systemPrompt" not in scripted.received("session/new")[0] and "French" in scripted.context


def test_a_persona_that_cannot_be_read_stops_the_prompt(agent, scripted):
    write_file(identity() / "SOUL.md", "Café".encode("cp1252"))
    with pytest.raises(SettingsError, match="SOUL.md is not UTF-8"):
        agent.ask("hi")
    assert not scripted.prompts and "not UTF-8" in agent.command("/doctor")


def test_a_switch_carries_over_the_model_and_nothing_that_was_said_or_known(agent, scripted):
    write_file(identity() / "SOUL.md", "plum soul")
    write_file(identity() / "skills/own/SKILL.md", "plum skill")
    agent.command("/model large")
    agent.command("/promote plum fact")
    agent.ask("plum dialogue")
    agent.command("/identity create Ada")
    agent.command("/identity Ada")
    since = len(scripted.messages)
    searches = call("memory_recall", query="fact"), call("history_search", query="dialogue")
    assert "large" in (reply := agent.ask(do(*searches, ("selection",))).text)
    assert "plum" not in reply + json.dumps(scripted.messages[since:]) and "Your name is Ada" in scripted.context
    assert "session/resume" not in scripted.methods and len(agent.memory) == 0 and len(journals()) == 2
    assert "●  Ada" in agent.command("/identity")

    agent.command("/identity switch default")
    agent.ask("back")
    assert scripted.received("session/resume")[0]["sessionId"] == scripted.received("session/prompt")[0]["sessionId"]
    assert "Ada" not in scripted.context and "plum fact" in scripted.context


def test_a_changed_setting_switches_too(agent, scripted, monkeypatch):
    agent.ask("plum")
    write_file(identity("Copied By Hand") / "SOUL.md", "pear soul")
    monkeypatch.setenv("DIPLOID_IDENTITY", "Copied By Hand")
    agent.ask("hi")
    first, second = (each["sessionId"] for each in scripted.received("session/prompt"))
    assert first != second and "plum" not in scripted.context and "pear soul" in scripted.context
    assert agent.command("/identity").count("Copied By Hand  ") == 1


def test_a_switch_that_fails_changes_nothing(agent, new_agent):
    new_agent(chat="test", identity="ada").ask("hi")
    agent.ask("hi")
    with pytest.raises(ChatBusy):
        agent.command("/identity ada")
    for line, message in {
        "adda": "Did you mean ada",
        "create shared": "all identities read",
        "create bob nowhere": "holds no SOUL.md",
        "create": "Use /identity",
    }.items():
        with pytest.raises(UsageError, match=message):
            agent.command(f"/identity {line}")
    assert "●  default" in agent.command("/identity")


def test_run_all_switches_again_and_writes_memory_once(new_book, scripted):
    def stored():
        return {path: content for path, (content, _) in files_in(Path(os.environ["DIPLOID_HOME"])).items()}

    book = new_book(
        model="%agent /model large",
        first=f"%agent {do(('say', 'plum'), call('memory_retain', text='by the agent'))}",
        create="%agent /identity create ada",
        switch="%agent /identity ada",
        remember="%agent /remember by the user",
        promote="%agent /promote always",
        skill="%agent /skill create tidy Sort the imports.",
        second=f"%agent {do(('unique',))}",
    ).run_all()
    files, messages = stored(), len(scripted.messages)
    book.run_all()
    assert "replayed" in book.shown("first") and "replayed" in book.shown("second")
    assert "not run again" in book.shown("remember") and stored() == files and len(scripted.messages) == messages

    assert "answered as another identity" in book.run("first").markdown
    assert "plum" not in scripted.context
