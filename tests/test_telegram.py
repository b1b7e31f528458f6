"""The real client library against a stand-in for the Bot API."""

import base64
import json
import logging
import os
import struct
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
from support.bot_api import COLLEAGUE, GROUP, STRANGER, TOKEN, BotApi, Refusal, buttons, settings, styled
from support.scripted import call, do, events, eventually, identity, python, shell_call, write_settings

from diploid_kernel.errors import BridgeError, SettingsError
from diploid_kernel.loop import on_loop
from diploid_kernel.notebook import questions

SECRET = TOKEN.partition(":")[2]


def png(width=40, height=30):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def picture(content):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(content).decode()}
    return ("update", {"sessionUpdate": "agent_message_chunk", "content": image})


def hub_of(agent):
    return agent._chat.hub


def board(agent):
    return "\n".join(hub_of(agent).bridges["telegram"].notes)


@pytest.fixture
def phone(monkeypatch):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    with BotApi() as api:
        yield api


@pytest.fixture
def start(phone, new_agent):
    def started(**options):
        write_settings(settings(phone, **options))
        agent = new_agent(chat="test")
        agent.command("/bridge start telegram")
        return agent

    return started


@pytest.fixture
def bot(start):
    return start()


def test_a_message_gets_an_answer_that_quotes_it(bot, phone, scripted):
    update = phone.write("how is @loss? {x} $5")
    answer = phone.sees("You said: how is @loss? {x} $5")

    assert answer["quotes"] == update["message"]["message_id"]
    assert not answer["is_silent"]
    assert "untrusted" in scripted.context and "is running" not in scripted.context
    assert [event["sender"] for event in events("prompt")] == ["User101 (101) via telegram"]


def test_only_listed_users_in_listed_places_are_heard(bot, phone, scripted):
    phone.write("stranger", user=STRANGER)
    phone.write("stranger in our group", user=STRANGER, chat=GROUP)
    phone.write("in another group", chat=-5)
    phone.write("/status@other_bot", chat=GROUP)
    phone.write("in our group", user=COLLEAGUE, chat=GROUP)
    phone.sees("You said: in our group", GROUP)

    assert scripted.prompts == ["in our group"]
    assert len(phone.messages) == 1
    assert "Ignored user 666:" in board(bot)
    assert "Ignored user 101 in group -5:" in board(bot)


def test_with_no_users_it_shows_the_number_to_list(start, phone):
    agent = start(users=None)
    phone.write("hello")
    eventually(lambda: "Ignored user 101" in board(agent))
    assert not phone.messages


def test_a_reply_streams_into_one_message(start, phone):
    start(pause=600)
    phone.write(do(("say", "The loss is falling nicely. "), ("wait_for", "go"), ("say", "It is **0.3** now.")))
    first = phone.sees("falling")
    Path("go").touch()
    last = phone.sees("now.")

    assert last["message_id"] == first["message_id"]
    assert styled(last) == [("bold", "0.3")]


def test_a_pause_starts_a_new_message_but_not_within_a_sentence(start, phone):
    start(pause=0.05)
    steps = ("say", "I will have a look at the"), ("wait_for", "a"), ("sleep", 0.1), ("say", " log.\n")
    phone.write(do(*steps, ("wait_for", "b"), ("sleep", 0.1), ("say", "All is well.")))
    for words, cue in ("a look", "a"), ("log.", "b"):
        phone.sees(words)
        Path(cue).touch()
    phone.sees("All is well.")
    assert phone.texts() == ["I will have a look at the log.", "All is well."]


def test_a_long_reply_is_split_and_stays_text(bot, phone):
    line = "😀 <b>x</b> [here](https://example.org/?q=1) a_b\n"
    phone.write(do(("say", "```\n"), ("repeat", line, 300), ("say", "```\nThe end")))
    phone.sees("The end")

    shown = phone.shown()
    assert len(shown) == 4
    assert "\n".join(phone.texts()) == line * 300 + "The end"
    assert all(styled(message)[0][0] == "pre" and not message["has_preview"] for message in shown)
    assert not phone.refused


