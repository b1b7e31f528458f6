"""What an engine's process inherits."""

import os

import pytest

from diploid_kernel.acp.engine import resolve


@pytest.mark.parametrize(("before", "after"), [("", "127.0.0.1"), ("localhost", "localhost,127.0.0.1"), ("*", "*")])
def test_no_proxy_is_asked_for_our_tool_server(monkeypatch, before, after):
    monkeypatch.setattr(os, "environ", {"HTTP_PROXY": "http://proxy.invalid", "NO_PROXY": before})
    environment = resolve("claude", {}).environment(None)
    assert environment["no_proxy"] == environment["NO_PROXY"] == after
