"""The openai engine reaches the kernel's tools as any other agent does."""

from support.analysis import analyse
from support.model import MockModel


def test_it_reads_changes_and_plots_a_frame(new_kernel, monkeypatch):
    with MockModel() as model:
        monkeypatch.setenv("DIPLOID_ENGINE", "openai")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        plot = analyse(new_kernel())

    assert model.turns[-1].images == [plot]
