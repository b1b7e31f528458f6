"""Rooms in a notebook: the command, the magic, and replay."""

import os
import shutil
from pathlib import Path

import pytest
from support.scripted import do, python, replies, write_settings

from diploid_kernel.errors import UsageError

SET_UP = """%agent /room new review
%agent /room seat review analyst --engine writer Be exact.
%agent /room seat review reviewer --engine critic
%agent /room rule review approval --by reviewer --sender analyst"""


@pytest.fixture
def engines(scripted, tmp_path):
    writer = replies(
        tmp_path / "writer.json", Total=[("say", "Adding."), python("total = sum(sales)"), ("say", "Done <b>")]
    )
    critic = replies(tmp_path / "critic.json", Judge=[("say", "APPROVE. "), ("unique",)])
    commands = {"writer": scripted.command(*writer), "critic": scripted.command(*critic)}
    write_settings("engines:" + "".join(f"\n  {name}: {{command: {line}}}" for name, line in commands.items()))


def stored():
    return {path: path.read_bytes() for path in Path(os.environ["DIPLOID_HOME"]).glob("identities/**/*.jsonl")}


def test_a_room_cell_shows_its_speakers_and_replays(new_book, scripted, engines, monkeypatch):
    book = new_book(
        data="sales = [1, 2]", room=SET_UP, ask="%%agent --room review -o trace\nTotal of @sales?"
    ).run_all()
    shown = book.shown("ask")
    assert "**analyst**" in shown and "held for reviewer" in shown and "releases" in shown and "<b>" not in shown
    assert shown.index("Adding.") < shown.index("sum(sales)") < shown.index("Done") < shown.index("**reviewer**")
    asked, before = len(scripted.prompts), stored()

    book.run_all()
    assert "replayed" in book.shown("ask") and book.shown("ask").count("answer-") == 1
    assert book.kernel.value("total, list(trace.answers)") == "3 ['analyst']"
    assert len(scripted.prompts) == asked and stored() == before
    assert "| Room review | 1 | 0 | 1 |" in book.kernel.run("%agent /metrics").markdown

    book.cells["data"] = "sales = [1, 5]"
    book.run_all()
    assert "sales has changed" in book.shown("ask") and book.kernel.value("total") == "6"
    assert book.kernel.run("%agent /room review").markdown.count("Total of") == 1  # the old round is on another branch

    book.cells["room"] = SET_UP.replace("Be exact.", "Be brief.")
    assert "options have changed" in book.run_all().shown("ask")

    settings = Path(os.environ["DIPLOID_HOME"], "diploid.yaml")
    monkeypatch.setenv("DIPLOID_HOME", "colleague")
    shutil.copy(settings, write_settings(""))
    asked = len(scripted.prompts)
    assert "replayed" in book.run_all().shown("ask") and len(scripted.prompts) == asked
    book.kernel.run("%%agent --room review --to reviewer\nWhat was said?")
    assert "Total of @sales?" in scripted.context and "Done <b>" in scripted.context


def test_python_and_the_magic_share_a_room_and_the_user_approves_by_a_click(new_book):
    code = """from diploid_kernel import Room
from diploid_kernel.rooms import Approval
calls, end = [], ""
def shout(act):
    calls.append(act.text)
    return act.text.upper() + end
room = Room("desk", [Approval(by="user")])
room.seat("echo", shout)"""
    book = new_book(room=code, ask="room.ask('hello')").restart()
    book.run("load", "room")
    run = book.runs["ask"] = book.kernel.start(book.cells["ask"], cell="ask").click("Allow").wait()
    assert run.markdown.count("HELLO") == 1 and "**user**" in run.markdown and "approves" in run.markdown
    book.save().run_all()
    assert "replayed" in book.shown("ask") and book.kernel.value("calls, room.trace.answers") == "[] {'echo': 'HELLO'}"
    held = book.kernel.run("%%agent --room desk -o trace\nmore", stdin=False)
    assert "held for user" in held.markdown
    number = book.kernel.value("trace.held[0].number")
    assert "turns down" in book.kernel.run(f"%%agent --room desk\n/reject {number} too loud").markdown
    book.kernel.run("end = '!'")
    assert "end has changed" in book.run("ask", stdin=False).markdown


