"""What a purge is asked to erase, and all that it will erase."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.evidence.models import Session


@dataclass(frozen=True)
class Target:
    """The records of one scope at which a purge starts."""

    scope_id: int
    session_ids: Collection[int] = ()
    memory_ids: Collection[int] = ()
    proposal_ids: Collection[int] = ()
    # By a memory's id: the version from which on it is erased.
    first_versions: Mapping[int, int] = field(default_factory=dict)
    # Whether an active, reviewed memory that came from these keeps its current version.
    keeps_reviewed: bool = True
    # Whether all of the scope's memories, proposals and checkpoints go too.
    is_whole_scope: bool = False
    # Whose proposals, snapshots and unreviewed versions go too.
    person: str | None = None
    # The sessions that lose only that person's turns.
    joined_session_ids: Collection[int] = ()


def targets_of(sessions: Iterable[Session], *, keeps_reviewed: bool = True) -> list[Target]:
    """Make one target for each scope that these sessions are in."""
    ids_by_scope = defaultdict(set)
    for session in sessions:
        ids_by_scope[session.scope_id].add(session.id)
    return [
        Target(scope_id, session_ids, keeps_reviewed=keeps_reviewed)
        for scope_id, session_ids in sorted(ids_by_scope.items())
    ]


def whole_scope(tx: Tx, scope_id: int) -> Target:
    """Make a target of all that a scope holds, reviewed memory too."""
    session_ids = tx.scalars(select(Session.id).filter_by(scope_id=scope_id)).all()
    return Target(scope_id, session_ids, is_whole_scope=True)


class Move(NamedTuple):
    """The turn of another session that states a candidate too, and so keeps it."""

    session_id: int
    external_id: str
    author: str


@dataclass
class Plan:
    """All that one target's purge erases. A preview and the purge itself both report this."""

    target: Target
    # The rows that are deleted.
    checkpoint_ids: set[int] = field(default_factory=set)
    proposal_ids: set[int] = field(default_factory=set)
    memory_ids: set[int] = field(default_factory=set)
    # The turns that lose their text.
    event_ids: set[int] = field(default_factory=set)
    # By a memory's id, its first erased version. These go back to the version before it.
    rolled_back: dict[int, int] = field(default_factory=dict)
    # The same, for the reviewed memories that keep their current version.
    trimmed: dict[int, int] = field(default_factory=dict)
    # By a proposal's id.
    moves: dict[int, Move] = field(default_factory=dict)
    # The proposals that stay, and lose their link to a memory.
    unlinked_proposal_ids: set[int] = field(default_factory=set)
    # The UUIDs of the proposals that no purged session would keep out of an import.
    tombstones: set[str] = field(default_factory=set)
    # The UUIDs of the rows whose lineage was followed.
    source_uuids: set[str] = field(default_factory=set)
    # By id: the keys of the reviewed memories that stay, and then wait for a reviewer.
    flagged: dict[int, str] = field(default_factory=dict)
    # The keys of the reviewed memories that are deleted, or lose their current wording.
    erased_reviewed: set[str] = field(default_factory=set)
    # By id: the content hashes of the chunks that leave the index.
    chunks: dict[int, str] = field(default_factory=dict)
    # The store's newest chunk before the purge.
    newest_chunk_id: int = 0
    # How many sessions, events, checkpoints, proposals, memories and replies go.
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def scope_id(self) -> int:
        return self.target.scope_id