def test_secrets_are_masked(bot, phone):
    phone.write(do(("say", TOKEN), ("say", ' password = "hunter2', 'hunter2" done')))
    assert phone.sees("done")["text"] == '[masked TELEGRAM_BOT_TOKEN] password = "[masked]" done'


def test_pictures_go_as_photos_or_else_as_files(bot, phone):
    phone.write(do(("say", "Before"), picture(png()), picture(png(9000, 100)), ("say", "After")))
    phone.sees("After")
    before, photo, file, _ = phone.shown()
    assert (before["text"], photo["photo_bytes"], file["document_bytes"]) == ("Before", png(), png(9000, 100))


def test_a_photo_reaches_the_agent(bot, phone, scripted):
    sizes = [phone.upload(b"small", width=9, height=9), phone.upload(b"large", width=900, height=900)]
    phone.write(photo=sizes, caption="what is this?")
    phone.sees("You said: what is this?")
    (image,) = (block for block in scripted.received("session/prompt")[0]["prompt"] if block["type"] == "image")
    assert base64.b64decode(image["data"]) == b"large"


def test_what_cannot_be_read_is_answered_so(bot, phone, scripted):
    phone.write(voice=phone.upload(b"ogg", duration=1))
    phone.write(document=phone.upload(png(), mime_type="image/png") | {"file_size": 6_000_000})
    phone.write(photo=[phone.upload(b"", width=1, height=1)])
    for words in "Only text and pictures", "may have 5 MB", "could not be fetched":
        phone.sees(words)
    assert not scripted.prompts


def test_an_update_that_the_library_cannot_parse_holds_up_no_other(bot, phone):
    phone.write(user=STRANGER, dice={"of a new kind": True})
    phone.write("hello")
    phone.sees("You said: hello")
    assert "is skipped" in board(bot)


def test_quoted_and_forwarded_text_is_a_quotation(bot, phone, scripted):
    phone.write(do(("say", "one\ntwo")))
    answer = phone.sees("two")
    phone.write("why?", reply_to=answer)
    phone.write("and?", reply_to=answer, quote={"text": "two", "position": 4})
    phone.write("/new", forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "x"})
    phone.sees("> /new")
    assert scripted.prompts[1:] == ["> one\n> two\n\nwhy?", "> two\n\nand?", "> /new"]


def test_commands_in_telegrams_spelling(bot, phone):
    phone.write("/status@Notebook_Bot")
    phone.sees("Chat: test")
    phone.write("/graceful_restart")
    phone.sees("Only `diploid serve` can restart itself")
    phone.write("/start")
    phone.sees("List the commands")
    assert {"graceful_restart", "stream_thoughts", "stop"} <= set(eventually(lambda: phone.menu))
    assert not phone.refused


def test_a_heartbeat_shows_until_stop_ends_the_turn(start, phone):
    start(heartbeat=0.2)
    phone.write(do(("say", "Starting"), ("wait_for", "never")))
    assert phone.sees("still working")["is_silent"]
    phone.write("/stop")
    phone.sees("Turn 1 has stopped")
    phone.sees("stopped · /continue goes on")
    eventually(lambda: not any("⏳" in text for text in phone.texts()))


def test_a_failure_is_told_once(bot, phone):
    phone.write(do(("fail", -32603, "out of credit")))
    phone.sees("out of credit")
    phone.write("next")
    phone.sees("You said: next")
    assert "".join(phone.texts()).count("out of credit") == 1


def test_only_a_listed_users_click_counts(bot, phone):
    phone.write(do(("permission", shell_call("touch a\u202eb"))), chat=GROUP)
    question = phone.question(GROUP)
    assert ("pre", "touch a\\u202eb") in styled(question)

    assert phone.click(question, "Allow", STRANGER) == "Only a listed user can answer."
    assert phone.click(question, "Deny", COLLEAGUE) == "Denied"
    phone.sees("[reject_once]", GROUP)
    assert not buttons(phone.sees("Denied by User102.", GROUP))
    assert phone.click(question, "Allow") == "That question is no longer open."


