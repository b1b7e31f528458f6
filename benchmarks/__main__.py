"""Runs benchmarks, and prints each figure beside its target. The status is 1 if a target is missed."""

import argparse
import os
import pkgutil
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from . import __path__ as package_path

NAMES = [name for _, name, is_rig in pkgutil.iter_modules(package_path) if not is_rig and name != "__main__"]


def run(name: str) -> bool:
    """Run one benchmark in an empty folder, with none of the developer's settings."""
    benchmark = import_module(f".{name}", __package__)
    print(f"\n{name}: {benchmark.__doc__}", flush=True)
    for variable in [variable for variable in os.environ if variable.startswith("DIPLOID_")]:
        del os.environ[variable]
    is_met = True
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(DIPLOID_HOME=f"{folder}/state", IPYTHONDIR=f"{folder}/ipython")
        for figure in benchmark.measure(Path(folder)):
            print(f"  {figure}", flush=True)
            is_met &= figure.is_met
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; by default all")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(NAMES)}")
    results = [run(name) for name in names]
    return 0 if all(results) else 1


sys.exit(main())
