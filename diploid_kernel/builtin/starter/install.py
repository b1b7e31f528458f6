"""A program that downloads and converts one model, and reports on standard output in JSON lines."""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from filelock import FileLock
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

from ...rpc import Json
from .convert import WEIGHTS, Unsupported, check, convert

_REPORT_SECONDS = 0.25


class Installation:
    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder
        self._download = folder.with_name("download")
        self._draft = folder.with_name("draft")
        self._label = f"Waiting for {name}"
        self._total: int | None = None
        self._converted: int | None = None
        self.error: str | None = None

    def run(self) -> None:
        try:
            with FileLock(self._folder.with_name("lock")):
                if not self._folder.is_dir():
                    self._install()
        except Unsupported as error:
            self.error = f"starter cannot run {self._name}: {error}.\nChoose a model that /models lists."
        except Exception as error:
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            self.error = (
                f"{self._label} failed: {cause}\n"
                "Check the network, the free disk space and the model's name, then ask again."
            )

    def progress(self) -> Json:
        done = _largest_size(self._download) if self._converted is None else self._converted
        return {"label": self._label, "done": min(done, self._total or done), "total": self._total}

    def _install(self) -> None:
        self._clear()  # what a cancelled attempt left
        try:
            self._label = f"Downloading {self._name}"
            for file in ("config.json", "tokenizer.json"):
                hf_hub_download(self._name, file, local_dir=self._download)
            check(self._download)
            self._total = get_hf_file_metadata(hf_hub_url(self._name, WEIGHTS)).size
            hf_hub_download(self._name, WEIGHTS, local_dir=self._download)
            self._label, self._converted = f"Converting {self._name}", 0
            convert(self._download, self._draft, self._count)
            self._draft.rename(self._folder)
        finally:
            self._clear()

    def _count(self, size: int) -> None:
        self._converted = (self._converted or 0) + size

    def _clear(self) -> None:
        for folder in (self._download, self._draft):
            shutil.rmtree(folder, ignore_errors=True)


def _largest_size(folder: Path) -> int:
    """The size so far of the weights, whatever temporary name they have."""
    with suppress(OSError):  # a finished file is renamed under our feet
        return max((file.stat().st_size for file in folder.rglob("*")), default=0)
    return 0


def main(name: str, folder: str) -> None:
    installation = Installation(name, Path(folder))
    worker = Thread(target=installation.run, daemon=True)
    worker.start()
    while worker.is_alive():
        # If the engine has been killed, this raises and so ends the download.
        print(json.dumps(installation.progress()), flush=True)
        worker.join(_REPORT_SECONDS)
    print(json.dumps({"error": installation.error} if installation.error else installation.progress()))


if __name__ == "__main__":
    main(*sys.argv[1:])
