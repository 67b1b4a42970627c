"""Look, once the morning is over, for anything that was lost or left behind."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from sqlalchemy import func, select, text

from benchmarks.cluster import Cluster
from benchmarks.morning.team import SECRETS, Conversation
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import in_batches
from teamlore.evidence.models import Event, Session
from teamlore.jobs.models import Job, JobStatus
from teamlore.schema import tables
from teamlore.search.models import Chunk, Embedding, IndexTotals
from tests.support.services import eventually

# The ids of each conversation's turns. An id is also a word of its turn.
Acknowledged = Mapping[Conversation, list[str]]

_WORDS_IN_A_QUERY = 20
_DEADLOCKS = text("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()")
_OTHER_CONNECTIONS = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid()"
)


def count_not_stored_once(cluster: Cluster, acknowledged: Acknowledged) -> int:
    with cluster.database.read() as tx:
        turns = tx.execute(select(Session.external_id, Event.external_id).join(Event))
        stored = Counter((session_id, turn_id) for session_id, turn_id in turns)
    wrong = 0
    for conversation, turn_ids in acknowledged.items():
        wrong += sum(stored[conversation.session_id, turn_id] != 1 for turn_id in set(turn_ids))
    return wrong


def count_not_distilled_once(cluster: Cluster, acknowledged: Acknowledged) -> int:
    """Count the turns that no checkpoint covers, or that several do."""
    windows = select(Session.external_id, Checkpoint.from_seq, Checkpoint.through_seq)
    coverings: defaultdict[str, Counter[int]] = defaultdict(Counter)
    with cluster.database.read() as tx:
        for session_id, first, last in tx.execute(windows.join_from(Checkpoint, Session)):
            coverings[session_id].update(range(first, last + 1))
    wrong = 0
    for conversation, turn_ids in acknowledged.items():
        seqs = range(1, len(set(turn_ids)) + 1)
        wrong += sum(coverings[conversation.session_id][seq] != 1 for seq in seqs)
    return wrong


def count_not_found(cluster: Cluster, acknowledged: Acknowledged) -> int:
    """Search for each turn, at a gateway whose catalog was kept up to date all morning."""
    client = cluster.client()
    missing = 0
    for conversation, turn_ids in acknowledged.items():
        for words in in_batches(sorted(set(turn_ids)), _WORDS_IN_A_QUERY):
            hits = client.call(
                "search",
                scopeKey=conversation.repo,
                query=" OR ".join(words),
                syntax="boolean",
                mode="keyword",
                types=["memory", "checkpoint", "evidence"],
                limit=100,
            )
            found = " ".join(hit["evidence"]["content"] for hit in hits if "evidence" in hit)
            missing += sum(word not in found for word in words)
    return missing


def count_without_vector(cluster: Cluster) -> int:
    has_vector = Chunk.content_hash.in_(select(Embedding.content_hash))
    return int(cluster.scalars(select(func.count(Chunk.id)).where(~has_vector))[0])


def count_wrong_totals(cluster: Cluster) -> int:
    in_scope = Chunk.scope_id == IndexTotals.scope_id
    chunks = select(func.count(Chunk.id)).where(in_scope).scalar_subquery()
    terms = select(func.coalesce(func.sum(Chunk.term_count), 0)).where(in_scope).scalar_subquery()
    is_wrong = (IndexTotals.chunks != chunks) | (IndexTotals.terms != terms)
    return len(cluster.scalars(select(IndexTotals.scope_id).where(is_wrong)))


def count_unsuccessful_jobs(cluster: Cluster) -> int:
    # A purge cancels the jobs of its session.
    ended_well = Job.status.in_([JobStatus.SUCCEEDED, JobStatus.CANCELLED])
    return len(cluster.scalars(select(Job.id).where(~ended_well)))


def count_rows_with_secrets(cluster: Cluster) -> int:
    count = 0
    with cluster.database.read() as tx:
        for table in tables.metadata.tables:
            holding = text(f"SELECT count(*) FROM {table} whole WHERE whole::text ~* :secrets")
            count += tx.scalars(holding, {"secrets": "|".join(SECRETS.values())}).one()
    return count


def stop_and_count_deadlocks(cluster: Cluster) -> int:
    """Read PostgreSQL's own counter. A connection may keep its counts to itself until it closes."""
    cluster.close()
    cluster.database.close()
    eventually(lambda: cluster.scalars(_OTHER_CONNECTIONS) == [0], what="connections to close")
    return int(cluster.scalars(_DEADLOCKS)[0])
