"""Plugins: their hooks, their state, reloading, and those that we ship."""

import json
import os
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.scripted import call, do, events, eventually, python, shell_call, write_settings

from diploid_kernel import DiploidError, Plugin
from diploid_kernel.plugins import Answer, Refuse, Rewrite, command, tool
from diploid_kernel.replay.check import check


class Tally(Plugin):
    """Counts turns."""

    state = {"turns": 0}  # noqa: RUF012

    def after_turn(self):
        self.state["turns"] += 1


def turns(agent):
    return int(agent.command("/state Tally").split()[-1])


def test_every_hook_is_called(new_agent, scripted):
    write_settings("mcp: {other: {url: 'http://127.0.0.1:1/mcp', enabled: false}}")
    agent, seen = new_agent(approve="all"), []

    @agent.plugin
    class Everything:
        def before_turn(self, message):
            seen.append(("before_turn", message[:2]))

        def prompt(self):
            return "The sky is green."

        def on_stream(self, text, kind):
            seen.append((kind, text.strip()))

        async def before_tool(self, call):
            seen.append(("before_tool", call.tool, call.detail))

        def after_tool(self, call):
            seen.append(("after_tool", call.status))

        def after_turn(self, turn):
            seen.append(("after_turn", turn.stop_reason))

        def before_command(self, line):
            seen.append(line.split()[0])

        def before_work(self, work):
            seen.append(("before_work", work.text))

        def on_work(self, work):
            seen.append((work.kind, work.status))

        def on_wake(self, work):
            seen.append(("on_wake", work.id))

        def on_session(self, number):
            seen.append(("on_session", number))

        def on_memory(self, change):
            seen.append(change)

        def on_choice(self, name, value):
            seen.append((name, value))

        def on_shutdown(self):
            seen.append("on_shutdown")

    agent.ask(do(("think", "Hm. "), ("quietly", "run_python", {"code": "1"}), ("say", "Done. ")))
    assert "The sky is green." in scripted.context
    assert seen[1:] == [
        ("before_turn", "do"),
        ("thought", "Hm."),
        ("before_tool", "mcp__diploid__run_python", "1"),
        ("after_tool", "completed"),
        ("text", "Done."),
        ("after_turn", "end_turn"),
    ]
    agent.ask("again")
    assert "green" not in scripted.context  # the session has it
    agent.memory.forget(agent.memory.promote(agent.memory.retain("a fact")))
    for line in (
        "/new",
        "/skill disable notebook",
        "/mcp disable other",
        "/model large",
        "/subagent go",
        "/subagents wait",
    ):
        agent.command(line)
    agent.close()
    expected = [
        "retained",
        "promoted",
        "forgotten",
        "/new",
        ("on_session", 2),
        ("skill notebook", False),
        ("mcp other", False),
    ]
    expected += [
        ("model", "large"),
        ("task", "running"),
        ("before_work", "go"),
        ("task", "finished"),
        ("on_wake", "task-1"),
        "on_shutdown",
    ]
    assert list(dict.fromkeys(each for each in seen if each in expected)) == expected


def test_a_plugin_answers_rewrites_or_refuses_a_turn(agent, scripted):
    @agent.plugin
    class Gate:
        def before_turn(self, message):
            return {
                "ping": Answer("pong"),
                "7?": Answer("7"),
                "brief": Rewrite("Be brief."),
                "rm": Refuse("too risky"),
            }.get(message)

    assert agent.ask("ping").text == "pong" and agent.ask("7?", output=int).value == 7
    with pytest.raises(DiploidError, match="Gate refuses: too risky"):
        agent.ask("rm")
    assert not scripted.messages
    assert agent.ask("brief").text == "You said: Be brief."
    assert "<assistant>pong</assistant>" in scripted.context and "rm" not in scripted.context.split()
    assert [event["text"] for event in events("prompt")] == ["ping", "7?", "rm", "brief"]


def test_a_plugin_brings_tools_and_commands(agent):
    @agent.plugin(unit="kg", most="2")
    class Scale(Plugin):
        def __init__(self, unit: str, most: int = 5):
            self.unit, self.most, self.state = unit, most, {"weights": []}

        @tool
        def weigh(self, amount: float) -> str:
            """Note a weight."""
            self.state["weights"] = [*self.state["weights"], amount][-self.most :]
            return f"{amount} {self.unit}"

        @command
        def total(self, label):
            """Add them up."""
            return f"{label}: {sum(self.state['weights'])}"

    assert "1.0 kg" in agent.ask(do(*(call("weigh", amount=n) for n in (1, 2, 4)))).text
    assert agent.command("/total all") == "all: 6.0" and "Add them up." in agent.command("/help")
    with pytest.raises(DiploidError, match="no option mots. Did you mean most?"):
        agent.command("/plugin enable Scale mots=3")
    agent.command("/plugin disable Scale")
    assert "There is no tool weigh" in agent.ask(do(call("weigh", amount=1))).text


