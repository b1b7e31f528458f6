"""Real kernels, whose cells must succeed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.kernel import Kernel, Run


class StrictKernel(Kernel):
    transport = "tcp"

    def run(self, code: str, **how: object) -> Run:
        run = super().run(code, **how)
        if run.error:
            raise RuntimeError(f"The cell failed: {run.error['evalue']}")
        return run


def quiet_kernels() -> None:
    """Else each kernel warns, among the figures, that its loopback sockets are not encrypted."""
    profile = Path(os.environ["IPYTHONDIR"], "profile_default")
    profile.mkdir(parents=True, exist_ok=True)
    (profile / "ipython_kernel_config.py").write_text("c.IPKernelApp.log_level = 'ERROR'")


@contextmanager
def running_kernel(*, load: bool = True) -> Iterator[Kernel]:
    quiet_kernels()
    kernel = StrictKernel(load=load)
    try:
        yield kernel
    finally:
        kernel.stop()
