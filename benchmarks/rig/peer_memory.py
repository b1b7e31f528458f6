"""Run by diploid-agent's Python. Reads turns and questions as JSON, and prints what it recalls and how fast."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from diploid_agent.memory_backends import FileMemoryBackend
from diploid_agent.memory_models import MemoryItem


def main() -> None:
    given, answers = json.load(sys.stdin), []
    with TemporaryDirectory() as folder:
        memory = FileMemoryBackend(Path(folder), "benchmark")
        memory.retain([MemoryItem(turn["text"], turn["when"], tags=["memory"]) for turn in given["turns"]])
        for question in given["questions"]:
            started = time.process_time()
            blocks = memory.recall(question).split("\n\nMemory:\n")[1:11]
            milliseconds = 1000 * (time.process_time() - started)
            answers.append({"texts": [block.partition("\n\n")[2].strip() for block in blocks], "ms": milliseconds})
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
