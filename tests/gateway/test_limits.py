"""Limits come before work: what is too large is refused or cut before it is redacted."""

import random
from collections import Counter

import pytest

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common import limits, redaction
from teamlore.common.redaction import CUT_NOTE, redact, redact_edges
from teamlore.local.arguments import prepare_arguments
from teamlore_cli.capture.transcripts.batching import event_of
from teamlore_cli.capture.transcripts.turns import Turn

TOO_LONG = "x" * (limits.TEXT_BYTES + 1)
TURN = {"role": "user", "content": "A turn that is within the limits."}
FILLER = "Nothing to see here.\n" * 4_000
# Each holds the word "hidden" all through the part that must not be kept.
SECRETS = {
    "token": "ghp_" + "hidden1A" * 5,
    "url": "postgres://app:" + "hidden1A" * 5 + "@db/app",
    "quoted": 'password = "' + "hidden 1A " * 300 + '"',
    "jwt": "eyJ" + ".".join(["hidden1A" * 500] * 3),
    "span": "<private>" + "hidden words " * 10_000 + "</private>",
    "key": "-----BEGIN PRIVATE KEY-----\n" + "hidden1A\n" * 10_000 + "-----END PRIVATE KEY-----",
}


@pytest.fixture
def redacted_lengths(monkeypatch):
    """The length of each text that the rules of redaction are run on."""
    lengths = []
    rules_for = redaction._rules_for

    def record(text):
        lengths.append(len(text))
        return rules_for(text)

    monkeypatch.setattr(redaction, "_rules_for", record)
    return lengths


@pytest.mark.parametrize(
    "operation, arguments, message",
    [
        ("append_events", {"events": [TURN, TURN | {"content": TOO_LONG}]}, "events.1.content"),
        ("append_events", {"events": [TURN | {"content": "\ud83d" + TOO_LONG}]}, "1 MiB"),
        ("append_events", {"events": [TURN] * 1_001}, "1000"),
        ("append_raw", TURN | {"unknown": TOO_LONG}, "unknown: It is over"),
        ("append_raw", TURN | {"metadata": {"a": ["x" * 1_000] * 2_000}}, "metadata: It is over"),
        ("search", {"query": "mysql_" * 10_000}, "10000"),
    ],
)
def test_gateway_redacts_nothing_of_a_request_past_a_limit(
    lore, redacted_lengths, operation, arguments, message
):
    with pytest.raises(LimitExceeded, match=message):
        lore.call(operation, sessionId="s", **arguments)
    assert redacted_lengths == []


def test_countless_wrong_arguments_are_counted_and_not_listed(lore):
    with pytest.raises(InvalidRequest, match="30,000 arguments are unknown"):
        lore.call("search", query="a", **{f"a{number}": 1 for number in range(30_000)})


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"events": [TURN, {"content": TOO_LONG}]}, "events.1.content: It is over the limit of 1"),
        ({"content": "é" * (limits.TEXT_BYTES // 2 + 1)}, "content: It is over"),
        ({"metadata": {TOO_LONG: 1}}, "metadata: It is over"),
        ({"events": [TOO_LONG[1:]] * 9}, "8 MB"),
    ],
)
def test_client_redacts_nothing_of_a_request_past_a_limit(redacted_lengths, arguments, message):
    with pytest.raises(LimitExceeded, match=message):
        prepare_arguments("append_events", arguments)
    assert redacted_lengths == []


def test_ingest_redacts_little_more_than_it_keeps(redacted_lengths):
    text = "First. " + FILLER * 100 + "Last."
    skipped = Counter()

    content = event_of(Turn("s", None, "1", "user", text, None, {}), skipped)["content"]

    kept = limits.TEXT_BYTES // 2 - 1_024
    assert content == text[:kept] + CUT_NOTE + text[-kept:]
    assert skipped == {"shortened_texts": 1}
    assert sum(redacted_lengths) < 1.1 * limits.TEXT_BYTES


def test_turn_that_fits_once_it_is_redacted_is_kept_whole():
    text = f"Before <private>{FILLER * 30}</private> after."
    skipped = Counter()
    content = event_of(Turn("s", None, "1", "user", text, None, {}), skipped)["content"]
    assert (content, skipped) == ("Before [REDACTED:private] after.", {})


@pytest.mark.parametrize("kind", SECRETS)
def test_cut_through_a_secret_leaves_none_of_it(kind):
    secret = SECRETS[kind]
    assert "hidden" not in redact(secret)
    window = 100 + 2 * redaction._CUT_MARGIN_CHARS
    chance = random.Random(1)
    for _ in range(5):
        inside = chance.randrange(20, min(len(secret), window))
        around = FILLER[: window - inside - 1]
        text = f"{around} {secret} {FILLER} {secret} {around}"

        edges = redact_edges(text, 100)

        assert CUT_NOTE in edges
        assert "hidden" not in edges
        assert (edges[:100], edges[-100:]) == (redact(text)[:100], redact(text)[-100:])
