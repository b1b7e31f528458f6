"""1,000 turns in real kernels, while agents and kernels are killed and cells are interrupted at random."""

import os
import random
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil
from support.kernel import Kernel, Run
from support.scripted import PROGRAM, Scripted, do, events, journals, python

from diploid_kernel import errors
from diploid_kernel.journal.file import read
from diploid_kernel.journal.journal import Journal
from diploid_kernel.journal.state import ChatState

from .rig.figure import Figure
from .rig.kernel import quiet_kernels

TURNS = 1000
ODDS = {"agent kill": 0.05, "interrupt": 0.08, "kernel kill": 0.03}
_STEPS = (("repeat", "A few words more. ", 10, 0.002), python("count = 1"), ("say", "The end."))
_EXPECTED = {"KeyboardInterrupt", *vars(errors)}
_SIZES = """gc.collect()
print(*(
    sum(each.size for each in tracemalloc.take_snapshot().statistics("filename") if part in str(each.traceback))
    for part in ("diploid_kernel", "")
))"""
_STRETCHES = 5
_SETTLING = 10  # seconds in which what is ending must have ended


def measure(folder: Path) -> Iterator[Figure]:
    return soak(folder, TURNS, int(os.environ.get("SOAK_SEED", "1")), ODDS)


@dataclass
class Census:
    processes: int
    threads: int
    descriptors: int
    kilobytes: float


