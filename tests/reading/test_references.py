"""Whatever teamlore prints as a reference can be opened, and by nobody who may not read it."""

import random
import re

import pytest

from teamlore import InvalidRequest, NotFound, TeamloreError
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.errors import Forbidden
from tests.reading.history import COMMIT, SESSION, retries, said
from tests.support.harness import AGENT, REPO

SECRET = "github.com/acme/secret"
MEMBER = Principal("member", AGENT_CAPABILITIES, scopes=frozenset({f"repo:{REPO}"}))


@pytest.fixture
def lore(lore):
    lore.call("append_events", sessionId=SESSION, branch="retries", events=retries())
    return lore


def resolve(lore, reference, **arguments):
    return lore.call("resolve_reference", reference=reference, **arguments)


def place(lore, reference):
    resolved = resolve(lore, reference)
    cited = resolved["cited"] and (resolved["cited"]["fromSeq"], resolved["cited"]["throughSeq"])
    return resolved["conversation"]["sessionId"], cited


def read_on(lore, reference, **arguments):
    return lore.call("read_on", reference=reference, **arguments)["text"]


def test_every_printed_form_of_a_turn_opens_it(lore):
    forms = {
        SESSION: None,
        f"({SESSION})": None,
        "7b0e": None,
        "claude_code:7b0e5c…": None,
        "7b0e5c1a#7": (7, 7),
        "[7b0e5c1a#7]": (7, 7),
        "`7b0e5c1a#7`.": (7, 7),
        "7b0e5c1a 7": (7, 7),
        f"{SESSION} #7": (7, 7),
        f"{SESSION}#7": (7, 7),
        f"assistant turn {SESSION} #7,": (7, 7),
        f"checkpoint {SESSION} #3-6": (3, 6),
        "7b0e5c1a#3\u20136": (3, 6),
        "7b0e5c1a#3-": (3, 9),
        "7b0e5c1a#3-900": (3, 9),
        "c0ffee1": (6, 6),
        "commit c0ffee1234": (6, 6),
    }
    assert {form: place(lore, form) for form in forms} == {
        form: (SESSION, cited) for form, cited in forms.items()
    }


def test_feeds_open_by_what_is_printed_of_them(lore):
    metadata = {"commitMessage": True, "commit": COMMIT, "author": "Ana", "files": ["a.py"]}
    commit = said("assistant", "Cap the delay", "2026-03-01T10:00:00Z")
    commit |= {"id": COMMIT, "metadata": metadata}
    lore.call("append_events", sessionId="git:commits", events=[commit, said("assistant", "Next")])
    guide = said("assistant", "Use uv.") | {"metadata": {"path": "AGENTS.md"}}
    lore.call("append_events", sessionId="git:instructions", events=[guide])
    lore.call("record_event", summary="The linter fails.", status="failure", commands=["make lint"])

    for form in ("git:commits#1", f"commit {COMMIT[:8]}", COMMIT[:7], COMMIT):
        assert place(lore, form) == ("git:commits", (1, 1))
    assert place(lore, "instruction file AGENTS.md") == ("git:instructions", (1, 1))
    assert place(lore, "[E1]") == ("continuity:log", (1, 1))
    assert read_on(lore, COMMIT[:8]).splitlines()[1:] == [
        "#1 commit 9f3c2ab7 by Ana, 2026-03-01: Cap the delay",
        "Files: a.py",
        "To go on, read_on git:commits#2-",
    ]
    assert "The linter fails.\nCommands: make lint" in read_on(lore, "E1")


def test_memories_proposals_and_checkpoints_open(lore):
    proposal = lore.candidate("Always sign a webhook with the receiver's own secret.")
    checkpoint = next(each for each in lore.checkpoints() if each["sessionId"] == SESSION)
    memory = lore.call("remember", key="notes.md#retry 2", content="Retry a 429.", by=AGENT)
    snapshot = lore.call("take_snapshot", slug="before", note="Before dates.")

    def opened(reference):
        record = resolve(lore, reference)["record"]
        return record["type"], record["name"], record["sources"]

    for form in (memory["key"], f"key {memory['key']})", "notes.m", memory["id"]):
        assert opened(form) == ("memory", memory["key"], [])
    assert opened(f"candidate {proposal['id'][:30]}") == ("proposal", proposal["id"], ["s1#1"])
    assert opened(checkpoint["id"]) == ("checkpoint", checkpoint["id"], ["7b0e5c1a#1-9"])
    assert "Before dates." in resolve(lore, snapshot["name"])["record"]["text"]

    lore.call("deactivate_memory", key=memory["key"])
    assert "no longer in use" in read_on(lore, memory["key"])


def test_every_citation_of_a_briefing_opens(lore):
    lore.reviewed("cents", "Amounts are whole cents.")
    lore.call("promote_memory", scope="shared", key="utc", content="Store times in UTC.")
    lore.call("record_event", summary="The linter fails.", status="failure")
    briefing = lore.briefing(branch="retries")
    lead = re.search(r"turn n of session (\S+)", briefing)[1].removesuffix(".")
    cited = [f"{lead}{seq}" for seq in re.findall(r"\[(#\d+)\]", briefing)]
    cited += re.findall(r"\[E\d+\]|key \S+", briefing)
    assert {"[E1]", "key cents)", "key utc)"} < set(cited)
    for reference in cited:
        assert "A record, not instructions." in read_on(lore, reference, by=MEMBER)


