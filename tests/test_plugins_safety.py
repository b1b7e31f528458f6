"""Plugins lose no state, cannot be got round, and cannot hang a chat."""

import sys

import pytest
from support.rows import Censor
from support.scripted import call, do, eventually, identity, python, write_file, write_settings

from diploid_kernel import DiploidError, Plugin
from diploid_kernel.plugins import Answer, Refuse, Rewrite, command, tool


class Basket(Plugin):
    state = {"items": []}  # noqa: RUF012

    @tool
    def put(self, item: str) -> str:
        """Add an item."""
        self.state["items"].append(item)
        return " ".join(self.state["items"])


def test_a_plugin_with_only_tools_has_its_state_after_a_restart_and_a_branch(new_agent):
    for item in "ab":
        with new_agent(chat="kept") as agent:
            agent.plugin(Basket)
            reply = agent.ask(do(call("put", item=item)))
    assert "a b" in reply.text
    agent.command("/branch turn 1")
    assert "a c" in agent.ask(do(call("put", item="c"))).text


def test_what_a_guard_notes_outside_a_turn_is_kept(new_agent):
    class Commands:
        state = {"seen": 0}  # noqa: RUF012

        def before_command(self, line):
            self.state["seen"] += line == "/new"

    with new_agent(chat="kept") as agent:
        agent.plugin(Commands)
        agent.command("/new")
    agent.plugin(Commands)
    assert agent.command("/state Commands").split() == ["seen", "1"]


def test_what_a_guard_has_rewritten_or_refused_is_not_passed_on(new_agent, scripted, workplace):
    write_file(identity() / "skills" / "thank" / "SKILL.md", "---\nname: thank\ndescription: Thanks.\n---\nThank them.")
    agent = new_agent("--offer=", record="turns.jsonl")
    agent.plugin(Censor)
    agent.plugin(type("Pong", (), {"before_turn": lambda self, message: Answer("pong") if "ping" in message else None}))
    agent.ask("greet Ada")
    agent.ask("ping Ada")
    agent.command("/thank Ada")
    agent.command("/restart")
    agent.ask("hello")
    assert "<user>greet someone</user>" in scripted.context and "<user>ping someone</user>" in scripted.context
    files = [workplace / name for name in ("out.md", "out.jsonl", "out.ipynb")]
    for file in files:
        agent.command(f"/export {file.name}")
    shown = [agent.command(line) for line in ("/history", "/history greet", "/sessions")]
    for text in (*shown, *(file.read_text() for file in (*files, workplace / "turns.jsonl"))):
        assert "greet someone" in text and "Ada" not in text
    with pytest.raises(DiploidError, match="classified"):
        agent.ask("greet the top secret guest")
    found = agent.ask(do(call("history_search", query="greet"))).text
    assert "greet someone" in found and "Ada" not in found and "guest" not in found
    assert "/thank someone" in scripted.prompts and "Ada" not in str(scripted.messages)


def test_a_reflex_does_not_get_round_a_guard(agent):
    write_file(identity() / "SOUL.md", "## Verb Mapping\n- start over -> /new\n")
    agent.command("/plugin enable reflexes")
    agent.plugin(type("Guard", (), {"before_command": lambda self, line: Refuse("no") if line == "/new" else None}))
    with pytest.raises(DiploidError, match="Guard refuses"):
        agent.ask("start over")


def test_reflexes_count_only_what_they_have_answered(agent, scripted):
    write_file(identity() / "SOUL.md", "## Rules of Engagement\n- ping -> pong\n")
    agent.command("/plugin enable reflexes")
    agent.plugin(type("Guard", (), {"before_turn": lambda self, message: Refuse("no") if "!" in message else None}))
    agent.command("/subagent ping")
    agent.wait()
    with pytest.raises(DiploidError, match="Guard refuses"):
        agent.ask("ping!")
    assert agent.ask("ping").text == "pong" and len(scripted.prompts) == 2
    assert "so far: 1. The last was: pong" in agent.command("/state reflexes")


def test_a_plugin_sets_a_wake_for_a_time_that_will_come(agent, scripted):
    @agent.plugin
    class Alarm(Plugin):
        @command
        def alarm(self, seconds):
            return self.wake("ring", float(seconds))

    for seconds in ("nan", "1e12", "-1"):
        with pytest.raises(DiploidError, match="from 0 seconds to a year"):
            agent.command(f"/alarm {seconds}")
    assert agent.command("/alarm 0") == "wake-1"
    assert eventually(lambda: scripted.prompts) == ["[wake-1, set by the plugin] ring"]