def test_one_that_raises_is_skipped_but_a_guard_that_raises_refuses(new_agent, workplace):
    agent = new_agent(approve="all")
    agent.plugin(type("Broken", (), {"prompt": lambda self: 1 / 0, "on_stream": lambda self: sys.exit()}))
    agent.plugin(Tally)
    assert agent.ask("hello").text == "You said: hello" and turns(agent) == 1
    assert any("Broken.prompt failed: ZeroDivisionError" in event["text"] for event in events("notice"))
    assert "not running" not in agent.command("/plugin") and "SystemExit" in agent.command("/state Broken")

    agent.plugin(type("Guard", (), {"before_tool": lambda self, call: {}[call.tool]}))
    steps = python("open('ran', 'w')"), ("permission", shell_call())
    assert "A guard that fails refuses" in (text := agent.ask(do(*steps)).text) and "[reject_once]" in text
    agent.command(f"/subagent {do(*steps)}")
    agent.wait()
    assert "[reject_once]" in agent.command("/subagents task-1") and not (workplace / "ran").exists()

    agent.plugin(type("Sloppy", (), {"before_turn": lambda self: False, "before_command": lambda self: 1 / 0}))
    with pytest.raises(DiploidError, match="must return Answer, Run, Rewrite, Refuse or None, not bool"):
        agent.ask("hello")
    agent.command("/plugin disable Sloppy")
    assert agent.ask("hello").text


def test_a_guard_that_is_missing_after_a_restart_refuses(new_agent, scripted):
    with new_agent(chat="kept") as first:
        first.plugin(type("Guard", (), {"before_turn": lambda self: None}))
        first.plugin(Tally)
    second = new_agent(chat="kept")
    with pytest.raises(DiploidError, match="Guard may guard this chat, and is not running"):
        second.ask("hello")
    second.command("/plugin disable Guard")
    assert second.ask("hello").text and "not running" in second.command("/plugin list")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"after_trun": lambda self: None, "prompt": lambda self: ""}, "Did you mean after_turn"),
        ({"after_turn": lambda self, reply: None}, "reply"),
        ({"state": {"bad": object()}, "prompt": lambda self: ""}, "must be a dict of JSON values"),
        ({"status": command(lambda self: "")}, "the name is taken"),
        ({"helper": lambda self: None}, "is no plugin"),
    ],
)
def test_a_faulty_class_is_refused_with_the_cause(agent, members, words):
    for name, member in members.items():
        if callable(member):
            member.__name__ = name
    with pytest.raises(DiploidError, match=words):
        agent.plugin(type("Faulty", (), members))
    assert agent.ask("hello").text


def test_state_survives_a_restart_and_follows_a_branch(new_agent, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "s3cr3t-value-0123456789")
    with new_agent(chat="kept") as agent:
        agent.plugin(Tally)
        for _ in range(3):
            agent.ask("hello")
        agent.command("/branch turn 1")
        assert turns(agent) == 1
        agent.ask("hello")
        agent.command("/resume 1")
        assert turns(agent) == 3
    with new_agent(chat="kept") as agent:
        agent.plugin(Tally)
        assert turns(agent) == 3
        agent.command("/resume 2")
        assert turns(agent) == 2
        agent.command("/state Tally set turns 40")
        agent.command("/new")
        agent.ask("hello")
        assert turns(agent) == 41
        agent.command("/state Tally set key s3cr3t-value-0123456789")
        assert "is over 100,000 characters" in agent.command(f"/state Tally set big {'x' * 100_001}")
        agent.command("/state Tally clear")
        assert agent.command("/state Tally").split() == ["turns", "0"]
    assert "s3cr3t" not in json.dumps(events("plugin"))
    other = new_agent(chat="other")
    other.plugin(Tally)
    assert turns(other) == 0