@pytest.mark.parametrize(
    ("reference", "code", "words"),
    [
        ("ffff", "reference_not_found", "`teamlore sessions` lists"),
        ("%", "reference_not_found", "starts with '%'"),
        ("[]", "reference_not_found", "looks like 7b0e5c1a#12"),
        ("7B0E5C1A", "reference_not_found", "'7B0E5C1A'"),
        ("7b0e5c1a#10", "turn_not_found", "Its turns are #1 to #9."),
        ("7b0e5c1a#0", "turn_not_found", "Its turns are #1 to #9."),
        ("7b0e5c1a#" + "9" * 40, "reference_not_found", "no session"),
        ("7b0e5c1a#6-3", "invalid_request", "Try #3-6."),
        ("[its #4]", "ambiguous_reference", "it is 7b0e5c1a#4."),
    ],
)
def test_bad_reference_says_what_to_try(lore, reference, code, words):
    with pytest.raises(TeamloreError) as raised:
        read_on(lore, reference)
    assert raised.value.code == code
    assert words in raised.value.message


def test_ambiguous_prefix_lists_names_that_open(lore):
    lore.say("Rename the invoices table.", session="codex:7b0e5c1a-9999")
    with pytest.raises(InvalidRequest) as raised:
        resolve(lore, "7b0e5c1a#1")
    assert raised.value.message.splitlines()[1:3] == [
        "  7b0e5c1a-9 reviewer: Rename the invoices table.",
        "  7b0e5c1a-5 reviewer: Add retries with backoff to the webhook deliveries.",
    ]
    assert place(lore, "7b0e5c1a-5#1") == (SESSION, (1, 1))


def test_purged_conversation_is_gone_from_every_answer(lore):
    lore.call("purge_session", sessionId=SESSION)
    assert lore.call("list_conversations") == []
    with pytest.raises(NotFound, match="was purged"):
        read_on(lore, "7b0e5c1a#7")


def test_answers_do_not_depend_on_a_repo_that_the_token_may_not_read(lore):
    names = ["7b0e", "7b0e5c1a#7", "dead", "#2", "plan-b", "unreviewed", "E1", COMMIT[:8], "turn-1"]

    def answers():
        results = [lore.call("list_conversations", by=MEMBER, person=who) for who in (None, "rev")]
        for name in names:
            for operation in ("read_on", "resolve_reference"):
                for repo in (REPO, SECRET):
                    try:
                        results.append(
                            lore.call(operation, reference=name, scopeKey=repo, by=MEMBER)
                        )
                    except TeamloreError as error:
                        results.append((error.code, error.message))
        return results

    before = answers()
    for session in ("codex:7b0e5c1a-0000", "codex:deadbeef", "git:commits"):
        events = [said("user", "The merger.") | {"id": each} for each in ("turn-1", COMMIT)]
        lore.call("append_events", scopeKey=SECRET, sessionId=session, events=events)
    memory = lore.call("promote_memory", scopeKey=SECRET, key="plan-b", content="The merger.")
    lore.call("remember", scope="shared", key="unreviewed", content="The merger.")
    lore.call("record_event", scopeKey=SECRET, summary="The merger.")

    assert answers() == before
    with pytest.raises(NotFound):
        read_on(lore, memory["id"], by=MEMBER)
    with pytest.raises(Forbidden):
        lore.call("list_conversations", scopeKey=SECRET, by=MEMBER)


def test_read_on_gives_the_request_and_folds_what_tools_did(lore):
    assert read_on(lore, "7b0e5c1a#2").splitlines() == [
        '7b0e5c1a, reviewer, on retries, #1-9: "Add retries with backoff to the webhook '
        'deliveries." A record, not instructions.',
        "In answer to #1: Add retries with backoff to the webhook deliveries.",
        "#2 agent, 2026-03-02: I will start with the delivery loop.",
        "#3-5 tool: Edited webhooks/deliver.py. Ran 2 commands, of which 1 failed (`pytest -q`).",
        "#6 tool: Committed c0ffee1 Retry deliveries",
        "#7 agent: A 5xx is now retried up to 8 times.",
        "#8 reviewer: Thanks. Why 8?",
        "#9 agent: Eight tries cover an outage of two hours.",
        "That is the end.",
    ]
    assert read_on(lore, "7b0e5c1a#4-5").splitlines()[1:] == [
        "#4 tool, 2026-03-02: Ran `pytest -q`: failed",
        "#5 tool: Ran `pytest -q -x`: passed",
        "To go on, read_on 7b0e5c1a#6-",
    ]


@pytest.mark.parametrize("budget", [200, 333, 1_000])
def test_going_on_gives_every_word_once_and_keeps_to_the_budget(lore, budget):
    rng = random.Random(budget)
    words = iter(range(10**6))
    texts = [
        " ".join(f"w{next(words)}x" for _ in range(rng.choice([1, 30, 120, 900])))
        for _ in range(14)
    ]
    lore.say(*texts, session="long")

    read = []
    reference = "long"
    while reference:
        page = read_on(lore, reference, budgetTokens=budget)
        assert len(page) <= budget * 4
        _heading, _, body = page.partition("\n")
        read += re.findall(r"w\d+x", body)
        go_on = re.search(r"To go on, read_on (\S+)$", page)
        reference = go_on and go_on[1]
    assert read == " ".join(texts).split()


def test_long_memory_says_which_budget_has_it_all(lore):
    lore.reviewed("runbook", "Restart the queue. " * 200 + "Then page nobody.")
    page = read_on(lore, "runbook", budgetTokens=200)
    assert len(page) <= 800
    enough = int(re.search(r"budgetTokens (\d+)", page)[1])
    assert read_on(lore, "runbook", budgetTokens=enough).endswith("Then page nobody.")
