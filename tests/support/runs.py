"""A notebook that is run cell by cell in fresh kernels and saved, as JupyterLab would."""

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from .kernel import Kernel
from .lab import KERNEL

RECORDING = "application/vnd.diploid.recording+json"


class Book:
    def __init__(self, path, new_kernel, **cells):
        self.path, self._new_kernel = path, new_kernel
        self.cells = {"load": "%load_ext diploid_kernel", **cells}
        self.runs = {}
        self.kernel: Kernel | None = None

    def restart(self):
        if self.kernel:
            self.kernel.stop()
        if not self.path.exists():
            self.save()
        self.kernel = self._new_kernel(notebook=self.path, load=False)
        return self

    def run(self, *names, stdin=True):
        for name in names:
            self.runs[name] = self.kernel.run(self.cells[name], cell=name, stdin=stdin)
        return self.runs[names[-1]]

    def run_all(self, save=True):
        self.restart()
        for name in self.cells:
            assert not self.run(name).error, self.runs[name].error
        return self.save() if save else self

    def save(self):
        cells = [new_code_cell(source, id=name, outputs=self._outputs(name)) for name, source in self.cells.items()]
        nbformat.write(new_notebook(cells=cells, metadata=KERNEL), self.path)
        return self

    def shown(self, name):
        return self.runs[name].markdown

    def _outputs(self, name):
        outputs = self.runs[name].outputs if name in self.runs else []
        return [nbformat.v4.new_output("display_data", output["data"]) for output in outputs if "data" in output]
