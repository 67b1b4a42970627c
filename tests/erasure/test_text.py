import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import JSON, Text, TypeDecorator, select, update

from teamlore import Forbidden, InvalidRequest, LimitExceeded
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.common import leaked_text
from teamlore.common.leaked_text import MARKER, LeakedText
from teamlore.common.text import excerpt, shorten
from teamlore.erasure.text import columns
from teamlore.evidence import integrity
from teamlore.evidence.models import Event, Session
from teamlore.schema import tables
from tests.erasure import planting
from tests.erasure.planting import AUTHOR, EVERYWHERE, SESSION, WORD, holds, upload
from tests.support.harness import REPO


def purge(lore, text=WORD, **arguments):
    return lore.call("purge_text", leakedText=text, dryRun=False, **arguments)


def contents(lore, session="s1"):
    return [event["content"] for event in lore.call("list_events", sessionId=session)]


def test_every_text_column_is_searched_or_left_on_purpose():
    with_text = []
    for table in tables.metadata.tables.values():
        for column in table.columns:
            stored_as = column.type.impl if isinstance(column.type, TypeDecorator) else column.type
            if isinstance(stored_as, Text | JSON):
                with_text.append((table.name, column.name))
    lists = (columns.REWRITTEN, columns.DELETED, columns.REBUILT, columns.LEFT)
    listed = [
        (table, name) for each in lists for table, names in each.items() for name in names.split()
    ]
    assert sorted(listed) == sorted(with_text)


def test_erased_word_is_nowhere_and_the_rest_survives(open_lore, provider, tmp_path):
    lore = planting.open_with_model(open_lore, provider)
    planting.spread(lore)
    lore.call("remember", key=f"about-{WORD}", content=f"{WORD} uses Redis.", tags=[WORD])
    lore.call("remember", key=f"about-{WORD}", content="The cache uses Redis.")
    lore.call("memforge_add", agent_id=REPO, content=f"Keeper uses {WORD}.", metadata={WORD: 1})
    lore.call("record_event", summary=f"{WORD} broke.", status="failure")
    lore.say("On a branch.", session="branched", branch=f"fix/{WORD}")
    planting.work_on(lore)
    vectors = planting.vectors_of(lore)
    before = lore.dump()
    kept = {name: lore.row_counts()[name] for name in ("events", "checkpoints", "memories")}

    preview = lore.call("purge_text", leakedText=WORD)
    assert lore.dump() == before
    assert purge(lore) == preview | {"dryRun": False}

    assert kept.items() <= lore.row_counts().items()
    assert (
        contents(lore, SESSION)[0] == f"Never log {MARKER} in tests. We chose {MARKER} for logins."
    )
    assert lore.call("get_memory", key=f"about-{MARKER}")["content"] == "The cache uses Redis."
    assert lore.call("search", query="never log in tests", mode="keyword", **EVERYWHERE)
    assert lore.chains_verify()
    # One for each memory, and the hot tier's.
    assert lore.call("memforge_verify", agent_id=REPO)["chains_valid"] == kept["memories"] + 1
    assert lore.briefing(branch="main")

    provider.requests.clear()
    upload(lore, "codex:again")
    planting.assert_gone_after_more_work(lore, provider, tmp_path, vectors)
    assert ("reviewer", "purge_text", "") in planting.audited(lore)


def test_upload_and_healing_of_the_same_transcript_change_nothing(lore):
    upload(lore)
    purge(lore)
    before = lore.call("list_events", sessionId=SESSION)
    healed = lore.call("correct_events", sessionId=SESSION, events=planting.turns_with(WORD))
    assert healed == {"added": 0, "replaced": 0, "removed": 0}
    assert upload(lore)["added"] == upload(lore, "claude_code:fork")["added"] == 0
    assert lore.call("list_events", sessionId=SESSION) == before