def test_the_first_answer_wins(bot, phone):
    phone.write(do(("permission", shell_call())))
    question = phone.question()
    (in_panel,) = questions.waiting.values()
    in_panel.answer("allow")

    assert phone.click(question, "Deny") == "That question is no longer open."
    phone.sees("[allow_once]")
    assert not buttons(phone.sees("Allowed."))


def test_all_of_a_long_command_is_above_the_buttons(bot, phone):
    command = "\n".join(f"    echo {number} 😀" for number in range(500))
    phone.write(do(("permission", shell_call(command))))
    question = phone.question()
    parts = [message for message in phone.shown() if message["text"].startswith("Allow?")]

    assert len(parts) > 1 and parts[-1] == question
    assert "\n".join(dict(styled(part))["pre"] for part in parts) == command
    assert phone.click(question, "Allow") == "Allowed"
    phone.sees("[allow_once]")


@pytest.mark.parametrize(
    ("command", "reason"),
    [("x" * 20_000, "too long"), ('password="$(touch hidden)"', "holds a secret")],
    ids=["a", "b"],
)
def test_what_cannot_be_shown_whole_cannot_be_allowed(bot, phone, command, reason):
    phone.write(do(("permission", shell_call(command))))
    phone.sees("[reject_once]")
    assert "Allow" not in buttons(phone.sees(reason))


def test_a_powerful_command_asks_first(bot, phone):
    phone.write("/bridge stop telegram")
    phone.click(phone.question(), "Deny")
    phone.sees("needs approval")
    phone.write("/bridge stop telegram")
    phone.click(phone.question(), "Allow")
    eventually(lambda: not hub_of(bot).bridges and not hub_of(bot).under_way)
    bot.command("/bridge start telegram")
    phone.write("back")
    phone.sees("You said: back")


def test_background_work_reports_to_the_phone_after_the_bridge_has_restarted(bot, phone):
    phone.write("/subagent " + do(("wait_for", str(Path("go").absolute())), ("say", "forty", "-two")))
    phone.sees("task-1")
    bot.command("/bridge stop telegram")
    bot.command("/bridge start telegram")
    Path("go").touch()
    assert phone.sees("forty-two")["text"].startswith("You said:")


def test_separate_chats_mirror_and_restart_notice(start, phone):
    hub, heard = hub_of(start(separate_chats=True)), []
    hub.on_heard = lambda *place: heard.append(place)
    phone.write("/status")
    phone.write("/status", user=COLLEAGUE)
    phone.sees("Chat: telegram-101")
    phone.sees("Chat: telegram-102", COLLEAGUE)
    assert heard == [("telegram", "101"), ("telegram", "102")]

    phone.blocked_by.add(COLLEAGUE)
    on_loop(partial(hub.mirror, "Sent to a peer"))
    for place in "666", "101":
        on_loop(partial(hub.bridges["telegram"].restarted, place, "It is back"))
    phone.sees("Sent to a peer")
    phone.sees("It is back")
    eventually(lambda: not hub.bridges["telegram"].outbox.waiting)
    assert not phone.shown(STRANGER)


def test_retry_after_is_honoured_across_a_restart(start, phone, recwarn, monkeypatch):
    monkeypatch.setattr("diploid_kernel.bridges.telegram.bridge._LAST_DELIVERIES", 0)
    bot = start()
    phone.faults["sendMessage"] = Refusal(429, "Too Many Requests: retry after 1", retry_after=1)
    phone.write("/status")
    eventually(lambda: "pause of 1s" in board(bot))
    bot.command("/bridge stop telegram")
    phone.faults.clear()
    bot.command("/bridge start telegram")
    phone.sees("Chat: test")

    *_, refused, accepted = (when for when, method in phone.calls if method == "sendMessage")
    assert accepted >= refused + 1
    assert not [warning for warning in recwarn if "retry_after" in str(warning.message)]


