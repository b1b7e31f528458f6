"""A script that ends an engine and all that it started, once its own input closes.

The kernel holds the other end of that input, so this also works after `kill -9`. Agents put some
children in process groups of their own; those are found by a variable that they inherit.
"""

import os
import sys
import time

MARKER = "DIPLOID_OWNER"
_GRACE = 1.0


def sweep(owner: str, leader: int | None) -> None:
    from contextlib import suppress

    import psutil

    def survivors(known: set[psutil.Process]) -> set[psutil.Process]:
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                in_group = sys.platform != "win32" and os.getpgid(process.pid) == leader
                is_ours = in_group or process in known or process.environ().get(MARKER) == owner
                if is_ours and process.status() != psutil.STATUS_ZOMBIE:
                    found |= {process, *process.children(recursive=True)}
        return found

    start = time.monotonic()
    known: set[psutil.Process] = set()
    while (left := survivors(known)) and (waited := time.monotonic() - start) < 3 * _GRACE:
        for process in left:
            with suppress(psutil.Error):
                if waited > _GRACE:
                    process.kill()
                elif process not in known:
                    process.terminate()
        known |= left
        time.sleep(0.03)


if __name__ == "__main__":
    pid = sys.stdin.read()
    sweep(sys.argv[1], int(pid) if pid else None)
