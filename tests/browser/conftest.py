"""Starting JupyterLab and loading its page take longer than most tests, so each test borrows them."""

import os
import sys

import pytest
from support.lab import CHROMIUM, open_lab


@pytest.fixture(scope="package")
def standing_lab(tmp_path_factory):
    """Its root is a link, which each test points at its own folder."""
    if not CHROMIUM:
        pytest.skip("Browser tests need Chromium on PATH.")
    scratch = tmp_path_factory.mktemp("lab")
    (root := scratch / "root").symlink_to(scratch)
    with open_lab(root, scratch, settings={}) as lab:
        yield lab, root


@pytest.fixture
def lab(standing_lab, scripted, workplace, request):
    lab, root = standing_lab
    root.unlink()
    root.symlink_to(workplace)
    settings = {name: value for name, value in os.environ.items() if name.startswith(("DIPLOID_", "IPYTHONDIR"))}
    lab.add_kernel("python3", sys.executable, env=settings)
    failures = request.session.testsfailed
    yield lab
    errors, lab.errors = lab.errors, []
    lab.tidy(thoroughly=request.session.testsfailed > failures)
    assert not errors
