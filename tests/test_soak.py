"""A short run of benchmarks/soak.py, in which most turns meet a fault."""

from pathlib import Path


def test_a_short_soak(scripted, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    monkeypatch.setenv("DIPLOID_APPROVE", "all")  # so that what the soak sets is undone
    from benchmarks.soak import soak

    odds = {"agent kill": 0.2, "interrupt": 0.3, "kernel kill": 0.1}
    figures = {figure.label: figure for figure in soak(tmp_path, 12, 3, odds)}
    assert all(figures[f"{fault}s"].value for fault in odds)
    # Threads, files and memory are still warming up in so few turns.
    assert [str(each) for label, each in figures.items() if not each.is_met and "growth" not in label] == []
    assert figures["growth in processes"].is_met