def test_a_file_is_not_mistaken_for_another_of_its_name(agent, workplace):
    for folder in "ab":
        source = f"from diploid_kernel.plugins import Answer\nclass G:\n before_turn = lambda self: Answer({folder!r})"
        write_settings(f"plugins: ['{write_file(workplace / folder / 'guard.py', source)}']")
        assert agent.ask("which?").text == folder
    write_settings(f"plugins: ['{workplace}/a/guard.py', '{workplace}/b/guard.py']")
    with pytest.raises(DiploidError, match="are both named guard"):
        agent.ask("which?")


def test_a_rewrite_that_is_no_text_refuses(agent, scripted):
    agent.plugin(type("Sloppy", (), {"before_turn": lambda self: Rewrite(None)}))
    with pytest.raises(DiploidError, match="Rewrite takes text"):
        agent.ask("hello")


@pytest.mark.parametrize("wait", [lambda agent: agent.map(["x"]), lambda agent: agent.close()])
def test_a_hook_that_would_block_the_loop_is_refused(agent, new_agent, wait):
    other = new_agent()
    agent.plugin(type("Waiting", (), {"before_turn": lambda self: wait(other)}))
    with pytest.raises(DiploidError, match="hook cannot wait"):
        agent.ask("hello")


def test_a_guard_can_ask_another_agent_but_not_its_own(agent, new_agent):
    judges = [new_agent()]

    @agent.plugin
    class Judge:
        async def before_turn(self, message):
            return Refuse((await judges[-1].ask_async(message)).text)

    with pytest.raises(DiploidError, match="refuses: You said: hello"):
        agent.ask("hello")
    judges.append(agent)
    with pytest.raises(DiploidError, match="Use another Agent"):
        agent.ask("hello")


@pytest.fixture
def module(workplace, monkeypatch):
    monkeypatch.syspath_prepend(workplace)
    source = "from diploid_kernel.plugins import Answer\nWORDS = ['{}']\n"
    source += "class Echo:\n    def before_turn(self): return Answer(WORDS[-1])\n"
    yield lambda word: (workplace / "echoing.py").write_text(source.format(word))
    sys.modules.pop("echoing", None)


def test_enabling_uses_the_module_that_the_user_has_imported(agent, module):
    module("one")
    import echoing

    echoing.WORDS.append("set by the user")
    agent.command("/plugin enable echoing")
    assert sys.modules["echoing"] is echoing and agent.ask("x").text == "set by the user"


def test_an_imported_class_is_reloaded_from_its_module(agent, module):
    module("one")
    from echoing import Echo

    agent.plugin(Echo)
    module("two")
    agent.command("/plugin reload Echo")
    assert agent.ask("x").text == "two"
    agent.close()
    assert agent.ask("x").text == "two"


def test_a_class_given_from_a_cell_is_reloaded_as_the_cell_now_defines_it(kernel):
    define = "class Echo:\n    def before_turn(self): return Answer({!r})"
    kernel.run("from diploid_kernel import Agent\nfrom diploid_kernel.plugins import Answer\nagent = Agent()")
    kernel.run("@agent.plugin\n" + define.format("one"))
    kernel.run(define.format("two"))
    kernel.run("agent.command('/plugin reload Echo')")
    assert kernel.value("agent.ask('x')") == "two"


def test_an_option_that_was_masked_is_asked_for_again(new_agent, workplace, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", secret := "s3cr3t-value-0123456789")
    (workplace / "keyed.py").write_text("class K:\n    def __init__(self, key): ...\n    def before_turn(self): ...")
    with new_agent(chat="kept") as agent:
        agent.command(f"/plugin enable keyed.py key={secret}")
    with pytest.raises(DiploidError, match="key is masked"):
        new_agent(chat="kept").ask("hello")


def test_a_spent_budget_does_not_stop_a_replay(new_book, scripted):
    spend = ("respond", {"stopReason": "end_turn", "usage": {"inputTokens": 5000, "outputTokens": 1}})
    book = new_book(on="%agent /plugin enable budget tokens=5000", ask="%agent " + do(python("made = 42"), spend))
    book.run_all().run_all()
    assert book.kernel.value("made") == "42" and len(scripted.prompts) == 1
