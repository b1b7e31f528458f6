"""Sessions, recovery and switching."""

import json

import pytest
from support.scripted import do, events, journals, write_settings

from diploid_kernel.errors import EngineNotFound, LoginRequired, UsageError


def session_ids(scripted):
    return [params["sessionId"] for params in scripted.received("session/prompt")]


def test_a_follow_up_sends_only_the_prompt(agent, scripted):
    agent.ask("first")
    agent.ask("second")
    assert "first" not in scripted.context
    assert len(set(session_ids(scripted))) == 1


@pytest.mark.parametrize(
    ("flags", "how", "retold"),
    [
        (["--offer=resume,load"], "resumed", False),
        (["--offer=load"], "loaded", False),
        (["--offer="], "rebuilt", True),
        (["--fault=forgetful"], "rebuilt", True),
        (["--fault=dies-on-load"], "rebuilt", True),
    ],
)
def test_the_conversation_goes_on_after_a_restart(new_agent, scripted, flags, how, retold):
    with new_agent(*flags, chat="c") as agent:
        agent.ask("the code is plum")
    with new_agent(*flags, chat="c") as agent:
        assert agent.ask("and now?").text == "You said: and now?"
        assert f"{how} 1 (mean" in agent.command("/status")
    assert how in scripted.context and how in events("notice")[0]["text"]
    assert ("You said: the code is plum" in scripted.context) is retold
    assert scripted.prompts == ["the code is plum", "and now?"]


def test_a_session_from_another_folder_is_rebuilt(new_agent, scripted, tmp_path):
    with new_agent(chat="c") as agent:
        agent.ask("plum")
    new_agent(chat="c", folder=tmp_path).ask("here")
    assert scripted.received("session/new")[-1]["cwd"] == str(tmp_path)
    assert "plum" in scripted.context


def test_a_rebuild_is_bounded_and_keeps_the_newest(new_agent, scripted):
    agent = new_agent("--offer=")
    for number in range(40):
        agent.ask(f"turn-{number} " + "x" * 5000)
    agent.command("/restart")
    agent.ask("go")
    assert len(scripted.context) < 70_000
    assert "turn-39" in scripted.context and "turn-0 " not in scripted.context and "summary of" in scripted.context


def test_new_carries_no_dialogue_and_resume_returns(agent, scripted):
    agent.ask("plum")
    agent.command("/new")
    agent.ask("pear")
    assert "plum" not in scripted.context
    agent.command("/resume 1")
    agent.ask("again")
    first, second, third = session_ids(scripted)
    assert first == third != second and "pear" not in scripted.context
    assert "session/close" in scripted.methods
    assert [event["turn"] for event in events("prompt")] == [1, 2, 3]
    listing = agent.command("/sessions")
    assert "plum" in listing and "pear" in listing


@pytest.mark.parametrize("offer", ["resume,fork", ""])
def test_a_branch_and_its_parent_never_see_each_others_later_turns(new_agent, scripted, offer):
    agent = new_agent(f"--offer={offer}")
    agent.ask("shared")
    agent.command("/branch")
    agent.ask("in the branch")
    assert ("session/fork" in scripted.methods) != ("shared" in scripted.context)
    agent.command("/resume 1")
    agent.ask("in the parent")
    assert "in the branch" not in scripted.context
    agent.command("/resume 2")
    agent.command("/restart")
    agent.ask("back")
    assert "in the parent" not in scripted.context
    ids = session_ids(scripted)
    assert ids[0] == ids[2] and ids[0] not in (ids[1], ids[3])


def test_a_branch_is_not_forked_from_a_parent_that_has_moved_on(agent, scripted):
    agent.ask("shared")
    agent.ask("later")
    agent.command("/branch turn 1")
    agent.ask("in the branch")
    assert "session/fork" not in scripted.methods
    assert "shared" in scripted.context and "later" not in scripted.context


def test_a_branch_forks_at_the_cursor_that_ended_its_turn(agent, scripted):
    anchor = {"type": "agent_message", "messageId": "m", "position": "after"}
    agent.ask(do(("say", "x"), ("update", {"sessionUpdate": "cursor_update", "cursorId": "c1", "anchor": anchor})))
    agent.ask("later")
    agent.command("/branch turn 1")
    agent.ask("in the branch")
    assert scripted.received("session/fork")[0]["cursorId"] == "c1"


@pytest.mark.parametrize("offer", ["resume,models,modes", "load,old-models"])
def test_a_model_switches_in_place_and_survives_a_restart(new_agent, scripted, offer):
    agent = new_agent(f"--offer={offer}", chat="c")
    assert agent.ask(do(("selection",))).text == "small default"
    assert "large-fast" in agent.command("/model FAST")
    agent.command("/mode plan")
    assert agent.ask(do(("selection",))).model == "large-fast"
    agent.close()
    assert agent.ask(do(("selection",))).text == "large-fast plan"
    assert len(scripted.prompts) == 3 and len(set(session_ids(scripted))) == 1


