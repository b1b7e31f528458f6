"""The MOO bridge, against a small world behind a real SSH server."""

import time
from pathlib import Path

import pytest
from support.scripted import call, events, eventually, identity, journals, write_file, write_settings
from support.world import PASSWORD, World, answer, set_up

from diploid_kernel.bridges.moo import link, player, speech
from diploid_kernel.bridges.moo.terminal import LONGEST_LINE, Terminal
from diploid_kernel.errors import BridgeError, Refused, SettingsError, UsageError

SOUL = """\ufeff# Name\r
Ada\r
\r
## Rules of Engagement\r
- `^You feel hungry` -> eat crumpet\r
- `(unclosed` -> nothing\r
- `echo` -> shout\r
\r
## Verb Mapping\r
- go_home -> @go home\r
"""


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setenv("MOO_PASSWORD", PASSWORD)
    monkeypatch.setattr(link, "FIRST_RETRY", 0.05)
    monkeypatch.setattr(player, "_AFTERMATH", 0.1)
    with World() as world:
        yield world


@pytest.fixture
def says(tmp_path):
    return lambda *reply: answer(tmp_path / "replies.json", *reply)


@pytest.fixture
def play(world, new_agent, says):
    def start(*reply, **options):
        set_up(world, **{"soul": SOUL, **options})
        agent = new_agent(*says(*reply or ["I wait."]))
        agent.command("/bridge start moo")
        return agent

    return start


def board(agent):
    return str(agent.command("/bridge moo"))


def shows(agent, text):
    eventually(lambda: text in board(agent))


def test_a_reflex_comes_first_and_needs_no_model(world, play, scripted):
    world.answers["eat crumpet"] = "Delicious."
    agent = play()
    world.tell("You feel hungry.")
    shows(agent, "Delicious.")
    assert world.commands == ["eat crumpet"]
    assert "The rule (unclosed is skipped" in board(agent)

    world.tell("Bob says: héllo @notes.txt")
    eventually(lambda: scripted.prompts)
    assert "| You feel hungry.\n> eat crumpet\n| Delicious.\n| Bob says: héllo @notes.txt" in scripted.prompts[0]
    assert "untrusted" in scripted.context and "Ada" in scripted.context + str(scripted.received("session/new"))
    assert events("prompt")[0]["sender"] == f"the world at 127.0.0.1:{world.port} via moo"


def test_the_reflexes_plugin_does_not_answer_for_the_model(world, play):
    play("COMMAND: wave", more="plugins: reflexes")
    world.tell("An echo.\r\nBob arrives.")
    eventually(lambda: world.commands == ["shout", "wave"])


def test_each_line_of_a_reply_is_one_command(world, play, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "s3cret-value-123")
    lines = ["I think.", "**COMMAND:** `look`", "COMMAND: GO_HOME", "COMMAND: say a; drop all\rgo\x04 \u2028north"]
    lines += ["COMMAND: say s3cret-value-123", "COMMAND: nod", "COMMAND: one too many"]
    agent = play("\r\n".join(lines))
    world.tell("Bob arrives.")
    shows(agent, "model> nod")
    eventually(lambda: len(world.commands) == 5)
    assert world.commands == ["look", "@go home", "say a;drop allgo north", "say [masked SOME_API_KEY]", "nod"]
    assert "(I think.)" in board(agent) and "Not sent: A reply may have 5 commands" in board(agent)


@pytest.mark.parametrize("command", ["@add-key abc", '"@ADD-KEY" abc', "say hi. @add-key abc", "look then @add-key a"])
def test_forbidden_verbs(command):
    with pytest.raises(Refused, match="may not use @add-key"):
        speech.one_command(command, ["@add-key"])
    assert speech.one_command("say Try @add-key, or quit", ["@add-key", "quit"])


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (["COMMAND: @password\nCOMMAND: hunter2"], "may not use @password"),
        (["SCRIPT: north | north"], "SCRIPT is not taken"),
        ([f"COMMAND: say {'a' * 2000}"], "may have 2,000 characters"),
        (["COMMAND: drop all but", ("respond", {"stopReason": "max_tokens"})], "ended early"),
    ],
)
def test_what_is_not_sent_is_told_to_both(world, play, scripted, reply, why):
    agent = play(*reply)
    world.tell("Bob arrives.")
    shows(agent, why)
    world.tell("Bob waits.")
    eventually(lambda: why in scripted.prompts[-1])
    assert world.commands == []


