"""Skills, and the library of those that the agent writes."""

import pytest
from support.scripted import call, do, events, identity, write_file, write_settings

from diploid_kernel.errors import UsageError
from diploid_kernel.skills.catalogue import find_skills

REVIEW = """\
---
name: review
description: Check a model for leakage.
allowed-tools: [run_python]
triggers: [user, model, data leak, 泄漏]
---

Look for plum, {persona}. Keep {braces}.
"""
SAVE = call("skill_save", name="tidy", description="When: imports are a mess", instructions="Sort the plum imports.")


@pytest.fixture
def review():
    return write_file(identity() / "skills/review/SKILL.md", REVIEW)


def test_a_skill_reads_the_same_however_it_was_saved(tmp_path):
    shouted = REVIEW.replace("name: review", "Name: Review").replace("triggers", "TRIGGERS").replace("---\n", "--- \n")
    shouted = shouted.replace(": ", ":\xa0")
    write_file(tmp_path / "a/x/SKILL.md", REVIEW)
    write_file(tmp_path / "b/X/skill.MD", shouted.replace("\n", "\r\n").encode("utf-8-sig"))
    plain, other = (vars(find_skills([("", str(tmp_path / each))]).skills["review"]) | {"path": ""} for each in "ab")
    assert plain == other and plain["phrases"] == ("data leak", "泄漏")


@pytest.mark.parametrize(
    "message, is_called",
    [
        ("Use /review on it", True),
        ("Is there a DATA\nleak?", True),
        ("有泄漏吗", True),
        ("metadata leaks, see docs/review and /review.md, dear user", False),
    ],
)
def test_a_message_calls_a_skill_by_name_or_phrase(review, message, is_called):
    assert find_skills([("", str(review.parent.parent))]).skills["review"].is_called_by(message) is is_called


def test_a_skill_is_listed_then_called_then_edited_in_one_session(agent, scripted, review):
    agent.ask("hi")
    assert "review: Check a model for leakage." in scripted.context and "plum" not in scripted.context
    assert '<skill name="memory">' in scripted.context and '<skill name="notebook">' in scripted.context
    assert agent.command("/review the model") == "You said: /review the model"
    assert "Look for plum, default. Keep {braces}." in scripted.context
    review.write_text(REVIEW.replace("plum", "pear"))
    agent.ask("hi")
    assert "pear" in scripted.context and "notebook" not in scripted.context
    agent.command("/skill disable review")
    agent.ask("a data leak")
    assert "skill review no longer applies" in scripted.context and "pear" not in scripted.context
    assert "not available" in agent.ask(do(call("skill_read", name="review"))).text
    assert scripted.methods.count("session/new") == 1 and "session/resume" not in scripted.methods


def test_the_agent_reads_a_skill_and_is_not_sent_it_twice(agent, scripted, review):
    reply = agent.ask(do(call("skill_read", name="review")))
    assert "plum" in reply.text and reply.tool_calls[0].output == "Read the skill review."
    agent.ask("hi")
    assert scripted.context == ""


def test_the_nearest_skill_counts_and_a_chat_keeps_its_own(agent, new_agent, scripted):
    for flag, word in (("--shared", "quince"), ("--identity", "pear"), ("", "plum")):
        agent.command(f"/skill create {flag} style Write {word}.")
    for each, word in ((agent, "plum"), (new_agent(), "pear"), (new_agent(identity="ada"), "quince")):
        each.command("/skill enable style")
        each.close()
        each.ask("hi")
        assert [fruit for fruit in ("plum", "pear", "quince") if fruit in scripted.context] == [word]
    for line, message in {
        "create style Another text": "exists",
        "create ../up text": "name has up to",
        "create empty": "instructions",
        "create a ---\nname: b\n---\ntext": "Make them agree",
        "enable stile": "Did you mean style",
        "frobnicate": "Use /skill",
    }.items():
        with pytest.raises(UsageError, match=message):
            agent.command(f"/skill {line}")


def test_a_skill_that_cannot_be_read_is_named_once_and_the_others_work(agent, scripted, review):
    write_file(identity() / "skills/broken/SKILL.md", "---\ndescription: a: b\n---\ntext")
    write_file(identity() / "skills/README.md", "not a skill")
    for _ in range(2):
        agent.ask("a data leak")
    (notice,) = events("notice")
    assert "broken/SKILL.md, line 2 is not valid YAML" in notice["text"] and "plum" in str(scripted.messages)


def test_the_library_stays_empty_unless_learning_is_on(new_agent):
    reply = new_agent(approve="all").ask(do(SAVE, call("memory_retain", text="def clean(df): return df.dropna()")))
    assert "no tool skill_save" in reply.text and not (identity() / "library").exists()


def test_each_learned_skill_is_shown_whole_and_approved(new_agent, scripted):
    questions = []
    agent = new_agent(approve=lambda question: questions.append(question) or len(questions) == 2)
    agent.ask("hi")
    write_settings("learning: on")
    agent.ask(do(SAVE))
    assert not (identity() / "library").exists()
    reply = agent.ask(do(SAVE, call("skill_save", name="notebook", description="Mine", instructions="Anything")))
    assert "shipped skill notebook already" in reply.text
    assert [("Sort the plum imports." in each.detail, each.always) for each in questions] == [(True, "")] * 2

    later = new_agent()
    assert "plum" in later.ask(do(call("skill_read", name="tidy"))).text
    assert "tidy: When: imports are a mess" in scripted.context