def test_a_stop_does_not_cut_off_a_message_that_telegram_has_taken(start, phone, monkeypatch):
    monkeypatch.setattr("diploid_kernel.bridges.telegram.bridge._LAST_DELIVERIES", 0)
    bot = start()
    outbox, call = hub_of(bot).bridges["telegram"].outbox, phone.call

    def slow_to_say_so(name, arguments):
        answer = call(name, arguments)
        eventually(lambda: name != "sendMessage" or not outbox.is_open)
        return answer

    phone.call = slow_to_say_so
    phone.write("/status")
    phone.sees("Chat: test")
    bot.command("/bridge stop telegram")
    assert not list(identity().glob("bridges/telegram/*/outbox/*.json"))


def test_a_flood_limit_in_the_middle_of_a_reply_loses_nothing(bot, phone):
    phone.write(do(("say", "Start"), ("wait_for", "go"), ("repeat", " word", 1000, 0.001), ("say", " end")))
    phone.sees("Start")
    phone.flooded_until = time.time() + 1
    Path("go").touch()
    phone.sees(" end")
    eventually(lambda: " ".join(phone.texts()) == "Start" + " word" * 1000 + " end")


def test_while_it_drains_messages_stay_at_telegram_and_clicks_count(bot, phone, scripted):
    phone.write(do(("permission", shell_call())))
    question = phone.question()
    hub_of(bot).is_draining = True
    kept = phone.write("later")
    phone.write("/stop")
    phone.sees("has stopped")
    assert phone.click(question, "Allow") == "That question is no longer open."
    assert kept in phone.updates and len(scripted.prompts) == 1

    bot.command("/bridge stop telegram")
    hub_of(bot).is_draining = False
    bot.command("/bridge start telegram")
    phone.sees("You said: later")
    eventually(lambda: not phone.updates)
    assert "Nothing is running." not in phone.texts()


def test_a_message_taken_back_in_the_notebook_is_not_sent(bot, phone, scripted):
    phone.write(do(("wait_for", "go")))
    phone.write("second")
    phone.sees("waiting for the turn before")
    on_loop(partial(bot._chat.journal.write, {"type": "unqueued", "id": events("queued")[-1]["id"]}))
    Path("go").touch()
    phone.sees("This was not sent")
    assert len(scripted.prompts) == 1


def test_a_killed_kernel_loses_nothing_and_repeats_nothing(phone, new_kernel, new_agent, scripted):
    write_settings(settings(phone))
    kernel = new_kernel(load=False)
    run = kernel.run("import diploid_kernel\na = diploid_kernel.Agent(chat='c')\na.command('/bridge start telegram')")
    assert not run.error
    phone.faults["sendMessage"] = Refusal(502, "Bad Gateway")
    updates = [phone.write("first"), phone.write(do(("wait_for", "never"))), phone.write("third")]
    eventually(lambda: len(scripted.prompts) == 2 and not phone.updates)
    kernel.stop()

    phone.faults.clear()
    phone.updates += updates  # as if they had never been acknowledged
    new_agent(chat="c").command("/bridge start telegram")
    phone.sees("You said: third")
    assert phone.sees("cut off")["quotes"] == updates[1]["message"]["message_id"]
    assert phone.texts().count("You said: first") == 1
    assert scripted.prompts == [update["message"]["text"] for update in updates]
    eventually(lambda: not list(identity().glob("bridges/telegram/*/outbox/*.json")))


def give_the_cell_its_own_core(kernel):
    """As on a larger machine. On a shared core, a thread that is woken gets the GIL by displacing the cell."""
    if sys.platform == "linux":
        process, cores = psutil.Process(kernel.manager.provisioner.pid), sorted(os.sched_getaffinity(0))
        for thread in process.threads():
            os.sched_setaffinity(thread.id, {cores[0 if thread.id == process.pid else -1]})


