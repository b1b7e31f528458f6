"""When a round's recording stops holding. Each run is a script's, with a record file."""

import linecache
import os
import sys
import types
from pathlib import Path

import pytest
from support.scripted import write_settings

from diploid_kernel import Room

HEAD = "import functools, pathlib\nfrom functools import partial\n"
TAIL = """
from diploid_kernel import Room
with Room("desk", record="room.jsonl") as room:
    room.seat("seat", seated())
    answers = [room.ask(word).answers["seat"] for word in ("first", "second")]
"""
READS = "def read(name): return pathlib.Path(name).read_text()\n"


@pytest.fixture
def run(scripted, monkeypatch):
    """Returns the answers, and whether they were replayed."""

    def run(script, has_source=True):
        monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))
        monkeypatch.delitem(sys.modules, "own_checks", raising=False)
        Path("script.py").write_text(source := HEAD + script + TAIL)
        linecache.clearcache()
        before = recorded()
        exec(compile(source, os.path.abspath("script.py") if has_source else "<stdin>", "exec"), vars(main))
        return main.answers, recorded() == before

    def recorded():
        return Path("room.jsonl").exists() and Path("room.jsonl").read_bytes()

    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return run


SCRIPTS = {
    "source": "def seated(): return lambda act: 'OLD'",
    "variable": "words = ['OLD']\ndef seated(): return lambda act: words[0]",
    "helper": "def word(): return 'OLD'\ndef seated(): return lambda act: word()",
    "argument": "def say(word, act): return word\ndef seated(): return partial(say, 'OLD')",
    "bound list": "def say(words, act): return words[0]\ndef seated(): return partial(say, ['OLD'])",
    "keyword": "word = 'OLD'\ndef say(act, *, said=word): return said\ndef seated(): return say",
    "decorated": "@functools.cache\ndef say(act): return 'OLD'\ndef seated(): return say",
    "module": "import own_checks\ndef seated(): return own_checks.say",
    "imported": "from own_checks import say\ndef seated(): return say",
    "file": "def seated(): return lambda act: pathlib.Path('data/a.txt').read_text()",
    "file of a helper": READS + "def load(): return read('data/a.txt')\ndef seated(): return lambda act: load()",
    "folder and name": READS + "HOME = pathlib.Path('data')\ndef seated(): return lambda act: read(HOME / 'a.txt')",
    "file of an object": READS + "class Seat:\n def __init__(self): self.name = 'data/a.txt'\n"
    " def __call__(self, act): return read(self.name)\nseated = Seat",
}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_round_goes_stale_with_its_functions_and_what_they_read(run, script):
    Path("data").mkdir()
    for word, is_replayed in ("OLD", False), ("OLD", True), ("NEWER", False):
        Path("data/a.txt").write_text(word)
        Path("own_checks.py").write_text(f"WORD = {word!r}\ndef say(act): return WORD")
        assert run(script.replace("OLD", word)) == ([word, word], is_replayed)


def test_a_function_without_source_is_known_by_its_code(run):
    for word, is_replayed in ("OLD", False), ("OLD", True), ("NEWER", False):
        assert run(SCRIPTS["source"].replace("OLD", word), has_source=False) == ([word, word], is_replayed)


def test_a_functions_own_logs_and_its_secrets_make_nothing_stale(run, monkeypatch):
    script = """
calls = []
def say(log, key, act):
    calls.append(act.text), log.append(act.text), pathlib.Path("last.txt").write_text(act.text)
    return len(calls)
def seated(): return partial(say, [], __import__("os").getenv("MY_API_KEY"))"""
    for key, is_replayed in ("sk-first-0123456789abcdef", False), ("sk-second-0123456789abcdef", True):
        monkeypatch.setenv("MY_API_KEY", key)
        assert run(script) == (["1", "2"], is_replayed)


def test_what_starter_said_is_asked_again_of_a_real_engine(scripted, monkeypatch):
    write_settings(f"engines: {{starter: {{command: {scripted.command()}}}}}")
    for engine, asked in ("starter", 1), ("starter", 1), (scripted.command(), 2):
        monkeypatch.setenv("DIPLOID_ENGINE", engine)
        with Room("desk", record="room.jsonl") as room:
            room.seat("helper")
            room.ask("hello")
        assert len(scripted.prompts) == asked