def test_a_model_that_is_not_offered_is_refused(agent, new_agent, scripted):
    with pytest.raises(UsageError, match="no model smoll. Did you mean small"):
        agent.command("/model smoll")
    wrong = new_agent(model="smoll")
    with pytest.raises(UsageError, match="no model smoll"):
        wrong.ask("hi")
    assert scripted.prompts == []
    wrong.command("/model large")
    assert wrong.ask("hi").model == "large"


def test_an_engine_that_cannot_switch_starts_anew_with_the_conversation(new_agent, scripted):
    agent = new_agent("--offer=resume")
    agent.ask("plum")
    agent.command("/model other")
    assert agent.ask(do(("variable", "DIPLOID_MODEL"))).text == "other"
    assert "plum" in scripted.context
    assert len(scripted.prompts) == len(set(session_ids(scripted))) == 2


def test_each_engine_is_told_what_it_missed(agent, scripted):
    agent.ask("plum")
    agent.command(f"/engine {scripted.command('--name=other')}")
    agent.ask("pear")
    assert "plum" in scripted.context
    agent.command(f"/engine {scripted.command()}")
    agent.ask("fig")
    assert "pear" in scripted.context and "plum" not in scripted.context
    assert scripted.prompts == ["plum", "pear", "fig"]


def test_a_missing_engine_is_not_chosen(agent):
    with pytest.raises(EngineNotFound, match="Did you mean claude"):
        agent.command("/engine cluade")
    assert agent.ask("hi").text == "You said: hi"


def test_an_agent_that_forgets_a_cancelled_turn_is_told_of_it(new_agent, scripted):
    agent = new_agent("--name=gemini-cli")
    for _ in agent.stream(do(("say", "[MODE_UPDATE] plan", "half."), ("sleep", 60))):
        break
    agent.ask("go on")
    assert "<assistant>half. [unfinished]" in scripted.context


def test_login(new_agent):
    agent = new_agent("--fault=login")
    with pytest.raises(LoginRequired, match="/login"):
        agent.ask("hi")
    assert "browser" in agent.command("/login")
    assert "--login" in agent.command("/login shell")
    agent.command("/login browser")
    assert agent.command("/continue") == "You said: hi"


def test_the_agents_own_commands_pass_through_alone(new_agent, scripted):
    agent = new_agent("--offer=")
    agent.ask("plum")
    agent.command("/restart")
    assert agent.command("/compact now") == "You said: /compact now"
    assert scripted.context == ""
    agent.ask("next")
    assert "plum" in scripted.context
    assert "Journal" in agent.command("/status") and "/compact" in agent.command("/help")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("/stats", "Did you mean /status"),
        ("status", "starts with a slash"),
        ("/resume 9", "no session 9"),
        ("/resume", "Name a session"),
        ("/branch turn x", "no turn x"),
        ("/new now", "takes nothing"),
        ("/export notes.docx", "End it in one of"),
        ("/config aprove all", "Did you mean approve"),
    ],
)
def test_a_wrong_command_says_what_is_wrong(agent, line, message):
    with pytest.raises(Exception, match=message):
        agent.command(line)


def test_metrics_add_up_a_running_cost(agent):
    for total in (0.5, 0.75):
        cost = {
            "sessionUpdate": "usage_update",
            "used": 1,
            "size": 9,
            "cost": {"amount": total, "currency": "USD"},
        }
        reply = agent.ask(do(("update", cost), ("respond", {"usage": {"inputTokens": 1000, "outputTokens": 7}})))
    assert reply.usage.cost == 0.25
    (row,) = (line for line in agent.command("/metrics").splitlines() if line.startswith("This chat"))
    assert "2,000" in row and "0.75 USD" in row


def test_export(agent, workplace):
    agent.ask("old")
    agent.command("/new")
    agent.ask("<b>plum</b>")
    for name in ("a b.md", "a b.md", "a.jsonl"):
        agent.command(f"/export {name}")
    markdown = (workplace / "a b.md").read_text()
    assert "You said: &lt;b>plum" in markdown and "old" not in markdown
    lines = [json.loads(line) for line in (workplace / "a.jsonl").read_text().splitlines()]
    assert [line["text"] for line in lines if line.get("type") == "prompt"] == ["<b>plum</b>"]
    (workplace / "notes.md").write_text("mine")
    for precious in ("notes.md", journals()[0]):
        with pytest.raises(UsageError, match="not an earlier export"):
            agent.command(f"/export {precious}")


def test_doctor_spends_no_turn(agent, new_agent, scripted):
    assert "✗" not in agent.command("/doctor")
    assert "wants a login" in new_agent("--fault=login").command("/doctor")
    write_settings("bridges: {http: {prot: 1}}")
    assert "Did you mean port?" in " ".join(agent.command("/doctor").split())
    assert scripted.prompts == []
