"""Secrets stay out of what we keep."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scripted import do, journals, tool

from diploid_kernel.errors import EngineExited
from diploid_kernel.masking import MaskedStream, Masker

KEY = "correct horse battery"
TOKEN = "sk-" + "a1B2" * 8
PEM = "-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END PRIVATE KEY-----"
MASKER = Masker([("MY_API_KEY", KEY), ("DATABASE_URL", "postgres://me:hunter2hunter2@db/x")])


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"it is {KEY}!", KEY),
        (f"密钥是{TOKEN}。", TOKEN),
        ("the password hunter2hunter2", "hunter2"),
        ("mysql://root:opensesame@host", "opensesame"),
        (PEM, "QUJD"),
    ],
)
def test_secrets_are_masked(text, secret):
    assert secret not in MASKER.text(text) and "[masked" in MASKER.text(text)


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=Tr0ub4d!or&3xyz",
        "export PG_PASSWORD=correcthorse",
        'A_PASSWORD="my long pass 1"',
        "  api_key: abcd1234efgh",
    ],
)
def test_a_labelled_secret_is_masked_whole(line):
    assert re.fullmatch(r'.*[=:] ?"?\[masked\]"?', MASKER.data(f"é\n{line}")[2:])


def test_a_bundle_is_masked_at_every_depth():
    assert MASKER.bundle({"application/json": {"a": [(TOKEN,)]}}) == {"application/json": {"a": [["[masked]"]]}}


def test_code_and_paths_with_such_labels_are_not():
    code = 'password = read_password()\nf(password=password, api_key=os.environ["K"], sort_key="customer_id")\n'
    code += 's3_key = "exports/2024/03/sales_north.csv"\nprimary_key = "customer_id_2024_03_north"'
    assert MASKER.data(code) == code


def test_ordinary_values_are_not():
    environment = {"USE_TOKEN": "true", "MAX_TOKENS": "100000000", "KEY": "short", "SSH_KEY": "/usr/bin/env"}
    text = f"{' '.join(environment.values())} risk-{'a1' * 20} sk-learn-is-a-library-for-models hf_hub_download"
    assert Masker(environment.items()).text(text) == text


@settings(max_examples=1500, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([KEY, TOKEN, PEM, "a://u:longpassword@h", "correct", "s", "ta", " ", "\n", "😀"])),
    st.lists(st.integers(1, 9), min_size=1),
)
def test_chunks_are_masked_as_the_whole_is(pieces, sizes):
    text = "".join(pieces)
    rest, stream, shown = text.replace("😀", "\ud83d\ude00"), MaskedStream(MASKER), ""
    while rest:
        sizes = [*sizes[1:], sizes[0]]
        shown, rest = shown + stream.feed(rest[: sizes[0]]), rest[sizes[0] :]
    assert shown + stream.feed("", last=True) == MASKER.text(text)


def test_no_secret_reaches_the_journal(agent, scripted, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "canary-value-1234")
    steps = ("say", "canary-va"), ("sleep", 0.1), ("say", "lue-1234"), tool(rawInput={"k": TOKEN})
    with pytest.raises(EngineExited) as failure:
        agent.ask(do(*steps, ("exit", 1, "canary-value-1234")))
    kept = journals()[0].read_text() + str(failure.value)
    assert "canary-value" not in kept and TOKEN not in kept and '"text":"[masked SERVICE_TOKEN]"' in kept
    assert TOKEN in scripted.prompts[0]
