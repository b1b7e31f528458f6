"""Fits the weights of memory/ranking.py on the odd conversations that LOCOMO names, and tries them on the even ones.

LOCOMO=/path/to/locomo.jsonl python -m benchmarks.rig.fit_ranking [--embeddings]
"""

import argparse
import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from diploid_kernel.memory import ranking
from diploid_kernel.memory.memory import Memory, MemoryOptions

LIMIT = 10
STEPS = 20
RIDGE = 0.01  # keeps a signal that never varies at 0


class Question(NamedTuple):
    signals: np.ndarray  # a row for each candidate
    credit: np.ndarray  # each candidate's share of the evidence


def questions_of(conversation: dict[str, Any], embeddings: bool) -> Iterator[Question]:
    with TemporaryDirectory() as folder:
        memory = Memory(Path(folder), Path(folder), MemoryOptions(embeddings=embeddings))
        ids = {
            turn["id"]: memory.retain(turn["text"], when=datetime.fromisoformat(turn["when"]), thread=turn["thread"])
            for turn in conversation["turns"]
        }
        places = memory._ledger.read(lambda index: index.places_of(ids.values()))
        for question in conversation["questions"]:
            yield _question(memory, question["question"], [places[ids[turn]] for turn in question["evidence"]])
        memory.close()


def _question(memory: Memory, query: str, evidence: list[int]) -> Question:
    likeness, notice = memory._vectors.likeness(query)
    assert not notice, notice
    found = memory._ledger.read(lambda index: list(ranking.candidates(index, query, LIMIT, (), likeness)))
    credit = [evidence.count(entry.place) / len(evidence) for _, entry in found]
    return Question(np.array([signals for signals, _ in found], float), np.array(credit))


def fit(questions: list[Question]) -> np.ndarray:
    """Newton's method on the likelihood of the evidence, under a softmax over each question's candidates."""
    questions = [question for question in questions if question.credit.any()]
    weights = np.zeros(questions[0].signals.shape[1])
    for _ in range(STEPS):
        slope, curvature = -RIDGE * weights, RIDGE * np.eye(len(weights))
        for signals, credit in questions:
            odds = np.exp((scores := signals @ weights) - scores.max())
            chances = odds / odds.sum()
            centred = signals - chances @ signals
            slope += credit @ centred
            curvature += credit.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1, np.abs(step).max())  # a full step from far away overshoots
    return weights


def recall(questions: list[Question], weights: np.ndarray) -> float:
    """By score alone. The benchmark's figure also has the lifting of restatements."""
    shares = (credit[np.argsort(-signals @ weights)[:LIMIT]].sum() for signals, credit in questions if len(credit))
    return float(sum(shares) / len(questions))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.rig.fit_ranking", description=__doc__.partition("\n")[0])
    parser.add_argument("--embeddings", action="store_true", help="fit the weights that go with the default model")
    embeddings = parser.parse_args().embeddings
    if not (path := Path(os.environ.get("LOCOMO", ""))).is_file():
        parser.error("set LOCOMO to the path of the data set, as docs/benchmarks.md describes it")
    conversations = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    odd, even = (
        [question for each in conversations[first::2] for question in questions_of(each, embeddings)]
        for first in (0, 1)
    )
    shipped = ranking.WITH_MEANING if embeddings else ranking.BY_WORDS
    both = np.array(list(shipped.values())), fit(odd).round(1)
    print(f"{'':20} shipped  fitted")
    for name, old, new in zip(shipped, *both, strict=True):
        print(f"{name:20}{old:8.1f}{new:8.1f}")
    for name, half in (("odd", odd), ("even", even)):
        print(f"{f'recall@{LIMIT}, {name}':20}" + "".join(f"{recall(half, weights):8.3f}" for weights in both))


if __name__ == "__main__":
    main()
