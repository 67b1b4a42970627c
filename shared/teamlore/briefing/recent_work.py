"""Describe pieces of work: who, what for and which files. A client checks them against git."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import func, or_, select

from teamlore.briefing import branch_work
from teamlore.briefing.result import BranchWork
from teamlore.briefing.work_pieces import EARLIER_EDITS, Piece
from teamlore.checkpoints import branches, latest, purpose
from teamlore.checkpoints.handoff import MAX_CHANGED_FILES
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules.distiller import headline
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence import references
from teamlore.evidence.edits import normal_path
from teamlore.evidence.models import BranchTip, FileEdit, Session
from teamlore.review.overruled import overruled_in

_BRANCH_SESSIONS = 8
_MAX_FILES = 200
# SQLite limits how many conditions one statement may join.
_MAX_STINTS = 200
_PURPOSE_CHARS = 200


class EditedFile(Shape):
    """A file, as of its last edit in a piece of work."""

    path: str
    author: str
    at: datetime
    # The turn, as `teamlore show` takes it.
    reference: str
    # Git's id for the content that the conversation left, if a hook saw it.
    blob: str | None


class Work(Shape):
    # It changes with each further edit.
    id: str
    branch: str | None
    # True on the default branch, or on none. The work is then one conversation's.
    is_shared: bool
    # Both have the latest first.
    authors: list[str]
    session_ids: list[str]
    # The machine of the latest conversation, if a hook saw it.
    machine: str | None
    purpose: str
    # The time of its last edit of any file, and the turn that edited the first of `files`.
    at: datetime
    reference: str
    # The latest first, and at most 200 of `file_count`.
    files: list[EditedFile]
    file_count: int
    record: BranchWork


def describe(tx: Tx, scope_id: int, pieces: Sequence[Piece], paths: Collection[str]) -> list[Work]:
    """Describe the pieces that have left a change. With `paths`, no other file counts."""
    session_ids = {stint.session_id for piece in pieces for stint in piece.stints}
    short_ids = references.short_ids(tx, [scope_id], session_ids)
    described = [_describe(tx, scope_id, piece, paths, short_ids) for piece in pieces]
    return [work for work in described if work]


def _describe(
    tx: Tx, scope_id: int, piece: Piece, paths: Collection[str], short_ids: dict[int, str]
) -> Work | None:
    conversations = _conversations(tx, scope_id, piece)
    changes = {record.session.id: _blobs_left_by(record) for record in conversations}
    complete_ids = {record.session.id for record in conversations if _lists_every_file(record)}

    files: dict[str, EditedFile] = {}
    edits = []
    for edit in _last_edits(tx, piece, paths):
        blobs = changes.get(edit.session_id, {})
        if edit.session_id in complete_ids and edit.path not in blobs:
            # The conversation restored the file, or made it and deleted it again.
            continue
        edits.append(edit)
        if edit.path not in files:
            files[edit.path] = EditedFile(
                path=edit.path,
                author=edit.author,
                at=edit.at,
                reference=f"{short_ids[edit.session_id]}#{edit.seq}",
                blob=blobs.get(edit.path),
            )
    if not files or not conversations:
        return None

    newest_first = list(files.values())
    session_ids = dict.fromkeys(edit.session_id for edit in edits)
    return Work(
        id=piece.id,
        branch=piece.branch,
        is_shared=piece.is_shared,
        authors=list(dict.fromkeys(edit.author for edit in edits)),
        session_ids=[tx.get_cached(Session, row_id).external_id for row_id in session_ids],
        machine=conversations[0].handoff.machine,
        purpose=_purpose(tx, piece, conversations),
        at=piece.at,
        reference=newest_first[0].reference,
        files=newest_first[:_MAX_FILES],
        file_count=len(files),
        record=branch_work.record_of(piece.branch or "", conversations, leads=False),
    )


def _conversations(tx: Tx, scope_id: int, piece: Piece) -> list[SessionHandoff]:
    """Build the handoffs of a piece's conversations, newest first."""
    if piece.is_shared:
        session = tx.get_cached(Session, piece.stints[0].session_id)
        tip = tx.get(BranchTip, (session.id, piece.branch)) if piece.branch else None
        return [latest.of_session(tx, session, tip)]

    editor_ids = {stint.session_id for stint in piece.stints}
    # An earlier branch may have had the same name.
    began_at = min(stint.at for stint in piece.stints) - EARLIER_EDITS
    conversations = []
    for record in latest.recent(tx, [scope_id], piece.branch, limit=_BRANCH_SESSIONS):
        has_worked = not record.has_moved_on or record.handoff.last_changed_branch == piece.branch
        if record.session.id in editor_ids or (has_worked and record.at >= began_at):
            conversations.append(record)
    return sorted(conversations, key=lambda record: record.at, reverse=True)


def _last_edits(tx: Tx, piece: Piece, paths: Collection[str]) -> Sequence[FileEdit]:
    """Read each conversation's last edit of each file, newest first."""
    in_stints = [
        (FileEdit.session_id == stint.session_id) & (FileEdit.branch == stint.branch)
        for stint in sorted(piece.stints, key=lambda stint: stint.at)[-_MAX_STINTS:]
    ]
    last = (
        select(FileEdit.session_id, func.max(FileEdit.seq).label("seq"))
        .where(or_(*in_stints))
        .group_by(FileEdit.session_id, FileEdit.path)
    )
    if paths:
        last = last.where(FileEdit.path.in_(paths))
    turns = last.subquery()
    is_last = (turns.c.session_id == FileEdit.session_id) & (turns.c.seq == FileEdit.seq)
    edits = select(FileEdit).join(turns, is_last)
    return tx.scalars(edits.order_by(FileEdit.at.desc(), FileEdit.seq.desc())).all()


def _blobs_left_by(record: SessionHandoff) -> dict[str, str | None]:
    return {normal_path(file.path): file.blob for file in record.handoff.files}


def _lists_every_file(record: SessionHandoff) -> bool:
    return not record.unread_turns and len(record.handoff.files) < MAX_CHANGED_FILES


def _purpose(tx: Tx, piece: Piece, newest_first: Sequence[SessionHandoff]) -> str:
    """Return the pull request's title, or else the request or plan that fits the work best."""
    if not piece.is_shared and (title := _pull_request_title(piece.branch, newest_first)):
        return one_line(title, _PURPOSE_CHARS)

    chosen = purpose.choose([record.handoff for record in reversed(newest_first)], piece.branch)
    text = chosen.goal.text if chosen else headline(newest_first[0].handoff) or ""
    topic = "" if piece.is_shared else purpose.topic_of(piece.branch)
    if topic and chosen and purpose.is_a_mere_step(chosen):
        text = f"By its name, {topic}. One request was: {text}"
    overruled = overruled_in(tx, [record.session.id for record in newest_first])
    return one_line(overruled.marked(text), _PURPOSE_CHARS)


def _pull_request_title(branch: str | None, newest_first: Sequence[SessionHandoff]) -> str:
    for record in newest_first:
        opened = record.handoff.pull_request
        if opened and opened.seq >= branches.start_on(record.handoff, branch):
            _url, _, title = opened.text.partition(" ")
            return title
    return ""
