"""Group a repo's recent edits into pieces of work.

A piece is a branch, with all of its conversations. The default branch holds unrelated work, so
there each conversation is a piece of its own.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import case, func, select

from teamlore.checkpoints import branches, latest
from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import BranchTip, FileEdit, Session

# A branch that is still worked on also holds the edits of the weeks before.
EARLIER_EDITS = timedelta(days=30)


class Stint(NamedTuple):
    """One conversation's edits on one branch."""

    session_id: int
    branch: str | None
    last_seq: int
    at: datetime
    has_wanted_path: bool


@dataclass
class Piece:
    key: str
    branch: str | None
    is_shared: bool
    stints: list[Stint] = field(default_factory=list)

    @property
    def at(self) -> datetime:
        return max(stint.at for stint in self.stints)

    @property
    def id(self) -> str:
        """A digest that changes with each further edit."""
        last_edits = sorted((stint.session_id, stint.last_seq) for stint in self.stints)
        return hashlib.sha256(f"{self.key} {last_edits}".encode()).hexdigest()[:16]


def find(
    tx: Tx,
    scope_id: int,
    since: datetime,
    *,
    default_branch: str | None,
    paths: Collection[str],
    without: Session | None,
) -> list[Piece]:
    """List the pieces with an edit since a time, newest first.

    With `paths`, list only those that edited one. The edits of the session `without` do not count.
    """
    stints = _stints(tx, scope_id, since - EARLIER_EDITS, paths)
    if without:
        stints = [stint for stint in stints if stint.session_id != without.id]
    on_shared = []
    placed: list[tuple[Stint, str | None]] = []
    for stint in stints:
        if not branches.is_shared(stint.branch, default_branch):
            placed.append((stint, stint.branch))
        elif stint.at >= since and (stint.has_wanted_path or not paths):
            on_shared.append(stint)
    tips = _tips_of_own_branches(tx, on_shared, default_branch)
    for stint in on_shared:
        placed.append((stint, _moved_to(tx, stint, tips[stint.session_id]) or stint.branch))

    pieces: dict[str, Piece] = {}
    for stint, branch in placed:
        is_shared = branches.is_shared(branch, default_branch)
        key = f"session {stint.session_id} {branch}" if is_shared else f"branch {branch}"
        pieces.setdefault(key, Piece(key, branch, is_shared)).stints.append(stint)

    recent = [piece for piece in pieces.values() if piece.at >= since]
    if paths:
        recent = [piece for piece in recent if any(stint.has_wanted_path for stint in piece.stints)]
    return sorted(recent, key=lambda piece: (piece.at, piece.key), reverse=True)


def _stints(tx: Tx, scope_id: int, since: datetime, paths: Collection[str]) -> list[Stint]:
    rows = tx.execute(
        select(
            FileEdit.session_id,
            FileEdit.branch,
            func.max(FileEdit.seq),
            func.max(FileEdit.at),
            func.max(case((FileEdit.path.in_(paths), 1), else_=0)) == 1,
        )
        .where(FileEdit.scope_id == scope_id, FileEdit.at >= since)
        .group_by(FileEdit.session_id, FileEdit.branch)
    )
    return [Stint(*row) for row in rows]


def _tips_of_own_branches(
    tx: Tx, stints: Sequence[Stint], default_branch: str | None
) -> defaultdict[int, list[BranchTip]]:
    """List, by session, its last turn on each branch that is not shared, the earliest first."""
    tips = defaultdict(list)
    for session_ids in in_batches({stint.session_id for stint in stints}):
        of_sessions = select(BranchTip).where(BranchTip.session_id.in_(session_ids))
        for tip in tx.scalars(of_sessions.order_by(BranchTip.seq)):
            if not branches.is_shared(tip.branch, default_branch):
                tips[tip.session_id].append(tip)
    return tips


def _moved_to(tx: Tx, stint: Stint, tips: Sequence[BranchTip]) -> str | None:
    """Return the branch that a conversation made for edits which it began on the default branch."""
    tip = next((tip for tip in tips if tip.seq > stint.last_seq), None)
    if tip is None:
        return None
    record = latest.of_session(tx, tx.get_one(Session, stint.session_id), tip)
    only_looked = record.has_moved_on and tip.branch not in record.handoff.changed_on
    if only_looked or stint.last_seq < branches.start_on(record.handoff, tip.branch):
        return None
    return tip.branch
