"""Plant a word, have every worker spread it, and look for what is left of it."""

import json
import tempfile
from pathlib import Path

from sqlalchemy import select

from teamlore.access.models import AuditEntry
from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.search.models import Chunk, Embedding
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore.transfer.export import export
from teamlore.transfer.importing import import_lines
from tests.support.failures import edited, failed, passed
from tests.support.harness import REPO

WORD = "Zq7plantedword"
SESSION = "claude_code:7b0e5c1a-0000-4000-8000-000000000001"
AUTHOR = Principal("author", AGENT_CAPABILITIES)
TEAMMATE = Principal("teammate", AGENT_CAPABILITIES)
EVERYWHERE = {"types": ["memory", "checkpoint", "candidate", "evidence"], "limit": 100}


def turns_with(word):
    turns = [
        {"role": "user", "content": f"Never log {word} in tests. We chose {word} for logins."},
        {"role": "assistant", "content": f"Noted, the login uses `{word}` from now on."},
        edited(f"auth/{word}.py"),
        failed("make test", f"error: the key {word} is not seeded"),
        passed(f"make seed KEY={word}"),
        passed("make test"),
        {"role": "user", "content": "Always water the ferns on Fridays."},
    ]
    return [turn | {"id": f"turn-{number}"} for number, turn in enumerate(turns, 1)]


def upload(lore, session=SESSION, word=WORD, by=AUTHOR, **arguments):
    return lore.call(
        "append_events", by=by, sessionId=session, events=turns_with(word), **arguments
    )


def open_with_model(open_lore, provider):
    """Open a store whose model repeats the word whenever it reads it."""
    lesson = {"text": f"Logins use {WORD}, as we chose.", "kind": "decision", "sources": [1]}
    audit = {"reason": WORD, "decision": "approve"}
    reply = json.dumps({"summary": f"About {WORD}.", "lessons": [lesson], **audit})
    provider.script = lambda body: {"text": reply} if WORD in str(body) else {}
    return open_lore(**provider.settings, embedding_model=DEFAULT_EMBEDDING_MODEL)


def spread(lore):
    """Take the conversation through distill, audit, lessons, review, consolidation and sleep."""
    upload(lore, branch="main")
    lore.call("upsert_session_working_context", by=AUTHOR, sessionId=SESSION, currentTask=WORD)
    lore.distill("Always lock the gate.", session="other", by=TEAMMATE)
    candidates = lore.call("list_memory_candidates", sessionId=SESSION, status="pending")
    planted = [each for each in candidates if WORD in each["candidate"]["content"]]
    approved = {"candidateId": planted[0]["id"], "allowWarnings": True}
    key = lore.call("promote_memory_candidate", **approved)["key"]
    lore.call("reject_memory_candidate", candidateId=planted[1]["id"], reason=f"{WORD}?")
    work_on(lore)
    assert lore.call("search", query=WORD, **EVERYWHERE)
    return key


def work_on(lore):
    with lore.working():
        lore.call("process_due_distills", includeActive=True, scopeKey=None)
        lore.call("process_consolidations")
        lore.call("memforge_sleep", agent_id=REPO)
    lore.drain()


def vectors_of(lore, word=WORD):
    hashes = select(Chunk.content_hash).where(Chunk.text.contains(word))
    return lore.rows(select(Embedding.vector).where(Embedding.content_hash.in_(hashes)))


def files_with(folder, *traces):
    """List the files that hold any of these bytes, in any case. SQLite's own are among them."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [
        path
        for path in files
        if any(trace.lower() in path.read_bytes().lower() for trace in traces)
    ]


def holds(lore, word=WORD):
    return word.lower() in lore.dump().lower()


def assert_gone_after_more_work(lore, provider, folder, vectors):
    lore.call("redistill")
    work_on(lore)
    assert provider.requests
    assert WORD.lower() not in str(provider.requests).lower()
    assert not holds(lore)
    traces = [WORD.encode(), *(vector[:32] for vector in vectors)]
    assert files_with(folder, *traces) == []


def exported(lore, reader=""):
    return b"".join(export(lore.database, reader)).splitlines()


def load(lore, lines, **options):
    with tempfile.TemporaryDirectory() as scratch:
        return import_lines(lore.database, lines, Path(scratch), **options)


def audited(lore):
    entries = lore.rows(select(AuditEntry).order_by(AuditEntry.id))
    return [(entry.actor, entry.action, entry.subject) for entry in entries]
