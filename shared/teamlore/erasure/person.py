"""Erase all of a person who has left, apart from what the team reviewed."""

from sqlalchemy import func, select, union, update

from teamlore.access.models import Token
from teamlore.db.database import Tx
from teamlore.erasure.plans import Target, whole_scope
from teamlore.evidence import forgotten
from teamlore.evidence.models import FEED_SESSIONS, IS_GIT_FEED, IS_KEPT, Event, Session
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.review.models import Proposal
from teamlore.scopes.models import Scope


def targets(tx: Tx, name: str) -> list[Target]:
    """List what to purge, with one target for each scope that holds something of a person's."""
    return [
        whole_scope(tx, scope.id) if scope.owner == name else _target_in(tx, scope.id, name)
        for scope in _scopes_with(tx, name)
    ]


def count_tokens(tx: Tx, name: str) -> int:
    """Count the tokens that `revoke_tokens` would."""
    unrevoked = select(func.count()).select_from(Token).filter_by(name=name, revoked_at=None)
    return tx.scalars(unrevoked).one()


def revoke_tokens(tx: Tx, name: str) -> int:
    """Revoke a person's tokens, and count those that were not revoked before."""
    unrevoked = update(Token).filter_by(name=name, revoked_at=None)
    return tx.execute_and_count(unrevoked.values(revoked_at=tx.now()))


def is_known(tx: Tx, name: str) -> bool:
    has_token = tx.scalar(select(Token.id).filter_by(name=name).limit(1)) is not None
    return has_token or bool(_scopes_with(tx, name))


def _scopes_with(tx: Tx, name: str) -> list[Scope]:
    scope_ids = union(
        select(Session.scope_id).filter_by(author=name),
        select(Session.scope_id).join(Event).where(Event.author == name),
        select(Memory.scope_id).join(MemoryVersion).where(MemoryVersion.author == name),
        select(Proposal.scope_id).filter_by(author=name),
    )
    scopes = select(Scope).where((Scope.owner == name) | Scope.id.in_(scope_ids))
    return list(tx.scalars(scopes.order_by(Scope.id)))


def _target_in(tx: Tx, scope_id: int, name: str) -> Target:
    """Name what a person said, asserted or proposed in a scope that is not their own."""
    in_scope = select(Session.id).filter_by(scope_id=scope_id)
    conversations = in_scope.where(Session.external_id.not_in(FEED_SESSIONS))
    begun = conversations.where(forgotten.BEGUN_BY == name)  # noqa: SIM300
    begun_ids = set(tx.scalars(begun))
    # The author of a commit's turn is only whoever ingested it.
    with_their_turns = in_scope.join(Event).where(~IS_GIT_FEED, IS_KEPT, Event.author == name)
    joined_ids = set(tx.scalars(with_their_turns.distinct())) - begun_ids
    return Target(scope_id, begun_ids, person=name, joined_session_ids=joined_ids)
