"""Each module here is a benchmark: its `measure(folder)` yields figures. Run `python -m benchmarks`."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

sys.path.append(str(ROOT / "tests"))  # for the tests' `support` package
