"""What must hold for any reply and any code. test_bad_days.py cuts the journal at every byte."""

import random
import uuid
from itertools import pairwise

from hypothesis import strategies as st
from support.fuzzing import EFFORT, fuzz
from support.scripted import do, python, tool

from diploid_kernel import Agent

PIECES = [
    "word ",
    "\n",
    "\n\n",
    "\r\n",
    "```",
    "`",
    "$",
    "$$x$$",
    "<b>",
    "![a](",
    "http://a:",
    "password1@b",
    ")",
    "- ",
]
PIECES += ["|a|", "    ", "é", "中", "😀", "\x1b[1m", "sk-", "A1" * 12, "hunter2", "eyJ", "_", "."]
STEPS = ["n += 1", "n *= 3", "rows.append(n)", "rows = rows[1:]", "print(n, rows)", "m = {'n': n}", "n += 2; 1 / 0"]

texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=30).map("".join)


def chunks(text, cuts):
    """In UTF-16 units, as an agent written in JavaScript cuts it."""
    units = text.encode("utf-16-le")
    edges = sorted({0, len(units), *(2 * cut % len(units) for cut in cuts)})
    return [units[start:end].decode("utf-16-le", "surrogatepass") for start, end in pairwise(edges)]


def without_footer(markdown):
    return markdown.rpartition("<small")[0]


@fuzz(texts, texts, st.lists(st.integers(0, 300), max_size=12), examples=20)
def test_however_a_reply_is_cut_it_renders_the_same(agent, monkeypatch, tmp_path, before, after, cuts):
    def rendered(cuts):
        def said(text):  # with pauses, or the chunks would be taken as one
            return [step for chunk in chunks(text, cuts) for step in (("say", chunk), ("sleep", 0.002))]

        reply = agent.ask(do(*said(before), tool(title="Look", status="completed"), *said(after)))
        return reply.text, without_footer(reply._repr_markdown_())

    monkeypatch.setenv("MY_KEY", "hunter2hunter2")
    assert rendered(cuts) == rendered([])


@fuzz(st.lists(texts, min_size=1, max_size=3), examples=4)
def test_a_record_file_gives_the_same_replies(scripted, tmp_path, said):
    def conversation():
        with Agent(record=record) as agent:
            answers = [
                agent.ask(do(("say", text), tool(title=text, rawInput={"a": text}), ("unique",))) for text in said
            ]
        return [(each.text, without_footer(each._repr_markdown_())) for each in answers], len(scripted.prompts)

    record = tmp_path / f"{uuid.uuid4().hex}.jsonl"
    assert conversation() == conversation()


def test_record_then_replay_gives_the_same_variables(new_book, scripted):
    dice, cells = random.Random(EFFORT), {"start": "n, rows, m, states = 1, [], None, []"}
    for number in range(8 * EFFORT):
        steps = map(python, dice.choices(STEPS, k=dice.randint(1, 3)))
        cells[f"ask{number}"] = f"%%agent\n{do(*steps)}"
        cells[f"own{number}"] = f"{dice.choice(STEPS[:-1])}\nstates.append(repr((n, rows, m)))"
    book = new_book(**cells)
    recorded = book.run_all().kernel.value("states"), len(scripted.prompts)
    assert (book.run_all().kernel.value("states"), len(scripted.prompts)) == recorded