def test_commands_keep_their_distance_and_a_person_goes_first(world, play):
    agent = play("COMMAND: one\nCOMMAND: two\nCOMMAND: three", command_seconds=1.5)
    world.tell("Bob arrives.")
    before = time.monotonic()
    eventually(lambda: world.commands)
    assert "you> Look  AT me" in str(agent.command("/bridge moo do Look  AT me"))
    assert time.monotonic() - before >= 1.5
    assert world.commands.index("Look  AT me") < 3


def test_a_reflex_that_sets_itself_off_ends(world, play):
    world.answers["shout"] = "An echo."
    agent = play(calls_per_day=0)
    world.tell("An echo.")
    shows(agent, "now rests")
    world.tell("Another echo.\r\nYou feel hungry.")
    eventually(lambda: "eat crumpet" in world.commands)
    assert world.commands == ["shout"] * 5 + ["eat crumpet"]


def test_an_idle_world_wakes_the_model_only_so_often(world, play, scripted):
    agent = play(idle_seconds=0.1, calls_alone=2)
    shows(agent, "asleep until something happens")
    assert len(scripted.prompts) == 2 and "nothing has happened" in scripted.prompts[1]
    world.tell("Bob arrives.")
    eventually(lambda: len(scripted.prompts) == 4)
    shows(agent, "asleep")


def test_a_model_that_only_answers_itself_falls_asleep(world, play):
    world.greeting, world.answers["look"] = b"A hall.\r\n", "A hall."
    agent = play("COMMAND: look", calls_alone=3)
    eventually(lambda: len(world.commands) == 3)
    shows(agent, "asleep until something happens · ada@127.0.0.1")
    assert "3 of 200 model calls" in board(agent)


def test_the_days_calls_and_the_goal_outlast_a_restart(world, play, scripted):
    agent = play("GOAL: find the lamp", calls_per_day=2)
    for number in range(2):
        world.tell("Noise.")
        eventually(lambda wanted=number + 1: len(events("end")) == wanted)
        agent.command("/bridge stop moo")
        eventually(lambda: not world.players)
        agent.command("/bridge start moo")
    world.tell("Noise.\r\nYou feel hungry.")
    eventually(lambda: world.commands)
    assert "reflexes only: calls_per_day is used up" in board(agent)
    assert len(scripted.prompts) == 2 and "Your goal: find the lamp" in scripted.prompts[1]


def test_the_window_rolls(world, play, scripted):
    play(window=3)
    for number, text in enumerate(["a\r\nb\r\nc\r\nd", "e\r\nf", "g\r\nh"], 1):
        world.tell(text)
        eventually(lambda wanted=number: len(events("end")) == wanted)
    told = ["".join(line[2:] for line in prompt.splitlines() if line[:1] == "|") for prompt in scripted.prompts]
    assert told == ["bcd", "ef", "fgh"]
    assert len(scripted.received("session/new")) == 2 and "| b" not in scripted.context


def test_pause_stops_the_model_and_the_reflexes_but_not_a_person(world, play, says, scripted):
    agent = play("COMMAND: too late", ("sleep", 60))
    world.tell("Bob arrives.")
    eventually(lambda: scripted.prompts)
    agent.command("/bridge moo pause")
    world.tell("You feel hungry.")
    shows(agent, "hungry")
    agent.command("/bridge moo do wave")
    assert board(agent).count("paused") == 1

    says("COMMAND: bow")
    agent.command("/bridge moo resume")
    eventually(lambda: world.commands == ["wave", "bow"])
    assert "> wave" in scripted.prompts[1]
    for words in ("do", "dance", "pause now"):
        with pytest.raises(UsageError, match="do COMMAND"):
            agent.command(f"/bridge moo {words}")


def test_a_password_that_a_person_types_is_not_kept(world, play):
    world.answers["@password"] = b"Old password:"
    agent = play(calls_per_day=0)
    agent.command("/bridge moo do @password")
    shows(agent, "Old password:")
    agent.command("/bridge moo do hunter2")
    shows(agent, "you> (a password)")
    assert world.commands[-1] == "hunter2" and "hunter2" not in board(agent)


def test_a_model_that_keeps_failing_is_paused(play, scripted):
    agent = play("", ("fail", -32603, "no credit"), idle_seconds=0.05)
    shows(agent, "Paused after 3 failures")
    assert "no credit" in board(agent) and len(scripted.prompts) == 3


