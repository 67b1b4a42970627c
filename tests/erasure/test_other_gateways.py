"""A string that was erased from a machine is not sent to a gateway that has not heard of it."""

import json
import random
import stat
import subprocess
from collections import Counter

import pytest

from teamlore import Client, InvalidRequest
from teamlore.common import erased_spellings, leaked_text
from teamlore.common.early_turns import early_id
from teamlore.common.home import home_directory
from teamlore.common.leaked_text import MARKER
from teamlore.local import erased_texts
from teamlore_cli.capture.ingest import healing
from teamlore_cli.capture.transcripts import tools
from teamlore_cli.capture.transcripts.batching import event_of
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.importing.erased_in_export import refusing_erased_text
from tests.erasure.planting import WORD, exported, files_with
from tests.importing import samples
from tests.support.harness import REPO
from tests.support.machine import commit, new_checkout
from tests.support.transcripts import Claude


def erase_here(text=WORD):
    erased_texts.add(leaked_text.spellings(text))


def test_no_upload_carries_it_to_a_gateway_that_is_joined_later(laptop, shared_laptop, other):
    app = new_checkout(laptop.folder / "app", f"https://{REPO}.git")
    commit(app, {"AGENTS.md": f"Never log {WORD}.\n"})
    other.call("remember", content=f"The pilot is {WORD}.")
    old_export = laptop.folder / "old.jsonl"
    old_export.write_bytes(b"\n".join(exported(other)))
    database = samples.contextforge_database(
        laptop.folder / "contextforge.db",
        memories=[samples.memory_row(REPO, WORD, f"Import {WORD}.", id="1")],
    )

    def transcript(session):
        log = Claude(session, cwd=str(app)).user(f"Say {WORD.upper()} in {session}.")
        return log.assistant("Done.").write(laptop.folder / f"{session}.jsonl")

    laptop.start_embedded_gateway()
    purge = laptop.start("purge", "--text", "--yes", stdin=subprocess.PIPE)
    purge.communicate(WORD, timeout=60)
    assert stat.S_IMODE((laptop.home / "erased.json").stat().st_mode) == 0o600
    assert files_with(laptop.home, WORD.encode()) == []

    team = shared_laptop.address()
    laptop.run("login", team["url"], token=team["token"])
    laptop.run("ingest", transcript("backfill"), "--git", cwd=app)
    laptop.hook("Stop", app, session_id="live", transcript_path=transcript("live"))
    laptop.uploaded()
    laptop.run("import", database)
    assert "erased from this machine" in laptop.run("import", old_export, exit_code=1).stderr

    stored = shared_laptop.run("export").stdout
    for text in ("Say {} in backfill.", "Say {} in live.", "Never log {}.", "Import {}."):
        assert text.format(MARKER) in stored
    assert files_with(shared_laptop.home, WORD.encode()) == []


def test_text_is_replaced_and_what_names_things_is_not():
    erase_here()
    names = dict.fromkeys(["scopeKey", "toScopeKey", "sessionId", "key", "leakedText"], WORD)

    def arguments(text):
        record = {"id": WORD, "createdAt": WORD, "key": text, "metadata": {"id": text, text: 1}}
        return names | {"query": text, "memories": [record]}

    def mcp_call(text):
        return {"jsonrpc": "2.0", "params": {"name": "remember", "arguments": arguments(text)}}

    assert erased_texts.erase_from_request(arguments(WORD)) == arguments(MARKER)
    assert erased_texts.erase_from_request(mcp_call(WORD)) == mcp_call(MARKER)


def test_command_that_is_cut_short_keeps_no_part_of_it():
    erase_here()
    assert tools.brief(f"login {WORD} now", 17) == "login [REDACTED…"


@pytest.mark.parametrize("is_reported_before", [True, False], ids=["before", "after"])
def test_turn_that_a_hook_reported_is_not_stored_twice(lore, tmp_path, is_reported_before):
    log = Claude(cwd=str(tmp_path)).assistant(f"It is {WORD}.").user("Thanks.")
    transcript = Transcript(log.write(tmp_path / "log.jsonl"))
    turns = list(transcript.turns())
    reply, thanks = (dict(event_of(turn, Counter())) for turn in turns)
    report = reply | {"id": early_id("assistant", reply["content"])}

    def send(*events):
        arguments = erased_texts.erase_from_request({"sessionId": "s", "events": events})
        return lore.call("append_events", **arguments)["added"]

    if is_reported_before:
        send(report, thanks)
        lore.call("purge_text", leakedText=WORD, dryRun=False)
    erase_here()
    if not is_reported_before:
        send(report, thanks)

    assert send(reply, report) == 0
    stored = lore.call("list_events", sessionId="s")
    assert [turn["content"] for turn in stored] == [f"It is {MARKER}.", "Thanks."]
    assert list(healing.corrections(transcript, turns, stored)) == []


def test_export_made_after_the_erasure_is_sent_though_a_repos_name_holds_it(lore):
    lore.call("remember", scopeKey=WORD, content=f"The pilot is {WORD}.")
    lore.call("purge_text", leakedText=WORD, dryRun=False)
    erase_here()
    assert list(refusing_erased_text(exported(lore))) == exported(lore)


def test_second_string_is_added_and_a_repeated_one_is_not():
    for text in (WORD, "another-secret", WORD):
        erase_here(text)
    assert len(erased_texts.load()) == 2
    assert erased_texts.erase_from(f"{WORD}, another-secret") == f"{MARKER}, {MARKER}"


@pytest.mark.parametrize("damaged", ["", "[]", json.dumps({"spellings": [{}]})])
def test_damaged_record_stops_every_request(shared_laptop, damaged):
    erase_here()
    (home_directory() / "erased.json").write_text(damaged)
    team = shared_laptop.address()
    with pytest.raises(InvalidRequest, match=r"erased\.json"):
        Client(team["url"], team["token"]).call("remember", scopeKey=REPO, content=WORD)


def test_digests_find_what_a_search_for_the_string_finds():
    chance = random.Random(7)
    for _ in range(200):
        secret = "".join(chance.choices("aBİé😀 \0", k=8))
        pieces = [secret, secret.lower(), secret[1:], "a", "ā"]
        text = "".join(chance.choices(pieces, k=chance.randrange(6)))
        folded = [leaked_text.fold(secret)]
        known = erased_spellings.new_among(folded, [])
        expected = leaked_text.LeakedText(folded).erase_from(text)
        assert erased_spellings.erase_from(text, known) == expected
