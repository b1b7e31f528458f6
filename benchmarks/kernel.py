"""What the extension costs in a real kernel."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from support.kernel import Kernel

from .rig.figure import Figure
from .rig.replies import PROMPT, SHORT, agent_saying
from .rig.timing import medians

KERNELS = 7
TURNS = 200


def measure(folder: Path) -> Iterator[Figure]:
    # Else each kernel warns, among the figures, that its loopback sockets are not encrypted.
    profile = Path(os.environ["IPYTHONDIR"], "profile_default")
    profile.mkdir(parents=True)
    (profile / "ipython_kernel_config.py").write_text("c.IPKernelApp.log_level = 'ERROR'")
    os.environ["DIPLOID_ENGINE"] = shlex.join(agent_saying(SHORT, folder))
    load, imports, first, warm, empty = map(median, zip(*(_session() for _ in range(KERNELS)), strict=True))
    yield Figure("%load_ext, CPU", load, "ms", at_most=50)
    yield Figure("first prompt, CPU for imports", imports, "ms")
    yield Figure("first prompt, CPU for the rest", first, "ms")
    yield Figure("warm %agent cell", warm, "ms")
    yield Figure("empty cell", empty, "ms")


def _session() -> list[float]:
    kernel = Kernel(load=False)

    def run(code: str) -> None:
        if error := kernel.run(code).error:
            raise RuntimeError(f"The cell failed: {error['evalue']}")

    def cpu(code: str) -> float:
        run(f"started = time.process_time()\n{code}\nspent = time.process_time() - started")
        return 1000 * float(kernel.value("spent"))

    try:
        run("import time")
        return [
            cpu("%load_ext diploid_kernel"),
            cpu("import diploid_kernel.notebook.magic, diploid_kernel.notebook.cell"),
            cpu(f"%agent {PROMPT}"),
            *medians(lambda: run(f"%agent {PROMPT}"), lambda: run("pass"), rounds=TURNS),
        ]
    finally:
        kernel.stop()