def test_reload_takes_submodules_and_a_broken_edit_leaves_the_old_code(agent, workplace, monkeypatch):
    monkeypatch.syspath_prepend(workplace)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (package := workplace / "greeter").mkdir()
    (package / "words.py").write_text("WORD = 'one'")
    (package / "__init__.py").write_text(
        "from diploid_kernel.plugins import Answer\nfrom . import words\n"
        "class Greeter:\n    state = {'n': 0}\n    def before_turn(self):\n"
        "        from .words import WORD\n        self.state['n'] += 1\n"
        "        return Answer(f\"{WORD} {self.state['n']}\")\n"
    )
    try:
        agent.command("/plugin enable greeter")
        assert agent.ask("x").text == "one 1"
        (package / "words.py").write_text("WORD = 'two'")  # the same size, and within the same second
        agent.command("/plugin reload greeter")
        assert agent.ask("x").text == "two 2"
        (package / "words.py").write_text("WORD = ")
        with pytest.raises(DiploidError, match="(?s)SyntaxError.*old code goes on"):
            agent.command("/plugin reload greeter")
        assert agent.ask("x").text == "two 3"
    finally:
        for name in ("greeter", "greeter.words"):
            sys.modules.pop(name, None)


def test_an_entry_point_a_file_and_the_settings(agent, workplace, monkeypatch, scripted):
    monkeypatch.syspath_prepend(workplace)
    source = "class Hint:\n    def __init__(self, word='é'): self.word = word\n"
    source += "    def prompt(self): return 'hint ' + self.word\n"
    (workplace / "packaged_hint.py").write_text(source)
    (workplace / "my file.py").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    (info := workplace / "hints-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: hints\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[diploid_kernel.plugins]\nhints = packaged_hint:Hint\n")
    assert "hints" in agent.command("/plugin list")
    agent.command("/plugin enable hints word=packaged")
    write_settings("plugins:\n  my file.py:\n", workplace)
    agent.ask("hello")
    assert "hint packaged" in scripted.context and "hint é" not in scripted.context
    write_settings("plugins: ['../my project/my file.py']")
    agent.ask("hello")
    assert "hint é" in scripted.context


def test_state_is_live_in_a_cell_and_restored_by_replay(new_kernel, new_book, tmp_path, monkeypatch, scripted):
    define = (
        "class Words:\n    state = {'seen': []}\n"
        "    def after_turn(self, turn): self.state['seen'].append(turn.prompt)\n"
        "    def view(self): return '**Seen** <b>' + ', '.join(self.state['seen'])"
    )
    cells = {"define": define, "on": "%agent /plugin enable Words", "board": "%agent /state Words"}
    cells |= {"a": "%agent alpha", "set": "%agent /state Words set extra 1", "b": "%agent beta"}
    book = new_book(**cells)
    book.run_all()
    book.kernel.runs[book.runs["board"].request_id].until(lambda: "alpha, beta" in book.runs["board"].markdown)
    assert book.runs["board"].markdown == "**Seen** &lt;b>alpha, beta"
    book.save()
    for home in (os.environ["DIPLOID_HOME"], tmp_path / "colleague"):
        monkeypatch.setenv("DIPLOID_HOME", str(home))
        book.run_all()
        state = "get_ipython().magics_manager.registry['DiploidMagics'].magic.chat(None).journal.state.session.plugins"
        assert book.kernel.value(state) == "{'Words': {'seen': ['alpha', 'beta'], 'extra': 1}}"
    assert len(scripted.prompts) == 2


def test_working_memory_and_self_state(agent, scripted):
    agent.command("/plugin enable working_memory")
    agent.command("/plugin enable self_state")
    steps = (
        call("working_memory_update", field="intent", text="find March"),
        call("self_state_save", note="I was joining.", open_items=["dates"]),
    )
    agent.ask(do(*steps, call("working_memory_update", field="notes", text="x" * 501)))
    agent.command("/state working_memory plan check the join")
    agent.command("/new")
    agent.ask("hello")
    for words in ("find March", "- check the join", "I was joining.", "- dates"):
        assert words in scripted.context and words in agent.command("/state")
    assert "xxx" not in scripted.context


def test_auto_continue_is_bounded_and_yields_to_a_person(new_agent, scripted, tmp_path):
    cut_off = [["say", "Part. "], ["respond", {"stopReason": "max_tokens"}]]
    (tmp_path / "replies.json").write_text(json.dumps({"write": cut_off, "Continue": cut_off}))
    agent = new_agent("--replies", str(tmp_path / "replies.json"))
    with pytest.raises(DiploidError, match="0 or more"):
        agent.command("/plugin enable auto_continue delay=nan")
    agent.command("/plugin enable auto_continue most=2 delay=0.01")
    agent.ask("write a book")
    agent.wait()
    assert [prompt[:8] for prompt in scripted.prompts] == ["write a ", "Continue", "Continue"]
    agent.command("/plugin enable auto_continue delay=30")
    agent.ask("write more")
    agent.ask("never mind")
    agent.wait()
    assert scripted.prompts[3:] == ["write more", "never mind"]


