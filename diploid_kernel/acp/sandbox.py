"""Confines an engine with bubblewrap. It keeps the network, which it needs for its model and our tools."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import EngineNotFound
from ..home import home, private_folder

_ISOLATION = "--unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL --ro-bind / / --dev /dev --proc /proc"
_SCRATCH = ("/tmp", "/run", "/var/tmp")  # with the sockets of systemd, D-Bus, Docker and the like
_RESOLVER = "/etc/resolv.conf"
_OUR_PACKAGE = Path(__file__).parents[1]  # with the built-in engines and the relay to our tools


@dataclass(frozen=True)
class Sandbox:
    project: Path
    writable: Sequence[str]
    readable: Sequence[Path]  # of what is hidden
    settings_file: Path | None

    def around(self, argv: list[str], state: Sequence[str]) -> list[str]:
        if not (program := shutil.which("bwrap")):
            advice = "Install bubblewrap, which needs Linux, or set sandbox to false."
            raise EngineNotFound(f"sandbox is on, and there is no bwrap to confine the engine with. {advice}")
        for folder in (Path(each).expanduser() for each in state if not each.endswith(".json")):
            private_folder(folder)
        mounts = sorted(self._mounts(argv, state), key=lambda mount: len(Path(mount[-1]).parts))
        options = (word for mount in mounts for word in mount)
        return [program, *_ISOLATION.split(), *options, "--chdir", str(self.project), "--", *argv]

    def _mounts(self, argv: list[str], state: Sequence[str]) -> Iterator[tuple[str, ...]]:
        from jupyter_core.paths import jupyter_runtime_dir

        # A kernel's connection file would let it run code outside.
        hidden = self._real((*_SCRATCH, home(), jupyter_runtime_dir(), "~/.ssh", "~/.mesh", "~/.twins"))
        yield from (("--tmpfs", path) for path in hidden)
        named = [word for word in (*argv, sys.executable) if os.path.isabs(word)]
        needed = (*map(Path, (*named, _RESOLVER)), *map(_installation, named), *self.readable, _OUR_PACKAGE)
        writable = self._real((self.project, *state, *self.writable))
        for path in self._real(needed):
            if _is_below(path, hidden) and not _is_below(path, writable) and path not in hidden:
                yield "--ro-bind", path, path
        yield from (("--bind", path, path) for path in writable)
        if self.settings_file:  # or it could turn the sandbox off
            yield from (("--ro-bind", path, path) for path in self._real([self.settings_file]))

    def _real(self, paths: Iterable[str | Path]) -> list[str]:
        found = (os.path.realpath(self.project / Path(path).expanduser()) for path in paths)
        return [path for path in dict.fromkeys(found) if os.path.exists(path)]


def _installation(program: str) -> Path:
    folder = Path(program).parent
    return folder.parent if folder.name == "bin" else folder


def _is_below(path: str, folders: list[str]) -> bool:
    return any(Path(path).is_relative_to(folder) for folder in folders)