def test_it_is_found_in_any_case_escaped_and_cut_short(lore):
    secret = 'Pä"ss/wört-of-the-ledger-9'
    forms = [secret.upper(), json.dumps(secret)[1:-1], quote(secret, safe="")]
    cut = [shorten(secret, 12), excerpt(secret, 20)]
    lore.say(*(f"Use {form} now." for form in forms + cut))
    purge(lore, f"  {secret}\n")
    lore.say(*(f"Use {form} now." for form in forms), session="later")

    assert contents(lore, "later") == contents(lore)[:3] == [f"Use {MARKER} now."] * 3
    assert contents(lore)[3:] == [f"Use {MARKER}… now.", f"Use {MARKER} […] {MARKER} now."]


def test_key_that_holds_only_its_start_is_made_again(lore):
    secret = "k9x2m4q8w1e7r5t3y6u0i2o4p8a1s3d5"
    for text in (secret, secret[::-1]):
        lore.call("remember", content=f"Ledger {text} works.")
        backup = planting.exported(lore)
        purge(lore, text)
        assert planting.load(lore, backup).added == {}
        assert not holds(lore, text[:12])
    assert lore.row_counts()["memories"] == 2


def test_string_that_redaction_knows_only_alone_is_still_searched_for(lore):
    secret = "ghp_" + "a1B2c3" * 6
    lore.say("Placeholder.")
    lore.execute(update(Session).values(working_context={"currentTask": f"Use {secret}"}))
    assert purge(lore, secret)["otherRows"] == 1
    assert not holds(lore, secret)


def test_result_says_nothing_of_what_others_keep_to_themselves(lore):
    lore.say("Public.")
    of_nothing = lore.call("purge_text", leakedText=WORD)
    upload(lore, scope="private", scopeKey=REPO)
    lore.call("remember", by=AUTHOR, scope="local", content=f"Mine is {WORD}.")
    planting.work_on(lore)

    assert lore.call("purge_text", leakedText=WORD) == of_nothing
    assert purge(lore) == of_nothing | {"dryRun": False}
    assert not holds(lore)


def test_broken_chain_stays_broken_and_a_repaired_one_whole(lore):
    for session in ("broken", "repaired"):
        lore.say(f"One {WORD}.", "Two.", "Three.", session=session)
    lore.execute(update(Event).where(Event.content == "Two.").values(content=f"Forged {WORD}."))
    with lore.database.write() as tx:
        scope_id = tx.scalar(select(Session.scope_id).limit(1))
        integrity.repair_if_broken(tx, scope_id, "repaired", "reviewer")

    purge(lore)

    with lore.database.read() as tx:
        faults = integrity.check_scope(tx, scope_id).faults
    assert faults == {"broken": (2, "has other text than was stored")}
    assert not holds(lore)


def test_refusals_name_their_cause_and_change_nothing(lore):
    upload(lore)
    before = lore.dump()
    of_one_repo = Principal("operator", EVERY_CAPABILITY, frozenset({f"repo:{REPO}"}))
    for principal in (AUTHOR, of_one_repo):
        with pytest.raises(Forbidden):
            purge(lore, by=principal)
    with pytest.raises(InvalidRequest, match="at least 8"):
        purge(lore, "  short   ")
    with pytest.raises(LimitExceeded, match="10,000"):
        purge(lore, "x" * 10_001)
    for own_word in ("decisions", "throughSeq", "REDACTED"):
        with pytest.raises(InvalidRequest, match="own records"):
            purge(lore, own_word)
    assert lore.dump() == before


@given(st.text(), st.text(min_size=8).filter(lambda text: text == text.strip()), st.text())
def test_no_text_keeps_the_string(before, secret, after):
    assert len(leaked_text.fold(before)) == len(before)
    erased = LeakedText(leaked_text.spellings(secret)).erase_from(before + secret + after)
    assert MARKER in erased
    assert all(secret not in piece for piece in erased.split(MARKER))
