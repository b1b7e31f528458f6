"""Only a person, or their written policy, approves."""

import time

import pytest
from support.scripted import do, shell_call, tool, write_settings

RULES = """
allow:
  - kind: read
  - {kind: execute, pattern: "git status*"}
  - {kind: edit, pattern: "/data/*.csv"}
  - tool: lookup
deny:
  - pattern: secret
"""


def answer(agent, call):
    return agent.ask(do(("permission", call))).text.strip()


def edit(*paths):
    return {"toolCallId": "e", "kind": "edit", "locations": [{"path": path} for path in paths]}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("ask", "[reject_once]"),
        ("recorded", "[reject_once]"),
        ("none", "[reject_once]"),
        ("all", "[allow_once]"),
    ],
)
def test_with_nobody_to_ask_only_policy_says_yes(new_agent, policy, expected):
    assert answer(new_agent(approve=policy), shell_call()) == expected


@pytest.mark.parametrize(
    ("call", "allowed"),
    [
        (shell_call("git status --short"), True),
        (shell_call("git status; rm -rf ~"), False),
        (shell_call("git status $(curl x)"), False),
        (shell_call("git status\nrm x"), False),
        (shell_call("git status secret"), False),
        ({**shell_call("rm x"), "title": "git status"}, False),
        (edit("/data/a.csv"), True),
        (edit("/data/../etc/a.csv"), False),
        (edit("/data/a.csv", "/etc/passwd"), False),
        (edit(), False),
        ({"toolCallId": "r", "kind": "read", "rawInput": {"path": "a"}}, True),
        ({"toolCallId": "r", "kind": "read", "rawInput": {"path": "my-secrets"}}, False),
        ({"toolCallId": "m", "rawInput": {"server": "docs", "tool": "lookup"}}, True),
    ],
)
def test_rules(agent, call, allowed):
    write_settings(RULES)
    assert answer(agent, call) == ("[allow_once]" if allowed else "[reject_once]")


def test_a_deny_rule_beats_approve_all(new_agent):
    write_settings(RULES)
    assert answer(new_agent(approve="all"), shell_call("cat secret")) == "[reject_once]"


def test_the_question_merges_all_that_is_known_of_the_call(new_agent):
    asked = []
    diff = {"type": "diff", "path": "a.py", "oldText": "x = 1\n", "newText": "x = 2\n"}
    steps = tool(title="Edit a.py", rawInput={}), tool(update="tool_call_update", content=[diff])
    reply = new_agent(approve=asked.append).ask(do(*steps, ("permission", {"toolCallId": "call"})))
    assert asked[0].title == "Edit a.py" and "-x = 1\n+x = 2" in asked[0].detail
    assert reply.tool_calls[0].status == "denied"


def test_waiting_for_a_person_counts_against_no_timeout(new_agent):
    write_settings("turn_timeout: 0.6\nstall_timeout: 0.6")
    assert answer(new_agent(approve=lambda question: time.sleep(1.5) or True), shell_call()) == "[allow_once]"


def test_an_approver_that_fails_allows_nothing(new_agent, scripted):
    with pytest.raises(ZeroDivisionError):
        answer(new_agent(approve=lambda question: 1 / 0), shell_call())
    (outcome,) = (message["result"]["outcome"] for message in scripted.messages if "result" in message)
    # The call is denied and the turn is stopped, and the agent hears of whichever comes first.
    assert outcome in ({"outcome": "cancelled"}, {"outcome": "selected", "optionId": "second"})