def test_an_interrupt_stops_every_seat_and_the_room_goes_on(kernel, scripted):
    kernel.run("%agent /room new pair a b")
    run = kernel.start('%%agent --room pair\ndo [["say", "Slowly"], ["sleep", 100]]')
    run.until(lambda: run.markdown.count("Slowly") == 2)
    kernel.manager.interrupt_kernel()
    assert run.wait().markdown.count("it was stopped") == 2 and scripted.methods.count("session/cancel") == 2
    assert kernel.run("%%agent --room pair --to b\nStill there?").markdown.count("You said: Still there?") == 1


def test_the_command_sets_up_speaks_and_explains(new_agent):
    with new_agent(chat="mine") as agent:
        agent.command("/room new panel a b")
        agent.command("/room seat panel ana --person --role boss")
        agent.command("/room limit panel --turns 1")
        assert "limit of 1 turn" in agent.command("/room ask panel hello")
        for line, words in {
            "/room pannel": "Did you mean panel",
            "/room sit panel x": "cannot sit",
            "/room seat panel x --engin y": "Did you mean engine",
            "/room rule panel vote": "needs --by",
            "/room rule panel vote --by a --quorum none": "whole number",
            "/room approve panel it": "needs the number",
            "/room fork panel other 99": "no 99",
        }.items():
            with pytest.raises(UsageError, match=words):
                agent.command(line)
    agent = new_agent(chat="mine")
    assert "You said: again" in agent.command("/room ask panel --to b again")
    agent.command("/room fork panel other 5")
    assert "again" not in agent.command("/room other") and "other" in agent.command("/room")


def test_seats_follow_the_chats_later_settings_and_keep_their_own_engines_model(agent, scripted):
    agent.command("/config approve all")
    agent.command("/room new desk helper")
    assert "42" in agent.command("/room ask desk " + do(python("6 * 7")))
    agent.command("/config approve none")
    assert "42" not in agent.command("/room ask desk " + do(python("6 * 7")))
    agent.command("/model large")
    agent.command(f'/room seat desk other --engine "{scripted.command("--name", "other")}"')
    assert "large" in agent.command("/room ask desk --to helper " + do(("selection",)))
    assert "large" not in agent.command("/room ask desk --to other " + do(("selection",)))


def test_run_all_gives_a_trace_and_a_fork_what_they_first_had(new_book):
    book = new_book(
        room="from diploid_kernel import Room\nroom = Room('desk')\nroom.seat('echo', lambda act: act.text.upper())",
        first="room.ask('one')",
        fork="then = room.trace.answers['echo']\nfork = room.fork('other')",
        in_fork="fork.ask('aside')",
        second="room.ask('two')",
    )
    replies = "then, [act.text for act in fork.trace if act.kind == 'reply']"
    assert book.run_all().kernel.value(replies) == "ONE ['ONE', 'ASIDE']"
    before = stored()
    assert book.run_all().kernel.value(replies) == "ONE ['ONE', 'ASIDE']"
    assert "replayed" in book.shown("in_fork") and stored() == before
    book.cells["first"] = "room.ask('uno')"
    assert book.run_all().kernel.value(replies) == "UNO ['UNO', 'ASIDE']" and "replayed" not in book.shown("in_fork")


def test_a_seat_whose_code_asks_its_own_room_is_refused_and_does_not_wait_for_ever(kernel):
    kernel.run("%agent /config approve all")
    kernel.run("%agent /room new desk helper")
    by_python, by_command = "Room('desk').ask('inner')", "%agent /room ask desk inner"
    kernel.run("from diploid_kernel import Room")
    for start, code in (("%agent /room ask desk ", by_python), ("%%agent --room desk\n", by_command)):
        assert "cannot be asked" in kernel.run(start + do(python(code))).markdown
