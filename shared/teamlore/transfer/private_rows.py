"""Leave other people's private conversations out of an export, with all that came from them."""

from sqlalchemy import ColumnElement, Select, Table, func, select, true, union

from teamlore.checkpoints.models import Checkpoint
from teamlore.jobs.models import Job
from teamlore.memories.models import Lineage, Memory
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope, ScopeType
from teamlore.search.models import Chunk, Embedding
from teamlore.spend.budgets import job_counter
from teamlore.spend.models import Counter

_UUID_CHARS = 36


def readable_by(reader: str, table: Table) -> ColumnElement[bool]:
    """Match the rows of a table that this person may export."""
    hidden_ids = select(Scope.id).where(Scope.type == ScopeType.PRIVATE, Scope.owner != reader)
    is_hidden = _belongs_to(table, hidden_ids.correlate(None))
    if is_hidden is None:
        return true()
    # The condition is NULL for a row with no scope.
    return is_hidden.is_not(true())


def _belongs_to(table: Table, scope_ids: Select[int]) -> ColumnElement[bool] | None:
    """Match the rows that belong to these scopes. Return None for a table of the whole team."""
    if table is Scope.__table__:
        return Scope.id.in_(scope_ids)
    if "scope_id" in table.c:
        return table.c.scope_id.in_(scope_ids)
    if table is Embedding.__table__:
        return _is_vector_only_of(scope_ids)
    if table is Lineage.__table__:
        return _is_lineage_of(scope_ids)
    if table is Counter.__table__:
        of_jobs = select(job_counter("") + Job.id).where(Job.scope_id.in_(scope_ids))
        return Counter.name.in_(of_jobs)
    for key in table.foreign_keys:
        parent = key.column.table
        if "scope_id" in parent.c:
            return key.parent.in_(select(key.column).where(parent.c.scope_id.in_(scope_ids)))
    return None


def _is_vector_only_of(scope_ids: Select[int]) -> ColumnElement[bool]:
    """A text has one vector, however many scopes hold it."""
    inside = select(Chunk.content_hash).where(Chunk.scope_id.in_(scope_ids))
    outside = select(Chunk.content_hash).where(Chunk.scope_id.not_in(scope_ids))
    return Embedding.content_hash.in_(inside.except_(outside))


def _is_lineage_of(scope_ids: Select[int]) -> ColumnElement[bool]:
    derived_rows = [
        select(model.uuid).where(model.scope_id.in_(scope_ids))
        for model in (Checkpoint, Proposal, Memory)
    ]
    # A memory's UUID may be followed by a version.
    return func.substr(Lineage.derived, 1, _UUID_CHARS).in_(union(*derived_rows))