def soak(folder: Path, turns: int, seed: int, odds: dict[str, float]) -> Iterator[Figure]:
    """Kernels are killed in the first half only, so that a leak has the whole second half to show."""
    survivable = {fault: chance for fault, chance in odds.items() if fault != "kernel kill"}
    stretch = turns // 2 // _STRETCHES
    trial = Trial(folder, random.Random(seed))
    try:
        trial.suffer(turns // 2, odds)
        counts = [trial.census()]
        for _ in range(_STRETCHES):
            trial.suffer(stretch, survivable)
            counts.append(trial.census())
        ours, all_code = trial.growth_in_objects(2 * stretch)
    finally:
        trial.kernel.stop()

    before, after = counts[0], counts[-1]
    yield from (Figure(f"{fault}s", trial.faults[fault]) for fault in odds)
    yield from _accounts(trial)
    yield Figure("processes left at the end", trial.survivors(), at_most=0)
    yield Figure("growth in processes", after.processes - before.processes, at_most=0)
    yield Figure("growth in threads", after.threads - before.threads, at_most=2)
    yield Figure("growth in open files", after.descriptors - before.descriptors, at_most=2)
    yield Figure("growth in memory", (after.kilobytes - before.kilobytes) / 1024, "MB")
    # The median leaves out what happens once, such as the imports for a first traceback.
    usual = median(later.kilobytes - earlier.kilobytes for earlier, later in pairwise(counts))
    yield Figure("growth in memory, for each turn", usual / stretch, "KB")
    yield Figure("growth in objects, for each new cell", all_code / 1024, "KB")
    yield Figure("growth in objects that our code made", ours / 1024, "KB", at_most=2)


def _accounts(trial: "Trial") -> Iterator[Figure]:
    prompts, ends = events("prompt"), events("end")
    journalled = {event["text"].strip() for event in prompts}
    sent = Counter(prompt.strip() for prompt in trial.engine.prompts if prompt.startswith("Prompt"))  # no summaries
    yield Figure("turns cut short", sum(end["stop_reason"] != "end_turn" for end in ends))
    lost = {*trial.accepted, *sent} - journalled
    yield Figure("accepted prompts lost", len(lost), at_most=0)
    for prompt in lost:
        print(f"    {prompt.splitlines()[0]} Its cell showed: {trial.accepted.get(prompt)}")
    yield Figure("prompts sent twice", sum(times > 1 for times in sent.values()), at_most=0)
    yield Figure("turn numbers used twice", len(prompts) - len({event["turn"] for event in prompts}), at_most=0)
    yield Figure("turns without exactly one end", _mismatches(prompts, ends), at_most=0)
    yield Figure("cells that failed without cause", len(trial.failures), at_most=0)
    for failure in trial.failures:
        print(f"    {failure}")
    (path,) = journals()
    with closing(Journal(path)) as opened:
        folded = ChatState(read(path)).turns
        different = sum(turn != opened.state.turns.get(number) for number, turn in folded.items())
    yield Figure("turns that the checkpoint has differently", different, at_most=0)


def _mismatches(prompts: list[dict], ends: list[dict]) -> int:
    ended = Counter(end["turn"] for end in ends)
    return sum(ended[prompt["turn"]] != 1 for prompt in prompts)


class Trial:
    def __init__(self, folder: Path, dice: random.Random) -> None:
        self.engine = Scripted(folder / "received.jsonl")
        self.faults: Counter[str] = Counter()
        self.accepted: dict[str, str] = {}  # prompt → what its cell showed
        self.failures: list[str] = []
        self._dice, self._asked, self._last_fault = dice, 0, ""
        self._lengths = deque([0.1], maxlen=9)  # of calm turns, so that a fault can land anywhere in one
        self._seen: set[psutil.Process] = set()
        os.environ.update(DIPLOID_ENGINE=self.engine.command(), DIPLOID_APPROVE="all")
        quiet_kernels()
        self.kernel = Kernel()

    def suffer(self, turns: int, odds: dict[str, float]) -> None:
        for fault in self._dice.choices([*odds, ""], [*odds.values(), 1 - sum(odds.values())], k=turns):
            self._turn(fault)

    def census(self) -> Census:
        """After two calm turns, so that an engine is running and the last one is gone."""
        self.suffer(2, {})
        _wait_until(lambda: len(self._agents()) == 1)
        kernel = self._process()
        return Census(len(self._family()), kernel.num_threads(), kernel.num_fds(), kernel.memory_info().rss / 1024)

    def growth_in_objects(self, turns: int) -> tuple[float, float]:
        """Bytes for each calm turn: from our code, and from any. The first round only replaces what was there."""
        self.kernel.start("import gc, tracemalloc; tracemalloc.start()")
        sizes = []
        for _ in range(2):
            self.suffer(turns, {})
            run = self.kernel.start(_SIZES)
            sizes.append([int(size) for size in run.until(lambda run=run: "\n" in run.printed).printed.split()])
        ours, all_code = ((after - before) / turns for before, after in zip(*sizes, strict=True))
        return ours, all_code

    def survivors(self) -> int:
        _wait_until(lambda: not any(map(_is_alive, self._seen)))
        return sum(map(_is_alive, self._seen))

    def _turn(self, fault: str) -> None:
        self._asked += 1
        agents = self._agents() if fault else []  # now, since looking for them takes as long as a turn
        prompt, started = f"Prompt {self._asked}.\n{do(*_STEPS)}", time.monotonic()
        run = self.kernel.start(f"%%agent --chat soak\n{prompt}")
        if fault:
            run.until(lambda: run.messages)
            time.sleep(self._dice.random() * median(self._lengths))
            self._strike(fault, agents)
        if fault != "kernel kill":
            # Not its reply: ipykernel sends none for a cell that is interrupted just before or after its code.
            run.until(lambda: any(message["content"].get("execution_state") == "idle" for message in run.messages))
            self._judge(run, fault)
        if run.markdown:
            self.accepted[prompt] = run.markdown
        if not fault:
            self._lengths.append(time.monotonic() - started)
        self._last_fault = fault
        self.kernel.runs.clear()

    def _strike(self, fault: str, agents: list[psutil.Process]) -> None:
        self.faults[fault] += 1
        if fault == "interrupt":
            self.kernel.manager.interrupt_kernel()
        elif fault == "agent kill":
            for agent in agents or self._agents():
                with suppress(psutil.NoSuchProcess):
                    agent.kill()
        else:
            self._process().kill()  # the kernel alone, as the system does when memory runs out
            while self.kernel.client.iopub_channel.msg_ready():
                self.kernel.pump()
            self.kernel.stop()
            self.kernel = Kernel()

    def _judge(self, run: Run, fault: str) -> None:
        """A fault at the very end of one turn may strike the next."""
        is_struck = fault or self._last_fault
        if run.error and not (is_struck and run.error["ename"] in _EXPECTED):
            self.failures.append(f"Prompt {self._asked}: {run.error['ename']}: {run.error['evalue']}")
        elif not is_struck and "The end." not in run.markdown:
            self.failures.append(f"Prompt {self._asked} got only: {run.markdown}")

    def _process(self) -> psutil.Process:
        return psutil.Process(self.kernel.manager.provisioner.pid)

    def _family(self) -> set[psutil.Process]:
        family = set(self._process().children(recursive=True))
        self._seen |= family
        return family

    def _agents(self) -> list[psutil.Process]:
        agents = []
        for process in self._family():
            with suppress(psutil.Error):
                agents += [process] * (process.cmdline()[2:3] == [str(PROGRAM)])
        return agents


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _SETTLING
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
