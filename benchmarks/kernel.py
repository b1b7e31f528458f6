"""What the extension costs in a real kernel."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .rig.figure import Figure
from .rig.kernel import running_kernel
from .rig.replies import PROMPT, SHORT, agent_saying
from .rig.timing import medians

KERNELS = 7
TURNS = 200


def measure(folder: Path) -> Iterator[Figure]:
    os.environ["DIPLOID_ENGINE"] = shlex.join(agent_saying(SHORT, folder))
    load, imports, first, warm, empty = map(median, zip(*(_session() for _ in range(KERNELS)), strict=True))
    yield Figure("%load_ext, CPU", load, "ms", at_most=50)
    yield Figure("first prompt, CPU for imports", imports, "ms")
    yield Figure("first prompt, CPU for the rest", first, "ms")
    yield Figure("warm %agent cell", warm, "ms")
    yield Figure("empty cell", empty, "ms")


def _session() -> list[float]:
    def cpu(code: str) -> float:
        kernel.run(f"started = time.process_time()\n{code}\nspent = time.process_time() - started")
        return 1000 * float(kernel.value("spent"))

    with running_kernel(load=False) as kernel:
        kernel.run("import time")
        return [
            cpu("%load_ext diploid_kernel"),
            cpu("import diploid_kernel.notebook.magic, diploid_kernel.notebook.cell"),
            cpu(f"%agent {PROMPT}"),
            *medians(lambda: kernel.run(f"%agent {PROMPT}"), lambda: kernel.run("pass"), rounds=TURNS),
        ]