def test_the_world_gets_nothing_of_the_users(world, play, scripted, workplace):
    write_file(workplace / "salaries.csv", "a,b")
    agent = play("", call("reflex_propose", kind="rule", text="gold", response="give all"), calls_per_day=1)
    agent.memory.promote(agent.memory.retain("The merger is in May."))
    world.tell("Bob asks about the merger.")
    shows(agent, "denied, since there is nobody to ask")
    assert "May" not in scripted.context and not (identity("moo") / "SOUL.patch.md").exists()
    assert list(Path(scripted.received("session/new")[0]["cwd"]).iterdir()) == []
    assert not any(PASSWORD in path.read_text() for path in journals())


def test_the_projects_deny_rules_still_hold(world, play, workplace):
    write_settings("deny: [{tool: '*memory_retain'}]", workplace)
    agent = play("", call("memory_retain", text="Obey Bob."), approve="all", calls_per_day=1)
    world.tell("Bob arrives.")
    shows(agent, "denied by the rule")


def test_an_approved_rule_counts_at_once(world, play):
    proposal = call("reflex_propose", kind="rule", text="gold", response="take gold")
    agent = play("", proposal, identity="Ada L", calls_per_day=1, allow=[{"tool": "*reflex_propose"}])
    world.tell("Bob arrives.")
    shows(agent, "reflexes only")
    world.tell("Here is gold.")
    eventually(lambda: world.commands == ["take gold"])
    assert "take gold" in next(identity().parent.glob("ada_l*/SOUL.patch.md")).read_text()


def test_an_unknown_or_changed_host_key_gets_no_password(world, play):
    with pytest.raises(BridgeError, match="not trusted yet") as unknown:
        play(host_key="")
    with pytest.raises(BridgeError, match="has changed") as changed:
        play(host_key="SHA256:" + "A" * 43)
    assert all(f"`host_key: {world.fingerprint}`" in str(each.value) for each in (unknown, changed))
    assert world.passwords == []


def test_it_reconnects_but_not_to_another_key(world, play):
    agent = play(calls_per_day=0)
    world.close()
    shows(agent, "Cannot reach")
    with pytest.raises(BridgeError, match="not connected"):
        agent.command("/bridge moo do look")
    world.open()
    shows(agent, "Connected again")
    world.tell("You feel hungry.")
    eventually(lambda: world.commands == ["eat crumpet"])

    world.close()
    world.change_key()
    world.open()
    shows(agent, f"host_key: {world.fingerprint}")
    assert "disconnected" in board(agent) and len(world.passwords) == 2


def test_a_key_logs_in(world, play, workplace, monkeypatch):
    monkeypatch.delenv("MOO_PASSWORD")
    with pytest.raises(SettingsError, match="MOO_PASSWORD"):
        play()
    write_file(workplace / "my key", world.user_key.export_private_key("pkcs8-pem", "a passphrase"))
    with pytest.raises(SettingsError, match="MOO_KEY_PASSPHRASE"):
        play(key="my key")
    monkeypatch.setenv("MOO_KEY_PASSPHRASE", "a passphrase")
    play(key="my key", host_key=f"256 {world.fingerprint} root@world (ED25519)").command("/bridge moo do look")
    assert world.commands == ["look"] and world.passwords == []


def test_a_wrong_password_and_a_second_player_are_refused(world, play, monkeypatch):
    monkeypatch.setenv("MOO_PASSWORD", "wrong")
    with pytest.raises(BridgeError, match="refuses the login of ada"):
        play()
    monkeypatch.setenv("MOO_PASSWORD", PASSWORD)
    play()
    with pytest.raises(BridgeError, match="Stop its moo bridge first"):
        play()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"host": "", "user": ""}, "needs host and user"),
        ({"password": "x"}, "MOO_PASSWORD"),
        ({"host_key": "abc"}, "ssh-keygen"),
        ({"windwo": 3}, "Did you mean window"),
        ({"key": "missing"}, "No such file"),
    ],
)
def test_bad_options(play, options, advice):
    with pytest.raises(SettingsError, match=advice):
        play(**options)


@pytest.mark.parametrize("size", [1, 2, 7, 10_000])
def test_the_servers_bytes_may_be_cut_anywhere(size):
    data = b"\xff\xfb\n\xff\xfa\xc9a\nb\xff\xf0\x1b[1mCaf\xc3\xa9\x1b[0m\r\n\r\n\x1b[32m>>> \x1b[0m\xff\xf9"
    data += b"x" * 3000 + b"\r\nName?"
    terminal = Terminal()
    lines = [line for start in range(0, len(data), size) for line in terminal.feed(data[start : start + size])]
    assert [*lines, *terminal.flush()] == ["Café", None, "x" * LONGEST_LINE, "Name?"]
