"""Python environments other than the one that runs the tests."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def environment(folder, *requirements):
    uv("venv", "--allow-existing", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin"


@cache
def oldest_kernel_python():
    folder = ROOT / ".cache" / f"oldest-kernel-{sys.implementation.cache_tag}"
    folder.parent.mkdir(exist_ok=True)
    oldest = "6.29.*" if sys.version_info < (3, 15) else "6.*"  # 6.29 cannot start there
    with FileLock(folder.with_suffix(".lock")):
        return str(environment(folder, f"ipykernel=={oldest}", "ipython==8.*", "--editable", ROOT) / "python")
