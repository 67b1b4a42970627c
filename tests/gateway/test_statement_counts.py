"""`status` and the lists take as many statements in a large store as in a small one."""

from sqlalchemy import delete, event, insert, select

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.base import utc_now
from teamlore.evidence.models import Session
from teamlore.jobs.models import Job
from teamlore.review.models import Proposal
from teamlore.review.overruled import MARK
from teamlore.scopes.models import Scope
from teamlore.search import embeddings
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore.spend.models import ProviderCall
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.views import CandidateView, CheckpointView

ARGUMENTS = {
    "list_events": {"sessionId": "long"},
    "list_raw_events": {"sessionId": "long"},
    "list_distill_runs": {"sessionId": "long"},
    "list_memory_events": {"key": "edited"},
    "list_sleep_cycles": {"scopeKey": "quiet"},
    # Its warnings take a search of the memories for each proposal on the page.
    "list_review_queue": {"limit": 1},
    "list_jobs": {"scopeKey": None},
    "list_embedding_jobs": {"scopeKey": None},
    "list_llm_usage_events": {"scopeKey": None},
    "list_audit_log": {"scopeKey": None},
    "list_due_distill_sessions": {"scopeKey": None},
}
LISTS = [name for name in OPERATIONS if name.startswith("list_")]


def grow_main_repo(lore, numbers):
    """Add one more of everything for each number."""
    for number in numbers:
        lore.call("remember", key="edited", content=f"Version {number}.")
        lore.call("remember", key=f"pen-{number}", content=f"Pen {number} is empty.")
        lore.call("flag_memory", key=f"pen-{number}", reason="Old.")
        lore.say(f"Turn {number}.", session="long")
        said = f"I prefer tool{number} for pen{number}. Never feed animal{number} hay{number}."
        lore.distill(said, session=f"s{number}", branch=f"b{number}")
        newest, *_ = lore.call("list_memory_candidates", sessionId=f"s{number}")
        if number % 2:
            lore.call("reject_memory_candidate", candidateId=newest["id"], reason="No.")
        else:
            lore.call("promote_memory_candidate", candidateId=newest["id"], allowWarnings=True)
        lore.call("take_snapshot")
        lore.call("create_batch", budgetUsd=1)
        lore.call("create_token", name=f"n{number}", capabilities=["read"], scopes=["*:*"])
        lore.call("upsert_workspace_profile", workspaceKey=f"w{number}")
        lore.call("upsert_workspace_member", workspaceKey=f"w{number}", name="api")
        lore.say("Nothing new.", scopeKey="quiet")
        lore.waited("sleep", scopeKey="quiet")


def add_repos(lore, numbers):
    """Add a repo for each number, with jobs, a due session, a review and a model's call."""
    for number in numbers:
        repo = {"scopeKey": f"repo{number}"}
        lore.distill("We chose hay.", session=f"distilled{number}", **repo)
        lore.say("Long enough to be due. " * 500, session="due", **repo)
        lore.call("promote_memory", key="feed", content="Hay.", **repo)
        [session] = lore.rows(select(Session).filter_by(external_id=f"distilled{number}"))
        record_provider_call(lore, session)


def record_provider_call(lore, session):
    now = utc_now()
    times = {"day": f"{now:%Y-%m-%d}", "created_at": now, "expires_at": now}
    what = {"provider": "openai", "model": "m", "kind": "distill", "outcome": "settled"}
    cost = {"input_tokens": 1, "output_tokens": 1, "cost": 1, "counters": []}
    where = {"scope_id": session.scope_id, "session_id": session.id}
    lore.execute(insert(ProviderCall).values(times | what | cost | where))


def count_statements(lore, name):
    statements = []

    def note(connection, cursor, statement, *rest):
        statements.append(statement)

    event.listen(lore.database.engine, "before_cursor_execute", note)
    lore.call(name, **ARGUMENTS.get(name, {}))
    event.remove(lore.database.engine, "before_cursor_execute", note)
    return len(statements)


def test_statements_do_not_grow_with_the_store(open_lore):
    lore = open_lore()
    # It embeds nothing, so every repo lacks vectors.
    with_vectors = open_lore(embedding_model=DEFAULT_EMBEDDING_MODEL)
    counts = []
    for numbers in (range(2), range(2, 4)):
        grow_main_repo(lore, numbers)
        add_repos(lore, numbers)
        with_vectors.call("remember", scopeKey=f"unembedded{numbers.start}", content="Hay.")
        by_name = {}
        for name in ["status", *LISTS]:
            by_name[name] = count_statements(with_vectors, name)
        counts.append(by_name)
        with_vectors.execute(delete(Job).filter_by(kind="embed", status="queued"))

    small, large = counts
    assert {name: large[name] for name in large if large[name] > small[name]} == {}


def test_coverage_counts_each_scope_and_source_from_its_own_progress(lore):
    for repo in ("one", "two"):
        lore.call("remember", scopeKey=repo, content="Hay.")
        lore.say("First.", "Second.", "Third.", scopeKey=repo)
    one, two = lore.rows(select(Scope.id).where(Scope.key.in_(["one", "two"])))
    with lore.database.write() as tx:
        embeddings.advance(tx, "model", embeddings.pending(tx, "model", one, limit=3))
        embeddings.advance(tx, "other", embeddings.pending(tx, "other", two, limit=4))
        assert embeddings.coverage(tx, "model", [one, two]) == (3, 8)
        assert embeddings.coverage(tx, "model", [two]) == (0, 4)
        assert embeddings.coverage(tx, "model", []) == (0, 0)


def test_list_shows_each_row_as_it_is_shown_alone(lore):
    lore.distill("Always lock the gate.", session="other")
    lore.distill("We chose hay for feed.", session="first")
    lore.distill("We chose hay for feed.", session="again")
    [repeated] = lore.call("list_memory_candidates", sessionId="first")
    lore.call("reject_memory_candidate", candidateId=repeated["id"], reason="No.")
    lore.waited("process_consolidations")
    with lore.database.read() as tx:
        checkpoints = tx.scalars(select(Checkpoint)).all()
        views = CheckpointView.of_each(tx, checkpoints)
        assert views == [CheckpointView.of(tx, checkpoint) for checkpoint in checkpoints]
        assert any(view.level == 1 and MARK in view.summary_text for view in views)

        proposals = tx.scalars(select(Proposal)).all()
        views = CandidateView.of_each(tx, proposals)
        assert views == [CandidateView.of(tx, proposal) for proposal in proposals]
        assert any(view.occurrences == 2 for view in views)
