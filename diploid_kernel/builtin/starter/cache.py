"""Where converted models are kept, and how a missing one gets there."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from ...rpc import INTERNAL_ERROR, RpcError
from ..turn import Turn


async def model_folder(name: str, turn: Turn) -> Path:
    from huggingface_hub import cached_assets_path

    folder = cached_assets_path("diploid-kernel", namespace="models", subfolder=name) / "int8"
    if not folder.is_dir():
        await _install(name, folder, turn)
    return folder


async def _install(name: str, folder: Path, turn: Turn) -> None:
    """In a process of its own, which a cancel can stop at any point and which gives its memory back."""
    # Plain HTTP writes a file front to back, so its size is the progress.
    switches = dict.fromkeys(["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_PROGRESS_BARS", "HF_HUB_DISABLE_XET"], "1")
    command = [sys.executable, "-P", "-m", f"{__package__}.install", name, str(folder)]
    installer = await asyncio.create_subprocess_exec(*command, stdout=PIPE, env=os.environ | switches)
    assert installer.stdout
    try:
        async for line in installer.stdout:
            report = json.loads(line)
            if "error" in report:
                raise RpcError(INTERNAL_ERROR, report["error"])
            turn.progress(**report)
        status = await installer.wait()
    finally:
        with suppress(ProcessLookupError):
            installer.kill()
    if not folder.is_dir():
        message = f"Installing {name} ended with status {status}.\nIf memory ran out, choose a smaller model."
        raise RpcError(INTERNAL_ERROR, message)
