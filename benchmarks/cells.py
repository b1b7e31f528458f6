"""`%%agent` beside the peers that answer in a cell: agent-client-kernel, `%%hermes` and jupyter-ai's `%%ai`."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil
from support.environments import environment
from support.kernel import Kernel
from support.loopback import bare_environment

from . import ROOT
from .rig import cues
from .rig.figure import Figure
from .rig.kernel import StrictKernel, running_kernel
from .rig.timing import milliseconds

ROUNDS = 5
KERNEL = ("agent-client-kernel==0.2.0", "metakernel==0.30.4", "agent-client-protocol==0.6.3")  # as at its release
MAGICS = {"jupyter_ai_hermes_magics": "0.5.2", "jupyter_ai_magic_commands": "0.0.4"}
_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # else `%%ai` fetches a price list as it loads
_LOAD = """
import os, sys, threading, time, ipykernel.kernelapp, IPython
shell = IPython.InteractiveShell.instance()
threads, started = set(threading.enumerate()), time.process_time()
shell.extension_manager.load_extension(sys.argv[1])
for thread in set(threading.enumerate()) - threads:
    thread.join(2)
print(1000 * (time.process_time() - started), flush=True)
os._exit(0)
"""


def measure(folder: Path) -> Iterator[Figure]:
    agent = cues.agent_reading(cue := folder / "cue")
    os.environ["DIPLOID_ENGINE"] = shlex.join(agent)
    (shim := folder / "agent").write_text(f"#!/bin/sh\nexec {shlex.join(agent)}\n")
    shim.chmod(0o700)
    variables = bare_environment(folder) | _OFFLINE | dict.fromkeys(("ACP_AGENT_COMMAND", "HERMES_BIN_PATH"), str(shim))

    loads = {name: _load_time(_python_with(f"{name}=={release}"), name, variables) for name, release in MAGICS.items()}
    yield from _compare("%load_ext, CPU", _load_time(Path(sys.executable), "diploid_kernel", variables), loads)
    with running_kernel() as ours, ExitStack() as stack:
        theirs = StrictKernel(
            python=str(_python_with(*KERNEL)), module="agent_client_kernel", env=variables, load=False
        )
        stack.callback(theirs.stop)
        tasks = {
            "warm turn": (cues.saying(""), _time),
            **{f"{chunks:,} chunks": (cues.mixed(chunks), _time) for chunks in (500, 5000, 20_000)},
            "kernel's CPU for 10 s of stream": (cues.mixed(1000, 100), _cpu),
        }
        for label, (reply, meter) in tasks.items():
            runs = []
            for _ in range(1 if reply.per_second else ROUNDS):
                ours.run("%agent /new")
                runs.append([_turn(ours, "%%agent\n", reply, cue, meter), _turn(theirs, "", reply, cue, meter)])
            our_median, their_median = map(median, zip(*runs, strict=True))
            yield from _compare(
                label, our_median, {"agent-client-kernel": their_median}, 0.5 if meter is _time else None
            )


def _compare(label: str, ours: float, peers: dict[str, float], at_most: float | None = None) -> Iterator[Figure]:
    yield Figure(f"{label}, ours", ours, "ms")
    yield from (Figure(f"{label}, {name}", theirs, "ms") for name, theirs in peers.items())
    yield Figure(f"{label}, ours over the best", ours / min(peers.values()), "×", at_most)


def _python_with(requirement: str, *more: str) -> Path:
    folder = ROOT / ".cache" / requirement.replace("==", "-")
    return (
        environment(folder, "--compile-bytecode", requirement, *more, f"ipykernel=={version('ipykernel')}") / "python"
    )


def _load_time(python: Path, extension: str, variables: dict[str, str]) -> float:
    """With the threads that it starts."""
    load = partial(subprocess.check_output, [python, "-c", _LOAD, extension], env=variables, stderr=subprocess.DEVNULL)
    return median(float(load().split()[-1]) for _ in range(ROUNDS))


Meter = Callable[[Kernel, Callable[[], None]], float]


def _turn(kernel: Kernel, magic: str, reply: cues.Cue, cue: Path, meter: Meter) -> float:
    """After one that warms the engine. The reply's end must be among the cell's outputs."""

    def ask() -> None:
        assert mark in str(kernel.run(f"{magic}Tell me, {mark[::-1]}.").outputs)
        kernel.runs.clear()

    mark = cues.saying("Hello.").give(cue)
    ask()
    mark = reply.give(cue)
    return meter(kernel, ask)


def _time(kernel: Kernel, ask: Callable[[], None]) -> float:
    return milliseconds(ask)


def _cpu(kernel: Kernel, ask: Callable[[], None]) -> float:
    process = psutil.Process(kernel.manager.provisioner.pid)
    before = sum(process.cpu_times()[:2])
    ask()
    return 1000 * (sum(process.cpu_times()[:2]) - before)