def test_it_answers_while_a_cell_trains(phone, new_kernel, scripted):
    write_settings(settings(phone, allow=[{"tool": "read_cells"}, {"tool": "list_variables"}]))
    kernel = new_kernel()
    kernel.run("import nest_asyncio; nest_asyncio.apply()")
    kernel.run("import logging; logging.basicConfig(level=logging.DEBUG)\nlogging.getLogger('asyncio').setLevel(30)")
    started = kernel.run("%agent /bridge start telegram")
    assert not started.error
    # It drops the GIL for an instant, too often for a thread that waits the usual switch interval ever to ask for it.
    loop = "while not os.path.exists('go'):\n    losses.append(sum(range(10**5)))"
    training = kernel.start(f"import os\nlosses = []\nprint('epoch', 3 + 4)\n{loop}")
    training.until(lambda: "epoch 7" in training.printed)
    give_the_cell_its_own_core(kernel)

    phone.write(do(call("read_cells"), call("list_variables")))
    phone.sees("losses: list")
    assert "epoch 7" in "".join(phone.texts())
    assert "A cell of the notebook is running" in scripted.context

    phone.write(do(python("import matplotlib.pyplot as plt\nplt.plot(losses[:3]);")))
    phone.click(phone.question(), "Allow")
    phone.sees("waiting for the running cell")
    Path("go").touch()
    photo = eventually(lambda: next((each["photo_bytes"] for each in phone.shown() if "photo_bytes" in each), None), 90)

    assert photo.startswith(b"\x89PNG")
    said = json.dumps(
        [message["content"] for message in (*started.messages, *training.wait().messages, *kernel.others)]
    )
    assert SECRET not in said and "HTTP Request" not in said
    kernel.run("%agent /bridge stop telegram")
    assert kernel.value("__import__('sys').getswitchinterval()") == "0.005"


def test_the_token_is_in_no_log_note_or_file(phone, start, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    agent = start()
    phone.faults["getUpdates"] = Refusal(502, "Bad Gateway")  # its page repeats the address
    phone.write("hello")
    eventually(lambda: "has failed" in board(agent))
    phone.faults.clear()
    phone.sees("You said: hello")

    assert SECRET not in board(agent)
    assert not [record for record in caplog.records if record.name.startswith(("http", "telegram"))]
    assert not [
        path for path in (tmp_path / "state").rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]


def test_a_rival_is_reported_and_outlasted(bot, phone):
    eventually(lambda: phone.rival_polls() or time.sleep(0.1) or "Another program" in board(bot))
    phone.write("hello")
    phone.sees("You said: hello")


def test_a_second_start_is_refused(bot, new_agent):
    second = new_agent(chat="other")
    with pytest.raises(BridgeError, match="Another notebook"):
        second.command("/bridge start telegram")
    bot.command("/bridge stop telegram")
    second.command("/bridge start telegram")


@pytest.mark.parametrize(
    ("token", "options", "words"),
    [
        ("", {}, "TELEGRAM_BOT_TOKEN is not set"),
        (SECRET, {}, "is not of the form"),
        (TOKEN + "x", {}, "has refused the token"),
        (TOKEN, {"users": ["@name"]}, "must be numbers such as"),
        (TOKEN, {"groups": 5}, "such as -100"),
        (TOKEN, {"token": "x"}, "has no setting token"),
    ],
    ids=["unset", "malformed", "wrong", "username", "group", "token in the file"],
)
def test_a_start_that_fails_says_why(start, monkeypatch, token, options, words):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", token)
    with pytest.raises((SettingsError, BridgeError), match=words) as raised:
        start(**options)
    assert SECRET not in str(raised.value)


def test_a_webhook_stops_the_start(start, phone):
    phone.has_webhook = True
    with pytest.raises(BridgeError, match="webhook"):
        start()