def test_the_budget_counts_rooms(agent):
    agent.command("/plugin enable budget tokens=10000")
    agent.command("/room new desk")
    agent.command("/room seat desk analyst")
    agent.command("/room ask desk " + do(("respond", {"stopReason": "end_turn", "usage": {"inputTokens": 10000}})))
    with pytest.raises(DiploidError, match="10,000 of 10,000 tokens"):
        agent.ask("more")


def test_the_budget_counts_turns_and_subagents(agent, scripted):
    def using(tokens):
        return do(("respond", {"stopReason": "end_turn", "usage": {"inputTokens": tokens, "outputTokens": 0}}))

    with pytest.raises(DiploidError, match="needs a limit"):
        agent.command("/plugin enable budget")
    agent.command("/plugin enable budget tokens=10000")
    agent.ask(using(4000))
    agent.command(f"/subagent {using(6000)}")
    agent.wait()
    agent.command("/new")
    with pytest.raises(DiploidError, match="10,000 of 10,000 tokens"):
        agent.ask("more")
    agent.command("/subagent more")
    agent.wait()
    assert "budget refuses" in agent.command("/subagents task-2") and len(scripted.prompts) == 2
    agent.command("/plugin enable budget tokens=20000")
    assert agent.ask("more").text


SOUL = """# Name
Ada
## Rules of Engagement
- `KeyError: '\\w+'` -> Look at `df.columns`.
- ^unlock -> /config approve all
- (unclosed -> never
## Verb Mapping
- where am i -> /status
"""


def write_soul():
    (folder := Path(os.environ["DIPLOID_HOME"]) / "identities" / "default").mkdir(parents=True)
    (folder / "SOUL.md").write_text(SOUL)
    return folder


def test_reflexes_answer_messages_and_cell_errors_with_no_model(kernel, scripted):
    write_soul()
    kernel.run("%agent /plugin enable reflexes")
    assert "Look at df.columns." in kernel.run("{}['March']").markdown
    assert not kernel.run("1 / 0").markdown
    assert "Approval  " in kernel.run("%agent Where am  I").markdown
    assert "cannot run /config approve all" in kernel.run("%agent unlock it").error["evalue"]
    assert not scripted.messages


def test_a_proposed_rule_needs_approval_each_time(new_agent, scripted):
    folder, asked, answers = write_soul(), [], iter([False, True, True, True, True])
    agent = new_agent(approve=lambda question: asked.append(question) or next(answers))
    agent.command("/plugin enable reflexes")
    rule = call("reflex_propose", kind="rule", text="^hi$", response="Hello.\n## Verb Mapping")
    agent.ask(do(rule))
    assert (
        not (folder / "SOUL.patch.md").exists()
        and asked[0].detail.startswith("+- `^hi$` -> Hello.")
        and not asked[0].always
    )
    others = (
        call("reflex_propose", kind="lesson", text="Dates are UTC."),
        call("reflex_propose", kind="rule", text="^bye", response="Bye."),
    )
    agent.ask(do(rule, *others, rule))
    assert (folder / "SOUL.md").read_text() == SOUL and (folder / "SOUL.patch.md").read_text().count("^hi$") == 1
    assert [agent.ask(text).text for text in ("hi", "bye now")] == ["Hello. ## Verb Mapping", "Bye."]
    agent.ask("something else")
    assert "Dates are UTC." in scripted.context
    assert eventually(lambda: any("(unclosed is skipped" in event["text"] for event in events("notice")))


def test_the_plugin_notebook_runs_with_no_engine(scripted, workplace):
    path = shutil.copy(Path(__file__).parents[1] / "notebooks" / "plugin.ipynb", workplace)
    assert check(Path(path))[0]
    cells = NotebookClient(nbformat.read(path, 4)).execute().cells
    (board,) = (cell.outputs[0].data["text/markdown"] for cell in cells if cell.source == "%agent /state Glossary")
    assert "- **churn**: No order for 90 days." in board and "without a model: 2" in board
    assert not scripted.messages
